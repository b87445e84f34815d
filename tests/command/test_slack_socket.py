"""`kubifuri serve` with Socket Mode, against a real WebSocket."""

import json
import queue
import threading

import pytest
from websockets.sync.server import serve

from tests.fakes import slack
from tests.support import eventually, unique

pytestmark = pytest.mark.slow


@pytest.fixture
def service(bench):
    def hold(connection):
        connection.send(json.dumps({"type": "hello"}))
        fake.connections.put(connection)
        for text in connection:
            fake.acknowledged.append(json.loads(text)["envelope_id"])

    with slack.FakeSlack() as fake, serve(hold, "127.0.0.1", 0) as server:
        fake.connections, fake.acknowledged = queue.Queue(), []
        fake.socket_url = f"ws://127.0.0.1:{server.socket.getsockname()[1]}/link?ticket=1"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        bench.env |= {"SLACK_BOT_TOKEN": slack.TOKEN, "SLACK_API_URL": f"{fake.url}/api"}
        yield fake


def test_events_commands_and_presses_come_with_no_address_and_no_signing_secret(bench, service):
    def send(kind, payload, expected):
        name = unique()
        connection.send(json.dumps({"type": kind, "envelope_id": name, "payload": payload}))
        eventually(lambda: name in service.acknowledged and expected in "".join(service.texts[-1:]))

    bench.env["SLACK_APP_TOKEN"] = slack.APP_TOKEN
    with bench.serve():
        connection = service.connections.get(timeout=30)
        send("events_api", slack.event("こんにちは", channel="DU1"), "Re: こんにちは")
        connection.send(json.dumps({"type": "disconnect", "reason": "refresh_requested"}))
        connection = service.connections.get(timeout=30)
        send("slash_commands", service.command("forget", "DU1", "U1"), "/forget yes")
        send("interactive", slack.press(service.posts[-1], "はい", "U1"), "消去しました")


def test_a_wrong_app_token_is_named_and_not_shown(bench, service):
    done = bench.run("serve", "--port", "0", SLACK_APP_TOKEN="xapp-wrong", timeout=60)
    assert done.returncode == 1 and "refused SLACK_APP_TOKEN" in done.stderr
    assert "xapp-wrong" not in done.stderr
