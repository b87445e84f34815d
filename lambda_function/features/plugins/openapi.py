"""From an address or a file to the operations of its OpenAPI 2.0, 3.0 or 3.1 document."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

import yaml

from device.text import decode
from lambda_function.core.clock import Deadline
from lambda_function.core.errors import MALFORMED, BadRequestError, ToolError
from lambda_function.core.settings import Settings
from lambda_function.core.text import MAX_JSON_DEPTH, from_json
from lambda_function.features.plugins.plugin import (
    MAX_OPERATIONS,
    Operation,
    Parameter,
    Plugin,
    PluginEntry,
    PluginError,
    web_for,
)
from lambda_function.features.plugins.schemas import Schema, Schemas
from lambda_function.features.plugins.sources import Source
from lambda_function.services.http import HttpRequest, KeyPlace, host_of

MANIFEST = "/.well-known/ai-plugin.json"

MAX_BYTES = 5_000_000
MAX_EXPANDED = 10_000_000  # Characters, once aliases are written out.
NODE_CHARACTERS = 10

Node = dict[str, Any]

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


def discover(entry: PluginEntry, deadline: Deadline) -> Plugin:
    """Return the plugin at an entry's address or in its file, by way of a manifest if need be."""
    try:
        return _openapi(entry.source, entry.settings, deadline)
    except MALFORMED:
        raise PluginError("What it sent is not in the form that its standard has.") from None


def _openapi(source: Source, settings: Settings, deadline: Deadline) -> Plugin:
    def get(url: str) -> dict[str, Any]:
        reply = web_for(source, url, settings).send(HttpRequest("GET", url), deadline)
        if reply.status != 200:
            raise PluginError(f"{urlsplit(url).path} gave HTTP {reply.status}.")
        return parse(reply.body)

    url = "" if source.is_file else source.location
    if url and urlsplit(url).path in ("", "/"):
        url = urljoin(url, MANIFEST)
    try:
        document = get(url) if url else _read_file(source.location)
    except PluginError:
        if not url or "." in urlsplit(url).path or "?" in url:
            raise
        document = get(url := url.rstrip("/") + MANIFEST)  # A site under a path.
    if "api" not in document or document.keys() & {"openapi", "swagger"}:
        return read(document, url, source.server)

    auth = document.get("auth") or {}
    spec_url = urljoin(url, document["api"]["url"])
    if source.is_file and "://" not in spec_url:
        plugin = read(_read_file(Path(source.location).parent / spec_url), "", source.server)
    else:
        plugin = read(get(spec_url), spec_url, source.server)
    operations = plugin.operations
    if auth.get("type") in ("user_http", "service_http", "oauth"):
        place = KeyPlace(scheme="Basic" if auth.get("authorization_type") == "basic" else "Bearer")
        operations = [replace(each, key_place=each.key_place or place) for each in operations]
    name = str(document.get("name_for_model") or plugin.name)
    return replace(plugin, name=name, operations=operations)


def _read_file(path: str | Path) -> dict[str, Any]:
    try:
        with Path(path).expanduser().open("rb") as file:
            return parse(file.read(MAX_BYTES + 1))
    except OSError as error:
        hint = "An address must start with http:// or https://."
        raise PluginError(f"The file cannot be read: {error.strerror}. {hint}") from None


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Reads only JSON's types, as OpenAPI asks: `no`, `12:30` and `2024-01-01` are strings."""


_Loader.yaml_implicit_resolvers = {}
for _tag, _pattern in {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "-?(0|[1-9][0-9]{0,30})",
    "float": r"-?[0-9]+\.[0-9]+([eE][-+]?[0-9]{1,2})?|-?[0-9]+[eE][-+]?[0-9]{1,2}",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$"), None)


def parse(raw: bytes) -> dict[str, Any]:
    """Read a JSON or YAML document from a stranger, within limits."""
    if len(raw) > MAX_BYTES:
        raise PluginError("It is larger than 5 MB.")
    try:
        text = decode(raw)
        document = from_json(text, "It") if text.lstrip().startswith("{") else _from_yaml(text)
    except UnicodeError:
        raise PluginError("It is not UTF-8 text. Save it as UTF-8.") from None
    except BadRequestError as error:
        raise PluginError(str(error)) from None
    if not isinstance(document, dict):
        raise PluginError("It is neither a plugin manifest nor an OpenAPI document.")
    return document


def _from_yaml(text: str) -> Any:
    try:
        _check_size(text)
        return from_json(json.dumps(yaml.load(text, _Loader), default=str), "It")
    except (yaml.YAMLError, RecursionError, *MALFORMED) as error:
        mark = getattr(error, "problem_mark", None)
        place = f" (line {mark.line + 1})" if mark else ""
        raise PluginError(f"It is neither valid JSON nor valid YAML{place}.") from None


def _check_size(text: str) -> None:
    """Check the size from the events alone, as building too deep a document crashes the parser."""
    total, sizes = 0, {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
            total += NODE_CHARACTERS
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = total - start
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + NODE_CHARACTERS
            total += sizes[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            total += sizes.get(event.anchor, MAX_EXPANDED)  # Unknown: it contains itself.
        if len(opened) > MAX_JSON_DEPTH:
            raise PluginError("It is nested too deeply.")
        if total > MAX_EXPANDED:
            raise PluginError("It is too large once its YAML aliases are written out.")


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
        properties = {"body": body} if media_type else {}
        required = ["body"] if needs_body else []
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
