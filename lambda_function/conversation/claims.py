"""Finds the sentences of a reply that report an action which no step bears out."""

import re
from collections.abc import Iterator
from functools import cached_property

from lambda_function.core import claims
from lambda_function.core.claims import Claim
from lambda_function.core.phrases import say
from lambda_function.core.turn import Turn
from lambda_function.storage.entries import Entry, text_of

SENTENCE = r"(?:[^.!?。！？\n]|\.(?=\w))+[.!?。！？]*"
LONGEST_SENTENCE = 400  # Of a longer one, only this much is read.
# Code and quotations, closed or still being written.
QUOTED = r"(?sm)```.*?(?:```|\Z)|`[^`\n]*`|^>[^\n]*|\"[^\"\n]*\"|“[^”\n]*”|「[^」]*」|『[^』]*』"
QUESTION = r"(?:[?？]|[嗎吗]\W*|(?:ます|ました|です)か\W*)$"
# Before a match, these show that it is supposed, denied, or said of someone else.
NOT_ASSERTED = (
    r"\b(?:if|unless|when|once|whether|until|suppose|imagine|wish|pretend|say|said|says|think"
    r"|thought|not|never|cannot|\w+n['’]t)\b[^,;:]*$"
    r"|もし|(?:彼|彼女|さん|くん|ちゃん|たち|あなた|人)[はが]"
    r"|(?:如果|假如|要是|[沒没未不]|無法|[他她牠])[^，,]*$|[你您]$"
)
EARLIER = (
    r"\b(?:ago|earlier|before|previously|already|yesterday|last (?:time|night|week)|this morning)\b"
    r"|さっき|先ほど|先程|以前|前回|前に|昨日|今朝|すでに|既に|剛才|刚才|之前|先前|稍早|上次|昨天"
)
# The user's words, where they ask about what has been done, or thank for it, and ask for nothing.
LOOKS_BACK = (
    r"\b(?:did|have|had|were|are) you\b|\b(?:was|is|has) (?:my|the|it|that)\b.*\?"
    r"|\bwhat (?:time|happened)"
    r"|^\W*(?:\w+\W+)?(?:thanks?|thx|cheers)\b(?:\W+\w+){0,3}\W*$"
    r"|(?:た|て(?:い)?(?:る|ます))(?:の|ん)?(?:です)?(?:か|っけ|よね|[?？])|ありがと\w{0,8}\W*$"
    r"|了[嗎吗沒没]|有沒有|剛[才剛].*[?？麼]|^\W*(?:謝謝|感謝|多謝)\w{0,2}\W*$"
)
# The user's words, where they ask for text whose "I" is not the bot.
FICTION = (
    r"^\W*(?:(?:please|now|(?:can|could|would|will) you)\W+)*(?:"
    r"(?:tell|give|make up|continue)\b[^.]{0,40}?"
    r"\b(?:story|tale|poem|song|joke|essay|diary|sentences?|dialogue|scene|letter|e-?mail|haiku)\b"
    r"|(?:write(?! (?:\w+ )?down)|compose|draft)\b"
    r"|(?:translate|pretend|imagine|role-?play|let['’]s (?:play|pretend)|say|repeat|rewrite"
    r"|rephrase|proofread|how do (?:you|i) say)\b)"
    r"|(?:物語|お話|昔話|の話|小説|詩|日記|例文|作文)を?\w{0,6}(?:書いて|作って|聞かせて|話して|して)"
    r"|[翻英和]訳|訳して|なりきって|添削|一人称|怪談|短歌|俳句|下書き|文面|を書いて|語にして"
    r"|^(?!.*提醒).*(?:[講說寫編讲说写编].{0,20}(?:故事|詩|小說|日記|笑話)|[寫写](?!下)|翻譯|翻译|造句|假裝|扮演)"
)
ASKS_HOW = (
    r"^\W*(?:how|why|what|wh[eo]\w*)\b|方法|どうやって|どうすれば|って何|怎[麼么]|如何|為什麼"
)
GO_ON = r"^\W*(?:go on|continue|more|and then|what happen\w+ next|続[きけ]|それから|繼續|然後)"
A_TALE = r"once upon a time|昔々|むかしむかし|從前"
ANYTHING = "anything"  # The claim that says only "Done".
CORRECTION = (
    "[Automatic check, not from the user] No tool has done what you report here: {sentences}\n"
    "If the user asked for it, call the tool now. If not, or if you cannot, answer again without "
    "saying that you did it. If you mean something from earlier, say so. Do not mention this check."
)


class ClaimCheck:
    def __init__(self, turn: Turn, window: list[Entry], *, has_more: bool) -> None:
        """`has_more` says that turns came before the `window`, so an old claim may be true."""
        self._turn, self._window, self._has_more = turn, window, has_more

    def correction(self, reply: str) -> str:
        """Return what to tell the model about its reply. It is empty if the reply may stand.

        After a change whose outcome is in doubt it is empty too: the model would make it again.
        """
        if self._turn.tools.is_in_doubt:
            return ""
        sentences = dict.fromkeys(reply[at].strip() for at, _ in self._false_claims(reply))
        return CORRECTION.format(sentences=" ".join(sentences)) if sentences else ""

    def corrected(self, reply: str) -> str:
        """Return the reply with a plain denial in place of its false claims."""
        found, language = list(self._false_claims(reply)), self._turn.language
        if not found:
            return reply
        # A change that was tried and failed is reported as such: it may have gone through in part.
        tried = [name.partition(" ")[0] for name in self._turn.tools.failed_changes]
        kinds = [c.kind for _, c in found if c.kind != ANYTHING and not self._proves(c, tried)]
        denials = [say(f"not_done_{kind}", language) for kind in dict.fromkeys(kinds)]
        if not self._has_worked():  # So the rest is made up too.
            return " ".join(denials if tried else [say("nothing_done", language), *denials])
        for start, stop in sorted({(at.start, at.stop) for at, _ in found}, reverse=True):
            reply = reply[:start] + reply[stop:]
        return f"{reply.strip()}\n\n{' '.join(denials)}".strip()

    def safe_start(self, draft: str) -> str:
        """Return the sentences of an unfinished reply that come before any possible false claim."""
        import regex  # Unlike `re`, it can tell that a text ends in the beginning of a match.

        ends = [at.start for at, _ in self._false_claims(draft)]
        if not self._is_fiction and (last := [*re.finditer(SENTENCE, draft)][-1:]):
            text = last[0][0][-LONGEST_SENTENCE:]
            for claim in filter(self._is_unproved, claims.known()):
                for pattern in self._patterns(claim, text):
                    match = regex.search(pattern, text, regex.IGNORECASE, partial=True)
                    if match and match.partial and match[0].strip():
                        ends.append(last[0].end() - len(match[0]))
        return draft[: min(ends, default=len(draft))]

    def _false_claims(self, reply: str) -> Iterator[tuple[slice, Claim]]:
        unquoted = re.sub(QUOTED, lambda match: "_" * len(match[0]), reply)
        sentences = [each for each in re.finditer(SENTENCE, unquoted) if each[0].strip()]
        is_bare = len(sentences) == 1 or self._turn.steps
        unproved = [
            c for c in claims.known() if self._is_unproved(c) and (is_bare or c.kind != ANYTHING)
        ]
        for sentence in sentences:
            text = sentence[0].strip()[:LONGEST_SENTENCE]
            for claim in unproved:
                if _asserts(self._patterns(claim, text), text) and not self._is_excused(
                    claim, text, reply
                ):
                    yield slice(*sentence.span()), claim

    def _patterns(self, claim: Claim, sentence: str) -> list[str]:
        """Return what reports the action. It takes less where the user has just asked for it."""
        asked = self._turn.message.text[:LONGEST_SENTENCE]
        is_asked = any(_has(each, asked) for each in claim.asked.for_text(asked))
        is_hinted = is_asked and not _has(ASKS_HOW, asked)
        # A step of any kind may be what was asked for, and what the vaguer words are about.
        hinted = claim.hinted.for_text(sentence) if is_hinted and not self._has_worked() else []
        return [*claim.said.for_text(sentence), *hinted]

    def _has_worked(self) -> bool:
        return any(step.ok for step in self._turn.steps)

    def _is_unproved(self, claim: Claim) -> bool:
        return not self._proves(
            claim, [s.tool for s in self._turn.steps if s.ok or claim.kind == ANYTHING]
        )

    def _proves(self, claim: Claim, names: list[str]) -> bool:
        tools = [tool for name in names if (tool := self._turn.tools.all().get(name))]
        return any(
            claim.kind in (ANYTHING, *tool.proves) or (tool.is_added and claim.added_tools_prove)
            for tool in tools
        )

    def _is_excused(self, claim: Claim, sentence: str, reply: str) -> bool:
        """Return whether the sentence is fiction, or tells of an earlier step that may be real."""
        if self._is_fiction or _has(A_TALE, reply):
            return True
        results = [entry["data"] for entry in self._window if entry["type"] == "tool"]
        names = [str(each.get("name")) for each in results if each.get("status") != "error"]
        if not self._has_more and not self._proves(claim, names):
            return False
        return _has(EARLIER, sentence) or _has(
            LOOKS_BACK, self._turn.message.text[:LONGEST_SENTENCE]
        )

    @cached_property
    def _is_fiction(self) -> bool:
        said = [text_of(entry) for entry in self._window if entry["type"] == "human"]
        texts = [text[:LONGEST_SENTENCE] for text in reversed([*said, self._turn.message.text])]
        return _has(FICTION, next((text for text in texts if not _has(GO_ON, text)), ""))


def _asserts(patterns: list[str], sentence: str) -> bool:
    matches = [m for each in patterns for m in re.finditer(each, sentence, re.I)]
    stated = any(not _has(NOT_ASSERTED, sentence[: match.start()]) for match in matches)
    return stated and not _has(QUESTION, sentence)


def _has(pattern: str, text: str) -> bool:
    return bool(re.search(pattern, text, re.IGNORECASE))
