"""The routes under `/hooks`, and the job that posts what a hook has brought."""

import contextlib
import hmac
import json
import re
import secrets
import time
import uuid
from dataclasses import dataclass, replace
from urllib.parse import unquote_to_bytes

from lambda_function.core.component import on_job, route
from lambda_function.core.errors import BadRequestError, BotError, NotFoundError, TooLargeError
from lambda_function.core.feature import Feature
from lambda_function.core.gateway import Request, Response, identifier, respond
from lambda_function.core.jobs import Job
from lambda_function.core.message import Message, Quote, cleaned
from lambda_function.core.records import pick
from lambda_function.core.reply import Reply
from lambda_function.core.text import cut, digest, fenced, from_json, well_formed
from lambda_function.robot.settings import ROBOT, RobotSettings
from lambda_function.services.dynamodb import ConditionFailedError, transact
from lambda_function.services.queue import Queue
from lambda_function.storage.collection import Bookkeeping

MAX_BYTES = 64 * 1024
MAX_AN_HOUR = 60
MAX_HOOKS = 100
MAX_PROMPT_CHARACTERS = 4_000
READ_CHARACTERS, POSTED_CHARACTERS = 20_000, 3_000
SAME_SECONDS = 600  # With no id, the same body within this time is the same delivery.
ID_HEADERS = ("idempotency-key", "webhook-id", "x-github-delivery", "x-gitlab-event-uuid")
ID_LENGTH = 12


@dataclass(frozen=True)
class Hook:
    id: str
    session_id: str
    prompt: str
    digest: str  # Of its secret, which begins with its id.
    time: float


# A restore must not bring a removed one back.
HOOKS = Bookkeeping("hook", Hook, "owners", "hooks", "never", expires=False, backup="no")
CALLS = Bookkeeping("calls", dict, "owners", "hooks", "never", expires=False, days=1, backup="no")


class Hooks(Feature):
    @route("POST /hooks", takes="session_id prompt?")
    def _add(self, request: Request) -> Response:
        """Make a secret address that posts into a chat. It is shown only this once."""
        fields = request.json_object(only=("session_id", "prompt"))
        session_id, prompt = (
            identifier(fields.get("session_id"), "session_id"),
            fields.get("prompt") or "",
        )
        if not isinstance(prompt, str) or len(prompt) > MAX_PROMPT_CHARACTERS:
            raise BadRequestError(
                f"prompt must be a text of up to {MAX_PROMPT_CHARACTERS:,} characters."
            )
        channel, robots = self.bot.channel_of(session_id), self.bot.settings.of(RobotSettings).names
        if not channel.is_on or (channel.name == ROBOT and session_id.split(":")[1] not in robots):
            raise BadRequestError(f"The bot cannot reach {session_id}: it is not set up for that.")
        if len(HOOKS.of(self.storage).all()) >= MAX_HOOKS:
            raise BadRequestError(f"There are {MAX_HOOKS} hooks already. Remove one first.")
        secret = secrets.token_hex(30)
        hook = Hook(
            secret[:ID_LENGTH], session_id, well_formed(prompt), digest(secret), time.time()
        )
        transact(HOOKS.of(self.storage).put(hook.id, hook))
        return respond({"id": hook.id, "url": f"{self.bot.public_url}/hook/{secret}"})

    @route("GET /hooks")
    def _index(self, _: Request) -> Response:
        """List the hooks, without their addresses."""
        found = sorted(HOOKS.of(self.storage).all(), key=lambda each: each.time)
        return respond({"hooks": [pick(e, "id", "session_id", "prompt", "time") for e in found]})

    @route("DELETE /hooks/[^/]+")
    def _remove(self, request: Request) -> Response:
        """Remove a hook."""
        hooks, hook_id = HOOKS.of(self.storage), request.path.rpartition("/")[2][:64]
        was_there = bool(hooks.get(hook_id))
        hooks.delete(hook_id).apply()
        return respond({"id": hook_id, "removed": was_there})

    @route("POST /hook/[^/]+", needs_token=False, takes="text?")
    def _receive(self, request: Request) -> Response:
        """Post a text, or any JSON, into the hook's chat."""
        secret = well_formed(request.path.rpartition("/")[2])
        hook = HOOKS.of(self.storage).get(secret[:ID_LENGTH])
        if not hook or not hmac.compare_digest(hook.digest, digest(secret)):
            raise NotFoundError("There is no such hook.")
        if len(body := request.body()) > MAX_BYTES:
            raise TooLargeError("A hook takes up to 64 KB.")
        text, is_json = _payload(body, has_prompt=bool(hook.prompt))
        self._count(hook)
        channel = self.bot.channel_of(hook.session_id)
        job = channel.job(
            "hook", hook.session_id, self._delivery(hook, request, text), hook=hook.id
        )
        quote = Quote(
            "JSON from a hook" if is_json else "Text from a hook", cut(text, READ_CHARACTERS)
        )
        Queue(self.bot.settings).send(
            replace(job, quotes=cleaned([quote], self.bot.settings.redact))
        )
        return respond({"ok": True})

    def _count(self, hook: Hook) -> None:
        key, when = (
            f"{hook.id}#{int(time.time() // 3_600)}",
            "attribute_not_exists(#n) OR #n < :most",
        )
        counted = CALLS.of(self.storage).upsert(
            key, "", "#n :one", when=when, one=1, most=MAX_AN_HOUR
        )
        if not counted.try_to_apply():
            message = f"A hook takes {MAX_AN_HOUR} calls an hour."
            raise BotError(message, code="too_many_calls", status=429)

    def _delivery(self, hook: Hook, request: Request, text: str) -> str:
        """Return an id that is the same if the sender tries again, and not if tomorrow's washing
        is done too."""
        if given := next(filter(None, map(request.headers.get, ID_HEADERS)), ""):
            return digest(hook.id, given)
        calls, key, now = CALLS.of(self.storage), f"{hook.id}#{digest(text)}", time.time()
        new, when = (
            {"id": uuid.uuid4().hex, "time": now},
            "attribute_not_exists(#pk) OR #time < :old",
        )
        with contextlib.suppress(ConditionFailedError):
            transact(calls.put(key, new, when=when, old=now - SAME_SECONDS))
        return str((calls.get(key) or new)["id"])

    @on_job("hook")
    def _post(self, job: Job, queued: Message) -> None:
        """It speaks for nobody, so it has a member's rights and no person's facts or files."""
        if not (hook := HOOKS.of(self.storage).get(job.payload["hook"])):
            return
        channel, [payload] = self.bot.channels[job.channel], job.quotes
        sender = replace(job.message, in_group=channel.is_group(hook.session_id))
        text = hook.prompt or "[hook]"
        message = channel.message(
            sender, text, queued.attempt, "member", id=queued.id, scheduled=True
        )
        if hook.prompt:
            self.bot.delivery(job, message).reply()
            return
        shown = cut(payload.text, POSTED_CHARACTERS)
        shown = fenced(shown) if payload.source.startswith("JSON") else _escaped(shown)
        self.bot.delivery(job, message).announce(Reply(shown, has_foreign_words=True))


def _payload(body: bytes, *, has_prompt: bool) -> tuple[str, bool]:
    """Return its text, and whether that is JSON. GitHub sends its JSON in a form by default."""
    if body.startswith(b"payload="):
        body = unquote_to_bytes(
            body.removeprefix(b"payload=").partition(b"&")[0].replace(b"+", b" ")
        )
    value = from_json(body, "The body")
    text = value.get("text") if isinstance(value, dict) else None
    if isinstance(text, str) and not (has_prompt and len(value) > 1):
        if not text.strip():
            raise BadRequestError("text is empty.")
        return well_formed(text), False
    return well_formed(
        json.dumps(value, ensure_ascii=False, indent=None if has_prompt else 1)
    ), True


def _escaped(text: str) -> str:
    """Keep it from being read as Markdown. An address stays whole, so that it is a link."""
    marks = r"(https?://[^\s<>\[\]`*]+)|[\\`*_\[\]<>~|&]|(?m:^)[#+=-]"
    return re.sub(marks, lambda found: found[1] or f"\\{found[0]}", text)
