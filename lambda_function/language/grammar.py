"""Tells what a sentence is doing: asserting, asking, requesting, or telling a tale.

A `<name>` in a pattern is an entry of each language's vocabulary.toml, which `has` fills in.
"""

import re
from collections.abc import Iterator

from lambda_function.language.text_files import compiled, expand

ANSWER_CHARACTERS = 60  # A longer message is more than an answer to the bot's question.
SENTENCE = r"(?:[^.!?。！？\n]|\.(?=\w))+[.!?。！？]*"
# Code and quotations, closed or still being written.
QUOTED = (
    r"(?sm)```.*?(?:```|\Z)|`[^`\n]*`|^>[^\n]*|\"[^\"\n]*\""
    r"|“[^”\n]{0,2000}”|「[^」]{0,2000}」|『[^』]{0,2000}』"
)
CLAUSE = r"(?<=[.!?,;])\s+|(?<=[。！？、，\n])"
LAST_SENTENCE = r"(?:^|(?<=[.!?]) |(?<=[。！？]))(?:[^.!?。！？]|[.!?](?=\w))+[?？。]?$"
LIST_ITEM = r"\s*(?:[-*>|]|\d+[.)])"
NEXT_CLAUSE = "[,;—–、，]"
SHOWS_TEXT = r"(?<!\d)[:：]\s*\S|```|\n\s*(?:[-*>]|\d\.)"

QUESTION = r"(?:[?？]|<question_ending>\W*)$"
ANY_QUESTION = QUESTION + r"|<wondering_ending>\W*$"  # Also "Shall we?" and "What about it?".
QUESTION_OPENING = "<question_opening>"
POLITE_REQUEST = "<polite_request>"  # A question in form only.

# Before a match, these show that it is supposed, denied, or said of someone else.
NOT_ASSERTED = "<not_asserted>"
EARLIER = "<earlier>"
# The user's words, where they ask about what has been done, or thank for it, and ask for nothing.
LOOKS_BACK = "<looks_back>"
# The user's words, where they ask for text whose "I" is not the bot.
FICTION = "<fiction>"
# Or where they only may: then it is no excuse for an action that they ask for too.
ABOUT_WRITING = "<about_writing>"
ASKS_HOW = "<asks_how>"
GO_ON = r"^\W*<go_on>"
A_TALE = "<a_tale>"

# What follows tells a request by its grammar, so that no deed has to be named.
COURTESY = r"^\W*(?:<courtesy>\b\W*)*"
REQUEST = "<request>"
# An order with no such mark, in English or Chinese: it starts with none of the small words that
# start a statement or a greeting, and has none of the words that make one.
NO_ORDER = "<no_order>|[?？]"
# A request that words alone can meet: by what it is about, or by its verb.
ABOUT_TEXT = "<about_text>"
FOR_WORDS = "<for_words>|<about_text>"
AND_THEN = "<and_then>"  # "Sum it up and send it to Bob" asks for a deed too.
DESTINATION = "<destination>"  # "Add this to my list: eggs" gives a text, but not to work on.
YES = r"^\W*<agreement>"

# A reply that says what the bot cannot do, and may go on to say how the person can.
REFUSAL = "<refusal>"
# A reply that asks for something, other than whether there is anything else.
ASKS_BACK = r"(?s)^(?!.*<anything_else>).*(?:[?？]|<tell_me>)"
OFFER = "<offer>"

HOST = r"(?<![\w.@/-])(?:[a-z0-9-]+\.)+"
# What is surely an address. "main.py" may be one too, but is not guessed at.
LINK = rf"(?a)(?:https?://|{HOST}(?:com|org|net|edu|gov|io|jp|tw|uk|[a-z]{{2,}}(?=/))\b)[!-~]*"
TITLE = r"[^\Wぁ-ゖ]*"
MAX_CHARACTERS = 2_000


def has(pattern: str, text: str) -> bool:
    """Return whether a text has one of the patterns above, in any language and any case."""
    return bool(compiled(expand(pattern, text)).search(text))


def sentences(reply: str) -> list[re.Match[str]]:
    """Split a reply, with its code and quotations blanked out."""
    unquoted = re.sub(QUOTED, lambda match: "_" * len(match[0]), reply)
    return [each for each in re.finditer(SENTENCE, unquoted) if each[0].strip()]


def unwrapped(reply: str) -> str:
    """Return a reply that is all one quotation with spaces for the marks: it quotes nobody."""
    return f" {reply[1:-1]} " if re.fullmatch(r'["“「][^"“”「」]+["”」]', reply) else reply


def without_material(message: str) -> str:
    """Return what a message asks, without its quotations or the text that it gives to work on."""
    text = re.sub(QUOTED, "_", message)
    start = re.split(r"(?<!\d)[:：]|\n", text)[0]
    return start if has(FOR_WORDS, start) else text


def asks_for_a_deed(message: str) -> bool:
    """Return whether the message is a request that words alone cannot meet."""
    text = without_material(message).strip()
    clauses = [each.strip() for each in re.split(CLAUSE, text)]
    if "```" in message or any(has(FOR_WORDS, each) for each in clauses):
        further = re.split(expand(AND_THEN, text), text, flags=re.IGNORECASE)[1:]
        return any(_is_request(each) and not has(FOR_WORDS, each) for each in further)
    if has(QUESTION, text):  # "Tea or coffee, which is better?" orders nothing.
        return any(has(REQUEST, each) and not has(ASKS_HOW, each) for each in clauses)
    return any(map(_is_request, clauses))


def only_asks_for_deeds(message: str) -> bool:
    """Return whether each of the message's clauses is such a request, so that it tells nothing."""
    return all(asks_for_a_deed(each) for each in re.split(CLAUSE, message) if each.strip())


def offers_a_deed(reply: str) -> bool:
    """Return whether the reply offers to do something that words alone cannot."""
    _, *offered = re.split(expand(OFFER, reply), reply, maxsplit=1, flags=re.IGNORECASE)
    return any(not has(FOR_WORDS, each) for each in offered)


def _is_request(clause: str) -> bool:
    if has(ASKS_HOW, clause):
        return False
    order = re.sub(expand(COURTESY, clause), "", clause, flags=re.IGNORECASE)
    return has(REQUEST, clause) or (has(r"[^\W_]", order) and not has(NO_ORDER, order))


def is_asserted(matches: list[re.Match[str]]) -> bool:
    """Return whether its sentence states any of the matches as a fact about the speaker."""
    return any(
        not has(NOT_ASSERTED, each.string[: each.start()])
        and not has(QUESTION, re.split(NEXT_CLAUSE, each.string[each.end() - 1 :])[0])
        for each in matches
    )


def without_questions(message: str) -> str:
    """Return what a message states or requests, without the clauses that only ask."""
    clauses = (each.strip() for each in re.split(CLAUSE, message))
    return " ".join(each for each in clauses if not _only_asks(each))


def without_closing_questions(reply: str) -> str:
    """Return a reply without the questions at its end, unless they are items of a list."""
    while True:
        before, _, line = (reply := reply.rstrip()).rpartition("\n")
        last = re.search(LAST_SENTENCE, line, re.ASCII)
        if not last or not has(ANY_QUESTION, line) or re.match(LIST_ITEM, line):
            return reply
        reply = f"{before}\n{line[: last.start()]}".strip()


def _only_asks(clause: str) -> bool:
    if has(QUESTION_OPENING, clause):
        return True
    return has(ANY_QUESTION, clause) and not has(POLITE_REQUEST, clause)


def links_in(text: str) -> Iterator[str]:
    for found in re.finditer(LINK, text):
        link = found[0][:MAX_CHARACTERS]
        if re.search(r"[^/]/[^/]+/$", link):  # As on a wiki, whose titles need not be ASCII.
            link += re.findall(TITLE, text[found.end() : found.end() + 100])[0]
        yield trimmed(link)


def trimmed(link: str) -> str:
    """Return a link without the punctuation that follows it."""
    link = re.split('[<>"|`]', link)[0].rstrip(".,;:!?'*]")
    while link.count(")") > link.count("(") and link.endswith(")"):
        link = link[:-1].rstrip(".,;:!?")
    return link
