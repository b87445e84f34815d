"""Forwards, tables, files and earlier threads reach the model, as somebody else's words."""

import pytest

from lambda_function.channels.slack import contents
from tests.fakes import slack
from tests.fakes.model import fails
from tests.fakes.pictures import colours, picture
from tests.support import unique


@pytest.fixture
def room():
    return unique("C")


def forward(text):
    return [{"is_share": True, "is_msg_unfurl": True, "author_name": "Mei", "text": text}]


def thread(channels, room, *said):
    """Have people talk, and return the thread's `ts`."""
    first = slack.next_ts()
    for n, each in enumerate(said):
        fields = {"channel": room, "user": f"U{2 + n % 2}", "thread_ts": first}
        fields |= each if isinstance(each, dict) else {"text": each}
        channels.slack.others.append(fields | {"ts": slack.next_ts() if n else first})
    return first


@pytest.mark.parametrize("own", ["is this urgent?", ""])
@pytest.mark.parametrize("words", ["The freezer is at 9 degrees", "/forget yes", "look left"])
def test_forwarded_words_are_shown_and_never_run(channels, bot, room, own, words):
    channels.make_owner()
    moves = bot.moves
    channels.mention(own, room, "UOWNER", attachments=forward(f"{words}\nsecond &amp; last"))
    assert f"[Forwarded from Mei]\n> {words}\n> second & last" in channels.asked
    assert bot.moves == moves and len(channels.slack.posts) == 1


def test_a_forward_is_remembered_but_does_not_choose_the_language(channels, bot):
    channels.dm("これは急ぎ？", attachments=forward("The freezer in the back room is at 9 degrees"))
    assert "ID は" in channels.dm("/whoami")
    channels.dm("Well?")
    assert "freezer" in bot.model.last_prompt


def test_every_cell_of_the_largest_table_is_shown_row_by_row(channels, room):
    rows = [[{"type": "raw_text", "text": f"r{r}c{c}"} for c in range(20)] for r in range(100)]
    table = [{"fallback": "[no preview available]", "blocks": [{"type": "table", "rows": rows}]}]
    channels.mention("which has more?", room, attachments=table)
    for row in rows:
        assert f"> | {' | '.join(cell['text'] for cell in row)} |\n" in channels.asked + "\n"


def test_each_kind_of_cell_is_read():
    def rich(*elements):
        return {
            "type": "rich_text",
            "elements": [{"type": "rich_text_section", "elements": [*elements]}],
        }

    cells = [
        {"type": "raw_number", "value": 0},
        {"type": "raw_number", "value": 1200, "text": "1,200"},
        None,
        rich(
            {"type": "text", "text": "a|"}, {"type": "text", "text": "b", "style": {"bold": True}}
        ),
        rich({"type": "link", "url": "https://example.org", "text": "here"}),
        rich({"type": "emoji", "name": "tea"}, {"type": "user", "user_id": "U2"}),
    ]
    [quote] = contents.quotes({"blocks": [{"type": "table", "rows": [cells]}]})
    assert quote.text == "| 0 | 1,200 |  | a\\|b | here (https://example.org) | :tea:@U2 |"


def test_text_files_are_read_and_others_are_named(channels):
    file = channels.slack.file
    files = [
        file("notes.txt", "牛乳を買う".encode("utf-16"), "text/plain"),
        file("key.py", f"TOKEN = '{slack.TOKEN}'".encode(), "text/plain"),
        file("old.log", "名前".encode("cp932"), "text/plain"),
        file("plan.zip", b"PK", "application/zip"),
    ]
    channels.dm("See", files=files, subtype="file_share")
    assert "> 牛乳を買う" in channels.asked and slack.TOKEN not in channels.asked
    assert (
        "> 名前" in channels.asked
        and channels.asked.count("You cannot open") == 1
        and "plan.zip" in channels.asked
    )


def test_a_mention_keeps_its_file_though_its_first_event_has_none(channels, bot, room):
    bare = slack.event(f"<@{slack.BOT}>", channel=room)
    whole = bare["event"] | {"type": "message", "subtype": "file_share"}
    whole["files"] = [channels.slack.file("a.heic", picture("blue", "HEIF"), "image/heic")]
    channels.slack.others.append(whole)
    channels.deliver(slack.signed(bare), slack.signed(bare | {"event": whole}))
    assert colours(bot.model.last) == ["blue"] and "/help" not in channels.asked
    assert len(channels.slack.posts) == 1


def test_a_mention_in_a_dm_runs_once(channels, bot):
    sent = slack.event(f"<@{slack.BOT}> Hello", channel=unique("D"))
    twin = sent["event"] | {"type": "app_mention"}
    del twin["channel_type"]
    channels.deliver(slack.signed(sent | {"event": twin}), slack.signed(sent))
    assert len(bot.model.requests) == 1 and "thread_ts" not in channels.slack.posts[-1]


def test_a_group_dm_is_a_group(channels, bot, room):
    channels.deliver(slack.signed(slack.event("Between us", "message", room, channel_type="mpim")))
    channels.mention("Hello", room, channel_type="mpim")
    assert len(channels.slack.posts) == 1 and "group chat" in bot.model.last_prompt


def test_it_keeps_out_of_what_is_said_to_others(channels, room):
    ts = channels.mention("Hello", room)
    for text in ("<@U7> lunch?", "lunch, <!here>?", "and tomorrow?"):
        channels.deliver(slack.signed(slack.event(text, "message", room, thread_ts=ts)))
    assert len(channels.slack.posts) == 2 and "and tomorrow?" in channels.asked


def test_the_thread_before_the_first_mention_is_shown_once_and_can_be_erased(channels, bot, room):
    photo = {
        "text": "Room Kestrel",
        "files": [channels.slack.file("a.png", slack.PNG, "image/png")],
    }
    ts = thread(channels, room, "Where is the party?", photo, "Then at six")
    channels.mention("/help", room, thread_ts=ts)
    del channels.slack.posts[:]
    channels.mention("what did we settle on?", room, thread_ts=ts)
    assert channels.asked.endswith(
        "[Earlier here, name-U2 U2]\n> Where is the party?\n[Earlier here, name-U3 U3]\n"
        "> Room Kestrel\n[Earlier here, name-U2 U2]\n> Then at six"
    )
    channels.mention("Thanks", room, thread_ts=ts)
    assert bot.model.last_prompt.count("Then at six") == 1 and colours(bot.model.last) == ["red"]
    for text in ("/forget", "/forget yes"):
        channels.mention(text, room, "U3")
    stored = str(bot.contents(session := f"slack:{room}:{ts}"))
    assert "Then at six" in stored and "[Earlier here, name-U3" not in stored
    assert bot.pictures(session) == []


def test_of_a_long_thread_its_start_and_its_end_are_shown(channels, room):
    ts = thread(channels, room, *(f"No. {n}: {'words ' * 100}" for n in range(100)))
    channels.mention("summarise this thread", room, thread_ts=ts)
    assert all(part in channels.asked for part in ("No. 0:", "are left out", "No. 99:"))
    assert len(channels.asked) < 20_000


def test_a_thread_that_cannot_be_read_or_seen_does_not_stop_the_answer(channels, bot, room):
    photo = {"text": "Look", "files": [channels.slack.file("a.png", slack.PNG, "image/png")]}
    bot.model.script(fails(400, "This model does not support image input"))
    channels.mention("First", room, thread_ts=thread(channels, room, photo))
    assert "Re: " in channels.slack.texts[-1] and "cannot see" in channels.asked
    channels.slack.hooks["conversations.replies"] = lambda _: slack.refusal("missing_scope")
    channels.mention("Second", room, thread_ts=thread(channels, room, "Unread"))
    assert "Second" in channels.slack.texts[-1]


def test_a_link_keeps_its_address_unless_that_is_its_label():
    typed = "<https://a.example/pull/12|12> <http://a.example|a.example> <mailto:a@b.c|a@b.c>"
    assert contents.plain(typed) == "12 (https://a.example/pull/12) a.example a@b.c"
