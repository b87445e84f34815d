"""Lays a reply out for a chat service, and splits it into messages that fit."""

import re
from functools import cache
from itertools import count
from urllib.parse import quote

from markdown_it.tree import SyntaxTreeNode as Node

from lambda_function.language.markdown import new_parser

_parser = cache(new_parser)

FENCE = "```"
# What must not be cut in two: a Slack link or entity, or an emoji with its modifiers.
ATOM = re.compile(
    r"<[^<>\s][^<>\n]{0,1500}>|&\w{2,3};|.(?:[\ufe0f\U0001f3fb-\U0001f3ff]|\u200d.){0,8}", re.DOTALL
)
BREAKS = ("\n", "。", ". ", " ")


class PlainText:
    def render(self, markdown: str) -> list[str]:
        """Return the top-level blocks."""
        blocks = [self._block(node) for node in Node(_parser().parse(markdown)).children]
        return [block for block in blocks if block.strip()] or [self.text(markdown.strip() or "…")]

    def text(self, text: str) -> str:
        return text

    def emphasis(self, kind: str, inner: str) -> str:
        return inner

    def code(self, text: str) -> str:
        return text

    def code_block(self, text: str) -> str:
        return text

    def link(self, url: str, label: str) -> str:
        return url if label in ("", url) else f"{label} ( {url} )"

    def address(self, url: str) -> str:
        """LINE ends a link at the first character that is not ASCII."""
        return self.text(re.sub(r"[^!-~]+", lambda found: quote(found[0]), url))

    def _block(self, node: Node) -> str:
        match node.type:
            case "fence" | "code_block":
                return self.code_block(node.content.rstrip("\n"))
            case "heading":
                return self.emphasis("strong", self._inline(node.children[0]))
            case "paragraph":
                return self._inline(node.children[0])
            case "bullet_list" | "ordered_list":
                numbers = count(int(node.attrs.get("start", 1)))
                return "\n".join(
                    ("• " if node.type == "bullet_list" else f"{next(numbers)}. ")
                    + self._item(item)
                    for item in node.children
                )
            case "blockquote":
                quoted = "\n".join(map(self._block, node.children))
                return quoted if "```" in quoted else re.sub("(?m)^", "> ", quoted)
            case "table":
                rows = [row.children for part in node.children for row in part.children]
                lines = (" | ".join(map(self._inline, cells)) for cells in rows)
                return "\n".join(line.replace("\n", " / ") for line in lines)
        return "―――" if node.type == "hr" else ""

    def _item(self, item: Node) -> str:
        lines: list[str] = []
        for child in item.children:
            block = self._block(child)
            if child.type.endswith("_list") and "```" not in block:
                block = re.sub("(?m)^", "    ", block)
            lines.append(f"\n{block}" if not lines and block.startswith("```") else block)
        return "\n".join(lines)

    def _inline(self, node: Node) -> str:
        if node.type == "text":
            return self.text(node.content)
        if node.type == "address":  # A chat app would take the words that follow it for its end.
            following = node.next_sibling.content[:1] if node.next_sibling else ""
            return self.address(node.content) + ("" if following.isascii() else " ")
        inner = "".join(map(self._inline, node.children))
        match node.type:
            case "softbreak" | "hardbreak":
                return "\n"
            case "code_inline":
                return self.code(node.content)
            case "link" | "image":
                return self.link(str(node.attrs.get("href") or node.attrs.get("src", "")), inner)
            case "strong" | "em" | "s":
                if is_literal(node):
                    return f"{node.markup}{inner}{node.markup}"
                return self.emphasis(node.type, inner)
        return inner


def is_literal(node: Node) -> bool:
    """Return whether the marks are no emphasis, as in 2*3*4 and __init__."""
    before = node.previous_sibling
    glued = (
        before is not None and before.type == "text" and re.search(r"[A-Za-z0-9]$", before.content)
    )
    return node.markup == "__" or bool(glued)


def length(text: str) -> int:
    """Count UTF-16 code units, as LINE does. Slack's count is never higher."""
    return len(text.encode("utf-16-le")) // 2


def split(blocks: list[str], limit: int) -> list[str]:
    """Pack whole blocks into messages. A code block that must be cut is fenced in each part."""
    messages: list[str] = []
    for block in blocks:
        if messages and length(messages[-1]) + 2 + length(block) <= limit:
            messages[-1] += f"\n\n{block}"
        elif length(block) <= limit:
            messages.append(block)
        else:
            messages += _refence(_cut(block, limit - 2 * len(f"{FENCE}\n")))
    return [message for message in messages if message.strip()]


def _cut(text: str, limit: int) -> list[str]:
    pieces = []
    while length(text) > limit:
        size, ends = 0, {"anywhere": limit // 2}  # If even the first atom is too long.
        for atom in ATOM.finditer(text):
            if (size := size + length(atom[0])) > limit:
                break
            ends["anywhere"] = atom.end()
            for mark in BREAKS:
                if size > limit // 2 and text.endswith(mark, 0, atom.end()):
                    ends[mark] = atom.end()
        end = next(ends[mark] for mark in (*BREAKS, "anywhere") if mark in ends)
        pieces.append(text[:end].removesuffix("\n"))
        text = text[end:]
    return [*pieces, text]


def _refence(pieces: list[str]) -> list[str]:
    fenced, is_open = [], False
    for piece in pieces:
        text = f"{FENCE}\n{piece}" if is_open else piece
        is_open = text.split("\n").count(FENCE) % 2 == 1
        fenced.append(f"{text}\n{FENCE}" if is_open else text)
    return [text for text in fenced if text != f"{FENCE}\n{FENCE}"]
