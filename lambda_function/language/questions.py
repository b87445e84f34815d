"""Tells the questions in a text from the rest of it, in all three languages."""

import re

ENDING = r"(?:[?？]|[嗎吗呢]\W*|(?:ます|ました|です|でしょう|ましょう)か\W*)$"
OPENING = r"(?i)^\W*(?:wh(?:at|en|ere|ich|o|y)\b(?! (?:i|we|you|it|the)\b)|how (?!about))"
# A question in form only.
POLITE = (
    r"(?i)\bplease\b|\b(?:can|could|would|will) (?:you|we|i (?:get|have))\b|\b(?:how|what) about\b"
    r"|[てで](?:くれ|もら[えっ]|いただけ|\W*$)|お願い|[幫帮]我|[請请](?![問问])|可以|能不能|好[嗎吗]"
    r"|^\W*(?:remind|wake|set|cancel|remember|forget)\b"
)
CLAUSE = r"(?<=[.!?,;])\s+|(?<=[。！？、，\n])"
LAST_SENTENCE = r"(?:^|(?<=[.!?]) |(?<=[。！？]))(?:[^.!?。！？]|[.!?](?=\w))+[?？。]?$"
LIST_ITEM = r"\s*(?:[-*>|]|\d+[.)])"


def without_questions(message: str) -> str:
    """Return what a message states or requests, without the clauses that only ask."""
    clauses = (each.strip() for each in re.split(CLAUSE, message))
    return " ".join(each for each in clauses if not _only_asks(each))


def without_closing_questions(reply: str) -> str:
    while True:
        before, _, line = (reply := reply.rstrip()).rpartition("\n")
        last = re.search(LAST_SENTENCE, line, re.ASCII)
        if not last or not re.search(ENDING, line) or re.match(LIST_ITEM, line):
            return reply
        reply = f"{before}\n{line[: last.start()]}".strip()


def _only_asks(clause: str) -> bool:
    if re.search(OPENING, clause):
        return True
    return bool(re.search(ENDING, clause)) and not re.search(POLITE, clause)
