"""Keeps a busy bot quick to acknowledge: what can wait starts only while the event loop keeps up."""

import asyncio
import time

EASY_ROUND = 0.001
"""Seconds. A round of the event loop takes longer when work is queuing for the CPU."""
LONGEST_WAIT = 0.05
"""For whoever is first in line, so that a graph that blocks the loop cannot starve the others."""


class Strain:
    def __init__(self) -> None:
        self._line = asyncio.Lock()

    async def eased(self) -> None:
        """Lets callers go one at a time, in order. On an idle bot it takes microseconds."""
        async with self._line:
            first_since = time.monotonic()
            while True:
                began = time.monotonic()
                await asyncio.sleep(0)
                now = time.monotonic()
                if now - began < EASY_ROUND or now - first_since > LONGEST_WAIT:
                    return
