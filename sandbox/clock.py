"""Time that can be moved on."""

import asyncio
import time
from contextlib import suppress


class Signal:
    """Wakes whoever is waiting at that moment."""

    def __init__(self) -> None:
        self._event = asyncio.Event()

    def notify(self) -> None:
        self._event.set()
        self._event = asyncio.Event()

    async def wait(self, timeout: float | None = None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self._event.wait()


class Clock:
    """Call it like `time.time`."""

    def __init__(self) -> None:
        self.offset = 0.0
        self._moved = Signal()

    def __call__(self) -> float:
        return time.time() + self.offset

    def advance(self, seconds: float) -> None:
        if seconds < 0:
            raise ValueError("The clock only moves forward.")
        self.offset += seconds
        self._moved.notify()

    async def sleep(self, seconds: float) -> None:
        end = self() + seconds
        while (left := end - self()) > 0:
            await self._moved.wait(left)
