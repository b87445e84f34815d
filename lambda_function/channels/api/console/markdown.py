"""Markdown as a tree, from which the console makes elements. No HTML is written or read."""

import re
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.tree import SyntaxTreeNode as Node

from lambda_function.channels.markup import MISSED_BOLD, is_literal
from lambda_function.language.markdown import new_parser

# Each item is a text, or `[tag, attributes, *children]`.
Tree = list[Any]

# A path may be in any script, but Japanese goes on after an address with no space between.
ADDRESS = re.compile(
    r"""https?://[A-Za-z0-9.:@-]+
    (?:[/?\#] (?: (?!を) (?!(?<=[A-Za-z0-9])[ぁ-ん])
        [\w・.~:/?\#@!$&+,;=%-] | \([\w%.,-]*\) )* )?""",
    re.VERBOSE,
)


def tree(markdown: str) -> Tree:
    try:
        return _children(Node(_parser().parse(markdown)))
    except RecursionError:  # Thousands of marks inside one another.
        return [["p", {}, markdown]]


@cache
def _parser() -> MarkdownIt:
    parser = new_parser()
    parser.inline.ruler.after("text", "address", _address)
    return parser


def _address(state: StateInline, silent: bool) -> bool:
    """Link a bare address. A rule is first asked at its colon, when the scheme has been read."""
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


def _children(node: Node) -> Tree:
    return [item for child in node.children for item in _items(child)]


def _items(node: Node) -> Tree:
    match node.type:
        case "text" | "text_special":
            pieces = enumerate(MISSED_BOLD.split(node.content))
            return [["strong", {}, text] if index % 2 else text for index, text in pieces if text]
        case "softbreak" | "hardbreak":
            return [["br", {}]]
        case "code_inline":
            return [["code", {}, node.content]]
        case "fence" | "code_block":
            return [["pre", {}, node.content.rstrip("\n")]]
        case "address":
            return [["a", {"href": node.content}, node.content]]
        case "image":  # Fetching it would tell a stranger's server what the model put in the URL.
            source = node.attrs["src"]
            return [["a", {"href": source}, node.content or source]]
        case "strong" | "em" | "s" if is_literal(node):
            return [node.markup, *_children(node), node.markup]
    if node.type == "inline" or node.hidden:
        return _children(node)
    return [[node.tag, node.attrs, *_children(node)]]
