"""OpenAI and Azure, each with Chat Completions and the Responses API."""

import re

from tests.fakes.model import USAGE
from tests.fakes.providers.chat import Provider, halves, stream, tokens_of
from tests.fakes.server import Reply

ALWAYS_REASON = r"gpt-6[.\d]*-astra|gpt-6\.[12]-sol"
TOOLS_WITHOUT_REASONING = r"gpt-6|gpt-5\.6"
RESPONSES_ONLY = r".*(-pro|codex)"
NEVER_REASON = r"gpt-[34]"


class OpenAI(Provider):
    name, model = "openai", "gpt-6-luna"

    def problem(self, body):
        model, effort = body["model"], body.get("reasoning_effort")
        if re.match(RESPONSES_ONLY, model):
            return "This model is only supported in v1/responses and not in v1/chat/completions."
        if "max_tokens" in body and not re.match(NEVER_REASON, model):
            return "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
        if body.get("tools") and re.match(TOOLS_WITHOUT_REASONING, model) and effort != "none":
            return (
                f"Function tools with reasoning_effort are not supported for {model} in"
                " /v1/chat/completions. Please use /v1/responses instead."
            )
        return self.problem_with_reasoning(body, effort)

    def problem_with_reasoning(self, body, effort):
        if re.match(NEVER_REASON, body["model"]):
            return effort and "Unrecognized request argument supplied: reasoning_effort"
        if effort == "none" and re.match(ALWAYS_REASON, body["model"]):
            return "Unsupported value: 'reasoning_effort' does not support 'none' with this model."
        if effort != "none" and "temperature" in body:
            return "Unsupported parameter: 'temperature' is not supported with this model."
        return None

    def rate_limit(self):
        reply = self.error(429, "Rate limit reached.", code="rate_limit_exceeded", kind="tokens")
        return Reply(reply.body, 429, {"retry-after-ms": str(1000 * self.wait_seconds)})

    def route(self, request):
        if request.path != f"{self.root}/responses":
            return super().route(request)
        body = request.json
        effort = body.get("reasoning", {}).get("effort")
        if problem := self.problem_with_reasoning(body, effort) or self.problem_with_items(body):
            return self.error(400, problem)
        if tokens_of(body) > self.context_tokens:
            message = "Your input exceeds the context window of this model."
            return self.error(400, message, code="context_length_exceeded")
        if isinstance(step := self.next_step(_as_chat(body)), Reply):
            return step
        response = self.response(body, self.dressed(step))
        return stream(_events(response)) if body.get("stream") else Reply(response)

    def problem_with_items(self, body):
        for name in body.keys() & {"messages", "max_tokens", "reasoning_effort", "stream_options"}:
            return f"Unsupported parameter: '{name}'."
        if any("name" not in tool for tool in body.get("tools", [])):
            return "Missing required parameter: 'tools[0].name'."
        items, waiting = body["input"], set()
        for item, following in zip(items, [*items[1:], {}], strict=True):
            if item["type"] == "reasoning" and not item.get("encrypted_content"):
                return "Item not found. Items are not persisted when `store` is set to false."
            if item["type"] == "reasoning" and following.get("role", "assistant") != "assistant":
                return "Item of type 'reasoning' was provided without its required following item."
            if item["type"] == "function_call":
                waiting.add(item["call_id"])
            if item["type"] == "function_call_output":
                if item["call_id"] not in waiting:
                    return "No tool call found for function call output."
                waiting.remove(item["call_id"])
        return "No tool output found for function call." if waiting else None

    def response(self, body, message):
        thought = {"type": "reasoning", "id": f"rs_{self.number()}", "summary": []}
        if "reasoning.encrypted_content" in body.get("include", []):
            thought["encrypted_content"] = f"gAAAA{thought['id']}"
        output = [thought]
        if message["content"]:
            text = {"type": "output_text", "text": message["content"], "annotations": []}
            said = {"type": "message", "role": "assistant", "content": [text]}
            output.append(said | {"id": f"msg_{self.number()}", "status": "completed"})
        for call in message.get("tool_calls", []):
            self.remember(call, thought)
            ids = {"id": f"fc_{self.number()}", "call_id": call["id"]}
            output.append({"type": "function_call", "status": "completed"} | ids | call["function"])
        is_cut = message.get("finish_reason") == "length"
        return {
            "id": f"resp_{self.number()}",
            "object": "response",
            "created_at": 1,
            "model": body["model"],
            "status": "incomplete" if is_cut else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if is_cut else None,
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": USAGE["prompt_tokens"],
                "input_tokens_details": {"cached_tokens": 0},
                "output_tokens": USAGE["completion_tokens"],
                "output_tokens_details": {"reasoning_tokens": 4},
                "total_tokens": USAGE["total_tokens"],
            },
        }


class OpenAIResponses(OpenAI):
    model = "gpt-6.2-astra"


class Azure(OpenAI):
    """A deployment has a name of its owner's choosing, and the content filter speaks first."""

    name, model, root = "azure", "gpt-5.4-mini-office", "/openai/v1"

    def chunks(self, message, reason):
        verdict = {"prompt_index": 0, "content_filter_results": {}}
        yield {"id": "", "object": "", "created": 0, "model": "", "choices": []} | {
            "prompt_filter_results": [verdict]
        }
        *text, end, usage = super().chunks(message, reason)
        late_verdict = {"index": 0, "finish_reason": None, "content_filter_results": {}}
        yield from [*text, self.envelope([late_verdict]), end, usage]

    def rate_limit(self):
        message = (
            f"You have exceeded the rate limit. Please retry after {self.wait_seconds} seconds."
        )
        return Reply({"error": {"code": "429", "message": message}}, 429)


def _as_chat(body):
    """Return enough of the request as messages, for a script that reads them."""

    def text(item):
        content = item.get("content") or item.get("output") or ""
        return content if isinstance(content, str) else "".join(c.get("text", "") for c in content)

    messages = [{"role": item.get("role", "tool"), "content": text(item)} for item in body["input"]]
    return {"messages": messages}


def _events(response):
    started = response | {"status": "in_progress", "output": [], "usage": None}
    yield {"type": "response.created", "response": started}
    for index, item in enumerate(response["output"]):
        empty = {"message": {"content": []}, "function_call": {"arguments": ""}}
        opening = item | empty.get(item["type"], {"encrypted_content": None})
        place = {"output_index": index, "item_id": item["id"]}
        yield {"type": "response.output_item.added", "output_index": index, "item": opening}
        if item["type"] == "message":
            for half in halves(item["content"][0]["text"]):
                yield {
                    "type": "response.output_text.delta",
                    "content_index": 0,
                    "delta": half,
                } | place
        if item["type"] == "function_call":
            for half in halves(item["arguments"]):
                yield {"type": "response.function_call_arguments.delta", "delta": half} | place
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{response['status']}", "response": response}
