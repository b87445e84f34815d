"""The other providers that run a model for their customers."""

import re

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from tests.fakes.model import USAGE
from tests.fakes.providers.chat import THOUGHT, Provider, assistants, halves, of_this_turn
from tests.fakes.server import Reply


class DeepSeek(Provider):
    name, model = "deepseek", "deepseek-v4-pro"
    message_fields = Provider.message_fields | {"reasoning_content"}

    def dressed(self, step):
        message = super().dressed(step) | {"reasoning_content": f"{THOUGHT} {self.number()}"}
        for call in message.get("tool_calls", []):
            self.remember(call, message["reasoning_content"])
        return message

    def problem(self, body):
        called = [message for message in assistants(body) if message.get("tool_calls")]
        is_changed = any(
            message.get("reasoning_content") != self.thought_behind(message["tool_calls"][0])
            for message in of_this_turn(body)
            if message.get("tool_calls")
        )
        if is_changed or not all(message.get("reasoning_content") for message in called):
            return "The `reasoning_content` in the thinking mode must be passed back to the API."
        return None

    def chunks(self, message, reason):
        yield from map(self.chunk, self.deltas(message))
        yield self.chunk({"content": "", "reasoning_content": None}, reason, usage=self.usage)


class Gemini(Provider):
    """It signs only the first of a message's calls, and streams each call whole, as number 0."""

    name, model, root = "gemini", "gemini-3.5-flash", "/v1beta/openai"

    def error(self, status, message, **more):
        name = {400: "INVALID_ARGUMENT", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}[status]
        return Reply([{"error": {"code": status, "message": message, "status": name}}], status)

    def unauthorised(self, request):
        if request.headers.get("authorization") != f"Bearer {self.key}":
            return self.error(400, "API key not valid. Please pass a valid API key.")
        return None

    def dressed(self, step):
        message = super().dressed(step)
        for call in message.get("tool_calls", [])[:1]:
            signed = {"google": {"thought_signature": f"c2lnbmVk{self.number()}"}}
            call["extra_content"] = self.remember(call, signed)
        return message

    def problem(self, body):
        if "store" in body:
            return 'Invalid JSON payload received. Unknown name "store": Cannot find field.'
        for message in of_this_turn(body):
            for call in message.get("tool_calls", [])[:1]:
                if "extra_content" not in call:
                    return "Function call is missing a thought_signature in functionCall parts."
                signed = self.thought_behind(call)  # None for a call that another model made.
                skipped = {"google": {"thought_signature": "skip_thought_signature_validator"}}
                if call["extra_content"] != (signed or skipped):
                    return "Corrupted thought signature."
        return None

    def overflow(self, tokens):
        most = f"the maximum number of tokens allowed ({self.context_tokens})"
        return self.error(400, f"The input token count ({tokens}) exceeds {most}.")

    def rate_limit(self):
        message = "You exceeded your current quota, please check your plan and billing details."
        return self.error(429, f"{message}\nPlease retry in {self.wait_seconds}.02s.")

    def call_deltas(self, calls):
        return [{"role": "assistant", "tool_calls": [call | {"index": 0}]} for call in calls]

    def chunks(self, message, reason):
        yield from (self.chunk(delta, usage=self.usage) for delta in self.deltas(message))
        yield self.chunk({}, reason.replace("tool_calls", "stop"), usage=self.usage)


class Anthropic(Provider):
    name, model = "anthropic", "claude-haiku-4-5"

    def problem(self, body):
        if "temperature" in body and "top_p" in body:
            return "`temperature` and `top_p` cannot both be specified for this model."
        if any(not m.get("tool_calls") and not str(m["content"]).strip() for m in body["messages"]):
            return "messages: text content blocks must contain non-whitespace text"
        ids = [call["id"] for m in assistants(body) for call in m.get("tool_calls", [])]
        if len(set(ids)) < len(ids) or not all(re.fullmatch(r"[\w-]+", each) for each in ids):
            return "messages: `tool_use` ids must be unique, and match '^[a-zA-Z0-9_-]+$'"
        return None

    def overflow(self, tokens):
        message = f"prompt is too long: {tokens} tokens > {self.context_tokens} maximum"
        return self.error(400, message, code="invalid_request_error")


class OpenRouter(Provider):
    name, model, root = "openrouter", "anthropic/claude-sonnet-4.6", "/api/v1"
    message_fields = Provider.message_fields | {"reasoning", "reasoning_details"}

    def error(self, status, message, **more):
        error = {"message": message, "code": status, "metadata": {"provider_name": None}}
        return Reply({"error": error}, status)

    def dressed(self, step):
        detail = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
        details = [detail | {"text": THOUGHT, "signature": f"RXFZQ{self.number()}"}]
        message = super().dressed(step) | {"reasoning": THOUGHT, "reasoning_details": details}
        for call in message.get("tool_calls", []):
            self.remember(call, details)
        return message

    def problem(self, body):
        for message in of_this_turn(body):
            for call in message.get("tool_calls", []):
                if message.get("reasoning_details") != self.thought_behind(call):
                    return "Provider returned error: Invalid `signature` in `thinking` block"
        return None

    def overflow(self, tokens):
        message = (
            f"This endpoint's maximum context length is {self.context_tokens} tokens. However, you"
            f" requested about {tokens} tokens. Please reduce the length of either one, or use the"
            ' "middle-out" transform to compress your prompt automatically.'
        )
        return self.error(400, message)

    def deltas(self, message):
        [detail] = message["reasoning_details"]
        for half in halves(THOUGHT):
            piece = detail | {"text": half, "signature": ""}
            yield {"role": "assistant", "reasoning": half, "reasoning_details": [piece]}
        yield {"reasoning_details": [detail | {"text": ""}]}
        yield from super().deltas(message | {"reasoning": ""})


class Groq(Provider):
    name, model, root = "groq", "openai/gpt-oss-120b", "/openai/v1"
    message_fields = Provider.message_fields | {"reasoning"}

    def dressed(self, step):
        return super().dressed(step) | {"reasoning": THOUGHT}

    def overflow(self, tokens):
        message = (
            f"Request too large for model `{self.model}` on tokens per minute (TPM): Limit"
            f" {self.context_tokens}, Requested {tokens}, please reduce your message size."
        )
        return self.error(413, message, code="rate_limit_exceeded", kind="tokens")


class Bedrock(Provider):
    """It checks the signature of the role whose `keys` it is given, or else an API key."""

    name, model, root, key = "bedrock", "openai.gpt-oss-120b-1:0", "/openai/v1", ""
    usage = USAGE | {"prompt_tokens_details": None}
    api_key = "bedrock-api-key-0123456789"
    keys = None

    def unauthorised(self, request):
        header = request.headers.get("authorization", "")
        if header == f"Bearer {self.api_key}" or (self.keys and self._is_signed(request, header)):
            return None
        return Reply({"message": "The security token included in the request is invalid."}, 403)

    def route(self, request):
        if request.path == f"{self.root}/embeddings":
            return Reply({"data": [{"index": 0, "embedding": [3, 4]}]})
        return super().route(request)

    def _is_signed(self, request, header):
        pattern = (
            r"AWS4-HMAC-SHA256 Credential=(\w+)/\d+/([\w-]+)/bedrock/.*Headers=(.*), Sig.*=(.*)"
        )
        if not (found := re.fullmatch(pattern, header)):
            return False
        headers = {name: request.headers[name] for name in found[3].split(";")}
        signed = AWSRequest("POST", self.url + request.target, headers, request.body)
        signed.context["timestamp"] = headers["x-amz-date"]
        identity, secret, token = self.keys.values()
        auth = SigV4Auth(Credentials(identity, secret, token), "bedrock", found[2])
        expected = auth.signature(
            auth.string_to_sign(signed, auth.canonical_request(signed)), signed
        )
        return (found[1], found[4], headers["x-amz-security-token"]) == (identity, expected, token)

    def dressed(self, step):
        thought = f"<reasoning>{THOUGHT}</reasoning>"
        return super().dressed(step) | {"content": thought + (step["content"] or "")}

    def overflow(self, tokens):
        return self.error(400, "Input is too long for requested model.", code="validation_error")
