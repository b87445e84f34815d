import base64

import pytest

from tests.fakes import audio, line
from tests.fakes.audio import FakeAudio, sound_of
from tests.fakes.server import Reply
from tests.support import unique


@pytest.fixture
def server(bot):
    with FakeAudio() as fake:
        bot.set(TRANSCRIBE_MODEL="hears", TRANSCRIBE_BASE_URL=f"{fake.url}/v1")
        bot.set(TRANSCRIBE_API_KEY=audio.KEY)
        yield fake


def on_line(channels, data, seconds=3):
    channels.line.files[name := unique("m")] = data
    content = {"id": name, "duration": 1000 * seconds, "contentProvider": {"type": "line"}}
    channels.deliver(line.signed(line.event(None, channels.user, type="audio", **content)))
    return channels.line.texts[-1]


def clip(channels, text):
    file = channels.slack.file("audio_message.webm", sound_of(text).wav(), "audio/webm")
    return file | {"subtype": "slack_audio", "duration_ms": 3000}


def test_a_voice_message_on_line_is_shown_and_answered_like_text(channels, bot, server):
    channels.bot.http("POST", "/robot", {"direction": "center"})  # Other tests move it too.
    answer, waits = channels.line.answer, [Reply(b"", 202)]
    channels.line.answer = lambda r: waits.pop() if waits and "content" in r.path else answer(r)
    channels.make_owner()
    assert on_line(channels, sound_of("左を向いて").wav()) == "🎤 左を向いて\n\n左を向きました。"
    assert bot.pose[0] == 90 and bot.contents(f"line:{channels.user}")[0] == "左を向いて"


def test_a_clip_in_slack_is_the_senders_words_and_a_forwarded_one_is_quoted(channels, server):
    reply = channels.dm("", subtype="file_share", files=[clip(channels, "Hi <!channel>")])
    assert "🎤 `Hi &lt;!channel&gt;`" in reply and channels.asked == "Hi <!channel>"
    channels.dm(
        "What is this?", attachments=[{"is_share": True, "files": [clip(channels, "look up")]}]
    )
    assert channels.asked.endswith("> look up")


def test_what_is_heard_is_never_a_command(channels, server):
    assert on_line(channels, sound_of("/link").wav()).endswith("Re: /link")


@pytest.mark.parametrize(
    ("data", "seconds", "told", "asked"),
    [
        (sound_of(" ").wav(), 3, "I heard no words", 1),
        (b"junk", 3, "I could not listen", 1),
        (sound_of("Hi").wav(), 601, "too long", 0),
    ],
)
def test_a_failure_is_explained(channels, bot, server, data, seconds, told, asked):
    assert told in on_line(channels, data, seconds)
    assert (len(server.requests), bot.model.requests) == (asked, [])


def test_on_another_server_it_is_off_until_it_is_set(channels):
    assert "TRANSCRIBE_MODEL" in on_line(channels, sound_of("Hi").wav())


def test_the_chat_models_key_goes_to_no_other_server(channels, bot, server):
    bot.set(TRANSCRIBE_API_KEY="")
    on_line(channels, sound_of("Hi").wav())
    assert server.requests[0].headers["authorization"] == "Bearer none"


def test_strangers_and_spent_budgets_cost_nothing(channels, bot, server):
    bot.set(DAILY_TOKENS_PER_PERSON=1)
    channels.say("Hello")
    assert "allowance" in on_line(channels, sound_of("Hi").wav())
    bot.set(GUESTS="off")
    assert "/allow" in on_line(channels, sound_of("Hi").wav())
    assert server.requests == []


def test_the_api_takes_a_recording(bot, server):
    file = {"name": "memo.WAV", "base64": base64.b64encode(sound_of("Buy milk").wav()).decode()}
    bot.ask("What did I note?", attachments=[file], key="k")
    server.answer = lambda _: Reply({"text": "Bye milk"})
    assert bot.chat("What did I note?", attachments=[file], key="k").status == 200
    assert "> Buy milk" in bot.model.last_prompt
