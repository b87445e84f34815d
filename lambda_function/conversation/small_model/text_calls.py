"""Tool calls as text, for models that have no function calling.

There are two formats. A JSON action is `{"action": "tool", "action_input": {arguments}}`, and an
answer is one too. A short action is `{"tool": {arguments}}`: it has no word to spare, as a small
model writes slowly, and no way to answer, or the model would talk about a tool and not use it.

Only what goes over the wire changes. The agent and the history see ordinary tool calls.
"""

import json
import re
from collections.abc import Container, Iterable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest
from langchain_core.messages import (
    AIMessage,
    AnyMessage,
    ChatMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
)

from lambda_function.conversation.small_model.tool_selection import Example, guide_of
from lambda_function.core.reply import is_a_repeat
from lambda_function.core.text import well_formed
from lambda_function.core.turn import Tool, Turn
from lambda_function.models.chat_model import plain_schema
from lambda_function.models.guard import Handler, model_of
from lambda_function.models.messages import step_messages, tool_call
from lambda_function.models.provider_errors import ModelError

Function = dict[str, Any]  # A tool's name, description and parameters.
Form = dict[str, Any]  # An object that a reply may be: the schema of each of its properties.

FINAL = "Final Answer"
FINAL_NAMES = {"final answer", "final_answer", "finalanswer", "answer", "reply", "respond"}
INSTRUCTIONS = f"""
Reply with one JSON object and nothing else.
To use a tool: {{"action": "<tool>", "action_input": {{<arguments>}}}}
To answer the user: {{"action": "{FINAL}", "action_input": "<your answer>"}}

Tools:
"""
FIRST_EXAMPLE = Example("Hello!", [], "Hello! How can I help?")
LAST_EXAMPLES = [
    Example("I like tea.", [], "Tea is a fine choice!"),
    Example("Those were only examples. Our real conversation starts now.", [], "Understood."),
]
MAX_OBJECTS_TRIED = 20
ANSWER_SO_FAR = re.compile(
    r'"action"\s*:\s*"Final Answer"\s*,\s*"action_input"\s*:\s*"'
    r'((?:[^"\\]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*)'
)
# Having been told of JSON, a model may put a plain answer into it too.
WRAPPED = r'\{\s*"\w+"\s*:\s*("(?:[^"\\]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})+")\s*\}'
OBJECT_START = r'(?:```(?:json)?\n)?\{\s*"(?P<key>\w+)"\s*:\s*(?:"(?P<value>\w+)")?'
CALL_KEYS = ("action", "tool")


class JsonActions(AgentMiddleware[Any, Turn, Any]):
    """Teaches the format, with instructions, examples and the history in it, and reads the call."""

    def wrap_model_call(self, request: ModelRequest[Turn], handler: Handler) -> AIMessage:
        turn, functions = request.runtime.context, _functions(request)
        allowed = _allowed(functions, turn).items()
        forms = [{"action": {"const": name}, "action_input": schema} for name, schema in allowed]
        system = SystemMessage(
            f"{request.system_prompt or ''}\n{INSTRUCTIONS}{_describe(functions)}"
        )

        def ask(examples: list[AnyMessage]) -> AIMessage:
            messages = _as_text([*examples, *request.messages])
            taught = request.override(system_message=system, messages=messages, tools=[])
            return parse_action(_held_to(forms, taught, handler), functions)

        tools = turn.tools.allowed("model").values()
        answer = ask(_examples(tools, in_a_task=bool(turn.task_id)))
        return ask([]) if _has_copied(answer, tools, request.messages) else answer


class ShortActions(AgentMiddleware[Any, Turn, Any]):
    """Reads a call from the reply if tools were offered, and otherwise the answer."""

    def wrap_model_call(self, request: ModelRequest[Turn], handler: Handler) -> AIMessage:
        functions = _functions(request)
        forms = [{function["name"]: _closed(function)} for function in functions]
        text = _held_to(forms, request.override(tools=[]), handler)
        if functions:
            return parse_short_action(text, [function["name"] for function in functions])
        turn = request.runtime.context
        wrapped = re.fullmatch(WRAPPED, text)
        if wrapped and not turn.was_said("json"):
            return AIMessage(well_formed(json.loads(wrapped[1], strict=False)))
        if (words := before_a_call(text, turn)) == "":
            raise ModelError("model_no_answer")
        return AIMessage(words or text)


def before_a_call(answer: str, turn: Turn) -> str | None:
    """Return the words before a call that strayed into an answer, or None if there is no call.

    No tool was offered, so none runs, and whatever follows the call is made up.
    """
    tools = turn.tools.all()
    for match in re.finditer(OBJECT_START, answer):
        if match["key"] in CALL_KEYS or match["key"] in tools or match["value"] in tools:
            return None if turn.was_said("json") else answer[: match.start()].rstrip()
    return None


def _functions(request: ModelRequest[Turn]) -> list[Function]:
    return [tool["function"] for tool in request.tools if isinstance(tool, dict)]


def _held_to(forms: list[Form], request: ModelRequest[Turn], handler: Handler) -> str:
    """Return the model's text, which has one of the forms unless the server refuses a schema."""
    endpoint = model_of(request).endpoint
    if not forms or not endpoint.profile.takes_schemas:
        return handler(request).result[0].text
    # In `extra_body`, since the SDK would treat a `response_format` as its own to parse.
    body = request.model_settings.get("extra_body", {}) | {"response_format": _one_of(forms)}
    try:
        response = handler(request.override(model_settings={"extra_body": body}))
    except ModelError as error:
        if error.code != "model_refused":
            raise
        response = handler(request)
        endpoint.learn(takes_schemas=False)
    return response.result[0].text


def _one_of(forms: list[Form]) -> dict[str, Any]:
    choices = [
        {"type": "object", "properties": each, "required": [*each], "additionalProperties": False}
        for each in forms
    ]
    schema = {"name": "action", "schema": {"anyOf": choices}}
    return {"type": "json_schema", "json_schema": schema}


def _closed(function: Function) -> dict[str, Any]:
    """Return the schema of a tool's arguments, which allows no others."""
    return {**plain_schema(function["parameters"]), "additionalProperties": False}


def _examples(tools: Iterable[Tool], *, in_a_task: bool) -> list[AnyMessage]:
    """Return example turns, which a small model follows far better than instructions."""
    # Tools that change something come late: a small model leans towards what it saw last.
    ordered = sorted(tools, key=lambda tool: not tool.changes)[::-1]
    examples = [FIRST_EXAMPLE, *(e for t in ordered for e in guide_of(t).examples), *LAST_EXAMPLES]
    messages: list[AnyMessage] = []
    for example in examples:
        if bool(example.reply) != in_a_task:
            messages.append(HumanMessage(example.prompt))
            messages += [message for step in example.steps for message in step_messages(step)]
            messages += [AIMessage(example.reply)] if example.reply else []
    return messages


def _has_copied(answer: AIMessage, tools: Iterable[Tool], messages: list[AnyMessage]) -> bool:
    """Return whether an answer or a call has a fact that only an example has told."""
    written, real = f"{answer.text} {answer.tool_calls}", " ".join(each.text for each in messages)
    facts = (fact for tool in tools for each in guide_of(tool).examples for fact in each.made_up)
    return any(fact in written and fact not in real for fact in facts)


def _describe(functions: list[Function]) -> str:
    def argument(name: str, schema: dict[str, Any], required: list[str]) -> str:
        schema = schema.get("anyOf", [schema])[0]
        kind = "|".join(map(str, schema.get("enum", []))) or schema.get("type", "any")
        if kind in ("object", "array"):
            kind = json.dumps(schema, ensure_ascii=False)
        return f"{name}{'' if name in required else '?'}: {kind}"

    lines = []
    for function in functions:
        properties = function["parameters"]["properties"]
        required = function["parameters"].get("required", [])
        arguments = ", ".join(argument(name, s, required) for name, s in properties.items())
        lines.append(f"- {function['name']}({arguments}): {function['description']}")
    return "\n".join(lines)


def _as_text(messages: list[AnyMessage]) -> list[AnyMessage]:
    def action(name: str, value: object) -> AIMessage:
        return AIMessage(json.dumps({"action": name, "action_input": value}, ensure_ascii=False))

    calls = {c["id"]: c for m in messages if isinstance(m, AIMessage) for c in m.tool_calls}
    shown: list[AnyMessage] = []
    for message in messages:
        if isinstance(message, ToolMessage):
            call = calls[message.tool_call_id]
            shown.append(action(call["name"], call["args"]))
            # Not a `HumanMessage`, which would count as the start of a turn.
            shown.append(ChatMessage(content=f"Observation: {message.text}", role="user"))
        elif not isinstance(message, AIMessage):
            shown.append(message)
        elif not message.tool_calls:
            shown.append(action(FINAL, message.text))
    return shown


def _allowed(functions: list[Function], turn: Turn) -> dict[str, Any]:
    """Return the schema of each action that may come next, keeping a small model from its slips."""
    answer, tools = {FINAL: {"type": "string"}}, turn.tools.all()
    last = tools.get(turn.steps[-1].tool) if is_a_repeat(turn.steps) else None
    if is_a_repeat(turn.steps) and not (last and last.changes) and not turn.task_id:
        return answer  # It would go on reading the same until the limit.
    inputs = {
        function["name"]: _closed(function)
        for function in functions
        if not (is_sensible := tools[function["name"]].hints.is_sensible) or is_sensible(turn)
    }
    return inputs if turn.task_id else inputs | answer  # It would end a task without working.


def parse_action(text: str, functions: list[Function]) -> AIMessage:
    """Find the action, in a code fence or among chatter too. Text without one is the answer."""
    known = {function["name"].lower(): function for function in functions}
    decoder = json.JSONDecoder(strict=False)  # Models put raw line breaks into strings.
    for start in [match.start() for match in re.finditer("{", text)][:MAX_OBJECTS_TRIED]:
        try:
            found, _ = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            continue
        name = found.get("action") or found.get("tool") or found.get("name")
        given = [found[key] for key in ("action_input", "args", "arguments") if key in found]
        if not isinstance(name, str):
            continue
        if not given and "action" in found:  # The input stands beside the action.
            given = [{k: v for k, v in found.items() if k not in ("action", "thought")} or None]
        if name.strip().lower() in FINAL_NAMES and given:
            return _final(given[0])
        function = known.get(name.strip().lower())
        if "action_input" in found or (function and given):
            arguments = _arguments(given[0], function)
            call = tool_call(function["name"] if function else name, arguments)
            return AIMessage("", tool_calls=[call])
    return _salvage(text)


def _final(value: object) -> AIMessage:
    if isinstance(value, dict) and len(value) == 1:
        [value] = value.values()
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if value is None or not text.strip():
        raise ModelError("model_no_answer")
    return AIMessage(well_formed(text.strip()))


def _arguments(value: object, function: Function | None) -> object:
    """Return a call's arguments. A bare value, as in `"action_input": "right"`, is the first."""
    if value in (None, ""):
        return {}
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            return value
    names = list(function["parameters"]["properties"]) if function else []
    return {names[0]: value} if names and not isinstance(value, dict) else value


def _salvage(text: str) -> AIMessage:
    """Read an action that is not valid JSON: cut short, or with bare quotes in its answer."""
    broken = re.search(r"""\{\s*["']action["']\s*:\s*["']([^"']*)["']""", text)
    if not broken or "action_input" not in text:
        return AIMessage(re.sub(r"(?is)^(thought:.*?)?final answer:\s*(?=\S)", "", text))
    if broken[1].lower() not in FINAL_NAMES:
        return AIMessage("", tool_calls=[tool_call(broken[1], text)])
    answer = re.sub(r"""^["']\s*:\s*["']?""", "", text.partition("action_input")[2])
    answer = answer.rstrip("` \n").removesuffix("}").rstrip().rstrip(",").rstrip("\"'")
    return _final(answer.replace("\\n", "\n").replace('\\"', '"'))


def answer_so_far(draft: str) -> str | None:
    """Return the answer in an action that is still being written, or None for plain text."""
    if not draft.startswith(("{", "`")):
        return None
    match = ANSWER_SO_FAR.search(draft)
    return str(json.loads(f'"{match[1]}"', strict=False)) if match else ""


def parse_short_action(text: str, names: Container[str]) -> AIMessage:
    """Return the call. A server that ignores the schema may let words through, as the answer."""
    if not (start := re.search(r'\{\s*"([\w-]+)"\s*:', text)):
        return AIMessage(text)
    try:
        found, _ = json.JSONDecoder(strict=False).raw_decode(text, start.start())
    except (ValueError, RecursionError):
        raise ModelError("model_cut_off") from None  # A retry would go the same way.
    if start[1] not in names:
        raise ModelError("model_no_answer")
    return AIMessage("", tool_calls=[tool_call(start[1], found[start[1]])])
