"""A scripted model behind the Chat Completions API. It refuses what OpenAI refuses."""

import json
import re
from collections import deque

from tests.fakes.server import FakeServer, Reply

KEY = "sk-test-0123456789abcdef"
USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}


def says(text):
    return {"role": "assistant", "content": text}


def action(name, value):
    return json.dumps({"action": name, "action_input": value})


def calls(tool, /, **arguments):
    return calls_raw(tool, json.dumps(arguments))


def calls_raw(tool, arguments):
    call = {"id": "call_0", "type": "function", "function": {"name": tool, "arguments": arguments}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def together(*messages):
    return {**messages[0], "tool_calls": [m["tool_calls"][0] for m in messages]}


def fails(status, message="no", code=None, kind="invalid_request_error"):
    return Reply({"error": {"message": message, "type": kind, "code": code}}, status)


def echo(body):
    return says(f"Re: {str(body['messages'][-1]['content'])[:60]}")


def relay(body):
    """Answers with the last tool's result."""
    return says(body["messages"][-1]["content"])


def completes(body):
    return calls("task_completed", result=body["messages"][-1]["content"])


def finds_the_locker(body):
    """Passes the check that `kubifuri doctor` makes of tools, and sees no picture."""
    last = body["messages"][-1]
    if last["role"] == "tool":
        return says(last["content"])
    return calls("get_locker_number") if body.get("tools") else says("I see nothing.")


def first_lines(body):
    """A summary that is the start of what it was given, old summary first."""
    return says(body["messages"][-1]["content"].removeprefix("Summary so far:\n")[:150])


def wants_summary(body):
    return str(body["messages"][0]["content"]).startswith("You keep the running summary")


class FakeModel(FakeServer):
    """Each scripted step is a message, a `Reply`, or a function from the request to either."""

    def __init__(self):
        super().__init__()
        self.steps = deque()
        self.otherwise = echo
        self.summarise = first_lines

    def script(self, *steps):
        self.steps.extend(steps)

    def hangs(self, _body):
        self.closing.wait(60)
        return says("too late")

    @property
    def last(self):
        return next(r.json for r in reversed(self.requests) if not wants_summary(r.json))

    @property
    def summaries(self):
        return [r.json["messages"][-1]["content"] for r in self.requests if wants_summary(r.json)]

    @property
    def last_prompt(self):
        return json.dumps(self.last["messages"], ensure_ascii=False)

    @property
    def last_tool_result(self):
        return next(m["content"] for m in reversed(self.last["messages"]) if m["role"] == "tool")

    @property
    def last_tools(self):
        return {t["function"]["name"]: t["function"] for t in self.last.get("tools", [])}

    def answer(self, request):
        if request.path != "/v1/chat/completions":
            return fails(404)
        if (token := request.headers.get("authorization")) != f"Bearer {KEY}":
            return fails(401, f"Incorrect API key provided: {token}", "invalid_api_key")
        body = request.json
        if problem := _problem(body):
            return fails(400, problem)
        if wants_summary(body):
            step = self.summarise
        else:
            step = self.steps.popleft() if self.steps else self.otherwise
        step = step(body) if callable(step) else step
        if isinstance(step, Reply):
            return step
        return streams(step) if body.get("stream") else Reply(_completion(body, step))


def streams(message, between=lambda: None, cut=False):
    """The message as server-sent events, with `between` called halfway through its text."""

    def event(delta, reason=None, **more):
        choices = (
            [{"index": 0, "delta": delta, "finish_reason": reason}] if delta is not None else []
        )
        chunk = {"id": "1", "object": "chat.completion.chunk", "model": "m", "choices": choices}
        return f"data: {json.dumps(chunk | more)}\n\n".encode()

    def events():
        text = message["content"] or ""
        yield event({"role": "assistant", "content": text[: len(text) // 2]})
        between()
        if not cut:
            calls = [call | {"index": n} for n, call in enumerate(message.get("tool_calls", []))]
            yield event({"content": text[len(text) // 2 :], "tool_calls": calls})
            yield event({}, "tool_calls" if calls else "stop")
            yield event(None, usage=USAGE)
            yield b"data: [DONE]\n\n"

    return Reply(events(), headers={"Content-Type": "text/event-stream"})


def _completion(body, message):
    reason = "tool_calls" if message.get("tool_calls") else "stop"
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": body["model"],
        "system_fingerprint": "fp_provider",
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": USAGE,
    }


def _problem(body):
    is_new, effort = body["model"].startswith("gpt-6"), body.get("reasoning_effort")
    if body.get("tools") and is_new and effort != "none":
        return "tools need reasoning_effort none"
    if body["model"].startswith("gpt-4") and effort:
        return "unrecognized argument reasoning_effort"
    return problem_with_tools(body)


def problem_with_tools(body):
    tools = body.get("tools")
    if tools is not None and not 0 < len(tools) <= 128:
        return "tools must have 1 to 128 entries"
    names = [tool["function"]["name"] for tool in tools or []]
    if len(set(names)) < len(names):
        return "duplicate tool names"
    for tool in tools or []:
        schema = tool["function"]["parameters"]
        if schema.get("type") != "object" or schema.keys() & {"anyOf", "oneOf", "allOf", "enum"}:
            return "a tool's schema must be a plain object"
    waiting = []
    for message in body["messages"]:
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                return "a tool message must answer a tool call"
            waiting.remove(message["tool_call_id"])
        elif waiting:
            break
        else:
            waiting = [call["id"] for call in message.get("tool_calls", [])]
            names += [call["function"]["name"] for call in message.get("tool_calls", [])]
            if len(set(waiting)) < len(waiting):
                return "duplicate tool call ids"
    if waiting:
        return "each tool call must be followed by its tool message"
    if not all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names):
        return "invalid tool name"
    return None
