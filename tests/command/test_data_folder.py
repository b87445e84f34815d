"""The data folder when the disk is full, a file is damaged, or something has been erased."""

import asyncio
import json
import random
import re
import sqlite3
from contextlib import closing, contextmanager

import psutil
import pytest
import requests
from botocore.exceptions import ClientError

from kubifuri.client import ApiError
from kubifuri.errors import CommandError
from kubifuri.stack.cloud import TABLES_FILE, Cloud
from kubifuri.stack.disk import Disk, open_database
from tests.commands import emulator_of
from tests.fakes import line
from tests.support import eventually, unique

needs_limits = pytest.mark.skipif(not psutil.LINUX, reason="Only Linux can limit another process.")


@contextmanager
def full_disk(process):
    """No byte can be written to any file."""
    before = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (0, before[1]))
    try:
        yield
    finally:
        process.rlimit(psutil.RLIMIT_FSIZE, before)


def files_with(word, data):
    return [f.name for f in data.rglob("*") if f.is_file() and word.encode() in f.read_bytes()]


@pytest.mark.slow
@needs_limits
def test_an_erase_that_the_disk_cannot_take_is_refused_until_it_can(bench):
    word = unique("secret")
    with bench.serve("--no-head") as (process, client):
        client.chat("erased", word)
        client.chat("kept", "Hello")
        with full_disk(emulator_of(process)):
            for _ in range(3):
                with pytest.raises(ApiError, match=r"data folder.*disk is full"):
                    client.erase("erased")
            with pytest.raises(ApiError, match=r"data folder.*disk is full"):
                client.chat("erased", "/forget yes", watch=lambda _: None)
            health = requests.get(f"{client.url}/health")
            assert health.status_code == 507
            assert health.json()["error"]["code"] == "disk_failed"
        assert requests.get(f"{client.url}/health").json() == {"status": "ok"}
        client.erase("erased")
    assert files_with(word, bench.data) == []
    with bench.serve("--no-head") as (_, client):
        assert list(client.sessions()) == ["kept"]


@pytest.mark.slow
@needs_limits
def test_a_chat_is_answered_soon_after_the_disk_has_room_again(channels, bench):
    bench.env |= channels.settings

    def post(text):
        request = line.signed(line.event(text, "Ua"))
        return requests.post(f"{client.url}/callback", request["body"], headers=request["headers"])

    with bench.serve("--no-head") as (process, client):
        assert post("First").ok
        eventually(lambda: list(client.messages("line:Ua")))
        with full_disk(emulator_of(process)):
            assert not post("Refused").ok
        assert post("Hello").ok
        eventually(lambda: "Re: Hello" in channels.line.texts, 60)


@pytest.mark.slow
@needs_limits
@pytest.mark.parametrize("kind", ["file", "job"])
def test_a_file_or_a_job_is_acknowledged_only_once_it_is_on_disk(tmp_path, kind):
    def store(cloud):
        names = cloud.function_environment()
        if kind == "file":
            cloud.client("s3").put_object(Bucket=names["MEDIA_BUCKET"], Key="a/b/c", Body=b"text")
        else:
            cloud.client("sqs").send_message(
                QueueUrl=names["QUEUE"], MessageBody="text", MessageGroupId="chat"
            )

    with closing(Cloud(tmp_path)) as cloud:
        cloud.deploy()
        with full_disk(psutil.Process(cloud.child.process.pid)):
            for _ in range(2):
                with pytest.raises(ClientError, match=r"data folder.*disk is full"):
                    store(cloud)
            assert not list(tmp_path.glob("media/*/*/*"))
        store(cloud)
    with closing(Cloud(tmp_path)) as cloud:
        cloud.deploy()
        names = cloud.function_environment()
        if kind == "file":
            found = cloud.client("s3").get_object(Bucket=names["MEDIA_BUCKET"], Key="a/b/c")
            assert found["Body"].read() == b"text"
        else:
            [job] = cloud.client("sqs").receive_message(QueueUrl=names["QUEUE"])["Messages"]
            assert job["Body"] == "text"


DAMAGE = {
    "emptied": lambda data: b"",
    "one byte left": lambda data: data[:1],
    "cut in half": lambda data: data[: len(data) // 2],
    "no header": lambda data: bytes(100) + data[100:],
    "a page lost": lambda data: data[:-4096] + bytes(4096),
    "a record garbled": lambda data: data.replace(b'{"text"', b'{\xff\xfeext"', 1),
    "a job garbled": lambda data: data.replace(b'{"body"', b'{?body"', 1),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_database_is_named_and_left_as_it_is(tmp_path, damage):
    path = tmp_path / TABLES_FILE
    with closing(open_database(path)) as database, database:
        rows = [("StateTable", n, json.dumps({"text": "a" * 200})) for n in range(200)]
        database.executemany("INSERT INTO items VALUES (?, ?, ?)", rows)
        database.execute("""INSERT INTO jobs VALUES ('message', 'id', '{"body": ""}')""")
    path.write_bytes(damaged := damage(path.read_bytes()))
    with pytest.raises(CommandError, match=r"(?s)tables.sqlite is (empty|damaged).*restore"):
        Cloud(tmp_path).close()
    assert path.read_bytes() == damaged


def stop(data, _):
    Cloud(data).close()


def let_a_minute_pass(data, monkeypatch):
    async def nothing(*_):
        pass

    monkeypatch.setattr("kubifuri.stack.disk.SCRUB_SECONDS", -1)
    disk = Disk(data / TABLES_FILE)
    with closing(disk.database):
        asyncio.run(disk.guard(nothing, nothing)("POST", "/", {}))


@pytest.mark.parametrize("then", [stop, let_a_minute_pass])
def test_no_copy_of_a_deleted_row_stays(tmp_path, monkeypatch, then):
    """SQLite wipes a deleted row, but not the copies that it left when it moved the row."""
    path, dice = tmp_path / TABLES_FILE, random.Random(2)
    with closing(open_database(path)) as database, database:
        for number in range(20_000):
            key, text = dice.randrange(800), f"<{number}>" * dice.choice([5, 20, 50, 100, 900])
            if dice.random() < 0.35:
                database.execute("DELETE FROM items WHERE source = '' AND key = ?", [key])
            else:
                database.execute("REPLACE INTO items VALUES ('', ?, ?)", [key, json.dumps(text)])
    then(tmp_path, monkeypatch)
    with closing(sqlite3.connect(path)) as database:
        kept = "".join(item for (item,) in database.execute("SELECT item FROM items"))
    mark = r"<\d+>"
    assert set(re.findall(mark, path.read_text("latin-1"))) == set(re.findall(mark, kept))
