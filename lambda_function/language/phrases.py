"""The catalogue of the bot's own sentences, any of which an owner may reword."""

import re
from collections.abc import Mapping

from lambda_function.language.detection import Language
from lambda_function.language.text_files import table

PLACEHOLDER = r"\{([\w.]+)(?::[^{}]*)?\}"
WORD_LISTS = ("spoken_weekdays", "spoken_months")  # A word is picked from these by its place.
NOT_FOR_ERRORS = ("failed", "not_found")  # These phrases only share a name with an error code.

# Like the settings that it comes from, it holds for the whole process, and so in every thread.
_own_wording: Mapping[str, Mapping[str, str]] = {}


def say(key: str, language: Language, /, **values: object) -> str:
    """Return a phrase with its values filled in, in the owner's wording if there is one."""
    own = _own_wording.get(language, {}).get(key)
    # `sentence_files.check` reports a fault. Raising it here would break the wording of errors too.
    if own and not fault_in(key, own, language):
        return own.format(**values)
    return built_in(language)[key].format(**values)


def built_in(language: Language) -> dict[str, str]:
    """Return the built-in phrases by their keys, which are the same in every language."""
    return table("phrases", language)


def has_a_phrase(error_code: str) -> bool:
    """Return whether `say` can explain an error, with its code as the key."""
    return error_code in built_in("en") and error_code not in NOT_FOR_ERRORS


def reword(wording: Mapping[str, Mapping[str, str]]) -> None:
    """Have `say` use an owner's phrases, which are given by language and then by key."""
    global _own_wording
    _own_wording = wording


def fault_in(key: str, text: str, language: Language) -> str:
    """Return why an owner's text cannot stand for a phrase, or "" if it can."""
    phrases = built_in(language)
    if key not in phrases:
        from difflib import get_close_matches

        nearest = get_close_matches(key, phrases, n=5, cutoff=0)
        return f"there is no answer called {key}. The nearest names are: {', '.join(nearest)}"
    offered = {each[0]: each[1] for each in re.finditer(PLACEHOLDER, phrases[key])}
    allowed = {*offered, *(f"{{{name}}}" for name in offered.values())}  # {count:,} or {count}.
    if re.search("[{}]", re.sub(PLACEHOLDER, lambda m: "" if m[0] in allowed else m[0], text)):
        listed = ", ".join(sorted(offered)) or "none"
        return f"the answer {key} has braces that are not one of its values, which are: {listed}"
    count = len(phrases[key].split())
    if key in WORD_LISTS and len(text.split()) != count:
        return f"the answer {key} must be {count} words, with spaces between them"
    return ""
