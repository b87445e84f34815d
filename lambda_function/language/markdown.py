"""The Markdown parser of every channel. What it cannot lay out stays as text, and is never lost."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, paragraph, table
from markdown_it.rules_inline import StateInline

MOST_MARKS = 500  # In one paragraph. Thousands take seconds, and nest too deep for Python.


def new_parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    parser.block.ruler.at("table", _whole_table, {"alt": ["paragraph"]})
    parser.block.ruler.before("table", "too_deep", _too_deep)
    parser.inline.ruler.before("text", "too_many_marks", _too_many_marks)
    return parser.disable("reference")  # Or a line such as "[Tokyo]: sunny" would vanish.


def _whole_table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Make a paragraph of a table with a row wider than its heading, which would lose cells."""
    first = len(state.tokens)
    if not (is_a_table := table(state, start, end, silent)) or silent:
        return is_a_table
    source = state.getLines(start, state.line, state.blkIndent, False).strip()
    widths = [len(re.findall(r"(?<!\\)\|", _without_edges(row))) for row in source.split("\n")]
    if max(widths) > widths[0]:
        del state.tokens[first:]
        state.push("paragraph_open", "p", 1)
        state.push("inline", "", 0).content = source
        state.push("paragraph_close", "p", -1)
    return True


def _without_edges(row: str) -> str:
    return row.strip().removeprefix("|").removesuffix("|")


def _too_deep(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Make a paragraph of what nests so deep that the library would drop all that follows."""
    is_too_deep = state.level + 2 >= state.md.options["maxNesting"]  # A list takes two levels.
    return is_too_deep and paragraph(state, start, end, silent)


def _too_many_marks(state: StateInline, silent: bool) -> bool:
    if state.pos or sum(map(state.src.count, "*_~[")) <= MOST_MARKS:
        return False
    state.pending, state.pos = state.src, state.posMax
    return True
