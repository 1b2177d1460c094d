"""The ``foray`` command."""

import sys

import typer

from foray.cli import backups, operate, remote, tokens
from foray.cli.terminal import remark
from foray.cli.train import train
from foray.errors import ForayError

app = typer.Typer(
    name="foray",
    help="Launch, follow and compare reinforcement-learning experiments.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(operate.commands)
app.add_typer(backups.commands)
app.add_typer(remote.commands)
app.command()(train)
app.add_typer(tokens.commands, name="token")


def main() -> None:
    try:
        app()
    except ForayError as error:
        for problem in error.problems:
            remark(f"error: {problem}")
        sys.exit(1)
