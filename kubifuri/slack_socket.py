"""Slack's Socket Mode: takes events from a WebSocket, and posts each to the local webhook."""

import json
import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from urllib.parse import urlencode

import requests
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.signature import SignatureVerifier
from slack_sdk.socket_mode import SocketModeClient
from slack_sdk.socket_mode.client import BaseSocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest

from kubifuri.client import is_loopback
from kubifuri.errors import CommandError
from lambda_function.channels.slack import SlackSettings

WEBHOOK_SECONDS = 10
FORM = "application/x-www-form-urlencoded"


@contextmanager
def connected(app_token: str, settings: SlackSettings, stack_url: str) -> Iterator[None]:
    """Listen while the block runs. slack-sdk connects again whenever Slack hangs up."""
    if not settings.slack_bot_token:
        raise CommandError("SLACK_APP_TOKEN needs SLACK_BOT_TOKEN too.")
    quiet = logging.Logger("slack", logging.CRITICAL)  # It would print messages, and its ticket.
    web = WebClient(base_url=f"{settings.slack_api_url}/", logger=quiet)
    http, signer = requests.Session(), SignatureVerifier(settings.slack_signing_secret)
    http.trust_env = False

    def forward(client: BaseSocketModeClient, request: SocketModeRequest) -> None:
        kind, body = _as_posted(request)
        now = str(int(time.time()))
        signature = signer.generate_signature(timestamp=now, body=body)
        headers = {"Content-Type": kind, "X-Slack-Request-Timestamp": now}
        with suppress(requests.RequestException):  # Unacknowledged, it is sent again.
            http.post(
                f"{stack_url}/slack/events",
                body.encode(),
                headers=headers | {"X-Slack-Signature": signature or ""},
                timeout=WEBHOOK_SECONDS,
            ).raise_for_status()
            client.send_socket_mode_response({"envelope_id": request.envelope_id})

    # One at a time, so that a chat's messages keep their order.
    with closing(SocketModeClient(app_token, quiet, web, concurrency=1)) as client:
        if is_loopback(settings.slack_api_url):
            client.proxy = web.proxy = None
        client.socket_mode_request_listeners.append(forward)
        try:
            client.connect()
        except SlackApiError as error:
            raise CommandError(
                f"Slack refused SLACK_APP_TOKEN ({error.response.get('error')}). Make an app-level "
                "token with the scope connections:write, under Basic Information."
            ) from None
        except (SlackClientError, OSError):
            raise CommandError("Slack could not be reached for Socket Mode.") from None
        yield


def _as_posted(request: SocketModeRequest) -> tuple[str, str]:
    """Return the type and the body that Slack would have posted to a request URL."""
    if request.type == "slash_commands":
        return FORM, urlencode(request.payload)
    if request.type == "interactive":
        return FORM, urlencode({"payload": json.dumps(request.payload)})
    return "application/json", json.dumps(request.payload)
