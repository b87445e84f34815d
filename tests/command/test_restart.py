"""The local stack is stopped or stalled with work in hand, and carries on."""

import threading
import time
from datetime import UTC, datetime, timedelta

import pytest
import requests

from kubifuri.stack.disk import SCRUB_SECONDS
from tests.commands import emulator_of
from tests.conversation.test_erasing import unsend
from tests.fakes import line
from tests.fakes.model import calls, completes, echo, says
from tests.features.test_tasks import SUM
from tests.support import eventually, unique

STALL_SECONDS = 15  # Several times the time-out of the function's own clients.


@pytest.mark.slow
@pytest.mark.parametrize("stop", ["kill", "terminate"])
def test_webhooks_a_routine_and_a_task_carry_on_after_a_stop(channels, bench, fake_model, stop):
    bench.env |= channels.settings
    word, hanging = unique("oops"), threading.Semaphore(0)
    regret = line.event(word, "Ua")

    def post(client, request):
        url = f"{client.url}/callback"
        assert requests.post(url, request["body"], headers=request["headers"]).ok

    def hang(body):
        hanging.release()
        fake_model.closing.wait()  # `hangs` ends after a minute, and the routine may come later.
        return echo(body)

    def work(body):
        asked = [m["content"] for m in body["messages"] if m["role"] == "user"][-1]
        if not asked.startswith("Task"):
            return echo(body)
        return completes(body) if body["messages"][-1]["role"] == "tool" else SUM

    with bench.serve("--no-head") as (process, client):
        post(client, line.signed(regret))
        eventually(lambda: channels.line.texts)
        soon = datetime.now(UTC) + timedelta(seconds=70)
        yearly = {"when": f"{soon:%M %H %d %m} *", "timezone": "UTC", "routine": True}
        fake_model.script(calls("set_reminder", text="Routine", **yearly), says("Right."))
        client.chat("routine", "Every year")
        fake_model.otherwise = hang
        post(client, line.signed(line.event("Slow", "Ua"), line.event("Behind", "Ua")))
        post(client, unsend(regret))
        client.chat("task", "/task Sum")
        assert all(hanging.acquire(timeout=90) for _ in range(3))
        getattr(process, stop)()
        process.wait()
    fake_model.otherwise = work
    with bench.serve("--no-head") as (_, client):
        eventually(lambda: client.overview("task")["task"]["status"] == "done")
        assert [m["text"] for m in eventually(lambda: client.inbox("routine", 0))] == [
            "Re: Routine"
        ]
        eventually(lambda: word not in str(list(client.messages("line:Ua"))))
        assert channels.line.texts[1:] == ["Re: Slow", "Re: Behind"]
        file = bench.data / "tables.sqlite"  # A copy that SQLite has left goes with the next scrub.
        eventually(lambda: word.encode() not in file.read_bytes(), SCRUB_SECONDS + 30)


@pytest.mark.slow
def test_a_stall_of_the_emulator_silences_no_chat(channels, bench):
    """A poll that was given up during the stall would take the job, and hide it for minutes."""
    bench.env |= channels.settings
    with bench.serve("--no-head") as (process, client):
        emulator = emulator_of(process)

        def post(text):
            sent = line.signed(line.event(text, "Ua"))
            assert requests.post(f"{client.url}/callback", sent["body"], headers=sent["headers"]).ok

        post("Before")
        eventually(lambda: list(client.messages("line:Ua")))
        emulator.suspend()
        try:
            time.sleep(STALL_SECONDS)
        finally:
            emulator.resume()
        post("After")
        eventually(lambda: channels.line.texts == ["Re: Before", "Re: After"], 60)
