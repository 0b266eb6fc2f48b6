"""Which replica serves which place: the one that runs its job.

Replicas take a job for each place. One that is alone takes a single job for everywhere, so that a
turn need not wait for the queue, and trades it for the others when a second replica starts.
"""

import asyncio
import contextvars
import logging

import sqlalchemy as sa

from .crew import Crew
from .job_queue import JobQueue
from .replicas import ALIVE, Pulse, may_be_running
from .services import Services
from .storage.tables import inbox

log = logging.getLogger(__name__)

EVERYWHERE = "*"
CHECK_SECONDS = 2.0
"""How long stored work may wait before we make sure that it has a job."""
CHECK_SECONDS_WHEN_FULL = 10.0
TRADE_POLL_SECONDS = 0.05
LINGER_SECONDS = 30.0
"""How long a lone replica's idle worker keeps its place, so that it is ready when the person writes again."""

_NEW = sa.select(inbox.c.id, inbox.c.address).where(inbox.c.state == sa.literal_column("'new'"))


class Jobs:
    def __init__(self, services: Services, pulse: Pulse) -> None:
        self._services, self._pulse = services, pulse
        self._crew = Crew(services, pulse, self.wake)
        self.queue = JobQueue(services.settings, services.replica, self._serve)
        self._enqueuing: dict[str, asyncio.Task[None]] = {}
        self._sole_term: int | None = None
        """The pulse's term in which this replica took the job for everywhere, until it gives that up."""
        self._must_trade = asyncio.Event()
        self._unserved: set[int] | None = None
        self._next_check = 0.0
        self._draining = False
        self._context = contextvars.copy_context()

    @property
    def idle(self) -> bool:
        return not self._enqueuing and self._crew.idle

    async def start(self) -> None:
        """Call it once the pulse beats: then a lone replica either sees us, or we see its job."""
        await self.queue.open()
        if await self._another_serves_everywhere():
            log.info("Waiting for another replica to share its work", extra={"action": "start"})
            while await self._another_serves_everywhere():  # noqa: ASYNC110
                await asyncio.sleep(TRADE_POLL_SECONDS)
        self.queue.take_jobs()

    async def drain(self, seconds: float) -> None:
        self._draining = True
        self._must_trade.set()
        await self._crew.drain(seconds)
        for task in self._enqueuing.values():
            task.cancel()
        await asyncio.gather(*self._enqueuing.values(), return_exceptions=True)

    def wake(self, address: str) -> None:
        if member := self._crew.members.get(address):
            member.worker.wake()
        elif self._draining:
            return
        elif self._serves_everywhere():
            self._crew.start(address)
        else:
            self._enqueue(address)

    async def sweep(self) -> None:
        """Dismiss idle workers. Notice what others stored, and what a crash left without a job."""
        self._crew.dismiss_idle(LINGER_SECONDS if self._pulse.is_alone else 0)
        if not self._serves_everywhere():
            self._must_trade.set()
            if self._pulse.is_alone and EVERYWHERE not in await self.recover():
                self._enqueue(EVERYWHERE)
        unserved: dict[int, str] = {}
        for entry, address in await self._services.db.read(_NEW):
            member = self._crew.members.get(address)
            if not (member or self._serves_everywhere()):
                unserved[entry] = address
            elif not member or entry not in member.worker.seen:
                self.wake(address)
        await self._check_for_jobs(unserved)

    async def recover(self) -> set[str | None]:
        """Queue again the jobs of replicas that are gone. Returns the keys that have a job."""
        jobs = await self.queue.unfinished()
        runners = {runner for _key, runner in jobs if runner}
        if dead := runners - await self._peers() - {self._services.replica}:
            await self.queue.put_back(dead)
        return {key for key, _runner in jobs}

    async def _check_for_jobs(self, unserved: dict[int, str]) -> None:
        now = asyncio.get_running_loop().time()
        if now >= self._next_check:
            known = unserved.keys() if self._unserved is None else self._unserved
            overdue = {address for entry, address in unserved.items() if entry in known}
            # With no room, a backlog is to be expected, and listing its jobs is dear.
            pause = CHECK_SECONDS_WHEN_FULL if self._crew.is_crowded() else CHECK_SECONDS
            self._unserved, self._next_check = set(unserved), now + pause / 2
            if overdue:
                for address in overdue - await self.recover():
                    self.wake(address)

    async def _serve(self, key: str) -> None:
        if key == EVERYWHERE:
            return await self._serve_everywhere()
        # A worker is there already if it began under another job: the one for everywhere, or one that
        # was given up for dead while we were frozen.
        if member := self._crew.members.get(key):
            member.worker.wake()
        elif self._draining:
            return None
        else:
            member = self._crew.start(key)
        member.has_job = True
        await asyncio.wait([member.task])
        return None

    async def _serve_everywhere(self) -> None:
        term = self._pulse.term()
        if await self._peers() or self._draining:
            return
        self._sole_term = term
        self._must_trade.clear()
        await self._must_trade.wait()
        self._sole_term = None
        jobless = {address: member for address, member in self._crew.members.items() if not member.has_job}
        for address, member in jobless.items():
            if not member.worker.idle_since:
                self._enqueue(address)
            member.worker.leave()
        for member in jobless.values():
            while not (member.has_job or member.task.done()):
                await asyncio.wait([member.task], timeout=TRADE_POLL_SECONDS)

    def _serves_everywhere(self) -> bool:
        return self._sole_term is not None and self._sole_term == self._pulse.term() and self._pulse.is_alone

    async def _another_serves_everywhere(self) -> bool:
        runners = [runner for key, runner in await self.queue.unfinished() if key == EVERYWHERE and runner]
        return any([await self._services.db.run(may_be_running, runner) for runner in runners])

    async def _peers(self) -> set[str]:
        return {name for (name,) in await self._services.db.read(ALIVE)} - {self._services.replica}

    def _enqueue(self, key: str) -> None:
        async def add() -> None:
            try:
                await self.queue.add(key)
            finally:
                del self._enqueuing[key]

        if key not in self._enqueuing:
            self._enqueuing[key] = asyncio.create_task(add(), context=self._context.copy())
