"""Reads LINE's events."""

from dataclasses import replace
from typing import Any

from lambda_function.core import files
from lambda_function.core.jobs import Envelope, Job
from lambda_function.core.message import Attachment, Quote
from lambda_function.core.text import digest, well_formed

OWN_POSTBACK = "kubifuri:"  # Then the post's key, a space, and what the button says.


def parse(event: dict[str, Any], bot_id: object) -> Job | None:
    kind = event["type"]
    answerable = kind in ("message", "follow", "postback") and event.get("mode") != "standby"
    if not answerable and kind not in ("unsend", "memberLeft"):
        return None
    source, content = event["source"], event.get("message") or {}
    chat = source.get("groupId") or source.get("roomId") or source["userId"]
    message = Envelope(
        id=event["webhookEventId"],
        message_id=content.get("id", ""),
        session_id=f"line:{chat}",
        account=f"line:{source['userId']}" if source.get("userId") else "",
        in_group=source["type"] != "user",
    )
    address = {"to": chat, "reply_token": event.get("replyToken", "")}
    address["happened_ms"] = str(int(event.get("timestamp") or 0))
    address |= {"quoted": quoted} if (quoted := content.get("quotedMessageId")) else {}
    job = Job("message", "line", message, address)

    if kind == "unsend":
        unsent = replace(message, message_id=event["unsend"]["messageId"])
        return replace(job, kind="retraction", message=unsent)
    if kind == "memberLeft":
        left = " ".join(f"line:{each['userId']}" for each in event["left"]["members"])
        return replace(job, kind="departure", payload=address | {"accounts": left})
    if kind == "postback":
        return _postback(job, event["postback"])
    mentionees = (content.get("mention") or {}).get("mentionees") or []
    ours = [m for m in mentionees if m.get("isSelf") or m.get("userId", "") == bot_id]
    if ours:
        return _saying(job, _without(ours, content["text"]) or ("" if quoted else "/help"))
    found = _with_content(job, content)
    if message.in_group:
        return found and replace(found, kind="overheard")
    notice = "greeting" if kind == "follow" else "text_only"
    return found or replace(_saying(job, notice), kind="notice")


def _with_content(job: Job, content: dict[str, Any]) -> Job | None:
    match content.get("type"):
        case "text":
            return _saying(job, well_formed(content["text"]).strip() or "/help")
        case "location":
            place = " ".join(filter(None, [content.get("title"), content.get("address")]))
            return _saying(job, f"📍 {place} ({content['latitude']}, {content['longitude']})")
        case "sticker":
            words = filter(None, [content.get("text"), *(content.get("keywords") or [])])
            source = "The user sent a sticker. Answer it briefly, as a friend would. It stands for"
            return replace(job, quotes=[Quote(source, ", ".join(words) or "(not known)")])
        case "image" if content["contentProvider"]["type"] == "line":
            photo_set = content.get("imageSet") or {}
            named = {n: photo_set.get(n) for n in ("index", "total")} | {"set": photo_set.get("id")}
            address = job.payload | {name: str(value) for name, value in named.items() if value}
            return replace(job, files=[Attachment(content["id"], is_picture=True)], payload=address)
        case "audio" if content["contentProvider"]["type"] == "line":
            seconds = (content.get("duration") or 0) / 1000
            voice = Attachment(content["id"], "voice.m4a", is_voice=True, seconds=seconds)
            return replace(job, files=[voice])
        case "file" if _can_be_opened(name := content["fileName"]):
            file = Attachment(content["id"], name, files.is_named_as_a_picture(name))
            return replace(job, files=[file])
    return None


def _can_be_opened(name: str) -> bool:
    endings = (*files.DOCUMENT_ENDINGS, *files.PICTURE_ENDINGS, *files.SOUND_ENDINGS)
    return files.may_be_text(name) or name.lower().endswith(endings)


def _postback(job: Job, postback: dict[str, Any]) -> Job | None:
    """A rich menu's data is taken for the person's own words."""
    data: str = postback["data"]
    if data.startswith(OWN_POSTBACK):
        # With one id for all of a person's presses of a button, only the first counts.
        once = replace(job.message, id=digest(data, job.message.account))
        return _saying(replace(job, message=once), data.partition(" ")[2])
    if "newRichMenuAliasId" in (postback.get("params") or {}):
        return None  # It has only turned to another page of the menu.
    picked = (postback.get("params") or {}).values()  # A date or a time.
    return _saying(job, " ".join([data, *picked]).strip() or "/help")


def _saying(job: Job, text: str) -> Job:
    return replace(job, message=replace(job.message, text=text))


def _without(mentions: list[dict[str, Any]], text: str) -> str:
    units = well_formed(text).encode("utf-16-le")  # LINE counts in these.
    for mention in sorted(mentions, key=lambda mention: -mention["index"]):
        start, end = 2 * mention["index"], 2 * (mention["index"] + mention["length"])
        units = units[:start] + units[end:]
    return units.decode("utf-16-le", errors="replace").strip()
