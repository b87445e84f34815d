"""The webhook function, the queue and the worker, each under its own role."""

import json
import os
import time
from datetime import datetime

from kubifuri.stack.poller import as_event
from lambda_function import handler
from lambda_function.app import App
from lambda_function.features.reminders.store import REMINDERS
from lambda_function.storage.usage import BUDGETS
from tests.fakes import line, slack
from tests.support import ALL_SCHEDULES, all_schedules, if_it_has_not_fired, unique


def settings_for(fake_slack, fake_line):
    return {
        "SLACK_SIGNING_SECRET": slack.SECRET,
        "SLACK_BOT_TOKEN": slack.TOKEN,
        "SLACK_API_URL": f"{fake_slack.url}/api",
        "ChannelSecret": line.SECRET,
        "ChannelAccessToken": line.TOKEN,
        "LINE_API_URL": fake_line.url,
        "GUESTS": "on",  # So that a test need not let its people in.
    }


def without_greeting(text):
    """The first answer in a Slack DM opens with one."""
    return text.rpartition("/help lists my commands.\n\n")[2]


class Channels:
    def __init__(self, bot, fake_slack, fake_line):
        self.bot, self.slack, self.line = bot, fake_slack, fake_line
        self.sqs = bot.aws.cloud.client("sqs")
        self.user = unique("U")
        self.settings = settings_for(fake_slack, fake_line)
        bot.set(**self.settings)
        BUDGETS.of(App().storage, "guests").clear("pushes#")
        self._end_other_tests_reminders()
        for name in ("QUEUE", "DEAD_LETTER_QUEUE", "TIMER_QUEUE"):
            while found := self.receive(name):
                self.delete(found, name)

    def _end_other_tests_reminders(self):
        """They would ring in this test, and count against LINE's quota."""
        REMINDERS.of(App().storage).clear()
        scheduler = self.bot.aws.scheduler
        for each in scheduler.list_schedules(MaxResults=ALL_SCHEDULES)["Schedules"]:
            with if_it_has_not_fired(scheduler):
                scheduler.delete_schedule(Name=each["Name"], GroupName=each["GroupName"])
        self.sqs.purge_queue(QueueUrl=os.environ["TIMER_QUEUE"])

    def as_function(self, function, event):
        self.bot.set(**self.bot.aws.keys(function))
        try:
            return handler(event, None)
        finally:
            self.bot.set(**self.bot.aws.keys("ChatFunction"))

    def webhook(self, event):
        return self.as_function("WebhookFunction", event)["statusCode"]

    def receive(self, queue="QUEUE"):
        found = self.sqs.receive_message(
            QueueUrl=os.environ[queue], MessageSystemAttributeNames=["All"]
        )
        return found.get("Messages", [None])[0]

    def delete(self, message, queue="QUEUE"):
        self.sqs.delete_message(QueueUrl=os.environ[queue], ReceiptHandle=message["ReceiptHandle"])

    def release(self, message):
        """As if the visibility time-out had passed."""
        self.sqs.change_message_visibility(
            QueueUrl=os.environ["QUEUE"],
            ReceiptHandle=message["ReceiptHandle"],
            VisibilityTimeout=0,
        )

    def work_on(self, message):
        return not self.as_function("WorkerFunction", as_event(message))["batchItemFailures"]

    def work(self):
        """Run the worker until the queue is empty. Return the messages, as often as delivered."""
        seen = []
        while message := self.receive():
            seen.append(message)
            (self.delete if self.work_on(message) else self.release)(message)
        return seen

    def wait_until(self, clock, moment):
        """Let time pass. Each schedule fires at its time, as the Scheduler would have it."""
        now = time.time()
        clock.go(moment)
        end = time.time()
        while due := [each for each in self._schedules() if each[0] <= end]:
            at, schedule = min(due, key=lambda each: each[0])
            clock.go(now := max(now, at))
            self.bot.aws.scheduler.delete_schedule(
                Name=schedule["Name"], GroupName=schedule["GroupName"]
            )
            self.fire(schedule)
        clock.go(end)

    def fire(self, schedule):
        """As the Scheduler would, but now, and past SQS's own five minutes of de-duplication."""
        target = schedule["Target"]
        self.sqs.send_message(
            QueueUrl=self.bot.aws.environment["QUEUE"],
            MessageBody=target["Input"],
            MessageDeduplicationId=unique(),
            **target["SqsParameters"],
        )
        self.work()

    def _schedules(self):
        for found in all_schedules(self.bot.aws.scheduler):
            yield datetime.fromisoformat(f"{found['ScheduleExpression'][3:-1]}Z").timestamp(), found

    def pushes(self, to=None):
        return [text for how, chat, text in self.line.sent if how == "push" and to in (None, chat)]

    def deliver(self, *events):
        assert [self.webhook(event) for event in events] == [200] * len(events)
        return self.work()

    def say(self, text, user=None, **options):
        """Send a LINE message, and return the bot's last text."""
        self.deliver(line.signed(line.event(text, user or self.user, **options)))
        return self.line.texts[-1]

    def say_in(self, group, text, user=None):
        """Send a LINE group a message that begins with the bot's name."""
        return self.say(text, user, group=group, mention="first")

    def dm(self, text, user=None, **fields):
        """Send a direct message in Slack, and return the bot's last text."""
        user = user or self.user
        self.deliver(slack.signed(slack.event(text, channel=f"D{user}", user=user, **fields)))
        return self.slack.texts[-1].replace("\u200b", "")

    def mention(self, text, channel, user="U1", **fields):
        """Return the event's `ts`."""
        sent = slack.event(f"<@{slack.BOT}> {text}", "message", channel, user, **fields)
        self.deliver(slack.signed(sent))
        return sent["event"]["ts"]

    def press(self, post, label, user):
        self.deliver(slack.signed_form({"payload": json.dumps(slack.press(post, label, user))}))

    def tap(self, button, user=None, group=None):
        """Press one of LINE's quick replies, and return the bot's last text."""
        self.deliver(line.signed(line.postback(button["data"], user or self.user, group)))
        return self.line.texts[-1]

    @property
    def asked(self):
        """The text of the last message that the model was sent."""
        content = self.bot.model.last["messages"][-1]["content"]
        return content if isinstance(content, str) else content[0]["text"]

    def make_member(self):
        assert "a member now" in self.bot.ask(f"/allow line:{self.user}")

    def make_owner(self):
        self.bot.set(OWNER_IDS=f"slack:UOWNER, line:{self.user}")
