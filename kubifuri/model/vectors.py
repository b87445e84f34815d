"""Keeps the vectors of the guides' sample requests on disk, so that a later run starts sooner."""

import json
import threading
import time
from typing import Any

from device.cache import cache_folder
from kubifuri.model.served import Served
from kubifuri.stack.folder import write_private
from lambda_function.conversation.small_model.tool_selection import guides

TEXTS_A_TURN = 10


class TextRefusedError(Exception):
    """Most likely one has too many tokens."""


class Vectors:
    def __init__(self, embedder: Served) -> None:
        self._embedder, self._lock = embedder, threading.Lock()
        self._samples = {
            line for guide in guides().values() for line in guide.requests.splitlines()
        }

    def answer(self, request: dict[str, Any]) -> dict[str, Any] | None:
        """Answer a request that has samples. No other text is kept, as it may be a person's."""
        texts = request["input"]
        if len(texts) < 2 or self._samples.isdisjoint(texts):
            return None
        with self._lock:
            file = cache_folder() / f"{self._embedder.identity}.vectors"
            known = json.loads(file.read_bytes()) if file.exists() else {}
            if missing := [text for text in texts if text not in known]:
                body = json.dumps({"input": missing}).encode()
                with self._embedder.post("/v1/embeddings", body) as response:
                    response.raise_for_status()
                    known |= {missing[e["index"]]: e["embedding"] for e in response.json()["data"]}
                write_private(file, json.dumps({t: known[t] for t in known.keys() & self._samples}))
        return {"data": [{"index": n, "embedding": known[text]} for n, text in enumerate(texts)]}

    def in_turns(self, request: dict[str, Any], cores: threading.Lock) -> dict[str, Any]:
        """Embed a few texts at a time, so that someone who is talking waits for only those."""
        vectors = []
        for start in range(0, len(request["input"]), TEXTS_A_TURN):
            body = json.dumps({"input": request["input"][start : start + TEXTS_A_TURN]}).encode()
            with cores, self._embedder.post("/v1/embeddings", body) as response:
                if not response.ok:
                    raise TextRefusedError
                rows = sorted(response.json()["data"], key=lambda each: each["index"])
            vectors += [each["embedding"] for each in rows]
            time.sleep(0.001)  # Or this thread would take the lock again before one that waits.
        return {"data": [{"index": n, "embedding": each} for n, each in enumerate(vectors)]}
