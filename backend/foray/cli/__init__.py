"""The ``foray`` command."""

import sys

import typer
from rich.console import Console

from foray.cli import operate, remote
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
app.add_typer(remote.commands)
app.command()(train)


def main() -> None:
    try:
        app()
    except ForayError as error:
        for problem in error.problems:
            Console(stderr=True, soft_wrap=True).print(
                f"error: {problem}", style="red", markup=False, highlight=False, emoji=False
            )
        sys.exit(1)
