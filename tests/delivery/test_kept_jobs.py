import time
from contextlib import closing

import pytest

from kubifuri.stack.cloud import Cloud


@pytest.mark.slow
def test_a_job_that_outlasts_the_local_stack_comes_as_a_second_attempt(tmp_path):
    """Only then does the worker look in Slack for what it may have sent."""
    counts = []
    for _ in range(3):
        with closing(Cloud(tmp_path)) as cloud:
            cloud.deploy()
            sqs, queue = cloud.client("sqs"), {"QueueUrl": cloud.function_environment()["QUEUE"]}
            if not counts:
                sqs.send_message(**queue, MessageBody="job", MessageGroupId="chat")
            [job] = sqs.receive_message(**queue, MessageSystemAttributeNames=["All"])["Messages"]
            counts.append(job["Attributes"]["ApproximateReceiveCount"])
    assert counts == ["1", "2", "2"]


@pytest.mark.slow
def test_a_kept_job_waits_for_the_worker_however_slow_the_start(tmp_path, monkeypatch):
    """The emulator looks into a function's queue each second, and would hide what it took."""
    with closing(Cloud(tmp_path)) as cloud:
        cloud.deploy()
        queue = {"QueueUrl": cloud.function_environment()["QUEUE"]}
        cloud.client("sqs").send_message(**queue, MessageBody="job", MessageGroupId="chat")
    client = Cloud.client
    monkeypatch.setattr(Cloud, "client", lambda *given: time.sleep(1.2) or client(*given))
    with closing(Cloud(tmp_path)) as cloud:
        cloud.deploy()
        queue = {"QueueUrl": cloud.function_environment()["QUEUE"]}
        found = cloud.client("sqs").receive_message(**queue)
    assert [job["Body"] for job in found.get("Messages", [])] == ["job"]
