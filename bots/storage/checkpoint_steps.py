"""Lets one generator serve LangGraph's sync and async calls: it yields each transaction it needs."""

from collections.abc import Callable, Generator
from typing import Any

import sqlalchemy as sa

from .database import Database

type Steps[T] = Generator[Callable[[sa.Connection], Any], Any, T]


async def drive[T](db: Database, steps: Steps[T]) -> T:
    result = None
    try:
        while True:
            result = await db.run(steps.send(result))
    except StopIteration as finished:
        return finished.value


def drive_here[T](db: Database, steps: Steps[T]) -> T:
    result = None
    try:
        while True:
            result = db.run_here(steps.send(result))
    except StopIteration as finished:
        return finished.value
