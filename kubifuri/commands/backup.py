"""`kubifuri backup` and `kubifuri restore`."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from kubifuri.aws.account import plain_errors
from kubifuri.aws.deployment import deployment
from kubifuri.backup import archive, restoring, writing
from kubifuri.backup.stores import Stores
from kubifuri.client import Client
from kubifuri.commands.options import DATA, Data, Local, StackName, connect, means_aws
from kubifuri.errors import CommandError
from kubifuri.stack import cloud, folder
from kubifuri.terminal import err, out

NAMED_CLASHES = 10


class Existing(StrEnum):
    KEEP = "keep"
    REPLACE = "replace"


def backup(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="Such as memory.zip.")],
    force: Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")] = False,
    name: StackName = "",
    local: Local = False,
    data: Data = DATA,
) -> None:
    """Write all that the bot has stored, but no keys, to one file."""
    if file.exists() and not force:
        raise CommandError(f"{file} exists. Choose another name, or replace it with --force.")
    if not file.parent.is_dir():
        raise CommandError(f"There is no folder {file.parent}.")
    if not means_aws(name, local, data) and not (data / cloud.TABLES_FILE).exists():
        raise CommandError(f"Nothing is stored in {data}. Name a --data folder, or a --stack.")
    with _opened(name, local, data) as (place, stores, _), err.status(f"Reading {place}…"):
        counts = writing.write(stores, file)
    amounts = ", ".join(f"{kind}: {count:,}" for kind, count in counts.items())
    out.print(f"Backed up {place} to {file} ({amounts}).")


def restore(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    existing: Annotated[
        Existing | None, typer.Option(help="What to do where the bot has something else already.")
    ] = None,
    with_erased: Annotated[
        bool, typer.Option("--with-erased", help="Also bring back what has been erased since.")
    ] = False,
    name: StackName = "",
    local: Local = False,
    data: Data = DATA,
) -> None:
    """Load a backup. It is checked first, and is safe to run again after a break."""
    with archive.checked(file) as found, _opened(name, local, data) as (place, stores, api):
        with err.status(f"Restoring into {place}…"):
            erased = set() if with_erased else stores.erased_since(found.begun_at)
            remainder = restoring.Remainder(found, erased)
            clashes = restoring.find_clashes(remainder, stores)
            if clashes and not existing:
                raise CommandError(_refusal(place, clashes))
            restoring.restore(remainder, stores, clashes, replace=existing is Existing.REPLACE)
        api.start_upkeep()
    out.print(f"Restored {file} into {place}.")
    if remainder.left_out:
        out.print(
            f"Left out, because they were erased, wholly or in part, after the backup: "
            f"{remainder.left_out:,} sessions and records. --with-erased would bring them back."
        )
    if clashes:
        outcome = "Replaced" if existing is Existing.REPLACE else "Kept as they were"
        out.print(
            f"{outcome}: sessions: {len(clashes.sessions):,}, records: {len(clashes.records):,}."
        )


@contextmanager
def _opened(name: str, local: bool, data: Path) -> Iterator[tuple[str, Stores, Client]]:
    if means_aws(name, local, data):
        with deployment(name) as stack:
            place = f"the stack {stack.name} in {stack.account.region}"
            yield place, Stores(stack.client, stack.environment()), stack.api()
    else:
        with connect("", data, head=False) as here, plain_errors():
            names = folder.parameters(data)
            stores = Stores(partial(cloud.client_for, names), names)
            yield f"the folder {data}", stores, here.client


def _refusal(place: str, clashes: restoring.Clashes) -> str:
    names = [f"session {each}" for each in sorted(clashes.sessions)]
    names += [f"record {pk} {sk}" for pk, sk in sorted(clashes.records)]
    more = [f"and {len(names) - NAMED_CLASHES:,} more"] if len(names) > NAMED_CLASHES else []
    return (
        f"Nothing was restored, because {place} has these in another form:\n"
        + "".join(f"  {each}\n" for each in [*names[:NAMED_CLASHES], *more])
        + "Add --existing keep to leave them and load the rest, or --existing replace to take the "
        "backup's in their place."
    )
