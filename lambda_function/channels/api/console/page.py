"""Serves the console's files, which need no token."""

import re
from pathlib import Path

from lambda_function.core import version
from lambda_function.core.errors import BotError
from lambda_function.core.gateway import Request, Response

FOLDER = Path(__file__).with_name("static")
FILE = r"/console/(?:(\w+)/)?([\w-]+\.(?:css|js|svg))"  # With or without the build.
TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}
FOR_GOOD = "public, max-age=31536000, immutable"


def serve(request: Request) -> Response:
    return response_for(request.path)


def response_for(path: str) -> Response:
    """A file's address names the build, so a browser asks the function for it only once."""
    build, name = match.groups() if (match := re.fullmatch(FILE, path)) else ("", "index.html")
    if not (file := FOLDER / name).is_file():
        raise BotError("There is no such file.", code="not_found", status=404)
    text = file.read_text(encoding="utf-8")
    if not match:
        modules = " ".join(sorted(each.name for each in FOLDER.glob("*.js")))
        text = text.replace("{build}", version.build()).replace("{modules}", modules)
    headers = {
        "Content-Type": f"{TYPES[file.suffix]}; charset=utf-8",
        "Cache-Control": FOR_GOOD if build == version.build() else "no-cache",
    }
    return {"statusCode": 200, "headers": HEADERS | headers, "body": text, "isBase64Encoded": False}
