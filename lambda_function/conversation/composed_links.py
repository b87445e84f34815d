"""Drops the links that a model has put together, which could carry private words to a stranger.

A chat service may fetch a link for its preview, so nobody need even tap it.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from urllib.parse import unquote

from lambda_function.core.feature import Feature
from lambda_function.core.settings import Settings
from lambda_function.core.text import to_json
from lambda_function.core.turn import Arguments, Turn
from lambda_function.language.links import LINK, trimmed

ANY_LINK = LINK.replace("(?a)", "(?ai)")
HOST_ALONE = r"[\w-]+\.\w+"  # Such as amazon.com or ASP.NET. It can carry nothing.
CODE = r"(?i)[\w.-]+\.(?:js|ts|json|css|html)/.*|[\w.-]+\.(?-i:[A-Z][a-z]{3}\w*)(?:[^\w/.?#:].*)?"
LABELLED = r"!?\[([^\[\]\n]{0,500})\]\(\s*<?([^\s()<>]*(?:\([^\s()]*\)[^\s()<>]*)*)>?\)"


class ComposedLinks:
    def __init__(self, turn: Turn, features: Sequence[Feature], settings: Settings) -> None:
        self._turn, self._features, self._settings = turn, features, settings

    def only_given(self, text: str) -> str:
        """Return the text with a note in place of each link that nobody gave the model."""
        if not self._is_exposed:
            return text
        note = self._turn.say("link_dropped")

        def labelled(match: re.Match[str]) -> str:
            is_a_link = re.search(ANY_LINK, match[2])
            return f"{match[1]} {note}" if is_a_link and not self._is_given(match[2]) else match[0]

        def bare(match: re.Match[str]) -> str:
            link = trimmed(match[0].partition("](")[0])
            after = re.sub(ANY_LINK, bare, match[0][len(link) :])
            if re.fullmatch(CODE, link) or re.fullmatch(HOST_ALONE, link):
                return link + after  # As in Node.js/Express or java.io.File.
            if not self._is_given(link):
                return note + after
            # A chat app may take Japanese or Chinese that follows for a part of the address.
            glued = re.findall(r"^\S*", match.string[match.end() :])[0].rstrip("。、，.,)")
            is_apart = not glued or ")" in after or self._is_given(match[0] + glued)
            return link + after if is_apart else f"{link}{after} "

        return self._without_hidden(re.sub(ANY_LINK, bare, re.sub(LABELLED, labelled, text)))

    def safe_start(self, draft: str) -> str:
        """Return as much of an unfinished reply as cannot be the start of a link."""
        if not self._is_exposed:
            return draft
        return re.split(rf"{ANY_LINK}|\]\(|(?<![\w.-])[\w.-]+\Z", draft, maxsplit=1)[0]

    @property
    def _is_exposed(self) -> bool:
        turn = self._turn
        return turn.has_foreign_words or any(re.search(ANY_LINK, each) for each in turn.overheard)

    def _without_hidden(self, text: str) -> str:
        """Markdown can spell an address with entities and escapes, where no pattern finds it."""
        if "](" not in text and "<" not in text:
            return text
        from lambda_function.language.markdown import new_parser

        tokens = [each for block in new_parser().parse(text) for each in block.children or []]
        targets = [each.attrs.get("href") or each.attrs.get("src") for each in tokens]
        if all(self._is_given(str(each)) for each in targets if each):
            return text
        return re.sub(r"<(?=[\w+.-]+[:@])", "< ", text.replace("](", "] ("))

    def _is_given(self, link: str) -> bool:
        wanted = _bare(link)
        site = ".".join(re.split("[/?#:]", wanted)[0].split(".")[-2:])
        if not self._turn.has_foreign_words and site not in str(self._turn.overheard).lower():
            return True  # It leads to nobody who has spoken here.
        if wanted in self._said:
            return True
        return any(
            wanted in _plain(result) and wanted not in _plain(to_json(args))
            for args, result in self._results()
        )

    @cached_property
    def _said(self) -> str:
        """What people gave, and the earlier replies, whose links have passed."""
        turn, message = self._turn, self._turn.message
        texts = [
            message.text,
            *(each.text for each in message.quotes),
            *(entry.text for entry in turn.history if entry.type != "tool"),
            *(fact for feature in self._features for fact in feature.facts(turn)),
            message.chat.persona or self._settings.persona or "",
            to_json([self._settings.premises, message.premises]),
        ]
        return _plain("\n".join(texts))

    def _results(self) -> Iterator[tuple[Arguments, str]]:
        """Yield each call's arguments and result. Code prints whatever the model has it print."""
        turn, tools = self._turn, self._turn.tools.all()
        calls = {c.get("id"): c for e in turn.history for c in e.data.get("tool_calls") or []}
        steps = [(s.tool, s.args, s.result) for s in (*turn.earlier_steps, *turn.steps)]
        for entry in turn.history:
            if call := entry.type == "tool" and calls.get(entry.data.get("tool_call_id")):
                steps.append((call["name"], call["args"], entry.text))
        for name, args, result in steps:
            if name not in tools or not tools[name].runs_code:
                yield args, result


def _bare(link: str) -> str:
    return _plain(re.sub("(?i)^https?://", "", link)).rstrip("/")


def _plain(text: str) -> str:
    return unquote(text).lower()
