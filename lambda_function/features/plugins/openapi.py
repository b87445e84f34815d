"""Reads the operations of an OpenAPI 2.0, 3.0 or 3.1 document."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import urljoin, urlsplit

from lambda_function.core.errors import MALFORMED, ToolError
from lambda_function.features.plugins.plugin import Operation, Parameter, Plugin, PluginError
from lambda_function.features.plugins.schemas import Schema, Schemas
from lambda_function.services.web import KeyPlace, host_of

Node = dict[str, Any]

MAX_OPERATIONS = 1_000
METHODS = ("get", "head", "post", "put", "patch", "delete")
FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
MEDIA_TYPES = (r"application/([\w.+-]+\+)?json", FORM, MULTIPART, r"text/[\w.+-]+|application/xml")
# These decide where a request goes, whose it is, or how it is read. No argument may set them.
OUR_HEADERS = re.compile(
    "(?i)host|authorization|cookie|accept|content-.*|transfer-encoding|connection|upgrade|proxy-.*"
    "|forwarded|x-forwarded-.*|x-(http-)?method(-override)?|x-(original|rewrite)-url"
)
TOKEN = re.compile(r"[\w.~!#$%&'*+^`|-]+", re.ASCII)
KEY_PLACES = ("header", "query", "cookie")
STYLES_OF_2 = {"ssv": "spaceDelimited", "tsv": "tabDelimited", "pipes": "pipeDelimited"}


def read(document: Node, url: str, server: str = "") -> Plugin:
    """Read a document. `url` is where it came from, if not a file. `server` overrides its own."""
    if not document.keys() & {"openapi", "swagger"}:
        raise PluginError("It is neither a plugin manifest nor an OpenAPI document.")
    reader, operations, left_out = _Reader(document, url, server), [], []
    try:
        name, found = str((document.get("info") or {}).get("title") or ""), list(reader.found())
    except MALFORMED:
        raise PluginError("Its info or paths are not as OpenAPI has them.") from None
    for method, path, item in found[:MAX_OPERATIONS]:
        try:
            operations.append(reader.operation(method, path, item))
        except ToolError as error:
            left_out.append(f"{method.upper()} {path}: {error}")
        except MALFORMED:
            left_out.append(f"{method.upper()} {path}: It is not written as OpenAPI has it.")
    if len(found) > MAX_OPERATIONS:
        left_out.append(f"All after the first {MAX_OPERATIONS:,} operations.")
    return Plugin(name, operations, left_out)


class _Reader:
    def __init__(self, document: Node, url: str, server: str) -> None:
        self._document, self._url, self._chosen_server = document, url, server
        self._schemas = Schemas(document)
        self._is_2 = "swagger" in document

    def found(self) -> Iterator[tuple[str, str, Node]]:
        for path, raw in (self._document.get("paths") or {}).items():
            item = {} if path.startswith("x-") else self._schemas.resolve(raw)
            yield from ((method, path, item) for method in METHODS if method in item)

    def operation(self, method: str, path: str, item: Node) -> Operation:
        node = item[method]
        if not re.fullmatch(r"/[^\s\\]*", path):
            raise PluginError("Its path does not start with a slash, or has a space in it.")
        path = path.partition("#")[0]
        key_place = self._key_place(node)
        listed = [*(item.get("parameters") or []), *(node.get("parameters") or [])]
        declared = {(p["in"], p["name"]): p for p in map(self._schemas.resolve, listed)}
        for name in re.findall(r"{([^{}]+)}", path):
            declared.setdefault(("path", name), {"name": name, "in": "path"})
        media_type, body, needs_body = self._body(node, list(declared.values()))
        properties, required = ({"body": body} if media_type else {}), ["body"] * needs_body
        parameters = []
        for (place, name), raw in declared.items():
            if not _is_for_the_model(place, name, key_place):
                continue
            argument = re.sub(r"\W", "_", name, flags=re.ASCII)[:60] or "value"
            while argument in properties:
                argument += "_"
            parameter, properties[argument] = self._parameter(argument, raw)
            parameters.append(parameter)
            required += [argument] if place == "path" or raw.get("required") is True else []
        words = dict.fromkeys(filter(None, (node.get("summary"), node.get("description"))))
        return Operation(
            id=str(node.get("operationId") or f"{method} {path}"),
            description=" ".join(" ".join(words).split())[:1_000] or f"{method.upper()} {path}",
            schema={
                "type": "object",
                "properties": properties,
                "required": required,
                "additionalProperties": False,
            },
            read_only=method in ("get", "head"),
            method=method.upper(),
            server=self._chosen_server or self._server(node.get("servers") or item.get("servers")),
            path=path,
            parameters=parameters,
            media_type=media_type,
            key_place=key_place,
            deep_fields=self._deep_fields(node) if media_type == FORM else [],
        )

    def _parameter(self, argument: str, raw: Node) -> tuple[Parameter, Schema]:
        style = raw.get("style") or ("form" if raw["in"] in ("query", "cookie") else "simple")
        explode, source = raw.get("explode", style == "form"), raw.get("schema", raw)
        if self._is_2:
            style = STYLES_OF_2.get(raw.get("collectionFormat", ""), style)
            explode = raw.get("collectionFormat") == "multi"
        elif raw.get("content"):
            style, source = "json", next(iter(raw["content"].values())).get("schema")
        schema = self._schemas.expand(source)
        if raw.get("description"):
            schema["description"] = str(raw["description"])[:500]
        return Parameter(argument, raw["name"], raw["in"], str(style), bool(explode)), schema

    def _body(self, node: Node, declared: list[Node]) -> tuple[str, Schema, bool]:
        body = self._schemas.resolve(node.get("requestBody")) or self._body_of_2(node, declared)
        content = {name.partition(";")[0].strip(): v for name, v in body.get("content", {}).items()}
        content |= {"application/json": content["*/*"]} if "*/*" in content else {}
        for wanted in MEDIA_TYPES:
            for name in filter(re.compile(wanted, re.ASCII).fullmatch, content):
                schema = self._schemas.expand((content[name] or {}).get("schema"))
                schema = {"type": "string"} if wanted == MEDIA_TYPES[-1] else schema
                return name, schema, body.get("required") is True
        if content and body.get("required"):
            raise PluginError(f"Its body is {next(iter(content))}, which a model cannot write.")
        return "", {}, False

    def _deep_fields(self, node: Node) -> list[str]:
        content = self._schemas.resolve(node.get("requestBody")).get("content") or {}
        encoding = (content.get(FORM) or {}).get("encoding") or {}
        return [name for name, how in encoding.items() if how.get("style") == "deepObject"]

    def _body_of_2(self, node: Node, declared: list[Node]) -> Node:
        consumes = node.get("consumes") or self._document.get("consumes") or ["application/json"]
        for raw in declared:
            if raw["in"] == "body":
                return {"content": dict.fromkeys(consumes, raw), "required": raw.get("required")}
        if not (fields := {raw["name"]: raw for raw in declared if raw["in"] == "formData"}):
            return {}
        required = [name for name, raw in fields.items() if raw.get("required")]
        form = {"schema": {"properties": fields, "required": required}}
        media_type = MULTIPART if MULTIPART in consumes and FORM not in consumes else FORM
        return {"content": {media_type: form}, "required": bool(required)}

    def _server(self, servers: list[Node] | None) -> str:
        document = self._document
        first = (servers or document.get("servers") or [{}])[0]
        address = str(first.get("url") or "/")
        for name, variable in (first.get("variables") or {}).items():
            address = address.replace(f"{{{name}}}", str(variable["default"]))
        if self._is_2:
            schemes = document.get("schemes") or [urlsplit(self._url).scheme or "https"]
            scheme, host = "https" if "https" in schemes else schemes[0], document.get("host")
            address = (f"{scheme}://{host}" if host else "") + document.get("basePath", "/")
        address = urljoin(self._url, address)
        if "://" not in address:
            raise PluginError("The document names no server. Add #server=URL to its entry.")
        host_of(address)
        return re.split("[?#]", address)[0].rstrip("/")

    def _key_place(self, node: Node) -> KeyPlace | None:
        """Return where the key goes, for the first way to sign in that takes one fixed key."""
        document = self._document
        known = (document.get("components") or {}).get("securitySchemes")
        known = known or document.get("securityDefinitions") or {}
        ways = node.get("security", document.get("security")) or []
        names = [name for way in ways if len(way) == 1 for name in way]
        schemes = [self._schemas.resolve(known.get(name)) for name in names]
        for scheme in sorted(schemes, key=lambda scheme: scheme.get("in") == "cookie"):
            is_a_key = scheme.get("type") == "apiKey" and scheme["in"] in KEY_PLACES
            if is_a_key and TOKEN.fullmatch(scheme["name"]):
                return KeyPlace(scheme["in"], scheme["name"], "")
            if scheme.get("type") in ("http", "basic"):
                return KeyPlace(scheme=scheme.get("scheme", "basic").capitalize())
        if not ways or {} in ways:
            return None
        if names:  # OAuth takes a token that the owner has got, and so may a scheme left undefined.
            return KeyPlace()
        raise PluginError("It needs several keys at once, which is not supported.")


def _is_for_the_model(place: str, name: str, key: KeyPlace | None) -> bool:
    if key and (key.place, key.name.lower()) == (place, name.lower()):
        return False
    if place in ("header", "cookie"):
        return bool(TOKEN.fullmatch(name)) and not OUR_HEADERS.fullmatch(name)
    return place in ("path", "query")
