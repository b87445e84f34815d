"""Recognises a message that is nothing but a plain head command. Any doubt goes to the model."""

import re
import unicodedata
from dataclasses import dataclass

from lambda_function.core.language import Language
from lambda_function.features.head.moves import SIGNS, Direction

A_LITTLE_DEGREES = 20
LONGEST_COMMAND = 60

# Each pattern must match the whole message, so a negation, question or quotation cannot pass.
_EN_WAY = (
    r"(?:(?:to|towards?) (?:the |your )?)?(?P<way>"
    r"(?:upper|lower|top|bottom|up|down)[ -](?:and )?(?:to (?:the|your) )?(?:left|right)"
    r"|(?:left|right) and (?:up|down)|left|right|(?:straight )?(?:up|down)(?:wards?)?"
    r"|straight(?: ahead)?|ahead|forwards?|front|cent(?:er|re))"
)
_EN_MUCH = (
    r"(?:(?:a (?:little bit|little|bit)|slightly)(?: more| further)?|(?:by )?\d+ ?(?:degrees?|°))"
)
# "turn up" and "turn down" are about other things than heads.
_EN_VERB = (
    r"(?:look|face|turn(?! (?:up|down)(?![ -]*(?:and|to|left|right)))|(?:turn|move|tilt) your head)"
)
_JA_WAY = (
    r"(?P<way>[右左](?:斜め)?[上下]|[右左]側?|真?[上下]|真?正面|真ん中|中央|前|みぎ|ひだり|うえ)"
)
_JA_MUCH = r"(?:(?:もう)?(?:少し|すこし|ちょっと)(?:だけ)?|もっと|\d+[度°])"
_JA_VERB = (
    r"(?:(?:向いて|むいて|見て|みて|向けて)(?:みて)?(?:ください|下さい|くれ|ね|よ)?|向け|見ろ)"
)
_ZH_WAY = r"(?P<way>[右左][上下]?|[上下]|正?前|中間|正面)(?:邊|方|面|側|角)?"
_ZH_MUCH = r"(?:一點點?|一些|\d+[度°])"

PATTERNS: list[tuple[Language, str]] = [
    ("en", rf"(?:please |now )?{_EN_VERB} (?:{_EN_MUCH} )?{_EN_WAY}(?: {_EN_MUCH})?(?:,? please)?"),
    ("en", rf"a (?:little|bit) (?:more|further) (?=to ){_EN_WAY}(?:,? please)?"),
    (
        "ja",
        rf"{_JA_MUCH}?(?:[首顔頭]を)?{_JA_MUCH}?{_JA_WAY}(?:の方)?[をにへ]?{_JA_MUCH}?{_JA_VERB}",
    ),
    ("ja", rf"(?:もう(?:少し|すこし|ちょっと)|もっと)(?=[右左上下]){_JA_WAY}[にへ]?"),
    ("zh-TW", rf"請?再?(?:稍微)?(?:把?頭)?[往向朝]{_ZH_WAY}(?:看看?|轉頭?)(?:一下|{_ZH_MUCH})?吧?"),
    (
        "zh-TW",
        rf"請?再?(?:稍微)?(?:把?頭)?(?:看(?:看|向|一下)?|轉[向到]|面向){_ZH_WAY}{_ZH_MUCH}?吧?",
    ),
    ("zh-TW", rf"請?再?[往向](?=[右左上下]){_ZH_WAY}{_ZH_MUCH}"),
    ("zh-TW", r"請?(?P<way>[右左])轉"),
    ("zh-TW", rf"請?(?P<way>[抬低])頭{_ZH_MUCH}?"),
]
A_LITTLE = re.compile("little|bit|slightly|少し|すこし|ちょっと|もっと|一點|一些|稍微")
# "Look at the above", "read on" or "look to the future", rather than a movement.
ABOUT_THE_TEXT = re.compile("^請?(看(看|一下)?[上下](面|方)?|看看?前面?|往下看)吧?$|^向前看吧$")


@dataclass(frozen=True)
class Reflex:
    direction: Direction
    degrees: int | None
    language: Language


def recognise(message: str) -> Reflex | None:
    if len(message) > LONGEST_COMMAND:
        return None
    text = " ".join(unicodedata.normalize("NFKC", message).lower().split()).rstrip(".!。~〜 ")
    compact = text.replace(" ", "")
    if ABOUT_THE_TEXT.match(compact):
        return None
    for language, pattern in PATTERNS:
        if match := re.fullmatch(pattern, text if language == "en" else compact):
            return _reflex(text, _direction(match["way"]), language)
    return None


def _reflex(text: str, direction: Direction, language: Language) -> Reflex | None:
    amounts = [int(number) for number in re.findall(r"\d+", text)]
    if not amounts and A_LITTLE.search(text):
        amounts = [A_LITTLE_DEGREES]
    if not amounts:
        return Reflex(direction, None, language)
    if len(amounts) > 1 or direction == "center" or not 0 < amounts[0] <= 180:
        return None
    return Reflex(direction, amounts[0], language)


def _direction(way: str) -> Direction:
    def sign(negative: str, positive: str) -> int:
        return bool(re.search(positive, way)) - bool(re.search(negative, way))

    pan = sign("right|右|みぎ", "left|左|ひだり")
    tilt = sign("up|top|上|うえ|抬", "down|lower|bottom|下|低")
    return next(name for name in SIGNS if SIGNS[name] == (pan, tilt))
