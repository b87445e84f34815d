import re

from lambda_function.app import parse_settings
from lambda_function.models import ModelSettings
from lambda_function.models.profiles import main_endpoint, providers
from tests.support import ROOT
from workbench import envfile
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


def test_the_models_page_has_lines_that_choose_each_provider(tmp_path, capsys):
    def read(lines):
        (tmp_path / ".env").write_text(lines)
        return parse_settings(envfile.read(tmp_path / ".env")).of(ModelSettings)

    table, *others = re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "docs" / "models.md").read_text())
    chosen = {}
    for lines in table.split("\n\n"):
        title = re.sub(r"\W", "", re.match("# ([^,\n]+)", lines)[1]).lower()
        chosen[title] = main_endpoint(read(lines)).profile.provider
    assert chosen == {name: name for name in providers()}
    assert all(read(lines) != read("") for lines in others if "kubifuri" not in lines)
    assert capsys.readouterr() == ("", "")
