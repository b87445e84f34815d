"""What Lambda and API Gateway do to a function that runs for years."""

import json
import sys
import threading
import time
from types import SimpleNamespace

import pytest
from cfnlint.decode import cfn_yaml

from lambda_function import handler
from lambda_function.core.clock import Deadline
from lambda_function.core.settings import environment
from lambda_function.services import clients
from lambda_function.services.http import fetch
from lambda_function.workshop.orders import Workshop
from tests.fakes.model import says
from tests.fakes.server import FakeServer, Reply
from tests.support import ALL_SCHEDULES, ROOT, http_event

TEMPLATE = cfn_yaml.load(ROOT / "template.yaml")
RESOURCES = TEMPLATE["Resources"]
CONTEXT = SimpleNamespace(get_remaining_time_in_millis=lambda: 29_000)


def daily_event(function):
    event = RESOURCES[function]["Properties"]["Events"]["Daily"]
    assert event["Properties"]["Schedule"] == "rate(1 day)"
    return json.loads(event["Properties"]["Input"])


@pytest.mark.parametrize("function", ["ChatFunction", "WebhookFunction"])
def test_each_http_function_is_called_daily_with_an_event_that_it_answers(channels, function):
    assert channels.as_function(function, daily_event(function))["statusCode"] == 200


@pytest.mark.slow
def test_the_daily_upkeep_makes_a_lost_schedule_again(channels, bot):
    scheduler, group = bot.aws.cloud.client("scheduler"), environment()["SCHEDULE_GROUP"]

    def names():
        return {
            each["Name"]
            for each in scheduler.list_schedules(GroupName=group, MaxResults=ALL_SCHEDULES)[
                "Schedules"
            ]
        }

    before = names()
    bot.ask("Remind me in 5 hours to stretch")
    [lost] = names() - before
    scheduler.delete_schedule(Name=lost, GroupName=group)
    channels.as_function("WorkerFunction", daily_event("WorkerFunction"))
    channels.work()
    assert lost in names()


@pytest.mark.parametrize(("seconds_ago", "status"), [(1, 200), (27, 504), (86_400, 200)])
def test_the_time_that_a_cold_start_took_counts_against_the_turn(bot, seconds_ago, status):
    event = http_event("POST", "/chat", {"session_id": bot.session, "prompt": "Hello"})
    event["requestContext"]["timeEpoch"] = int(1000 * (time.time() - seconds_ago))
    bot.model.script(says("In time."))
    assert bot.send(event, CONTEXT).status == status
    assert len(bot.export()) == (2 if status == 200 else 0)


def test_a_connection_that_has_been_idle_is_not_used_again(monkeypatch):
    class Server(FakeServer):
        def answer(self, request):
            return Reply({"thread": str(threading.current_thread())})  # One for each connection.

    def connection():
        return fetch("GET", server.url, service="It", deadline=Deadline.after(10)).text

    with Server() as server:
        assert (first := connection()) == connection()
        later = time.time() + clients.IDLE_SECONDS + 1
        monkeypatch.setattr(clients, "time", SimpleNamespace(time=lambda: later))
        assert first != connection() == connection()


def test_the_workshops_child_finds_the_base_images_libraries(tmp_path, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", "/var/lang/lib:/lib64")
    order = {"seconds": 10, "pins": [], "command": "echo $LD_LIBRARY_PATH $AWS_ACCESS_KEY_ID"}
    assert (
        Workshop(tmp_path, sys.executable, []).carry_out(order)["output"] == "/var/lang/lib:/lib64"
    )


def test_both_queues_cap_the_worker():
    events = RESOURCES["WorkerFunction"]["Properties"]["Events"].values()
    caps = [
        e["Properties"]["ScalingConfig"]["MaximumConcurrency"] for e in events if e["Type"] == "SQS"
    ]
    assert caps == [{"Ref": "WorkerConcurrency"}, 2]


def test_the_dashboard_is_json_and_shows_every_alarm_and_each_alarm_is_mailed():
    alarms = {n: r for n, r in RESOURCES.items() if r["Type"] == "AWS::CloudWatch::Alarm"}
    board = json.loads(RESOURCES["Dashboard"]["Properties"]["DashboardBody"]["Fn::Sub"])
    assert set(board["widgets"][0]["properties"]["alarms"]) == {f"${{{n}.Arn}}" for n in alarms}
    assert all(
        each["Properties"]["AlarmActions"] == [{"Ref": "Alarms"}] for each in alarms.values()
    )
    watched = alarms["RuleAlarm"]["Properties"]
    rules = [r for r in RESOURCES.values() if r["Type"] == "AWS::IoT::TopicRule"]
    sent = [r["Properties"]["TopicRulePayload"]["ErrorAction"]["CloudwatchMetric"] for r in rules]
    assert [(e["MetricNamespace"], e["MetricName"]) for e in sent] == [
        (watched["Namespace"], watched["MetricName"])
    ] * 2


def test_the_cost_table_counts_the_templates_alarms_and_adds_up():
    page = (ROOT / "docs" / "costs.md").read_text()
    rows = [[cell.strip(" *") for cell in line.split("|")[1:-1]] for line in page.splitlines()]
    rows = {row[0]: row for row in rows if len(row) == 6}
    alarms = sum(each["Type"] == "AWS::CloudWatch::Alarm" for each in RESOURCES.values())
    assert rows["Alarms"][2] == str(alarms)
    parts = list(rows.values())[2 : list(rows).index("AWS in all")]
    for column in (3, 4, 5):
        total = sum(float(row[column]) for row in parts)
        assert f"{total:.2f}" == rows["AWS in all"][column]


def test_the_console_needs_no_token_and_serves_only_its_own_files(bot):
    def status(path):
        return handler(http_event("GET", path, headers={}))["statusCode"]

    assert [status(path) for path in ("/", "/console/main.js", "/console/any/main.js")] == [200] * 3
    assert {status(f"/console/{name}") for name in ("../page.py", "none.js", "a/../b.js")} == {404}
    assert status("/console/state") == status("/version") == 401
