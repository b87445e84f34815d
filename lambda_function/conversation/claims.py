"""Finds the sentences of a reply that report an action which no step bears out."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from lambda_function.core.entries import Entry
from lambda_function.core.turn import Tool, Turn
from lambda_function.language import claims, grammar
from lambda_function.language.claims import Claim, Patterns
from lambda_function.language.grammar import has, is_asserted

READ_CHARACTERS = 400  # Of each sentence, and of the user's message.
REPORT_SENTENCES = 2
OPENING_SENTENCES = 3
CORRECTION = (
    "[Automatic check, not from the user] No tool has done what you report here: {sentences}\n"
    "If the user asked for it, call the tool now. If not, or if you cannot, answer again without "
    "saying that you did it or will. If you mean something from earlier, say so. "
    "Do not mention this check."
)


@dataclass(frozen=True)
class _Found:
    place: slice
    claim: Claim | None  # None if only the shape of the turn shows it to be false.


class ClaimCheck:
    """A sentence is false if it names a kind of action that no tool has done. It is also false if
    a deed was asked for, no tool has changed anything, and it says that a deed is done or coming.
    """

    def __init__(self, turn: Turn, window: list[Entry], *, has_more: bool) -> None:
        """`has_more` says that turns came before the `window`, so an old claim may be true."""
        self._turn, self._window, self._has_more = turn, window, has_more
        self._request = turn.message.text[:READ_CHARACTERS]
        self._cleared = ""  # The finished sentences of a draft, which need no second reading.

    def false_claims(self, reply: str) -> str:
        return " ".join(dict.fromkeys(reply[each.place].strip() for each in self._find(reply)))

    def correction(self, reply: str) -> str:
        """Return what to tell the model about its reply. It is empty if the reply may stand.

        After a change whose outcome is in doubt it is empty too: the model would make it again.
        """
        found = "" if self._turn.tools.is_in_doubt else self.false_claims(reply)
        return found and CORRECTION.format(sentences=found)

    def corrected(self, reply: str) -> str:
        """Return the reply with a denial in place of its false claims."""
        if not (found := list(self._find(reply))):
            return reply
        # A change that was tried and failed is reported as such: it may have gone through in part.
        tried = [name.partition(" ")[0] for name in self._turn.tools.failed_changes]
        named = [each.claim for each in found if each.claim]
        keys = [f"not_done_{claim.kind}" for claim in named if not self._proves(claim, tried)]
        if not tried:
            keys = keys if self._worked else ["nothing_done", *keys]
            keys = keys if named else [*keys, "could_not_do"]
        if self._is_deed_undone:  # What follows a false report is made up too.
            reply = reply[: found[0].place.start] if self._worked else ""
        for start, stop in sorted({(f.place.start, f.place.stop) for f in found}, reverse=True):
            reply = reply[:start] + reply[stop:]
        denials = [self._turn.say(key) for key in dict.fromkeys(keys)]
        return f"{reply.strip()}\n\n{' '.join(denials)}".strip()

    def safe_start(self, draft: str) -> str:
        """Return as much of an unfinished reply as comes before any possible false claim."""
        import regex  # Unlike `re`, it can tell that a text ends in the beginning of a match.

        if self._is_deed_undone and not self._worked:
            return ""  # Any verb may report what was asked for, and the whole reply would go.
        start = len(self._cleared) if draft.startswith(self._cleared) else 0
        ends = [each.place.start for each in self._find(draft, start)]
        for last in grammar.sentences(draft)[-1:] if not self._is_fiction else []:
            self._cleared = draft[: min([last.start(), *ends])]
            if self._is_deed_undone:
                return self._cleared
            text = last[0][-READ_CHARACTERS:]
            for claim in self._unproved():
                for pattern in claim.said.for_text(text):
                    match = regex.search(pattern, text, regex.IGNORECASE, partial=True)
                    if match and match.partial and match[0].strip():
                        ends.append(last.end() - len(match[0]))
        return draft[: min(ends, default=len(draft))]

    def _find(self, reply: str, start: int = 0) -> Iterator[_Found]:
        unproved = self._unproved()
        forms = self._forms_of_a_report(reply) if self._is_deed_undone else []
        if forms:
            reply = grammar.unwrapped(reply)
        for number, sentence in enumerate(grammar.sentences(reply)):
            if number == OPENING_SENTENCES:  # Further on, all but "I did it" is likely advice.
                forms = [form for form in forms if form is claims.any_deed().own]
            if sentence.end() <= start:
                continue
            text = sentence[0].replace("**", "").strip()[:READ_CHARACTERS]
            named = [claim for claim in unproved if is_asserted(claim.said.find(text))]
            suspects: list[Claim | None] = [*named]
            if not named and self._reports_a_deed(text, forms):
                suspects = [None]
            for claim in suspects:
                if not self._is_fictional(claim, reply) and not self._is_earlier(claim, text):
                    yield _Found(slice(*sentence.span()), claim)

    def _forms_of_a_report(self, reply: str) -> list[Patterns]:
        """Return the forms that have no honest use in this reply."""
        deed = claims.any_deed()
        if waiting := self._turn.tools.waiting.values():  # A reply begins with an owner's approval.
            return [deed.own, deed.outcome] if all(each.calls for each in waiting) else []
        if has(grammar.SHOWS_TEXT, reply) and self._has_a_text_to_work_on:
            return []  # The work is there to see.
        forms = [deed.own]
        if has(grammar.REFUSAL, reply):
            return forms
        if not any(self._proves(claim, self._worked) for claim in self._asked):
            forms.append(deed.outcome)  # Else it may be what a search has found.
        if not (self._asked and has(grammar.ASKS_BACK, reply)):
            forms.append(deed.promise)  # Else a tool can keep it, once the person has answered.
        return forms

    def _reports_a_deed(self, sentence: str, forms: list[Patterns]) -> bool:
        deed = claims.any_deed()
        matches = [m for form in forms for m in form.find(sentence) if not deed.talk.find(m[0])]
        if self._worked:
            matches = [each for each in matches if not deed.reading.find(each[0])]
        return is_asserted(matches)

    @property
    def _is_deed_undone(self) -> bool:
        """Whether a deed was asked for, and no tool has changed anything."""
        if self._has_changed(self._worked):
            return False
        wants_a_tool = any(claim in self._asked for claim in self._unproved())
        is_about_text = has(grammar.ABOUT_TEXT, self._request)  # "Delete the last word."
        return self._asks_for_a_deed or (wants_a_tool and not is_about_text)

    @cached_property
    def _asks_for_a_deed(self) -> bool:
        """A request stands through "at seven, for two" and through "did you do it?"."""
        if grammar.asks_for_a_deed(self._request):
            return True
        last = self._window[-1].text[-READ_CHARACTERS:] if self._window else ""
        if has(grammar.YES, self._request) and grammar.offers_a_deed(last):
            return True
        is_an_answer = (
            has(grammar.ASKS_BACK, last)
            and len(self._request) <= grammar.ANSWER_CHARACTERS
            and not has(grammar.QUESTION, self._request)
        )
        goes_on = is_an_answer or has(grammar.LOOKS_BACK, self._request)
        return goes_on and any(map(grammar.asks_for_a_deed, self._said_before[:1]))

    @cached_property
    def _has_a_text_to_work_on(self) -> bool:
        """Whether the message brings a text, or follows one that the bot was asked to write."""
        if has(grammar.DESTINATION, self._request):
            return False
        was_written = any(has(grammar.FOR_WORDS, each) for each in self._said_before[:1])
        return was_written or has(grammar.SHOWS_TEXT, self._request)

    @cached_property
    def _asked(self) -> list[Claim]:
        request = grammar.without_material(self._request)
        known = [] if has(grammar.ASKS_HOW, request) else claims.known()
        return [claim for claim in known if claim.asked.find(request)]

    @property
    def _worked(self) -> list[str]:
        return [step.tool for step in [*self._turn.earlier_steps, *self._turn.steps] if step.ok]

    def _unproved(self) -> list[Claim]:
        return [claim for claim in claims.known() if not self._proves(claim, self._worked)]

    def _tools(self, names: list[str]) -> list[Tool]:
        return [tool for name in names if (tool := self._turn.tools.all().get(name))]

    def _proves(self, claim: Claim, names: list[str]) -> bool:
        return any(
            claim.kind in tool.proves or (tool.is_dynamic and claim.added_tools_prove)
            for tool in self._tools(names)
        )

    def _has_changed(self, names: list[str]) -> bool:
        """An added tool counts even if it only reads, since any verb may name what it does."""
        unasked = {c.kind for c in claims.known() if c.is_incidental and c not in self._asked}
        return any(
            tool.is_dynamic or (tool.changes and unasked.isdisjoint(tool.proves))
            for tool in self._tools(names)
        )

    def _is_fictional(self, claim: Claim | None, reply: str) -> bool:
        is_asked = claim is None or claim in self._asked
        is_writing = has(grammar.ABOUT_WRITING, self._request)
        if has(grammar.A_TALE, reply[:READ_CHARACTERS]) or (is_writing and not is_asked):
            return True
        # "Say hi and turn left" asks for words and for a deed, so a short reply is a report.
        is_short = len(grammar.sentences(reply)) <= REPORT_SENTENCES
        return self._is_fiction and (is_writing or not is_asked or not is_short)

    def _is_earlier(self, claim: Claim | None, sentence: str) -> bool:
        """Return whether the sentence tells of an earlier step that may be real."""
        results = [entry.data for entry in self._window if entry.type == "tool"]
        names = [str(each.get("name")) for each in results if each.get("status") != "error"]
        is_proved = self._proves(claim, names) if claim else self._has_changed(names)
        if not self._has_more and not is_proved:
            return False
        return has(grammar.EARLIER, sentence) or has(grammar.LOOKS_BACK, self._request)

    @cached_property
    def _said_before(self) -> list[str]:
        """The people's earlier messages, the newest first."""
        asked = [entry for entry in reversed(self._window) if entry.type == "human"]
        return [entry.own_text[:READ_CHARACTERS] for entry in asked]

    @cached_property
    def _is_fiction(self) -> bool:
        said = [self._request, *self._said_before]
        return has(grammar.FICTION, next((t for t in said if not has(grammar.GO_ON, t)), ""))
