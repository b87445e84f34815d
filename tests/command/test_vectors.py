"""The sample requests are embedded once for all runs, and nothing else is kept."""

import json
import threading
from types import SimpleNamespace

import requests

from kubifuri.model import vectors
from lambda_function.conversation.small_model.tool_selection import guides
from tests.fakes.embedder import WordEmbedder


class LlamaEmbedder(WordEmbedder):
    first_index = 0


def test_a_later_run_embeds_only_what_is_no_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(vectors, "cache_folder", lambda: tmp_path)
    request = {"input": ["A private tool", *guides()["look"].requests.splitlines()]}
    with LlamaEmbedder() as server:
        served = SimpleNamespace(
            identity="one", post=lambda path, body: requests.post(server.url + path, body)
        )
        first, second = (vectors.Vectors(served).answer(request) for _ in range(2))
        assert first == second and server.requests[-1].json["input"] == ["A private tool"]
    assert "A private tool" not in json.loads((tmp_path / "one.vectors").read_text())


def test_many_texts_are_embedded_a_few_at_a_time_and_keep_their_order():
    request = {"input": ["a" * length for length in range(1, 26)]}
    with LlamaEmbedder() as server:
        served = SimpleNamespace(post=lambda path, body: requests.post(server.url + path, body))
        found = vectors.Vectors(served).in_turns(request, threading.Lock())
        assert [len(each.json["input"]) for each in server.requests] == [10, 10, 5]
        assert found == served.post("/v1/embeddings", json.dumps(request)).json()
