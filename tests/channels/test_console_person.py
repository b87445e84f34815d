"""The console and the terminal are one owner, in all their conversations."""

import base64
import re

import pytest

from tests.fakes.model import calls, says
from tests.support import unique

LETTER = {"name": "letter.txt", "base64": base64.b64encode(b"The trip is on Friday.").decode()}


@pytest.fixture
def console(bot):
    def ask(prompt, session=None, **fields):
        return bot.ask(prompt, session=session or unique(), console=True, **fields)

    yield ask
    for command in ("/unlink", "/forget", "/forget yes"):
        ask(command, "last")


def overview(bot, session, **query):
    return bot.http("GET", f"{bot.path(session)}/overview", query=query)


def test_facts_documents_and_reminders_are_there_in_a_new_conversation(bot, console):
    bot.model.script(calls("remember", fact="allergy: quince"), says("So."))
    console("I am allergic to quince")
    console("", attachments=[LETTER])
    console("Remind me to stretch tomorrow at 9")
    console("Hello")
    assert "quince" in bot.model.last_prompt and "letter.txt" in bot.model.last_prompt
    shown = overview(bot, unique(), console=1)
    assert shown["facts"] == ["allergy: quince"]
    assert [len(shown[name]) for name in ("documents", "reminders")] == [1, 1]
    assert "stretch" in console("Cancel all reminders")


def test_a_panel_removes_what_another_conversation_made(bot, console):
    console("Remind me to stretch tomorrow at 9")
    [reminder] = overview(bot, bot.session, console=1)["reminders"]
    item = {"session_id": bot.session, "from": "reminders", "item": reminder["id"]}
    bot.http("POST", "/console/remove", item)
    assert "no reminders" in console("List my reminders")


def test_what_a_conversation_has_stays_with_it(bot, console):
    bot.ask("Remind me to water the fern tomorrow at 9")
    assert "fern" in console("List my reminders", bot.session)
    assert "fern" not in console("List my reminders")
    console("Remind me to stretch tomorrow at 9", bot.session)
    listed = bot.ask("List my reminders")
    assert "fern" in listed and "stretch" not in listed


@pytest.mark.parametrize("user_id", ["console", "console:owner", "owner"])
def test_no_user_id_can_pass_for_the_console(bot, console, user_id):
    console("Remind me to stretch tomorrow at 9")
    assert "no reminders" in bot.ask("List my reminders", user_id=user_id)
    assert bot.chat("Hi", user_id=user_id, console=True).status == 400


def test_the_console_links_to_line_and_gives_it_the_browsers_zone(channels, bot, console):
    channels.make_member()
    code = re.search(r"/link (\w{8})", console("/link", "linking", timezone="Europe/Paris"))[1]
    channels.say(f"/link {code}")
    channels.say("/link yes")
    console("/link yes", "linking")
    console("Remind me to stretch tomorrow at 9")
    assert "stretch" in channels.say("List my reminders")
    assert "Europe/Paris" in channels.say("/timezone")
    assert "(member)" in channels.say("/whoami")
