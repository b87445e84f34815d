"""An OpenAI-compatible address at which the embedded models appear when they are first called."""

import contextlib
import json
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import requests

from kubifuri.errors import CommandError
from kubifuri.model.served import Prefixes, Served
from kubifuri.model.vectors import TextRefusedError, Vectors
from kubifuri.processes import LOOPBACK, address
from lambda_function.models import EMBEDDED_VISION

DEFAULT = "Qwen/Qwen3-1.7B-GGUF"
SECOND_CHOICE = "ibm-granite/granite-3.3-2b-instruct"
EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
VISION = "HuggingFaceTB/SmolVLM-256M-Instruct"
HOW_TO_AVOID_IT = "An OPENAI_API_KEY in .env, or a running Ollama, avoids the download."


class EmbeddedModel:
    def __init__(self, name: str, data: Path) -> None:
        names, logs = [name] if name else [DEFAULT, SECOND_CHOICE], data / "logs"
        self.chat = Served(names, "chat", logs / "model.log")
        self.embedder = Served([EMBEDDER], "embedding", logs / "embedder.log")
        self.vision = Served([VISION], "vision", logs / "vision.log")
        self.prefixes, self._is_default = Prefixes(self.chat), not name
        self.vectors = Vectors(self.embedder)
        # Each model takes every core, and two at once take many times as long as one by one.
        self.cores = threading.Lock()
        self._server = _Server((LOOPBACK, 0), _Forward)
        self._server.model = self
        self.url = f"{address(self._server.socket)}/v1"
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def is_fetched(self) -> bool:
        return self.chat.is_fetched()

    def notice(self) -> str:
        """Say what will be downloaded, if anything will."""
        if self.is_fetched():
            return ""
        size = " (about 2.3 GB)" if self._is_default else ""
        return (
            "The head, lists, the calendar, timers, reminders and the weather work at once. "
            f"The first other message starts the download of a model{size}. {HOW_TO_AVOID_IT}"
        )

    def tell_to(self, tell: Callable[[str], None]) -> None:
        self.chat.tell = self.embedder.tell = self.vision.tell = tell

    def start(self) -> None:
        """Fetch and load both, unless they are running."""
        self.chat.start()
        with contextlib.suppress(CommandError):  # Tools are then chosen by their words.
            self.embedder.start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
        self.chat.close()
        self.embedder.close()
        self.vision.close()


class _Server(ThreadingHTTPServer):
    model: EmbeddedModel


class _Forward(BaseHTTPRequestHandler):
    server: _Server

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        # If the turn runs out of time and hangs up, so do we, and the model stops writing.
        with contextlib.suppress(ConnectionError):
            try:
                self._forward(body)
            except TextRefusedError:
                self._begin_reply(400, "text/plain")
            except (CommandError, requests.RequestException, ValueError) as error:
                self._refuse("unavailable", str(error))

    def _forward(self, body: bytes) -> None:
        model = self.server.model
        served = model.embedder if self.path.endswith("/embeddings") else model.chat
        if served is model.embedder and model.is_fetched():
            model.chat.begin()  # It is needed next.
        if json.loads(body).get("model") == EMBEDDED_VISION:
            served = model.vision
        if not served.is_fetched():
            # Offline, each message would try for the embedder again, which it can do without.
            if served is not model.embedder or not served.failure:
                served.begin()
            self._refuse("model_downloading", served.failure or served.progress)
            return
        served.start()
        request = json.loads(body)
        if served is not model.embedder:
            with model.cores:
                if served is model.chat:
                    model.prefixes.load_for(request)
                self._pass_on(served, body)
        elif len(request["input"]) > 1:
            found = model.vectors.answer(request) or model.vectors.in_turns(request, model.cores)
            self._begin_reply(200, "application/json")
            self.wfile.write(json.dumps(found).encode())
        else:
            self._pass_on(served, body)

    def _pass_on(self, served: Served, body: bytes) -> None:
        with served.post(self.path, body) as response:
            self._begin_reply(response.status_code, response.headers.get("Content-Type", ""))
            with contextlib.suppress(requests.RequestException):
                for piece in response.iter_content(None):
                    self.wfile.write(piece)

    def _refuse(self, code: str, message: str) -> None:
        self._begin_reply(503, "application/json")
        self.wfile.write(json.dumps({"error": {"code": code, "message": message}}).encode())

    def _begin_reply(self, status: int, kind: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass
