"""What the simulated chat platforms share: people, chats, and events on their way to the bot."""

import asyncio
import random
from abc import abstractmethod
from collections.abc import Callable, Coroutine
from typing import Any

import aiohttp

from .chats import Chat, Delivery, Leak, Message, Place
from .clock import Clock, Signal
from .person import Person
from .service import Json, Service


class Platform[P: Person](Service):
    name: str
    http: aiohttp.ClientSession

    def __init__(self, clock: Clock) -> None:
        super().__init__(clock)
        self.people: dict[str, P] = {}
        """By the platform's id."""
        self.chats: dict[str, Chat] = {}
        self.leaks: list[Leak] = []
        self.deliveries: list[Delivery] = []
        self.pending: set[Delivery] = set()
        self.on_message: list[Callable[[Message], None]] = []
        """Run for every message, edit and deletion."""
        self.changed = Signal()
        self._tasks: set[asyncio.Task[None]] = set()
        self.disturb()

    @abstractmethod
    def person(self, name: str, *, id: str = "", locale: str = "en") -> P:
        """The person of that name, made at first use. Without an `id`, it follows from the name."""

    @abstractmethod
    def room(self, name: str, *members: Person, id: str = "") -> Place:
        """The channel or group of that name, made at first use, with the bot in it."""

    @abstractmethod
    def thread_under(self, message: Message) -> Place: ...

    @abstractmethod
    async def transmit(self, delivery: Delivery) -> None:
        """Get an event to the bot, trying as often as the real platform does."""

    @property
    @abstractmethod
    def connected(self) -> bool:
        """Whether there is a way to reach the bot."""

    def disturb(self, *, duplicates: float = 0, delay: float = 0, seed: int = 0) -> None:
        """Deliver this share of events twice, and reorder them by holding each up to `delay` seconds."""
        self._duplicates, self._delay, self._chance = duplicates, delay, random.Random(seed)

    def deliver(self, kind: str, payload: Json) -> Delivery:
        delivery = Delivery(kind, payload)
        self.deliveries.append(delivery)
        self.pending.add(delivery)
        self.spawn(self._carry(delivery))
        return delivery

    async def redeliver(self, what: Message | Delivery) -> None:
        """Send again what the bot has had already."""
        for delivery in what.deliveries if isinstance(what, Message) else [what]:
            await self.transmit(delivery)

    async def delivered(self) -> None:
        """Wait until every event has been acknowledged or given up."""
        while self.pending:
            await next(iter(self.pending)).over.wait()

    async def until_connected(self) -> None:
        while not self.connected:
            await self.changed.wait()

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _carry(self, delivery: Delivery) -> None:
        twice = self._chance.random() < self._duplicates
        try:
            if self._delay:
                await asyncio.sleep(self._chance.uniform(0, self._delay))
            await self.transmit(delivery)
        finally:
            self.pending.discard(delivery)
            delivery.over.set()
        if twice:
            await self.transmit(delivery)
