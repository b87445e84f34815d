"""The routes under `/documents`."""

import base64
import re
from typing import Any

from lambda_function.core.bot import Bot
from lambda_function.core.component import Route
from lambda_function.core.deadline import REQUEST_SECONDS
from lambda_function.core.errors import BadRequestError, BotError
from lambda_function.core.gateway import LAMBDAS_BYTES, Request, Response, identifier, respond
from lambda_function.core.message import Sender
from lambda_function.core.parts import File
from lambda_function.features.documents import reading
from lambda_function.features.documents.store import OWNERS, SHARED, Document, Documents, id_of
from lambda_function.storage import uploads
from lambda_function.storage.collection import DAY_SECONDS, Storage

PAGE = 1_000


class DocumentRoutes:
    def __init__(self, bot: Bot, storage: Storage) -> None:
        self._bot, self._storage = bot, storage

    def all(self) -> list[Route]:
        return [
            Route("GET", "/documents", self._index),
            Route("POST", "/documents", self._add),
            Route("GET", "/documents/[^/]+", self._read),
            Route("DELETE", "/documents/[^/]+", self._remove),
        ]

    def _index(self, request: Request) -> Response:
        store = Documents(self._storage)
        user_id = request.query.get("user_id")
        start = _cursor(request)
        found = store.on([f"person api:{user_id}"]) if user_id else store.all()
        following = str(start + PAGE) if found[start + PAGE :] else None
        listed = [described(each, self._storage) for each in found[start : start + PAGE]]
        return respond({"documents": listed, "cursor": following})

    def _add(self, request: Request) -> Response:
        from lambda_function.features.documents import adding  # It loads numpy.

        fields, store = request.json_object(LAMBDAS_BYTES), Documents(self._storage)
        name = " ".join(identifier(fields.get("name"), "name").split())
        user_id = fields.get("user_id")
        account = "" if user_id is None else f"api:{identifier(user_id, 'user_id')}"
        is_shared = fields.get("shared") or False
        if not isinstance(is_shared, bool) or (is_shared and account):
            raise BadRequestError("shared must be true or false, and cannot go with a user_id.")
        shelf = SHARED if is_shared else f"person {account}" if account else OWNERS
        try:
            file = File(name, uploads.bytes_of(self._storage, fields, name))
        finally:
            uploads.discard(self._storage, [fields])
        there = store.get(id_of(shelf, name))
        if there and there.digest == file.digest and not self._storage.settings.retention_days:
            return respond({"id": there.id})
        adding.check_room(store, shelf, name)
        segment = adding.segment_of(name, reading.read(file, self._bot.deadline(REQUEST_SECONDS)))
        sender = Sender(session_id=f"documents of {shelf}", account=account)
        cause = self._bot.channel_of("").message(sender, "", self._bot.attempt)
        return respond(
            {"id": adding.add(self._storage, cause, shelf, file, segment, in_chat=False).id}
        )

    def _read(self, request: Request) -> Response:
        store, start = Documents(self._storage), _cursor(request)
        document = store.get(request.path.rpartition("/")[2][:64])
        if not document or (data := store.bucket.get(f"{document.folder}/file")) is None:
            raise BotError("There is no such document.", code="not_found", status=404)
        end = start + uploads.PART_BYTES
        part = {"base64": base64.b64encode(data[start:end]).decode()}
        return respond(
            described(document, self._storage) | part | {"cursor": str(end) if data[end:] else None}
        )

    def _remove(self, request: Request) -> Response:
        store, document_id = Documents(self._storage), request.path.rpartition("/")[2][:64]
        if document := store.get(document_id):
            store.remove(self._bot, document)
        return respond({"id": document_id, "erased": bool(document)})


def described(document: Document, storage: Storage) -> dict[str, Any]:
    days = storage.settings.retention_days
    return {
        "id": document.id,
        "name": document.name,
        "belongs_to": document.shelf.partition(" ")[2] or document.shelf,
        "shared": document.shelf == SHARED,
        "bytes": document.bytes,
        "sha256": document.digest,
        "time": document.at,
        "expires_at": int(document.at + days * DAY_SECONDS) if days else None,
    }


def _cursor(request: Request) -> int:
    if not re.fullmatch("[0-9]{1,11}", cursor := request.query.get("cursor") or "0"):
        raise BadRequestError("cursor must be the one that the previous page gave.")
    return int(cursor)
