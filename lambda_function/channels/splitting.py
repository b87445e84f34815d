"""Splits rendered text into messages that a service accepts, dropping nothing but blank space."""

import re

FENCE = "```"
# What must not be cut in two: a Slack link or entity, or an emoji with its modifiers.
ATOM = re.compile(
    r"<[^<>\s][^<>\n]{0,1500}>|&\w{2,3};|.(?:[\ufe0f\U0001f3fb-\U0001f3ff]|\u200d.){0,8}", re.DOTALL
)
BREAKS = ("\n", "。", ". ", " ")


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
