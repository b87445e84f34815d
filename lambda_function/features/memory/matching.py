"""Decides which fact some words name, which a new one replaces, and which a model is shown."""

import re
import unicodedata

from lambda_function.core.turn import Turn
from lambda_function.language.ranking import scores
from lambda_function.language.text_files import expand
from lambda_function.models.embeddings import Embedder
from lambda_function.services.telemetry import best_effort

SPEAKER = "(?i)^<speaker>"
LABEL = r"([^:]{1,40}?)\s*:(?!\d\d|//)"
# What a person has only one of. They may have two allergies, two sons, two phones or two jobs.
ONLY_ONE = "<only_one>"
# Only before a name: "in Osaka" ends "in Kyoto", but "in a flat" does not.
HOME = r"(?i:lives? in)(?: [A-Z][\w.-]*,?)+"
# A plain value, such as "May 3". "Always spent with family" says something else about it.
VALUE = r"[ -~]*\d[ -~]*|[!-~]+(?: [!-~]+){0,2}|[^ !-/:-~ぁ-ゖ][^ぁ-ゖ]*<closing_copula>?"
# Words are runs of one script. Chinese has no other, so part of a run counts only if it is long.
WORD = r"[一-鿿々]+|[ァ-ヺー]+|[ぁ-ゖ]+|[^\W_一-鿿々ぁ-ゖァ-ヺー]+"
LEAST_PART_OF_A_RUN = 4
LABEL_WORDS = 3
ESSENTIAL = "<essential>"
WEIGHTY = "(?i)<weighty>"
MOST_LISTED = 50  # Up to so many, all are shown, so a prompt stays the same and is cached.

ALWAYS, NEWEST, BY_WORDS, BY_MEANING = 12, 5, 10, 10
EMBEDDING_SECONDS = 2


def always_matters(fact: str) -> bool:
    is_weighty = re.search(expand(WEIGHTY, fact), fact)
    return bool(is_weighty or re.fullmatch(expand(ESSENTIAL, fact), _topic(fact)))


def likeliest(words: str, facts: list[str]) -> list[str]:
    """Return them all, or of many those that have most of the words."""
    ranked = sorted(zip(scores(words, facts), facts, strict=True), key=lambda pair: -pair[0])
    return facts if len(facts) <= MOST_LISTED else [fact for _, fact in ranked[:MOST_LISTED]]


def contradicts(old: str, new: str) -> bool:
    return bool(topic := _topic(new)) and topic == _topic(old)


def value_of(fact: str) -> str:
    """Return a fact without its label, which a model chooses. A long one is more than a label."""
    label = re.match(LABEL, plain := _plain(fact))
    is_short = label and len(re.findall(WORD, label[1])) <= LABEL_WORDS
    return plain[label.end() :].strip() if label and is_short else plain


def share_a_label(one: str, other: str) -> bool:
    labels = [re.match(LABEL, _plain(text).casefold()) for text in (one, other)]
    return all(labels) and len({label[1] for label in labels if label}) == 1


def the_one_meant(words: str, facts: list[str]) -> str | None:
    """Return the fact that says just these words, or else the only one that has them whole."""
    if not (wanted := _words(words)):
        return None
    part = wanted.strip()
    is_long_run = len(part) >= LEAST_PART_OF_A_RUN and re.fullmatch("[一-鿿]+", part)
    exact = {fact for fact in facts if _words(fact) == wanted}
    found = exact or {fact for fact in facts if (part if is_long_run else wanted) in _words(fact)}
    if words in facts:
        return words
    return found.pop() if len(found) == 1 and not _is_in_passing(wanted, *found) else None


def _is_in_passing(wanted: str, fact: str) -> bool:
    """Return whether one word is only a part of a label's value, as "tea" of "tea tree oil"."""
    if not (label := re.match(LABEL, fact)) or len(wanted.split()) > 1:
        return False
    items = [_words(each) for each in re.split(",|、| and ", fact[label.end() :])]
    return wanted not in _words(label[1]) and wanted not in items


def _plain(text: str) -> str:
    return re.sub(expand(SPEAKER, text), "", unicodedata.normalize("NFKC", text).strip(" .。"))


def _topic(text: str) -> str:
    if re.fullmatch(HOME, _plain(text)):
        return "home"
    plain = _plain(text).casefold().replace("favourite", "favorite")
    match = re.fullmatch(expand(rf"({ONLY_ONE})\s*(?::.*|<is>\s*(?:{VALUE}))", plain), plain)
    return match[1].replace(" ", "") if match and not re.search("@|://", plain) else ""


def _words(text: str) -> str:
    """Return the words with a space on each side, and without the s of "likes" or "cats"."""
    words = re.findall(WORD, _plain(text).casefold())
    return "".join(f" {w.removesuffix('s') if len(w) > 3 and w != 'news' else w} " for w in words)


def that_bear_on(text: str, facts: list[str], turn: Turn) -> list[str]:
    """Keep the order, which is the oldest first."""
    chosen = {*[each for each in facts if always_matters(each)][-ALWAYS:], *facts[-NEWEST:]}
    chosen |= _top(scores(text, facts), facts, BY_WORDS)
    embedder = Embedder(turn.settings, turn.deadline.capped(EMBEDDING_SECONDS))
    if embedder.model and text.strip():
        with best_effort("facts chosen by words"):
            chosen |= _top(embedder.similarities(text, facts), facts, BY_MEANING)
    return [each for each in facts if each in chosen]


def _top(found: list[float], facts: list[str], count: int) -> set[str]:
    ranked = sorted(zip(found, facts, strict=True), reverse=True)
    return {fact for score, fact in ranked[:count] if score > 0}
