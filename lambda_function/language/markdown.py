"""The Markdown parser of every channel. What it cannot lay out stays as text, and is never lost."""

import re
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, paragraph, table
from markdown_it.rules_inline import StateInline

MOST_MARKS = 500  # In one paragraph. Thousands take seconds, and nest too deep for Python.


CJK = re.compile("[\u2e80-\u9fff\uff00-\uffef]")
BOLD = re.compile(r"\*\*(?!\s)((?:[^*`\n]|`[^`\n]*`){1,200})(?<!\s)\*\*")
# A path may be in any script, but Japanese and Chinese go on after an address with no space.
ADDRESS = re.compile(
    r"""https?://[A-Za-z0-9.:@-]+
    (?:[/?\#] (?: (?!を[見ご参確開読使おチク]|をどうぞ|です) (?!(?<=[A-Za-z0-9)])[\u2e80-\u9fff])
        [\w・.~:/?\#@!$&+,;=%-] | \([\w%.,-]*\) )* )?""",
    re.VERBOSE,
)
# Between single dollars it must look like one, or "$5 or $9" would be.
FORMULA = re.compile(
    r"\$\$([^$]{1,500})\$\$|\\\((.{1,500}?)\\\)|\\\[(?=[^]]*[\\^=])((?s:.){1,500}?)\\]"
    r"|\$(?=[^$]*(?:[\\^]|\b[a-z]_))(?!\s)([^$\n]{1,200})(?<!\s)\$(?!\w)",
    re.ASCII,
)
BREAK = re.compile(r"(?i)<br ?/?>")
BOXES = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}
SHIFTED = {"^": "⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "_": "₀₁₂₃₄₅₆₇₈₉₋"}


def new_parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    parser.block.ruler.at("table", _whole_table, {"alt": ["paragraph"]})
    parser.block.ruler.before("table", "too_deep", _too_deep)
    parser.inline.ruler.before("text", "too_many_marks", _too_many_marks)
    parser.inline.ruler.before("escape", "formula", _formula)
    parser.inline.ruler.before("emphasis", "bold_in_cjk", _bold_in_cjk)
    parser.inline.ruler.after("text", "address", _address)
    parser.inline.ruler.after("text", "line_break", _line_break)
    parser.inline.ruler.after("link", "box", _box)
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


def _bold_in_cjk(state: StateInline, silent: bool) -> bool:
    """CommonMark pairs the marks of は**「晴れ」**です wrongly, as there are no spaces to go by."""
    if silent or not (found := BOLD.match(state.src, state.pos, state.posMax)):
        return False
    around = (
        state.src[max(0, state.pos - 1) : state.pos + 3]
        + state.src[found.end() - 3 : found.end() + 1]
    )
    is_open = sum(each.marker == ord("*") and each.length > 1 for each in state.delimiters) % 4
    if is_open or not CJK.search(around):
        return False
    end, (state.pos, state.posMax) = state.posMax, found.span(1)
    state.push("strong_open", "strong", 1).markup = "**"
    state.md.inline.tokenize(state)
    state.push("strong_close", "strong", -1).markup = "**"
    state.pos, state.posMax = found.end(), end
    return True


def _address(state: StateInline, silent: bool) -> bool:
    """Mark a bare address. A rule is first asked at its colon, when the scheme has been read."""
    scheme = re.search("https?$", state.pending[-5:])
    if silent or state.linkLevel or not scheme:
        return False
    if not (found := ADDRESS.match(state.src, state.pos - len(scheme[0]), state.posMax)):
        return False
    address = found[0].rstrip(".,;:!?~_")
    state.pending = state.pending.removesuffix(scheme[0])
    state.push("address", "a", 0).content = address
    state.pos = found.start() + len(address)
    return True


def _line_break(state: StateInline, silent: bool) -> bool:
    """Models write `<br>` in a table's cell, which can have no other."""
    if silent or not (found := BREAK.match(state.src, state.pos, state.posMax)):
        return False
    state.push("hardbreak", "br", 0)
    state.pos = found.end()
    return True


def _box(state: StateInline, silent: bool) -> bool:
    if silent or state.pos or not (box := BOXES.get(state.src[:4])):
        return False
    state.pending, state.pos = box, 4
    return True


def _formula(state: StateInline, silent: bool) -> bool:
    """Write LaTeX in plain characters, which every chat can show."""
    if silent or not (found := FORMULA.match(state.src, state.pos, state.posMax)):
        return False
    try:
        text = _in_characters(found[found.lastindex or 0])
    except Exception:  # Bad LaTeX fails in many ways, and then stays as it is.
        return False
    before, after = state.src[: state.pos][-1:], state.src[found.end() :][:2]
    if re.search(
        r"//|[\w-]\.[A-Za-z]{2}|^[A-Za-z./]\0|\0\.?[A-Za-z/]\w*$", f"{before}\0 {text} \0{after}"
    ):
        return False  # It could spell an address that no check of links has seen.
    state.pending, state.pos = state.pending + text, found.end()
    return True


def _in_characters(latex: str) -> str:
    from pylatexenc.latex2text import LatexNodes2Text, MacroTextSpec, get_default_latex_context_db

    def shifted(found: re.Match[str]) -> str:
        return (found[2] or found[3]).translate(str.maketrans("0123456789-", SHIFTED[found[1]]))

    def fraction(node: Any, l2tobj: Any) -> str:
        parts = (l2tobj.nodelist_to_text([each]).strip() for each in node.nodeargd.argnlist)
        return "/".join(each if re.fullmatch(r"[\w.]+", each) else f"({each})" for each in parts)

    known = get_default_latex_context_db()
    known.add_context_category("ours", [MacroTextSpec("frac", fraction)], prepend=True)
    names = re.findall(r"\\([A-Za-z]+)", latex := re.sub(r"\\[dt]frac", r"\\frac", latex))
    if not all(known.get_macro_spec(name) or name in ("left", "right") for name in names):
        raise ValueError  # The library would drop it.
    latex = re.sub(r"([_^])(?:(\d)|\{(-?\d+)\})", shifted, re.sub(r"(?<!\\)%", r"\\%", latex))
    latex = re.sub(r"([_^])\{([^{}]{2,})\}", r"\1(\2)", latex)
    return " ".join(LatexNodes2Text(known).latex_to_text(latex).split())


def _too_many_marks(state: StateInline, silent: bool) -> bool:
    if state.pos or sum(map(state.src.count, "*_~[")) <= MOST_MARKS:
        return False
    state.pending, state.pos = state.src, state.posMax
    return True
