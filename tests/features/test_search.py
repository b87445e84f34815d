import json

import pytest

from tests.fakes.model import calls, says
from tests.fakes.server import HANG_UP, Reply
from tests.support import outside_data

NO_RESULTS = {"search_metadata": {"status": "Success"}, "error": "Google has no results."}


def search(bot, reply, prompt="Find it"):
    bot.serpapi.reply = reply
    bot.model.script(calls("search", query="q & a"), says("So be it."))
    assert bot.ask(prompt) == "So be it."
    return bot.model.last_tool_result


@pytest.mark.parametrize(
    ("prompt", "hl", "gl"),
    [
        ("Who is it?", "en", "us"),
        ("日本の首相は誰？", "ja", "jp"),
        ("台灣的總統是誰？", "zh-tw", "tw"),
    ],
)
def test_a_search_is_in_the_language_of_the_question_and_has_links(bot, prompt, hl, gl):
    result = search(bot, bot.serpapi.reply, prompt)
    query = bot.serpapi.requests[0].query
    assert (query["q"], query["hl"], query["gl"]) == ("q & a", hl, gl)
    assert "Zorimo Quenbata" in result
    assert "https://example.org/cabinet" in result


def test_the_answer_box_comes_first(bot):
    document = {"organic_results": [{"snippet": "He is 73."}], "answer_box": [{"answer": "62"}]}
    result = search(bot, Reply(document))
    assert result.index("62") < result.index("73")


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (Reply({"answer_box": {"result": 0}}), "result: 0"),
        (Reply({"organic_results": [None, {"title": "T"}], "answer_box": "odd"}), "[1] T"),
        (Reply(NO_RESULTS), "no results"),
        (Reply({"error": "Invalid API key."}, 401), "refused the API key"),
        (Reply({"error": "Your account has run out of searches."}, 429), "quota"),
        (Reply(b"<html>Bad Gateway</html>", 502), "unavailable (HTTP 502)"),
        (Reply(b"<html>"), "could not be read"),
        (Reply({"search_metadata": {"status": "Error"}}), "could not get"),
        (Reply(b" " * 5_000_001), "more than 5 MB"),
        (HANG_UP, "could not be reached"),
    ],
)
def test_the_model_is_told_what_came_back_and_the_turn_goes_on(bot, reply, told):
    assert told in search(bot, reply)


def test_a_huge_result_is_cut_saved_and_does_not_spoil_the_next_turn(bot):
    result = search(bot, Reply({"organic_results": [{"snippet": "あ" * 170_000}]}))
    assert len(result) == 8_000
    assert "[cut:" in result
    assert bot.contents() == ["Find it", "", result, "So be it."]
    assert bot.ask("Next") == "Re: Next"


def test_a_search_that_hangs_ends_at_the_turns_deadline(bot):
    bot.ask("warm up")
    bot.set(TURN_SECONDS=1.5)
    bot.serpapi.reply = lambda: bot.serpapi.closing.wait(60) and HANG_UP
    bot.model.script(calls("search", query="q"))
    result = bot.chat("Find it")
    assert result.code == (504, "timeout")
    assert "did not answer in time" in result["steps"][0]["result"]


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("answer-box-weather", ["temperature: 78", "Fahrenheit", "Mostly sunny"]),
        ("answer-box-unit-converter", ["value: 365.0, unit: Day"]),
        (
            "knowledge-graph-artworks",
            ["Dutch Post-Impressionist", "March 30, 1853", "Starry Night"],
        ),
        ("organic-only-*", []),
    ],
)
def test_recorded_results_are_read(bot, name, facts):
    for path in outside_data(f"serpapi/{name}.json"):
        result = search(bot, Reply(path.read_bytes()))
        first = json.loads(path.read_bytes())["organic_results"][0]
        assert first["link"] in result and first["snippet"] in result
        assert all(result.index(fact) < result.index("[1]") for fact in facts)
        assert "base64" not in result and "serpapi.com" not in result and "[cut" not in result[-40:]


def test_documented_errors_are_told_apart(bot):
    paths = outside_data("serpapi/documented/*.json")
    told = {search(bot, Reply(path.read_bytes(), int(path.name[4:7]))) for path in paths}
    assert len(told) == len(paths) == 4


def test_local_results_and_the_ai_overview_are_kept(bot):
    overview = {
        "text_blocks": [
            {"snippet": "Try these."},
            {"list": [{"title": "Soy:", "snippet": "light."}]},
        ],
        "references": [{"title": "Guide", "link": "https://example.org/ramen"}],
    }
    shop = {"title": "Menya", "rating": 4.5, "address": "1-2 Chuo", "place_id": "999"}
    bot.serpapi.reply = Reply({"ai_overview": overview, "local_results": {"places": [shop]}})
    assert bot.use("search", query="ramen")["result"].split("\n\n") == [
        "Place: title: Menya; rating: 4.5; address: 1-2 Chuo",
        "Google's AI overview, which may be wrong: Try these. Soy: light.",
        "[1] Guide\nhttps://example.org/ramen",
    ]
