"""`kubifuri docs`: documents in and out."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import typer

from kubifuri.client import ApiError, Client
from kubifuri.commands.options import DATA, Data, Url, stored_data
from kubifuri.errors import CommandError
from kubifuri.terminal import note, out, printable
from lambda_function.core.files import is_named_as_a_document, safe_name
from lambda_function.core.message import MAX_FILE_BYTES, File

docs = typer.Typer(help="Add, list, remove and export documents.", no_args_is_help=True)


@docs.command()
def add(
    paths: Annotated[list[Path], typer.Argument(exists=True, help="Files, or folders of them.")],
    shared: Annotated[bool, typer.Option("--shared", help="Let everybody search them.")] = False,
    user: Annotated[str, typer.Option(help="Give them to this user_id of the API.")] = "",
    prune: Annotated[bool, typer.Option("--prune", help="Remove what has left a folder.")] = False,
    url: Url = "",
    data: Data = DATA,
) -> None:
    """Add documents for the owners, and update those that have changed."""
    every = {(name, file.resolve()) for path in paths for name, file in _named(path)}
    given = {path.resolve() for path in paths}  # A picture costs a model's call, so only by name.
    named = sorted((n, file) for n, file in every if is_named_as_a_document(n) or file in given)
    if skipped := sorted(name for name, _ in every - {*named}):
        note(f"Skipped, as I do not read their kind: {', '.join(skipped)}", "yellow")
    if twice := [name for (name, _), (other, _) in pairwise(named) if name == other]:
        raise CommandError(f"Two of these files are called {twice[0]}. Add their folders instead.")
    if not (files := dict(named)) and not prune:
        raise CommandError("There is no PDF, Office, CSV, HTML, Markdown or text file there.")
    shelf = "shared" if shared else f"api:{user}" if user else "owners"
    fields: dict[str, Any] = {"shared": shared, "user_id": user or None}
    with stored_data(url, data) as stack:
        stored = {e["name"]: e for e in stack.client.documents() if e["belongs_to"] == shelf}
        there = {name: "old" if e["expires_at"] else e["sha256"] for name, e in stored.items()}
        folders = tuple(f"{path.resolve().name}/" for path in paths if path.is_dir())
        for name in (each for each in stored if each.startswith(folders)):
            if name not in dict(every) and prune:
                stack.client.call("DELETE", f"/documents/{stored[name]['id']}")
                out.print(printable(f"removed: {name}"))
            elif name not in dict(every):
                note(
                    f"{name} has left its folder, but is still searched. --prune removes it.",
                    "yellow",
                )
        done = [
            _add(stack.client, name, path, there.get(name), fields) for name, path in files.items()
        ]
    raise typer.Exit(0 if all(done) else 1)


@docs.command("list")
def index(url: Url = "", data: Data = DATA) -> None:
    """Print every document, with whom it belongs to and its id."""
    with stored_data(url, data) as stack:
        found = list(stack.client.documents())
    for each in found:
        out.print(printable(f"{each['name']}  ({each['belongs_to']})  {each['id']}"))
    if not found:
        note("There is none. `kubifuri docs add FILE` adds one.")


@docs.command()
def remove(
    name: Annotated[str, typer.Argument(help="Or its id.")], url: Url = "", data: Data = DATA
) -> None:
    """Erase a document, with its index."""
    with stored_data(url, data) as stack:
        found = [each for each in stack.client.documents() if name in (each["name"], each["id"])]
        if len(found) != 1:
            raise CommandError(
                f"{len(found)} documents are called {name}. `kubifuri docs list` shows their ids."
            )
        stack.client.call("DELETE", f"/documents/{found[0]['id']}")
    note(f"Erased {found[0]['name']}.")


@docs.command()
def export(folder: Path, url: Url = "", data: Data = DATA) -> None:
    """Write every document as it was given, into a new folder, by whom it belongs to."""
    if folder.exists() and any(folder.iterdir()):
        raise CommandError(f"{folder} is not empty. Name a new folder.")
    with stored_data(url, data) as stack:
        for each in (found := list(stack.client.documents())):
            path = folder.joinpath(*map(safe_name, [each["belongs_to"], *each["name"].split("/")]))
            path = path.with_name(f"{each['id']}-{path.name}") if path.exists() else path
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(stack.client.document(each["id"]))
    note(f"Wrote {len(found)} documents into {folder}.")


def _named(path: Path) -> Iterator[tuple[str, Path]]:
    """Pair each file with its name. A folder's file is named by its path from that folder on."""
    if path.is_file():
        yield path.name, path
    for file in sorted(path.rglob("*")):
        inside = file.relative_to(path)
        is_hidden = any(part.startswith((".", "~$")) for part in inside.parts)
        if file.is_file() and not is_hidden:
            yield " ".join(f"{path.resolve().name}/{inside.as_posix()}".split()), file


def _add(client: Client, name: str, path: Path, known: str | None, fields: dict[str, Any]) -> bool:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            note(f"{name} is larger than the limit of 25 MB.", "red")
            return False
        file = File(name, path.read_bytes())
        if file.digest != known and (unread := client.add_document(name, file.data, **fields)):
            note(f"Not read in {name}: {'; '.join(unread)}.", "yellow")
    except (ApiError, OSError) as error:
        note(str(error), "red")
        return False
    state = "unchanged" if file.digest == known else "updated" if known else "added"
    out.print(printable(f"{state}: {name}"))
    return True
