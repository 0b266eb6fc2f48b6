"""Commits many small transactions as one, running each statement once for all of them.

Each is first rehearsed: its statements are noted instead of run, and it is told that each met its row.
If the database then says otherwise, nothing is committed and each runs by itself, as it was written.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError

Work = Callable[[sa.Connection], Any]
Values = Mapping[str, Any]

ALONE = object()
"""In place of a result: nothing of this transaction was written, and it must be run by itself."""

# A lock that one transaction waits for must not hold up the rest, and in a deadlock the group yields first.
_IMPATIENT = sa.text("SET LOCAL lock_timeout = '100ms'")


@dataclass
class _Step:
    statement: sa.Executable
    rows: list[Values]
    is_counted: bool = False

    @property
    def rowcount(self) -> int:
        """Ask only of a statement that meets at most one row."""
        self.is_counted = True
        return len(self.rows)


class _Rehearsal:
    """Stands in for a connection. It has no answers, so a transaction that reads raises AttributeError."""

    def __init__(self, dialect: sa.Dialect) -> None:
        self.dialect = dialect
        self.steps: list[_Step] = []

    def execute(self, statement: sa.Executable, values: Values | list[Values] | None = None) -> _Step:
        self.steps.append(_Step(statement, values if isinstance(values, list) else [values or {}]))
        return self.steps[-1]

    def execution_options(self, **_options: object) -> None:
        """Autocommit is not for a member of a group to choose."""

    @property
    def shape(self) -> tuple[object, ...]:
        return tuple((step.statement, step.is_counted, *step.rows[0]) for step in self.steps)


def commit_together(connection: sa.Connection, works: Sequence[Work]) -> list[Any]:
    """Gives each one's result, or `ALONE`. The caller commits."""
    results: list[Any] = []
    alike: dict[object, list[list[_Step]]] = defaultdict(list)
    for work in works:
        rehearsal = _Rehearsal(connection.dialect)
        try:
            results.append(work(cast(sa.Connection, rehearsal)))
        except Exception:
            results.append(ALONE)  # Any fault that is its own shows again there.
        else:
            alike[rehearsal.shape].append(rehearsal.steps)
    try:
        if connection.dialect.name == "postgresql":
            connection.execute(_IMPATIENT)
        if all(_run(connection, steps) for group in alike.values() for steps in zip(*group, strict=True)):
            return results
    except SQLAlchemyError:
        pass  # Whose fault it is shows when each runs by itself.
    connection.rollback()
    return [ALONE] * len(works)


def _run(connection: sa.Connection, steps: Sequence[_Step]) -> bool:
    """Whether it went as rehearsed."""
    rows = [row for step in steps for row in step.rows]
    met = connection.execute(steps[0].statement, rows).rowcount
    return met == len(rows) or not steps[0].is_counted
