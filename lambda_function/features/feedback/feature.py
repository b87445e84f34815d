"""A thumbs-down keeps that turn's message and answer, from the console or a chat."""

import time
from dataclasses import dataclass

from lambda_function.core.component import on_job, route
from lambda_function.core.errors import NotFoundError
from lambda_function.core.feature import Feature
from lambda_function.core.gateway import Request, Response, identifier, respond
from lambda_function.core.jobs import Job
from lambda_function.core.message import Message
from lambda_function.core.records import pick
from lambda_function.core.text import cut, digest
from lambda_function.language.detection import detect
from lambda_function.language.phrases import say
from lambda_function.services.dynamodb import Item
from lambda_function.storage.collection import Collection, Origin
from lambda_function.storage.sessions import Session

KEPT_CHARACTERS = 8_000


@dataclass(frozen=True)
class Dislike:
    id: str
    prompt: str
    answer: str
    tools: list[str]
    at: float
    # Of the message that was answered, which takes this with it when it is erased.
    session: str
    author: str
    message_id: str


class _Dislikes(Collection[Dislike]):
    def origin(self, item: Item) -> Origin:
        return Origin(item["session"], item["author"], item["message_id"], item["author"])


DISLIKES = _Dislikes("dislike", Dislike, "owners", "feedback", "as_a_copy", title="feedback")


class Feedback(Feature):
    @route("POST /feedback", takes="session_id turn")
    def _add(self, request: Request) -> Response:
        """Keep a turn as a bad answer."""
        fields = request.json_object()
        session_id, turn = (identifier(fields.get(name), name) for name in ("session_id", "turn"))
        if not (kept := self._keep(self.bot.api_message(session_id), turn)):
            raise NotFoundError("That conversation has no such turn.")
        return respond({"id": kept.id})

    @route("GET /feedback")
    def _index(self, _: Request) -> Response:
        """List the answers that were marked as bad."""
        found = sorted(DISLIKES.of(self.storage).all(), key=lambda each: each.at)[-200:]
        shown = [pick(each, "id", "prompt", "answer", "tools", "at", "session") for each in found]
        return respond({"feedback": shown})

    @route("DELETE /feedback/[^/]+")
    def _remove(self, request: Request) -> Response:
        """Drop one."""
        DISLIKES.of(self.storage).delete(name := request.path.rpartition("/")[2][:64]).apply()
        return respond({"id": name})

    @on_job("dislike")
    def _disliked(self, job: Job, message: Message) -> None:
        if message.person.role != "stranger" and (kept := self._keep(message, job.payload["turn"])):
            if kept.at < message.attempt.received_at:  # Someone else has been told already.
                return
            channel, told = (
                self.bot.channels[job.channel],
                say("feedback_kept", detect(kept.prompt)),
            )
            channel.push(message, message.chat.session_id, told, kept.id, self.bot.time_left(20))

    def _keep(self, cause: Message, turn: str) -> Dislike | None:
        session_id, dislikes = cause.chat.session_id, DISLIKES.of(self.storage)
        if there := dislikes.get(key := digest(session_id, turn)):
            return there
        asked, tools = None, list[str]()
        for entry in Session(self.storage, session_id).log():
            if entry.type == "human":
                asked, tools = entry, []
            elif entry.type == "tool":
                tools.append(str(entry.data.get("name")))
            elif asked and entry.metadata.turn == turn:
                texts = (cut(each, KEPT_CHARACTERS) for each in (asked.own_text, entry.text))
                origin = session_id, asked.metadata.author, asked.metadata.message_id
                prompt, answer = texts
                dislike = Dislike(key, prompt, answer, tools, time.time(), *origin)
                self.storage.write(cause, dislikes.put(key, dislike))
                return dislike
        return None
