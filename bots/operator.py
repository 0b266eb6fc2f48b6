"""What an operator does from the command line, beside a running bot or without one."""

import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import sqlalchemy as sa

from ..approvals.identity import Speaker
from . import inbox, places, retention, turn_log
from .requests import store
from .requests.model import Actor, Request
from .services import Change, Services
from .settings import Settings
from .storage.checkpoint_upkeep import copy_thread
from .storage.checkpoints import checkpoint_of, head_at
from .storage.memory import Memory, erase_namespace
from .storage.opening import open_database
from .storage.tables import audit, requests, turns
from .turn_log import Logged

if TYPE_CHECKING:
    from .hosting.agent import Agent


class NotPossible(Exception):
    """The text is one line for the operator."""


@dataclass(frozen=True)
class Summary:
    conversation: str
    agent: str
    turns: int
    last_at: float


@contextmanager
def connected(settings: Settings) -> Iterator[Services]:
    if not settings.database_url and not (settings.data_folder / "sayso.db").exists():
        raise NotPossible(
            f"There is no data in {settings.data_folder}. Run this where the bot runs, or set DATABASE_URL."
        )
    with open_database(settings) as db:
        yield Services(settings, db, time.time)


async def list_requests(services: Services, *, only_open: bool = True, limit: int = 100) -> list[Request]:
    """Newest first."""
    found = sa.select(requests.c.body).where(requests.c.state == "open" if only_open else sa.true())
    return [
        body for (body,) in await services.db.read(found.order_by(requests.c.created_at.desc()).limit(limit))
    ]


async def find_request(services: Services, request_id: str) -> Request:
    if request := await services.db.run(store.read, request_id):
        return request
    raise NotPossible(f"There is no request {request_id}. See `sayso requests list`.")


async def decide(
    services: Services, seen: Request, state: Literal["approved", "rejected"], operator: str, note: str = ""
) -> None:
    """Settles the request whatever its quorum, provided that it is still as the operator saw it."""

    def settle(change: Change) -> None:
        request = store.lock(change, seen.id)
        if request is None or request.state != "open" or request.is_overdue(change.now):
            raise NotPossible(f"Request {seen.id} is no longer open.")
        if request.revision != seen.revision:
            raise NotPossible(f"Request {seen.id} was edited in the meantime. Look at it again.")
        if state == "approved" and not request.can_be_approved and request.question.kind != "handover":
            raise NotPossible(f"Request {seen.id} needs an answer, which is given in the chat.")
        store.settle(change, request, state, (Actor(f"operator:{operator}", f"{operator} (operator)"),), note)

    await services.change(settle)


def audit_trail(services: Services, *conditions: sa.ColumnElement[bool]) -> Iterator[sa.Row[Any]]:
    """Oldest first, in short transactions, so that a slow reader holds up no bot."""
    after = 0
    while rows := services.db.run_here(_audit_page, after, conditions):
        yield from rows
        after = rows[-1].id


async def list_conversations(services: Services, limit: int = 100) -> list[Summary]:
    """Most recently active first."""
    last_at = sa.func.max(turns.c.at)
    found = sa.select(turns.c.conversation, turns.c.agent, sa.func.count(), last_at).group_by(
        turns.c.conversation, turns.c.agent
    )
    return [Summary(*row) for row in await services.db.read(found.order_by(last_at.desc()).limit(limit))]


async def timeline(services: Services, conversation: str) -> list[Logged]:
    rows = await services.db.read(
        sa.select(turns).where(turns.c.conversation == conversation).order_by(turns.c.number)
    )
    if not rows:
        raise NotPossible(f"There is no conversation {conversation}. See `sayso conversations list`.")
    return [Logged(*row) for row in rows]


@asynccontextmanager
async def agents(services: Services, graph: str | None = None) -> AsyncIterator[dict[str, Agent]]:
    """For `state` and `checkpoints`, which only the graph can read."""
    from .agents import load_agents

    async with load_agents(services, graph) as loaded:
        yield loaded


async def fork(services: Services, conversation: str, checkpoint: str | None = None) -> str:
    """Copy a conversation up to a checkpoint, and make the copy the one that its chat goes on with."""
    last = (await timeline(services, conversation))[-1]

    def copy(change: Change) -> str:
        [place] = places.claim(change.connection, [last.address])
        if place.attempt:
            raise NotPossible("A turn is running there. Try again when it has ended.")
        place = replace(places.start_afresh(change, place, last.agent), agent=last.agent)
        place.fence(change.connection, agent=last.agent)
        target = place.conversation(change.settings).id
        try:
            copy_thread(change.connection, conversation, target, checkpoint)
        except LookupError as missing:
            raise NotPossible(str(missing)) from None
        head = head_at(checkpoint or checkpoint_of(last.head))
        first = replace(
            last, id=inbox.reserve_id(change, last.address), conversation=target, number=1, kind="rewind"
        )
        turn_log.append(
            change.connection,
            replace(first, text="", answer="", ending="done", head_before=None, head=head, at=change.now),
        )
        return target

    return await services.change(copy)


async def erase(services: Services, person: str, own_stores: Sequence[Any] = ()) -> retention.Erased:
    """`person` is an account or a name from `[people]`. `own_stores` are those that graphs bring along."""
    policy = services.settings
    accounts = policy.people.get(person) or policy.accounts_of(person)
    if ":" not in accounts[0]:
        raise NotPossible(f"{person} is neither in [people] nor an account such as telegram:5150.")
    try:
        erased = await services.change(retention.erase, accounts)
    except retention.StillOpen as waiting:
        raise NotPossible(str(waiting)) from None
    # What was learned before the accounts were joined under a name is kept by account.
    for who in (Speaker(accounts[0], alias=policy.alias_of(accounts[0])), *map(Speaker, accounts)):
        for memory in (Memory(services.db), *own_stores):
            await erase_namespace(memory, who.store_namespace)
    return erased


def _audit_page(
    connection: sa.Connection, after: int, conditions: Sequence[sa.ColumnElement[bool]]
) -> Sequence[sa.Row[Any]]:
    return connection.execute(
        sa.select(audit).where(audit.c.id > after, *conditions).order_by(audit.c.id).limit(2000)
    ).all()
