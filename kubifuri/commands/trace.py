"""`kubifuri trace`: what the model was sent in a turn, and what it answered."""

import json
from datetime import datetime
from typing import Annotated, Any

import typer

from kubifuri.chat import current_session
from kubifuri.commands.options import DATA, Data, SessionId, Url, stored_data
from kubifuri.terminal import note, out, printable
from lambda_function.core.text import to_json
from lambda_function.models.prices import format_dollars


def trace(
    turn: Annotated[str, typer.Argument(help="An id from --list; by default, the last.")] = "",
    session: SessionId = "",
    listing: Annotated[bool, typer.Option("--list", help="List the turns with a trace.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the exact bodies.")] = False,
    url: Url = "",
    data: Data = DATA,
) -> None:
    """Show each request that a turn sent to the model, and each reply."""
    with stored_data(url, data) as stack:
        session = session or current_session(data)
        if listing:
            found = stack.client.call("GET", "/sessions/-/traces", params={"session_id": session})
        else:
            found = stack.client.trace(session, turn)
    if as_json:
        print(json.dumps(found, ensure_ascii=False, indent=2))
    elif listing:
        for each in found["turns"]:
            _print(_heading(each))
        if not found["turns"]:
            note(
                f"{session} has no traces." if found["days"] else "Traces are off: set TRACE_DAYS."
            )
    else:
        _show(found)


def _show(found: dict[str, Any]) -> None:
    _print(_heading(found), "bold")
    before: list[Any] = []
    for number, call in enumerate(found["calls"], 1):
        _print(f"\nCall {number}: {call['model']}, at {call['url']}", "bold")
        before = _show_request(call["request"], before)
        counts = f"{call['input_tokens']:,} tokens in, {call['output_tokens']:,} out"
        outcome = ", ".join(filter(None, [call["error"] or counts, call["cut_by"]]))
        _print(f"Reply: {call['status'] or 'none'}, {call['ms']:,} ms, {outcome}", "bold")
        answer = call.get("answer") or {"text": call["reply"], "calls": []}
        _print_part("", answer["text"], [(c["name"], c["args"]) for c in answer["calls"]])
    cost = "unknown" if found["dollars"] is None else f"about {format_dollars(found['dollars'])}"
    _print(f"\nCost: {cost}. --json prints the exact requests and replies.", "dim")


def _show_request(request: Any, before: list[Any]) -> list[Any]:
    """Print the messages that the call before did not have, and return them all."""
    if not isinstance(request, dict):  # It was too long to keep whole, or was never sent.
        _print_part("", request, [])
        return []
    rest = dict(request)
    messages: list[Any] = rest.pop("messages", None) or rest.pop("input", [])
    if tools := rest.pop("tools", None):
        names = ", ".join(tool.get("function", tool)["name"] for tool in tools)
        _print(f"Tools ({len(to_json(tools).encode()):,} bytes): {names}", "dim")
    _print(f"Options: {to_json(rest)[:300]}", "dim")
    known = len(before) if messages[: len(before)] == before else 0
    if known:
        _print(f"(the {known} messages above, and then)", "dim")
    for message in messages[known:]:
        calls = [call["function"] for call in message.get("tool_calls", [])]
        calls += [message] if "arguments" in message else []  # An item of the Responses API.
        text = message.get("content") or message.get("output")
        role = message.get("role") or message["type"]
        _print_part(f"{role}> ", text, [(call["name"], call["arguments"]) for call in calls])
    return messages


def _print_part(label: str, content: Any, calls: list[tuple[str, Any]]) -> None:
    lines = [_text(content), *(f"calls {name} {_text(arguments)}" for name, arguments in calls)]
    _print(label + "\n".join(filter(None, lines)))


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(
            _text(part.get("text", part) if isinstance(part, dict) else part) for part in content
        )
    return to_json(content) if isinstance(content, dict) else str(content or "")


def _heading(turn: dict[str, Any]) -> str:
    when = datetime.fromtimestamp(turn["time"])
    return f"{turn['turn']}  {when:%Y-%m-%d %H:%M:%S}  {turn['prompt']}"


def _print(text: str, style: str = "") -> None:
    out.print(printable(text), style=style)
