"""Starts the parts of a bot in order, keeps its sweeps going, and stops them in reverse."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import OperationalError

from ..adapters.protocol import Adapter
from . import commands, intake, replicas, retention
from .agents import load_agents
from .courier import Courier
from .jobs import Jobs
from .replicas import Pulse
from .requests import deadlines, rematching
from .services import Services
from .settings import Settings
from .storage.opening import open_database, sole_use
from .storage.tables import inbox, outbox, requests

log = logging.getLogger(__name__)

SWEEP_SECONDS = 0.5
TIDY_SECONDS = 600
DRAIN_TURNS_SECONDS = 20
DRAIN_SENDS_SECONDS = 5


@dataclass(frozen=True)
class Runtime:
    services: Services
    pulse: Pulse
    jobs: Jobs
    courier: Courier

    async def is_idle(self) -> bool:
        now = self.services.clock()
        due = sa.or_(
            sa.exists().where(inbox.c.state == "new"),
            sa.exists().where(outbox.c.due_at <= now),
            sa.exists().where(requests.c.due_at <= now),
        )
        [(stored,)] = await self.services.db.read(sa.select(due))
        return not (stored or self.courier.lanes or self.services.statuses) and self.jobs.idle

    async def watch_replicas(self) -> None:
        known: set[str] | None = None

        async def sweep() -> None:
            nonlocal known
            live = set(self.pulse.live)
            if not self.pulse.is_alive():
                return
            if known is None or known - live:
                await self.jobs.recover()
            known = live
            await self.jobs.sweep()
            await self.courier.sweep()

        await _every(SWEEP_SECONDS, sweep)

    async def tidy(self) -> None:
        if self.pulse.leads:
            await self.jobs.queue.forget_finished()
            await retention.apply(self.services)

    async def listen(self, adapter: Adapter) -> None:
        if not adapter.one_listener:
            return await adapter.listen()
        while True:
            await _until(lambda: self.pulse.leads)
            async with _beside(adapter.listen()):
                await _until(lambda: not self.pulse.leads)

    async def finish_sending(self) -> None:
        if tasks := [*self.courier.lanes, *self.services.statuses.values()]:
            await asyncio.wait(tasks, timeout=DRAIN_SENDS_SECONDS)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


@asynccontextmanager
async def start_runtime(
    settings: Settings, graph: Any, adapters: dict[str, Adapter], clock: Callable[[], float]
) -> AsyncIterator[Runtime]:
    name = replicas.new_name()
    async with AsyncExitStack() as stack:
        stack.enter_context(sole_use(settings))
        db = stack.enter_context(open_database(settings, name))
        services = Services(settings, db, clock, name, adapters)
        services.agents = await stack.enter_async_context(load_agents(services, graph))
        pulse = Pulse(db, name)
        runtime = Runtime(services, pulse, Jobs(services, pulse), Courier(services, pulse.term))
        for adapter in adapters.values():
            stack.push_async_callback(adapter.close)
            await adapter.connect(partial(intake.receive, services), list(commands.menu().items()))

        pulse.start()
        stack.callback(pulse.stop)
        stack.push_async_callback(runtime.jobs.queue.close)
        stack.push_async_callback(runtime.finish_sending)
        await runtime.jobs.start()
        stack.push_async_callback(runtime.jobs.drain, DRAIN_TURNS_SECONDS)
        stack.callback(pulse.resign)  # After the listeners have stopped, and before the wait for turns.
        services.wake_inbox, services.wake_outbox = runtime.jobs.wake, runtime.courier.wake
        for duty in (
            runtime.watch_replicas(),
            rematching.rematch_all(services),
            _every(SWEEP_SECONDS, partial(deadlines.sweep, services)),
            _every(TIDY_SECONDS, runtime.tidy),
            *map(runtime.listen, adapters.values()),
        ):
            await stack.enter_async_context(_beside(duty))
        yield runtime


@asynccontextmanager
async def _beside(duty: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    task = asyncio.create_task(duty)
    task.add_done_callback(_log_failure)
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


def _log_failure(task: asyncio.Task[None]) -> None:
    if not task.cancelled() and task.exception():
        log.critical("A part of the bot has stopped", exc_info=task.exception(), extra={"action": "duty"})


async def _every(seconds: float, sweep: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await sweep()
        except OperationalError:
            log.warning("The database is away", extra={"action": "sweep"})
        except Exception:
            log.exception("A sweep failed", extra={"action": "sweep"})
        await asyncio.sleep(seconds)


async def _until(holds: Callable[[], bool]) -> None:
    while not holds():  # noqa: ASYNC110 (it is set on another thread, and by time passing)
        await asyncio.sleep(SWEEP_SECONDS)
