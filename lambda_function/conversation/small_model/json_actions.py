"""Tool calls for models that have none: the structured-chat way, one JSON action per step.

Only what goes over the wire changes. The agent and the history see ordinary tool calls.
"""

import json
import re
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest
from langchain_core.messages import AIMessage, AnyMessage, ChatMessage, SystemMessage, ToolMessage

from lambda_function.conversation.small_model.examples import has_copied, worked_examples
from lambda_function.core.reply import is_a_repeat
from lambda_function.core.text import well_formed
from lambda_function.core.turn import Turn
from lambda_function.models import schemas
from lambda_function.models.errors import ModelError
from lambda_function.models.guard import Handler, model_of
from lambda_function.models.messages import tool_call

Function = dict[str, Any]

FINAL = "Final Answer"
FINAL_NAMES = {"final answer", "final_answer", "finalanswer", "answer", "reply", "respond"}
INSTRUCTIONS = f"""
Reply with one JSON object and nothing else.
To use a tool: {{"action": "<tool>", "action_input": {{<arguments>}}}}
To answer the user: {{"action": "{FINAL}", "action_input": "<your answer>"}}

Tools:
"""
MAX_OBJECTS_TRIED = 20


class JsonActions(AgentMiddleware[Any, Turn, Any]):
    def wrap_model_call(self, request: ModelRequest[Turn], handler: Handler) -> AIMessage:
        turn = request.runtime.context
        tools = turn.tools.allowed("model").values()
        answer = self._ask(request, handler, worked_examples(tools, in_a_task=bool(turn.task_id)))
        if has_copied(answer, tools, request.messages):
            return self._ask(request, handler, [])
        return answer

    def _ask(
        self, request: ModelRequest[Turn], handler: Handler, examples: list[AnyMessage]
    ) -> AIMessage:
        turn = request.runtime.context
        functions = [tool["function"] for tool in request.tools if isinstance(tool, dict)]
        system = "\n".join([request.system_prompt or "", INSTRUCTIONS + _describe(functions)])
        plain = request.override(
            tools=[],
            system_message=SystemMessage(system),
            messages=_as_text([*examples, *request.messages]),
        )
        actions = [
            {"action": {"const": name}, "action_input": schema}
            for name, schema in _allowed(functions, turn).items()
        ]
        # In `extra_body`, since the SDK would treat a `response_format` as its own to parse.
        schema = schemas.response_format(actions)
        bound = plain.override(model_settings={"extra_body": schema})
        endpoint = model_of(request).endpoint
        try:
            response = handler(bound if endpoint.profile.takes_schemas else plain)
        except ModelError as error:
            if error.code != "model_refused" or not endpoint.profile.takes_schemas:
                raise
            response = handler(plain)
            endpoint.learn(takes_schemas=False)
        return parse_action(response.result[0].text, functions)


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
            given = [
                {key: v for key, v in found.items() if key not in ("action", "thought")} or None
            ]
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


def _allowed(functions: list[Function], turn: Turn) -> dict[str, Any]:
    """Return the schema of each action that may come next, keeping a small model from its slips."""
    answer, tools = {FINAL: {"type": "string"}}, turn.tools.all()
    last = tools.get(turn.steps[-1].tool) if is_a_repeat(turn.steps) else None
    if is_a_repeat(turn.steps) and not (last and last.changes) and not turn.task_id:
        return answer  # It would go on reading the same until the limit.
    inputs = {
        function["name"]: schemas.closed(function["parameters"])
        for function in functions
        if not (is_sensible := tools[function["name"]].is_sensible) or is_sensible(turn)
    }
    return inputs if turn.task_id else inputs | answer  # It would end a task without working.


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
