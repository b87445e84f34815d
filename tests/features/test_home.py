"""Who belongs to the home, and what becomes its own."""

import re

import pytest

from tests.conversation.test_confirming import with_the_letter
from tests.fakes import line
from tests.fakes.model import calls, says
from tests.features.test_documents import search, send_file
from tests.support import unique

pytestmark = pytest.mark.usefixtures("household")

SHOW = "Show the shopping list"


@pytest.fixture
def family(channels):
    channels.bot.set(GUESTS="off")
    channels.make_owner()
    channels.say("/allow", group=(group := unique("C")))
    channels.say("/home", group=group)
    channels.say("Add milk to the shopping list")
    return group


@pytest.mark.parametrize(
    ("text", "is_shared"),
    [
        ("Add family lawyer to my calendar tomorrow at 3pm", False),
        ("Add buy our anniversary gift to my to-do list", False),
        ("Add a gift for the family to my to-do list", False),
        ("明日の16時に皆川さんとデートの予定を入れて", False),
        ("明日の16時に家族会議の予定を入れて", False),
        ("把明天下午五點的家庭醫學科看診加到行事曆", False),
        ("Add picnic to our calendar tomorrow at 3pm", True),
        ("Add mow the lawn to the family to-do list", True),
        ("家族のカレンダーに明日の16時に遠足を入れて", True),
        ("家族のやることリストに掃除を追加して", True),
        ("把明天下午五點的野餐加到家裡的行事曆", True),
    ],
)
def test_a_thing_is_shared_only_if_that_is_said_of_its_place(bot, text, is_shared):
    bot.ask("Add dusting to the family to-do list")
    bot.ask("Remove dusting from the family to-do list")
    assert bot.chat(text)["via"] == "reflex"
    found = bot.http("GET", f"{bot.path()}/overview", query={"console": 1})
    every = found["lists"] + found["events"]
    assert [each["whose"] for each in every] == ["home" if is_shared else "own"]


def test_a_member_reaches_the_home_from_writing_in_its_group_until_they_leave(channels, family):
    member = unique("U")
    assert "milk" not in channels.say(SHOW, member)
    channels.say_in(family, "Hello", member)
    assert "milk" in channels.say(SHOW, member)
    channels.deliver(line.signed(line.member_left(member, family)))
    channels.say("/allow line:" + member)
    assert channels.say(SHOW, member) == "The shopping list is empty."
    for command in ("/forget all", "/forget yes"):
        channels.say(command, member)
    assert "Hello" not in str(channels.bot.contents(f"line:{family}"))


def test_who_has_come_in_with_the_group_no_longer_waits(channels, family):
    child, stranger = unique("U"), unique("U")
    for each in (child, stranger):
        channels.say("Hello", each)
    assert child in channels.say("/people")
    channels.say_in(family, "Hello", child)
    listing = channels.say("/people")
    assert child not in listing and stranger in listing


def test_an_event_that_two_people_add_is_there_once(channels, family):
    text = "Put the dentist on the family calendar tomorrow at 4pm"
    assert "Added to the home's" in channels.say_in(family, text, unique("U"))
    assert channels.say(text).startswith("Already in the home's calendar: the dentist")
    assert channels.say("What's on tomorrow?").count("dentist") == 1
    assert "Added to the home's" in channels.say(text.replace("4pm", "5pm"))
    assert "Added to your own" in channels.say(text.replace("the family", "my"))
    which = channels.say("Cancel the dentist")
    assert which.count("(the home's calendar)") == 2 and "(your own calendar)" in which


def test_only_an_owner_joins_a_group_and_parting_it_leaves_the_home_whole(channels, family):
    member, club = unique("U"), unique("C")
    channels.say("/allow", group=club)
    assert "owners" in channels.say("/home", member, group=club)
    assert "milk" not in channels.say_in(club, SHOW)
    assert "milk" in channels.say_in(family, SHOW, member)
    channels.say("/home off", group=family)
    assert "milk" not in channels.say_in(family, SHOW, member) + channels.say(SHOW, member)
    assert "milk" in channels.say(SHOW)


def test_a_fact_that_is_told_in_a_slack_channel_is_known_in_its_other_threads(channels, bot):
    bot.set(ALLOWED_IDS="slack:U1, slack:U2")
    team, other = unique("C"), unique("C")
    bot.model.script(calls("remember", fact="allergy: quince"), says("Noted."))
    channels.mention("Remember that I am allergic to quince", team, "U1")
    channels.mention("What shall we order?", team, "U2")
    assert "allergy: quince" in bot.model.last_prompt
    channels.mention("What shall we order?", other, "U2")
    assert "quince" not in bot.model.last_prompt
    bot.model.script(calls("forget", fact="allergy: quince"), says("Gone."))
    channels.mention("Forget the allergy to quince", team, "U2")
    channels.mention("And now?", team, "U1")
    assert "allergy: quince" not in bot.model.last_prompt


@pytest.mark.slow
def test_a_document_of_the_home_is_found_by_its_members_and_nobody_else(channels, bot, family):
    member, outsider, club = unique("U"), unique("U"), unique("C")
    channels.say_in(family, "Hello", member)
    channels.say("/allow", group=club)
    channels.say(f"/allow line:{outsider}")
    sent = send_file(
        channels, "trip.txt", b"The trip is to see a kestrel.", group=family, mention=False
    )
    channels.say("Keep this", group=family, quotedMessageId=sent["message"]["id"])
    assert "see a kestrel" in search(bot, "trip", channels.say, member)
    send_file(channels, "fees.txt", b"Mine are 5.")
    theirs = send_file(channels, "fees.txt", b"Ours are 9.", group=family, mention=False)
    channels.say("Keep this", group=family, quotedMessageId=theirs["message"]["id"])
    bot.model.script(calls("read_document", name="fees.txt"), says("Read."))
    channels.say("Read me fees.txt")
    assert "Mine are 5" in bot.model.last_tool_result
    assert "trip.txt" not in channels.say("/docs", outsider) + channels.say("/docs", group=club)
    channels.say("/home off", group=family)
    assert "trip.txt" not in channels.say("/docs", member)
    assert "trip.txt" in channels.say("/docs", group=family)
    channels.deliver(line.signed(line.unsend(sent)))
    assert "trip.txt" not in channels.say("/docs", group=family)


def test_changing_all_beside_a_file_still_asks_about_anothers_reminder(channels, bot, family):
    channels.say_in(family, "Remind us tomorrow at 9am to feed the cat", unique("U"))
    with_the_letter(bot, "Summarise this", calls("change_reminder", id="all", text="Pay now"))
    assert "feed the cat" in channels.say_in(family, "List my reminders")


def test_a_fact_of_a_group_outlasts_a_repeat_in_private_and_anothers_removal(channels, bot, family):
    def tell(user, **options):
        bot.model.script(calls("remember", fact="birthday: May 3"), says("Noted."))
        channels.say("Keep this in mind", user, **options)

    first, second = unique("U"), unique("U")
    for user, options in ((first, {"group": family}), (second, {"group": family}), (first, {})):
        tell(user, **options)
    codes = re.findall(r"(\w{6})\W+birthday: May 3(?! \(20)", channels.say("/facts", group=family))
    assert len({*codes}) == 2
    channels.say(f"/facts remove {codes[0]}", group=family)
    assert codes[1] in channels.say("/facts", group=family)


def test_memory_shows_ones_own_things_and_counts_as_forget_does(channels, family):
    channels.say_in(family, "Remind us tomorrow at 9am to feed the cat", unique("U"))
    channels.say("Remind me every Sunday at 6pm to call Aki")
    channels.say("Add dentist to my calendar tomorrow at 3pm")
    shown, warning = channels.say("/memory"), channels.say("/forget")
    assert "every Sunday" in shown and "Your own events: 1." in shown and "cat" not in shown
    assert re.search(r"(\d+) messages", shown)[1] == re.search(r"messages: (\d+)", warning)[1]
    assert "/allow" not in channels.say("/home", group=family)
