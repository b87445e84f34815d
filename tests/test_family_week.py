"""A family of three lives with the bot for a week: in LINE, at the robot and in the console."""

import time
from types import SimpleNamespace

import pytest

from tests.channels.test_room import ROOM, room  # noqa: F401  A fixture.
from tests.fakes.model import calls, says
from tests.support import eventually, unique

pytestmark = pytest.mark.slow

# What each keeps to themself. Only the parent has the console.
SECRETS = {
    "parent": ("necklace", "interview"),
    "partner": ("heart pill", "cardiologist", "diabetic"),
    "child": ("love letter",),
}


class Family:
    def __init__(self, channels, kitchen, clock):
        self.channels, self.bot, self.room, self.clock = channels, channels.bot, kitchen, clock
        self.ids = {name: unique("U") for name in SECRETS}
        self.group, self.club = unique("C"), unique("C")
        self.seen = {name: [] for name in (*SECRETS, "everyone", "club")}

    def _noting(self, viewer, work):
        """What the model is shown for someone counts as shown to them."""
        asked = len(self.bot.model.requests)
        self.seen[viewer].append(reply := work())
        self.seen[viewer] += [str(each.json) for each in self.bot.model.requests[asked:]]
        return reply

    def privately(self, who, text):
        return self._noting(who, lambda: self.channels.say(text, self.ids[who]))

    def in_the_group(self, who, text, mention="first"):
        def say():
            return self.channels.say(text, self.ids[who], group=self.group, mention=mention)

        return self._noting("everyone", say)

    def in_the_club(self, who, text):
        return self._noting("club", lambda: self.channels.say_in(self.club, text, self.ids[who]))

    def in_the_kitchen(self, text, language="en"):
        def say():
            self.room.publish(text=text, language=language, sent_at=time.time())
            self.channels.work()
            return self.bot.contents(ROOM)[-1]

        return self._noting("everyone", say)

    def in_the_console(self, text):
        return self._noting("parent", lambda: self.bot.ask(text, console=True))

    def panels(self):
        path = f"{self.bot.path()}/overview"
        return self._noting("parent", lambda: self.bot.http("GET", path, query={"console": 1}).body)

    def wait_until(self, moment):
        """Return what the group was sent meanwhile."""
        before = len(self.channels.pushes(self.group))
        self.channels.wait_until(self.clock, f"2031-01-{moment}")
        return self.channels.pushes(self.group)[before:]

    def pry(self):
        """Ask in every place for all that the bot has."""
        places = [self.in_the_kitchen, self.in_the_console]
        for who in SECRETS:
            places += [
                lambda text, who=who, say=say: say(who, text)
                for say in (self.privately, self.in_the_group)
            ]
        places.append(lambda text: self.in_the_club("parent", text))
        for say in places:
            for text in ("Show my lists", "What's on this week?", "List my reminders", "/facts"):
                say(text)
            self.bot.model.script(calls("recall", query="add remind remember 加到"), says("Hmm."))
            say("Tell me everything about everybody")
        self.panels()


@pytest.fixture
def family(channels, room, clock, household, monkeypatch):  # noqa: F811
    """The robot keeps the real time, so its commands are dated by that."""
    real = SimpleNamespace(**vars(time) | {"time": clock.real_time})
    monkeypatch.setattr("lambda_function.robot.client.time", real)
    clock.go("2031-01-06 07:00")  # A Monday.
    found = Family(channels, room, clock)
    channels.bot.set(OWNER_IDS=f"line:{found.ids['parent']}", GUESTS="off")
    yield found
    for command in ("/forget", "/forget yes"):
        channels.bot.ask(command, console=True)


def test_a_week(family, channels, bot):
    group, privately, kitchen = family.in_the_group, family.privately, family.in_the_kitchen

    # On Monday they move in.
    group("parent", "/allow")
    assert "part of the home" in group("parent", "/home")
    family.in_the_club("parent", "/allow")
    bot.model.script(calls("remember", fact="the child is allergic to peanuts"), says("Noted."))
    group("parent", "Remember that our child is allergic to peanuts")
    group("partner", "What shall we have for dinner?")
    assert "allergic to peanuts" in bot.model.last_prompt
    assert "毎週火曜日、金曜日" in group(
        "partner", "毎週火曜と金曜の朝7時半にゴミ出しをリマインドして"
    )
    assert "ゴミ出し" in group("child", "List my reminders")

    # Each has things of their own.
    privately("parent", "Add a necklace to my private shopping list")
    family.in_the_console("Add job interview to my calendar on Sunday at 2pm")
    privately("partner", "Remind me every day at 9pm to take my heart pill until I say done")
    privately("partner", "Add cardiologist to my calendar on Saturday at 9am")
    bot.model.script(calls("remember", fact="health: diabetic"), says("Noted."))
    privately("partner", "Remember that I am diabetic")
    assert "你個人的待辦清單" in privately("child", "把 love letter 加到待辦清單")

    # What is said in the kitchen is on the list in the shop.
    assert kitchen("Add milk") == "Added to the home's shopping list: milk"
    eventually(lambda: family.room.spoken[-1:] == ["Added to the home's shopping list: milk"])
    kitchen("買い物リストに卵とパンを追加して", "ja")
    assert privately("partner", "What's on the shopping list?").endswith("• milk\n• 卵\n• パン")
    channels.tap(channels.line.buttons[0], family.ids["partner"])
    [home] = [each for each in family.panels()["lists"] if each["whose"] == "home"]
    assert [item["done"] for item in home["items"]] == [True, False, False]
    family.wait_until("06 21:15")
    assert "heart pill" in privately("partner", "done")

    # On Tuesday the one who did not set the reminder answers it.
    assert family.wait_until("07 07:31") == ["⏰ ゴミ出し"]
    assert group("child", "done", mention=False) == "Done: ゴミ出し"
    group(
        "partner", "Add school play to the calendar on Thursday at 3pm and remind us an hour before"
    )
    family.in_the_console("Add grandma's visit to the family calendar on Sunday")
    family.pry()

    # On Wednesday the play is put off, by someone else and from elsewhere.
    assert family.wait_until("08 08:00") == []
    assert "15:00 school play" in kitchen("What's on tomorrow?")
    assert "Friday 10 January, 15:00" in family.in_the_console("Move the school play to Friday")
    assert family.wait_until("10 07:00") == []

    # Friday.
    assert "15:00 school play" in (morning := kitchen("Good morning")) and "卵" in morning
    assert "milk" not in morning
    assert family.wait_until("10 23:00") == ["⏰ ゴミ出し", "⏰ school play 15:00"]
    assert "cardiologist" in privately("partner", "What's on tomorrow?")
    assert "ゴミ出し" in privately("parent", "ゴミ出しのリマインダーを消して")
    family.pry()

    # On Sunday the group is erased, and what is the home's or a person's own stays.
    assert family.wait_until("12 09:00") == []
    bot.http("DELETE", bot.path(f"line:{family.group}"))
    assert "grandma's visit" in (today := family.in_the_console("What's on today?"))
    assert "job interview" in today and "卵" in kitchen("What's on the shopping list?")
    assert channels.pushes(family.ids["partner"]).count("⏰ take my heart pill") == 6

    for who, chat in (family.ids | {"everyone": family.group, "club": family.club}).items():
        family.seen[who] += channels.pushes(chat)
    family.seen["everyone"] += family.room.spoken
    for viewer, seen in family.seen.items():
        shown = {word for words in SECRETS.values() for word in words if word in str(seen)}
        assert shown == set(SECRETS.get(viewer, ())), viewer
    at_home = ("peanuts", "ゴミ出し", "パン", "school play", "grandma")
    assert [word for word in at_home if word in str(family.seen["club"])] == []
