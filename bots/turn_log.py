"""One row for each finished turn: where the conversation stands, and the points it can go back to."""

from dataclasses import dataclass

import sqlalchemy as sa

from ..approvals.identity import Speaker
from .storage.tables import turns

_LAST = (
    sa.select(turns)
    .where(turns.c.conversation == sa.bindparam("of"))
    .order_by(turns.c.number.desc())
    .limit(1)
)
_APPEND = turns.insert().inline()
_BEGAN_WITH_MESSAGE = turns.c.kind == "say"


@dataclass(frozen=True)
class Logged:
    id: int
    conversation: str
    number: int
    agent: str
    address: str
    account: str
    speaker: Speaker
    kind: str
    """say, resume, continue, abandon or rewind."""
    text: str
    answer: str
    ending: str
    head_before: str | None
    head: str | None
    undone: bool
    at: float


def append(connection: sa.Connection, turn: Logged) -> None:
    connection.execute(_APPEND, vars(turn))


def last(connection: sa.Connection, conversation: str) -> Logged | None:
    row = connection.execute(_LAST, {"of": conversation}).first()
    return Logged(*row) if row else None


def find(connection: sa.Connection, turn_id: int) -> Logged | None:
    row = (
        connection.execute(sa.select(turns).where(turns.c.id == turn_id)).first() if turn_id < 2**63 else None
    )
    return Logged(*row) if row else None


def latest(
    connection: sa.Connection, conversation: str, limit: int, *only: sa.ColumnElement[bool]
) -> list[Logged]:
    """Newest first, without those that were taken back."""
    newest = sa.select(turns).where(_kept(conversation), *only).order_by(turns.c.number.desc())
    return [Logged(*row) for row in connection.execute(newest.limit(limit))]


def messages(connection: sa.Connection, conversation: str, limit: int) -> list[Logged]:
    return latest(connection, conversation, limit, _BEGAN_WITH_MESSAGE)


def next_message(connection: sa.Connection, after: Logged) -> Logged | None:
    later = sa.select(turns).where(
        _kept(after.conversation), _BEGAN_WITH_MESSAGE, turns.c.number > after.number
    )
    row = connection.execute(later.order_by(turns.c.number).limit(1)).first()
    return Logged(*row) if row else None


def since(connection: sa.Connection, first: Logged) -> set[int]:
    """The ids of this turn and all later ones."""
    later = sa.select(turns.c.id).where(_kept(first.conversation), turns.c.number >= first.number)
    return set(connection.scalars(later))


def take_back(connection: sa.Connection, ids: set[int]) -> None:
    connection.execute(turns.update().where(turns.c.id.in_(ids)).values(undone=True))


def _kept(conversation: str) -> sa.ColumnElement[bool]:
    return (turns.c.conversation == conversation) & ~turns.c.undone
