"""A page's main text, without its menus and scripts."""

from collections.abc import Iterator

from bs4 import BeautifulSoup, Tag, UnicodeDammit
from bs4.element import NavigableString

from lambda_function.core.text import well_formed

NO_TEXT = {"title", "script", "style", "noscript", "template", "svg", "iframe", "rt"}
AROUND = {"nav", "aside", "footer", "button"}
BLOCKS = "p div li tr br pre dt dd blockquote section article main nav aside footer"
EDGES = dict.fromkeys(f"{BLOCKS} h1 h2 h3 h4 h5 h6".split(), "\0") | {"td": " ", "th": " "}


def text_of_html(html: bytes, charset: str | None, *, is_whole: bool = False) -> str:
    markup = UnicodeDammit(html, [charset] if charset else [], is_html=True).unicode_markup
    # Python's own parser refuses some pages, and takes quadratic time over others.
    page = BeautifulSoup(well_formed(markup or ""), "lxml")
    title = page.title.get_text(strip=True) if page.title else ""
    parts = _shown(page if is_whole else _main(page), is_whole=is_whole)
    text = "".join(each for each in parts if isinstance(each, str))
    lines = [line for part in text.split("\0") if (line := " ".join(part.split()))]
    return "\n".join([title, *lines]).strip() if lines else ""


def _main(page: Tag) -> Tag:
    tags = [each for each in _shown(page, is_whole=False) if isinstance(each, Tag)]
    if len(articles := [each for each in tags if each.name == "article"]) == 1:
        return articles[0]
    return next((each for each in tags if "main" in (each.name, each.get("role"))), page)


def _shown(root: Tag, *, is_whole: bool) -> Iterator[Tag | str]:
    """Yield its tags and texts in order, with a mark at each edge of a block or a cell."""
    stack: list[object] = [root]
    while stack:
        if isinstance(node := stack.pop(), Tag):
            is_around = node.name in AROUND or node.has_attr("hidden")
            if node.name not in NO_TEXT and (is_whole or not is_around):
                yield node
                edge = EDGES.get(node.name, "")
                stack += [edge, *reversed(node.contents), edge]
        elif type(node) in (str, NavigableString):  # A comment is a subclass of it.
            yield str(node)
