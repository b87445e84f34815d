"""Moves 10,000 and then 100,000 messages between two folders, and watches the command's memory."""

import filecmp
import subprocess
import time

import psutil

from tests.commands import Workbench
from tests.support import entry

BATCH = 100


def peak_bytes(bench, *arguments):
    """Of the command alone. The emulator, which stands in for AWS, has all its data in memory."""
    peak = 0
    with subprocess.Popen([bench.program, *arguments], cwd=bench.folder, env=bench.env) as command:
        status = psutil.Process(command.pid)
        while command.poll() is None:
            peak = max(peak, status.memory_info().rss)
            time.sleep(0.01)
    assert command.returncode == 0
    return peak


def test_backup_and_restore(tmp_path, outside_settings):
    peaks = {}
    for count in (10_000, 100_000):
        (tmp_path / str(count)).mkdir()
        bench = Workbench(tmp_path / str(count), outside_settings)
        with bench.serve("--no-head") as (_, client):
            for start in range(0, count, BATCH):
                texts = (f"Message {n}, {n * 7919:x}. " * 10 for n in range(start, start + BATCH))
                client.append(
                    "long", [entry(("human", "ai")[n % 2], t) for n, t in enumerate(texts)]
                )
        peaks[count] = (
            peak_bytes(bench, "backup", "all.zip"),
            peak_bytes(bench, "restore", "all.zip", "--data", "other"),
        )
        for name, data in (("a.json", ".kubifuri"), ("b.json", "other")):
            assert not bench.run("history", "export", "long", "-o", name, "--data", data).returncode
        assert filecmp.cmp(bench.folder / "a.json", bench.folder / "b.json", shallow=False)
        assert (bench.folder / "b.json").read_text().count('"content"') == count
    ratios = [large / small for small, large in zip(*peaks.values(), strict=True)]
    print(
        "\nPeak memory at 100,000 messages, to 10,000: backup {:.2f}, restore {:.2f}".format(
            *ratios
        )
    )
    print(f"At 100,000: {[round(each / 1e6) for each in peaks[100_000]]} MB")
    assert max(ratios) <= 1.15
