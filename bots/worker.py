"""Works through one place's inbox: one step at a time, while new events are sorted beside it."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from sqlalchemy.exc import OperationalError

from ..adapters.protocol import TryLater
from . import steps
from .desk import Desk, Waiting
from .hosting.contract import Replaced
from .places import Place
from .services import Services
from .storage.checkpoints import StaleState
from .triage import Triage
from .turns import Overran

log = logging.getLogger(__name__)

ROUTING_RETRY_SECONDS = 1


class Worker:
    def __init__(
        self,
        services: Services,
        address: str,
        triage: Triage,
        claim: Callable[[str, Place | None], Awaitable[Desk]],
        should_yield: Callable[[], bool],
    ) -> None:
        self._services, self._address, self._triage = services, address, triage
        self._claim, self._should_yield = claim, should_yield
        self._news = True
        self._stirred = asyncio.Event()
        self._leaving = False
        self._place: Place | None = None
        self.seen: set[int] = set()
        self.idle_since: float | None = None
        """Set while it waits for the next event, which then needs no new claim."""

    def wake(self) -> None:
        self._news, self.idle_since = True, None
        self._stirred.set()

    def leave(self) -> None:
        """End after the step that is running."""
        self._leaving, self.idle_since = True, None
        self._stirred.set()

    async def run(self) -> bool:
        """Returns whether work is left for another job."""
        faults = 0
        while not self._leaving:
            try:
                desk = await self._claim(self._address, self._place)
                self._place = desk.place
                return await self._serve(desk)
            except Replaced:
                log.warning(
                    "Another replica took over", extra={"action": "replaced", "address": self._address}
                )
                return True
            except Exception as fault:
                # All that matters is stored, so starting over from the database is always right.
                expected = isinstance(fault, OperationalError | TryLater | StaleState | Overran)
                extra = {"action": "retry", "address": self._address}
                log.warning("Starting over after %r", fault, exc_info=not expected, extra=extra)
                self._news = True
                await asyncio.sleep(min(0.1 * 2**faults, 5))
                faults = min(faults + 1, 10)
        return True

    async def _serve(self, desk: Desk) -> bool:
        step: asyncio.Task[None] | None = None
        queue: list[Waiting] = []
        worked = False
        try:
            while True:
                self._stirred.clear()
                if step and step.done():
                    await step
                    step, worked = None, True
                if step is None and (self._leaving or (worked and self._should_yield())):
                    return self._news or bool(queue)
                if self._news or (step is None and queue):
                    if step is None:
                        await self._services.strain.eased()
                    self._news = False
                    try:
                        sorted_out = await self._triage.sort(desk)
                    except Exception as error:
                        if step is None or isinstance(error, Replaced):
                            raise
                        # Starting over would cancel the running turn, which has nothing to do with it.
                        log.warning(
                            "Routing a message failed and is retried: %r",
                            error,
                            extra={"action": "retry", "address": self._address},
                        )
                        self._news = True
                        await asyncio.wait([step], timeout=ROUTING_RETRY_SECONDS)
                        continue
                    queue, self.seen = sorted_out.queue, sorted_out.seen
                    worked |= bool(sorted_out.seen)
                    if step is None and (chosen := steps.choose(desk, sorted_out)):
                        queue = [each for each in queue if each not in chosen]
                        step = asyncio.create_task(steps.take(desk, chosen, sorted_out.blocking))
                        step.add_done_callback(lambda _step: self._stirred.set())
                    elif step is None and queue:
                        await asyncio.sleep(0.1)  # An album is still arriving.
                elif step:
                    await self._stirred.wait()
                elif worked:
                    self.idle_since = time.monotonic()
                    await self._stirred.wait()
                else:
                    return False
        finally:
            if step:
                step.cancel()
                await asyncio.wait([step])
