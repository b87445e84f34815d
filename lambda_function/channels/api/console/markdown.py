"""Markdown as a tree, from which the console makes elements. No HTML is written or read."""

from functools import cache
from typing import Any

from markdown_it.tree import SyntaxTreeNode as Node

from lambda_function.channels.markup import is_literal
from lambda_function.language.markdown import new_parser

# Each item is a text, or `[tag, attributes, *children]`.
Tree = list[Any]

_parser = cache(new_parser)


def tree(markdown: str) -> Tree:
    try:
        return _children(Node(_parser().parse(markdown)))
    except RecursionError:  # Thousands of marks inside one another.
        return [["p", {}, markdown]]


def _children(node: Node) -> Tree:
    return [item for child in node.children for item in _items(child)]


def _items(node: Node) -> Tree:
    match node.type:
        case "text" | "text_special":
            return [node.content] if node.content else []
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
