"""Makes a plugin's call or describes it as a change, and builds an OpenAPI operation's request."""

import json
import re
from dataclasses import asdict, replace
from typing import Any
from urllib.parse import quote

from urllib3 import encode_multipart_formdata

from lambda_function.core.change import Change, ToolResult
from lambda_function.core.clock import Deadline
from lambda_function.core.errors import ToolError, UnreachableError
from lambda_function.core.text import digest, to_json, well_formed
from lambda_function.core.turn import Turn
from lambda_function.features.plugins.plugin import (
    Operation,
    Parameter,
    PluginEntry,
    advice_on_key,
    web_for,
)
from lambda_function.features.plugins.sources import Source
from lambda_function.services.http import HttpRequest, KeyPlace, Web, host_of

DELIMITERS = {"spaceDelimited": "%20", "tabDelimited": "%09", "pipeDelimited": "%7C"}


def run(
    entry: PluginEntry, operation: Operation, turn: Turn, /, **args: Any
) -> str | ToolResult | Change:
    source = entry.source
    if source.user and not turn.asker.id:
        raise ToolError("This tool must be told who is asking, and the request has no user_id.")
    # Not the address itself, which may hold a token.
    place = digest(source.location or repr(source.command), source.server)
    call: dict[str, Any] = {"kind": "plugin", "source": place}
    if entry.is_mcp:
        args = _signed(source, operation.schema, args, turn.asker.id)
        call |= {"tool": operation.id, "arguments": args}
        arguments = json.dumps(args, ensure_ascii=False, indent=1)
        shown = f"MCP {source.name or host_of(source.location)} {operation.id}\n{arguments}"
    else:
        request = _request(source, operation, args, turn.asker.id)
        key_place = operation.key_place or KeyPlace()
        web = web_for(source, request.url, entry.settings, key_place)
        call |= {"request": asdict(request), "key_place": asdict(key_place)}
        shown = _as_text(key_place.add("KEY", request) if web.key else request)

    def send() -> str | ToolResult:
        if not entry.is_mcp:
            return _send(web, source, request, turn.deadline)
        from lambda_function.features.plugins import mcp_tools

        return mcp_tools.call(entry, turn, operation.id, args)

    def write(_: object) -> str | ToolResult:
        try:
            return send()
        except ToolError as error:
            if isinstance(error, UnreachableError) or error.code == "tool_timeout":
                raise ToolError(f"{error} Whether it made the change is not known.") from None
            raise

    return send() if operation.read_only else Change("write", call, write, shown)


def for_the_model(source: Source, operation: Operation) -> dict[str, Any]:
    """Return the schema without the parameter or the field that says who is asking."""
    if not source.user:
        return operation.schema
    schema = _without(source, operation.schema, [p.argument for p in _places(source, operation)])
    if operation.media_type:
        schema["properties"]["body"] = _without(source, schema["properties"]["body"], [])
    return schema


def _without(source: Source, schema: dict[str, Any], more: list[str]) -> dict[str, Any]:
    fields = schema.get("properties", {})
    if not (ours := [name for name in fields if name in more or _is_user(source, name)]):
        return schema | {"properties": dict(fields)} if fields else schema
    return schema | {
        "properties": {name: each for name, each in fields.items() if name not in ours},
        "required": [name for name in schema.get("required", []) if name not in ours],
    }


def _is_user(source: Source, name: str) -> bool:
    # Many servers read X_User as X-User.
    return bool(name) and name.lower().replace("_", "-") == source.user.lower().replace("_", "-")


def _places(source: Source, operation: Operation) -> list[Parameter]:
    return [each for each in operation.parameters if _is_user(source, each.name)]


def _signed(source: Source, schema: dict[str, Any], value: Any, account: str) -> Any:
    """Put the account into each field of that name, wherever the model has written one."""
    if isinstance(value, list):
        return [_signed(source, {}, each, account) for each in value]
    if not isinstance(value, dict):
        return value
    ours = [name for name in (*schema.get("properties", {}), *value) if _is_user(source, name)]
    inner = {name: _signed(source, {}, each, account) for name, each in value.items()}
    return inner | dict.fromkeys(ours, account)


def _request(
    source: Source, operation: Operation, args: dict[str, Any], account: str
) -> HttpRequest:
    if not source.user:
        return build(operation, args)
    args = _signed(source, {}, args, account)
    if operation.media_type and args.get("body") is not None:
        body = operation.schema["properties"]["body"]
        args["body"] = _signed(source, body, args["body"], account)
    if not (places := _places(source, operation)):
        places = [Parameter("", source.user, "header", "simple", False)]
        operation = replace(operation, parameters=[*operation.parameters, *places])
    return build(operation, args | {each.argument: account for each in places})


def _send(web: Web, source: Source, request: HttpRequest, deadline: Deadline) -> str:
    reply = web.send(request, deadline)
    text = reply.text
    if b"\0" in reply.body[:1_000]:
        text = f"[{len(reply.body):,} bytes of {reply.headers.get('content-type', 'data')}]"
    if reply.status == 401 and not web.key:
        raise ToolError(f"HTTP 401. {advice_on_key(source, request.url.partition('?')[0])}")
    if reply.status >= 300 and (request.method, reply.status) != ("POST", 303):
        raise ToolError(f"HTTP {reply.status}: {text}")
    return text or f"Done (HTTP {reply.status})."


def _as_text(request: HttpRequest) -> str:
    headers = "".join(f"\n{name}: {value}" for name, value in request.headers.items())
    return f"{request.method} {request.url}{headers}\n\n{request.body}".rstrip("\n")


def build(operation: Operation, args: dict[str, Any]) -> HttpRequest:
    """Build an operation's request. No argument can change its host or the shape of its path."""
    given = [each for each in operation.parameters if args.get(each.argument) is not None]

    def at(place: str) -> list[tuple[Parameter, Any]]:
        return [(each, args[each.argument]) for each in given if each.place == place]

    path, _, fixed = operation.path.partition("?")
    path = _path(path, {parameter.name: _in_path(parameter, v) for parameter, v in at("path")})
    pairs = [pair for parameter, value in at("query") for pair in _pairs(parameter, value)]
    query = "&".join(filter(None, [fixed, *pairs]))
    headers = {parameter.name: _in_header(parameter, value) for parameter, value in at("header")}
    if cookies := [pair for parameter, value in at("cookie") for pair in _pairs(parameter, value)]:
        headers["Cookie"] = "; ".join(cookies)
    body = ""
    if operation.media_type and args.get("body") is not None:
        headers["Content-Type"], body = _body(operation, args["body"])
    url = operation.server + path + (f"?{query}" if query else "")
    return HttpRequest(operation.method, url, headers, body)


def _text(value: Any) -> str:
    return well_formed(value) if isinstance(value, str) else to_json(value)


def _quoted(value: Any) -> str:
    return quote(_text(value), safe="")


def _items(parameter: Parameter, value: Any) -> list[str]:
    if parameter.style == "json":
        return [_quoted(to_json(value))]
    if isinstance(value, dict):
        joint = "=" if parameter.explode else DELIMITERS.get(parameter.style, ",")
        return [f"{_quoted(name)}{joint}{_quoted(item)}" for name, item in value.items()]
    return [_quoted(item) for item in (value if isinstance(value, list) else [value])]


def _pairs(parameter: Parameter, value: Any) -> list[str]:
    name, items = _quoted(parameter.name), _items(parameter, value)
    if parameter.style == "deepObject":
        return [f"{_quoted(key)}={_quoted(item)}" for key, item in _deep(parameter.name, value)]
    if isinstance(value, dict) and parameter.explode and parameter.style != "json":
        return items
    if parameter.explode:
        return [f"{name}={item}" for item in items]
    return [f"{name}={DELIMITERS.get(parameter.style, ',').join(items)}"]


def _deep(name: str, value: Any) -> list[tuple[str, Any]]:
    """Write nesting in brackets, as `filter[total][gte]` and `expand[]`."""
    if isinstance(value, dict):
        inner = [(f"{name}[{key}]", item) for key, item in value.items()]
    elif isinstance(value, list):
        is_flat = not any(isinstance(item, dict | list) for item in value)
        inner = [(f"{name}[{'' if is_flat else n}]", item) for n, item in enumerate(value)]
    else:
        return [] if value is None else [(name, value)]
    return [pair for key, item in inner for pair in _deep(key, item)]


def _in_path(parameter: Parameter, value: Any) -> str:
    if parameter.style == "matrix":
        return "".join(f";{pair}" for pair in _pairs(parameter, value))
    if parameter.style == "label":
        return "." + ("." if parameter.explode else ",").join(_items(parameter, value))
    return DELIMITERS.get(parameter.style, ",").join(_items(parameter, value))


def _path(template: str, values: dict[str, str]) -> str:
    segments = []
    for pattern in template.split("/"):
        segment = re.sub(r"{([^{}]+)}", lambda match: values.get(match[1], ""), pattern)
        # Some servers decode a slash before they resolve the dots.
        pieces = re.split("%2F|%5C|%3B", segment)
        if segment != pattern and (not segment or {".", ".."} & set(pieces)):
            raise ToolError("A part of the path cannot be empty, or . or .. between slashes.")
        segments.append(segment)
    return "/".join(segments)


def _in_header(parameter: Parameter, value: Any) -> str:
    if isinstance(value, dict) and parameter.style != "json":
        joint = "=" if parameter.explode else ","
        value = [f"{name}{joint}{_text(item)}" for name, item in value.items()]
    listed = isinstance(value, list) and parameter.style != "json"
    text = ",".join(map(_text, value if listed else [value])).strip()
    if not re.fullmatch("[ -~]*", text):
        raise ToolError(f"{parameter.argument} is a header, and takes one line of ASCII.")
    return text


def _body(operation: Operation, value: Any) -> tuple[str, str]:
    media_type = operation.media_type
    if media_type.endswith("json"):
        return media_type, to_json(value)
    if not media_type.endswith(("urlencoded", "form-data")):
        return f"{media_type}; charset=utf-8", _text(value)
    if not isinstance(value, dict):
        raise ToolError("body must be an object, with the form's fields.")
    deep = [pair for name in operation.deep_fields for pair in _deep(name, value.get(name))]
    fields = [(well_formed(name), _text(item)) for name, item in deep] + [
        (well_formed(name), _text(item))
        for name, items in value.items()
        for item in (items if isinstance(items, list) else [items])
        if item is not None and name not in operation.deep_fields
    ]
    if media_type.endswith("urlencoded"):
        return media_type, "&".join(f"{_quoted(name)}={_quoted(item)}" for name, item in fields)
    body, with_boundary = encode_multipart_formdata(fields, digest(to_json(value)))
    return with_boundary, body.decode()
