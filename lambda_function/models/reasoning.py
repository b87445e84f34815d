"""A thinking model's reasoning: kept out of answers, and handed back with its calls' results.

What is carried goes only to the model that it came from, since others refuse such fields. It lasts
for a turn or a task, and is never shown or put into the history.
"""

import re
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from lambda_function.core.text import digest, well_formed
from lambda_function.models.messages import CARRIED
from lambda_function.models.profiles import Endpoint

Wire = dict[str, Any]  # A message of Chat Completions, or a piece of a streamed one.

PIECES = "kubifuri_pieces"  # In `additional_kwargs`: what LangChain would drop from a reply.
TEXTS = ("reasoning_content", "reasoning")
EXTRA = "extra_content"
DETAILS = "reasoning_details"
# Google documents this value for calls that its model did not make.
NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}
NO_REASONING = " "  # Some servers take an empty text for a missing one.

TAG = "think|thinking|thought|reasoning"
BLOCKS = re.compile(rf"(?is)(?:\s*<({TAG})>.*?(?:</\1>|\Z))+")
CODE_OR_TAG = re.compile(rf"(?is)```.*?```|`[^`\n]+`|<(/?)(?:{TAG})>")
# A sentence about the tag goes on around it. An answer begins afresh after it.
GOES_ON = re.compile(
    r""" [a-z(]|[.,;:!?)"'」』）。、，]"""
    r"""| ?(?:タグ|標籤|[をがの]|は(?!い)|と[い書]|で[終閉]|[是來結])"""
)
LEADS_UP = re.compile(r"""(?:[:：("'「『（]|\b(?:tag|token))\s*\Z""")
END_OF_A_THOUGHT = re.compile(r"""(?:\A|[.!?。！？…]["')」）]?|[^\s:：]\s*\n)\s*\Z""")


def piece_of(message: Wire) -> Wire:
    """Return the parts of a reply that may have to go back."""
    piece = {name: message[name] for name in (*TEXTS, DETAILS, EXTRA) if message.get(name)}
    if calls := message.get("tool_calls"):
        piece["calls"] = [{name: call.get(name) for name in ("id", EXTRA)} for call in calls]
    return piece


def carried_by(reply: AIMessage, endpoint: Endpoint) -> dict[str, Any]:
    """Return what must go back with this reply, as JSON values. Most replies have nothing."""
    fields: Wire = {}
    calls: list[Wire] = []
    for piece in reply.additional_kwargs.get(PIECES, []):
        fields |= {n: fields.get(n, "") + piece[n] for n in TEXTS if isinstance(piece.get(n), str)}
        fields |= {EXTRA: piece[EXTRA]} if EXTRA in piece else {}
        for detail in piece.get(DETAILS, []):
            _add_detail(fields.setdefault(DETAILS, []), detail)
        for call in piece.get("calls", []):
            if not calls or call["id"] not in (None, calls[-1]["id"]):
                calls.append(dict(call))
            calls[-1][EXTRA] = calls[-1][EXTRA] or call[EXTRA]
    blocks = [b for b in reply.content if isinstance(b, dict) and b.get("encrypted_content")]
    if not (fields or blocks or any(call[EXTRA] for call in calls)):
        return {}
    return {"from": _name(endpoint), "fields": fields, "calls": calls, "blocks": blocks}


def with_blocks(message: BaseMessage, endpoint: Endpoint) -> BaseMessage:
    """Return a message for the Responses API, with its encrypted reasoning in front."""
    if not (blocks := _carried(message, endpoint).get("blocks")):
        return message
    text = [{"type": "text", "text": message.text}] if message.text else []
    return message.model_copy(update={"content": [*blocks, *text]})


def restore(wire: list[Wire], messages: Sequence[BaseMessage], endpoint: Endpoint) -> None:
    """Put each carried field back where it came, and a stand-in where the server wants one."""
    their_ids: dict[str, str] = {}
    stand_in = endpoint.profile.stand_in
    for sent, message in zip(wire, messages, strict=True):
        if sent.get("tool_call_id") in their_ids:
            sent["tool_call_id"] = their_ids[sent["tool_call_id"]]
        if sent["role"] != "assistant":
            continue
        carried, calls = _carried(message, endpoint), sent.get("tool_calls", [])
        sent |= carried.get("fields", {})
        for call, theirs in zip(calls, carried.get("calls", []), strict=False):
            call |= {EXTRA: theirs[EXTRA]} if theirs[EXTRA] else {}
            # A signature in the details names its call by the server's id.
            if theirs["id"] and theirs["id"] not in their_ids.values():
                their_ids[call["id"]] = call["id"] = theirs["id"]
        if stand_in == "reasoning_content":
            sent.setdefault(stand_in, NO_REASONING)
        elif stand_in == "thought_signature" and calls:
            calls[0].setdefault(EXTRA, NO_SIGNATURE)


def _add_detail(details: list[Wire], detail: Wire) -> None:
    """Add an item of OpenRouter's, whose texts come in pieces when they are streamed."""
    last = details[-1] if details else {}
    name = next((name for name in ("text", "summary") if name in last), "")
    if name and all(last.get(key) == detail.get(key) for key in ("type", "index")):
        joined = (last[name] or "") + (detail.get(name) or "")
        last |= {key: value for key, value in detail.items() if value} | {name: joined}
    else:
        details.append(dict(detail))


def _carried(message: BaseMessage, endpoint: Endpoint) -> dict[str, Any]:
    carried: dict[str, Any] = message.additional_kwargs.get(CARRIED) or {}
    return carried if carried and carried["from"] == _name(endpoint) else {}


def _name(endpoint: Endpoint) -> str:
    return digest(endpoint.url, endpoint.model)


def without_thinking(text: str) -> str:
    """Return the answer that follows the reasoning. Text about the tags stays whole."""
    text = well_formed(text).strip()
    text = text[end_of_untagged_thinking(text) :]
    return text[blocks.end() if (blocks := BLOCKS.match(text)) else 0 :].strip()


def end_of_untagged_thinking(text: str) -> int:
    """Return where reasoning ends whose opening tag the server put into the prompt, or 0."""
    for found in CODE_OR_TAG.finditer(text):
        if found[1] == "":  # An opening tag, so the next closing one is its pair.
            break
        before, after = text[: found.start()], text[found.end() :]
        ends_a_line = after.startswith("\n") and after.strip() and before[-1:] != " "
        is_spoken_of = not after.strip() or GOES_ON.match(after) or LEADS_UP.search(before[-20:])
        if found[1] and (END_OF_A_THOUGHT.search(before[-200:]) or ends_a_line or not is_spoken_of):
            return found.end()
    return 0
