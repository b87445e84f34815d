"""Documents, as real programs' libraries write them."""

import io
import zipfile

import docx
import openpyxl
from PIL import Image, ImageDraw, ImageFilter
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase import cidfonts, pdfmetrics
from reportlab.pdfgen.canvas import Canvas

JAPANESE, CHINESE = "HeiseiMin-W3", "STSong-Light"


def pdf(pages, font="Helvetica", password=None):
    if font != "Helvetica":
        pdfmetrics.registerFont(cidfonts.UnicodeCIDFont(font))
    canvas = Canvas(file := io.BytesIO(), encrypt=password)
    for page in pages:
        canvas.setFont(font, 7)
        canvas.rect(10, 10, 20, 20)
        for number, line in enumerate(page.splitlines()):
            canvas.drawString(20, 800 - 10 * number, line)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def word(heading, text, row):
    document = docx.Document()
    document.add_heading(heading)
    document.add_paragraph(text)
    for cell, value in zip(document.add_table(1, len(row)).rows[0].cells, row, strict=True):
        cell.text = value
    document.save(file := io.BytesIO())
    return file.getvalue()


def saved(document):
    document.save(file := io.BytesIO())
    return file.getvalue()


def zipped(parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return file.getvalue()


def unzipped(data):
    archive = zipfile.ZipFile(io.BytesIO(data))
    return {name: archive.read(name) for name in archive.namelist()}


def open_document(kind, body, styles=""):
    names = "office text table style drawing presentation".split()
    spaces = " ".join(
        f'xmlns:{name.removesuffix("ing")}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in names
    )
    content = (
        f"<office:document-content {spaces}><office:automatic-styles>{styles}"
        f"</office:automatic-styles><office:body><office:{kind}>{body}</office:{kind}>"
        "</office:body></office:document-content>"
    )
    return zipped(
        {"mimetype": f"application/vnd.oasis.opendocument.{kind}", "content.xml": content}
    )


def drawn(*pages):
    """Each page is a function of the canvas."""
    canvas = Canvas(file := io.BytesIO())
    for page in pages:
        page(canvas)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def letter():
    page = Image.new("RGB", (900, 1200), "#e8e4da")
    for line in range(12):
        text = "The school trip is on 14 May. Please bring a packed lunch."
        ImageDraw.Draw(page).text((60, 80 + 50 * line), text, "#333333", font_size=26)
    page.filter(ImageFilter.GaussianBlur(0.7)).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


def scanned(canvas):
    canvas.drawImage(ImageReader(io.BytesIO(letter())), 0, 0, 595, 842)


def excel(title, rows):
    book = openpyxl.Workbook()
    sheet = book.create_sheet(title)
    for row in rows:
        sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()
