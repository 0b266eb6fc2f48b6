"""What a worker holds while a place is its own."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Concatenate

from ..adapters.content import Card
from . import inbox, outbox, turn_log
from .people import Person
from .places import Place
from .services import Change, Services
from .turn_log import Logged
from .work import Conversation, Entry


@dataclass(frozen=True)
class Waiting:
    """An entry that needs the conversation to itself."""

    entry: Entry
    person: Person | None = None
    """None for what the bot queued itself."""


@dataclass
class Running:
    account: str
    interruptible: bool
    stop: asyncio.Event = field(default_factory=asyncio.Event)
    reason: str = ""
    action: str = ""
    """Set while the decision on a filed action is carried out, which has no safe point to stop at."""

    def end(self, reason: str) -> None:
        self.reason = self.reason or reason
        self.stop.set()


@dataclass
class Desk:
    services: Services
    place: Place
    running: Running | None = None
    last_turns: dict[str, Logged | None] = field(default_factory=dict)

    @property
    def address(self) -> str:
        return self.place.address

    @property
    def conversation(self) -> Conversation:
        return self.place.conversation(self.services.settings)

    async def last_turn(self, conversation: Conversation) -> Logged | None:
        if conversation.id not in self.last_turns:
            self.last_turns[conversation.id] = await self.services.db.run(turn_log.last, conversation.id)
        return self.last_turns[conversation.id]

    @contextmanager
    def busy(self, running: Running) -> Iterator[None]:
        """Lets `status` and `stop` know of work outside a turn."""
        self.running = running
        try:
            yield
        finally:
            self.running = None

    async def unless_stopped[T](self, account: str, work: Coroutine[Any, Any, T]) -> T | None:
        """For work that may be dropped at any moment."""
        running = Running(account, interruptible=False)
        working, stopping = asyncio.create_task(work), asyncio.create_task(running.stop.wait())
        try:
            with self.busy(running):
                await asyncio.wait([working, stopping], return_when=asyncio.FIRST_COMPLETED)
            return None if running.stop.is_set() else working.result()
        finally:
            working.cancel()
            stopping.cancel()

    async def change[**P, T](
        self, work: Callable[Concatenate[Change, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """A transaction that fails with `Replaced` unless the place is still ours."""

        def fenced(change: Change) -> T:
            self.place.fence(change.connection)
            return work(change, *args, **kwargs)

        return await self.services.change(fenced)

    def handling(self, entry: Entry) -> Services:
        """Services whose first visible effect also finishes the entry, so that no crash repeats it."""
        return replace(self.services, on_saying=lambda change: inbox.finish(change, [entry.id]))

    async def finish(self, entry: Entry, effect: Callable[[Change], object] | None = None) -> None:
        def finishing(change: Change) -> None:
            inbox.finish(change, [entry.id])
            if effect:
                effect(change)

        await self.change(finishing)

    async def reply(self, entry: Entry, answer: str | Card, *, key: str = "") -> None:
        """Finish the entry with an answer where it came from. An empty one says nothing."""
        await self.finish(entry, lambda change: answer and self.answer(change, entry, answer, key=key))

    def answer(self, change: Change, entry: Entry, answer: str | Card, *, key: str = "") -> None:
        card = Card(text=answer) if isinstance(answer, str) else answer
        outbox.post(change, entry.answer_in or self.address, key or f"reply:{entry.id}", card)
