"""The agents for TOOL_CALLING=json and TOOL_CALLING=guided.

JSON mode writes tool calls as text. Guided mode also gives a small model a small job: a few tools,
a short prompt, and as few calls as will do.
"""

import copy
import re
import time
from dataclasses import replace
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage

from lambda_function.conversation.agent import Agent, RunTools, TooManyCallsError, in_short
from lambda_function.conversation.history import SessionHistory
from lambda_function.conversation.prompt import Prompt, time_note
from lambda_function.conversation.small_model.text_calls import (
    JsonActions,
    ShortActions,
    answer_so_far,
    before_a_call,
)
from lambda_function.conversation.small_model.tool_selection import (
    MOST_TOOLS,
    NONE,
    Fit,
    fit,
    guide_of,
)
from lambda_function.core.entries import Entry, last_turn
from lambda_function.core.reply import Step
from lambda_function.core.schemas import schema_of
from lambda_function.core.text import cut, digest
from lambda_function.core.turn import Arguments, Tool, Turn
from lambda_function.language import detection
from lambda_function.language.phrases import say
from lambda_function.language.templates import find, pattern
from lambda_function.models.clients import chat_model
from lambda_function.models.guard import Handler, Middleware, model_of
from lambda_function.models.messages import REQUEST
from lambda_function.models.provider_errors import ModelError

MOST_STEPS = 3
SECONDS_TO_RECOVER = 50  # From its start, a turn has no longer than this to get over a failure.
REPLY_TOKENS = 200
RESULT_CHARACTERS = 700
PURPOSE_CHARACTERS = 160
SHARE_OF_THE_WINDOW = 0.15  # Of WINDOW_BYTES.
SWITCH_IDS = ("lc_switch", "lc_switched")  # Of the two messages that change the language.
GUIDED = (
    "With your tools you can: {abilities}. Only when told to choose one, write it on one line, "
    'as {{"name": {{"argument": "value"}}}}, and leave out arguments that the user has not given. '
    "At all other times, talk in plain, friendly words."
)
CHOOSE = "Choose one, in JSON:"
NO_TOOL = {
    "name": NONE,
    "description": "only talk",
    "parameters": {"type": "object", "properties": {}},
}


class JsonAgent(Agent):
    """For a model with no function calling. It writes each call as a JSON action."""

    def _chat_prompt(self, history: SessionHistory) -> Prompt:
        prompts = self._prompts
        notes = _as_exchange(prompts.notes(history.summary))
        earlier = history.recent(self._turn.settings.window_bytes)
        hints = prompts.hints(name_language=_has_changed_language(earlier, self._turn.language))
        return prompts.system(), [*notes, *earlier, prompts.request(hints)]

    def _wire_format(self) -> list[Middleware]:
        return [JsonActions()]

    def _unwrap(self, draft: str) -> str | None:
        return answer_so_far(draft)


class GuidedAgent(JsonAgent):
    """For a very small model. One call chooses a tool, and another talks. Tasks use JSON mode."""

    def warm(self) -> None:
        """Have the model read all that the next prompt starts with, outside any budget or trace."""
        turn, main = self._turn, self._models.main
        system, messages = self._chat_prompt(self.history())
        fit(turn, turn.message.text)  # It embeds the guides' requests.
        chat_model(main).invoke(
            [SystemMessage(system), *messages],
            extra_body={main.profile.reply_limit_field: 1} | _cache_key(system),
            timeout=turn.deadline.seconds_left,
        )

    def _chat_prompt(self, history: SessionHistory) -> Prompt:
        """Return a prompt with only the words of the last few turns, and none of their steps."""
        prompts = self._prompts
        room = int(SHARE_OF_THE_WINDOW * self._turn.settings.window_bytes)
        earlier = history.recent(room, with_steps=False)
        notes = _as_exchange(prompts.notes(history.summary))
        tools = self._turn.tools.allowed("model").values()
        abilities = "; ".join(filter(None, (guide_of(tool).ability for tool in tools)))
        system = f"{prompts.system()}\n\n{GUIDED.format(abilities=abilities)}"
        return system, [*notes, *earlier, *self._language_switch(earlier), prompts.request()]

    def _chat_tools(self, entries: list[Entry]) -> RunTools:
        used = next((str(e.data.get("name")) for e in last_turn(entries) if e.type == "tool"), "")
        is_asked = bool(entries and entries[-1].metadata.question)
        return GuideModel(self._turn, used, is_asked)

    def _wire_format(self) -> list[Middleware]:
        return [JsonActions() if self._turn.task_id else ShortActions()]

    def _unwrap(self, draft: str) -> str | None:
        answer = answer_so_far(draft)
        return before_a_call(draft, self._turn) if answer is None else answer

    def _language_switch(self, earlier: list[AnyMessage]) -> list[AnyMessage]:
        """Make the last answer one in the new language. An instruction alone is outweighed."""
        wanted = self._turn.language
        if not _has_changed_language(earlier, wanted):
            return []
        return [
            HumanMessage(say("switch_language", wanted), id=SWITCH_IDS[0]),
            AIMessage(say("switched_language", wanted), id=SWITCH_IDS[1]),
        ]


class GuideModel(RunTools):
    """Offers the few tools that fit each part of the message, and then asks for the answer.

    `last_tool` is the one that the turn before used. `is_asked` says that it had a question.
    """

    def __init__(self, turn: Turn, last_tool: str, is_asked: bool) -> None:
        super().__init__(turn)
        self._last_tool, self._is_asked, self._started = last_tool, is_asked, time.monotonic()
        self._fits: list[Fit] = []  # For each part of the message.
        self._part = turn  # As if its message were only the part that is being done.

    def wrap_model_call(
        self, request: ModelRequest[Turn], handler: Handler
    ) -> ModelResponse[Any] | AIMessage:
        turn, steps = self._turn, self._turn.steps
        self._fits = self._fits or [self._fit(part) for part in _parts(turn)]
        if steps and (told := self._told()):
            turn.question, turn.is_in_own_words = steps[-1].question, True
            return AIMessage(told)
        if not steps or steps[-1].ok:
            return self._ask(request, handler)
        turn.deadline = turn.deadline.capped(self._started + SECONDS_TO_RECOVER - time.monotonic())
        try:
            return self._ask(request, handler)
        except ModelError as error:
            if error.code == "timeout":
                raise TooManyCallsError from error
            raise

    def arguments(self, name: str, args: Arguments) -> Arguments:
        """Add the arguments that the message gives, and drop those that the model has invented."""
        tool = self._turn.tools.all().get(name)
        args = args | _known(self._part, tool)
        return tool.hints.check_args(self._part, args) if tool and tool.hints.check_args else args

    def _ask(self, request: ModelRequest[Turn], handler: Handler) -> ModelResponse[Any]:
        turn, steps = self._turn, self._turn.steps
        wanted = self._next()
        if wanted.tools:
            self._part = _with_text(turn, wanted.text)
            functions = [_function(self._part, tool) for tool in wanted.tools]
            if not wanted.is_sure:
                functions.append(NO_TOOL)
            lines = [CHOOSE, *map(_line, functions)]
            response = handler(self._request(request, lines, functions))
            if [call["name"] for call in getattr(response.result[0], "tool_calls", [])] != [NONE]:
                return response
            self._fits = [Fit([])]
        lines = ["" if steps else time_note(turn), turn.say("answer_briefly")]
        return handler(self._request(request, lines, []))

    def _fit(self, text: str) -> Fit:
        found = fit(self._turn, text)
        last = self._turn.tools.allowed("model").get(self._last_tool)
        if last and not last.changes and find("follow_up", text, self._turn.language):
            only_reads = found.is_sure and not found.tools[0].changes
            return found if only_reads else Fit([last], text, True)
        is_an_answer = not found.is_clear and not text.endswith(("?", "？"))
        if last and self._is_asked and is_an_answer and last not in found.tools:
            return Fit([*found.tools[: MOST_TOOLS - 1], last], text)
        return found

    def _next(self) -> Fit:
        """Return the tools for the first part that is not done. A failed one has a second try."""
        steps, parts = self._turn.steps, [each for each in self._fits if each.tools]
        done = sum(step.ok or bool(step.waits_for) for step in steps)
        if done >= len(parts) or len(steps) >= MOST_STEPS or len(steps) - done > 1:
            return Fit([])
        return replace(parts[done], is_sure=False) if steps and not steps[-1].ok else parts[done]

    def _told(self) -> str:
        """Return the tools' own words, if they are the whole answer."""
        steps = self._turn.steps
        if not steps[-1].user_text or (steps[-1].ok and self._next().tools):
            return ""
        counted = [step for step in steps if step.ok or step.user_text]
        is_whole = all(s.user_text for s in counted) and all(each.tools for each in self._fits)
        return "\n".join(step.user_text for step in counted) if is_whole or not steps[-1].ok else ""

    def _request(
        self, request: ModelRequest[Turn], lines: list[str], functions: list[dict[str, Any]]
    ) -> ModelRequest[Turn]:
        """Put all that changes at the end, so that the server has read the rest before."""
        start = [each.id for each in request.messages].index(REQUEST) + 1
        # A choice of tool has no language, and those messages would only distract from it.
        shown = [m for m in request.messages[:start] if not functions or m.id not in SWITCH_IDS]
        # Steps are told in words. After JSON in its own turns, a model answers in JSON too.
        lines = [*map(_outcome, self._turn.steps), *lines]
        # What is left is a reply that was sent back, with the reason.
        shown += [m for m in request.messages[start:] if m.type != "tool" and m.text]
        ending, content = "\n\n" + "\n".join(filter(None, lines)), shown[-1].content
        block = {"type": "text", "text": ending}
        ended = content + ending if isinstance(content, str) else [*content, block]
        profile = model_of(request).endpoint.profile
        limit = {} if profile.reply_tokens else {profile.reply_limit_field: REPLY_TOKENS}
        return request.override(
            messages=[*shown[:-1], shown[-1].model_copy(update={"content": ended})],
            tools=[{"type": "function", "function": each} for each in functions],
            model_settings={"extra_body": limit | _cache_key(request.system_prompt or "")},
        )


def _as_exchange(notes: str) -> list[AnyMessage]:
    """Return the notes as messages, which keeps the system prompt the same from turn to turn.

    With them in it, each new fact would have a local model read the tools and examples again.
    """
    return [HumanMessage(notes), AIMessage("Understood.")] if notes else []


def _has_changed_language(earlier: list[AnyMessage], wanted: detection.Language) -> bool:
    """Return whether the last answer is in another language, in which a small model would go on."""
    return bool(earlier) and detection.detect(earlier[-1].text, wanted) != wanted


def _cache_key(system: str) -> dict[str, str]:
    """Name the system prompt as one that holds nothing personal, so that a server may keep it."""
    return {"prompt_cache_key": digest(system)}


def _parts(turn: Turn) -> list[str]:
    """Split "look left and then nod", so that each request gets its own tools."""
    text = turn.message.text
    parts = [part for part in re.split(pattern("then", turn.language), text) if part.strip()]
    return parts if 1 < len(parts) <= MOST_STEPS else [text]


def _with_text(turn: Turn, text: str) -> Turn:
    part = copy.copy(turn)
    part.message = replace(turn.message, parts=(text,))
    return part


def _known(turn: Turn, tool: Tool | None) -> Arguments:
    return tool.hints.preset_args(turn) if tool and tool.hints.preset_args else {}


def _function(turn: Turn, tool: Tool) -> dict[str, Any]:
    """Return a tool as it is put to the model, without the arguments that are known already."""
    schema, guide = schema_of(tool), guide_of(tool)
    if not guide.purpose:
        purpose = cut(tool.description, PURPOSE_CHARACTERS)
        return {"name": tool.name, "description": purpose, "parameters": schema}
    shown = schema["properties"] if guide.arguments is None else guide.arguments
    known = _known(turn, tool)
    names = [name for name in shown if name not in known]
    # With null among its choices, a model writes it for each argument that it could leave out.
    properties = {name: in_short(schema["properties"][name]) for name in names}
    required = [name for name in schema.get("required", []) if name in properties]
    parameters = {"type": "object", "properties": properties, "required": required}
    return {"name": tool.name, "description": guide.purpose, "parameters": parameters}


def _line(function: dict[str, Any]) -> str:
    names = ", ".join(function["parameters"].get("properties", {}))
    return f"{function['name']}({names}): {function['description']}"


def _outcome(step: Step) -> str:
    # A search has been cut to size already, by what bears most on the question.
    result = cut(step.user_text or step.result, RESULT_CHARACTERS) if step.is_kept else step.result
    return f"(You used {step.tool}. {'Its result' if step.ok else 'It failed'}: {result})"
