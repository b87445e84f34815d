"""Uses an Ollama that is running in place of the embedded model, if the person agrees."""

import os
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests
import typer

from kubifuri.stack import folder
from kubifuri.terminal import note, printable
from lambda_function.core.errors import MALFORMED

PORT = 11434
SECONDS = 2
CHOICE_FILE = "ollama"  # In the data folder: the model that was agreed to, or nothing for no.


def agreed_settings(data: Path, *, may_ask: bool) -> dict[str, str]:
    """Return the settings that lead to it. The question is asked once, and only at a terminal."""
    choice = data / CHOICE_FILE
    chosen = choice.read_text("utf-8").strip() if choice.exists() else None
    if chosen == "" or (chosen is None and not (may_ask and sys.stdin.isatty())):
        return {}
    url = _address()
    models = _chat_models(url)
    if chosen is None and models:
        best = max(models, key=lambda name: "tools" in models[name])
        question = f"Ollama is running at {url}. Use its {best}, and download nothing?"
        chosen = best if typer.confirm(printable(question), default=True, err=True) else ""
        (folder.prepare(data) / CHOICE_FILE).write_text(chosen, "utf-8")
        note(f"To be asked again, delete {choice}.")
    if not chosen:
        return {}
    if chosen not in models:
        note(f"Ollama does not offer {chosen} now, so the embedded model is used.", "yellow")
        return {}
    style = "native" if "tools" in models[chosen] else "guided"
    return {"OPENAI_BASE_URL": f"{url}/v1", "MODEL": chosen, "TOOL_CALLING": style}


def _address() -> str:
    host = os.environ.get("OLLAMA_HOST", "").strip() or "127.0.0.1"
    parts = urlsplit(host if "//" in host else f"http://{host}")
    url = f"{parts.scheme}://{parts.netloc.replace('0.0.0.0', '127.0.0.1')}"
    return url if parts.netloc.rpartition(":")[2].isdigit() or "//" in host else f"{url}:{PORT}"


def _chat_models(url: str) -> dict[str, list[str]]:
    """Return what each can do, the newest first. Those in Ollama's cloud are left out."""
    with requests.Session() as http:
        http.trust_env = False

        def call(method: str, path: str, **body: str) -> Any:
            return http.request(method, url + path, json=body or None, timeout=SECONDS).json()

        try:
            names = [
                m["name"] for m in call("GET", "/api/tags")["models"] if "remote_host" not in m
            ]
            shown = {name: call("POST", "/api/show", model=name) for name in names}
            found = {name: each.get("capabilities", ["completion"]) for name, each in shown.items()}
        except (requests.RequestException, *MALFORMED):
            return {}
    return {name: able for name, able in found.items() if "completion" in able}
