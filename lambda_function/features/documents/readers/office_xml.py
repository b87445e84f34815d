"""Rewrites the XML of Office and OpenDocument files, so that anydoc reads what the page shows.

By itself it drops furigana's words, headers and symbols, joins raised text to the line, and shows
hidden text. What had to be left out is added to `left_out`, as the kind of a gap.
"""

import io
import re
import zipfile
from collections.abc import Callable
from copy import deepcopy
from typing import Any

from lxml import etree

from lambda_function.core.html_text import lowered, raised

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
A = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
P = "{http://schemas.openxmlformats.org/presentationml/2006/main}"
TEXT, STYLE, OFFICE, DRAW, SHOW = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("text", "style", "office", "drawing", "presentation")
)
NEW_SLIDE = "\ue0f0"  # anydoc does not say where a slide begins.
UNKNOWN = "\ufffd"
SYMBOL = dict(
    zip(
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-@£¥«¬\xad®¯°±¢²³´µ¶·¸¹º»ÄÆÇÈÎÕÖ×åò",
        "αβχδεφγηιϕκλμνοπθρστυϖωξψζΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ−≅≤∞↔←↑→↓°±′″≥×∝∂•÷≠≡≈⊗∅∩∪∈∏√⋅∑∫",
        strict=True,
    )
) | {each: each for each in " !#%&()+,./0123456789:;<=>?[]_{|}"}
WINGDINGS = dict(zip(" üûþýx¨oqlnàßèJL§", " ✓✗☑☒☒☐☐☐●■→←→☺☹▪", strict=True))
FONTS = {"symbol": SYMBOL, "wingdings": WINGDINGS}


def rewritten(data: bytes, change: Callable[[str, bytes], bytes]) -> bytes:
    source, file = zipfile.ZipFile(io.BytesIO(data)), io.BytesIO()
    with zipfile.ZipFile(file, "w") as target:
        for name in source.namelist():
            part = source.read(name)
            target.writestr(name, change(name, part) if name.endswith((".xml", ".rels")) else part)
    return file.getvalue()


def without_strict(part: bytes) -> bytes:
    usual = rb"http://schemas.openxmlformats.org/\1/2006/"
    return re.sub(rb"http://purl\.oclc\.org/ooxml/(\w+)/", usual, part)


def as_shown(data: bytes, left_out: set[str]) -> bytes:
    archive = zipfile.ZipFile(io.BytesIO(data))

    def change(name: str, part: bytes) -> bytes:
        part = without_strict(part)
        if re.fullmatch(r"word/(document\d*|footnotes|endnotes)\.xml", name):
            root = _word(part, archive, left_out)
        elif re.fullmatch(r"ppt/slides/[^/]+\.xml", name):
            root = _slide(part, left_out)
        elif name == "content.xml":
            root = open_document(part, archive, left_out)
        else:
            return part
        return bytes(etree.tostring(root, encoding="utf-8"))

    return rewritten(data, change)


def _parsed(part: bytes) -> Any:
    return etree.fromstring(without_strict(part), etree.XMLParser(resolve_entities=False))


def _in_font(text: str, font: str, left_out: set[str]) -> str:
    """A symbol font draws other signs for the letters. Word may also add 0xF000 to those."""
    name = font.lower().rstrip("0123456789")  # LibreOffice numbers its copies.
    table = FONTS.get(name, {} if re.match("w(ing|eb)dings", name) else None)

    def sign(character: str) -> str:
        is_shifted = 0xF000 <= (code := ord(character)) <= 0xF0FF
        if not is_shifted and (table is None or code > 0xFF):
            return character
        return (table or {}).get(chr(code & 0xFF), UNKNOWN)

    shown = "".join(map(sign, text))
    left_out.update(["symbols"] if shown.count(UNKNOWN) > text.count(UNKNOWN) else [])
    return shown


def _shifted(text: str, height: float) -> str:
    return raised(text) if height > 0 else lowered(text) if height < 0 else text


def _word(part: bytes, archive: zipfile.ZipFile, left_out: set[str]) -> Any:
    root, names = _parsed(part), archive.namelist()
    if (body := root.find(f"{W}body")) is not None:
        _add_margins(body, archive)
    every = _parsed(archive.read("word/styles.xml")) if "word/styles.xml" in names else []
    styles = {each.get(f"{W}styleId"): each for each in every}

    def setting(run: Any, name: str) -> Any:
        """Return the run's own, or else its character style's or its paragraph style's."""
        paragraph, sources = next(run.iterancestors(f"{W}p"), run), [run]
        for named in (run.find(f"{W}rPr/{W}rStyle"), paragraph.find(f"{W}pPr/{W}pStyle")):
            while named is not None and (style := styles.get(named.get(f"{W}val"))) is not None:
                named = None if style in sources else style.find(f"{W}basedOn")
                sources.append(style)
        found = (source.find(f"{W}rPr/{W}{name}") for source in sources)
        return next((each.attrib for each in found if each is not None), {f"{W}val": "0"})

    for ruby in list(root.iter(f"{W}ruby")):
        reading = "".join(ruby.find(f"{W}rt").itertext(f"{W}t"))
        word = "".join(ruby.find(f"{W}rubyBase").itertext(f"{W}t"))
        ruby.clear()
        ruby.tag, ruby.text = f"{W}t", f"{word}({reading})"
    for run in list(root.iter(f"{W}r")):
        if setting(run, "vanish").get(f"{W}val") not in ("0", "false", "off"):
            left_out.update(["hidden"] if "".join(run.itertext()).strip() else [])
            run.clear()
            continue
        font = setting(run, "rFonts").get(f"{W}ascii", "")
        height = {"superscript": 1, "subscript": -1}.get(
            setting(run, "vertAlign").get(f"{W}val"), 0
        )
        for each in run.iterchildren(f"{W}t", f"{W}sym"):
            text = each.text or (chr(int(each.get(f"{W}char"), 16)) if each.tag != f"{W}t" else "")
            shown = _shifted(_in_font(text, each.get(f"{W}font", font), left_out), height)
            each.tag, each.text = f"{W}t", shown
    return root


def _add_margins(body: Any, archive: zipfile.ZipFile) -> None:
    """Put headers before the text, and footers after it."""
    seen = {""}
    for name in archive.namelist():
        if kind := re.fullmatch(r"word/(header|footer)\d*\.xml", name):
            margin = _parsed(archive.read(name))
            if (text := "".join(margin.itertext(f"{W}t")).strip(" 0123456789")) not in seen:
                seen.add(text)
                at = 0 if kind[1] == "header" else len(body)
                body[at:at] = list(margin)


def _slide(part: bytes, left_out: set[str]) -> Any:
    root = _parsed(part)
    shapes = root.find(f".//{P}spTree")
    for about in list(root.iterfind(f".//{P}cNvPr[@hidden='1']")):
        left_out.add("hidden")
        about.getparent().getparent().clear()
    if root.get("show") in ("0", "false"):
        left_out.add("hidden")
        shapes.clear()
    for run in root.iter(f"{A}r"):
        style, text = run.find(f"{A}rPr"), run.find(f"{A}t")
        if style is not None and text is not None and text.text:
            fonts = {each.tag: each.get("typeface", "") for each in style}
            is_shifted = any("\uf000" <= each <= "\uf0ff" for each in text.text)
            font = fonts.get(f"{A}sym" if is_shifted else f"{A}latin", "")
            height = float(style.get("baseline", "0").rstrip("%"))
            text.text = _shifted(_in_font(text.text, font, left_out), height)
    shapes.insert(0, marker := etree.Element(f"{P}sp"))
    for tag in (f"{P}txBody", f"{A}p", f"{A}r", f"{A}t"):
        marker = etree.SubElement(marker, tag)
    marker.text = NEW_SLIDE
    return root


def open_document(part: bytes, archive: zipfile.ZipFile, left_out: set[str]) -> Any:
    root, shared = _parsed(part), etree.Element("none")
    if "styles.xml" in archive.namelist():
        shared = _parsed(archive.read("styles.xml"))
    styles = {
        e.get(f"{STYLE}name"): e for tree in (shared, root) for e in tree.iter(f"{STYLE}style")
    }
    if (body := root.find(f".//{OFFICE}text")) is not None:
        body[:0] = [deepcopy(e) for header in shared.iter(f"{STYLE}header") for e in header]
        body.extend([deepcopy(e) for footer in shared.iter(f"{STYLE}footer") for e in footer])

    def look_of(element: Any) -> dict[str, str]:
        style = styles.get(element.get(f"{TEXT}style-name") or element.get(f"{DRAW}style-name"))
        parent = None if style is None else styles.get(style.get(f"{STYLE}parent-style-name"))
        parts = [part for each in (parent, style) if each is not None for part in each]
        return {etree.QName(key).localname: value for e in parts for key, value in e.items()}

    left_out.update(["comments"] if root.find(f".//{OFFICE}annotation") is not None else [])
    etree.strip_elements(root, f"{OFFICE}annotation", with_tail=False)
    for reading in root.iter(f"{TEXT}ruby-text"):
        reading.text = f"({reading.text or ''})"
    for space in root.iter(f"{TEXT}s"):
        space.tag, space.text = f"{TEXT}span", " "
    for element in list(root.iter(f"{TEXT}span", f"{TEXT}p", f"{TEXT}section", f"{DRAW}page")):
        look = look_of(element)
        if "none" in (look.get("display"), element.get(f"{TEXT}display")) or (
            look.get("visibility") == "hidden"
        ):
            left_out.add("hidden")
            element.clear(keep_tail=True)
        position = look.get("text-position", "0").split()[0].rstrip("%")
        height = float({"super": "1", "sub": "-1"}.get(position, position))
        if element.text:
            element.text = _shifted(
                _in_font(element.text, look.get("font-name", ""), left_out), height
            )
        if element.tag == f"{DRAW}page":
            element.insert(0, marker := etree.Element(f"{DRAW}frame", {f"{SHOW}class": "title"}))
            etree.SubElement(
                etree.SubElement(marker, f"{DRAW}text-box"), f"{TEXT}p"
            ).text = NEW_SLIDE
    return root
