"""Markdown as Slack's mrkdwn, in which escaping is specified, so that nothing can notify anyone."""

import re

from lambda_function.channels.markup import PlainText

JOINER = "\u200b"  # Slack sees a mark only at the edge of a word, and Japanese has no spaces.
MARKS = {"strong": "*", "em": "_", "s": "~"}


class Mrkdwn(PlainText):
    def text(self, text: str) -> str:
        return re.sub(r"@(?=channel|here|everyone)", f"@{JOINER}", _escape(text))

    def emphasis(self, kind: str, inner: str) -> str:
        mark = MARKS[kind]
        inner = inner.replace(f"{JOINER}{mark}", "").replace(f"{mark}{JOINER}", "")
        return "\n".join(f"{JOINER}{mark}{line}{mark}{JOINER}" for line in inner.splitlines())

    def code(self, text: str) -> str:
        return f"{JOINER}`{_escape(text)}`{JOINER}"

    def code_block(self, text: str) -> str:
        return "```\n" + _escape(text).replace("```", f"`{JOINER}``") + "\n```"

    def link(self, url: str, label: str) -> str:
        if not url.startswith(("https://", "http://", "mailto:")):
            return super().link(self.text(url), label)
        target, label = _escape(url).replace("|", "%7C"), re.sub(r"[<>\n]", " ", label)
        return f"<{target}>" if label in ("", target) else f"<{target}|{label}>"


def _escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
