"""Keeps the event loop free while a long text is laid out."""

import asyncio
from collections.abc import Callable

LONG_TEXT = 4000
"""Characters. Laying out a table of this size takes about 10 ms."""


async def laid_out[T](text: str, render: Callable[[], T]) -> T:
    return await asyncio.to_thread(render) if len(text) > LONG_TEXT else render()
