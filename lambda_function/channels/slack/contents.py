"""Reads what a Slack message holds: its words, forwards, tables and files."""

import re
from typing import Any

from lambda_function.core.message import Attachment, Quote, fitted
from lambda_function.core.text import well_formed

Fields = dict[str, Any]

PICTURE_TYPES = tuple(f"image/{each}" for each in ("jpeg", "png", "gif", "webp", "heic", "heif"))
MOST_FILES = 30  # Slack allows a message ten, and each forward as many again.


def plain(text: str) -> str:
    """Undo the markup that Slack puts around what a person typed."""

    def link(match: re.Match[str]) -> str:
        url, label = match[1], match[2]
        if label in (url, re.sub(r"^\w+:(//)?", "", url)):  # Slack has linked what was typed.
            return label
        return f"{label} ({url})" if label else url

    text = re.sub(r"<((?:https?|mailto):[^|<>]*)(?:\|([^<>]*))?>", link, well_formed(text))
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip()


def quotes(message: Fields) -> list[Quote]:
    found = _tables(message)
    for each in message.get("attachments") or []:
        found += _tables(each)
        shared = [block.get("message") or {} for block in each.get("message_blocks") or []]
        fields = [f"{f.get('title')}: {f.get('value')}" for f in each.get("fields") or []]
        texts = [each.get(name) for name in ("pretext", "title", "text")] + fields
        text = plain("\n".join(filter(None, texts))) or _words([*shared, each])
        if text:
            author = each.get("author_name") or each.get("author_subname") or each.get("author_id")
            is_forward = each.get("is_share") or each.get("is_msg_unfurl")
            source = f"Forwarded from {author or 'someone'}" if is_forward else "Attached"
            found.append(Quote(source, text))
        found += [table for message in shared for table in _tables(message)]
    return fitted(found)


def files(message: Fields) -> list[Attachment]:
    own = [_file(file, is_own=True) for file in message.get("files") or []]
    forwarded = [f for each in message.get("attachments") or [] for f in each.get("files") or []]
    return [*own, *(_file(file, is_own=False) for file in forwarded)][:MOST_FILES]


def whole_text(message: Fields) -> str:
    """Return a message's words, with those of its forwards and tables."""
    own = plain(message.get("text") or "") or _words([message])
    return "\n".join([own, *(each.as_shown() for each in quotes(message))])


def _file(file: Fields, *, is_own: bool) -> Attachment:
    name, url = str(file.get("name") or file.get("title") or "file"), file.get("url_private") or ""
    url = file.get("url_private_download") or url  # For a PDF, the other leads to a viewer.
    if file.get("mimetype") in PICTURE_TYPES:
        return Attachment(str(url or file.get("thumb_1024") or ""), name, is_picture=True)
    is_voice = is_own and file.get("subtype") == "slack_audio"
    reference = "" if file.get("is_external") else str(url)
    return Attachment(reference, name, False, is_voice, (file.get("duration_ms") or 0) / 1000)


def _tables(holder: Fields) -> list[Quote]:
    tables = [block for block in holder.get("blocks") or [] if "rows" in block]
    return [Quote("Pasted table", "\n".join(map(_row, table["rows"]))) for table in tables]


def _row(cells: list[Any]) -> str:
    texts = (" ".join(_text(cell).split()).replace("|", "\\|") for cell in cells)
    return f"| {' | '.join(texts)} |"


def _words(holders: list[Fields]) -> str:
    """Return the text of their blocks, which is all that some apps' messages have."""
    blocks = [block for each in holders for block in each.get("blocks") or []]
    return "\n".join(filter(None, map(_text, blocks))).strip()


def _text(element: Any) -> str:
    """Return the words of a cell, a block, or any element inside one."""
    if not isinstance(element, dict):
        return element if isinstance(element, str) else ""
    if inner := element.get("elements") or element.get("fields"):
        is_a_line = element.get("type") not in ("rich_text", "rich_text_list", "context", "section")
        return ("" if is_a_line else "\n").join(map(_text, [element.get("text"), *inner]))
    text = _text(element.get("text"))
    match element.get("type"):
        case "link":
            url = element.get("url", "")
            return f"{text} ({url})" if text and text != url else str(url)
        case "emoji":
            return f":{element.get('name')}:"
        case "user" | "usergroup" | "channel" as kind:
            return f"{'#' if kind == 'channel' else '@'}{element.get(f'{kind}_id')}"
        case "broadcast":
            return f"@{element.get('range')}"
    return text or str(element.get("value", element.get("fallback", element.get("timestamp", ""))))
