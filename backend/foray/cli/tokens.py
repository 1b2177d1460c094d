"""``foray token``. It works on the database, so run it where the server's settings are set."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    from sqlalchemy.orm import Session

commands = typer.Typer(help="Create, list and revoke access tokens.", no_args_is_help=True)

Holder = Annotated[str, typer.Argument(help="Who holds the token. Runs record this name.")]


@contextmanager
def _session() -> Iterator["Session"]:
    from foray.infra.db import Database
    from foray.infra.migrate import migrate
    from foray.settings import load_settings

    db = Database(load_settings().database_url)
    migrate(db)
    with db.write() as session:
        yield session


@commands.command()
def create(
    name: Holder,
    read_only: Annotated[bool, typer.Option("--read-only", help="It can change nothing.")] = False,
) -> None:
    """Print a new token. Only its digest is stored, so it is shown this once."""
    from foray.access.service import create_token

    with _session() as session:
        secret = create_token(session, name, read_only=read_only)
    typer.echo(secret)


@commands.command("list")
def show(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")] = False,
) -> None:
    """List tokens, revoked ones included."""
    from foray.access.service import list_tokens

    with _session() as session:
        rows = [
            {
                "name": token.name,
                "access": "read-only" if token.read_only else "full",
                "created_at": token.created_at.isoformat(timespec="seconds"),
                "revoked_at": token.revoked_at and token.revoked_at.isoformat(timespec="seconds"),
            }
            for token in list_tokens(session)
        ]
    if as_json:
        typer.echo(json.dumps(rows, indent=2))
        return
    table = Table("name", "access", "created", "revoked", box=None)
    for row in rows:
        table.add_row(*(str(cell or "") for cell in row.values()))
    Console(markup=False, emoji=False).print(table)


@commands.command()
def revoke(name: Holder) -> None:
    """End a token at once, and with it the browsers that signed in with it."""
    from foray.access.service import revoke_token

    with _session() as session:
        revoke_token(session, name)
    typer.echo(f"Revoked the token of {name}.")
