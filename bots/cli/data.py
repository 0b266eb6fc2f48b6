"""`sayso erase` and `sayso migrate`."""

import asyncio
from typing import TYPE_CHECKING, Annotated

import typer

from .operating import RunningGraph, Yes, accounts_named, bots_data, do_without_model
from .terminal import print_table

if TYPE_CHECKING:
    from ..retention import Erased
    from ..services import Services


def erase(
    person: Annotated[str, typer.Argument(metavar="PERSON", help="An account, or a name in [people].")],
    graph: RunningGraph = None,
    yes: Yes = False,
) -> None:
    """Erase a person's conversations, requests and memories. The audit record stays."""
    with bots_data() as services:
        accounts = accounts_named(services.settings, person)
        if not yes:
            typer.confirm(
                f"Erase for good every conversation in which {' or '.join(accounts)} spoke, shared ones too?",
                abort=True,
            )
        erased = asyncio.run(_erase(services, accounts[0], graph))
    typer.echo(f"Erased: conversations {erased.conversations}, requests {erased.requests}, and all memories.")


async def _erase(services: Services, account: str, graph: str | None) -> Erased:
    from .. import operator

    do_without_model()
    # The graphs are loaded for the sake of any that keep memories in a store of their own.
    async with operator.agents(services, graph) as agents:
        return await operator.erase(services, account, [agent.store for agent in agents.values()])


def migrate() -> None:
    """Move from SQLite to Postgres. Stop the bot, and set DATABASE_URL to an empty database."""
    from ..settings import load_settings
    from ..storage.transfer import move_to_postgres

    counts, backup = move_to_postgres(load_settings())
    print_table(("Table", "Rows"), counts.items())
    typer.echo(f"\nMoved. Start the bot with the same DATABASE_URL. The old data is kept as {backup}")
