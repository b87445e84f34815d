"""Reads LINE's events."""

import base64
import hmac
from dataclasses import replace
from typing import Any

from lambda_function.core.errors import BadRequestError
from lambda_function.core.gateway import Request
from lambda_function.core.jobs import Job
from lambda_function.core.messages import Incoming
from lambda_function.core.settings import Settings
from lambda_function.core.text import well_formed


def verify(request: Request, settings: Settings) -> None:
    if settings.line_channel_secret and settings.line_channel_access_token:
        digest = hmac.digest(settings.line_channel_secret.encode(), request.body(), "sha256")
        if request.header_matches("x-line-signature", base64.b64encode(digest).decode()):
            return
    message = "The signature is wrong; check LINE_CHANNEL_SECRET and LINE_CHANNEL_ACCESS_TOKEN."
    raise BadRequestError(message, code="bad_signature")


def parse(event: dict[str, Any], bot_id: object) -> Job | None:
    answerable = event["type"] in ("message", "follow") and event.get("mode") != "standby"
    if not answerable and event["type"] != "unsend":
        return None
    source, content = event["source"], event.get("message") or {}
    chat = source.get("groupId") or source.get("roomId") or source["userId"]
    message = Incoming(
        id=event["webhookEventId"],
        channel_id=content.get("id", ""),
        redeliverable=True,
        session_id=f"line:{chat}",
        text="",
        author=f"line:{source['userId']}" if source.get("userId") else "",
        in_group=source["type"] != "user",
    )
    address = {"to": chat, "reply_token": event.get("replyToken", "")}
    job = Job(channel="line", message=message, address=address)

    if event["type"] == "unsend":
        unsent = replace(message, channel_id=event["unsend"]["messageId"])
        return replace(job, kind="retraction", message=unsent)

    def saying(text: str) -> Job:
        return replace(job, message=replace(message, text=text))

    if content.get("type") == "text":
        mentionees = (content.get("mention") or {}).get("mentionees") or []
        ours = [m for m in mentionees if m.get("isSelf") or m.get("userId", "") == bot_id]
        if message.in_group and not ours:
            return None
        return saying(_without(ours, content["text"]) or "/help")
    if message.in_group:
        return None
    if content.get("type") == "location":
        place = " ".join(filter(None, [content.get("title"), content.get("address")]))
        return saying(f"📍 {place} ({content['latitude']}, {content['longitude']})")
    if content.get("type") == "image" and content["contentProvider"]["type"] == "line":
        return replace(job, pictures=[content["id"]])
    return replace(saying("greeting" if event["type"] == "follow" else "text_only"), kind="notice")


def _without(mentions: list[dict[str, Any]], text: str) -> str:
    units = well_formed(text).encode("utf-16-le")  # LINE counts in these.
    for mention in sorted(mentions, key=lambda mention: -mention["index"]):
        start, end = 2 * mention["index"], 2 * (mention["index"] + mention["length"])
        units = units[:start] + units[end:]
    return units.decode("utf-16-le", errors="replace").strip()
