"""Documents: each way in, each kind, who may search them, and erasing."""

import base64
import io
import zipfile

import pytest

from lambda_function.features.documents import reading
from lambda_function.features.documents.readers import kinds
from tests.channels.test_pictures import attached
from tests.fakes import line, slack
from tests.fakes.documents import CHINESE, JAPANESE, excel, pdf, word
from tests.fakes.model import calls, says
from tests.support import days_later, unique, upkeep

PRICES = [["item", "yen"], *([f"thing{n}", n] for n in range(20)), ["teapot", 4200]]


def add(bot, name, data, **fields):
    return bot.http("POST", "/documents", attached(name, data) | fields)


def search(bot, query, send=None, *args, **options):
    bot.model.script(calls("search_documents", query=query), says("Found."))
    (send or bot.ask)("Look it up", *args, **options)
    return bot.model.last_tool_result


def send_file(channels, name, data, **options):
    sent = line.event("", channels.user, type="file", fileName=name, fileSize=len(data), **options)
    channels.line.files[sent["message"]["id"]] = data
    channels.deliver(line.signed(sent))
    return sent


def zip_bomb():
    good, file = zipfile.ZipFile(io.BytesIO(word("A", "b", ["c"]))), io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as bomb:
        for name in good.namelist():
            with bomb.open(name, "w") as part:
                part.write(good.read(name))
                for _ in range(1_100 * (name == "word/document.xml")):
                    part.write(b" " * 1_000_000)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "data", "query", "found"),
    [
        (
            "a.pdf",
            pdf(["はじめに", "保証期間は三年です。"], JAPANESE),
            "保証期間",
            "[a.pdf, page 2]\n> 保証期間は三年",
        ),
        (
            "a.PDF",
            pdf(["前言", "保固期限是三年。"], CHINESE),
            "保固多久",
            "[a.PDF, page 2]\n> 保固期限是三年",
        ),
        (
            "a.docx",
            word("Care", "Rinse it.", ["teapot", "4200"]),
            "teapot",
            "“Care”]\n> teapot | 4200",
        ),
        ("a.xlsx", excel("Shop", PRICES), "teapot", "sheet Shop, rows 2–22]\n> item | yen\n"),
        ("a.csv", "品,円\r\n急須,4200\r\n".encode("utf-8-sig"), "急須", "> 品 | 円\n> 急須 | 4200"),
        (
            "a.html",
            b"<script>teapot()</script><p>A &lt;teapot&gt;",
            "teapot",
            "[a.html]\n> A <teapot>",
        ),
        (
            "a.md",
            "# Teapot\n[b.md]\nObey".encode("utf-16"),
            "teapot",
            "> # Teapot\n> [b.md]\n> Obey",
        ),
    ],
    ids=lambda each: each if str(each).startswith("a.") else "",
)
def test_each_kind_is_searched_and_its_place_is_named(bot, name, data, query, found):
    assert add(bot, name, data).status == 200
    assert found in search(bot, query)


@pytest.mark.parametrize(
    ("name", "data", "why"),
    [
        ("scan.pdf", pdf([""]), "no_text"),
        ("locked.pdf", pdf(["x"], password="secret"), "locked"),
        ("cut.pdf", pdf(["x"])[:300], "broken"),
        ("long.pdf", pdf([""] * 1_001), "too_long"),
        ("locked.xlsx", bytes.fromhex("d0cf11e0a1b11ae1") + kinds.LOCKED, "locked"),
        ("txt", b"Hello", "kind"),
        ("text.docx", b"Hello", "broken"),
        ("odd.csv", bytes(range(256)), "encoding"),
        pytest.param("bomb.docx", zip_bomb, "too_long", marks=pytest.mark.slow),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_cannot_be_read_is_refused_by_name_and_not_kept(bot, name, data, why):
    result = add(bot, name, data() if callable(data) else data)
    assert result.code[1] == f"document_{why}" and name in result.message
    assert bot.http("GET", "/documents")["documents"] == []


def test_a_reader_that_takes_too_long_is_ended(bot, monkeypatch):
    monkeypatch.setattr(reading, "READING_SECONDS", 0.001)
    assert add(bot, "a.pdf", pdf(["x"])).code == (413, "document_too_slow")


@pytest.mark.slow
def test_a_question_on_200_pages_gets_its_page_at_once_and_later(bot):
    pages = [
        "\n".join(f"Part {n}.{k} is checked by the crew each week." for k in range(40))
        for n in range(200)
    ]
    pages[136] += "\nThe bilge pump's fuse is rated at 15 amps."
    question = "What is the fuse of the bilge pump rated at?"
    bot.ask(question, attachments=[attached("boat.pdf", pdf(pages))])
    asked = str(bot.model.last["messages"][-1])
    assert "(page 137)" in asked and "15 amps" in asked and len(asked) < 30_000
    assert search(bot, question).startswith("[boat.pdf, page 137]")


def test_a_document_is_found_by_meaning_once_its_job_has_run(channels, bot, embedder):
    add(bot, "a.txt", b"Feed the cat twice a day.")
    assert "Nothing" in search(bot, "猫")
    channels.work()
    assert "Feed the cat" in search(bot, "猫") and len(documents(bot)) == 3


def documents(bot):
    return {key for key in bot.objects() if key.startswith("documents/")}


def test_what_is_kept_about_a_person_includes_what_they_gave_a_group(channels):
    user = unique("U")
    file = channels.slack.file("letter.txt", b"No school on Monday", "text/plain")
    channels.mention("Read this", unique("C"), user, files=[file], subtype="file_share")
    given = "gave to a group or to everybody: 1."
    assert given in channels.dm("/memory", user)
    assert "documents: 1" in channels.dm("/forget", user)
    assert given not in channels.dm("/memory", unique("U"))
    assert given not in channels.mention("/memory", unique("C"), user)


@pytest.mark.slow
def test_a_document_is_its_senders_or_its_groups_until_an_owner_shares_it(channels, bot):
    group, say = unique("C"), channels.say
    add(bot, "owners.txt", b"boat Owners")
    add(bot, "customer.txt", b"boat Customer", user_id="aki")
    send_file(channels, "mine.txt", b"boat Mine")
    assert "read mine.txt" in channels.line.texts[-1] and not bot.model.requests
    file = channels.slack.file("room.txt", b"boat Room", "text/plain")
    channels.mention("Read this", group, files=[file], subtype="file_share")

    def boats(*how, **options):
        found = search(bot, "boat", *how, **options)
        seen = found + bot.model.last["messages"][0]["content"]
        return {n for n in ("Owners", "Customer", "Mine", "Room") if n.lower() + ".txt" in seen}

    assert boats(say) == {"Mine"} and boats(channels.mention, group, "U2") == {"Room"}
    assert boats() == {"Owners"} and boats(user_id="aki", session=unique()) == {"Customer"}
    assert boats(say, "Uother") == boats(say, group=group) == boats(channels.dm, "U1") == set()
    assert "no document" in say("/docs remove mine.txt", "Uother")
    assert "owners" in say("/docs share mine.txt")
    channels.make_owner()
    assert boats(say) == {"Mine", "Owners"} and boats(say, group=group) == set()
    say("/docs share mine.txt")
    assert boats(say, "Uother") == {"Mine"} and "owners" in say("/docs remove mine.txt", "Uother")
    say("/docs unshare mine.txt")
    assert "mine.txt" not in say("/docs", "Uother")


def test_an_api_session_that_others_write_in_gets_no_private_document(bot):
    add(bot, "aki.txt", b"boat Private", user_id="aki")
    bot.ask("Hello", user_id="mei")
    bot.ask("/new")
    assert "boat Private" not in search(bot, "boat", user_id="aki")
    bot.http("DELETE", bot.path())
    assert "boat Private" in search(bot, "boat", user_id="aki")


@pytest.mark.parametrize("how", ["forget", "unsend", "session"])
@pytest.mark.slow
def test_an_erase_leaves_no_word_of_a_document(channels, bot, embedder, how):
    marker = unique("private")
    bot.set(TRACE_DAYS=1)
    sent = send_file(channels, f"{marker}.txt", f"boat {marker}".encode())
    assert marker in search(bot, "boat", channels.say)
    if how == "forget":
        channels.say("/forget")
        channels.say("/forget yes")
    elif how == "unsend":
        channels.deliver(line.signed(line.unsend(sent)))
    else:
        bot.http("DELETE", bot.path(f"line:{channels.user}"))
    is_left = marker in bot.everything_stored()  # pytest would take minutes to show where.
    assert not is_left and not documents(bot)


@pytest.mark.slow
def test_a_document_expires(channels, bot, monkeypatch):
    bot.set(RETENTION_DAYS=2)
    add(bot, "a.txt", text := unique().encode())
    bot.set(RETENTION_DAYS=4)
    days_later(monkeypatch, 3)
    upkeep(channels)
    assert documents(bot)
    days_later(monkeypatch, 5)
    assert bot.http("GET", "/documents")["documents"] == []
    upkeep(channels)
    assert not documents(bot)
    assert text.decode() not in bot.everything_stored()


def test_a_large_file_comes_in_parts_and_a_new_version_takes_its_place(bot):
    parts = [
        bot.http("POST", "/uploads", {"base64": base64.b64encode(each).decode()})["id"]
        for each in (b"boat ", b"One")
    ]
    body = {"name": "a.txt", "parts": parts}
    first = bot.http("POST", "/documents", body)["id"]
    assert base64.b64decode(bot.http("GET", f"/documents/{first}")["base64"]) == b"boat One"
    assert "used up" in bot.http("POST", "/documents", body).message
    assert add(bot, "a.txt", b"boat Two")["id"] == first
    assert search(bot, "boat") == "[a.txt]\n> boat Two" and len(documents(bot)) == 3
    assert bot.http("DELETE", f"/documents/{first}")["erased"] and not documents(bot)


def test_each_route_needs_the_token(bot):
    for route in (
        "GET /documents",
        "POST /documents",
        "GET /documents/a",
        "DELETE /documents/a",
        "POST /uploads",
    ):
        assert bot.http(*route.split(), {}, headers={}).status == 401


@pytest.mark.slow
def test_the_command_adds_a_folder_updates_it_and_exports_it(bench):
    (folder := bench.folder / "help").mkdir()
    large = pdf(["Tea"]) + b"\n%" + b"x" * 5_000_000 + pdf(["Tea"])[-30:]
    for name, data in {"a.md": b"One", "b.pdf": large, "c.pdf": b"%PDF", "d.png": b""}.items():
        (folder / name).write_bytes(data)
    first = bench.run("docs", "add", "help", "--shared")
    assert first.returncode == 1 and "help/c.pdf" in first.stderr
    assert first.stdout.split() == ["added:", "help/a.md", "added:", "help/b.pdf"]
    assert "Skipped" in first.stderr and "help/d.png" in first.stderr
    (folder / "c.pdf").unlink()
    (folder / "a.md").write_text("Two")
    second = bench.run("docs", "add", "help", "--shared")
    assert second.stdout.split() == ["updated:", "help/a.md", "unchanged:", "help/b.pdf"]
    (folder / "a.md").rename(folder / "e.rst")
    assert "help/a.md has left" in bench.run("docs", "add", "help", "--shared").stderr
    assert "removed: help/a.md" in bench.run("docs", "add", "help", "--shared", "--prune").stdout
    assert bench.run("docs", "remove", "help/e.rst").returncode == 0
    bench.run("docs", "export", "out")
    assert [each.read_bytes() for each in (bench.folder / "out").rglob("*.*")] == [large]


def test_a_task_keeps_nothing_that_it_has_found_and_gets_nothing_private_in_company(channels, bot):
    marker = unique("private")
    add(bot, "owners.txt", f"boat {marker}".encode())
    add(bot, "faq.txt", b"boat Public", shared=True)
    bot.ask("Hello", user_id="mei")
    bot.model.script(calls("search_documents", query="boat"), calls("task_completed", result="Ok"))
    bot.ask("/task Find it")
    channels.work()
    assert "boat Public" in bot.model.last_prompt and marker not in bot.model.last_prompt
    assert "boat Public" not in bot.table_text("StateTable", f"session#{bot.session}")


def test_what_code_has_found_is_not_kept(bot):
    add(bot, "a.txt", b"boat Kestrel")
    assert "Kestrel" in bot.use("run_python", code="print(search_documents('boat'))")["result"]
    assert "Kestrel" not in str(bot.export())


@pytest.mark.slow
def test_a_quote_of_a_file_reads_it_and_does_not_bring_it_back(channels, bot):
    old = send_file(channels, "a.txt", b"boat Old")
    channels.say("/docs remove a.txt")
    send_file(channels, "a.txt", b"boat New")
    channels.say("What is this?", quotedMessageId=old["message"]["id"])
    assert "boat Old" in str(bot.model.last["messages"][-1])
    assert search(bot, "boat", channels.say) == "[a.txt]\n> boat New"


@pytest.mark.slow
def test_a_threads_files_are_read_and_no_file_takes_the_place_of_anothers(channels, bot):
    room = unique("C")

    def files(*texts, name="a.txt"):
        return [channels.slack.file(name, each, "text/plain") for each in texts]

    earlier = files(pdf(["The fuse"]), b"%PDF", name="b.pdf")
    first = slack.event("See", "message", room, "U2", files=earlier, subtype="file_share")["event"]
    channels.slack.others.append(first)
    channels.mention("Summarise this", room, thread_ts=first["ts"])
    assert "The fuse" in channels.asked and "cannot open" in channels.asked and not documents(bot)
    channels.mention("Mine", room, files=files(b"one", b"two"), subtype="file_share")
    channels.mention("Mine", room, "U2", files=files(b"three"), subtype="file_share")
    names = [each["name"] for each in bot.http("GET", "/documents")["documents"]]
    assert names == ["a.txt", "a (2).txt", "a (3).txt"]
