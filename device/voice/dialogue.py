"""The robot's side of a conversation: it sends up what was said to it, and awaits the answer."""

import contextlib
import logging
import re
import threading
import time
import uuid
from collections.abc import Callable, Mapping

from device.protocol import MAX_EVENT_CHARACTERS, SENDING_SECONDS, Event, Speech, Then
from device.voice import words
from device.voice.engines import EngineError, Voice
from device.voice.mouth import Answer, Mouth, Speaker
from device.voice.sound import Sound

Send = Callable[[Event], Callable[[float], bool]]  # The result waits until the broker has it.

PATIENCE_SECONDS = 150  # Longer than a turn.
OWN = "own"  # The answer of what it says by itself starts with this. No history has those.
APOLOGIES = {
    "offline": {
        "en": "Sorry, I have no network right now.",
        "ja": "すみません、今はネットワークにつながっていません。",
        "zh-TW": "抱歉，我現在連不上網路。",
    },
    "unanswered": {
        "en": "Sorry, no answer has come.",
        "ja": "すみません、返事が届きませんでした。",
        "zh-TW": "抱歉，我沒有收到回答。",
    },
}

DID_YOU_SAY = {"en": "Did you say: {}?", "ja": "「{}」、ですか？", "zh-TW": "你是說「{}」嗎？"}
SAY_AGAIN = {"en": "Please say it again.", "ja": "もう一度お願いします。", "zh-TW": "請再說一次。"}
GUESS_SECONDS = 30  # For so long, a yes confirms a guess.
LONGEST_GUESS = 100  # Characters. It would be tiresome to hear more read back.

log = logging.getLogger(__name__)


class Dialogue:
    def __init__(self, voices: Mapping[str, Voice], speaker: Speaker, send: Send) -> None:
        self.speaker, self._send = speaker, send
        self.mouth = Mouth(voices, speaker, self._answered)
        self.expects_more = threading.Event()  # An answer has ended, so the person may go on.
        self.language = next(iter(voices))  # The last one that was heard.
        self._waiting: threading.Timer | None = None
        self._asked_at = 0.0
        self._guess, self._guessed_at = "", 0.0
        self._ready: dict[str, Sound] = {}

    @property
    def is_waiting(self) -> bool:
        return self._waiting is not None

    def rehearse(self) -> None:
        """Warm the voices up, with what must be said when their servers are out of reach too."""
        for language, voice in self.mouth.voices.items():
            with contextlib.suppress(EngineError):
                text = APOLOGIES["offline"][language]
                self._ready[text] = voice(text)

    def tell(self, text: str, language: str, is_sure: bool = True) -> bool:
        """Send up what was heard. It is never kept for later, when it might be unwelcome.

        A guess is first read back, so the bot never acts on one. Stopping does no harm.
        """
        guess, self._guess = self._guess, ""
        guess = guess if time.monotonic() < self._guessed_at + GUESS_SECONDS else ""
        if guess and words.is_yes(text):
            text, language = guess, self.language
        elif guess and words.is_no(text):
            self._ask(SAY_AGAIN[self.language])
            return False
        elif not is_sure and not words.is_stop(text):
            self._read_back(text, language)
            return False
        self.language = language if language in self.mouth.voices else self.language
        self._asked_at = time.monotonic()
        self._wait(threading.Timer(PATIENCE_SECONDS, self.apologise, ["unanswered"]))
        heard = _event("heard", text[:MAX_EVENT_CHARACTERS], language=language)
        if not (is_sent := self._send(heard)(SENDING_SECONDS)):
            self.apologise("offline")
        return is_sent

    def _read_back(self, text: str, language: str) -> None:
        self.language = language if language in self.mouth.voices else self.language
        if len(text) > LONGEST_GUESS:
            self._ask(SAY_AGAIN[self.language])
            return
        self._guess, self._guessed_at = text, time.monotonic()
        self._ask(DID_YOU_SAY[self.language].format(text.strip(words.PAUSES)))

    def _ask(self, question: str) -> None:
        speech = Speech(question, self.language, f"{OWN} {uuid.uuid4().hex}", Then.LISTEN)
        self.mouth.say(speech, time.time() + GUESS_SECONDS, lambda *_: None)

    def apologise(self, why: str) -> None:
        log.warning("%s", APOLOGIES[why]["en"])
        self._wait(None)
        text = APOLOGIES[why][self.language]
        speech = Speech(text, self.language, f"{OWN} {uuid.uuid4().hex}")
        self.mouth.say(
            speech, time.time() + PATIENCE_SECONDS, lambda *_: None, self._ready.get(text)
        )

    def _answered(self, answer: Answer) -> None:
        if answer.is_cut and not answer.id.startswith(OWN):
            said = re.sub("(?<=[。！？]) ", "", " ".join(answer.said).strip())
            self._send(_event("interrupted", said[-MAX_EVENT_CHARACTERS:], answer=answer.id))
        if answer.then is not Then.REST and answer.began_at > self._asked_at:
            self._wait(None)
        if answer.then is Then.LISTEN and not answer.is_cut:
            self.expects_more.set()

    def _wait(self, timer: threading.Timer | None) -> None:
        earlier, self._waiting = self._waiting, timer
        if earlier:
            earlier.cancel()
        if timer:
            timer.daemon = True
            timer.start()


def _event(kind: str, text: str, **more: str) -> Event:
    return Event(id=uuid.uuid4().hex, kind=kind, text=text, sent_at=time.time(), **more)
