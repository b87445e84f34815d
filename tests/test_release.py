"""What the releases offered still works, and what they stored still opens."""

import base64
import json
import os
import shutil
import sqlite3
import zipfile
from contextlib import closing

import pytest

from lambda_function.app import App
from lambda_function.features.reminders.store import REMINDERS
from lambda_function.features.tasks.store import PROGRESS
from tests import surface
from tests.fakes import line
from tests.fakes.model import calls, completes, relay
from tests.support import ROOT, unique

RELEASE = ROOT / "tests" / "data" / "released-631c68c"
LATEST = ROOT / "tests" / "data" / "released-e211439"
OFFERED = json.loads((LATEST / "surface.json").read_text())  # With all that the first offered.
# A reminder that fell due would fire and move on, so the tests' copies have them 28 years later,
# when the calendar repeats.
LATER_SECONDS = 10_227 * 86_400
BINS_DUE, WEATHER_DUE, PLANTS_DUE = 1799791200, 1814392800, 2053807200


def test_every_setting_flag_and_parameter_is_still_there():
    names = surface.names()
    kinds = (
        "DynamoDB::Table",
        "S3::Bucket",
        "SecretsManager::Secret",
        "SQS::Queue",
        "ScheduleGroup",
    )
    holding_data = [each for each in OFFERED["names"]["resources"] if each.endswith(kinds)]
    wanted = OFFERED["names"] | {"resources": holding_data}
    gone = {kind: set(old) - set(names[kind]) for kind, old in wanted.items()}
    assert not any(gone.values()), gone


@pytest.mark.slow
def test_every_route_still_answers_with_its_fields(channels):
    fields = surface.route_fields(channels)
    gone = {route: set(old) - set(fields[route]) for route, old in OFFERED["routes"].items()}
    assert not any(gone.values()), gone


@pytest.mark.slow
def test_the_local_routes_still_answer(bench):
    with bench.serve() as (_, client):
        assert client.call("GET", "/local/state").keys() >= {"head", "spoken"}
        client.call("POST", "/local/visitor", json={"pan": 10, "tilt": 0})
        heard = client.call("POST", "/local/hear", json={"text": "Look left"})
        assert heard.items() >= {"text": "Look left", "language": "en", "sent": True}.items()


def test_every_command_is_still_there(bot):
    assert set(surface.commands(bot)) >= set(OFFERED["commands"])
    assert {bot.chat(command)["via"] for command in OFFERED["commands"]} == {"command"}


def test_every_tool_still_takes_its_arguments(channels, site):
    tools = surface.tool_arguments(channels, site)
    for name, old in OFFERED["tools"].items():
        for argument, schema in old["properties"].items():
            if "anyOf" in schema:  # That it may be null goes without saying, and still holds.
                schema = schema["anyOf"][0]
            now = tools[name]["properties"][argument]  # It may lose a limit, or gain a default.
            assert set(schema.get("enum", [])) <= set(now.get("enum", schema.get("enum", []))), name
            for key in now.keys() - {"description", *schema.keys() & {"enum"}}:
                assert schema.get(key, now[key] if key == "default" else ...) == now[key], name
        assert set(tools[name].get("required", [])) <= set(old.get("required", [])), name


@pytest.mark.slow
def test_the_first_releases_data_folder_opens_whole(bench, fake_model):
    copy_tables(RELEASE, bench.data)
    with bench.serve("--no-head") as (_, client):
        stored = json.loads((RELEASE / "messages.json").read_text())
        assert {name: list(client.messages(name)) for name in client.sessions()} == stored
        found = client.overview("facts")
        assert found["facts"] == ["home town: Sendai"]
        assert {each["text"] for each in found["reminders"]} == {"Water the plants", "東京の天気"}
        assert client.overview("line:Uowner")["facts"] == ["Likes Lapsang"]
        fake_model.script(calls("double", n=21), relay)
        assert ask(client, "long", "Double 21", user_id="aki", role="owner")["reply"] == "42"
        assert "Sendai" in fake_model.last_prompt


@pytest.mark.slow
def test_the_latest_releases_data_folder_opens_whole(bench, fake_model):
    copy_tables(LATEST, bench.data)
    shutil.copytree(LATEST / "media", bench.data / "media")
    with bench.serve("--no-head") as (_, client):
        check_what_is_listed(client)
        check_what_the_model_gets(client, fake_model)


@pytest.mark.slow
def test_the_latest_releases_backup_is_restored_whole(bench, fake_model):
    with (
        zipfile.ZipFile(LATEST / "backup.zip") as old,
        zipfile.ZipFile(bench.folder / "backup.zip", "w") as copy,
    ):
        for name in old.namelist():
            data = old.read(name)
            copy.writestr(name, postponed(data.decode()) if name == "records.jsonl" else data)
    done = bench.run("restore", "backup.zip")
    assert done.returncode == 0, done.stderr
    with bench.serve("--no-head") as (_, client):
        check_what_is_listed(client)
        check_what_the_model_gets(client, fake_model)


def postponed(text):
    for due in (BINS_DUE, WEATHER_DUE, PLANTS_DUE):
        text = text.replace(str(due), str(due + LATER_SECONDS))
    return text


def copy_tables(release, data):
    data.mkdir()
    with closing(sqlite3.connect(shutil.copy(release / "tables.sqlite", data))) as copy, copy:
        copy.create_function("postponed", 1, postponed)
        copy.execute("UPDATE items SET item = postponed(item)")


def ask(client, session_id, prompt, **fields):
    return client.call("POST", "/chat", json={"session_id": session_id, "prompt": prompt, **fields})


def check_what_is_listed(client):
    stored = json.loads((LATEST / "messages.json").read_text())
    assert {name: list(client.messages(name)) for name in client.sessions()} == stored

    facts = {
        "default": ["name: Petra"],
        "facts": ["home town: Sendai"],
        "line:Uowner": ["Likes Lapsang"],
        "line:Umember": ["Plays the oboe"],
        "line:Gclub": ["The club meets in Otaru"],
    }
    found = {name: client.overview(name) for name in facts}
    assert {name: each["facts"] for name, each in found.items()} == facts
    [past] = found["default"]["past_facts"]
    assert past.startswith("name: Old Name (2026-12-")

    assert {
        (name, each["text"], each["cron"], each["timezone"], each["due"] - LATER_SECONDS)
        for name in facts
        for each in found[name]["reminders"]
    } == {
        ("default", "Bins", "0 7 * * 3#2", "Asia/Tokyo", BINS_DUE),
        ("facts", "東京の天気", "0 7 1 7 *", "Asia/Tokyo", WEATHER_DUE),
        ("facts", "Water the plants", "", "Asia/Tokyo", PLANTS_DUE),
    }

    assert "boiler.md" in [each["name"] for each in found["default"]["documents"]]
    assert {d["name"]: (d["shared"], client.document(d["id"])) for d in client.documents()} == {
        "boiler.md": (False, b"The boiler reset code is Petrel."),
        "faq.csv": (True, b"item,price\nyuzu,317\n"),
    }

    pictures = list(LATEST.glob("media/pictures/*/*"))
    assert len(pictures) == 2
    for file in pictures:
        query = {"session_id": "default", "name": file.name}
        picture = client.call("GET", "/console/picture", params=query)
        assert base64.b64decode(picture["base64"]) == file.read_bytes()


def check_what_the_model_gets(client, model):
    def result(session_id, tool, arguments, **fields):
        model.script(calls(tool, **arguments), relay)
        return ask(client, session_id, "Use a tool", **fields)["steps"][-1]["result"]

    assert "Petrel" in result("default", "search_documents", {"query": "boiler reset code"})
    assert "You are Mochi." in model.last_prompt and "name: Petra" in model.last_prompt

    aki = {"user_id": "aki", "role": "owner"}
    assert "317" in result("long", "search_documents", {"query": "yuzu price"}, **aki)
    assert "Sendai" in model.last_prompt and "Mochi" not in model.last_prompt
    assert "きなこ" in result("long", "recall", {"query": "猫の名前"}, **aki)
    assert result("long", "double", {"n": 21}, **aki) == "42"

    ask(client, "linked", "What do I play?", user_id="mem")  # It was told on LINE.
    assert "Plays the oboe" in model.last_prompt


def test_a_schedule_that_a_release_has_made_still_rings(channels, bot):
    channels.make_owner()
    channels.deliver(line.signed(line.event("Remind me in 2 hours to stretch", channels.user)))
    [reminder] = REMINDERS.of(App().storage).all()
    session = f"line:{channels.user}"
    message = {"session_id": session, "id": f"{reminder.id}@{reminder.due}", "redeliverable": True}
    address = {"to": channels.user, "reminder": reminder.sk, "due": str(reminder.due)}
    job = {"format": 1, "channel": "line", "kind": "reminder", "pictures": []}
    channels.sqs.send_message(
        QueueUrl=os.environ["QUEUE"],
        MessageBody=json.dumps(job | {"message": message, "address": address}),
        MessageGroupId=unique(),
        MessageDeduplicationId=unique(),
    )
    channels.work()
    assert channels.line.texts[-1] == "⏰ stretch"


def test_a_task_that_was_under_way_at_an_upgrade_is_ended_with_a_word(channels, bot):
    bot.ask("/task Sum")
    PROGRESS.of(App().storage, bot.session).clear()
    channels.work()
    assert bot.inbox()[-1].startswith("❌")
    bot.model.script(calls("run_python", code="6 * 7"), completes)
    bot.ask("/task Sum again")
    channels.work()
    assert bot.inbox()[-1].startswith("✅")
