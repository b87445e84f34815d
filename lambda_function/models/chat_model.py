"""LangChain's `ChatOpenAI`, made to follow a profile and to pass an answer on as it is written.

It reads and writes only OpenAI's own fields, and leaves the rest to a subclass, as here.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_openai import ChatOpenAI
from pydantic import Field, InstanceOf

from lambda_function.core.clock import Deadline
from lambda_function.core.text import to_json
from lambda_function.models import reasoning
from lambda_function.models.profiles import Endpoint, ModelProfile
from lambda_function.models.reasoning import PIECES, TEXTS, without_thinking

# llama.cpp fails on a pattern that is not anchored, and unrolls a count into as many rules.
LARGEST_COUNTS = {"minLength": 500, "maxLength": 500, "minItems": 3, "maxItems": 3}
BY_NAME = ("properties", "$defs", "definitions")
INSIDE = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not")

HALF_A_TAG = re.compile(r"<[a-z]*")


class ChatModel(ChatOpenAI):
    endpoint: InstanceOf[Endpoint] = Field(exclude=True)

    @classmethod
    def is_lc_serializable(cls) -> bool:
        return False  # Or a tracer would be sent the endpoint, which has the key.

    def _use_responses_api(self, payload: dict[str, Any]) -> bool:
        return self.endpoint.profile.api == "responses"

    def _get_request_payload(
        self, input_: LanguageModelInput, *, stop: list[str] | None = None, **kwargs: Any
    ) -> dict[str, Any]:
        profile, messages = self.endpoint.profile, self._convert_input(input_).to_messages()
        if profile.plain_schemas and "tools" in kwargs:
            kwargs["tools"] = [_with_plain_schema(tool) for tool in kwargs["tools"]]
        # In `extra_body`, where LangChain drops and renames nothing that the owner has set.
        kwargs["extra_body"] = _options(profile) | kwargs.get("extra_body", {})
        if profile.api == "responses":
            messages = [reasoning.with_blocks(message, self.endpoint) for message in messages]
            kwargs |= {"store": False, "include": ["reasoning.encrypted_content"]}
        payload = super()._get_request_payload(messages, stop=stop, **kwargs)
        if "messages" in payload:
            reasoning.restore(payload["messages"], messages, self.endpoint)
        return payload

    def _create_chat_result(
        self, response: Any, generation_info: dict[str, Any] | None = None
    ) -> ChatResult:
        result = super()._create_chat_result(response, generation_info)
        choices = response.model_dump(warnings=False)["choices"]
        for generation, choice in zip(result.generations, choices, strict=True):
            piece = reasoning.piece_of(choice["message"])
            generation.message.additional_kwargs[reasoning.PIECES] = [piece]
        return result

    def _convert_chunk_to_generation_chunk(
        self,
        chunk: dict[str, Any],
        default_chunk_class: type,
        base_generation_info: dict[str, Any] | None,
    ) -> ChatGenerationChunk | None:
        choices = chunk["choices"] or []
        made = super()._convert_chunk_to_generation_chunk(
            chunk | {"choices": choices}, default_chunk_class, base_generation_info
        )
        if made and choices and (piece := reasoning.piece_of(choices[0]["delta"])):
            made.message.additional_kwargs[reasoning.PIECES] = [piece]
        return made

    def _stream(self, *args: Any, **kwargs: Any) -> Iterator[ChatGenerationChunk]:
        """Give only the last usage. Some servers send running totals, which would be summed."""
        usage = None
        for chunk in super()._stream(*args, **kwargs):
            if isinstance(message := chunk.message, AIMessageChunk):
                usage, message.usage_metadata = message.usage_metadata or usage, None
            yield chunk
        yield ChatGenerationChunk(message=AIMessageChunk(content="", usage_metadata=usage))


def _options(profile: ModelProfile) -> dict[str, Any]:
    effort, limit = profile.reasoning_effort, profile.reply_tokens
    options: dict[str, Any]
    if profile.api == "responses":
        options = {"reasoning": effort and {"effort": effort}, "max_output_tokens": limit}
    else:
        options = {"reasoning_effort": effort, profile.reply_limit_field: limit}
    return {name: value for name, value in options.items() if value} | profile.options


def _with_plain_schema(tool: dict[str, Any]) -> dict[str, Any]:
    function = tool["function"]
    return tool | {"function": function | {"parameters": plain_schema(function["parameters"])}}


def plain_schema(schema: Any) -> Any:
    """Move the limits that break a server's grammar into descriptions, where a model reads them."""
    if isinstance(schema, list):
        return [plain_schema(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    counts = [word for word, most in LARGEST_COUNTS.items() if schema.get(word, 0) > most]
    moved = [word for word in ("pattern", *counts) if word in schema]
    kept = {word: value for word, value in schema.items() if word not in moved}
    kept |= {word: plain_schema(kept[word]) for word in INSIDE if word in kept}
    for word in kept.keys() & BY_NAME:
        kept[word] = {name: plain_schema(each) for name, each in kept[word].items()}
    if limits := [f"{word} {to_json(schema[word])}" for word in moved]:
        kept["description"] = f"{schema.get('description', '')} ({', '.join(limits)})".lstrip()
    return kept


@dataclass(frozen=True)
class Viewer:
    """Who is shown the answer so far, while it is written."""

    show: Callable[[str], None]
    unwrap: Callable[[str], str | None]  # Gives the answer in a draft, or None if it is plain text.


class _Listener(BaseCallbackHandler):
    """Passes the answer on, but holds back text that a closing tag may yet show to be reasoning."""

    def __init__(self, viewer: Viewer, deadline: Deadline, may_think: bool) -> None:
        self._viewer, self._deadline = viewer, deadline
        self._written, self._may_be_thinking = "", may_think

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **_: Any) -> None:
        pieces = chunk.message.additional_kwargs.get(PIECES, [])
        if any(name in piece for piece in pieces for name in TEXTS):
            self._may_be_thinking = False  # The server keeps the reasoning apart.
        if not chunk.text or not self._deadline.seconds_left:
            return
        self._written += chunk.text
        text = without_thinking(self._written)
        if (answer := self._viewer.unwrap(text)) is not None:
            self._viewer.show(answer)
        elif self._may_be_thinking and len(text) == len(self._written.strip()):
            return
        elif not HALF_A_TAG.fullmatch(text):
            self._viewer.show(text)


def streaming(model: ChatModel, viewer: Viewer, deadline: Deadline) -> ChatModel:
    """Return a copy of the model that gives the viewer its answer so far, until the deadline."""
    listener = _Listener(viewer, deadline, model.endpoint.profile.thinks_aloud is not False)
    return model.model_copy(
        update={"streaming": True, "stream_usage": True, "callbacks": [listener]}
    )
