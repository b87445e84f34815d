"""The routes under `/tokens`."""

from typing import Any

from lambda_function.core.component import Component, route
from lambda_function.core.errors import BadRequestError
from lambda_function.core.gateway import Request, Response, identifier, respond
from lambda_function.core.records import pick
from lambda_function.storage.tokens import TOKENS, issue

ROLES = ("owner", "member", "guest")
MAX_TOKENS = 200


class Tokens(Component):
    @route("POST /tokens", takes="name role user_id?")
    def _issue(self, request: Request) -> Response:
        """Make a token. It is shown only this once."""
        fields = request.json_object(only=("name", "role", "user_id"))
        role: Any = fields.get("role")
        if role not in ROLES:
            raise BadRequestError('role must be "owner", "member" or "guest".')
        name, user_id = identifier(fields.get("name"), "name"), fields.get("user_id")
        user_id = "" if user_id is None else identifier(user_id, "user_id")
        if len(TOKENS.of(self.storage).all()) >= MAX_TOKENS:
            raise BadRequestError(f"There are {MAX_TOKENS} tokens already. Revoke one first.")
        token_id, token = issue(self.storage, name, role, user_id)
        return respond({"id": token_id, "token": token})

    @route("GET /tokens")
    def _index(self, _: Request) -> Response:
        """List the tokens, without their secrets."""
        found = sorted(TOKENS.of(self.storage).all(), key=lambda each: each.time)
        return respond(
            {"tokens": [pick(e, "id", "name", "role", "user_id", "time") for e in found]}
        )

    @route("DELETE /tokens/[^/]+")
    def _revoke(self, request: Request) -> Response:
        """Revoke a token at once."""
        tokens, token_id = TOKENS.of(self.storage), request.path.rpartition("/")[2][:64]
        was_there = bool(tokens.get(token_id))
        tokens.delete(token_id).apply()
        return respond({"id": token_id, "revoked": was_there})
