"""What the parts of a running bot share, and the transaction in which they change things."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Concatenate

import sqlalchemy as sa

from .settings import Settings
from .storage.database import Database
from .strain import Strain

if TYPE_CHECKING:
    from ..adapters.protocol import Adapter
    from .hosting.agent import Agent


HEAD_START = 0.02
"""Seconds by which a decided action goes ahead of redrawing its cards, which would compete for the CPU."""


@dataclass(frozen=True)
class Change:
    """One transaction. It notes whom to wake once it has committed."""

    connection: sa.Connection
    settings: Settings
    now: float
    replica: str
    inboxes: set[str] = field(default_factory=set)
    outboxes: set[str] = field(default_factory=set)


def _leave_to_the_sweep(_address: str, _delay: float = 0) -> None:
    """An operator's command has no workers of its own. The running bot finds what it stored."""


@dataclass
class Services:
    settings: Settings
    db: Database
    clock: Callable[[], float]
    replica: str = ""
    adapters: dict[str, Adapter] = field(default_factory=dict)
    agents: dict[str, Agent] = field(default_factory=dict)
    known_groups: dict[str, tuple[float, frozenset[str]]] = field(default_factory=dict)
    statuses: dict[str, asyncio.Task[None]] = field(default_factory=dict)
    """By address, the last change of status that is still on its way."""
    strain: Strain = field(default_factory=Strain)
    wake_inbox: Callable[[str], None] = _leave_to_the_sweep
    wake_outbox: Callable[[str, float], None] = _leave_to_the_sweep
    on_saying: Callable[[Change], None] | None = None
    """Joins each transaction that says something, so that an event is finished along with its effect."""

    def adapter(self, account_or_address: str) -> Adapter:
        return self.adapters[account_or_address.partition(":")[0]]

    async def change[**P, T](
        self, work: Callable[Concatenate[Change, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._change(self.db.run, lambda change: work(change, *args, **kwargs))

    async def change_in_group[**P, T](
        self, work: Callable[Concatenate[Change, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """For work that only writes and may be called twice. On a busy bot it shares its commit."""
        return await self._change(self.db.run_in_group, lambda change: work(change, *args, **kwargs))

    async def _change[T](self, run: Callable[..., Awaitable[Any]], work: Callable[[Change], T]) -> T:
        def transaction(connection: sa.Connection) -> tuple[Change, T]:
            change = Change(connection, self.settings, self.clock(), self.replica)
            result = work(change)
            if self.on_saying and change.outboxes:
                self.on_saying(change)
            return change, result

        change, result = await run(transaction)
        for address in change.outboxes:
            self.wake_outbox(address, HEAD_START if change.inboxes else 0)
        for address in change.inboxes:
            self.wake_inbox(address)
        return result
