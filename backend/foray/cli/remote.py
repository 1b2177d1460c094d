"""The commands that talk to a server, through the client."""

from collections.abc import Callable

import typer

from foray.cli import launching, reports, transfers

commands = typer.Typer()
_BY_NAME: dict[str, Callable[..., None]] = {
    "launch": launching.launch,
    "runs": reports.runs,
    "compare": reports.compare,
    "cancel": launching.cancel,
    "resume": launching.resume,
    "import": transfers.import_files,
    "export": transfers.export,
}
for name, command in _BY_NAME.items():
    commands.command(name, rich_help_panel="With a server at FORAY_URL")(command)
