"""What the providers' Chat Completions have in common. A subclass gives what is its own."""

import json
from itertools import count

from tests.fakes.model import KEY, USAGE, FakeModel, fails, problem_with_tools, wants_summary
from tests.fakes.server import Reply

THOUGHT = "Let me ponder."
CHARACTERS_PER_TOKEN = 4


def stream(events):
    lines = (f"data: {e if isinstance(e, str) else json.dumps(e)}\n\n".encode() for e in events)
    return Reply(lines, headers={"Content-Type": "text/event-stream"})


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def tokens_of(body):
    sent = [body.get("messages") or body["input"], body.get("tools")]
    return len(json.dumps(sent, ensure_ascii=False)) // CHARACTERS_PER_TOKEN


def assistants(body):
    return [message for message in body["messages"] if message["role"] == "assistant"]


def of_this_turn(body):
    """The model's messages since the last of the user's."""
    start = max(n for n, message in enumerate(body["messages"]) if message["role"] == "user")
    return assistants({"messages": body["messages"][start:]})


class Provider(FakeModel):
    """Is scripted as a `FakeModel` is. `refused` has the statuses of the errors that it gave."""

    name = ""  # For MODEL_PROVIDER.
    model = ""
    root = "/v1"
    key = KEY
    message_fields = frozenset({"role", "content", "name", "tool_calls", "tool_call_id"})
    fingerprint = None
    usage = USAGE
    wait_seconds = 1  # What its 429 asks for.

    def __init__(self):
        super().__init__()
        self.context_tokens = 1_000_000
        self.refused = []
        self.thoughts = {}  # What it gave with each call, by the call's arguments.
        self._numbers = count(1)

    @property
    def settings(self):
        return {
            "OPENAI_BASE_URL": self.url + self.root,
            "OPENAI_API_KEY": self.key,
            "MODEL": self.model,
            "MODEL_PROVIDER": self.name,
        }

    def answer(self, request):
        reply = self.unauthorised(request) or self.route(request)
        if reply.status >= 400:
            self.refused.append(reply.status)
        return reply

    def unauthorised(self, request):
        if self.key and request.headers.get("authorization") != f"Bearer {self.key}":
            return self.error(401, "Invalid API key")
        return None

    def route(self, request):
        if request.path != f"{self.root}/chat/completions":
            return self.error(404, "Not found")
        body = request.json
        if problem := problem_with_tools(body) or self.unknown_field(body) or self.problem(body):
            return self.error(400, problem)
        if (tokens := tokens_of(body)) > self.context_tokens and (no := self.overflow(tokens)):
            return no
        if isinstance(step := self.next_step(body), Reply):
            return step
        message = self.dressed(step)
        reason = message.pop("finish_reason", "tool_calls" if step.get("tool_calls") else "stop")
        if body.get("stream"):
            return stream([*self.chunks(message, reason), "[DONE]"])
        choice = {"index": 0, "message": message, "finish_reason": reason}
        return Reply(self.envelope([choice], object="chat.completion", usage=self.usage))

    def next_step(self, body):
        if wants_summary(body):
            return self.summarise(body)
        step = self.steps.popleft() if self.steps else self.otherwise
        return step(body) if callable(step) else step

    def unknown_field(self, body):
        """Stricter than some real ones, which ignore such a field."""
        for message in body["messages"]:
            for name in message.keys() - self.message_fields:
                return f"property '{name}' is unsupported"
        return None

    def problem(self, body):
        return None

    def error(self, status, message, **more):
        return fails(status, message, **more)

    def overflow(self, tokens):
        message = (
            f"This model's maximum context length is {self.context_tokens} tokens. However, your"
            f" messages resulted in {tokens} tokens. Please reduce the length of the messages."
        )
        return self.error(400, message, code="context_length_exceeded")

    def rate_limit(self):
        reply = self.error(429, "Rate limit reached.")
        return Reply(reply.body, 429, {"Retry-After": str(self.wait_seconds)})

    def dressed(self, step):
        """Return the scripted message as this provider would write it."""
        calls = [call | {"id": f"call_{self.number()}"} for call in step.get("tool_calls", [])]
        return step | ({"tool_calls": calls} if calls else {})

    def number(self):
        return next(self._numbers)

    def remember(self, call, thought):
        self.thoughts[self._what(call)] = thought
        return thought

    def thought_behind(self, call):
        return self.thoughts.get(self._what(call))

    def _what(self, call):
        function = call.get("function", call)
        return function["name"], json.dumps(json.loads(function["arguments"]))

    def envelope(self, choices, **more):
        known = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": self.model}
        return known | {"system_fingerprint": self.fingerprint, "choices": choices} | more

    def chunk(self, delta, reason=None, **more):
        return self.envelope([{"index": 0, "delta": delta, "finish_reason": reason}], **more)

    def chunks(self, message, reason):
        yield from map(self.chunk, self.deltas(message))
        yield self.chunk({}, reason)
        yield self.envelope([], usage=self.usage)

    def deltas(self, message):
        yield {"role": "assistant", "content": ""}
        for name in ("reasoning_content", "reasoning", "content"):
            yield from ({name: half} for half in halves(message.get(name) or "") if half)
        yield from self.call_deltas(message.get("tool_calls", []))

    def call_deltas(self, calls):
        for index, call in enumerate(calls):
            opening = call | {"function": call["function"] | {"arguments": ""}}
            rest = [{"function": {"arguments": h}} for h in halves(call["function"]["arguments"])]
            yield from ({"tool_calls": [piece | {"index": index}]} for piece in [opening, *rest])
