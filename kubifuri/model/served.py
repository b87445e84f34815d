"""One embedded model: fetched, loaded and checked when it is first needed."""

import json
import re
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import requests

from device.cache import cache_folder
from kubifuri import libraries
from kubifuri.errors import CommandError
from kubifuri.model.files import PROJECTOR, is_on_disk, model_file
from kubifuri.processes import Child
from kubifuri.terminal import note
from lambda_function.core.text import digest

MOST_PREFIX_FILES = 4

LOAD_SECONDS = 600
FIRST_CHECK = {
    "messages": [{"role": "user", "content": "What is the capital of France? Answer in JSON."}],
    "max_tokens": 40,
    "response_format": {
        "type": "json_schema",
        "json_schema": {
            "name": "check",
            "schema": {
                "type": "object",
                "properties": {"capital": {"enum": ["Berlin", "Paris", "Tokyo"]}},
                "required": ["capital"],
                "additionalProperties": False,
            },
        },
    },
}


def prefix_folder() -> Path:
    return cache_folder() / "prefixes"


class Served:
    """A model behind a llama.cpp server of its own: the first of `names` that can be had."""

    def __init__(self, names: list[str], purpose: str, log: Path) -> None:
        self._names, self._purpose, self._log = names, purpose, log
        self._starting = threading.Lock()
        self._child: Child | None = None
        self._url, self._is_closed = "", False
        self.tell: Callable[[str], None] = note
        self.identity = ""  # Of the file that is loaded.
        self.progress = ""  # The last that was told of a download.
        self.failure = ""  # Of the last start.

    def is_fetched(self) -> bool:
        return any(all(map(is_on_disk, self._files(name))) for name in self._names)

    def begin(self) -> None:
        """Start in the background, unless a start is under way."""
        if not self._starting.locked():
            threading.Thread(target=self._start_or_tell, daemon=True).start()

    def start(self) -> None:
        """Fetch and load the model, unless it is running."""
        with self._starting:
            if self._child and self._child.process.poll() is None:
                return
            *others, last = sorted(self._names, key=lambda name: not is_on_disk(name))
            try:
                libraries.install("model", self._tell_progress)
                if not any(self._loads(name, last) for name in others):
                    self._load(last)
            except CommandError as error:
                self.failure = str(error)
                raise
            self.failure = ""

    def post(self, path: str, body: bytes) -> requests.Response:
        with requests.Session() as http:
            http.trust_env = False
            headers = {"Content-Type": "application/json"}
            return http.post(self._url + path, body, headers=headers, stream=True)

    def close(self) -> None:
        self._is_closed = True
        if self._child:
            self._child.close()

    def _files(self, name: str) -> list[str]:
        return [name, f"{name}:{PROJECTOR}"] if self._purpose == "vision" else [name]

    def _start_or_tell(self) -> None:
        try:
            self.start()
        except CommandError as error:
            if not self._is_closed:
                self.tell(str(error))

    def _tell_progress(self, text: str) -> None:
        self.progress = text
        self.tell(text)

    def _loads(self, name: str, otherwise: str) -> bool:
        try:
            self._load(name)
        except CommandError as error:
            if self._is_closed:
                raise
            self.tell(f"{error} Using {otherwise} instead.")
            return False
        return True

    def _load(self, name: str) -> None:
        path, *projector = (model_file(each, self._tell_progress) for each in self._files(name))
        self.identity = digest(str(path), str(path.stat().st_mtime_ns))
        prefix_folder().mkdir(parents=True, exist_ok=True)
        arguments = (path, self._purpose, prefix_folder(), *projector)
        # The embedder runs while the chat model loads, and would spin waiting for its other core.
        env = {"OMP_WAIT_POLICY": "passive"} if self._purpose == "embedding" else {}
        child = self._child = Child("kubifuri.model.server", *arguments, log=self._log, env=env)
        try:
            announcement = re.compile(r"Serving at (http\S+)\n")
            child.wait_until(lambda: announcement.search(child.output()), LOAD_SECONDS)
            self._url = announcement.findall(child.output())[0]
            passed = cache_folder() / f"{self.identity}.checked"
            if self._purpose == "chat" and not passed.exists():
                self._check(name)
                passed.touch()
        except CommandError:
            child.close()
            raise

    def _check(self, name: str) -> None:
        try:
            reply = self.post("/v1/chat/completions", json.dumps(FIRST_CHECK).encode()).json()
            passed = json.loads(reply["choices"][0]["message"]["content"])["capital"] == "Paris"
        except (requests.RequestException, ValueError, LookupError, TypeError):
            passed = False
        if not passed:
            raise CommandError(f"{name} loads, but fails a first simple question in JSON.")


class Prefixes:
    """The model's processing of a system prompt, kept on disk so that later starts are quick."""

    def __init__(self, model: Served) -> None:
        self._model, self._lock = model, threading.Lock()
        self._loaded: set[str] = set()  # The server keeps these in memory.

    def load_for(self, request: dict[str, Any]) -> None:
        """Load the request's saved prompt. One with no key may be personal, and is never saved."""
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
                for old in newest_first[MOST_PREFIX_FILES:]:
                    old.unlink(missing_ok=True)
            self._loaded.add(name)

    def _slot(self, action: str, name: str) -> bool:
        return self._post(f"/slots/0?action={action}", {"filename": name})

    def _post(self, path: str, body: dict[str, Any]) -> bool:
        with self._model.post(path, json.dumps(body).encode()) as response:
            return response.ok and bool(response.content)
