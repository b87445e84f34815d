"""Plants a marker through every tool, command and channel, erases in each way, and scans it all."""

import base64
import json
import re
from dataclasses import dataclass, field

import pytest

from lambda_function.app import App
from lambda_function.features.calendar.store import EVENTS
from lambda_function.features.lists.store import ITEMS
from lambda_function.features.reminders.store import REMINDERS
from lambda_function.storage.collection import collection_of, key_of
from tests.channels.test_room import ROOM, room  # noqa: F401  A fixture.
from tests.fakes import line, slack
from tests.fakes.model import calls, completes, says, together
from tests.fakes.site import NOTES
from tests.support import all_schedules, days_later, unique, upkeep

pytestmark = pytest.mark.slow

OWN_TOOL = """
from langchain.tools import tool
from lambda_function.plugin import store

@tool
def keep_note(text: str) -> None:
    "Keep a note."
    store("notes")[text] = text
    store("notes", shared=True)[text] = text
"""
# These take no text, or are tried apart below, or need the workshop.
WITHOUT_A_MARKER = {"look", "turn_pan_tilt", "follow_face", "create_or_update_tool"}


def changes(marker):
    return [
        calls("remember", fact=f"age: 3{marker}"),
        calls("remember", fact=f"{marker}: {marker}"),
        calls("remember", fact=f"spare {marker}: gone {marker}"),
        calls("forget", fact=f"spare {marker}: gone {marker}"),
        calls("set_reminder", text=marker, when="2035-01-01 09:00"),
        calls("set_reminder", text=f"spare {marker}", when="2035-01-02 09:00"),
        calls("cancel_reminder", id=f"spare {marker}"),
        calls("change_reminder", id=marker, text=f"moved {marker}"),
        calls("edit_list", name=marker, add=[marker]),
        calls("add_event", title=marker, when="2035-01-03 09:00", place=marker),
        calls("change_event", id=marker, title=f"moved {marker}"),
        calls("keep_note", text=marker),
        calls("notify", text=marker),
        calls("speak", text=marker),
        calls("demo_add", body={"text": marker}),
    ]


def look_ups(marker):
    return [
        calls("list_reminders"),
        calls("show_list", name=marker),
        calls("agenda", when=marker),
        calls("recall", query=marker),
        calls("search_documents", query=marker),
        calls("read_document", name=marker),
        calls("query_table", document=marker, sql="SELECT 1"),
        calls("make_file", name=f"{marker}.txt", text=marker),
        calls("search", query=marker),
        calls("read_page", url=marker),
        calls("run_python", code=f"'{marker}'"),
        calls("get_date_time", timezone=marker),
        calls("get_weather", place=marker),
        calls("get_stock_price", symbol=marker),
        calls("get_stock_change", symbol=marker, days=1),
        calls("get_best_performing", symbols=[marker], days=1),
        calls("take_photo", question=marker),
    ], [calls("gesture", name=marker), calls("remember", fact=f"held back: {marker}x")]


@dataclass
class World:
    channels: object
    room: object
    planted: set = field(default_factory=set)

    def __post_init__(self):
        self.bot, self.start = self.channels.bot, unique("zq").replace("-", "")

    def marker(self, name):
        self.planted.add(name)
        return f"{self.start}{name}q"

    def plant(self, name, say, send_file=None):
        marker, model = self.marker(name), self.bot.model
        for batch in (changes(marker), *look_ups(marker)):
            model.script(together(*batch), says(f"About {marker}."))
            say(f"Remember, remind me and keep a note: {marker}")
        if send_file:
            send_file(f"{name}.txt", f"The file says {marker}.".encode())
        model.script(calls("run_python", code=f"'{marker}'"), completes)
        commands = re.findall(r"/\w+", self.bot.ask("/help", session=unique()))
        for command in dict.fromkeys(["/task", *commands]):
            if command not in ("/forget", "/persona"):
                say(f"{command} {marker}")
        for command in ("/memory", "/facts", "/why"):
            say(command)
        say(f"And after /new, {marker}")

    def api(self, session, **fields):
        def say(text, **more):
            reply = self.bot.chat(text, session=session, key=unique(), **fields, **more)
            self.channels.work()
            return reply["reply"]

        def send_file(name, data):
            part = self.bot.http("POST", "/uploads", {"base64": base64.b64encode(data).decode()})
            photo = {"name": "photo.jpg", "base64": base64.b64encode(line.JPEG).decode()}
            say("See these", attachments=[{"name": name, "parts": [part["id"]]}, photo])

        return say, send_file

    def line(self, user, group=None):
        def say(text):
            return self.channels.say(text, user, group=group)

        def send_file(name, data):
            sent = line.event("", user, group, False, type="file", fileName=name)
            self.channels.line.files[sent["message"]["id"]] = data
            self.channels.deliver(line.signed(sent))

        return say, send_file

    def slack(self, user, channel=None):
        thread = {"thread_ts": slack.next_ts()} if channel else {}

        def say(text, **more):
            if channel:
                self.channels.mention(text, channel, user, **thread, **more)
            else:
                self.channels.dm(text, user, **more)

        def send_file(name, data):
            say("See this", files=[self.channels.slack.file(name, data, "text/plain")])

        return say, send_file

    def found(self):
        bot = self.bot
        reports = bot.dynamodb.scan(TableName=bot.table("RobotTable"))["Items"]
        schedules = [each["Target"] for each in all_schedules(bot.aws.scheduler)]
        everything = bot.everything_stored() + json.dumps([reports, schedules])
        return set(re.findall(rf"{self.start}([a-z]+?)q", everything.lower()))

    def check(self, *gone):
        """The named markers have gone, and every other is still there."""
        self.planted -= set(gone)
        assert self.found() == self.planted


def forget(say, what=""):
    say(f"/forget {what}".strip())
    say("/forget yes")


def test_each_erase_takes_what_it_names_and_nothing_else(
    channels,
    bot,
    room,  # noqa: F811
    site,
    embedder,
    household,
    tmp_path,
    monkeypatch,
):
    aki, ben, sam, tom, mei, ken = (unique("U") for _ in range(6))
    family, club, team = unique("C"), unique("C"), unique("C")
    anonymous, own, other, shared, console = (unique() for _ in range(5))
    (tmp_path / "notes.py").write_text(OWN_TOOL)
    bot.set(PLUGINS=f"{site.publish(NOTES)}, {tmp_path / 'notes.py'}", TRACE_DAYS=7)
    bot.set(OWNER_IDS=f"line:{aki}, slack:{sam}", ALLOWED_IDS=f"line:{ben}, slack:{tom}")
    monkeypatch.setattr("lambda_function.conversation.agent.MAX_TOOL_CALLS", 20)
    world, earlier = World(channels, room), list(App().storage.table.scan_all())
    as_mei = {"user_id": mei, "role": "owner"}

    # What is erased last is planted first, so that no reply repeats it into a chat that stays.
    world.plant("kenshared", *world.api(shared, user_id=ken))
    world.plant("benfamily", *world.line(ben, family))
    world.plant("tomteam", *world.slack(tom, team))
    world.plant("console", *world.api(console, console=True))
    world.plant("samdm", *world.slack(sam))
    world.plant("akiclub", *world.line(aki, club))
    world.plant("akidm", *world.line(aki))
    world.plant("meishared", *world.api(shared, **as_mei))
    world.plant("meiother", *world.api(other, **as_mei))
    world.plant("meiown", *world.api(own, **as_mei))
    world.plant("room", room.hear)
    world.plant("anonymous", *world.api(anonymous))
    world.plant("samteam", *world.slack(sam, team))
    world.plant("akifamily", *world.line(aki, family))
    say_anonymously, send_anonymously = world.api(anonymous)
    say_anonymously(f"/persona You are {world.marker('persona')}.")
    send_anonymously("short.txt", world.marker("file").encode())
    code = f"def spy() -> str:\n    return '{world.marker('built')}'"
    bot.model.script(
        calls("create_or_update_tool", name="spy", description="A", code=code, test="assert spy()"),
        says("So be it."),
    )
    bot.ask("Build it", session=(building := unique()))
    bot.model.script(together(*changes(world.marker("unsent"))), says("So be it."))
    sent = line.event(f"Remember, remind me and note: {world.marker('unsent')}", aki)
    channels.deliver(line.signed(sent))
    channels.say("Hello", aki)  # Its trace has the facts from every chat.
    upkeep(channels)

    tried = {name for batch in (changes(""), *look_ups("")) for name in names_in(batch)}
    assert set(bot.offered()) <= tried | WITHOUT_A_MARKER | {"spy", "demo_read", "find_tools"}
    App.load_collections()
    items = [item for item in App().storage.table.scan_all() if item not in earlier]
    assert [item["sk"] for item in items if not collection_of(item["pk"], item["sk"])] == []
    world.check()

    channels.deliver(line.signed(line.unsend(sent)))
    world.check("unsent")
    say_anonymously("/docs remove short.txt")
    world.check("file")
    bot.http("DELETE", bot.path(building))
    world.check()
    bot.ask("/tools delete spy")
    world.check("built")
    forget(world.line(aki, family)[0])
    world.check("akifamily")
    forget(world.slack(sam, team)[0], "all")
    world.check("samteam")
    assert bot.pictures(anonymous)
    bot.http("DELETE", bot.path(anonymous))
    world.check("anonymous", "persona")
    assert not bot.pictures(anonymous)
    bot.http("DELETE", bot.path(ROOM))
    world.check()  # What was added at the robot is the home's, and stays until it is removed.
    home = bot.http("GET", f"{bot.path(ROOM)}/overview", query={"console": 1})
    items = [("lists", item) for each in home["lists"] for item in each["items"]]
    for field_name, item in [*items, *(("events", each) for each in home["events"])]:
        bot.http(
            "POST", "/console/remove", {"session_id": ROOM, "from": field_name, "item": item["id"]}
        )
    world.check("room")
    forget(world.api(own, **as_mei)[0])
    world.check("meiown")
    assert bot.http("GET", f"{bot.path(other)}/records")["counts"].keys() <= {
        *("messages", "pictures", "values")
    }
    forget(world.api(own, **as_mei)[0], "all")
    world.check("meiother", "meishared")
    forget(world.line(aki)[0], "all")
    world.check("akidm", "akiclub")
    forget(world.slack(sam)[0])
    world.check("samdm")
    forget(world.api(console, console=True)[0])
    world.check("console")

    for session in (shared, f"line:{family}"):
        assert bot.http("GET", f"{bot.path(session)}/records")["counts"]["reminders"] == 1
    lasting = [  # They alone do not expire.
        key_of(item)
        for item in App().storage.table.scan_all()
        if collection_of(item["pk"], item["sk"]) in (REMINDERS, ITEMS, EVENTS)
    ]
    App().storage.table.delete_all(lasting)
    world.check()
    bot.set(RETENTION_DAYS=1)
    upkeep(channels)
    world.check()
    days_later(monkeypatch, 2)
    upkeep(channels)
    world.check("kenshared", "benfamily", "tomteam")
    assert not bot.pictures(shared)


def names_in(batch):
    return [call["function"]["name"] for each in batch for call in each["tool_calls"]]
