"""The LangChain agent for one turn, and its middleware for tools, limits, claims and photos."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
)
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage

from lambda_function.conversation.consent import note_foreign_words
from lambda_function.conversation.history import SessionHistory
from lambda_function.conversation.prompt import ASKED, Prompt, Prompts
from lambda_function.conversation.reply_check import (
    ClaimCheck,
    ComposedLinks,
    failure_report,
    truthful,
)
from lambda_function.conversation.summary import fold_once
from lambda_function.conversation.toolbox import find_tools, most_relevant
from lambda_function.core.entries import Entry
from lambda_function.core.feature import Brief, Proposal
from lambda_function.core.message import MAX_PICTURES, Photo
from lambda_function.core.schemas import schema_of
from lambda_function.core.text import json_bytes
from lambda_function.core.turn import Arguments, Tool, Turn
from lambda_function.language.templates import has_pattern
from lambda_function.models.calls import Models
from lambda_function.models.chat_model import Viewer
from lambda_function.models.clients import chat_model
from lambda_function.models.guard import Handler, Middleware, model_middleware
from lambda_function.models.messages import CARRIED, REQUEST, picture_block
from lambda_function.models.profiles import Endpoint
from lambda_function.models.provider_errors import ModelError
from lambda_function.models.tracing import reporting
from lambda_function.storage.sessions import Session, Window
from lambda_function.storage.usage import BudgetError

SHARE_FOR_ADDED_TOOLS = 0.15  # Of a context whose size is known.
MAX_HINTS = 20
HINT_CHARACTERS = 500

MAX_MODEL_CALLS = 8
MAX_TOOL_CALLS = 12


class Agent:
    """Answers one turn with a model that calls tools natively. Steps and usage gather on the turn.

    The agents in `small_model/` override the methods from `warm` to `_unwrap`.
    """

    def __init__(self, turn: Turn, only: Endpoint | None = None) -> None:
        """With `only`, no other model is asked."""
        self._turn, self._models = turn, Models(turn, only)
        self._session = Session(turn.storage, turn.chat.session_id)
        self._prompts = Prompts(turn, self._models)

    def history(self, window: Window | None = None) -> SessionHistory:
        """Return the history of the turn's session. A `window` that is given is not read again."""
        return SessionHistory(self._session, window)

    def answer(self, history: SessionHistory) -> str:
        """Return the checked reply to the turn's message."""
        turn, entries, window = self._turn, history.entries, history.window
        check = ClaimCheck(turn, entries, has_more=window.archived > window.summary.start)
        links = ComposedLinks(turn)

        def show(draft: str) -> None:
            # After a failure, a feature may overrule the whole reply.
            failed = (turn.tools.all().get(step.tool) for step in turn.steps if not step.ok)
            if turn.tools.failed_changes or any(t and t.explains_failure for t in failed):
                return
            if turn.sink and (text := check.safe_start(links.safe_start(draft))):
                turn.sink({"text": turn.settings.redact(text)})

        history.load_pictures(MAX_PICTURES - len(turn.message.pictures))
        prompt = self._chat_prompt(history)
        tools = self._chat_tools(entries)
        middleware: list[Middleware] = [
            StopWhenSilent(),
            LimitCalls(),
            SendBackFalseClaims(check),
            tools,
            ShowPhotos(),
        ]
        try:
            reply = self._run(prompt, middleware, Viewer(show, self._unwrap) if turn.sink else None)
        except TooManyCallsError:
            return failure_report(turn, turn.say("too_many_steps"))
        if turn.is_in_own_words or turn.is_silent:  # A change is never kept silent.
            return truthful(turn, reply)
        reply = links.only_given(check.corrected(reply))
        if cut_by := next(call.cut_by for call in reversed(turn.calls) if not call.error):
            reply += f"\n\n{turn.say(f'cut_by_{cut_by}')}"
        return truthful(turn, reply)

    def propose(self, brief: Brief | None = None) -> Proposal:
        """Ask the model once, about a task or else about the message alone, and run no tool."""
        if brief:
            history = self.history()
            note_foreign_words(self._turn, history.entries, history.summary)
            prompt = self._prompts.for_task(brief, history)
            tools = self._all_tools()
        else:
            prompt, tools = self._chat_prompt(self.history(Window())), self._chat_tools([])
        stop = _StopAtCalls()
        words = self._run(prompt, [stop, tools], None)
        calls = [(name, tools.arguments(name, args)) for name, args in stop.calls[:MAX_TOOL_CALLS]]
        return Proposal(words, calls, stop.carried)

    def summarise(self, rounds: int) -> None:
        """Bring the running summary nearer to date, by at most so many model calls."""
        for _ in range(rounds):
            if not fold_once(self._session, self._models, self._prompts.premises()):
                break

    def warm(self) -> None:
        """Prepare the model for the next turn, where that helps."""

    def _chat_prompt(self, history: SessionHistory) -> Prompt:
        return self._prompts.for_chat(history)

    def _chat_tools(self, entries: list[Entry]) -> "RunTools":
        """Return the middleware that offers and runs the tools, after these earlier messages."""
        return self._all_tools()

    def _wire_format(self) -> list[Middleware]:
        """Return the middleware that rewrites requests and replies for the model."""
        return []

    def _unwrap(self, draft: str) -> str | None:
        """Return the answer so far, if the draft is in that wire format and not plain text."""
        return None

    def _all_tools(self) -> "RunTools":
        room = self._models.room(self._turn.settings.max_tool_bytes, SHARE_FOR_ADDED_TOOLS)
        return OfferTools(self._turn, room)

    def _run(self, prompt: Prompt, outer: list[Middleware], viewer: Viewer | None) -> str:
        """Let the model call tools until it answers, and return its words."""
        turn, (system, messages) = self._turn, prompt
        inner = model_middleware(self._models, viewer, self._wire_format())
        agent = create_agent(
            chat_model(self._models.main),
            tools=[],  # The middleware brings them, and so also those that are built in the turn.
            system_prompt=system,
            middleware=[*outer, *inner],
            context_schema=Turn,
        )
        # One tool at a time, so that "right, then left" ends on the left.
        with reporting(turn):
            state = agent.invoke({"messages": [*messages]}, {"max_concurrency": 1}, context=turn)
        return str(state["messages"][-1].text)


class _StopAtCalls(AgentMiddleware[Any, Turn, Any]):
    """Takes the tool calls out of the model's answer, so that the agent ends there."""

    def __init__(self) -> None:
        self.calls: list[tuple[str, dict[str, Any]]] = []
        self.carried: Any = None

    def wrap_model_call(self, request: ModelRequest[Turn], handler: Handler) -> AIMessage:
        [answer] = handler(request).result
        assert isinstance(answer, AIMessage)
        self.calls = [(call["name"], call["args"]) for call in answer.tool_calls]
        self.carried = answer.additional_kwargs.get(CARRIED)
        return AIMessage("" if self.calls else answer.text)


class StopWhenSilent(AgentMiddleware[Any, Turn, Any]):
    """Ends a turn that need not be answered, once the model has chosen silence or said nothing."""

    def wrap_model_call(self, request: ModelRequest[Turn], handler: Handler) -> AIMessage:
        turn = request.runtime.context
        answer = AIMessage("") if turn.is_silent else handler(request).result[0]
        assert isinstance(answer, AIMessage)
        turn.is_silent = turn.may_stay_silent and not answer.text and not answer.tool_calls
        return answer


class TooManyCallsError(Exception):
    """The model has gone on for too long without an answer."""


class LimitCalls(AgentMiddleware[Any, Turn, Any]):
    """Stops a model that loops. LangChain's two limits add graph nodes: a tenth of a warm turn."""

    def __init__(self) -> None:
        self._model_calls = self._tool_calls = 0

    def wrap_model_call(self, request: ModelRequest[Turn], handler: Handler) -> ModelResponse[Any]:
        self._model_calls += 1
        if self._model_calls > MAX_MODEL_CALLS:
            raise TooManyCallsError
        response = handler(request)
        self._tool_calls += len(getattr(response.result[0], "tool_calls", []))
        if self._tool_calls > MAX_TOOL_CALLS:
            raise TooManyCallsError
        return response


class RunTools(AgentMiddleware[Any, Turn, Any]):
    """Runs the model's calls through the turn's toolbox. A subclass offers the tools."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn

    def arguments(self, name: str, args: Arguments) -> Arguments:
        """Return the arguments that a model's call is run with."""
        return args

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]
    ) -> ToolMessage:
        call = request.tool_call
        args = self.arguments(call["name"], call["args"])
        step = self._turn.tools.execute(call["name"], args, "model")
        status = "success" if step.ok else "error"
        return ToolMessage(step.result, tool_call_id=call["id"], name=step.tool, status=status)


class OfferTools(RunTools):
    """Offers the built-in tools that may be wanted, and as many of the added ones as fit."""

    def __init__(self, turn: Turn, max_bytes: int) -> None:
        super().__init__(turn)
        self._max_bytes = max_bytes

    def wrap_model_call(self, request: ModelRequest[Turn], handler: Handler) -> ModelResponse[Any]:
        shown = self._shown(request.messages)
        while True:
            try:
                return handler(request.override(tools=[specification(tool) for tool in shown]))
            except ModelError as error:
                if error.code != "model_overflow":
                    raise
                # Even the request alone was too long, so the added tools must make room.
                self._max_bytes = _added_bytes(shown) // 3
                fewer = self._shown(request.messages)
                if _added_bytes(fewer) >= _added_bytes(shown):
                    raise
                shown = fewer

    def _shown(self, messages: list[AnyMessage]) -> list[Tool]:
        """Return the built-in tools, and then the added ones that fit. The newest hint comes first.

        Tools begin a prompt, so any change in them spoils a provider's cache. They keep their
        order, and a message that points to no tool leaves the choice as it was.
        """
        toolbox, max_tools = self._turn.tools, self._turn.settings.max_tools
        tools, room = toolbox.allowed("model"), self._max_bytes
        own = [tool for tool in tools.values() if not tool.is_dynamic]
        built_in = [tool for tool in own if self._is_wanted(tool, messages)]
        added = {name: tool for name, tool in tools.items() if tool.is_dynamic}
        if len(added) <= max_tools and _added_bytes(added.values()) <= room:
            shown = [*built_in, *added.values()]
            return [t for t in shown if t.run is not find_tools or len(built_in) < len(own)]
        hinted = chain.from_iterable(islice(_hints(messages, [*added.values()]), MAX_HINTS))
        chosen: set[str] = set()
        for name in chain(toolbox.wanted, hinted, added):
            if name in added and name not in chosen:
                size = _added_bytes([added[name]])
                # However large the tool that the model has looked for is, it must be callable.
                if size <= room or (not chosen and name in toolbox.wanted):
                    chosen.add(name)
                    room -= size
            if len(chosen) == max_tools:
                break
        return [*built_in, *(tool for name, tool in added.items() if name in chosen)]

    def _is_wanted(self, tool: Tool, messages: list[AnyMessage]) -> bool:
        """Once it is offered it stays so, for as long as the prompt has the message that asked."""
        if not tool.offered_for or self._turn.task_id or tool.name in self._turn.tools.wanted:
            return True
        called = (call["name"] for m in messages for call in getattr(m, "tool_calls", []))
        if tool.name in called:
            return True
        said = (m.additional_kwargs.get(ASKED, m.text) for m in messages if m.type == "human")
        return any(_asks_for(tool.offered_for, text[:HINT_CHARACTERS]) for text in said)


@lru_cache(maxsize=2_048)  # Each turn goes through the same earlier messages.
def _asks_for(pattern: str, text: str) -> bool:
    return has_pattern(pattern, text)


def _added_bytes(tools: Iterable[Tool]) -> int:
    return sum(json_bytes([t.name, t.description, schema_of(t)]) for t in tools if t.is_dynamic)


def _hints(messages: list[AnyMessage], added: list[Tool]) -> Iterator[list[str]]:
    """Yield the tools that each call and each person's message points to, the newest first."""
    for message in reversed(messages):
        if isinstance(message, AIMessage):
            yield from ([call["name"]] for call in message.tool_calls)
        elif isinstance(message, HumanMessage):
            said = message.additional_kwargs.get(ASKED, message.text)[:HINT_CHARACTERS]
            yield [tool.name for tool in most_relevant(said, added)]


class SendBackFalseClaims(AgentMiddleware[Any, Turn, Any]):
    """Gives the model one chance in a turn to do what it has reported, or to take it back."""

    def __init__(self, check: ClaimCheck) -> None:
        self._check, self._has_sent_back = check, False

    def wrap_model_call(self, request: ModelRequest[Turn], handler: Handler) -> ModelResponse[Any]:
        response = handler(request)
        [answer] = response.result
        assert isinstance(answer, AIMessage)
        if answer.tool_calls or self._has_sent_back or request.runtime.context.is_in_own_words:
            return response
        if correction := self._check.correction(answer.text):
            self._has_sent_back = True
            messages = [*request.messages, answer, HumanMessage(correction)]
            with contextlib.suppress(ModelError, BudgetError):  # Then code corrects the reply.
                return handler(request.override(messages=messages))
        return response


def specification(tool: Tool) -> dict[str, Any]:
    """Return a tool as OpenAI's API takes it."""
    schema = schema_of(tool)
    if tool.schema is None:
        arguments = {name: in_short(each) for name, each in schema["properties"].items()}
        for each in arguments.values():  # A model seldom sends nothing, and is told if it does.
            each.pop("minLength", None)
            each.pop("minItems", None)
        schema = schema | {"properties": arguments}
    function = {"name": tool.name, "description": tool.description, "parameters": schema}
    return {"type": "function", "function": function}


def in_short(argument: dict[str, Any]) -> dict[str, Any]:
    """Leave out that an optional argument may be null, empty or false, which only costs tokens."""
    if "anyOf" in argument and argument["anyOf"][1:] == [{"type": "null"}]:
        return dict(argument["anyOf"][0])
    return {key: value for key, value in argument.items() if key != "default" or value}


class ShowPhotos(AgentMiddleware[Any, Turn, Any]):
    """Adds the photos that tools have taken to the user's message.

    Few providers take a picture in or after a tool's result.
    """

    def wrap_model_call(self, request: ModelRequest[Turn], handler: Handler) -> ModelResponse[Any]:
        photos = request.runtime.context.photos
        if all(each.is_described for each in photos):
            return handler(request)
        messages = [_with_photos(m, photos) if m.id == REQUEST else m for m in request.messages]
        return handler(request.override(messages=messages))


def _with_photos(message: AnyMessage, photos: list[Photo]) -> AnyMessage:
    own = message.content
    blocks = [{"type": "text", "text": own}] if isinstance(own, str) else [*own]
    for number, photo in enumerate(photos, 1):
        caption = f"\n(Photo {number}, which you then took with take_photo:)"
        blocks += [{"type": "text", "text": caption}, picture_block(photo.jpeg)]
    return message.model_copy(update={"content": blocks})
