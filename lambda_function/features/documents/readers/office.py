"""Word, PowerPoint and OpenDocument, from anydoc's model of them."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import anydoc

from lambda_function.core.html_text import Block, list_mark, on_one_line, struck
from lambda_function.features.documents.contents import Gap, Part, UnreadableError
from lambda_function.features.documents.readers import ZIP
from lambda_function.features.documents.readers.grids import flowing
from lambda_function.features.documents.readers.office_xml import NEW_SLIDE, as_shown

UNREAD_PARTS = {
    "pictures": r"(word|ppt)/(media|charts|diagrams|embeddings)/.|Pictures/.|ObjectReplacements/.",
    "comments": r"word/comments\.xml|ppt/comments/.",
}
MARKERS = {"decimal": "1", "lower_alpha": "a", "upper_alpha": "A", "lower_roman": "i"}


def parts(data: bytes, gaps: list[Gap]) -> Iterator[Part]:
    """It has no fixed pages, so a place is a slide, or else the heading above it."""
    left_out = {"old_format"}
    if data.startswith(ZIP):
        names = zipfile.ZipFile(io.BytesIO(data)).namelist()
        left_out = {k for k, v in UNREAD_PARTS.items() if any(re.match(v, n) for n in names)}
        data = as_shown(data, left_out)
    try:
        document = anydoc.to_document(data)
    except anydoc.EncryptedError:
        raise UnreadableError("locked") from None
    except anydoc.ResourceLimitError:
        raise UnreadableError("too_long") from None
    gaps += map(Gap, sorted(left_out))
    writer = _Writer([note.id for note in document.notes])
    for place, group in groupby(writer.placed(document.blocks), key=lambda each: each[0]):
        yield from flowing(place, [block for _, block in group])
    notes = [f"[{n}] {writer.line(note.blocks)}" for n, note in enumerate(document.notes, 1)]
    yield Part("footnotes", "\n".join(notes))


class _Writer:
    def __init__(self, note_ids: list[str]) -> None:
        self._notes = {id: number for number, id in enumerate(note_ids, 1)}

    def placed(self, blocks: Iterable[Any]) -> Iterator[tuple[str, Block]]:
        place, slide = "", 0
        for block in blocks:
            for each in self._blocks([block]):
                if isinstance(each, str) and NEW_SLIDE in each:
                    place = f"slide {(slide := slide + 1)}"
                    each = each.replace(NEW_SLIDE, "").strip()
                if block.kind == "heading" and not slide:
                    place = f"under “{on_one_line([each])[:60]}”"
                yield from [(place, each)] if each else []

    def line(self, blocks: Iterable[Any]) -> str:
        return on_one_line(self._blocks(blocks))

    def _blocks(self, blocks: Iterable[Any]) -> Iterator[Block]:
        for block in blocks:
            if block.table and block.table.kind == "layout":
                cells = (slot.cell for row in block.table.grid for slot in row if slot.cell)
                yield from self._blocks(each for cell in cells for each in cell.blocks)
            elif block.table:
                yield self._grid(block.table.grid)
            elif block.list:
                yield from self._items(block.list)
            elif block.blocks:
                yield from self._blocks(block.blocks)
            elif text := (block.text or self._inline(block.content or [])).strip():
                yield text

    def _grid(self, slots: list[list[Any]]) -> list[list[str]]:
        own = [[self.line(slot.cell.blocks) if slot.cell else "" for slot in row] for row in slots]
        return [
            [
                own[r][c] if slot.cell else own[slot.origin_row][slot.origin_col]
                for c, slot in enumerate(row)
            ]
            for r, row in enumerate(slots)
        ]

    def _items(self, listing: Any) -> Iterator[Block]:
        for number, item in enumerate(listing.items, listing.start):
            kind = "" if listing.marker == "bullet" else MARKERS.get(listing.marker, "I")
            mark = item.marker_label or list_mark(kind, number)
            for at, block in enumerate(self._blocks(item.blocks)):
                yield f"{'  ' if at else f'{mark} '}{block}" if isinstance(block, str) else block

    def _inline(self, content: Iterable[Any]) -> str:
        runs = groupby(content, key=lambda each: bool(each.style and each.style.strike))
        texts = ((is_struck, "".join(map(self._piece, run))) for is_struck, run in runs)
        return "".join(struck(text) if is_struck else text for is_struck, text in texts)

    def _piece(self, piece: Any) -> str:
        match piece.kind:
            case "link":
                text, target = self._inline(piece.content), piece.target
                is_telling = target.kind == "external" and text not in target.value
                return f"{text} ({target.value})" if is_telling else text
            case "image":
                return f"[picture: {piece.alt}]" if piece.alt else "[picture]"
            case "note_ref":
                return f"[{self._notes.get(piece.note_id, '?')}]"
            case "line_break":
                return "\n"
            case "math":
                return f"${piece.text}$"
            case "checkbox":
                return "☑" if piece.checked else "☐"
        return str(piece.text or "")
