"""Builds the LangChain agent for one invocation, and runs it."""

from collections.abc import Sequence
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, ModelRequest
from langchain_core.messages import AIMessage

from lambda_function.conversation.agent.earlier_pictures import earlier_pictures
from lambda_function.conversation.agent.photos import ShowPhotos
from lambda_function.conversation.agent.prompt import Pictures, Prompt, Prompts
from lambda_function.conversation.agent.summary import fold_once
from lambda_function.conversation.agent.tool_use import (
    MAX_TOOL_CALLS,
    LimitCalls,
    OfferTools,
    RunTools,
    SendBackFalseClaims,
    TooManyCallsError,
)
from lambda_function.conversation.claims import ClaimCheck
from lambda_function.conversation.composed_links import Links
from lambda_function.conversation.foreign_words import note_foreign_words
from lambda_function.conversation.outcomes import account_of, truthful
from lambda_function.core.feature import Brief, Feature, Proposal
from lambda_function.core.turn import Turn
from lambda_function.language.phrases import say
from lambda_function.models.calls import Models
from lambda_function.models.clients import chat_model
from lambda_function.models.guard import Handler, Middleware, model_middleware
from lambda_function.models.messages import CARRIED
from lambda_function.models.profiles import Endpoint
from lambda_function.models.smith import reporting
from lambda_function.models.streaming import Viewer
from lambda_function.storage.entries import Entry
from lambda_function.storage.sessions import Session
from lambda_function.storage.tables import Storage
from lambda_function.storage.windows import Window

SHARE_FOR_ADDED_TOOLS = 0.15  # Of a context whose size is known.


class Agent:
    """Answers one turn with a model that calls tools natively. Steps and usage gather on the turn.

    The agents in `small_model/` override the methods from `warm` to `_unwrap`.
    """

    def __init__(
        self,
        turn: Turn,
        features: Sequence[Feature],
        storage: Storage,
        only: Endpoint | None = None,
    ) -> None:
        """With `only`, no other model is asked."""
        self._turn, self._features, self._storage = turn, features, storage
        self._settings = storage.settings
        self._models = Models(storage, only, turn.message.chat.model)
        self._prompts = Prompts(turn, features, self._settings, self._models)

    def answer(self, entries: list[Entry], window: Window) -> str:
        """Return the checked reply to the turn's message."""
        turn = self._turn
        check = ClaimCheck(turn, entries, has_more=window.archived > window.summary.start)
        links = Links(turn, self._features, self._settings)

        def show(draft: str) -> None:
            # After a failure, a feature may overrule the whole reply.
            failed = (turn.tools.all().get(step.tool) for step in turn.steps if not step.ok)
            if turn.tools.failed_changes or any(t and t.explains_failure for t in failed):
                return
            if turn.sink and (text := check.safe_start(links.safe_start(draft))):
                turn.sink({"text": self._settings.redact(text)})

        pictures = earlier_pictures(self._storage, turn.message, entries)
        prompt = self._chat_prompt(entries, window.summary.text, pictures)
        middleware: list[Middleware] = [
            LimitCalls(),
            SendBackFalseClaims(check),
            self._chat_tools(entries),
            ShowPhotos(),
        ]
        try:
            reply = self._run(prompt, middleware, Viewer(show, self._unwrap) if turn.sink else None)
        except TooManyCallsError:
            return account_of(turn, say("too_many_steps", turn.language))
        if turn.is_told:
            return truthful(turn, self._features, reply)
        reply = links.only_given(check.corrected(reply))
        if cut_by := next(call.cut_by for call in reversed(turn.calls) if not call.error):
            reply += f"\n\n{say(f'cut_by_{cut_by}', turn.language)}"
        return truthful(turn, self._features, reply)

    def propose(self, brief: Brief | None = None) -> Proposal:
        """Ask the model once, about a task or else about the message alone, and run no tool."""
        if brief:
            session = self._session()
            window = session.window()
            entries = session.live(window.entries)
            note_foreign_words(self._turn, entries, window.summary.text)
            prompt = self._prompts.for_task(brief, entries, window.summary.text)
            tools = self._all_tools()
        else:
            prompt, tools = self._chat_prompt([], "", {}), self._chat_tools([])
        stop = _StopAtCalls()
        words = self._run(prompt, [stop, tools], None)
        calls = [(name, tools.arguments(name, args)) for name, args in stop.calls[:MAX_TOOL_CALLS]]
        return Proposal(words, calls, stop.carried)

    def summarise(self, rounds: int) -> None:
        """Bring the running summary nearer to date, by at most so many model calls."""
        for _ in range(rounds):
            if not fold_once(self._turn, self._session(), self._models, self._prompts.premises()):
                break

    def warm(self) -> None:
        """Prepare the model for the next turn, where that helps."""

    def _chat_prompt(self, entries: list[Entry], summary: str, pictures: Pictures) -> Prompt:
        return self._prompts.for_chat(entries, summary, pictures)

    def _chat_tools(self, entries: list[Entry]) -> RunTools:
        """Return the middleware that offers and runs the tools, after these earlier messages."""
        return self._all_tools()

    def _wire_format(self) -> list[Middleware]:
        """Return the middleware that rewrites requests and replies for the model."""
        return []

    def _unwrap(self, draft: str) -> str | None:
        """Return the answer so far, if the draft is in that wire format and not plain text."""
        return None

    def _all_tools(self) -> RunTools:
        room = self._models.room(self._turn, self._settings.max_tool_bytes, SHARE_FOR_ADDED_TOOLS)
        return OfferTools(self._turn, self._settings.max_tools, room)

    def _session(self) -> Session:
        return Session(self._storage, self._turn.message.chat.session_id)

    def _run(self, prompt: Prompt, outer: list[Middleware], viewer: Viewer | None) -> str:
        """Let the model call tools until it answers, and return its words."""
        system, messages = prompt
        inner = model_middleware(self._models, self._turn, viewer, self._wire_format())
        agent = create_agent(
            chat_model(self._models.main),
            tools=[],  # The middleware brings them, and so also those that are built in the turn.
            system_prompt=system,
            middleware=[*outer, *inner],
            context_schema=Turn,
        )
        # One tool at a time, so that "right, then left" ends on the left.
        with reporting(self._turn, self._settings):
            state = agent.invoke(
                {"messages": [*messages]}, {"max_concurrency": 1}, context=self._turn
            )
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
