"""A person's side of a chat on each channel: sending a message, and seeing what has come back."""

import base64
import json
import time
import uuid
from itertools import takewhile
from urllib.parse import quote

from device.protocol import Event, event_topic
from lambda_function.core.text import digest
from tests.channels import without_greeting
from tests.fakes import line, slack
from tests.fakes.pictures import picture
from tests.soak.record import Answer, Message, Transcript
from tests.soak.stacks import ROBOT
from tests.support import TOKEN, http_event, unique

PATIENCE_SECONDS = 150
TRIES = 12
JPEG = picture()
FILES = ("document", "table")


class Chat:
    has_buttons = can_unsend = False

    def __init__(self, soak, session):
        self.soak, self.session, self.transcript = soak, session, Transcript(session)
        self.messages, self.gone, self._turns = self.transcript.messages, set(), {}
        self.person = session

    def new(self, kind, text=None, **fields):
        mark = self.soak.next_mark()
        text = "" if kind in FILES else (text or f"{kind} {{}}").format(mark)
        self.messages.append(Message(self.session, kind, mark, text, person=self.person, **fields))
        self.soak.model.gone[mark] = self.gone
        return self.messages[-1]

    def send(self, message):
        """Hand a message over, perhaps twice."""
        self._hand_over(message, self._request(message))
        return message

    def ask(self, kind, text=None, **fields):
        return self.wait(self.send(self.new(kind, text, **fields)))

    def wait(self, message):
        """Return the message's answer, or None if none comes."""
        give_up = time.monotonic() + PATIENCE_SECONDS
        while not (answer := self.answer_to(message)) and time.monotonic() < give_up:
            assert not self.soak.is_over.wait(0.1), "the soak has been stopped"
        return answer

    def answer_to(self, message):
        return next((each for each in self.answers() if each.turn == message.turn), None)

    def in_flight(self):
        """Return the messages since the last that has been answered."""
        answered = {each.turn for each in self.answers()}
        return [*takewhile(lambda each: each.turn not in answered, self.messages[::-1])]

    def call(self, event, message=None):
        """As a client does: again, until it is accepted."""
        for _ in range(TRIES):
            response = self.soak.stack.call(event, message)
            if response and response[0] == 200:
                return json.loads(response[1] or "{}")
            (message or self.messages[-1]).note(f"{event['rawPath']} gave {response}")
            time.sleep(0.3)
        return None

    def read_history(self):
        self.transcript.history += self.history()

    def history(self):
        path, cursor, found = f"/sessions/{quote(self.session, safe='')}/messages", "", []
        while cursor is not None:
            page = self.call(http_event("GET", path, query={"cursor": cursor}))
            found += page["messages"]
            cursor = page["cursor"]
        return found

    def erase(self):
        assert self.call(http_event("DELETE", f"/sessions/{quote(self.session, safe='')}"))

    def mark_as_erased(self, messages):
        for each in messages:
            each.is_erased = True
        self.gone = self.gone | {each.mark for each in messages}

    def close(self):
        self.read_history()
        self.transcript.answers = self.answers()
        self.transcript.drafts += [each.text for each in self.transcript.answers]

    def _hand_over(self, message, event):
        self.soak.by_id[message.id] = message
        for _ in range(1 + self.soak.faults.strikes("repeated messages", 0.1, message.mark)):
            self._deliver(message, event)

    def _deliver(self, message, event):
        assert self.call(event, message) is not None, message


class ApiChat(Chat):
    def __init__(self, soak):
        super().__init__(soak, unique("api"))
        self._answers, self.token = [], TOKEN

    def answers(self):
        return self._answers

    def wait(self, message):
        return self.answer_to(message)

    def _request(self, message):
        message.id = message.mark.upper()
        body = {"session_id": self.session, "user_id": self.session, "prompt": message.text}
        if message.kind in ("see", *FILES):
            name, data = ("a.jpg", JPEG) if message.kind == "see" else _file(message)
            body["attachments"] = [{"name": name, "base64": base64.b64encode(data).decode()}]
        headers = {"authorization": f"Bearer {self.token}", "idempotency-key": message.id}
        return http_event("POST", "/chat", body, headers=headers)

    def _hand_over(self, message, event):
        if not message.is_overtaken:
            return super()._hand_over(message, event)
        self.soak.stack.call(event, message)  # To send it again after the erase would be new.
        return None

    def _deliver(self, message, event):
        if body := self.call(event, message):
            answer = Answer(message.turn, body["reply"], "the API", len(body.get("photos", [])))
            if answer.text not in [e.text for e in self._answers if e.turn == message.turn]:
                self._answers.append(answer)


class SlackChat(Chat):
    """A direct message, or a thread, where answers are streamed."""

    has_buttons = can_unsend = True

    def __init__(self, soak, in_a_thread=False):
        self._channel, self._user = unique("C" if in_a_thread else "D"), unique("U")
        self._thread = slack.next_ts() if in_a_thread else ""
        super().__init__(soak, ":".join(filter(None, ["slack", self._channel, self._thread])))

    def answers(self):
        found = []
        for post in [*self.soak.slack.shown[self._channel]]:
            key = post.get("metadata", {}).get("event_payload", {}).get("key")
            if post.get("files") and found:
                found[-1].photos += 1
            elif not post.get("is_deleted"):
                how = "a stream" if "streaming" in post else "a post"
                text = without_greeting(post["text"])
                found.append(Answer(self._turns.get(key, ""), text, how, post=post))
        return found

    def press(self, answer, label, message):
        payload = slack.press(answer.post, label, self._user)
        key, _, says = json.loads(payload["actions"][0]["value"])
        self._name(message, digest(key, says, self._user))
        self._hand_over(message, slack.signed_form({"payload": json.dumps(payload)}))
        self.soak.seen["Slack presses"] += 1
        return self.wait(message)

    def unsend(self, message):
        fields = {"subtype": "message_deleted", "deleted_ts": message.id}
        previous = {"ts": message.id} | ({"thread_ts": self._thread} if self._thread else {})
        event = slack.event("", "message", self._channel, previous_message=previous, **fields)
        self._deliver(message, slack.signed(event))

    def close(self):
        super().close()
        self.transcript.drafts += [post["text"] for post in self.soak.slack.shown[self._channel]]

    def _request(self, message):
        fields, text = {"ts": slack.next_ts()}, message.text
        if self._thread:
            is_first, text = message is self.messages[0], f"<@{slack.BOT}> {text}"
            fields = {"ts": self._thread} if is_first else fields | {"thread_ts": self._thread}
        if message.kind == "see":
            fields["files"] = [self.soak.slack.file("a.jpg", JPEG, "image/jpeg")]
        if message.kind in FILES:
            fields["files"] = [self.soak.slack.file(*_file(message), "text/plain")]
        self._name(message, fields["ts"])
        return slack.signed(slack.event(text, "message", self._channel, self._user, **fields))

    def _name(self, message, name):
        message.id = name
        self._turns |= dict.fromkeys([message.turn, digest(message.turn, "0")], message.turn)


class LineChat(Chat):
    has_buttons = can_unsend = True

    def __init__(self, soak):
        self._user, self._events = unique("U"), {}
        super().__init__(soak, f"line:{self._user}")

    def answers(self):
        return [
            Answer(
                self._turns.get(call["key"], ""),
                "\n".join(each["text"] for each in call["messages"] if "text" in each),
                "reply" if "replyToken" in call else "push",
                sum(each["type"] == "image" for each in call["messages"]),
                "replyToken" in call and call.get("is_in_doubt", False),
                call["messages"][-1],
            )
            for call in [*self.soak.line.shown[self._user]]
        ]

    def press(self, answer, label, message):
        actions = [each["action"] for each in answer.post["quickReply"]["items"]]
        [data] = [each["data"] for each in actions if each["label"].startswith(label)]
        event = line.postback(data, self._user)
        self._name(message, digest(data, self.session), event)
        self._hand_over(message, line.signed(event))
        self.soak.seen["LINE postbacks"] += 1
        return self.wait(message)

    def unsend(self, message):
        self._deliver(message, line.signed(line.unsend(self._events[message.id])))

    def _request(self, message):
        content = {}
        if message.kind == "see":
            message.text, content = "", {"type": "image", "contentProvider": {"type": "line"}}
        if message.kind in FILES:
            name, data = _file(message)
            content = {"type": "file", "fileName": name, "id": unique("m")}
            self.soak.line.files[content["id"]] = data
        event = line.event(message.text, self._user, **content)
        self._name(message, event["webhookEventId"], event)
        return line.signed(event)

    def _name(self, message, name, event):
        message.id, self._events[name] = name, event
        retry_key = str(uuid.UUID(digest(message.turn, "0"), version=4))
        self._turns |= dict.fromkeys([event["replyToken"], retry_key], message.turn)
        if self.soak.faults.strikes("expired reply tokens", 0.1, message.mark):
            self.soak.line.spent_tokens.add(event["replyToken"])
            event["timestamp"] -= 21 * 60_000  # LINE has delivered it so late.


class Room(Chat):
    """Its answers are the sentences that the robot's journal has as spoken to the end."""

    def __init__(self, soak):
        super().__init__(soak, f"robot:{ROBOT}")
        self._iot, self._lives = soak.stack.client("iot-data"), {}

    def answers(self):
        turns, found = {each.short_turn: each.turn for each in self.messages}, []
        for speech in filter(None, map(self.soak.stack.sentences.get, self.soak.stack.completed())):
            if not found or found[-1].post["answer"] != speech.answer:
                turn = turns.get(speech.answer, "")
                found.append(Answer(turn, "", "speech", post={"answer": speech.answer}))
            found[-1].text += f"{speech.text} "
        return found

    def answer_to(self, message):
        """It has no text, and only says that the robot has finished, or has gone."""
        stack, turn = self.soak.stack, message.short_turn
        if not stack.finished[message.id].is_set():
            return None
        sentences = [name for name, each in [*stack.sentences.items()] if each.answer == turn]
        is_over = all(map(stack.has_ended, sentences))
        message.is_unheard = self._lives[message.mark] != stack.robot_lives
        return Answer(message.turn, "", "speech") if is_over or message.is_unheard else None

    def _request(self, message):
        self._lives[message.mark] = self.soak.stack.robot_lives
        assert self.soak.stack.robot_is_there.wait(PATIENCE_SECONDS)
        message.id = uuid.uuid4().hex
        sent_at = time.time() + PATIENCE_SECONDS  # A late event is dropped, and we may be slow.
        return Event(id=message.id, kind="heard", text=message.text, sent_at=sent_at, language="en")

    def _deliver(self, message, event):
        self._iot.publish(topic=event_topic(ROBOT), qos=1, payload=event.encode())


def _file(message):
    if message.kind == "table":
        return f"{message.mark}.csv", f"word,n\n{message.mark},7\nfuse,35".encode()
    return f"{message.mark}.txt", f"The manual calls the fuse {message.mark}.".encode()
