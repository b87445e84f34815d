"""Records and jobs from an earlier or a later release."""

import json
import os

import pytest

from lambda_function.core.errors import StorageError
from lambda_function.core.records import decode
from lambda_function.features.tasks.store import Task
from tests.support import unique


def test_missing_fields_take_defaults_and_unknown_ones_are_ignored_at_any_depth():
    step = {"tool": "t", "args": {}, "result": "r", "ok": True, "cost": 3}
    stored = {"id": "1", "goal": "g", "sender": {"session_id": "s", "mood": "calm"}, "new": [1]}
    task = decode(Task, stored | {"steps": [step], "invocations": 2})
    assert (task.status, task.invocations, task.steps[0].ms) == ("running", 2, 0)


def test_a_later_format_is_refused():
    with pytest.raises(StorageError, match="later Kubifuri"):
        decode(Task, {"format": 2, "id": "1", "goal": "g", "sender": {"session_id": "s"}})


@pytest.mark.parametrize(("changes", "answered"), [({"new": 1}, True), ({"format": 2}, False)])
def test_a_job_of_a_later_release_is_answered_or_set_aside(channels, changes, answered):
    message = {"session_id": f"line:{channels.user}", "id": unique(), "text": "Hi", "parts": []}
    job = {
        "format": 1,
        "kind": "message",
        "channel": "line",
        "message": message,
        "address": {"to": channels.user},
    }
    body = json.dumps(job | changes)
    channels.sqs.send_message(QueueUrl=os.environ["QUEUE"], MessageBody=body, MessageGroupId="g")
    channels.work()
    assert channels.line.texts == ["Re: Hi"] * answered
    assert answered or channels.receive("DEAD_LETTER_QUEUE")["Body"] == body
