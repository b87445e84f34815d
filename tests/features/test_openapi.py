"""Documents become tools, and calls become the requests that the documents describe."""

import json
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
import requests
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from openapi_core import Config, OpenAPI
from openapi_core.testing import MockRequest
from werkzeug.datastructures import ImmutableMultiDict

from lambda_function.core.errors import ToolError
from lambda_function.features.plugins import openapi
from lambda_function.features.plugins.calls import build
from lambda_function.features.plugins.plugin import PluginError
from tests.fakes.model import calls, says, together
from tests.fakes.site import NOTES
from tests.support import outside_data, unique

URL = "https://example.org/spec.json"
FORMATS = {"uri": "https://example.org/a?b=c", "uuid": "123e4567-e89b-12d3-a456-426614174000"}


def only(path="/x", method="get", root=(), **operation):
    document = {"openapi": "3.0.0", "paths": {path: {method: operation}}, **dict(root)}
    [found] = openapi.read(document, URL).operations
    return found


def sample(schema):
    """A value that fits, with every optional field that is described."""
    kind = schema.get("type", "string")
    kind = kind[0] if isinstance(kind, list) else kind
    if choices := schema.get("anyOf"):
        return sample(choices[0])
    if "enum" in schema:
        return schema["enum"][0]
    if kind == "object":
        return {name: sample(part) for name, part in schema.get("properties", {}).items()}
    if kind == "array":
        cut = schema["items"].get("type") == "object" and "properties" not in schema["items"]
        return [] if cut else [sample(schema["items"])] * 2
    text = FORMATS.get(schema.get("format"), "a b&c=d"[: schema.get("maxLength", 9)])
    return {"string": text, "boolean": True}.get(kind, schema.get("minimum", 1))


def as_openapi_3(document):
    """The validator reads no 2.0. This covers what the one such document has."""
    for item in document["paths"].values():
        for operation in item.values():
            for parameter in operation.get("parameters", []):
                parameter["schema"] = {"type": parameter.pop("type")}
    return {"openapi": "3.0.0", "paths": document["paths"]}


@pytest.mark.slow
def test_every_public_spec_loads_and_each_request_is_valid(bot, site):
    files = [
        f for f in outside_data("openapi/**/*.*") if f.suffix != ".txt" and "ai-" not in f.name
    ]
    bot.set(PLUGIN_KEYS=f"{site.host}=key-0123456789", MAX_TOOLS=100)
    checked = 0
    for file in files:
        bot.set(PLUGINS=f"{file}#trust&server={site.url}/api")
        [report] = bot.http("GET", "/plugins")["plugins"]
        document = yaml.safe_load(file.read_text())
        expected = [
            m for item in document.get("paths", {}).values() for m in item if m in openapi.METHODS
        ]
        assert (len(report["tools"]), report["notes"]) == (len(expected), []), file.name
        if not expected:
            assert file.name == "v3.1-webhook-example.yaml"  # It has webhooks alone.
            continue
        document = as_openapi_3(document) if "swagger" in document else document
        document["servers"] = [{"url": f"{site.url}/api"}]
        validator = OpenAPI.from_dict(document, Config(spec_validator_cls=None))
        offered, site.requests = bot.offered(), []
        names = [tool["name"] for tool in report["tools"]]
        wanted = [calls(name, **sample(offered[name]["parameters"])) for name in names]
        bot.model.script(together(*wanted), says("Done."))
        steps = bot.chat("Call them all", session=unique())["steps"]
        assert [step["result"] for step in steps if not step["ok"]] == []
        assert len(site.calls) == len(names)
        for call in site.calls:
            query = ImmutableMultiDict(parse_qsl(urlsplit(call.target).query))
            request = MockRequest(
                site.url, call.method, call.path, args=query, headers=call.headers
            )
            request.body = call.body or None
            request.content_type = call.headers.get("content-type", "")
            validator.validate_request(request)
            checked += 1
    print(f"{len(files)} documents, {checked} requests")
    assert checked > 50


def test_nested_references_are_written_out_and_a_cycle_is_cut():
    schemas = {
        "Base": {"properties": {"id": {"type": "integer", "readOnly": True}}, "required": ["id"]},
        "Name": {"type": "string", "nullable": True},
        "Node": {
            "allOf": [{"$ref": "#/s/Base"}],
            "properties": {
                "name": {"$ref": "#/s/Name"},
                "children": {"type": "array", "items": {"$ref": "#/s/Node"}},
            },
        },
    }
    body = {"content": {"application/json": {"schema": {"$ref": "#/s/Node"}}}}
    schema = only(method="post", requestBody=body, root={"s": schemas}).schema
    assert schema["properties"]["body"] == {
        "type": "object",
        "properties": {
            "name": {"type": ["string", "null"]},
            "children": {"type": "array", "items": {"type": "object"}},
        },
    }


def test_references_that_multiply_are_cut_short():
    layers = {
        str(n): {"properties": {str(k): {"$ref": f"#/s/{n + 1}"} for k in range(9)}}
        for n in range(30)
    }
    body = {"content": {"application/json": {"schema": {"$ref": "#/s/0"}}}}
    assert len(json.dumps(only(requestBody=body, root={"s": layers}).schema)) < 20_000


def test_a_bare_document_gets_names_and_its_own_host():
    operation = only("/pets/{id}")
    assert (operation.id, operation.schema["required"]) == ("get /pets/{id}", ["id"])
    assert build(operation, {"id": 7}).url == "https://example.org/pets/7"


@pytest.mark.parametrize(
    ("parameter", "value", "target"),
    [
        ({}, ["a,", "b"], "/x?p=a%2C&p=b"),
        ({"explode": False}, ["a", "b"], "/x?p=a,b"),
        ({"style": "pipeDelimited"}, [1, 2], "/x?p=1%7C2"),
        ({"style": "deepObject"}, {"k": True}, "/x?p%5Bk%5D=true"),
        ({}, {"k": "東"}, "/x?k=%E6%9D%B1"),
        ({"content": {"application/json": {}}}, [1], "/x?p=%5B1%5D"),
        ({"in": "path", "style": "matrix"}, "a", "/x/;p=a"),
        ({"in": "path"}, "a/b?c#d@e", "/x/a%2Fb%3Fc%23d%40e"),
    ],
)
def test_parameter_styles(parameter, value, target):
    path = "/x/{p}" if parameter.get("in") else "/x"
    operation = only(path, parameters=[{"name": "p", "in": "query", **parameter}])
    assert build(operation, {"p": value}).url == f"https://example.org{target}"


def test_version_2_forms_bodies_and_lists():
    tags = {"name": "t", "in": "query", "type": "array", "items": {"type": "string"}}
    field = {"name": "f", "in": "formData", "type": "string", "required": True}
    body = {"name": "b", "in": "body", "schema": {"type": "integer"}}
    paths = {"/x": {"post": {"parameters": [tags, field]}, "put": {"parameters": [body]}}}
    document = {"swagger": "2.0", "host": "api.example.org", "basePath": "/v1", "paths": paths}
    post, put = openapi.read(document, URL).operations
    request = build(post, {"t": ["a", "b"], "body": {"f": "1&2"}})
    assert (request.url, request.body) == ("https://api.example.org/v1/x?t=a,b", "f=1%262")
    assert build(put, {"body": 5}).body == "5"


def test_arguments_cannot_set_our_headers_or_add_lines():
    names = ["Host", "Authorization", "X-HTTP-Method-Override", "X-Note"]
    operation = only(parameters=[{"name": name, "in": "header"} for name in names])
    assert list(operation.schema["properties"]) == ["X_Note"]
    with pytest.raises(ToolError, match="one line"):
        build(operation, {"X_Note": "a\r\nHost: elsewhere"})


@given(st.lists(st.text("./\\%2eE?#@:;a é\n", max_size=5), min_size=2, max_size=2))
def test_no_argument_changes_the_host_or_the_shape_of_the_path(values):
    try:
        request = build(only("/a/{p}{q}/z"), dict(zip("pq", values, strict=True)))
    except ToolError:
        return
    url = urlsplit(requests.Request("GET", request.url).prepare().url)
    _, first, middle, last = url.path.split("/")
    assert (url.netloc, first, last, url.query, url.fragment) == ("example.org", "a", "z", "", "")
    assert middle


WORDS = st.sampled_from(
    "type object array items properties required $ref #/paths allOf oneOf enum name in query path "
    "parameters schema requestBody content application/json servers url security minLength "
    "additionalProperties nullable minimum description".split()
)
NODES = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 2) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
)


@settings(max_examples=150)
@given(NODES, NODES)
def test_any_document_gives_valid_tools_or_a_reason(operation, schema):
    with_body = {"requestBody": {"content": {"application/json": {"schema": schema}}}}
    paths = {"/a": {"get": operation, "post": with_body}}
    plugin = openapi.read({"openapi": "3.1.0", "paths": paths}, URL)
    assert len(plugin.operations) + len(plugin.left_out) == 2
    for found in plugin.operations:
        Draft202012Validator.check_schema(found.schema)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ['\r\n{"a": ["no", "東"]}', "a:\r\n  - no\r\n  - 東\r\n"])
def test_documents_as_windows_saves_them(text, encoding):
    assert openapi.parse(text.encode(encoding)) == {"a": ["no", "東"]}


def test_yaml_keeps_to_the_types_of_json():
    text = b"200: &a {v: [on, 12:30, 2024-01-01, 010, 1.5, true, ~]}\nb: {<<: *a}"
    values = {"v": ["on", "12:30", "2024-01-01", "010", 1.5, True, None]}
    assert openapi.parse(text) == {"200": values, "b": values}


@pytest.mark.parametrize("raw", [b"<html>", b"a: [", b"a: &a [*a]", b"a: !!python/name:os.system"])
def test_what_is_not_a_document_is_refused(raw):
    with pytest.raises(PluginError):
        openapi.parse(raw)


def test_deep_objects_and_lists_are_written_in_brackets(bot, site):
    deep = {"in": "query", "style": "deepObject", "explode": True, "schema": {}}
    piped = {"name": "rgb", "in": "query", "style": "pipeDelimited", "schema": {}}
    form = {"schema": {"type": "object"}, "encoding": {"items": {"style": "deepObject"}}}
    operation = {
        "operationId": "find",
        "parameters": [deep | {"name": "filter"}, deep | {"name": "expand"}, piped],
        "requestBody": {"content": {"application/x-www-form-urlencoded": form}},
    }
    bot.set(PLUGINS=site.publish({"/orders": {"post": operation}}) + "#trust")
    given = {"filter": {"status": "open", "total": {"gte": 500}}, "expand": ["buyer", "items"]}
    bot.use("demo_find", **given, rgb={"r": 1, "g": 2}, body={"items": [{"id": "a"}], "n": 1})
    assert unquote(site.calls[0].target).partition("?")[2] == (
        "filter[status]=open&filter[total][gte]=500&expand[]=buyer&expand[]=items&rgb=r|1|g|2"
    )
    assert unquote(site.calls[0].body.decode()) == "items[0][id]=a&n=1"


@pytest.mark.parametrize("schemes", [{}, {"ApiToken": {"type": "oauth2", "flows": {}}}])
def test_the_key_is_a_bearer_token_for_oauth_or_a_scheme_that_is_not_defined(bot, site, schemes):
    more = {"security": [{"ApiToken": []}], "components": {"securitySchemes": schemes}}
    bot.set(PLUGINS=site.publish(NOTES, **more), PLUGIN_KEYS=f"{site.host}=key-0123456789")
    assert bot.use("demo_read")["ok"]
    assert site.calls[0].headers["authorization"] == "Bearer key-0123456789"


@pytest.mark.parametrize("is_listed", [True, False])
def test_a_discriminator_ties_each_kind_to_its_value(bot, site, is_listed):
    def ref(name):
        return {"$ref": f"#/components/schemas/{name}"}

    def kind(field):
        return {
            "allOf": [ref("Pet"), {"properties": {field: {"type": "integer"}}, "required": [field]}]
        }

    tag = {"propertyName": "kind", "mapping": {"cat": "Cat"}}
    pet = {"properties": {"kind": {"type": "string"}}, "discriminator": tag}
    body = {"oneOf": [ref("Cat"), ref("Dog")], "discriminator": tag} if is_listed else ref("Pet")
    add = {"operationId": "add", "requestBody": {"content": {"application/json": {"schema": body}}}}
    schemas = {"Pet": pet, "Cat": kind("lives"), "Dog": kind("tricks")}
    bot.set(PLUGINS=site.publish({"/": {"post": add}}, components={"schemas": schemas}) + "#trust")
    bodies = [
        {"kind": "cat", "lives": 9},
        {"kind": "Dog", "tricks": 1},
        {"kind": "cat", "tricks": 1},
    ]
    assert [bot.use("demo_add", body=each)["ok"] for each in bodies] == [True, True, False]
