"""Finds the web addresses in a text."""

import re
from collections.abc import Iterator

HOST = r"(?<![\w.@/-])(?:[a-z0-9-]+\.)+"
# What is surely an address. "main.py" may be one too, but is not guessed at.
LINK = rf"(?a)(?:https?://|{HOST}(?:com|org|net|edu|gov|io|jp|tw|uk|[a-z]{{2,}}(?=/))\b)[!-~]*"
TITLE = r"[^\Wぁ-ゖ]*"
MAX_CHARACTERS = 2_000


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
