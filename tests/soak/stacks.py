"""The two ways in which the bot runs, each with the deaths that are its own."""

import json
import os
import sqlite3
import threading
from collections import defaultdict
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import requests

from device.journal import JOURNAL_FILE, Journal
from device.protocol import Report, Status
from kubifuri.stack.cloud import Cloud, client_for
from kubifuri.stack.head import head_folder, start_head
from kubifuri.stack.poller import as_event
from tests.commands import Workbench
from tests.soak.instances import Instances
from tests.soak.services import FaultyAws
from tests.support import Aws, eventually

ROBOT = "soaker"
INSTANCES, WORKERS = 20, 13
MEMORY = "/dev/shm" if os.path.isdir("/dev/shm") else None
MESSAGES_A_LIFE = 40  # Of the local stack.


class Stack:
    """`call(event)` gives an HTTP request's status and body, or None if nothing answered."""

    def __init__(self, soak, data):
        self.soak, self.faults, self.data, self.sentences = soak, soak.faults, data, {}
        self.environment = {}
        Journal(head_folder(data)).close()
        with closing(self._journal()) as journal:  # It keeps only each command's last report.
            journal.executescript(
                "CREATE TABLE ever (report); CREATE TRIGGER copy AFTER INSERT ON commands"
                " BEGIN INSERT INTO ever VALUES (new.report); END"
            )

    def _journal(self):
        return sqlite3.connect(head_folder(self.data) / JOURNAL_FILE, timeout=60)

    def client(self, service):
        return client_for(self.environment, service)

    def completed(self):
        """Return the id of each command that the robot has carried out, as often as it did."""
        with closing(self._journal()) as journal:
            reports = [Report.decode(row[0]) for row in journal.execute("SELECT * FROM ever")]
        return [each.id for each in reports if each.status is Status.DONE]

    def has_ended(self, command_id):
        """Until a command ends, the journal has it as failed, in case the power goes."""
        with closing(self._journal()) as journal:
            found = journal.execute("SELECT report FROM commands WHERE id = ?", [command_id])
            return any(Report.decode(row[0]).status is not Status.FAILED for row in found)

    def is_idle(self):
        found = self.client("sqs").get_queue_attributes(
            QueueUrl=self.environment["QUEUE"], AttributeNames=["All"]
        )
        return not any(int(n) for name, n in found["Attributes"].items() if "NumberOf" in name)

    def kept(self):
        found, s3, bucket = {}, self.client("s3"), self.environment["MEDIA_BUCKET"]
        dynamodb = self.client("dynamodb")
        for table in dynamodb.list_tables()["TableNames"]:
            for item in dynamodb.get_paginator("scan").paginate(TableName=table).search("Items"):
                key = [item[name]["S"] for name in ("SessionId", "pk", "sk") if name in item]
                found[" ".join([table, *key])] = str(item)
        pages = s3.get_paginator("list_objects_v2").paginate(Bucket=bucket)
        for key in filter(None, pages.search("Contents[].Key")):
            found[key] = s3.get_object(Bucket=bucket, Key=key)["Body"].read().decode("latin-1")
        return found


class Lambdas(Stack):
    """As in AWS. Workers are killed, the queue repeats itself, and the robot goes away."""

    FAULTS = (
        *(f"S3 {each}" for each in ("5xx", "rate limits", "lost responses", "outages")),
        *("DynamoDB throttles", "DynamoDB lost responses", "repeated jobs"),
        *("killed workers", "robot outages"),
    )
    has_a_room = True

    def start(self, parts, settings):
        # This emulator is never killed, and would spend half its time waiting for a disk.
        memory = Path(parts.enter_context(TemporaryDirectory(dir=MEMORY)))
        self.cloud = cloud = parts.enter_context(closing(Cloud(memory, {"AUTH": "true"})))
        cloud.deploy()
        cloud.put_secret({})
        aws = Aws(cloud, self.data)
        self.environment, self._sqs = aws.environment, cloud.client("sqs")
        proxy = FaultyAws(cloud.url, self.faults, self.environment["MEDIA_BUCKET"])
        self.sentences = parts.enter_context(proxy).sentences
        settings |= {"AWS_ENDPOINT_URL": proxy.url, "IOT_ENDPOINT": proxy.url, "ROBOT_NAME": ROBOT}
        environment = os.environ | self.environment | aws.keys("WorkerFunction") | settings
        self._instances = Instances(INSTANCES, environment, self.data / "function.log")
        parts.callback(self._instances.close)
        self.finished = defaultdict(threading.Event)  # By the id of a job's message.
        self.robot_is_there, self.robot_lives = threading.Event(), 0

    def duties(self):
        return [self._come_and_go, self._pass_events_on, self._time, *[self._work] * WORKERS]

    def call(self, event, message=None):
        response = self._invoke(event, message)
        return response and (response["statusCode"], response["body"])

    def _invoke(self, event, message):
        """Messages that do more are killed more often, as they have more places to die in."""
        dice, is_rich = self.faults.dice, not message or message.kind not in ("say", "reflex")
        is_doomed = dice.random() < (0.1 if is_rich else 0.02) or self.soak.lacks("killed workers")
        last_read = dice.randint(1, 45 if is_rich else 18) if is_doomed else None
        if not (response := self._instances.invoke(event, last_read)):
            self.faults.add("killed workers", f"{message and message.mark} at read {last_read}")
        return response

    def _letters(self, queue):
        while not self.soak.is_over.is_set():
            yield from self._sqs.receive_message(
                QueueUrl=queue, WaitTimeSeconds=1, MessageSystemAttributeNames=["All"]
            ).get("Messages", [])

    def _pass_events_on(self):
        for letter in self._letters(queue := self.cloud.invocations):
            self._instances.invoke(json.loads(letter["Body"]))
            self._sqs.delete_message(QueueUrl=queue, ReceiptHandle=letter["ReceiptHandle"])

    def _time(self):
        for letter in self._letters(queue := self.environment["TIMER_QUEUE"]):
            while (response := self._invoke(as_event(letter), None)) != {"batchItemFailures": []}:
                assert not self.soak.is_over.wait(0.1), response
            self._sqs.delete_message(QueueUrl=queue, ReceiptHandle=letter["ReceiptHandle"])

    def _work(self):
        for letter in self._letters(queue := self.environment["QUEUE"]):
            job, receipt = json.loads(letter["Body"]), {"ReceiptHandle": letter["ReceiptHandle"]}
            is_done = self._deliver(letter, job)
            if is_done and self.faults.strikes("repeated jobs", 0.05, job["message"]["id"]):
                is_done = self._deliver(letter, job)
            if is_done:
                self._sqs.delete_message(QueueUrl=queue, **receipt)
                self.finished[job["message"]["id"]].set()
            else:  # A failed job has asked to come back soon, and may have done so.
                with suppress(self._sqs.exceptions.ClientError):
                    self._sqs.change_message_visibility(
                        QueueUrl=queue, VisibilityTimeout=0, **receipt
                    )

    def _deliver(self, letter, job):
        message = self.soak.by_id.get(job["message"]["id"])
        shown = self.soak.line.shown[job["address"].get("to")]
        before, response = len(shown), self._invoke(as_event(letter), message)
        if not response:
            for call in shown[before:]:
                call["is_in_doubt"] = True
        outcome = "killed" if not response else "failed" if response["batchItemFailures"] else "ok"
        if message:
            message.note(f"{job['kind']} job {outcome}")
        return outcome == "ok"

    def _come_and_go(self):
        while not self.soak.is_over.is_set():
            with closing(start_head(self.cloud, self.data, ROBOT)) as robot:
                robot.wait_until(lambda: "Online" in robot.output())
                self.robot_is_there.set()
                seconds = self.faults.dice.uniform(20, 60) if self.robot_lives else 10
                if self.soak.is_over.wait(seconds):
                    return
                self.robot_is_there.clear()
                self.robot_lives += 1
            self.faults.add("robot outages")
            self.soak.is_over.wait(self.faults.dice.uniform(0, 3))


class Laptop(Stack):
    """`kubifuri serve`, killed with its emulator and robot while messages are in flight."""

    FAULTS = ("killed stacks", "messages in flight at a kill")
    has_a_room = False

    def __init__(self, soak, folder):
        self._bench, self._url, self._is_up = Workbench(folder, {}), "", threading.Event()
        self._bench.data.mkdir()
        super().__init__(soak, self._bench.data)

    def start(self, parts, settings):
        self._bench.env |= settings

    def duties(self):
        return [self._live_and_die]

    def call(self, event, message=None):
        assert self._is_up.wait(300), "the local stack did not come back"
        method, path = event["requestContext"]["http"]["method"], event["rawPath"]
        url = f"{self._url}{path}?{event['rawQueryString']}"
        try:
            response = requests.request(method, url, data=event["body"], headers=event["headers"])
        except requests.RequestException:
            return None
        return response.status_code, response.text

    def _live_and_die(self):
        soak = self.soak
        while True:
            with self._life() as process:
                due = soak.sent + MESSAGES_A_LIFE * self.faults.dice.uniform(0.5, 1.5)
                while not (soak.is_talking and soak.sent >= due):
                    if soak.is_over.wait(0.01):
                        return
                for message in [m for chat in [*soak.chats] for m in chat.in_flight()]:
                    message.note("stack killed")
                    self.faults.add("messages in flight at a kill", message.mark)
                self._is_up.clear()
                process.kill()
                process.wait()
                eventually(self._has_gone, 60)
            self.faults.add("killed stacks")
            for shown in [*soak.line.shown.values()]:  # A chat's earlier jobs are over.
                for call in shown[-1:]:
                    call["is_in_doubt"] = True

    @contextmanager
    def _life(self):
        with self._bench.serve() as (process, client):
            self._url, self.environment = client.url, self._bench.parameters()
            self._is_up.set()
            yield process

    def _has_gone(self):
        try:
            requests.get(f"{self._url}/health")
        except requests.ConnectionError:
            return True
        return False
