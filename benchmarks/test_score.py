"""The embedded model on the 60 prompts."""

from tests.commands import Workbench


def test_the_embedded_model(tmp_path):
    done = Workbench(tmp_path, {}).run("score", timeout=3_600)
    assert done.returncode == 0, done.stderr
    print(f"\n{done.stdout}")
