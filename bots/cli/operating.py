"""What the operator's commands share."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from .terminal import fail

if TYPE_CHECKING:
    from ..services import Services
    from ..settings import Settings

Limit = Annotated[int, typer.Option(min=1, max=1_000_000, help="The most rows to list.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")]
RunningGraph = Annotated[
    str | None, typer.Option("--graph", help="The GRAPH that `sayso run` is given, if it is given one.")
]


@contextmanager
def bots_data() -> Iterator[Services]:
    """The data of this folder's bot, whether or not it is running."""
    from .. import operator
    from ..settings import load_settings

    try:
        with operator.connected(load_settings()) as services:
            yield services
    except operator.NotPossible as error:
        fail(str(error))


def do_without_model() -> None:
    """For a command that builds a graph, and with it a model's client, but never runs it."""
    for variable in ("OPENAI_API_KEY", "SAYSO_MODEL"):
        os.environ[variable] = os.environ.get(variable) or "unused"


def accounts_named(settings: Settings, person: str) -> tuple[str, ...]:
    """All accounts of someone who is given by one of them, or by their name in `[people]`."""
    from pydantic import TypeAdapter, ValidationError

    from ...approvals.names import Name, is_account

    try:
        name = TypeAdapter(Name).validate_python(person)
    except ValidationError:
        name = ""
    if name not in settings.people and not is_account(name):
        fail(f"{person} is neither in [people] nor an account. Write it like slack:U02DANA or telegram:5150.")
    return settings.people.get(name) or settings.accounts_of(name)


def note_if_cut(shown: int, limit: int) -> None:
    if shown == limit:
        typer.echo(f"These are the newest {limit}. Raise --limit for more.", err=True)
