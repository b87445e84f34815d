"""What commit 631c68c offered still works, and what it stored still opens."""

import json
import os
import shutil
import time

import pytest

from lambda_function.core.text import digest
from tests import surface
from tests.fakes import line
from tests.fakes.model import calls, completes, relay
from tests.fakes.site import NOTES
from tests.support import ROOT, unique

RELEASE = ROOT / "tests" / "data" / "released-631c68c"
OFFERED = json.loads((RELEASE / "surface.json").read_text())


def test_every_setting_flag_parameter_and_logical_id_is_still_there():
    names = surface.names()
    gone = {kind: set(old) - set(names[kind]) for kind, old in OFFERED["names"].items()}
    assert not any(gone.values()), gone


@pytest.mark.parametrize("route", OFFERED["routes"])
def test_every_route_is_still_there(bot, route):
    assert bot.http(*route.split()).status not in (404, 405, 500)


def test_every_command_is_still_there(bot):
    assert {bot.chat(command)["via"] for command in OFFERED["commands"]} == {"command"}


def test_every_tool_still_takes_its_arguments(channels, site):
    tools = surface.tool_arguments(channels, site)
    for name, old in OFFERED["tools"].items():
        for argument, schema in old["properties"].items():
            if "anyOf" in schema:  # That it may be null goes without saying, and still holds.
                schema = schema["anyOf"][0]
            now = tools[name]["properties"][argument]  # It may lose a limit, or gain a default.
            assert all(schema.get(k, now[k] if k == "default" else ...) == now[k] for k in now), (
                name
            )
        assert set(tools[name].get("required", [])) <= set(old.get("required", [])), name


@pytest.mark.slow
def test_a_data_folder_opens_whole(bench, fake_model):
    bench.data.mkdir()
    shutil.copy(RELEASE / "tables.sqlite", bench.data)
    with bench.serve("--no-head") as (_, client):
        stored = json.loads((RELEASE / "messages.json").read_text())
        assert {name: list(client.messages(name)) for name in client.sessions()} == stored
        found = client.overview("facts")
        assert found["facts"] == ["home town: Sendai"]
        assert {each["text"] for each in found["reminders"]} == {"Water the plants", "東京の天気"}
        assert client.overview("line:Uowner")["facts"] == ["Likes Lapsang"]
        fake_model.script(calls("double", n=21), relay)
        ask = {"session_id": "long", "prompt": "Double 21", "user_id": "aki"}
        assert client.call("POST", "/chat", json=ask)["reply"] == "42"
        assert "Sendai" in fake_model.last_prompt


@pytest.fixture
def in_flight(channels, bot, site):
    """Puts back the release's approvals, tasks and reminder, and gives a way to queue its jobs."""
    spec, suffix = site.publish(NOTES), unique("")
    bot.set(PLUGINS=spec, OWNER_IDS="line:Ureleased")
    text = (RELEASE / "in-flight.json").read_text().replace("released-", f"released{suffix}-")
    stored = json.loads(
        text.replace("PLUGIN_SOURCE", digest(spec, "")).replace("PLUGIN_URL", site.url)
    )
    for item in stored["items"]:
        later = {"N": str(int(time.time()) + 600)}
        item |= dict.fromkeys(item.keys() & {"valid_until", "expires_at"}, later)
        bot.dynamodb.put_item(TableName=bot.table("StateTable"), Item=item)
    bot.session = f"released{suffix}"

    def deliver(name):
        channels.sqs.send_message(
            QueueUrl=os.environ["QUEUE"],
            MessageBody=stored["jobs"][name],
            MessageGroupId=unique(),
            MessageDeduplicationId=unique(),
        )
        channels.work()

    return deliver


def test_jobs_that_were_queued_are_done(channels, bot, in_flight):
    for name in ("line", "slack", "reminder"):
        in_flight(name)
    assert channels.line.texts == ["Re: こんにちは", "⏰ 薬を飲む"]
    assert channels.slack.texts == ["Re: [name-U1 U1] Hello"]
    in_flight("unsend")
    assert "こんにちは" not in bot.contents("line:Ureleased")
    bot.model.script(calls("run_python", code="1 + 1"), completes)
    in_flight("task")
    assert bot.inbox(f"{bot.session}-started")[-1].startswith("✅")


def test_a_pending_approval_sends_what_was_shown(bot, site, in_flight):
    assert bot.ask("/approve 9C1F13", session=f"{bot.session}-approval").startswith("Done.")
    assert [call.json for call in site.calls] == [{"text": "牛乳"}]


def test_a_task_that_was_waiting_goes_on(channels, bot, site, in_flight):
    bot.session += "-task"
    bot.ask("/approve 915121")
    bot.model.script(completes)
    channels.work()
    assert bot.inbox()[-1].startswith("✅") and "6 * 7" in bot.inbox()[-1] and len(site.calls) == 1


def test_after_a_rollback_the_release_can_read_our_jobs_and_tasks(channels, bot):
    """It refuses any field that it does not know, so we write none in these."""
    old = json.loads((RELEASE / "in-flight.json").read_text())
    old_job = json.loads(old["jobs"]["line"])
    old_tasks = [json.loads(item["json"]["S"]) for item in old["items"] if "json" in item]
    channels.make_owner()
    bot.model.script(calls("run_python", code="6 * 7"), completes)
    letters = channels.deliver(line.signed(line.event("/task Sum", channels.user)))
    assert len(letters) == 2
    for job in (json.loads(letter["Body"]) for letter in letters):
        assert job.keys() == old_job.keys() and job["format"] == 1 and "to" in job["address"]
        assert {"session_id", "text"} <= job["message"].keys() <= old_job["message"].keys()
    items = json.loads(bot.table_text("StateTable", f"session#line:{channels.user}"))
    [task] = [json.loads(item["json"]["S"]) for item in items if item["sk"]["S"] == "task#000"]
    assert task.keys() <= old_tasks[0].keys()
    assert task["sender"].keys() <= old_tasks[0]["sender"].keys()
    assert task["usage"].keys() == old_tasks[0]["usage"].keys()
    assert task["steps"][0].keys() == {"tool", "args", "result", "ok", "ms"}
