"""What the robot makes of a transcript by itself: nothing, its name, or "stop"."""

import re
import unicodedata
from collections.abc import Sequence
from difflib import SequenceMatcher

# Whisper learned from subtitles, and offers their closing lines for noise.
IMAGINED = re.compile(
    r"^you$|^(thankyou)?thank(s|you)forwatching(and|please|see|bye|this|myvideo|$)"
    r"|^subtitlesby|amaraorg|ご視聴.*ありがとう"
    r"|ちゃんねる登録.*(お願い|よろしく)|^.{0,4}字幕(by|由.*提供|提供|志願者|製作)|[點点]贊.*訂閱|^謝謝(觀看|收看)"
)
SOUND_EFFECT = re.compile(r"[(\[（【*♪][^()\[\]（）【】*♪\d]*[)\]）】*♪]")
STOP = re.compile(
    r"(ok(ay)?|please|もう|ちょっと|好了|請)?"
    r"(stop(it|talking)?|(be)?quiet|shutup|(thats)?enough|nevermind"
    r"|すとっぷ|[と止]まって|[と止]めて|やめて|[黙]って|だまって|静かに|しずかに|もういいよ?"
    r"|停[止下]?來?|別[說講]了|不要[說講]了|安靜|閉嘴|夠了)+(please|now|ください|吧)?"
)
YES = re.compile(
    r"((yes|yeah|yep|right|correct|はい|うん|そう|対|對|是|沒錯|嗯|ええ)(です|的|啊|please)*)+"
)
NO = re.compile(r"(no|nope|いいえ|いや|ううん|違う|ちがう|違います|不是|不對|不|沒有)+")
GREETING = r"(?i)^\W*(?:(?:hey|hi|hello|ok|okay)\b|ねえ|ねぇ|嘿|嗨|哈囉)\W*"
HONORIFIC = r"^(?:さん|くん|君|ちゃん)"
LIKENESS = 0.8
SHORTEST_LOOSE_NAME = 5  # A shorter name must be heard exactly.
HIRAGANA = {code: code - 0x60 for code in range(ord("ァ"), ord("ヶ") + 1)}
PAUSES = " ,.!?、。！？，"


def fold(text: str) -> str:
    """Keep what can be heard: no case, spaces, punctuation or choice of kana."""
    plain = unicodedata.normalize("NFKC", text).casefold().translate(HIRAGANA)
    return "".join(filter(str.isalnum, plain))


def meant(transcript: str) -> str:
    """Return the words of a transcript, or nothing if nobody can have said them."""
    text = " ".join(SOUND_EFFECT.sub("", transcript).split())
    is_imagined = len(text) < 80 and IMAGINED.search(fold(text))
    return text if fold(text) and not is_imagined else ""


def is_stop(text: str) -> bool:
    return len(folded := fold(text)) < 40 and bool(STOP.fullmatch(folded))


def is_yes(text: str) -> bool:
    """With a question mark, ええ and 嗯 mean "What?"."""
    is_a_question = text.rstrip().endswith(("?", "？"))
    return len(folded := fold(text)) < 20 and bool(YES.fullmatch(folded)) and not is_a_question


def is_no(text: str) -> bool:
    return len(folded := fold(text)) < 20 and bool(NO.fullmatch(folded))


def is_part_of(text: str, sentence: str) -> bool:
    """In English only whole words count."""
    if text.isascii():
        part, whole = (" ".join(["", *map(fold, each.split()), ""]) for each in (text, sentence))
        return part in whole
    return fold(text) in fold(sentence)


def after_name(text: str, names: Sequence[str]) -> str | None:
    """Return the rest of a text that begins with one of the names, or None if it does not."""
    text = re.sub(GREETING, "", text)
    ends = [end for end in range(1, min(len(text), 40) + 1) if _is_between_words(text, end)]
    likeness, end = max(
        ((_likeness(fold(text[:end]), fold(name)), -end) for name in names for end in ends),
        default=(0, 0),
    )
    return re.sub(HONORIFIC, "", text[-end:]).lstrip(PAUSES) if likeness >= LIKENESS else None


def _is_between_words(text: str, place: int) -> bool:
    return not re.fullmatch("['A-Za-z]{2}", text[place - 1 : place + 1])


def _likeness(heard: str, name: str) -> float:
    if len(name) < SHORTEST_LOOSE_NAME or heard.startswith(f"{name}s"):
        return float(heard == name)
    return SequenceMatcher(None, heard, name).ratio()
