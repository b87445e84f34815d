import json

import pytest
from langchain_core.messages import messages_from_dict, messages_to_dict

from kubifuri.errors import CommandError
from kubifuri.history_files import batches, parse
from tests.support import ROOT, entry

CALL = {
    "id": "c1",
    "type": "function",
    "function": {"name": "look", "arguments": '{"degrees": 1.5}'},
}
OPENAI = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "こんにちは\u2028"},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "done"},
    {"role": "assistant", "content": "やあ"},
]
FORMS = [
    json.dumps(OPENAI, indent=2, ensure_ascii=False),
    json.dumps({"model": "m", "messages": OPENAI}),
    "\n".join(json.dumps(message, ensure_ascii=False) for message in OPENAI) + "\n\n",
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", FORMS, ids=["list", "request", "lines"])
def test_files_as_people_save_them(form, encoding):
    messages = messages_from_dict(parse(form.replace("\n", "\r\n").encode(encoding), "f"))
    assert [message.type for message in messages] == ["system", "human", "ai", "tool", "ai"]
    assert (messages[1].content, messages[2].tool_calls[0]["args"]) == (
        "こんにちは\u2028",
        {"degrees": 1.5},
    )


@pytest.mark.parametrize(
    ("name", "count"), [("langchain-0.0.262", 6), ("langchain-community-0.4.2", 8)]
)
def test_items_of_both_langchain_generations(name, count):
    assert len(parse((ROOT / "tests" / "data" / f"{name}.json").read_bytes(), "f")) == count


@pytest.mark.parametrize(
    ("raw", "place"),
    [
        (b'[{"role": "user", "content": "a"},\n{"role": }]', "line 2, column 10"),
        (
            b'{"role": "user", "content": "a"}\n\n{"role": "user", "text": "b"}',
            r"message 2 \(from line 3",
        ),
        (b'[{"type": "human", "data": {}}]', "message 1"),
        ('["あ"]'.encode("cp932"), "not UTF-8"),
        (b"[" * 100_000, "too deeply"),
        (b"[]", "no messages"),
    ],
    ids=range(6),
)
def test_a_bad_file_names_the_place(raw, place):
    with pytest.raises(CommandError, match=place):
        parse(raw, "f")


def test_a_large_file_goes_in_requests_that_the_api_takes(bot):
    entries = [entry("human", f"{n}" + "語" * 9000) for n in range(50)]
    parts = list(batches(entries))
    assert [
        bot.http(
            "POST",
            f"{bot.path()}/messages",
            json.dumps({"messages": p}, ensure_ascii=False, separators=(",", ":")),
        ).status
        for p in parts
    ] == [200, 200]
    assert len(bot.export()) == 50


@pytest.mark.slow
def test_import_list_show_export_and_erase(bench):
    def history(*arguments):
        return bench.run("history", *arguments)

    (bench.folder / "chat.json").write_text(FORMS[0])
    (bench.folder / "bad.json").write_text(json.dumps([*OPENAI, 5]))
    with bench.serve("--no-head") as (_, client):
        assert history("import", "太郎?", "chat.json").returncode == 0
        assert "message 6" in history("import", "other", "bad.json").stderr
        assert history("list").stdout == "太郎?\n"
        assert 'look {"degrees":1.5}\n    done\nbot> やあ' in history("show", "太郎?").stdout
        history("export", "太郎?", "-o", "out.json")
        exported = json.loads((bench.folder / "out.json").read_text())
        assert messages_to_dict(messages_from_dict(exported)) == exported
        history("import", "copy", "out.json")
        assert list(client.messages("copy")) == exported
        history("erase", "太郎?")
        assert list(client.sessions()) == ["copy"]
