"""Queries on whole tables, and the files that the bot hands back."""

import base64
import io
import random
from dataclasses import replace
from decimal import Decimal
from urllib.parse import parse_qsl, urlsplit

import openpyxl
import pytest
from PIL import Image

from lambda_function import handler
from lambda_function.app import App
from lambda_function.core.spreadsheets import from_csv
from lambda_function.features.documents import indexing, scans
from lambda_function.features.documents.contents import UnreadableError
from lambda_function.features.documents.readers.kinds import read
from lambda_function.features.documents.readers.queries import answer
from lambda_function.features.documents.store import Documents
from tests.channels.test_pictures import attached
from tests.fakes import line
from tests.fakes.documents import drawn, excel, letter, pdf, saved, scanned
from tests.fakes.model import calls, fails, says
from tests.features.test_documents import add, search, send_file
from tests.support import http_event, unique

SALES = "shop,amount\n東京,1200\n臺北,800\n東京,460\n=1+1,1000\n007,500\nOsaka,500\n".encode()
BY_SHOP = "SELECT shop, sum(amount) AS 売上 FROM data GROUP BY 1 ORDER BY 2 DESC"
ENDLESS = "WITH r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r)"


def run(text, sql, name="a.csv", table=0):
    contents = read(name, text.encode() if isinstance(text, str) else text)
    found, _ = answer(contents.database, table, sql)
    return found.get("error") or [cell for row in found["rows"] for cell in row]


@pytest.mark.parametrize(
    ("cells", "total"),
    [
        ('"¥1,200"|１，３００円|500', "3000"),
        ('"NT$1,200"|-|300元', "1500"),
        ('"1.234,50 €"|"0,25 €"|"1.000 €"', "2234.75"),
        ('"$1,200.10"|($200.10)|-$50', "950"),
        ("1000|▲300|200-", "500"),
        ("1.5万|2000|n/a", "17000"),
        ("15%|4.5%|0%", "0.195"),
        ("0.1|0.2|0.3", "0.6"),
        ("5 kg|7 kg|1.5 kg", "13.5"),
    ],
)
def test_numbers_are_understood_as_people_write_them(cells, total):
    rows = "\n".join(f"thing,{cell}" for cell in cells.split("|"))
    assert run(f"name,x\n{rows}", "SELECT sum(x) FROM data") == [total]


@pytest.mark.parametrize(
    "cells", ["$5|¥700|$1", "5 kg|700 g|1 g", "0123|4567|89", "10³|2³|5²", "$1.2M|$500k|$700"]
)
def test_what_is_no_number_is_not_added_up(cells):
    rows = "\n".join(f"thing,{cell}" for cell in cells.split("|"))
    assert "cannot be added up" in run(f"name,x\n{rows}", "SELECT sum(x) FROM data")


@pytest.mark.parametrize(
    "cells",
    [
        "2024/4/1|2024/4/13",
        "令和6年4月1日|R6.4.13",
        "113/04/01|民國113年4月13日",
        "01/04/2024|13/04/2024",
        "4/1/2024|4/13/2024",
        '1 Apr 2024|"April 13, 2024"',
    ],
)
def test_dates(cells):
    rows = "\n".join(f"{cell},1" for cell in cells.split("|"))
    assert run(f"day,x\n{rows}", "SELECT day FROM data") == ["2024-04-01", "2024-04-13"]


def test_titles_totals_and_notes_are_no_rows():
    rows = [
        ["Sales"],
        ["Account:", 1234],
        [],
        ["shop", "kind", "yen"],
        ["a", "x", 10],
        ["b", "x", 20],
    ]
    rows += [["East total", "", 30], ["Total Energies", "y", 5], ["c", "y", 7], ["小計", "", 12]]
    rows += [["合計", "", 42], [], ["※ before tax"], [], ["Staff"], ["name", "age"], ["Aki", 30]]
    data, sql = excel("S", rows), "SELECT sum(yen), count(*) FROM data"
    assert run(data, sql, "a.xlsx") == ["42", "4"]
    assert run(data, "SELECT age FROM data", "a.xlsx", 1) == ["30"]
    assert run("name,yen\na,1\nb,2\nc,4\n,7", sql) == ["7", "3"]
    assert run("name,yen\n,(JPY)\na,1\nb,2", sql) == ["3", "2"]
    assert run("name;yen\na;1,200\nb;2,500", sql) == ["3.7", "2"]


@pytest.mark.parametrize(
    ("text", "total", "rows"),
    [
        ('name,x|"Big" box,2|"Small" ,3', "5", "2"),
        ('name,x|"a <table> tag",2|b,3', "5", "2"),
        ("x|1,5|2,25|3", "6.75", "3"),
        ("name,x|合計,60|a,10|b,20|c,30", "60", "3"),
        ("name,x|a,33.3|b,33.3|c,33.3|Total sales,100.0", "99.9", "3"),
        ("name,x|傘,1000|時計,1000|本,500", "2500", "3"),
        ("name,n,x|hat,1,10|bag,1,20|Summer dress,2,90", "120", "3"),
        ("name,n,x|hat,1,10|Total care,1,90|bag,1,5", "105", "3"),
        ("name,x|Good,10|Average,5|Poor,2", "17", "3"),
        ("name,x|a,1|Max,2|c,6|Total,9|Average,3|Max,6|Min,1", "9", "3"),
        ("name,x|a,1|b,2|c,3||d,tbc|e,5|f,6", "17", "6"),
        ("x,1Q,2Q|1,2,3|4,5,6", "5", "2"),
        (
            "day,item,x|2024-01-01,a,1|2024-01-02,b,2,p,q|2024-01-03,c,3,p,q|2024-01-04,c,4,p,q",
            "10",
            "4",
        ),
    ],
)
def test_each_row_of_data_counts_and_no_other(text, total, rows):
    assert run(text.replace("|", "\n"), "SELECT sum(x), count(*) FROM data") == [total, rows]


def test_a_quotation_mark_that_swallows_rows_is_refused():
    for text in ('name,x\n"a,1\nb,2', 'name,x\n"a,1\n"b",2\nc,3'):
        with pytest.raises(UnreadableError):
            read("a.csv", text.encode())


def test_many_rows_that_look_like_totals_are_read_at_once():
    rows = "".join(f"Total care {n},7.{n:04}\n" for n in range(9_000))
    assert run(f"name,x\n{rows}", "SELECT count(*) FROM data") == ["9000"]


def test_a_merged_amount_counts_once():
    book = openpyxl.Workbook()
    for row in (["bill", "item", "x"], [1, "a", 100], [None, "b"], [2, "c", 50]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.active.merge_cells("C2:C3")
    sql = "SELECT sum(x), count(*) FROM data WHERE bill = 1"
    assert run(saved(book), sql, "a.xlsx") == ["100", "2"]


def test_a_number_that_its_comma_has_cut_in_two_is_refused():
    with pytest.raises(UnreadableError, match="commas"):
        read("a.csv", b"name,yen,note\na,800,x\nb,1,200,y")


def test_sql_means_what_it_says():
    sql = "SELECT 7/2, count(*)/4, '1/2', median(amount), hours('25:30') FROM data"
    assert run(SALES, sql) == ["3.5", "1.5", "1/2", "650", "25.5"]
    assert run(SALES, "SELECT sum(amount) OVER (ORDER BY amount) FROM data")[-1] == "4460"
    assert "no such column: amuont" in run(SALES, 'SELECT sum("amuont") FROM data')
    assert "cannot be added up" in run(SALES, "SELECT sum('amount') FROM data")
    for sql in ("DELETE FROM t0", "ATTACH 'x' AS x", "PRAGMA query_only = 0", "VACUUM INTO 'x'"):
        assert run(SALES, sql) == "Only SELECT is allowed."


def test_text_stays_text_in_a_file():
    text = 'a,b\n=1+1,-5\n007,"@x"\n1-2,2026-01-31'
    assert (
        from_csv(text, "a.csv").decode()
        == "\ufeffa,b\r\n'=1+1,-5\r\n\t007,'@x\r\n\t1-2,2026-01-31\r\n"
    )
    sheet = openpyxl.load_workbook(io.BytesIO(from_csv(text, "a.xlsx"))).active
    assert [(c.value, c.data_type) for c in sheet[2]] == [("=1+1", "s"), (-5, "n")]
    assert sheet["A3"].value == "007" and sheet["B4"].is_date


@pytest.mark.slow
class TestInAChat:
    def test_a_total_covers_every_row_and_says_so(self, bot):
        cents = random.Random(1).choices(range(1, 10**7), k=3_000)
        rows = "".join(f'item {n},"${Decimal(each) / 100:,}"\n' for n, each in enumerate(cents))
        sql = "SELECT sum(price) FROM data"
        bot.model.script(calls("query_table", document="big", sql=sql), says("There."))
        reply = bot.ask("Total?", attachments=[attached("big.csv", f"name,price\n{rows}".encode())])
        assert '"price" number in $' in bot.model.last_prompt.replace("\\", "")
        assert bot.model.last_tool_result.endswith(f"> {Decimal(sum(cents)) / 100}")
        assert reply == "There.\n\nComputed from all 3,000 rows of `big.csv`."

    def test_nobody_queries_or_reads_what_they_may_not_search(self, bot):
        add(bot, "pay.csv", b"name,yen\nKestrel,5", user_id="aki")
        add(bot, "menu.csv", b"name,yen\ntea,5", shared=True)
        query, reading = {"document": "pay.csv", "sql": "SELECT * FROM data"}, {"name": "pay.csv"}
        for tool, args in (("query_table", query), ("read_document", reading)):
            for user in ("aki", "mei"):
                bot.model.script(calls(tool, **args), says("So."))
                bot.ask("Go", user_id=user, session=unique())
                assert ("Kestrel" in bot.model.last_tool_result) == (user == "aki")

    @pytest.mark.parametrize(
        ("sql", "limit"),
        [
            (f"{ENDLESS} SELECT max(n) FROM r", "5 sec"),
            (f"{ENDLESS} SELECT n FROM r", "500,000"),
            ("WITH r(n) AS (SELECT 'x' UNION ALL SELECT n || n FROM r) SELECT n FROM r", "100 KB"),
            (f"{ENDLESS} SELECT randomblob(9e4) FROM r ORDER BY 1", "256 MB"),
        ],
    )
    def test_a_query_past_a_limit_is_refused(self, bot, sql, limit):
        add(bot, "a.csv", SALES)
        assert limit in bot.use("query_table", document="a.csv", sql=sql)["result"]

    def test_a_table_past_the_limit_is_refused(self, bot):
        parts = [bot.http("POST", "/uploads", attached("", b"a,1\n" * 500_100))["id"]]
        result = bot.http("POST", "/documents", {"name": "a.csv", "parts": parts})
        assert result.code == (413, "document_too_many_rows") and "500,000" in result.message

    def test_a_file_is_read_in_order_and_the_answer_says_how_far(self, bot):
        add(bot, "a.pdf", pdf([f"Chapter {n}\n" + "Words, words.\n" * 60 for n in range(1, 13)]))
        first = bot.use("read_document", name="a.pdf")["result"]
        assert "Chapter 1\n" in first and '"part 8"' in first and "[cut" not in first
        assert "I read 58% of `a.pdf`" in bot.last_reply and "page 8 … page 12" in bot.last_reply
        steps = [calls("read_document", name="a", place=place) for place in ("", "page 8")]
        bot.model.script(*steps, says("All of it."))
        assert bot.ask("Summarise it") == "All of it." and "its end" in bot.model.last_tool_result

    @pytest.mark.parametrize(
        ("question", "found"),
        [
            ("What is the total?", "**4,460**"),
            ("What's the total amount for Osaka?", "**500**"),
            ("Total amount by shop, please", "- 東京: 1,660"),
            ("How many rows are there?", "**6**"),
            ("amountの合計を教えて", "**4,460**"),
            ("東京の合計はいくら？", "**1,660**"),
            ("amount 的平均是多少？", "**743.33**"),
            ("What is the total without Osaka?", "will not guess"),
            ("What is the total for IT?", "will not guess"),
            ("What is the highest total by shop?", "will not guess"),
            ("How many shops sold more than 600?", "will not guess"),
        ],
    )
    def test_a_small_model_never_guesses_a_total(self, bot, question, found):
        bot.set(TOOL_CALLING="guided")
        bot.ask("", attachments=[attached("sales.csv", SALES)])
        assert found in bot.ask(question) and not bot.model.requests

    def test_files_reach_the_api_slack_and_line_and_go_with_their_turn(self, channels, bot):
        add(bot, "a.csv", SALES, shared=True)
        bot.set(PUBLIC_URL="https://bot.example")

        def script():
            query = calls(
                "query_table", document="a.csv", sql=BY_SHOP, chart="bar", save_as="売上.xlsx"
            )
            bot.model.script(query, says("Here."))

        script()
        files = {each["name"]: base64.b64decode(each["base64"]) for each in bot.chat("Go")["files"]}
        assert Image.open(io.BytesIO(files["売上.png"])).size == (1600, 900)
        rows = list(openpyxl.load_workbook(io.BytesIO(files["売上.xlsx"])).active.values)
        assert rows[:3] == [("shop", "売上"), ("東京", 1660), ("=1+1", 1000)]
        bot.http("DELETE", bot.path())
        assert not bot.pictures()
        script()
        channels.dm("Go")
        assert [data[:2] for _, data in channels.slack.photos] == [b"\x89P", b"PK"]
        script()
        channels.deliver(line.signed(sent := line.event("Go", channels.user)))
        link = next(word for word in channels.line.texts[-1].split() if word.startswith("https"))

        def fetch(url, **changed):
            query = dict(parse_qsl(urlsplit(url).query)) | changed
            return handler(http_event("GET", "/line/photo", headers={}, query=query))

        assert fetch(link)["headers"]["Content-Disposition"].startswith("attachment")
        assert fetch(channels.line.photos[0][1])["headers"]["Content-Type"] == "image/png"
        assert fetch(link, file="a.png")["statusCode"] == 404
        channels.deliver(line.signed(line.unsend(sent)))
        assert fetch(link)["statusCode"] == 404

    def test_a_written_file_is_offered_when_wanted_and_a_task_sends_it(self, channels, bot):
        assert "make_file" not in bot.offered()
        bot.model.script(calls("make_file", name="../a.md", text="# 猫"), says("Here."))
        [file] = bot.chat("Give me that as a file")["files"]
        assert "make_file" in bot.model.last_tools
        assert (file["name"], base64.b64decode(file["base64"]).decode()) == ("_a.md", "# 猫")
        assert not bot.use("make_file", name="a.html", text="<p>")["ok"]
        assert "NOT sent" in bot.use("make_file", name="a.txt", text="x" * 4_000_001)["result"]
        bot.set(OWNER_IDS=f"slack:{channels.user}")
        bot.model.script(
            calls("make_file", name="b.md", text="B"), calls("task_completed", result="Ok")
        )
        channels.dm("/task Write it")
        assert [data for _, data in channels.slack.photos] == [b"B"]

    def test_an_owners_tool_returns_pictures_files_and_tables(self, bot, tmp_path):
        (tmp_path / "mine.py").write_text(
            "import numpy, pandas\nfrom PIL import Image\nfrom langchain.tools import tool\n"
            "from lambda_function.plugin import File\n@tool\ndef report() -> list:\n    'Report.'\n"
            "    return [pandas.DataFrame({'note': ['n' * 80, '=1']}), numpy.arange(1_200),\n"
            "        Image.new('RGB', (4, 4)), File('a.pdf', b'%PDF')]\n"
        )
        bot.set(PLUGINS=tmp_path / "mine.py")
        bot.model.script(calls("report"), says("Here."))
        answer = bot.chat("Use report")
        assert answer["steps"][0]["ok"], answer["steps"][0]["result"]
        files = {e["name"]: base64.b64decode(e["base64"]) for e in answer["files"]}
        assert "n" * 80 in bot.model.last_tool_result and " 600, " in bot.model.last_tool_result
        assert [*files] == ["report.csv", "report.png", "a.pdf"] and b"'=1" in files["report.csv"]

    def test_a_scanned_page_is_transcribed_or_named(self, channels, bot, monkeypatch):
        data = drawn(lambda canvas: canvas.drawString(50, 700, "Cover"), scanned)
        bot.model.script(says("The trip is on 14 May."))
        assert add(bot, "a.pdf", data)["unread"] == []
        assert "[a.pdf, page 2, transcribed]\n> The trip" in search(bot, "trip")
        bot.model.script(fails(400))
        reply = bot.ask("", attachments=[attached("b.pdf", data)])
        assert reply.startswith("Not read in `b.pdf`: scanned pages `2`.\n\nI have read the rest")
        assert "Not read in `b.pdf`" in search(bot, "Cover")
        bot.model.script(fails(400))
        assert add(bot, "c.pdf", drawn(scanned)).code == (400, "document_scan")
        with monkeypatch.context() as hurried:
            hurried.setattr(scans, "SHARE_OF_THE_TIME", 0)
            assert "still transcribing" in add(bot, "d.pdf", drawn(scanned))["unread"][0]
        bot.model.script(says("Bring a kestrel."))
        channels.work()
        found = search(bot, "kestrel")
        assert found.startswith("[d.pdf, page 1, transcribed]\n> Bring a kestrel.")
        assert "still" not in found

    def test_a_photo_of_a_letter_can_be_searched_until_it_is_unsent(self, channels, bot):
        channels.line.picture = letter()
        bot.model.script(says("A letter."), says("School trip\nBring a kestrel."))
        channels.deliver(
            line.signed(
                sent := line.event(
                    "", channels.user, type="image", contentProvider={"type": "line"}
                )
            )
        )
        assert "School trip.jpg, transcribed]" in search(bot, "kestrel", channels.say)
        channels.deliver(line.signed(line.unsend(sent)))
        assert "kestrel" not in "".join(bot.objects().values())

    def test_hidden_cells_of_a_stored_index_are_not_searched(self, channels, bot):
        send_file(channels, "a.xlsx", excel("S", [["boat", "Open"]]))
        store = Documents(App().storage)
        [document] = store.all()
        old = indexing.segment_of("a.xlsx", read("a.txt", b"boat Hidden"))
        indexing.swap(store, document, replace(document, contents=""), old)
        found = search(bot, "boat", channels.say)
        assert "Open" in found and "Hidden" not in found


def test_telephone_numbers_stay_text_and_a_name_that_may_be_a_value_is_pointed_out():
    phones = ["+81 90 1234 5678", "+81 80 2222 3333"]
    assert run("who,phone\nA,{}\nB,{}".format(*phones), "SELECT phone FROM data") == phones
    [table] = read("a.csv", b"Rent,2025\nFood,1500\nBus,300").tables
    assert "first row's value" in table.columns[1].note


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("Rent,2000\nFood,1500\nBus,300", 3),
        ('昼食,1980\n電車,420\n本,"¥1,650"', 3),
        ("Rent,2050,monthly\nFood,85.50,weekly\nBus,30,weekly", 3),
        ("Item,2024\nRent,2000\nBus,300", 2),
        ("Item,1999,2000\nRent,2000,2100\nBus,300,310", 2),
        ("Country,2000\nJapan,126843000\nTaiwan,22277000", 2),
        ("Team,1998\nKestrels,won\nPetrels,lost", 2),
    ],
)
def test_a_first_amount_that_looks_like_a_year_is_counted(text, rows):
    assert run(text, "SELECT count(*) FROM data") == [str(rows)]


def test_numbers_in_a_written_table_stay_as_they_were_written():
    cells = ["3.10", "0.00001", "-5%", "-12", "123456789012.123456", "4901234567894"]
    text = "a\n" + "b\n" * 200 + ",".join(cells)
    last = from_csv(text, "a.csv").decode().splitlines()[-1]
    assert last.split(",") == [*cells[:-1], f"\t{cells[-1]}"]
    row = openpyxl.load_workbook(io.BytesIO(from_csv(text, "a.xlsx"))).active[202]
    assert [each.value for each in row] == [3.1, 0.00001, "-5%", -12, *cells[-2:]]
    assert row[0].number_format == "0.00"


def test_sharing_a_scan_does_not_end_its_transcription(channels, bot, monkeypatch):
    with monkeypatch.context() as hurried:
        hurried.setattr(scans, "SHARE_OF_THE_TIME", 0)
        add(bot, "moved.pdf", drawn(scanned))
    bot.ask("/docs share moved.pdf")
    bot.model.script(says("Bring a merlin."))
    channels.work()
    found = search(bot, "merlin")
    bot.ask("/docs remove moved.pdf")
    assert "> Bring a merlin." in found


def test_a_long_cell_is_written_whatever_was_read_before():
    read("a.csv", b"a,b\nc,1")
    assert from_csv("x" * 200_000, "a.csv").count(b"x") == 200_000
