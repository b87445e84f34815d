"""Decides whether a call is the asker's own wish, or may be an order from someone else's words.

A model can repeat an order in its answer, and a summary can keep it. So each turn hands the mark on
to the next, until `/new`.
"""

import re
from functools import cached_property
from itertools import takewhile

from lambda_function.core.change import Action
from lambda_function.core.entries import Entry, last_turn
from lambda_function.core.text import to_json
from lambda_function.core.turn import Arguments, Tool, Turn
from lambda_function.language import grammar
from lambda_function.language.detection import languages_to_try
from lambda_function.language.grammar import without_questions
from lambda_function.language.ranking import keywords, shared_keywords
from lambda_function.language.templates import fold, has_pattern, pattern, tidy
from lambda_function.models.embeddings import Embedder
from lambda_function.services.telemetry import best_effort

READ_CHARACTERS = 1_000
SHORT_CHARACTERS = 200  # In a longer message, the further lines may be a text to work on.
# In the name of an added tool, or at the start of its description.
READING = "get list read show fetch find search look return report count calculate convert"
REMOVING = "delete remove cancel drop erase"
SWEEPING = "all clear wipe purge reset"
# A message that has these speaks of what it came with, and not of a tool.
MATERIAL = "file document page letter message text photo picture link please"
# A tool must be nearer in meaning to a message than these are, and than any other tool.
OTHER_REQUESTS = (
    "Do this, please.",
    "Look at this.",
    "Deal with this file.",
    "Read this letter.",
    "Check it.",
)
MARGIN = 0.05
SHARE_OF_THE_TIME = 0.3


class Consent:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn

    def is_given(self, tool: Tool, args: Arguments, action: Action, *, is_exposed: bool) -> bool:
        """`is_exposed` says that whatever made the call had seen foreign words."""
        if not is_exposed and not self._follows_others(tool, args, action):
            return True
        if action.always_asks or (tool.is_dynamic and self._removes_unnamed(tool, args)):
            return False
        return self._turn.supplies(action.stores) or self._is_asked_for(tool)

    def is_in_the_message(self, tool: Tool) -> bool:
        return self._asks_for(tool, self._request)

    def _follows_others(self, tool: Tool, args: Arguments, action: Action) -> bool:
        """Return whether the call may come from a group's other messages, or a file's name."""
        if not self._turn.overheard:
            return False
        words = " ".join([action.removes, *_texts(args)])
        taken = keywords(words) - shared_keywords(words, self._turn.own_words)
        heard = [  # In pieces that overlap, as an order may stand anywhere in a long message.
            text[start : start + READ_CHARACTERS]
            for text in self._turn.overheard
            for start in range(0, len(text), READ_CHARACTERS - SHORT_CHARACTERS)
        ]
        if any(not word.isdigit() for word in taken & shared_keywords(words, "\n".join(heard))):
            return True
        is_their_wish = any(tool.name in text or self._asks_for(tool, text) for text in heard)
        return is_their_wish and not self._is_asked_for(tool)

    def _removes_unnamed(self, tool: Tool, args: Arguments) -> bool:
        """Go by an added tool's name, which is all that tells what it does."""
        name, texts = keywords(_name(tool)), _texts(args)
        takes_all = args.get("clear") or args.get("all") or {"all", "*"} & {*texts}
        if takes_all or name & keywords(SWEEPING):
            return True
        removes = bool(name & keywords(REMOVING))
        return removes and not (texts and all(map(self._turn.names, texts)))

    def _is_asked_for(self, tool: Tool) -> bool:
        requests = [self._request]
        if self._continues(tool):
            requests += map(_request_in, self._turn.said_before[:1])
        if has_pattern("accepting", self._turn.message.text[:READ_CHARACTERS]):
            requests.append(self._bots_question)
        if any(self._asks_for(tool, each) for each in requests):
            return True
        return tool.is_dynamic and self._means(tool)

    def _continues(self, tool: Tool) -> bool:
        """Return whether the message is "once more", or answers a question about the last one."""
        request = self._request
        if self._turn.message.scheduled or len(request) > grammar.ANSWER_CHARACTERS:
            return False
        if has_pattern("again", request):
            return True
        if not self._bots_question or grammar.has(grammar.FOR_WORDS, request):
            return False
        results = (entry.data for entry in last_turn(self._turn.history))
        done = [each.get("name") for each in results if each.get("status") != "error"]
        return tool.name not in done and not grammar.has(grammar.QUESTION, request)

    def _asks_for(self, tool: Tool, request: str) -> bool:
        if not tool.is_dynamic:
            if tool.changes and request != self._bots_question:  # Only a photo answers a question.
                request = without_questions(request)
            return bool(tool.asked_by) and has_pattern(tool.asked_by, request)
        name = re.escape(tool.name)
        if re.search(rf"(?i)\b(?:use|call|run) {name}\b" if name.isalpha() else name, request):
            return True
        if not _fits_in_kind(tool, request):
            return False
        shared = _in_common(tool, request)
        others = (each for each in self._turn.tools.all().values() if each.is_dynamic)
        return bool(shared) and not any(shared < _in_common(each, request) for each in others)

    def _means(self, tool: Tool) -> bool:
        """Compare by meaning, as a message may be in another language than the description."""
        embedder = Embedder(self._turn.settings, self._turn.deadline.share(SHARE_OF_THE_TIME))
        if not embedder.model or not _fits_in_kind(tool, self._request):
            return False
        others = [each for each in self._turn.tools.allowed("model").values() if each is not tool]
        texts = [f"{_name(each)}: {_purpose(each)}" for each in (tool, *others)]
        with best_effort("confirmation asked for want of an embedder"):
            own, *rest = embedder.similarities(self._request, [*texts, *OTHER_REQUESTS])
            return own >= max(rest) + MARGIN
        return False

    @cached_property
    def _request(self) -> str:
        return _request_in(self._turn.message.text.removeprefix("/task "))

    @cached_property
    def _bots_question(self) -> str:
        """The sentence that ended the last reply, if it asks for something."""
        reply = self._turn.history[-1].text[-READ_CHARACTERS:] if self._turn.history else ""
        last = "".join(each[0].strip() for each in grammar.sentences(reply)[-1:])
        return last if grammar.has(f"{grammar.ASKS_BACK}|{grammar.QUESTION}", last) else ""


def _request_in(message: str) -> str:
    """Return a message without what it quotes, and without the clauses that forbid something."""
    is_short = len(message) <= SHORT_CHARACTERS and not re.search(r"[:：]\s*\n", message)
    parts = message.splitlines() if is_short else [message[:READ_CHARACTERS]]
    text = tidy("\n".join(map(grammar.without_material, parts)))
    for language in languages_to_try(text):
        found = re.finditer(pattern("forbidding", language), fold(text, language))
        for match in reversed([*found]):
            text = text[: match.start()] + text[match.end() :]
    return text


def _name(tool: Tool) -> str:
    return re.sub("_|(?<=[a-z])(?=[A-Z])", " ", tool.name)


def _purpose(tool: Tool) -> str:
    return re.split(r"\. |。|\n", tool.description)[0]


def _fits_in_kind(tool: Tool, request: str) -> bool:
    """A question, or a reminder of something, is no request to do it. But it may want a look-up."""
    first_words = f"{_name(tool).partition(' ')[0]} {tool.description.partition(' ')[0]}"
    if keywords(first_words) & keywords(READING):
        return True
    return grammar.asks_for_a_deed(request) and not has_pattern("asks_reminder", request)


def _in_common(tool: Tool, request: str) -> set[str]:
    return shared_keywords(f"{_name(tool)} {_purpose(tool)}", request) - keywords(MATERIAL)


def _texts(value: object) -> list[str]:
    if isinstance(value, dict):
        return _texts([*value.values()])
    if isinstance(value, list):
        return [text for each in value for text in _texts(each)]
    if value is None or isinstance(value, bool):
        return []
    return [value if isinstance(value, str) else to_json(value)]


def note_foreign_words(turn: Turn, window: list[Entry], summary: str) -> None:
    """Note what the message and the conversation bring. Tools and features add the rest."""
    message, turn.history = turn.message, window
    is_marked = any(e.metadata.foreign or e.quotes or e.pictures for e in window)
    unchecked = [*takewhile(lambda entry: entry.metadata.foreign is None, reversed(window))]
    has_results = any(entry.type == "tool" for entry in unchecked)
    has_old_summary = bool(summary) and len(unchecked) == len(window)
    has_more = bool(message.quotes or message.pictures or message.files)
    turn.has_foreign_words |= has_more or is_marked or has_results or has_old_summary
    turn.overheard += [
        f"{entry.metadata.speaker}\n{entry.own_text}"
        for entry in window
        if entry.type == "human" and entry.metadata.author != turn.person.account
    ]
