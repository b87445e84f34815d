"""Builds the LangChain agent for one invocation, and runs it."""

from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, ModelRequest
from langchain_core.messages import AIMessage, AnyMessage

from lambda_function.conversation.agent.earlier_pictures import earlier_pictures
from lambda_function.conversation.agent.layers import Layers
from lambda_function.conversation.agent.middleware import Layer, model_for_agent
from lambda_function.conversation.agent.photos import ShowPhotos
from lambda_function.conversation.agent.prompt import Prompt, Prompts
from lambda_function.conversation.agent.summary import fold_once
from lambda_function.conversation.agent.tool_use import (
    MAX_TOOL_CALLS,
    LimitCalls,
    SendBackFalseClaims,
    TooManyCallsError,
    UseTools,
)
from lambda_function.conversation.claims import ClaimCheck
from lambda_function.conversation.composed_links import ComposedLinks
from lambda_function.conversation.foreign_words import note_foreign_words
from lambda_function.conversation.outcomes import failure_report, truthful
from lambda_function.core.entries import Entry
from lambda_function.core.feature import Brief, Feature, Proposal
from lambda_function.core.turn import Turn
from lambda_function.language.phrases import say
from lambda_function.models.calls import Models
from lambda_function.models.guard import Handler
from lambda_function.models.messages import CARRIED
from lambda_function.models.profiles import Endpoint
from lambda_function.models.smith import reporting
from lambda_function.storage.collection import Storage
from lambda_function.storage.sessions import Session, Window

SHARE_FOR_ADDED_TOOLS = 0.15  # Of a context whose size is known.


class Agent:
    """Steps and usage gather on the turn."""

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

        links = ComposedLinks(turn, self._features, self._settings)

        def show(draft: str) -> None:
            # After a failure, a feature may overrule the whole reply.
            failed = (turn.tools.all().get(step.tool) for step in turn.steps if not step.ok)
            if turn.tools.failed_changes or any(t and t.explains_failure for t in failed):
                return
            if turn.sink and (text := check.safe_start(links.safe_start(draft))):
                turn.sink({"text": self._settings.redact(text)})

        layers: list[Layer] = [LimitCalls(), SendBackFalseClaims(check)]
        prompt, tools = self._for_chat(entries, window.summary.text)
        try:
            reply = self._run(
                *prompt, [*layers, tools, ShowPhotos()], tools, show if turn.sink else None
            )
        except TooManyCallsError:
            return failure_report(turn, say("too_many_steps", turn.language))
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
            prompt, tools = self._for_chat([], "")
        stop = _StopAtCalls()
        words = self._run(*prompt, [stop, tools], tools, None)
        calls = stop.calls[:MAX_TOOL_CALLS]
        if grounded := getattr(tools, "grounded", None):
            calls = [(name, grounded(name, args)) for name, args in calls]
        return Proposal(words, calls, stop.carried)

    def summarise(self, rounds: int) -> None:
        for _ in range(rounds):
            if not fold_once(self._turn, self._session(), self._models, self._prompts.premises()):
                break

    def warm(self) -> None:
        """Have a guided model read all that the next prompt will start with."""
        from lambda_function.conversation.small_model.guided import read_ahead

        session = self._session()
        window = session.window()
        entries = session.live(window.entries)
        prompt = self._prompts.for_guided_chat(entries, window.summary.text, {})
        read_ahead(self._turn, self._models, *prompt)

    def _for_chat(self, entries: list[Entry], summary: str) -> tuple[Prompt, Layer]:
        """Return the prompt, and the layer that offers and runs the tools."""
        pictures = earlier_pictures(self._storage, self._turn.message, entries)
        if self._models.settings.tool_calling != "guided":
            return self._prompts.for_chat(entries, summary, pictures), self._all_tools()
        from lambda_function.conversation.small_model.guided import GuideModel

        last_turn = takewhile(lambda entry: entry.type != "human", reversed(entries))
        used = next((str(e.data.get("name")) for e in last_turn if e.type == "tool"), "")
        is_asked = bool(entries and entries[-1].metadata.question)
        guide = GuideModel(self._turn, self._models.settings, used, is_asked)
        return self._prompts.for_guided_chat(entries, summary, pictures), guide

    def _all_tools(self) -> Layer:
        room = self._models.room(self._turn, self._settings.max_tool_bytes, SHARE_FOR_ADDED_TOOLS)
        return UseTools(self._turn, self._settings.max_tools, room)

    def _session(self) -> Session:
        return Session(self._storage, self._turn.message.chat.session_id)

    def _run(
        self,
        system: str,
        messages: list[AnyMessage],
        outer: list[Layer],
        tools: Layer,
        show: Callable[[str], None] | None,
    ) -> str:
        model, inner = model_for_agent(self._models, self._turn, show)
        agent = create_agent(
            model,
            tools=[],  # `UseTools` brings them, for less, and those that are built during the turn.
            system_prompt=system,
            middleware=[Layers([*outer, *inner], tools, earlier=messages[:-1])],
            context_schema=Turn,
        )
        # One tool at a time, so that "right, then left" ends on the left.
        with reporting(self._turn, self._settings):
            state = agent.invoke(
                {"messages": [messages[-1]]}, {"max_concurrency": 1}, context=self._turn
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
