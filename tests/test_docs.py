import re

from tests.support import ROOT
from workbench.envfile import FROM_THE_STACK, NAMES


def test_the_settings_page_and_the_example_list_exactly_the_settings():
    page = (ROOT / "docs" / "settings.md").read_text()
    assert sorted(re.findall(r"(?m)^\| `([A-Z_]+)`", page)) == sorted(NAMES)
    example = (ROOT / ".env.example").read_text()
    assert set(re.findall(r"(?m)^# ([A-Z_]+)=", example)) == set(NAMES) - set(FROM_THE_STACK)


def test_links_between_pages_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
