"""`GET /openapi.json`, made from the routes themselves."""

import inspect
import re
from typing import Any

from lambda_function.core import version
from lambda_function.core.component import Component, route
from lambda_function.core.gateway import Request, Response, respond

# These serve the console's page and the chat services, and may change at any time.
PRIVATE = ("/console/", "/line/", "/slack/", "/callback", "/plugins/sign-in")
VARIABLE = re.compile(r"\.\+|\[[^]]+\](?:\+|\{[\d,]+\})")
TYPES = dict.fromkeys(("messages", "attachments", "parts"), "array")
TYPES |= dict.fromkeys(("premises", "params"), "object")
TYPES |= {"shared": "boolean", "stream": "boolean", "degrees": "number", "id": ""}
ERROR = {
    "type": "object",
    "required": ["error"],
    "properties": {"error": {"type": "object", "required": ["code", "message"]}},
}


class Description(Component):
    @route("GET /openapi.json", needs_token=False)
    def _read(self, _: Request) -> Response:
        """Describe these routes."""
        paths: dict[str, dict[str, Any]] = {"/health": {"get": _operation(HEALTH, "/health")}}
        for each in route.among(self.bot.components()).values():
            if each.path != "/" and not each.path.startswith(PRIVATE):
                path = VARIABLE.sub("{id}", each.path).replace("\\", "")
                paths.setdefault(path, {})[each.method.lower()] = _operation(each, path)
        return respond(
            {
                "openapi": "3.1.0",
                "info": {"title": "Kubifuri", "version": version.VERSION},
                "servers": [{"url": self.bot.public_url or "/"}],
                "paths": paths,
                "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
            }
        )


def _health() -> None:
    """Say that the function runs."""


HEALTH = route("GET /health", needs_token=False, run=_health)


def _operation(found: route, path: str) -> dict[str, Any]:
    def as_json(schema: dict[str, Any]) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": schema}}}

    text = {"schema": {"type": "string"}}
    kinds = {
        name.rstrip("?"): TYPES.get(name.rstrip("?"), "string") for name in found.takes.split()
    }
    required = [name for name in found.takes.split() if not name.endswith("?")]
    operation: dict[str, Any] = {
        "operationId": "_".join(re.findall(r"[a-z0-9]+", f"{found.method} {path}".lower())),
        "summary": (inspect.getdoc(found.run) or "").partition("\n")[0],
        "description": "" if found.for_any_token or not found.needs_token else "Owners only.",
        "security": [{"token": []}] if found.needs_token else [],
        "parameters": [{"name": "id", "in": "path", "required": True} | text]
        if "{id}" in path
        else [],
        "responses": {
            "200": {"description": "Done."},
            "default": {"description": "Refused, or failed."} | as_json(ERROR),
        },
    }
    if found.method == "GET":
        operation["parameters"] += [{"name": name, "in": "query"} | text for name in kinds]
    elif kinds:
        fields = {name: {"type": kind} if kind else {} for name, kind in kinds.items()}
        operation["requestBody"] = as_json(
            {"type": "object", "properties": fields, "required": required}
        )
    return operation
