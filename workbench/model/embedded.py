"""An OpenAI-compatible address at which the embedded model appears when it is first called."""

import contextlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import requests

from workbench.errors import WorkbenchError
from workbench.model.files import cached_path, model_file
from workbench.processes import LOOPBACK, Child, address
from workbench.terminal import note

DEFAULT = "Qwen/Qwen3-1.7B-GGUF"
SECOND_CHOICE = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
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


class EmbeddedModel:
    def __init__(self, name: str, data: Path) -> None:
        self._name = name
        self._log = data / "logs" / "model.log"
        self._starting = threading.Lock()
        self._child: Child | None = None
        self._server_url = ""
        self._door = _Door((LOOPBACK, 0), _Forward)
        self._door.model = self
        self.url = f"{address(self._door.socket)}/v1"
        threading.Thread(target=self._door.serve_forever, args=[0.05], daemon=True).start()

    def is_fetched(self) -> bool:
        names = [self._name] if self._name else [DEFAULT, SECOND_CHOICE]
        return any(cached_path(name).exists() or Path(name).expanduser().exists() for name in names)

    def start(self) -> None:
        """Fetch and load the model, unless it is running."""
        with self._starting:
            if self._child and self._child.process.poll() is None:
                return
            if self._name:
                self._load(self._name)
                return
            if cached_path(SECOND_CHOICE).exists():
                why = f"It is already here; set LOCAL_MODEL={DEFAULT} to try that again."
            else:
                try:
                    self._load(DEFAULT)
                    return
                except WorkbenchError as error:
                    why = str(error)
            note(f"Using {SECOND_CHOICE}, which is weak in Japanese and Chinese. {why}", "yellow")
            self._load(SECOND_CHOICE)

    def post(self, path: str, body: bytes) -> requests.Response:
        with requests.Session() as http:
            http.trust_env = False
            headers = {"Content-Type": "application/json"}
            return http.post(self._server_url + path, body, headers=headers, stream=True)

    def close(self) -> None:
        self._door.shutdown()
        self._door.server_close()
        if self._child:
            self._child.close()

    def _load(self, name: str) -> None:
        path = model_file(name)
        note(f"Loading {name}. On a small computer its first answer takes a minute or two.")
        child = self._child = Child("workbench.model.server", path, log=self._log)
        try:
            announcement = re.compile(r"Serving at (http\S+)\n")
            child.wait_until(lambda: announcement.search(child.output()), LOAD_SECONDS)
            self._server_url = announcement.findall(child.output())[0]
            self._check(name)
        except WorkbenchError:
            child.close()
            raise

    def _check(self, name: str) -> None:
        try:
            reply = self.post("/v1/chat/completions", json.dumps(FIRST_CHECK).encode()).json()
            passed = json.loads(reply["choices"][0]["message"]["content"])["capital"] == "Paris"
        except (requests.RequestException, ValueError, LookupError, TypeError):
            passed = False
        if not passed:
            raise WorkbenchError(f"{name} loads, but fails a first simple question in JSON.")


class _Door(ThreadingHTTPServer):
    model: EmbeddedModel


class _Forward(BaseHTTPRequestHandler):
    server: _Door

    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            self.server.model.start()
            response = self.server.model.post(self.path, request)
        except (WorkbenchError, requests.RequestException) as error:
            note(str(error), "red")
            with contextlib.suppress(ConnectionError):  # The command may be ending.
                self.send_error(503)
            return
        # If the turn runs out of time and hangs up, so do we, and the model stops writing.
        with response, contextlib.suppress(ConnectionError, requests.RequestException):
            self.send_response(response.status_code)
            self.send_header("Content-Type", response.headers.get("Content-Type", ""))
            self.end_headers()
            for piece in response.iter_content(None):
                self.wfile.write(piece)

    def log_message(self, *_: object) -> None:
        pass
