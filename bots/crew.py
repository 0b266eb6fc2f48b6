"""The workers of this process: one for each place that it serves, up to `limits.concurrent_turns`."""

import asyncio
import contextvars
import time
from collections.abc import Callable
from dataclasses import dataclass

import sqlalchemy as sa

from . import places, turn_log
from .desk import Desk
from .places import Place
from .replicas import Pulse
from .services import Services
from .triage import Triage
from .worker import Worker


@dataclass
class Member:
    worker: Worker
    task: asyncio.Task[None]
    has_job: bool = False
    """Whether the queue knows that this process serves its place."""


class Crew:
    def __init__(self, services: Services, pulse: Pulse, on_work_left: Callable[[str], None]) -> None:
        self._services, self._pulse, self._on_work_left = services, pulse, on_work_left
        self._capacity = services.settings.limits.concurrent_turns
        self._room = asyncio.Semaphore(self._capacity)
        self._triage = Triage(services.settings.limits.messages_per_minute)
        self._context = contextvars.copy_context()
        self.members: dict[str, Member] = {}

    @property
    def idle(self) -> bool:
        return all(member.worker.idle_since for member in self.members.values())

    def is_crowded(self) -> bool:
        return len(self.members) >= self._capacity * 0.75

    def start(self, address: str) -> Member:
        worker = Worker(self._services, address, self._triage, self._claim, self._should_yield)
        # Outside a job's context, where a graph's own use of DBOS would count as our steps.
        task = asyncio.create_task(self._work(address, worker), context=self._context.copy())
        member = self.members[address] = Member(worker, task)
        if self.is_crowded():
            self._make_room()
        return member

    def dismiss_idle(self, seconds: float) -> None:
        horizon = time.monotonic() - seconds
        for member in self.members.values():
            if member.worker.idle_since and member.worker.idle_since < horizon:
                member.worker.leave()

    async def drain(self, seconds: float) -> None:
        """Let running turns end. What is left stays in the inbox, for the next process."""
        for member in self.members.values():
            member.worker.leave()
        if tasks := [member.task for member in self.members.values()]:
            await asyncio.wait(tasks, timeout=seconds)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _work(self, address: str, worker: Worker) -> None:
        try:
            async with self._room:
                is_work_left = await worker.run()
        finally:
            del self.members[address]
        if is_work_left:
            self._on_work_left(address)

    def _should_yield(self) -> bool:
        """With peers, an event that reaches one of them would get to a waiting worker only with the sweep."""
        return self.is_crowded() or not self._pulse.is_alone

    def _make_room(self) -> None:
        workers = (member.worker for member in self.members.values())
        if idle := {worker: worker.idle_since for worker in workers if worker.idle_since}:
            min(idle, key=idle.__getitem__).leave()

    async def _claim(self, address: str, held: Place | None) -> Desk:
        def again(connection: sa.Connection, held: Place) -> Desk:
            held.fence(connection)  # Starting over must not take the place back from a successor.
            return self._claim_all(connection, [address])[address]

        db = self._services.db
        desk = await (db.run(again, held) if held else db.ask_in_group(self._claim_all, address))
        assert desk
        return desk

    def _claim_all(self, connection: sa.Connection, addresses: list[str]) -> dict[str, Desk]:
        desks = [Desk(self._services, place) for place in places.claim(connection, addresses)]
        for desk in desks:
            conversation = desk.conversation.id
            is_new = desk.place.epoch == 1
            desk.last_turns[conversation] = None if is_new else turn_log.last(connection, conversation)
        return {desk.address: desk for desk in desks}
