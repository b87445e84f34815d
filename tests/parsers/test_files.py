"""Documents, pages, pictures, saved conversations and OpenAPI documents."""

import io
import json

from hypothesis import example, given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from PIL import Image

from kubifuri import history_files
from kubifuri.errors import CommandError
from lambda_function.core import files
from lambda_function.core.clock import Deadline
from lambda_function.core.errors import BadRequestError
from lambda_function.core.html_text import text_of_html
from lambda_function.core.message import File
from lambda_function.features.documents import reading
from lambda_function.features.documents.contents import UnreadableError
from lambda_function.features.documents.readers import kinds
from lambda_function.features.plugins import openapi
from lambda_function.features.plugins.plugin import PluginError
from lambda_function.features.plugins.schemas import of_arguments
from lambda_function.language.grammar import links_in
from tests.fakes.documents import excel, pdf, word
from tests.fakes.pictures import picture
from tests.parsers.inputs import ODD, corrupted, damaged, edited, joined, runs

CALL = {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}
HISTORIES = [
    [{"role": "user", "content": "Hi"}, {"role": "assistant", "tool_calls": [CALL]}],
    {"messages": [{"type": "ai", "data": {"content": [{"type": "text", "text": "Hi"}]}}]},
    {"Item": {"History": {"L": [{"M": {"type": {"S": "ai"}, "data": {"M": {"n": {"N": "1"}}}}}]}}},
]
PET = {"$ref": "#/components/schemas/Pet"}
SCHEMAS = {
    "Pet": {
        "type": "object",
        "discriminator": {"propertyName": "kind", "mapping": {"cat": "Cat"}},
        "properties": {"kind": {"enum": ["cat"]}, "tags": {"type": "array", "maxItems": 3}},
        "required": ["kind"],
    },
    "Cat": {"allOf": [PET, {"properties": {"age": {"type": "integer", "minimum": 0}}}]},
    "Dog": {"allOf": [PET, {"required": ["kind"]}], "properties": {"kind": {"const": "dog"}}},
}
OPERATION = {
    "parameters": [{"name": "id", "in": "path", "schema": {"type": "string", "minLength": 1}}],
    "requestBody": {"content": {"application/json": {"schema": PET}}},
    "security": [{"key": []}],
}
API = {
    "openapi": "3.0.0",
    "servers": [{"url": "https://{host}/v1", "variables": {"host": {"default": "a.example"}}}],
    "paths": {"/pets/{id}": {"post": OPERATION}},
    "components": {
        "schemas": SCHEMAS,
        "securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "X-Key"}},
    },
}
ARGUMENTS = {"properties": {"pet": PET}, "components": {"schemas": SCHEMAS}}
DOCUMENTS = {"a.pdf": pdf(["Hi"]), "a.docx": word("H", "T", ["a"]), "a.xlsx": excel("S", [["a"]])}
TAGS = "p div b li td br h1 pre table tr span a".split()
UPRIGHT = Image.Exif()
UPRIGHT[0x0112], UPRIGHT[0x011A], UPRIGHT[0x010F] = 6, 72.0, "maker"


@runs(0.25)
@given(joined("猫", "猫", *ODD[:9], *(f"<{s}{tag}>" for tag in TAGS for s in ("", "/")), most=30))
@example("<b>猫" * 3_000)
@example("<p hidden>x<p>猫")
def test_a_page_loses_no_word_and_keeps_no_tag(html):
    text = text_of_html(html.encode(), "utf-8")
    assert text.count("猫") == html.count("猫") and "<" not in text


@runs(0.25)
@given(
    edited(
        "<!DOCTYPE html><meta charset=utf-8><title>T</title><![CDATA[x]]><!-- c --><p>&#65;&lt;",
        extra=["<![", "&#x", "<?", "utf-16", "idna"],
    ),
    st.sampled_from([None, "utf-8", "none", "hex", "utf-16"]),
)
@example("<![!x><p>Hi", None)
@example('<meta charset="utf-7">+2AA-', None)
def test_any_page_gives_text(html, charset):
    assert "\0" not in text_of_html(html.encode(), charset)


@runs(0.2)
@given(joined(*"()/.,*>猫を ", "https://", "a.com", "a.example/", "wiki/"))
def test_a_link_is_a_part_of_the_text_that_it_was_found_in(text):
    assert all(link and link in text for link in links_in(text))


@runs(0.2)
@given(st.lists(st.sampled_from(["", " ", "{}", "{},b", "{}\t" + "x" * 500, "{},"]), max_size=12))
def test_no_row_of_a_table_is_lost(rows):
    names = [f"r{number}." for number, row in enumerate(rows) if row.strip()]
    data = "\n".join(row.format(f"r{number}.") for number, row in enumerate(rows)).encode()
    try:
        text = "\n".join(part.whole for part in kinds.read("a.csv", data).parts)
    except UnreadableError:
        text = ""
    assert [name for name in names if name not in text] == []


@runs(0.2)
@given(corrupted("a,b\n猫,2".encode(), "a\n猫".encode("utf-16")), st.sampled_from(["csv", "txt"]))
def test_a_damaged_text_file_is_read_or_refused(data, ending):
    try:
        assert all(part.whole.strip().encode() for part in kinds.read(f"a.{ending}", data).parts)
    except UnreadableError as error:
        assert str(error) in ("encoding", "no_text", "quotes", "commas")


@runs(0.05)
@given(st.lists(joined("猫", " ", "|", "<", "&", "\n", "1", most=4), min_size=1, max_size=3))
def test_no_cell_of_a_word_or_excel_file_is_lost(cells):
    for ending, data in (("docx", word("H", "T", cells)), ("xlsx", excel("S", [["T"], cells]))):
        text = "".join(part.whole for part in kinds.read(f"a.{ending}", data).parts)
        assert text.count("猫") >= "".join(cells).count("猫")


@runs(0.01)
@given(st.one_of(st.tuples(st.just(name), corrupted(data)) for name, data in DOCUMENTS.items()))
def test_a_damaged_document_is_read_or_refused_in_our_words(file):
    try:
        parts = reading.read(File(*file), Deadline.after(60)).parts
        assert all(part.whole.strip() or part.scan for part in parts)
    except reading.DocumentError as error:
        assert file[0] in str(error)


@runs(0.3)
@given(
    corrupted(
        *(picture(kind=kind, size=(8, 6), exif=UPRIGHT) for kind in ("JPEG", "PNG", "WEBP")),
        picture(kind="GIF", size=(8, 6)),
        within=130,
    )
)
def test_a_damaged_picture_is_refused_or_becomes_a_small_jpeg(data):
    try:
        image = Image.open(io.BytesIO(files.picture(data).jpeg))
    except BadRequestError:
        return
    assert image.format == "JPEG" and max(image.size) <= files.LONGEST_SIDE


def test_a_photo_with_damaged_metadata_is_still_turned_upright():
    maker, width = b"\x01\x0f\x00\x02", b"\x01\x00\x00\x02"  # A number's tag, on a text.
    data = picture(size=(8, 6), exif=UPRIGHT).replace(maker, width)
    assert width in data and Image.open(io.BytesIO(files.picture(data).jpeg)).size == (6, 8)


@runs(0.5)
@given(damaged(*HISTORIES).map(json.dumps) | edited(*map(json.dumps, HISTORIES)))
@example("9" * 5_000)
def test_a_damaged_history_is_refused_whole_or_can_be_sent(text):
    try:
        entries = history_files.parse(text.encode(), "old.json")
    except CommandError as error:
        assert str(error).startswith("old.json")
        return
    sent = json.loads(json.dumps([*history_files.batches(entries)], allow_nan=False))
    assert [each["type"] for batch in sent for each in batch] == [each["type"] for each in entries]


@runs(0.3)
@given(damaged(API))
@example(json.loads(json.dumps(API).replace('"header"', "null")))
def test_a_damaged_api_gives_valid_tools_or_a_reason(document):
    try:
        plugin = openapi.read(document, "https://a.example/api.json")
    except PluginError:
        return
    for operation in plugin.operations:
        Draft202012Validator.check_schema(operation.schema)
        assert not operation.key_place or operation.key_place.place in ("header", "query", "cookie")


@runs(0.2)
@given(damaged(ARGUMENTS))
@example(json.loads(json.dumps(ARGUMENTS).replace('"dog"', "[]")))
@example({"properties": {"a": {"maxItems": -1}}})
def test_any_schema_of_an_mcp_tool_becomes_a_valid_one(schema):
    Draft202012Validator.check_schema(of_arguments(schema))


@runs(0.3)
@given(
    edited(
        "a: &x {b: [1, 2.5e3, no]}\nc:\n  <<: *x\n  ? d\n  : !!str |\n    e\n",
        extra=["int", "float", "bool", "timestamp", "binary", "set", "*x", "---\n"],
    )
)
@example("a: !!bool maybe")
@example("a: !!timestamp soon")
def test_damaged_yaml_is_refused_or_is_plain_json(text):
    try:
        document = openapi.parse(text.encode())
    except PluginError:
        return
    assert json.loads(json.dumps(document, allow_nan=False)) == document
