"""What the real services do, though their documents hardly say so."""

import json

import pytest

from lambda_function.app import App
from lambda_function.channels.slack import SlackSettings
from lambda_function.channels.slack.web_api import WebApi
from lambda_function.core.errors import UndeliverableError
from lambda_function.features.reminders.store import ReminderStore
from tests.fakes import line, slack
from tests.fakes.audio import KEY, FakeAudio
from tests.fakes.aws_proxy import aws_error, operation
from tests.fakes.documents import pdf
from tests.fakes.model import calls, says
from tests.fakes.server import HANG_UP, Reply
from tests.support import ROOT, unique

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("is_on_a_grid", [False, True])
def test_a_pdf_in_slack_is_read(channels, is_on_a_grid):
    channels.slack.is_on_a_grid = is_on_a_grid
    file = channels.slack.file("a.pdf", pdf(["Kestrel"]), "application/pdf")
    channels.dm("See", files=[file], subtype="file_share")
    assert "Kestrel" in channels.asked


def test_the_token_follows_a_redirect_only_to_slacks_file_hosts():
    headers_for = WebApi(SlackSettings(slack_bot_token="xoxb-1"))._headers_for
    assert headers_for("https://files-origin.slack.com/a") == {"Authorization": "Bearer xoxb-1"}
    assert headers_for("https://slack-files.com/a") == {}
    for url in (
        "https://team.slack.com/?redir=a",
        "https://files.slack.com.example/",
        "http://files.slack.com/",
    ):
        with pytest.raises(UndeliverableError):
            headers_for(url)


def test_a_clip_that_is_mp4_is_named_so(channels, bot):
    with FakeAudio() as server:
        bot.set(
            TRANSCRIBE_MODEL="hears", TRANSCRIBE_BASE_URL=f"{server.url}/v1", TRANSCRIBE_API_KEY=KEY
        )
        clip = channels.slack.file("audio_message.webm", b"\0\0\0\x18ftypM4A ", "audio/webm")
        channels.dm("", files=[clip | {"subtype": "slack_audio"}], subtype="file_share")
        assert b'filename="sound.m4a"' in server.requests[0].body


def test_a_mentioned_colleague_has_a_name_if_slack_gives_one(channels):
    channels.slack.users["U0MEI77"] = {"profile": {"display_name": "Meiling"}}
    channels.dm("Write a birthday note for <@U0MEI77>")
    assert "for @Meiling (U0MEI77)" in channels.asked
    channels.slack.hooks["users.info"] = lambda _: slack.refusal("fatal_error")
    assert channels.dm("And for <@U0AKI11>").startswith("Re: ")


def test_a_thread_shows_a_reaction_once_slack_has_no_status(channels):
    channels.slack.hooks["assistant.threads.setStatus"] = lambda _: slack.refusal("unknown_method")
    channels.mention("Hello", unique("C"))
    assert [m for m in channels.slack.methods if "reactions" in m] == [
        "reactions.add",
        "reactions.remove",
    ]


def test_a_task_from_a_channel_that_the_bot_is_not_in_ends_in_a_dm(channels, bot):
    channels.make_owner()
    channels.slack.foreign_channels.add(room := unique("C"))
    bot.model.script(calls("get_date_time"), calls("task_completed", result="Kestrel"))
    channels.deliver(slack.signed_form(channels.slack.command("task Find it", room, "UOWNER")))
    assert channels.slack.posts[-1]["channel"] == "UOWNER" and "Kestrel" in channels.slack.texts[-1]


def test_whoever_leaves_a_slack_channel_leaves_the_home(channels, bot, household):
    room, user = unique("C"), channels.user
    bot.set(OWNER_IDS="slack:UOWNER", ALLOWED_IDS=f"slack:{user}")
    channels.mention("/home", room, "UOWNER")
    channels.mention("Add milk to the shopping list", room, user)
    assert "milk" in channels.dm("Show the shopping list")
    channels.deliver(slack.signed(slack.event(None, "member_left_channel", room, user)))
    assert "milk" not in channels.dm("Show the shopping list")


@pytest.mark.parametrize("faults", [0, 2])
def test_a_line_reply_whose_response_was_lost_is_not_pushed(channels, monkeypatch, faults):
    """With many faults after it, only the next attempt at the message learns that it arrived."""
    answer, lost = channels.line.answer, [HANG_UP, *[Reply({}, 500)] * faults]

    def lossy(request):
        reply = answer(request)
        return lost.pop(0) if lost and request.path.endswith("/reply") else reply

    monkeypatch.setattr(channels.line, "answer", lossy)
    channels.deliver(line.signed(line.event("Hello", channels.user)))
    assert [how for how, *_ in channels.line.sent] == ["reply"] and not lost


def test_a_late_line_event_whose_token_is_dead_is_pushed_even_after_a_fault(channels, monkeypatch):
    answer, faults = channels.line.answer, [Reply({}, 500)]
    monkeypatch.setattr(
        channels.line,
        "answer",
        lambda request: faults.pop() if faults and "/reply" in request.path else answer(request),
    )
    event = line.event("Hello", channels.user)
    event["timestamp"] -= 21 * 60_000
    channels.line.spent_tokens.add(event["replyToken"])
    channels.deliver(line.signed(event))
    assert [how for how, *_ in channels.line.sent] == ["push"] and not faults


def test_no_two_chats_saves_write_one_item(channels, bot, proxy):
    def written(chat):
        keys = set()

        def note(request, _):
            for each in (
                request.json["TransactItems"] if operation(request) == "TransactWriteItems" else []
            ):
                [(kind, write)] = each.items()
                item = write.get("Key") or write["Item"]
                keys.update(
                    [json.dumps([item.get(n) for n in ("pk", "sk", "SessionId")])]
                    * (kind != "ConditionCheck")
                )

        proxy.interfere = note
        bot.model.script(calls("remember", fact="I like tea"), says("Noted."))
        channels.say("Remember that I like tea", chat)
        return keys

    first, second = written(unique("U")), written(unique("U"))
    assert first and not first & second


def test_an_overdue_reminder_rings_though_the_scheduler_refuses_the_past(
    channels, bot, proxy, clock
):
    channels.say("Remind me in 2 hours to stretch")
    clock.go(clock.real_time() + 3 * 3_600)
    proxy.interfere = lambda request, _: (
        aws_error("ValidationException") if request.path.startswith("/schedules/") else None
    )
    ReminderStore(App()).schedule_all()
    assert channels.work_on(channels.receive("TIMER_QUEUE"))
    channels.work()
    assert "stretch" in channels.pushes()[-1]


def test_the_template_allows_the_workers_chains_and_bedrocks_subscription():
    template = (ROOT / "template.yaml").read_text()
    worker = template.partition("  WorkerFunction:")[2].partition("Events:")[0]
    assert "RecursiveLoop: Allow" in worker and "aws-marketplace:Subscribe" in template
