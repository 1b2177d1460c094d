"""The commands that talk to a server, through the client."""

import typer

from foray.cli import launching, reports, transfers

commands = typer.Typer()
for name, command in {
    "launch": launching.launch,
    "runs": reports.runs,
    "compare": reports.compare,
    "cancel": launching.cancel,
    "resume": launching.resume,
    "import": transfers.import_files,
    "export": transfers.export,
}.items():
    commands.command(name, rich_help_panel="With a server at FORAY_URL")(command)
