"""LangChain's `ChatOpenAI`, made to follow a profile.

It reads and writes only OpenAI's own fields, and leaves the rest to a subclass, as here.
"""

from collections.abc import Iterator
from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_openai import ChatOpenAI
from pydantic import Field, InstanceOf

from lambda_function.models import carrying, schemas
from lambda_function.models.profiles import Endpoint, Profile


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
            messages = [carrying.with_blocks(message, self.endpoint) for message in messages]
            kwargs |= {"store": False, "include": ["reasoning.encrypted_content"]}
        payload = super()._get_request_payload(messages, stop=stop, **kwargs)
        if "messages" in payload:
            carrying.restore(payload["messages"], messages, self.endpoint)
        return payload

    def _create_chat_result(
        self, response: Any, generation_info: dict[str, Any] | None = None
    ) -> ChatResult:
        result = super()._create_chat_result(response, generation_info)
        for generation, choice in zip(result.generations, response.choices, strict=True):
            piece = carrying.piece_of(choice.message.model_dump(warnings=False))
            generation.message.additional_kwargs[carrying.PIECES] = [piece]
        return result

    def _convert_chunk_to_generation_chunk(
        self,
        chunk: dict[str, Any],
        default_chunk_class: type,
        base_generation_info: dict[str, Any] | None,
    ) -> ChatGenerationChunk | None:
        made = super()._convert_chunk_to_generation_chunk(
            chunk | {"choices": chunk["choices"] or []}, default_chunk_class, base_generation_info
        )
        if made and chunk["choices"] and (piece := carrying.piece_of(chunk["choices"][0]["delta"])):
            made.message.additional_kwargs[carrying.PIECES] = [piece]
        return made

    def _stream(self, *args: Any, **kwargs: Any) -> Iterator[ChatGenerationChunk]:
        """Give only the last usage. Some servers send running totals, which would be summed."""
        usage = None
        for chunk in super()._stream(*args, **kwargs):
            if isinstance(message := chunk.message, AIMessageChunk):
                usage, message.usage_metadata = message.usage_metadata or usage, None
            yield chunk
        yield ChatGenerationChunk(message=AIMessageChunk(content="", usage_metadata=usage))


def _options(profile: Profile) -> dict[str, Any]:
    effort, limit = profile.reasoning_effort, profile.reply_tokens
    options: dict[str, Any]
    if profile.api == "responses":
        options = {"reasoning": effort and {"effort": effort}, "max_output_tokens": limit}
    else:
        options = {"reasoning_effort": effort, profile.reply_limit_field: limit}
    return {name: value for name, value in options.items() if value} | profile.options


def _with_plain_schema(tool: dict[str, Any]) -> dict[str, Any]:
    function = tool["function"]
    return tool | {
        "function": function | {"parameters": schemas.plain_schema(function["parameters"])}
    }
