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
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {name}#{anchor}"


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_architecture_page_names_only_files_that_exist():
    names = re.findall(r"`([\w/]+\.py)`", (ROOT / "docs" / "architecture.md").read_text())
    assert names and all((ROOT / "lambda_function" / name).exists() for name in names)
