"""A page as text, without its menus and scripts, and how any page's marks are written as text."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from lambda_function.core.text import well_formed

if TYPE_CHECKING:
    from bs4 import Tag

Block = str | list[list[str]]  # A line, or a table's rows.

NO_TEXT = {"title", "script", "style", "noscript", "template", "svg", "iframe", "rt", "rp"}
AROUND = {"nav", "aside", "footer", "button"}
BLOCKS = "p div li tr br pre dt dd blockquote section article main nav aside footer caption table"
SECTIONS = "header figure figcaption details summary address legend fieldset form hr option"
EDGES = dict.fromkeys(f"{BLOCKS} {SECTIONS} h1 h2 h3 h4 h5 h6".split(), "\0") | {
    "td": " ",
    "th": " ",
}
END_OF_PRE = object()
HIDING = re.compile(r"(?i)display\s*:\s*none|visibility\s*:\s*hidden")
SIGNS, RAISED, LOWERED = "0123456789+-−=()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾", "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎"
ROMAN = {100: "c", 90: "xc", 50: "l", 40: "xl", 10: "x", 9: "ix", 5: "v", 4: "iv", 1: "i"}
MOST_SPANNED = 200
MOST_CELLS = 1_000_000  # Of a page, counting each that a merged one covers.
MOST_DEPTH = 8  # Of tables and marks inside one another.


def raised(text: str) -> str:
    return _shifted(text, RAISED, "^")


def lowered(text: str) -> str:
    return _shifted(text, LOWERED, "_")


def _shifted(text: str, signs: str, mark: str) -> str:
    if not text.strip(f" {SIGNS}"):
        return text.translate(str.maketrans(SIGNS, signs))
    return text if text.strip() in ("st", "nd", "rd", "th", "®", "™") else f"{mark}({text})"


def struck(text: str) -> str:
    return text.replace(words, f"[struck out: {words}]") if (words := text.strip()) else text


def list_mark(kind: str, number: int) -> str:
    """`kind` is how the first item is numbered: 1, a, A, i or I. With none, it has bullets."""
    mark = str(number)
    if kind in ("a", "A") and 0 < number < 400:
        mark = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    if kind in ("i", "I") and 0 < number < 400:
        mark = ""
        for value, letters in ROMAN.items():
            mark, number = mark + letters * (number // value), number % value
    return f"{mark.upper() if kind.isupper() else mark}." if kind else "-"


def row_line(cells: Iterable[str]) -> str:
    return " | ".join(" / ".join(each.replace("|", "¦").splitlines()) for each in cells).rstrip()


def on_one_line(blocks: Iterable[Block]) -> str:
    """Return what a cell holds, which may be paragraphs or another table."""
    lines = (b if isinstance(b, str) else " / ".join("; ".join(row) for row in b) for b in blocks)
    return " / ".join(" ".join(line.split()) for line in lines)


def text_of_html(html: bytes, charset: str | None) -> str:
    blocks = Page(html, charset, is_whole=False).blocks()
    return "\n".join(b if isinstance(b, str) else "\n".join(map(row_line, b)) for b in blocks)


MARKS = {"sup": raised, "sub": lowered, "s": struck, "del": struck, "strike": struck}


@dataclass
class _Table:
    rows: list[list[str]]


class Page:
    """Unless it `is_whole`, only its main text is read."""

    def __init__(self, html: bytes, charset: str | None, *, is_whole: bool) -> None:
        from bs4 import BeautifulSoup, UnicodeDammit

        markup = UnicodeDammit(html, [charset] if charset else [], is_html=True).unicode_markup
        # Python's own parser refuses some pages, and takes quadratic time over others.
        self._root: Any = BeautifulSoup(well_formed(markup or ""), "lxml")
        self._is_whole, self._cells_left = is_whole, MOST_CELLS
        self.left_out: set[str] = set()  # "hidden", "pictures" or both.

    def blocks(self) -> list[Block]:
        title = self._root.title.get_text(strip=True) if self._root.title else ""
        found = self._blocks(self._root if self._is_whole else self._main(), 0)
        return [title, *found] if found and title else found

    def _main(self) -> Any:
        shown = self._shown(self._root, MOST_DEPTH)
        tags: list[Any] = [each for each in shown if not isinstance(each, str)]
        main = next((each for each in tags if "main" in (each.name, each.get("role"))), self._root)
        articles = [each for each in tags if each.name == "article"]
        is_the_page = len(articles) == 1 and 2 * self._length(articles[0]) >= self._length(main)
        return articles[0] if is_the_page else main

    def _length(self, tag: Any) -> int:
        shown = self._shown(tag, MOST_DEPTH)
        return sum(len(each.strip(" \n\t\0")) for each in shown if isinstance(each, str))

    def _blocks(self, root: "Tag", depth: int) -> list[Block]:
        found, texts = list[Block](), list[str]()
        for each in [*self._shown(root, depth), _Table([])]:
            if isinstance(each, _Table):
                lines = (" ".join(line.split()) for line in "".join(texts).split("\0"))
                found += [*filter(None, lines), *([each.rows] if any(map(any, each.rows)) else [])]
                texts = []
            elif isinstance(each, str):
                texts.append(each)
        return found

    def _shown(self, root: "Tag", depth: int) -> Iterator["Tag | _Table | str"]:
        """Yield its tags and texts in order, with a mark at each edge of a block."""
        from bs4.element import NavigableString, Tag

        stack: list[object] = [*reversed(root.contents)]
        open_pres = int(root.name == "pre")
        while stack:
            if (node := stack.pop()) is END_OF_PRE:
                open_pres -= 1
            elif type(node) in (str, NavigableString):  # A comment is a subclass.
                yield str(node).replace("\n", "\0") if open_pres else str(node)
            if not isinstance(node, Tag) or not self._is_shown(node):
                continue
            yield node
            is_struck = "line-through" in str(node.get("style")) and node.name not in EDGES
            mark = struck if is_struck else MARKS.get(node.name)
            if mark and depth < MOST_DEPTH:
                yield mark(on_one_line(self._blocks(node, depth + 1)))
            elif node.name == "table" and depth < MOST_DEPTH and (rows := self._rows(node)):
                caption = node.find("caption", recursive=False)
                if caption and self._is_shown(caption):
                    yield f"\0{on_one_line(self._blocks(caption, depth + 1))}"
                yield _Table(self._grid(rows, depth + 1))
            else:
                _number(node)
                edge = EDGES.get(node.name, "")
                if node.name == "pre":
                    open_pres += 1
                    stack.append(END_OF_PRE)
                stack += [edge, *reversed(node.contents), node.get("_mark", ""), edge]

    def _is_shown(self, tag: "Tag") -> bool:
        if tag.name in ("img", "svg", "canvas"):
            self.left_out.add("pictures")
        if tag.has_attr("hidden") or HIDING.search(str(tag.get("style"))):
            self.left_out.add("hidden")
            return False
        return tag.name not in NO_TEXT and (self._is_whole or tag.name not in AROUND)

    def _rows(self, table: Any) -> list[list[Any]]:
        """Return no rows for a table that only lays the page out."""
        rows = sorted(self._within(table, {"tr"}), key=lambda row: row.parent.name == "tfoot")
        cells = [[*self._within(row, {"td", "th"})] for row in rows]
        is_data = (
            len(cells) > 1 and max(map(len, cells)) > 1 and table.get("role") != "presentation"
        )
        return cells if is_data else []

    def _within(self, parent: Any, names: set[str]) -> Iterator[Any]:
        """Yield the rows or cells that are shown, also where a form is wrapped around them."""
        stack = parent.contents[::-1]
        while stack:
            if not (tag := stack.pop()).name or tag.name == "table" or not self._is_shown(tag):
                continue
            if tag.name in names:
                yield tag
            else:
                stack += tag.contents[::-1]

    def _grid(self, rows: list[list[Any]], depth: int) -> list[list[str]]:
        grid: list[dict[int, str]] = [{} for _ in rows]
        for top, cells in enumerate(rows):
            left = 0
            for cell in cells:
                while left in grid[top]:
                    left += 1
                down, across = (_count(cell, name, 1) for name in ("rowspan", "colspan"))
                down, across = down or len(rows), min(across or 1, MOST_SPANNED)
                text = on_one_line(self._blocks(cell, depth))
                if len(text) > MOST_SPANNED or self._cells_left < 0:  # Too much to repeat.
                    grid[top][left], text = text, "〃"
                    down, across = (1, 1) if self._cells_left < 0 else (down, across)
                for row in grid[top : top + down]:
                    row |= dict.fromkeys({*range(left, left + across)} - row.keys(), text)
                    self._cells_left -= across
        return [[row.get(n, "") for n in range(max(row, default=-1) + 1)] for row in grid]


def _number(listing: Any) -> None:
    """Give the items of a numbered list their numbers."""
    number = _count(listing, "start", 1) - 1
    for item in listing.find_all("li", recursive=False) if listing.name == "ol" else ():
        number = _count(item, "value", number + 1)
        item["_mark"] = f"{list_mark(str(listing.get('type', '1')), number)} "


def _count(tag: Any, name: str, usual: int) -> int:
    return int(value) if re.fullmatch("[0-9]{1,6}", value := str(tag.get(name)).strip()) else usual
