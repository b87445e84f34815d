"""Records and jobs from an earlier or a later release."""

import json
import os

import pytest

from lambda_function.core.errors import StorageError
from lambda_function.core.records import decode, encode
from lambda_function.features.tasks.store import Task
from tests.features.test_reminders import fire, schedules, set_on_line
from tests.support import unique


def test_missing_fields_take_defaults_and_unknown_ones_are_kept_at_any_depth():
    step = {"tool": "t", "args": {}, "result": "r", "ok": True, "cost": 3}
    stored = {"id": "1", "goal": "g", "sender": {"session_id": "s", "mood": "calm"}, "new": [1]}
    task = decode(Task, stored | {"steps": [step], "legs": 2})
    assert (task.status, task.invocations, task.steps[0].ms) == ("running", 2, 0)
    again = encode(task)
    assert (again["new"], again["sender"]["mood"], again["steps"][0]["cost"]) == ([1], "calm", 3)


def test_a_later_format_is_refused():
    with pytest.raises(StorageError, match="later Kubifuri"):
        decode(Task, {"format": 2, "id": "1", "goal": "g", "sender": {"session_id": "s"}})


@pytest.mark.parametrize(("changes", "answered"), [({"new": 1}, True), ({"format": 2}, False)])
def test_a_job_of_a_later_release_is_answered_or_set_aside(channels, changes, answered):
    message = {"session_id": f"line:{channels.user}", "id": unique(), "text": "Hi", "parts": []}
    job = {"format": 1, "channel": "line", "message": message, "address": {"to": channels.user}}
    body = json.dumps(job | changes)
    channels.sqs.send_message(QueueUrl=os.environ["QUEUE"], MessageBody=body, MessageGroupId="g")
    channels.work()
    assert channels.line.texts == ["Re: Hi"] * answered
    assert answered or channels.receive("DEAD_LETTER_QUEUE")["Body"] == body


def test_a_reminder_that_is_written_back_keeps_what_a_later_release_added(channels, bot):
    set_on_line(channels, text=(text := unique()), when="0 7 * * *")

    def stored():
        items = json.loads(bot.table_text("StateTable", "reminders"))
        return next(item for item in items if item["text"]["S"] == text)

    bot.dynamodb.put_item(TableName=bot.table("StateTable"), Item=stored() | {"snooze": {"N": "5"}})
    fire(channels, schedules(bot, channels.user)[0])
    assert stored()["snooze"] == {"N": "5"} and stored()["last"] != {"N": "0"}
