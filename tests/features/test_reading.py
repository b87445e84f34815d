"""A file reads as its page shows it, or says what is missing."""

import datetime as dt
import re

import docx
import openpyxl
import pytest
import xlwt
from docx.oxml import parse_xml
from reportlab.platypus import Table

from lambda_function.core.html_text import text_of_html
from lambda_function.core.text import pieces
from lambda_function.features.documents.indexing import passages_of
from lambda_function.features.documents.readers.kinds import read
from tests.fakes.documents import drawn, excel, open_document, saved, scanned, unzipped, zipped
from tests.support import outside_data

W = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
STRICT = rb"http://purl.oclc.org/ooxml/\1/"


def shown(name, data):
    contents = read(name, data)
    return "\n".join(part.whole for part in contents.parts), {g.kind for g in contents.all_gaps}


def strict(data):
    usual = rb"http://schemas.openxmlformats.org/(?!package|markup)(\w+)/2006/"
    return zipped({name: re.sub(usual, STRICT, part) for name, part in unzipped(data).items()})


def notice():
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Issued in May"
    document.styles.add_style("Secret", 2).font.hidden = True
    line = document.add_paragraph("Take 5 ")

    def add(xml):
        line._p.append(parse_xml(xml.replace(">", f" {W}>", 1)))

    add('<w:r><w:sym w:font="Symbol" w:char="F06D"/></w:r>')
    line.add_run("g or 7 ")
    line.add_run("m").font.name = "Symbol"
    line.add_run("g of 10")
    line.add_run("3").font.superscript = True
    line.add_run("Kestrel").font.hidden = True
    line.add_run("Petrel", style="Secret")
    line.add_run(" Otaru").font.strike = True
    line.add_run(" Nara. 担当は")
    base = "<w:rubyBase><w:r><w:t>東海林</w:t></w:r></w:rubyBase>"
    add(f"<w:r><w:ruby><w:rt><w:r><w:t>しょうじ</w:t></w:r></w:rt>{base}</w:ruby></w:r>")
    add("<w:del><w:r><w:delText>3</w:delText></w:r></w:del>")
    add("<w:ins><w:r><w:t>さん</w:t></w:r></w:ins>")
    box = "<w:txbxContent><w:p><w:r><w:t>Boxed</w:t></w:r></w:p></w:txbxContent>"
    shape = (
        f'<v:shape xmlns:v="urn:schemas-microsoft-com:vml"><v:textbox>{box}</v:textbox></v:shape>'
    )
    add(f"<w:r><w:pict>{shape}</w:pict></w:r>")
    add('<w:r><w:footnoteReference w:id="2"/></w:r>')
    parts = unzipped(saved(document))
    note = '<w:footnote w:id="2"><w:p><w:r><w:t>Not on Sundays</w:t></w:r></w:p></w:footnote>'
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/footnotes"
    link = f'<Relationship Id="notes" Type="{kind}" Target="footnotes.xml"/></Rel'.encode()
    links = "word/_rels/document.xml.rels"
    parts[links] = parts[links].replace(b"</Rel", link)
    return zipped(parts | {"word/footnotes.xml": f"<w:footnotes {W}>{note}</w:footnotes>"})


@pytest.mark.parametrize("saved_as", [bytes, strict])
def test_word(saved_as):
    text, gaps = shown("a.docx", saved_as(notice()))
    assert "Take 5 μg or 7 μg of 10³ [struck out: Otaru] Nara. 担当は東海林(しょうじ)さん" in text
    assert all(each in text for each in ("Issued in May", "Boxed", "[1] Not on Sundays"))
    assert "trel" not in text and gaps == {"hidden"}


def test_open_document_text():
    looks = {"up": 'style:text-position="super 58%"', "gone": 'text:display="none"'}
    styles = "".join(
        f'<style:style style:name="{name}" style:family="text"><style:text-properties {look}/>'
        "</style:style>"
        for name, look in looks.items()
    )
    spans = '<text:span text:style-name="up">6</text:span><text:span text:style-name="gone">X'
    body = f"<text:p>10{spans}</text:span> cells</text:p>"
    assert shown("a.odt", open_document("text", body, styles)) == ("10⁶ cells", {"hidden"})


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (0.045, "0.0%", "4.5%"),
        (1250, '"€"#,##0', "€1,250"),
        (-1250, '#,##0;"▲"#,##0', "▲1,250"),
        (-1250, "#,##0;[Red]#,##0", "-1,250"),
        (600001, "000\\-0000", "060-0001"),
        (1234, "00000", "01234"),
        (4901234567894, "General", "4901234567894"),
        (dt.timedelta(hours=30, minutes=5), "[h]:mm", "30:05"),
        (dt.date(2024, 4, 1), '[$-411]ggge"年"m"月"d"日"', "2024-04-01"),
        (dt.date(2024, 4, 1), "mm-dd-yy", "2024-04-01"),
        ("=1+1", "General", "(formula, no saved value)"),
    ],
)
def test_a_cell_reads_as_its_format_shows_it(value, number_format, text):
    book = openpyxl.Workbook()
    book.active.append(["thing", value])
    book.active["B1"].number_format = number_format
    assert shown("a.xlsx", saved(book))[0] == f"thing | {text}"


def test_a_sheet_is_a_grid():
    book = openpyxl.Workbook()
    rows = [
        [],
        ["", "Visitors"],
        [],
        ["", "Area", "Town", "2025", "", "Wage"],
        ["", "", "", "H1", "H2"],
    ]
    rows += [["", "Kyushu", f"town{n}", n, "" if n % 2 else 7, "Kestrel"] for n in range(200)]
    for row in rows:
        book.active.append(row)
    for cells in ("B4:B5", "C4:C5", "D4:E4", "B6:B205"):
        book.active.merge_cells(cells)
    book.active.column_dimensions["F"].hidden = book.active.row_dimensions[7].hidden = True
    book.create_sheet("Petrel").append(["Petrel"])
    book["Petrel"].sheet_state = "veryHidden"
    for data in (saved(book), strict(saved(book))):
        contents = read("a.xlsx", data)
        title, *parts = contents.parts
        assert (title.place, title.text) == ("sheet Sheet, row 2", "Visitors") and len(parts) > 3
        assert {part.heading for part in parts} == {"Area | Town | 2025 H1 | 2025 H2"}
        assert parts[-1].text.endswith("Kyushu | town198 | 198 | 7\nKyushu | town199 | 199 |")
        assert "trel" not in str(contents) and "town1 " not in str(contents)
        assert b"trel" not in contents.database
        assert {gap.kind for gap in contents.gaps} == {
            f"hidden_{e}s" for e in ("row", "column", "sheet")
        }


def test_old_excel_and_open_document_sheets_hide_the_same():
    book = xlwt.Workbook()
    sheet = book.add_sheet("S")
    for number, row in enumerate([["a", "b", "c"], ["x", "Kestrel", 0.155], ["Petrel", "", 1]]):
        for column, value in enumerate(row):
            sheet.write(number, column, value, xlwt.easyxf(num_format_str="0%"))
    sheet.col(1).hidden = sheet.row(2).hidden = True

    def row(*cells, more=""):
        texts = (f"<table:table-cell><text:p>{each}</text:p></table:table-cell>" for each in cells)
        return f"<table:table-row {more}>{''.join(texts)}</table:table-row>"

    hidden = 'table:visibility="collapse"'
    rows = row("a", "b", "c") + row("x", "Kestrel", "16%") + row("Petrel", more=hidden)
    table = f'<table:table table:name="S"><table:table-column/><table:table-column {hidden}/>'
    expected = "a | c\nx | 16%", {"hidden_rows", "hidden_columns"}
    assert shown("a.xls", saved(book)) == expected
    assert shown("a.ods", open_document("spreadsheet", f"{table}{rows}</table:table>")) == expected


def test_html():
    rota = "<tr><th>Name<th>Monday<th>Tuesday<tr><td>Aki<td><td>late<tr><td>Mei<td colspan=2>off"
    page = f"<table>{rota}</table><ol start=3><li>10<sup>6</sup> <s>Otaru</s></ol><p hidden>X"
    text = "Name | Monday | Tuesday\nAki |  | late\nMei | off | off\n3. 10⁶ [struck out: Otaru]"
    assert shown("a.html", page.encode()) == (text, {"hidden"})
    assert text_of_html(page.encode(), None) == text


def test_a_record_is_one_row_and_stays_in_one_passage():
    note = "\n".join(["A line of the note, which is long. " * 8] * 4)
    rows = "".join(f'guest{n},"{note}",{n}\n' for n in range(2, 62))
    passages = passages_of(read("a.csv", f"name,note,seat\n{rows}".encode()))
    [found] = [each for each in passages if "guest43" in each.text]
    assert found.label == "row 43" and found.text.endswith("long. | 43")


def test_no_piece_of_a_text_starts_inside_a_number():
    found = pieces(" ".join(f"{n:,}" for n in range(1_000_000, 1_002_000)), 900)
    assert {len(number) for piece in found for number in piece.split()} == {9}


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("品名,金額\r\n急須①,4200\r\n髙橋のお茶,800", "cp932"),
        ("品名,金額\r\n烏龍茶,4200\r\n鳳梨酥,800", "cp950"),
        ("Name,Preis\r\nMüller’s Café,4200\r\nGröße,800", "cp1252"),
        ("item,price\r\ntea,£50", "cp1252"),
        ("name,amount\r\nﾔﾏﾀﾞ ﾀﾛｳ,500", "cp932"),
        ("品名,金額\r\n急須,4200", "utf-16"),
    ],
)
def test_csv_as_excel_saves_it(text, encoding):
    assert shown("a.csv", text.encode(encoding))[0] == text.replace(",", " | ").replace("\r", "")


STATEMENT = [
    ["Date", "Details", "Debit", "Credit", "Balance"],
    ["1 May", "Rent for May", "800.00", "", "1,200.00"],
    ["2 May", "Salary", "", "2,500.00", "3,700.00"],
    ["3 May", "Tea", "4.50", "", "3,695.50"],
]


@pytest.mark.parametrize("style", [[], [("GRID", (0, 0), (-1, -1), 0.5, "black")]])
@pytest.mark.parametrize("turned", [0, 90])
def test_a_debit_in_a_pdf_does_not_look_like_a_credit(style, turned):
    def page(rows):
        def draw(canvas):
            canvas.setPageRotation(turned)
            canvas.translate(500, 100) if turned else canvas.translate(50, 400)
            canvas.rotate(turned)
            table = Table(rows, [80] * 5, style=[*style, ("ALIGN", (2, 1), (-1, -1), "RIGHT")])
            table.wrapOn(canvas, 0, 0)
            table.drawOn(canvas, 0, 0)

        return draw

    parts = read("a.pdf", drawn(page(STATEMENT), page(STATEMENT[1:]))).parts
    assert [part.whole for part in parts] == ["\n".join(map(" | ".join, STATEMENT))] * 2


def test_a_pdfs_form_raised_digits_columns_and_scans():
    def form(canvas):
        canvas.drawString(50, 700, "Surname")
        canvas.acroForm.textfield(x=120, y=695, height=18, value="Sato")
        canvas.drawString(75, 650, "I agree")
        canvas.acroForm.checkbox(x=50, y=646, size=14, checked=True)

    def article(canvas):
        for x, side in ((40, "left"), (310, "right")):
            for n in range(4):
                canvas.drawString(
                    x, 700 - 14 * n, f"This is line {n} of the column on the {side} side"
                )
        canvas.drawString(40, 500, "10")
        canvas.setFontSize(8)
        canvas.drawString(53.5, 505, "6")

    text, gaps = shown("a.pdf", drawn(form, article, scanned))
    assert text.startswith("Surname  [Sato]\n☑  I agree\n") and "10⁶" in text and gaps == {"scans"}
    assert re.findall("left|right", text) == ["left"] * 4 + ["right"] * 4


def test_a_title_is_no_heading():
    rows = [["Prices"], ["item", "yen"], *(["急須" * 40, n] for n in range(9))]
    title, *rest = read("a.xlsx", excel("S", rows)).parts
    assert (title.place, title.text) == ("sheet S, row 1", "Prices") and len(rest) == 3
    assert all(part.heading == "item | yen" and len(part.whole.encode()) <= 900 for part in rest)


# Model-labelled, from each file's rendered page.
PAGES = {
    "background-checks.pdf": [
        "| Pre-Pawn Handgun | Pre-Pawn Long Gun | Pre-Pawn *Other | Redemption Handgun |",
        "3,209 | 191 | 184 | 0 | 9 | 3 | 0 | 100 | 100 | 0 | 18 | 9 | 1 |  |  | 0",
    ],
    "ca-warn-report.pdf": ["03/25/2016 | 07/01/2015 | Maxim Integrated Product | San Jose | 150 |"],
    "date.xlsx": ["2021-01-02 | 16\n255:10:10 | 17"],
    "docx_lists.docx": ["3. List item c", "1.2 Greenhouse Shelves", "2.2 Kitchen Tasks"],
    "docx_rich_cells.docx": ["[struck out: strikethrough] and italic formatting with x² and H₂O"],
    "example_08.html": ["2025 | Q2 | May | $280 | $120"],
    "libreoffice-form.pdf": ["First Name  [Alice]  Last Name  [ ]", "☐  Female  ☐  Male", "[Bob]"],
    "merged_range.xlsx": ["A1 | B4 | C3 | C3 | E4 | F1 | F1 | F1"],
    "powerpoint_sample.pptx": ["Class1 C | Class2 A", "R2 |  |  | True | False |", "Some notes"],
    "rph.xlsx": ["課きく　毛こ"],
    "table_with_equations.docx": [r"A=\pi r^{2}"],
    "test_mskanji.csv": ["髙橋淳 | 35 | 名古屋"],
    "word_tables.docx": ["Cell 2.0 | Merged Cell 2.1 2.2 | Merged Cell 2.1 2.2 | Cell 2.3"],
    "xlsx_05_table_with_title.xlsx": ["Year | Freshwater Ducks\n2019 | 120"],
}


@pytest.mark.slow
def test_files_from_real_programs():
    found = [each for each in outside_data("documents/*") if each.suffix != ".txt"]
    assert {each.name for each in found} == PAGES.keys()
    for file in found:
        text, _ = shown(file.name, file.read_bytes())
        assert [line for line in PAGES[file.name] if line not in text] == [], file.name


def test_a_web_table_has_the_rows_that_a_browser_shows_in_their_order():
    page = b"""<table><caption>Pay <span hidden>Kestrel</span></caption>
    <thead><tr><th>name<th>yen</thead><tfoot><tr><td>Total<td>3</tfoot>
    <tbody><tr><td>Aki<td>1</tr><form><tr><td>Mei<td>2</tr></form></tbody>
    <tbody style="display: none"><tr><td>Petrel<td>9</tbody></table>
    <details><summary>Room 1</summary>2 beds</details>"""
    lines = ["Pay", "name | yen", "Aki | 1", "Mei | 2", "Total | 3", "Room 1", "2 beds"]
    assert text_of_html(page, None).splitlines() == lines


def test_a_statement_with_a_note_on_it_keeps_its_columns():
    rows = ["Details|Debit|Credit", "Rent|900.00|", "Pay||2,000.00", "Shop|5.00|"]

    def page(canvas):
        canvas.textAnnotation("Checked", Rect=(50, 780, 70, 800))
        for down, row in enumerate(rows):
            for across, cell in enumerate(row.split("|")):
                canvas.drawString(50 + 120 * across, 700 - 16 * down, cell)

    text, _ = shown("a.pdf", drawn(page))
    assert "[Checked]" in text and "Pay |  | 2,000.00" in text


def test_narrow_columns_of_prose_are_no_table():
    lines = [f"and bring a coat on day {n}" for n in range(20)]

    def page(canvas):
        for n, line in enumerate(lines):
            canvas.drawString(50 + 250 * (n // 10), 700 - 14 * (n % 10), line)

    assert shown("a.pdf", drawn(page))[0].splitlines() == lines


@pytest.mark.parametrize(
    ("page", "lines"),
    [
        ("<main><p>Open from 9 to 5<article>News</article></main>", ["Open from 9 to 5", "News"]),
        ("<p>Menu<article>The whole story</article>", ["The whole story"]),
        ("<pre>Mon 9\n<b>Tue</b> 10</pre>a\nb", ["Mon 9", "Tue 10", "a b"]),
    ],
)
def test_a_page_keeps_its_main_text_and_its_preformatted_lines(page, lines):
    assert text_of_html(page.encode(), None).splitlines() == lines
