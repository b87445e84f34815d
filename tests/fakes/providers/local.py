"""The servers that people run themselves. None asks for a key."""

from tests.fakes.model import USAGE
from tests.fakes.providers.chat import THOUGHT, Provider, tokens_of
from tests.fakes.server import Reply

LONGEST_REPETITION = 2_000


class Ollama(Provider):
    """It says nothing when a prompt is too long. `cut` counts those that it had to cut."""

    name, model, key, fingerprint = "ollama", "qwen3:8b", "", "fp_ollama"
    message_fields = Provider.message_fields | {"reasoning"}

    def __init__(self):
        super().__init__()
        self.cut, self.is_loaded = 0, False

    def route(self, request):
        if request.path == "/api/ps":
            self.requests.pop()
            loaded = {"name": self.model, "context_length": self.context_tokens}
            return Reply({"models": [loaded] if self.is_loaded else []})
        self.is_loaded = True
        if request.path == "/api/generate":
            self.requests.pop()
            return Reply({"model": self.model, "response": "", "done": True, "done_reason": "load"})
        self.cut += tokens_of(request.json) > self.context_tokens
        return super().route(request)

    def overflow(self, tokens):
        return None

    def dressed(self, step):
        return super().dressed(step) | {"content": step["content"] or "", "reasoning": THOUGHT}

    def call_deltas(self, calls):
        return [{"tool_calls": [call | {"index": n} for n, call in enumerate(calls)]}]


class OllamaCloud(Ollama):
    """A model that Ollama passes on to its cloud is never listed as loaded."""

    model = "gpt-oss:120b-cloud"

    def route(self, request):
        self.is_loaded = False
        reply = super().route(request)
        self.cut = 0
        return reply

    def overflow(self, tokens):
        excess = tokens - self.context_tokens
        return self.error(400, f"prompt too long; exceeded max context length by {excess} tokens")


class LMStudio(Provider):
    name, model, key = "lmstudio", "qwen/qwen3-8b", ""

    def error(self, status, message, **more):
        return Reply({"error": message}, status)

    def dressed(self, step):
        thought = f"<think>\n{THOUGHT}\n</think>\n\n"
        return super().dressed(step) | {"content": thought + (step["content"] or "")}

    def overflow(self, tokens):
        message = (
            "The number of tokens to keep from the initial prompt is greater than the context"
            f" length (n_keep: {tokens}>= n_ctx: {self.context_tokens}). Try to load the model with"
            " a larger context length, or provide a shorter input."
        )
        return self.error(400, message)


class VLLM(Provider):
    """With no reasoning parser, and with a running total in each piece of a stream."""

    name, model, key = "vllm", "Qwen/Qwen3-30B-A3B-Thinking-2507", ""

    def error(self, status, message, **more):
        error = {"message": message, "type": "BadRequestError", "param": None, "code": status}
        return Reply({"error": error}, status)

    def dressed(self, step):
        thought = f"{THOUGHT}\n</think>\n\n"
        return super().dressed(step) | {"content": thought + (step["content"] or "")}

    def overflow(self, tokens):
        message = (
            f"This model's maximum context length is {self.context_tokens} tokens. However, your"
            f" request has {tokens} input tokens. Please reduce the length of the input messages."
        )
        return self.error(400, message)

    def chunks(self, message, reason):
        for written, chunk in enumerate(super().chunks(message, reason)):
            total = USAGE["prompt_tokens"] + written
            yield {"usage": USAGE | {"completion_tokens": written, "total_tokens": total}} | chunk


class LlamaCpp(Provider):
    name, model, key = "llamacpp", "qwen3-8b", ""
    message_fields = Provider.message_fields | {"reasoning_content"}

    def error(self, status, message, kind="invalid_request_error"):
        return Reply({"error": {"code": status, "message": message, "type": kind}}, status)

    def dressed(self, step):
        return super().dressed(step) | {"reasoning_content": THOUGHT}

    def problem(self, body):
        for word, value in _keywords(body.get("tools", [])):
            if word == "pattern" and not (value.startswith("^") and value.endswith("$")):
                return "JSON schema conversion failed: Pattern must start with '^' and end with '$'"
            if word in ("maxLength", "maxItems") and value >= LONGEST_REPETITION:
                return "Failed to initialize samplers: failed to parse grammar"
        return None

    def overflow(self, tokens):
        message = f"request ({tokens} tokens) exceeds the available context size"
        return self.error(400, message, "exceed_context_size_error")


def _keywords(value):
    if isinstance(value, dict):
        yield from ((word, each) for word, each in value.items() if isinstance(each, str | int))
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from _keywords(each)
