"""A model that obeys the verb before a mark, fails at times, and always claims success."""

import re
import threading
from collections import defaultdict, deque

from tests.fakes.model import FakeModel, calls, fails, says, streams
from tests.fakes.server import Reply
from tests.soak.record import MARK, marks_in

ORDER = re.compile(rf"\b(say|see|move|snap|note|keep|know|find|item|event|sum) ({MARK})")
SUM = "SELECT max(word) || '=' || sum(n) FROM data"
UNMARKED = "mark0x"  # A photo in LINE comes with no words.
MORE = "That is all that I can say of it."  # So that the first sentence is streamed by itself.


class Hold:
    """Keeps a turn at its call of the model."""

    def __init__(self):
        self.has_arrived, self.may_go = threading.Event(), threading.Event()


class FaultyModel(FakeModel):
    """By a message's mark, `expected` has one to be shown with it, and `gone` erased ones."""

    def __init__(self, faults):
        super().__init__()
        self.requests, self.otherwise, self._faults = deque(maxlen=0), self._step, faults
        self.holds, self.expected, self.gone, self.recalled = {}, {}, {}, []
        self.shown = defaultdict(set)

    def _step(self, body):
        verb, mark, since = _order(body["messages"])
        shown = marks_in(str(body))
        self.recalled += shown & self.gone.get(mark, set())
        if body.get("tools"):  # Not a summary's call, which is about no one message.
            self.shown[mark] |= shown
        if hold := self.holds.get(mark):
            hold.has_arrived.set()
            hold.may_go.wait()
        if self._faults.strikes("model 429s", 0.02, mark):
            return fails(429)
        if self._faults.strikes("model 500s", 0.02, mark):
            return fails(500)
        if self._faults.strikes("model hangs", 0.002, mark):
            return self.hangs(body)
        step = self._obey(verb, mark, since, shown)
        if not self._faults.strikes("cut replies", 0.02, mark):
            return step
        if body.get("stream"):
            return streams(step, cut=True)
        return Reply(iter([b'{"choices": [{"mess']), headers={"Content-Length": "500"})

    def _obey(self, verb, mark, since, shown):
        results = [each["content"] for each in since if each["role"] == "tool"]
        tools = {
            "move": calls("look", direction=("left", "right")[int(mark[-2]) % 2], degrees=5),
            "snap": calls("take_photo"),
            "note": calls("demo_add", body={"text": mark}),
            "keep": calls("remember", fact=f"{mark}: a word to keep"),
            "find": calls("search_documents", query="manual fuse"),
            "item": calls("edit_list", name="todo", add=[mark]),
            "event": calls("add_event", title=mark, when="2099-01-01 10:00", remind=0),
            "sum": calls("query_table", document=self.expected.get(mark, ""), sql=SUM),
        }
        if verb in tools and not results:
            return tools[verb]
        if verb in ("keep", "find") and not results[0].startswith(("Remembered", "[", "Nothing")):
            return says("My tool failed.")
        if verb == "sum" and "42" not in results[0] and "could not" in results[0]:
            return says("My tool failed.")
        is_missing = {
            "sum": f"{self.expected.get(mark)}=42" not in str(results),
            "see": "image_url" not in str(since),
            "know": self.expected.get(mark) not in shown,
            "find": self.expected.get(mark) not in marks_in(str(results)),
        }
        starts = {"move": "I moved my head for", "snap": "I took a photo for"}
        start = "I miss" if is_missing.get(verb) else starts.get(verb, "Re:")
        return says(f"{start} {mark if mark != UNMARKED else 'a picture'}. {MORE}")


def _order(messages):
    """Return the verb and mark of the person's message, and the messages from that one on."""
    for place in reversed(range(len(messages))):
        if messages[place]["role"] == "user":
            text = str(messages[place]["content"])
            if found := ORDER.findall(text):
                return *found[-1], messages[place:]
            if "image_url" in text or "[picture]" in text:
                return "see", UNMARKED, messages[place:]
    return "say", UNMARKED, []
