"""The routes under `/documents`."""

import base64

from lambda_function.core.clock import REQUEST_SECONDS
from lambda_function.core.component import Component, route
from lambda_function.core.errors import BadRequestError, NotFoundError
from lambda_function.core.gateway import LAMBDAS_BYTES, Request, Response, identifier, respond
from lambda_function.core.message import File
from lambda_function.features.documents import scans
from lambda_function.features.documents.store import OWNERS, SHARED, Documents, id_of
from lambda_function.features.documents.wording import in_words
from lambda_function.storage import uploads

PAGE = 1_000


class DocumentRoutes(Component):
    @route("GET /documents", takes="user_id? cursor?")
    def _index(self, request: Request) -> Response:
        """List the documents."""
        store, user_id = Documents(self.storage), request.query.get("user_id")
        start = request.number("cursor") or 0
        found = store.on([f"person api:{user_id}"]) if user_id else store.all()
        following = str(start + PAGE) if found[start + PAGE :] else None
        listed = [store.described(each) for each in found[start : start + PAGE]]
        return respond({"documents": listed, "cursor": following})

    @route("POST /documents", takes="name base64? parts? user_id? shared?")
    def _add(self, request: Request) -> Response:
        """Add a document, or replace the one of its name."""
        from lambda_function.features.documents import indexing  # It loads numpy.

        fields, store = request.json_object(LAMBDAS_BYTES), Documents(self.storage)
        name = " ".join(identifier(fields.get("name"), "name").split())
        user_id = fields.get("user_id")
        account = "" if user_id is None else f"api:{identifier(user_id, 'user_id')}"
        is_shared = fields.get("shared") or False
        if not isinstance(is_shared, bool) or (is_shared and account):
            raise BadRequestError("shared must be true or false, and cannot go with a user_id.")
        shelf = SHARED if is_shared else f"person {account}" if account else OWNERS
        try:
            file = File(name, uploads.bytes_of(self.storage, fields, name))
        finally:
            uploads.discard(self.storage, [fields])
        there = store.get(id_of(shelf, name))
        if there and there.digest == file.digest and not self.bot.settings.retention_days:
            return respond({"id": there.id, "unread": in_words(there.gaps, "en")})
        indexing.check_room(store, shelf, name)
        cause = self.bot.api_message(f"documents of {shelf}", account=account)
        turn = self.bot.new_turn(cause, self.bot.deadline(REQUEST_SECONDS))
        contents = scans.read(turn, file)
        added = indexing.add(self.storage, cause, shelf, file, contents, in_chat=False)
        return respond({"id": added.id, "unread": in_words(added.gaps, "en")})

    @route("GET /documents/[^/]+", takes="cursor?")
    def _read(self, request: Request) -> Response:
        """Give a document and a part of its file."""
        store, start = Documents(self.storage), request.number("cursor") or 0
        document = store.get(request.path.rpartition("/")[2][:64])
        if not document or (data := store.bucket.get(f"{document.folder}/file")) is None:
            raise NotFoundError("There is no such document.")
        end = start + uploads.PART_BYTES
        part, following = base64.b64encode(data[start:end]), str(end) if data[end:] else None
        return respond(store.described(document) | {"base64": part.decode(), "cursor": following})

    @route("DELETE /documents/[^/]+")
    def _remove(self, request: Request) -> Response:
        """Erase a document."""
        store, document_id = Documents(self.storage), request.path.rpartition("/")[2][:64]
        if document := store.get(document_id):
            store.remove(self.bot, document)
        return respond({"id": document_id, "erased": bool(document)})
