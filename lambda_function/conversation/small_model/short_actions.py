"""The guided way to call a tool: `{"tool": {arguments}}`, held to a schema.

A small model reads and writes only some words a second, so this form has no word to spare. It has
no way to answer either: given one, a small model talks about a tool rather than use it.
"""

import json
import re
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest
from langchain_core.messages import AIMessage

from lambda_function.core.text import well_formed
from lambda_function.core.turn import Turn
from lambda_function.models import schemas
from lambda_function.models.errors import ModelError
from lambda_function.models.guard import Handler, model_of
from lambda_function.models.messages import tool_call

# Having been told of JSON, a model may put a plain answer into it too.
WRAPPED = r'\{\s*"\w+"\s*:\s*("(?:[^"\\]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})+")\s*\}'


class ShortActions(AgentMiddleware[Any, Turn, Any]):
    def wrap_model_call(self, request: ModelRequest[Turn], handler: Handler) -> AIMessage:
        functions = [tool["function"] for tool in request.tools if isinstance(tool, dict)]
        choices = {each["name"]: schemas.closed(each["parameters"]) for each in functions}
        body = request.model_settings.get("extra_body", {})
        if choices and model_of(request).endpoint.profile.takes_schemas:
            body = body | schemas.response_format([{name: choices[name]} for name in choices])
        plain = request.override(tools=[], model_settings={"extra_body": body})
        text = handler(plain).result[0].text
        if choices:
            return _parse(text, choices)
        wrapped = re.fullmatch(WRAPPED, text)
        if wrapped and not request.runtime.context.was_said("json"):
            return AIMessage(well_formed(json.loads(wrapped[1], strict=False)))
        return AIMessage(text)


def _parse(text: str, choices: dict[str, Any]) -> AIMessage:
    """Return the call. A server that ignores the schema may let words through, as the answer."""
    if not (start := re.search(r'\{\s*"([\w-]+)"\s*:', text)):
        return AIMessage(text)
    try:
        found, _ = json.JSONDecoder(strict=False).raw_decode(text, start.start())
    except (ValueError, RecursionError):
        raise ModelError("model_cut_off") from None  # A retry would go the same way.
    if start[1] not in choices:
        raise ModelError("model_no_answer")
    return AIMessage("", tool_calls=[tool_call(start[1], found[start[1]])])
