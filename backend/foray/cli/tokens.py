"""``foray token``: the owner's token and sign-in links, and the tokens of other people."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.table import Table

from foray.errors import NotFound

if TYPE_CHECKING:
    from sqlalchemy.orm import Session

    from foray.access.owner import Owner

commands = typer.Typer(help="Sign in, and manage access tokens.", no_args_is_help=True)

Holder = Annotated[str, typer.Argument(help="Who holds the token. Runs record this name.")]


@contextmanager
def _session() -> Iterator["Session"]:
    from foray.infra.migrate import migrate
    from foray.infra.resources import Resources
    from foray.settings import load_settings

    db = Resources(load_settings()).db
    migrate(db)
    with db.write() as session:
        yield session


def _owner() -> tuple["Owner", str]:
    """The owner of the server that is meant, and the address at which people open it.

    That is this user's running server at FORAY_URL, or else the data folder's.
    """
    from foray.access.local_servers import find_local_server, running_servers
    from foray.access.owner import Owner
    from foray.client.connection import server_url
    from foray.settings import load_settings

    settings, url = load_settings(), server_url(None)
    by_folder = os.environ.get("FORAY_DATA_DIR") and not os.environ.get("FORAY_URL")
    server = None if by_folder else find_local_server(url)
    server = server or next((s for s in running_servers() if s.data_dir == settings.data_dir), None)
    if server:
        return Owner(server.data_dir), server.url
    owner = Owner(settings.data_dir)
    if not owner.stored_token():
        raise NotFound(
            f"no server of yours is running at {url}, and none has used {settings.data_dir}. "
            "Start one with `foray serve`, or set FORAY_URL or FORAY_DATA_DIR"
        )
    return owner, settings.public_url or url


@commands.command()
def show() -> None:
    """Print the token of your own server, for curl or another machine."""
    owner, _ = _owner()
    typer.echo(owner.token())


@commands.command()
def link() -> None:
    """Print a new link that signs a browser in to your own server."""
    from foray.access.owner import LINK_TERMS

    owner, url = _owner()
    typer.echo(owner.sign_in_link(url))
    typer.echo(LINK_TERMS, err=True)


@commands.command()
def reset() -> None:
    """Replace the token of your own server, which signs out the browsers that hold it."""
    owner, _ = _owner()
    owner.reset()
    typer.echo("Replaced the owner's token. Sign in again with `foray token link`.")


@commands.command()
def create(
    name: Holder,
    read_only: Annotated[bool, typer.Option("--read-only", help="It can change nothing.")] = False,
) -> None:
    """Print a new token for someone else. Only its digest is stored, so it is shown this once."""
    from foray.access.service import create_token

    with _session() as session:
        secret = create_token(session, name, read_only=read_only)
    typer.echo(secret)


@commands.command("list")
def list_all(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")] = False,
) -> None:
    """List the tokens that were created, revoked ones included."""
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
