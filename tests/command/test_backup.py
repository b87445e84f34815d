"""`kubifuri backup` and `restore`."""

import base64
import re
import shutil
import zipfile
from contextlib import closing

import pytest
from botocore.errorfactory import ClientExceptionsFactory

from kubifuri.backup import archive, restoring, writing
from kubifuri.backup.stores import Stores
from kubifuri.errors import CommandError
from kubifuri.stack.cloud import Cloud
from tests.commands import Workbench
from tests.fakes.model import KEY, calls, says
from tests.fakes.pictures import picture
from tests.support import ROOT, Aws, Bot, entry, eventually, unique

pytestmark = pytest.mark.slow

RELEASE = ROOT / "tests" / "data" / "released-631c68c"


def said(start, count):
    return [
        entry(("human", "ai")[n % 2], f"{n} {'word ' * 60}") for n in range(start, start + count)
    ]


@pytest.fixture(scope="module")
def own_aws(tmp_path_factory):
    """A backup has all that is stored, so it cannot share the other tests' stack."""
    with closing(Cloud(tmp_path_factory.mktemp("backed-up"))) as cloud:
        cloud.deploy()
        cloud.put_secret({"API_TOKEN": "token-0123456789abcdef"})
        yield Aws(cloud, None)


@pytest.fixture
def bot(own_aws, fake_model, outside_settings, monkeypatch):
    bot = Bot(own_aws, fake_model, None, monkeypatch)
    bot.set(**own_aws.environment | outside_settings, WINDOW_BYTES=4000)
    bot.stores = Stores(own_aws.cloud.client, own_aws.environment)
    for start in range(0, 60, 10):
        bot.append(said(start, 10))
    return bot


def load(bot, file, *, replace=False):
    with archive.checked(file) as backup:
        clashes = restoring.find_clashes(backup, bot.stores)
        restoring.restore(backup, bot.stores, clashes, replace=replace)
    return clashes


def test_a_record_that_is_there_is_kept_whichever_thread_made_botocores_errors(bot):
    """Threads that race for a client's error classes each make their own, and the last stays."""
    client, session = bot.stores.dynamodb, next(bot.stores.sessions())
    client._exceptions = ClientExceptionsFactory().create_client_exceptions(
        client.meta.service_model
    )
    bot.stores.put_session(session | {"History": {"L": []}}, replace=False)
    assert session in bot.stores.sessions()


def test_a_session_that_has_gone_on_is_kept_or_replaced_whole(bot, tmp_path):
    then = bot.export()
    writing.write(bot.stores, file := tmp_path / "b.zip")
    assert not load(bot, file)
    for start in range(60, 100, 10):
        bot.append(said(start, 10))
    now = bot.export()
    assert load(bot, file).sessions == {bot.session} and bot.export() == now
    load(bot, file, replace=True)
    assert bot.export() == then
    for start in range(60, 102, 14):  # Its pages now end elsewhere than they did.
        bot.append(said(start, 14))
    assert bot.contents() == [each["data"]["content"] for each in said(0, 102)]


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize(
    "commands", [["/forget", "/forget yes"], ["/docs remove a.txt", "/facts remove CODE"]]
)
def test_a_restore_does_not_undo_an_erase(bot, tmp_path, commands, replace):
    who, secret = {"user_id": unique(), "session": unique()}, unique("quince")
    bot.model.script(calls("remember", fact=f"allergy: {secret}"), says("Noted."))
    bot.ask("Note my allergy", **who | {"session": (told_in := unique())})
    bot.ask(
        "",
        attachments=[{"name": "a.txt", "base64": base64.b64encode(secret.encode()).decode()}],
        **who,
    )
    code, others = re.search("`(.{6})`", bot.ask("/facts", **who))[1], bot.export()
    writing.write(bot.stores, file := tmp_path / "b.zip")
    for command in commands:
        bot.ask(command.replace("CODE", code), **who)
    bot.http("DELETE", bot.path(told_in))
    bot.dynamodb.delete_item(
        TableName=bot.table("SessionTable"), Key={"SessionId": {"S": bot.session}}
    )
    assert secret not in bot.everything_stored()

    with archive.checked(file) as backup:
        rest = restoring.Remainder(backup, bot.stores.erased_since(backup.begun_at))
        restoring.restore(
            rest, bot.stores, restoring.find_clashes(rest, bot.stores), replace=replace
        )
    assert secret not in bot.everything_stored() and rest.left_out == 4
    assert bot.export() == others
    load(bot, file, replace=True)
    assert secret in bot.ask("/facts", **who)


def test_a_restore_undoes_no_unlinking_or_cancelling_and_no_removal_under_another_key(
    bot, tmp_path
):
    who, secret = {"user_id": unique(), "role": "owner"}, unique("quince")

    def use(tool, **args):
        bot.model.script(calls(tool, **args), says("So be it."))
        bot.ask(f"Use {tool}", session=unique(), **who)

    use("remember", fact=f"name: {secret}")
    use("set_reminder", text=secret, when="2035-01-01 09:00")
    document = {"name": "a.txt", "base64": base64.b64encode(secret.encode()).decode()}
    bot.http("POST", "/documents", document | {"user_id": who["user_id"]})
    bot.set(ROBOT_NAME="desk")
    for command in ("/link robot", "/link yes"):
        bot.ask(command, **who)
    assert all(word in bot.ask("/memory", **who) for word in ("robot:desk", secret, "2035"))
    writing.write(bot.stores, file := tmp_path / "b.zip")
    use("remember", fact="name: Medlar")
    use("forget", fact="Medlar")
    use("cancel_reminder", id="all")
    for command in ("/unlink", "/docs share a.txt", "/docs remove a.txt"):
        bot.ask(command, **who)
    with archive.checked(file) as backup:
        rest = restoring.Remainder(backup, bot.stores.erased_since(backup.begun_at))
        restoring.restore(rest, bot.stores, restoring.find_clashes(rest, bot.stores), replace=False)
    kept = bot.ask("/memory", **who) + bot.ask("/docs", **who)
    assert not any(word in kept for word in ("robot:desk", secret, "a.txt"))


def test_what_comes_into_a_session_that_is_kept_can_still_be_erased(bot, tmp_path):
    bot.ask("Remind me in 5 hours to stretch")
    writing.write(bot.stores, file := tmp_path / "b.zip")
    bot.http("DELETE", bot.path())
    bot.append(said(0, 2))
    load(bot, file)
    assert len(bot.http("GET", f"{bot.path()}/overview")["reminders"]) == 1
    bot.http("DELETE", bot.path())
    assert "stretch" not in bot.everything_stored()


def test_a_page_that_is_archived_during_the_backup_doubles_no_message(bot, tmp_path, monkeypatch):
    sessions = list(bot.stores.sessions())

    def overtaken():
        bot.append(said(60, 30))
        yield from sessions

    with monkeypatch.context() as patch:
        patch.setattr(bot.stores, "sessions", overtaken)
        writing.write(bot.stores, file := tmp_path / "b.zip")
    bot.http("DELETE", bot.path())
    load(bot, file)
    for start in range(60, 102, 14):
        bot.append(said(start, 14))
    assert bot.contents() == [each["data"]["content"] for each in said(0, 102)]


def test_a_restore_that_breaks_anywhere_is_finished_by_the_next(bot, tmp_path):
    bot.chat(
        "Look", attachments=[{"name": "a.jpg", "base64": base64.b64encode(picture()).decode()}]
    )
    then, pictures = bot.export(), bot.pictures()
    writing.write(bot.stores, file := tmp_path / "b.zip")
    for client, event in (
        (bot.stores.s3, "before-call.s3.PutObject"),
        (bot.stores.dynamodb, "after-call.dynamodb.PutItem"),
    ):
        bot.http("DELETE", bot.path())

        def cut_off(**_):
            raise ConnectionError

        client.meta.events.register(event, cut_off)
        with pytest.raises(ConnectionError):
            load(bot, file)
        client.meta.events.unregister(event, cut_off)
        assert bot.export() == []
        assert not load(bot, file)
        assert (bot.export(), bot.pictures()) == (then, pictures) and pictures


def test_a_stock_item_with_binary_values_comes_back_as_it_was(bot, tmp_path):
    item = {"SessionId": {"S": "stock"}, "History": {"L": []}, "x": {"M": {"B": {"B": b"\xff"}}}}
    bot.dynamodb.put_item(TableName=bot.table("SessionTable"), Item=item)
    writing.write(bot.stores, file := tmp_path / "b.zip")
    bot.http("DELETE", bot.path("stock"))
    load(bot, file)
    assert bot.item("stock") == item


@pytest.mark.parametrize(
    ("name", "change", "reason"),
    [
        ("about.json", lambda t: t.replace(b'"format": 1', b'"format": 2'), "later Kubifuri"),
        ("records.jsonl", lambda t: t[: t.rindex(b"\n", 0, -1) + 1], "differ from its list"),
        ("sessions.jsonl", lambda t: t[:-20], "not a whole backup"),
        ("records.jsonl", lambda t: t.replace(b'{"N": "1"}', b'{"X": "1"}'), "not a whole backup"),
        ("media/../../x", lambda _: b"x", "differ from its list"),
    ],
)
def test_a_changed_file_is_refused(bot, tmp_path, name, change, reason):
    writing.write(bot.stores, file := tmp_path / "b.zip")
    with zipfile.ZipFile(file) as good, zipfile.ZipFile(tmp_path / "c.zip", "w") as bad:
        parts = {each: good.read(each) for each in good.namelist()}
        for each, content in (parts | {name: change(parts.get(name))}).items():
            bad.writestr(each, content)
    with pytest.raises(CommandError, match=reason):
        load(bot, tmp_path / "c.zip")


def test_a_folders_memory_moves_to_another_and_nothing_is_overwritten_unasked(bench, tmp_path):
    bench.data.mkdir()
    shutil.copy(RELEASE / "tables.sqlite", bench.data)
    with bench.serve("--no-head") as (_, client):
        client.add_document("notes.txt", b"The key is under the pot.", shared=True)
        client.chat("timers", "Set a timer for 12 seconds")
        assert bench.run("backup", "all.zip").returncode == 0
        exports = {name: list(client.messages(name)) for name in client.sessions()}
        token = client.token
    assert "--force" in bench.run("backup", "all.zip").stderr
    file = bench.folder / "all.zip"
    assert file.stat().st_mode & 0o777 == 0o600
    with zipfile.ZipFile(file) as zipped:
        everything = b"".join(map(zipped.read, zipped.namelist()))
    assert KEY.encode() not in everything and token.encode() not in everything

    (tmp_path / "new").mkdir()
    other = Workbench(tmp_path / "new", bench.env)
    with other.serve("--no-head") as (_, client):
        client.chat("long", "Mine")
        refused = other.run("restore", file)
        assert refused.returncode == 1 and "session long" in refused.stderr
        assert list(client.sessions()) == ["long"]
        assert other.run("restore", file, "--existing", "replace").returncode == 0
        eventually(lambda: client.inbox("timers", 0), 30)
    with other.serve("--no-head") as (_, client):
        now = {name: list(client.messages(name)) for name in client.sessions()}
        assert now.pop("timers")[:-2] == exports.pop("timers") and now == exports
        assert client.overview("facts")["facts"] == ["home town: Sendai"]
        [document] = client.documents()
        assert client.document(document["id"]) == b"The key is under the pot."
        assert len(client.inbox("timers", 0)) == 1
