"""The embedded model on the 60 prompts, and its count of an empty turn's tokens."""

import re
import subprocess
import sys
from contextlib import closing

from kubifuri.model.embedded import SECOND_CHOICE, EmbeddedModel
from lambda_function.core.text import to_json
from tests.commands import Workbench


def test_the_embedded_model(tmp_path):
    done = Workbench(tmp_path, {}).run("score", timeout=3_600)
    assert done.returncode == 0, done.stderr
    print(f"\n{done.stdout}")
    without_reflexes, with_them = map(
        int, re.search(r"all +(\d+) / 60 +(\d+)", done.stdout).groups()
    )
    assert without_reflexes >= 47 and with_them >= 49


def test_tokens_of_an_empty_turn(bot, tmp_path):
    # The download is set-up, and this process may reach only loopback.
    fetch = f"from kubifuri.model.files import model_file; model_file({SECOND_CHOICE!r})"
    subprocess.run([sys.executable, "-c", fetch], check=True)
    bot.ask("Hello")
    request = bot.model.last
    with closing(EmbeddedModel(SECOND_CHOICE, tmp_path)) as model:
        model.start()
        texts = (to_json({"content": to_json(request[part])}) for part in ("messages", "tools"))
        counts = [len(model.chat.post("/tokenize", t.encode()).json()["tokens"]) for t in texts]
    print(f"\nmessages: {counts[0]:,} tokens; {len(request['tools'])} tools: {counts[1]:,}")
    assert all(counts) and sum(counts) <= 1_900
