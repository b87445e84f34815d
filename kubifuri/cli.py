"""The `kubifuri` command."""

import io
import signal
import sys
from typing import Annotated

import typer

from kubifuri.commands import (
    access,
    backup,
    checks,
    deploy,
    deployed,
    documents,
    evaluate,
    history,
    logs,
    people,
    plugins,
    robots,
    talk,
    task,
    trace,
    usage,
)
from kubifuri.errors import CommandError
from kubifuri.terminal import note
from lambda_function.core import version
from lambda_function.core.errors import BotError

app = typer.Typer(
    help="Kubifuri: a chatbot with a memory and a pan/tilt head.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # They would print local variables, keys among them.
)
TALKING = (talk.chat, talk.ask, task.task, talk.serve)
for command in (
    *TALKING,
    checks.doctor,
    trace.trace,
    usage.usage,
    checks.invoke,
    evaluate.score,
    deploy.init,
    deploy.deploy,
    deployed.status,
    logs.logs,
    deploy.rollback,
    deploy.delete,
    backup.backup,
    backup.restore,
):
    app.command()(command)
app.command("eval")(evaluate.evaluate)
app.add_typer(plugins.plugins, name="plugins")
app.add_typer(people.people, name="people")
app.add_typer(access.tokens, name="tokens")
app.add_typer(access.hooks, name="hooks")
app.add_typer(history.history, name="history")
app.add_typer(documents.docs, name="docs")
app.add_typer(deployed.secrets, name="secrets")
app.add_typer(robots.robot, name="robot")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"kubifuri {version.describe()}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    pass


def main() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda got, _: sys.exit(128 + got))  # So that `finally` blocks run.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Where the locale has no Japanese.
    try:
        app(prog_name="kubifuri")
    except (CommandError, BotError, OSError) as error:
        note(str(error), "red")
        sys.exit(1)
