"""The pages of the manual, for tests that check them against the product."""

import re

from tests.support import ROOT

DOCS = ROOT / "docs"
PAGES = [*ROOT.glob("*.md"), *DOCS.rglob("*.md"), ROOT / "plugins" / "README.md"]


def blocks(text):
    """Return the language and the text of each fenced block."""
    return [found[1:] for found in re.findall(r"(?ms)^(`{3,})(\w*)\n(.*?)^\1$", text)]
