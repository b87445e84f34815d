"""Keeps what the model has made of its fixed system prompt on disk, for the next run."""

import json
import threading
from typing import Any

from kubifuri.model.served import Served, prefix_folder
from lambda_function.core.text import digest

MOST_FILES = 4


class Prefixes:
    def __init__(self, model: Served) -> None:
        self._model, self._lock = model, threading.Lock()
        self._loaded: set[str] = set()  # The server keeps these in memory.

    def load_for(self, request: dict[str, Any]) -> None:
        """Only a prompt with a key is kept: any other may say something about a person."""
        if not request.get("prompt_cache_key"):
            return
        system = request["messages"][0]
        name = f"{digest(self._model.identity, json.dumps(system))}.bin"
        with self._lock:
            if name not in self._loaded and not self._slot("restore", name):
                start = [system, {"role": "user", "content": "Hi"}]
                self._post("/v1/chat/completions", {"messages": start, "max_tokens": 1})
                self._slot("save", name)
                newest_first = sorted(prefix_folder().iterdir(), key=lambda f: -f.stat().st_mtime)
                for old in newest_first[MOST_FILES:]:
                    old.unlink(missing_ok=True)
            self._loaded.add(name)

    def _slot(self, action: str, name: str) -> bool:
        return self._post(f"/slots/0?action={action}", {"filename": name})

    def _post(self, path: str, body: dict[str, Any]) -> bool:
        with self._model.post(path, json.dumps(body).encode()) as response:
            return response.ok and bool(response.content)
