from contextlib import closing

import pytest

from workbench.stack.cloud import Cloud


@pytest.mark.slow
def test_a_job_that_outlasts_the_workbench_comes_as_a_second_attempt(tmp_path):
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
