"""Fetching the embedded model, what works meanwhile, and the offer of a running Ollama."""

import json
import os
import pty
import random
import select
import subprocess
import sys
import threading
from contextlib import contextmanager

import gguf
import numpy as np
import pytest

from kubifuri.client import ApiError
from kubifuri.model.hub import PIECE_BYTES
from tests.commands import KUBIFURI, Workbench
from tests.fakes.hub import FakeHub
from tests.fakes.providers.local import Ollama
from tests.fakes.server import Reply
from tests.support import eventually

READY, TO_CONVERT = "maker/ready", "HuggingFaceTB/SmolLM2-tiny"
WEIGHTS = np.random.default_rng(1).normal(size=(3, 64, 64)).astype(np.float32)
NAMES = ["model.embed_tokens", "model.layers.0.mlp.up_proj", "model.layers.0.mlp.down_proj"]


def safetensors():
    size = WEIGHTS[0].nbytes
    entry = {"dtype": "F32", "shape": [64, 64]}
    table = {
        f"{name}.weight": entry | {"data_offsets": [n * size, (n + 1) * size]}
        for n, name in enumerate(NAMES)
    }
    header = json.dumps(table).encode()
    return len(header).to_bytes(8, "little") + header + WEIGHTS.tobytes()


@pytest.fixture
def hub():
    sizes = ("max_position_embeddings", "hidden_size", "intermediate_size")
    ones = ("num_hidden_layers", "num_attention_heads", "num_key_value_heads", "eos_token_id")
    config = dict.fromkeys(sizes, 64) | dict.fromkeys(ones, 1)
    config |= {"model_type": "llama", "rope_theta": 1e4, "rms_norm_eps": 1e-5, "bos_token_id": 0}
    tokens = {"vocab": {"a": 0, "b": 1}, "merges": ["a b"]}
    described = {
        "config.json": config,
        "tokenizer.json": {"added_tokens": [], "model": tokens},
        "tokenizer_config.json": {"chat_template": "{{ messages }}"},
    }
    original = {name: json.dumps(value).encode() for name, value in described.items()}
    ready = {"ready-Q4_K_M.gguf": random.Random(1).randbytes(PIECE_BYTES + 1_000)}
    with FakeHub(
        {READY: ready, TO_CONVERT: original | {"model.safetensors": safetensors()}}
    ) as hub:
        yield hub


@pytest.fixture
def offline(hub, tmp_path):
    """The settings of a computer that has no model yet, and reaches only the fake hub."""
    return {
        "HF_ENDPOINT": hub.url,
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
        "HF_HOME": str(tmp_path / "cache"),
    }


def fetch(name, settings):
    code = f"from kubifuri.model.files import model_file; print(model_file({name!r}))"
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)


def kept(tmp_path):
    return [
        each
        for each in (tmp_path / "cache").rglob("*")
        if each.is_file() and each.stat().st_size > 1_000
    ]


@pytest.mark.slow
def test_a_download_goes_on_where_it_stopped_and_leaves_one_file(hub, offline, tmp_path):
    [whole] = hub.repositories[READY].values()
    hub.before_range = lambda start: start and Reply(status=403)
    assert "the hub answered 403" in fetch(READY, offline).stderr
    hub.before_range = lambda start: None
    assert "Going on with the download" in fetch(READY, offline).stderr
    [file] = kept(tmp_path)
    assert file.read_bytes() == whole and hub.sent_bytes == len(whole)


@pytest.mark.slow
def test_a_conversion_goes_on_too_and_never_keeps_the_original(hub, offline, tmp_path):
    last = len(safetensors()) - WEIGHTS[0].nbytes
    hub.before_range = lambda start: start == last and Reply(status=403)
    assert fetch(TO_CONVERT, offline).returncode
    hub.before_range = lambda start: None
    assert fetch(TO_CONVERT, offline).returncode == 0
    [file] = kept(tmp_path)
    read = [gguf.quants.dequantize(t.data, t.tensor_type) for t in gguf.GGUFReader(file).tensors]
    assert np.allclose(read, WEIGHTS, atol=0.03) and hub.sent_bytes < 1.1 * WEIGHTS.nbytes


@pytest.mark.slow
def test_reflexes_work_while_the_model_downloads(hub, offline, tmp_path):
    go_on = threading.Event()
    hub.before_range = lambda start: go_on.wait(60) and None
    with Workbench(tmp_path, offline | {"LOCAL_MODEL": READY}).serve() as (_, client):
        assert client.chat("s", "look left")["via"] == "reflex" and hub.requests == []
        with pytest.raises(ApiError, match="ダウンロードしています") as refusal:
            client.chat("s", "何か話して")
        assert refusal.value.code == "model_downloading"
        eventually(lambda: any("range" in request.headers for request in hub.requests))
        assert client.chat("s", "look right")["reply"] == "I'm looking to the right now."
    go_on.set()


@contextmanager
def terminal(folder, settings):
    """Gives a function that types a line, and returns all that is shown once it has some words."""
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    shown = bytearray()

    def has(words):
        if select.select([ours], [], [], 0.1)[0]:
            shown.extend(os.read(ours, 65_536))
        return words.encode() in shown

    def type_until(line, words):
        shown.clear()
        os.write(ours, line.encode())
        eventually(lambda: has(words), 60)
        return shown.decode()

    with subprocess.Popen(
        [KUBIFURI, "chat"], cwd=folder, env=os.environ | settings, **streams
    ) as chat:
        try:
            yield type_until
        finally:
            chat.terminate()
    os.close(ours)
    os.close(theirs)


class ListingOllama(Ollama):
    def route(self, request):
        able = {"nomic-embed-text": ["embedding"], self.model: ["completion", "tools"]}
        if request.path == "/api/tags":
            return Reply({"models": [{"name": name} for name in able]})
        if request.path == "/api/show":
            return Reply({"capabilities": able[request.json["model"]]})
        return super().route(request)


@pytest.mark.slow
def test_a_running_ollama_is_used_if_the_person_agrees(hub, offline, tmp_path):
    with ListingOllama() as ollama:
        settings = offline | {"OLLAMA_HOST": ollama.url.removeprefix("http://")}
        with terminal(tmp_path, settings) as type_until:
            assert "Use its qwen3:8b" in type_until("", "[Y/n]")
            assert "Model: qwen3:8b" in type_until("y\n", "you> ")
        assert Workbench(tmp_path, settings).ask("Hello")["via"] == "model"
    assert hub.requests == []


@pytest.mark.slow
def test_after_a_no_the_size_is_said_and_a_message_waits_for_the_download(hub, offline, tmp_path):
    go_on = threading.Event()
    hub.repositories["Qwen/Qwen3-1.7B-GGUF"] = hub.repositories[READY]
    hub.before_range = lambda start: go_on.wait(60) and Reply(status=403)
    with (
        ListingOllama() as ollama,
        terminal(tmp_path, offline | {"OLLAMA_HOST": ollama.url}) as type_until,
    ):
        type_until("", "[Y/n]")
        notice = type_until("n\n", "you> ")
        assert "about 2.3 GB" in notice and "OPENAI_API_KEY" in notice and hub.requests == []
        type_until("Tell me a joke\n", "when the download is done")
        type_until("nod\n", "I nodded.")
        go_on.set()
        assert "could not be fetched" in type_until("", "Tell me a joke")
