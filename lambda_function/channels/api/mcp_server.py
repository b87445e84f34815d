"""An MCP server with no standing connection: each POST has one request, and gets its answer."""

import base64
from typing import Any

from lambda_function.channels.api.ids import sender_for
from lambda_function.conversation.turn import keep_reply
from lambda_function.core import version
from lambda_function.core.clock import REQUEST_SECONDS
from lambda_function.core.component import Component, route
from lambda_function.core.gateway import Request, Response, respond
from lambda_function.core.reply import Reply, SentFile
from lambda_function.core.schemas import schema_of
from lambda_function.core.text import as_code, to_json
from lambda_function.core.turn import Tool, Turn

VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26")  # Those that begin with a handshake.
# An agent has its own memory, search and sandbox. The owner's tools and the robot's are added.
OFFERED = {
    *("look", "turn_pan_tilt", "gesture", "speak", "take_photo", "follow_face"),
    *("edit_list", "show_list", "add_event", "change_event", "agenda", "get_date_time"),
    *("set_reminder", "change_reminder", "list_reminders", "cancel_reminder"),
    *("search_documents", "read_document", "query_table"),
}
INVALID_REQUEST, NO_METHOD, INVALID_PARAMS = -32600, -32601, -32602


class RpcError(Exception):
    pass


class McpServer(Component):
    @route("POST /mcp", for_any_token=True, takes="jsonrpc method id? params?")
    def _post(self, request: Request) -> Response:
        """Answer one request of the Model Context Protocol."""
        fields = request.json_object()
        if "id" not in fields or "method" not in fields:  # A notification needs no answer.
            return respond({}, 202) | {"body": ""}
        answer: dict[str, Any] = {"jsonrpc": "2.0", "id": fields["id"]}
        try:
            if not isinstance(params := fields.get("params") or {}, dict):
                raise RpcError(INVALID_REQUEST, "params must be an object.")
            answer["result"] = self._result(request, fields["method"], params)
        except RpcError as error:
            answer["error"] = dict(zip(("code", "message"), error.args, strict=True))
        return respond(answer)

    def _result(self, request: Request, method: object, params: dict[str, Any]) -> dict[str, Any]:
        match method:
            case "initialize":
                wanted = params.get("protocolVersion")
                return {
                    "protocolVersion": wanted if wanted in VERSIONS else VERSIONS[0],
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": "kubifuri", "version": version.VERSION},
                }
            case "ping":
                return {}
            case "tools/list":
                return {"tools": [*map(_described, _tools(self._turn(request, "")).values())]}
            case "tools/call":
                name, args = params.get("name"), params.get("arguments") or {}
                turn = self._turn(request, f"{name} {to_json(args)}")
                if not isinstance(args, dict) or str(name) not in _tools(turn):
                    raise RpcError(INVALID_PARAMS, "There is no such tool for this token.")
                return _call(turn, str(name), args)
        raise RpcError(NO_METHOD, "There is no such method.")

    def _turn(self, request: Request, text: str) -> Turn:
        sender = sender_for(request.caller, "mcp", None, as_the_console=True)
        message = self.bot.api.message(sender, text, self.bot.attempt, redeliverable=False)
        return self.bot.new_turn(message, self.bot.deadline(REQUEST_SECONDS))


def _tools(turn: Turn) -> dict[str, Tool]:
    allowed = turn.tools.allowed("model").items()
    return {name: tool for name, tool in allowed if name in OFFERED or tool.is_dynamic}


def _described(tool: Tool) -> dict[str, Any]:
    hints = {"readOnlyHint": not tool.changes and not tool.needs_consent}
    about = {"name": tool.name, "description": tool.description}
    return about | {"inputSchema": schema_of(tool), "annotations": hints}


def _call(turn: Turn, name: str, args: dict[str, Any]) -> dict[str, Any]:
    """A change is kept in the conversation `mcp`, where an owner sees it, and can approve it."""
    step = turn.tools.execute(name, args, "model")
    notices = [each.notice(turn.language) for each in turn.tools.waiting.values()]
    if not _described(turn.tools.all()[name])["annotations"]["readOnlyHint"]:
        told = (
            "\n\n".join(notices) or step.user_text or step.change or as_code(step.as_kept().result)
        )
        keep_reply(turn.bot, turn.message, Reply(told, "reflex", [step], has_foreign_words=True))
    content: list[dict[str, Any]] = [{"type": "text", "text": step.result}]
    made = [*(("photo.jpg", e.jpeg) for e in turn.photos), *((e.name, e.data) for e in turn.files)]
    for file, data in made:
        encoded = base64.b64encode(data).decode()
        if kind := SentFile("", file).picture_type:
            content.append({"type": "image", "mimeType": kind, "data": encoded})
        else:
            content.append(
                {"type": "resource", "resource": {"uri": f"file:///{file}", "blob": encoded}}
            )
    return {"content": content, "isError": not step.ok}
