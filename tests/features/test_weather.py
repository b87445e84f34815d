"""The weather as people ask for it: mostly with no place, and with no model."""

from datetime import date, timedelta

import pytest

MONDAY = date(2026, 3, 2)
WEEK = {
    "current": {"time": f"{MONDAY}T09:00", "temperature_2m": 7.4, "weather_code": 3},
    "daily": {
        "time": [f"{MONDAY + timedelta(n)}" for n in range(7)],
        "weather_code": [0, 61, 3, 3, 3, 73, 95],
        "temperature_2m_max": [10.2 + n for n in range(7)],
        "temperature_2m_min": [-0.4 + n for n in range(7)],
        "precipitation_probability_max": [10 * n for n in range(7)],
    },
}


@pytest.mark.parametrize(
    ("text", "reply"),
    [
        (
            "What's the weather like in Tokyo?",
            "Tokyo, now: overcast, 7°C. Today: clear, 0 to 10°C, 0% chance of rain or snow.",
        ),
        ("Will it rain in Paris tomorrow?", "Paris, tomorrow: light rain, 1 to 11°C, 10% chance"),
        ("明日の大阪の天気は？", "明日の大阪市は小雨、最低1°C、最高11°C、降水確率10%です。"),
        ("台北周六会下雨吗", "臺北市3月7日（星期六）有雪，氣溫 5 到 15°C，降雨機率 50%。"),
        ("Tokyo's weather, please", None),
        ("weather in Tokyo this weekend", "- Saturday 7 March: snow"),
        ("weather in Tokyo next week", "My forecast reaches only as far as Sunday 8 March."),
        ("What's the weather in your dreams?", None),
        ("What's the weather in Narnia?", None),
        ("我喜歡這種天氣", None),
        ("いい天気ですね", None),
    ],
)
def test_the_answer_is_for_the_day_that_was_asked_about(bot, almanac, text, reply):
    almanac.forecast = WEEK
    result = bot.chat(text)
    assert result["via"] == ("reflex" if reply else "model")
    assert (reply or "Re: ") in result["reply"]


def test_the_hours_reach_the_person_and_the_model(bot, almanac):
    hours = [f"{MONDAY + timedelta(n // 24)}T{n % 24:02}:00" for n in range(48)]
    hourly = {"time": hours, "temperature_2m": [*range(48)], "weather_code": [0] * 15 + [63] * 33}
    almanac.forecast = WEEK | {"hourly": hourly | {"precipitation_probability": [70] * 48}}
    assert "- 15:00: rain, 15°C, 70%" in bot.ask("Will it rain in Tokyo at 3pm?")
    evening = bot.ask("東京の明日の夜の天気は？")
    assert "18:00" in evening and "42°C" in evening and "12:00" not in evening
    result = bot.use("get_weather", place="Tokyo")["result"]
    assert "Mon 14:00 clear" in result and "Mon 15:00 rain" in result and "Mon 08:00" not in result
    assert "temperature_2m" in almanac.requests[-1].query["hourly"]


def test_the_name_of_a_hamlet_is_not_taken_for_a_place(bot, almanac):
    almanac.places = {"results": [{"name": "Chicken", "latitude": 64, "population": 12}]}
    assert bot.chat("What is the temperature for chicken?")["via"] == "model"


def test_with_no_place_it_asks_and_keeps_where_the_person_lives(bot):
    assert bot.ask("今日の天気は？", user_id=bot.session).startswith("どこの天気")
    assert "大阪市は今、小雨、35°C" in bot.ask("大阪に住んでいます", user_id=bot.session)
    other_chat = f"{bot.session}-2"
    assert "大阪市" in bot.ask("Do I need an umbrella?", session=other_chat, user_id=bot.session)
    assert bot.model.requests == []


def test_a_bare_place_answers_the_question_and_other_words_do_not(bot):
    bot.ask("How's the weather?")
    assert bot.chat("never mind")["via"] == "model"
    bot.ask("How's the weather?")
    assert bot.ask("Paris").startswith("Paris, now: light rain, 49°C")


@pytest.mark.parametrize(
    ("said", "place"),
    [
        ("Hello! I live in Paris, Texas.", "Paris, Texas, now: light rain, 34°C"),
        ("我住在台北。", "臺北市"),
        ("I don't live in Paris.", "Tokyo"),
        ("My sister lives in Paris.", "Tokyo"),
        ("I live in a flat.", "Tokyo"),
    ],
)
def test_where_the_person_lives_comes_before_the_robots_home(bot, said, place):
    bot.set(HOME_PLACE="Tokyo")
    bot.ask(said)
    assert bot.ask("What's the weather?").startswith(place)
    assert bot.use("get_weather")["result"].startswith(place.partition(",")[0])


def test_a_failure_is_said_in_the_persons_language(bot):
    bot.set(GEOCODING_BASE_URL=f"{bot.model.url}/nothing")
    result = bot.chat("東京の天気を教えて")
    assert (
        result["reply"] == "今は天気予報を取得できませんでした。" and not result["steps"][0]["ok"]
    )


@pytest.mark.parametrize(
    ("place", "latitude"),
    [
        ("Portland", 45.5),
        ("Portland, ME", 43.7),
        ("Portland, Maine, USA", 43.7),
        ("Portland, ME 04101", 43.7),
        ("Bombay", 19.1),
        ("Tsu", 34.6),
        ("Munich, Bayern", 48.1),
        ("Hong Kong, China", 22.3),
        ("ソウル市", 37.6),
        ("大和郡山市", 34.5),
        ("Birmingham, USA", 33.5),
        ("Birmingham, U.K.", 52.5),
        ("Birmingham, the Midlands", 52.5),
        ("Birmingham, Japan", None),
        ("Kanagawa Prefecture", 35.4),
        ("神奈川県", 35.4),
        ("沖縄", 26.2),
        ("沖縄市", 26.3),
        ("京都府", 35.0),
        ("東京都", 35.7),
        ("渋谷区", 35.6),
        ("東京都渋谷区", 35.6),
        ("港区", 35.5),
        ("美瑛町", 43.6),
        ("北海道中川郡池田町", 42.9),
        ("横浜市港北区", 35.4),
    ],
)
def test_the_place_that_is_meant_is_chosen(bot, place, latitude):
    step = bot.use("get_weather", place=place)
    assert f" {latitude}" in step["result"] if latitude else not step["ok"]


def test_the_answer_says_which_place_it_is_for(bot):
    assert "Portland, Oregon" in bot.ask("What's the weather in Portland?")
