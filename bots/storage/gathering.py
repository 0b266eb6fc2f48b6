"""Lets many conversations share one visit to the database, which costs far more than a row does."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

LARGEST_GROUP = 100
LONGEST_WAIT = 0.1
"""Seconds for which one group waits for the one before it, which may be stuck behind a lock."""


class Gathering[Item, Result]:
    """Whoever comes while a group is being served joins the next. So on an idle bot nobody waits.

    `serve` gives a result for each item, in order.
    """

    def __init__(self, serve: Callable[[list[Item]], Awaitable[Sequence[Result]]]) -> None:
        self._serve = serve
        self._next: dict[asyncio.Future[Result], Item] = {}
        self._tasks: list[asyncio.Task[None]] = []

    async def join(self, item: Item) -> Result:
        if len(self._next) in (0, LARGEST_GROUP):
            self._next = {}
            self._tasks.append(asyncio.create_task(self._serve_after(self._tasks[-1:], self._next)))
            self._tasks[-1].add_done_callback(self._tasks.remove)
        result = asyncio.get_running_loop().create_future()
        self._next[result] = item
        return await result

    async def _serve_after(
        self, earlier: list[asyncio.Task[None]], group: dict[asyncio.Future[Result], Item]
    ) -> None:
        if earlier:
            await asyncio.wait(earlier, timeout=LONGEST_WAIT)
        if self._next is group:
            self._next = {}
        wanted = {future: item for future, item in group.items() if not future.cancelled()}
        try:
            results = await self._serve(list(wanted.values())) if wanted else ()
            for future, result in zip(wanted, results, strict=True):
                if not future.cancelled():
                    future.set_result(result)
        except Exception as fault:
            for future in wanted:
                if not future.done():
                    future.set_exception(fault)
