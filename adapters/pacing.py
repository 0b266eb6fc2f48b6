"""Keeping to a platform's rate limits, each key by itself."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass

_FIRST_SWEEP_AT = 1024


@dataclass(frozen=True)
class Rate:
    per_second: float
    burst: int = 1
    """How many calls may go at once after a quiet spell."""


class Pacer:
    """With `enabled=False` only holds count. A key is a quota, such as a chat or a method."""

    def __init__(
        self,
        *,
        enabled: bool = True,
        clock: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], Awaitable[object]] = asyncio.sleep,
    ) -> None:
        self._enabled = enabled
        self._clock = clock
        self._sleep = sleep
        self._rested_at = _Deadlines(clock)
        self._held_until = _Deadlines(clock)

    async def wait(self, key: Hashable, rate: Rate) -> None:
        """Wait for the key's next turn, in order of arrival."""
        while True:
            if held := self.held_for(key):
                await self._sleep(held)
                continue
            delay = self._delay(key, rate, spare=0)
            self._take(key, rate)
            if delay > 0:
                await self._sleep(delay)
            # A 429 may have come in while we slept.
            if not self.held_for(key):
                return

    def try_now(self, key: Hashable, rate: Rate, *, spare: int = 1) -> bool:
        """Take a turn only if it is free now and leaves `spare` more of the burst for those who `wait`."""
        if self.held_for(key) or self._delay(key, rate, spare=min(spare, rate.burst - 1)) > 0:
            return False
        self._take(key, rate)
        return True

    def hold(self, key: Hashable, seconds: float) -> None:
        """Obey a 429."""
        self._held_until.set(key, max(seconds, self.held_for(key)))

    def held_for(self, key: Hashable) -> float:
        return self._held_until.remaining(key)

    def __len__(self) -> int:
        return len(self._rested_at) + len(self._held_until)

    def _delay(self, key: Hashable, rate: Rate, *, spare: int) -> float:
        return self._rested_at.remaining(key) - (rate.burst - 1 - spare) / rate.per_second

    def _take(self, key: Hashable, rate: Rate) -> None:
        if self._enabled:
            self._rested_at.set(key, self._rested_at.remaining(key) + 1 / rate.per_second)


class _Deadlines:
    """Times by key. Past ones are dropped whenever the table has doubled, so memory follows the busy keys."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._times: dict[Hashable, float] = {}
        self._sweep_at = _FIRST_SWEEP_AT

    def remaining(self, key: Hashable) -> float:
        return max(0.0, self._times[key] - self._clock()) if key in self._times else 0.0

    def set(self, key: Hashable, seconds: float) -> None:
        now = self._clock()
        self._times[key] = now + seconds
        if len(self._times) >= self._sweep_at:
            self._times = {key: due for key, due in self._times.items() if due > now}
            self._sweep_at = max(_FIRST_SWEEP_AT, 2 * len(self._times))

    def __len__(self) -> int:
        return len(self._times)
