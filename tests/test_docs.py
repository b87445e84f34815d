"""The pages name only what exists. tests/test_guides.py follows the guides."""

import dataclasses
import re

import pytest
import typer.main

from device.__main__ import ACTIONS
from kubifuri import cli, envfile
from kubifuri.envfile import FROM_THE_STACK, NAMES
from kubifuri.stack import local
from lambda_function.app import parse_settings, setting_groups
from lambda_function.core import clock
from lambda_function.core.settings import Settings
from lambda_function.models import ModelSettings, profiles
from lambda_function.models.profiles import main_endpoint, providers
from tests.pages import DOCS, PAGES, blocks
from tests.support import ROOT

SETTING = r"(?m)^\| `([A-Z_]+)` \|(.*?)\|"
KUBIFURI = typer.main.get_command(cli.app)
FLAG = r"(?<![\w-])--?[a-z][\w-]*"


def test_the_settings_page_and_the_example_list_exactly_the_settings():
    rows = re.findall(SETTING, (DOCS / "settings.md").read_text())
    assert sorted(name for name, _ in rows) == sorted(NAMES)
    example = (ROOT / ".env.example").read_text()
    assert set(re.findall(r"(?m)^# ([A-Z_]+)=", example)) == set(NAMES) - set(FROM_THE_STACK)


def test_the_settings_page_gives_the_defaults_of_the_code():
    defaults = {name: [] for name in NAMES}
    for group in (Settings, *setting_groups()):
        for each in dataclasses.fields(group):
            if each.default or each.default is False:
                defaults[each.name.upper()] = [each.default or "false"]
    on_openai = ModelSettings(openai_api_key="key")
    defaults |= {  # These depend on where the bot runs.
        "EMBEDDING_MODEL": [profiles.further_endpoint(on_openai, "embedding").model],
        "TRANSCRIBE_MODEL": [profiles.further_endpoint(on_openai, "transcribe").model],
        "VISION_MODEL": [profiles.further_endpoint(on_openai, "vision").model],
        "TURN_SECONDS": [clock.REQUEST_SECONDS, clock.JOB_SECONDS, local.LOCAL_MODEL_SECONDS],
        "TRACE_DAYS": [Settings.trace_days, local.TRACE_DAYS],
        "WORKSHOP": ["off"],
    }
    rows = re.findall(SETTING, (DOCS / "settings.md").read_text())
    written = {name: re.findall("`(.*?)`", cell) or cell.split() for name, cell in rows}
    assert written == {name: [str(each) for each in values] for name, values in defaults.items()}


def code_in(text):
    """Return each line of a page's shell blocks, and each span of code in its prose."""
    lines = [line for kind, block in blocks(text) if kind == "sh" for line in block.splitlines()]
    return [line.partition(" #")[0] for line in lines] + re.findall(
        r"`([^`\n]+)`", re.sub(r"(?ms)^(`{3,}).*?^\1$", "", text)
    )


def unknown_in(line):
    """Return the subcommands and flags of a `kubifuri` command line that it does not have."""
    command, words = KUBIFURI, re.sub(r'".*?"', "", line).split()[1:]
    while words and hasattr(command, "commands") and not words[0].startswith("-"):
        if (name := words.pop(0)) not in command.commands:
            return [name]
        command = command.commands[name]
    return [flag for flag in re.findall(FLAG, " ".join(words)) if flag not in flags_of(command)]


def flags_of(command):
    return {
        "--help",
        *(flag for each in command.params for flag in each.opts + each.secondary_opts),
    }


def commands_under(command, name="kubifuri"):
    yield name, command
    for word, each in getattr(command, "commands", {}).items():
        yield from commands_under(each, f"{name} {word}")


@pytest.mark.parametrize(
    ("line", "unknown"),
    [
        ("kubifuri logs ID --no-follow --since 2d", []),
        ("kubifuri log", ["log"]),
        ("kubifuri robot ad pi", ["ad"]),
        ("kubifuri robot add pi --lan", ["--lan"]),
    ],
)
def test_a_wrong_command_is_noticed(line, unknown):
    assert unknown_in(line) == unknown


def test_every_command_and_flag_on_every_page_exists():
    targets = re.search(r"\.PHONY: (.*)", (ROOT / "Makefile").read_text())[1].split()
    commands = dict(commands_under(KUBIFURI))
    all_flags = {"--config"}.union(*map(flags_of, commands.values()))
    shown = []
    for page in PAGES:
        for code in code_in(page.read_text()):
            for line in re.findall(r"(?:^| |bin/)(kubifuri [^&|;)]*)", code):
                assert unknown_in(line) == [], f"{page.name}: {code}"
                shown.append(line)
            if code.startswith("--") and code != "--token":  # That one is an MCP server's.
                assert set(re.findall(FLAG, code)) <= all_flags, f"{page.name}: {code}"
            assert set(re.findall(r"\bmake ([a-z-]+)", code)) <= set(targets), page.name
            assert set(re.findall(r"-m device ([a-z]+)", code)) <= set(ACTIONS), page.name
    assert [name for name in commands if not any(name in line for line in shown)] == []


def test_links_between_pages_lead_somewhere():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {name}#{anchor}"


def anchors(page):
    """As GitHub makes them, with a number after a repeated one."""
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?ms)^(`{3,}).*?^\1$", "", page.read_text()))
    plain = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    return [
        f"{each}-{earlier}" if (earlier := plain[:n].count(each)) else each
        for n, each in enumerate(plain)
    ]


def test_each_readme_leads_to_every_page_and_every_picture_is_shown():
    pages = {str(page.relative_to(ROOT)) for page in DOCS.rglob("*.md")}
    for readme, other_language in (("README.md", "robot.ja.md"), ("README.ja.md", "robot.md")):
        linked = set(re.findall(r"\((docs/[^)#]+)", (ROOT / readme).read_text()))
        assert pages - linked == {f"docs/guides/{other_language}"}
    text = "".join(page.read_text() for page in PAGES)
    assert [each for each in DOCS.rglob("*.*") if each.name not in text] == []


def test_the_architecture_page_names_only_files_that_exist():
    names = re.findall(r"`([\w/]+\.py)`", (DOCS / "architecture.md").read_text())
    assert names and all((ROOT / "lambda_function" / name).exists() for name in names)


def test_the_models_page_has_lines_that_choose_each_provider(tmp_path, capsys):
    def read(lines):
        (tmp_path / ".env").write_text(lines)
        return parse_settings(envfile.read(tmp_path / ".env")).of(ModelSettings)

    table, *others = re.findall(r"(?s)```sh\n(.*?)```", (DOCS / "models.md").read_text())
    chosen = {}
    for lines in table.split("\n\n"):
        title = re.sub(r"\W", "", re.match("# ([^,\n]+)", lines)[1]).lower()
        chosen[title] = main_endpoint(read(lines)).profile.provider
    assert chosen == {name: name for name in providers()}
    assert all(read(lines) != read("") for lines in others if "kubifuri" not in lines)
    assert capsys.readouterr() == ("", "")
