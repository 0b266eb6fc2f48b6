"""One way to run a transaction, on SQLite and on Postgres."""

import asyncio
import copy
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, TypeVarTuple

import sqlalchemy as sa
from sqlalchemy import event
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError
from sqlalchemy.pool import ConnectionPoolEntry

from .gathering import Gathering
from .group_commit import ALONE, Work, commit_together

if TYPE_CHECKING:
    import psycopg

Columns = TypeVarTuple("Columns")
Upsert = postgresql.Insert | sqlite.Insert

_INSERTS = {"postgresql": postgresql.insert, "sqlite": sqlite.insert}

SCHEMA = "sayso"
POSTGRES_THREADS, URGENT_THREADS = 6, 4
IS_DIRECT = "sayso_is_direct"
"""In the `info` of a connection to Postgres: whether there is no pooler in between."""
PREPARE_AFTER = 2
"""Runs of a statement on one connection."""
# A server that vanishes without closing its connections, as in a failover, would else be awaited for hours.
_NOTICE_SILENCE = {
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 15_000,
}

metadata = sa.MetaData()


class Database:
    """Transactions are plain functions of a connection. Each runs whole on a worker thread."""

    def __init__(self, url: str | None, folder: Path, client_name: str = "sayso") -> None:
        self.is_postgres = url is not None
        self.engine = postgres_engine(url, client_name) if url else sqlite_engine(folder / "sayso.db")
        if not url:
            event.listen(self.engine, "begin", _take_write_lock)
        # SQLite has one writer, so more threads would only queue for its lock.
        self._threads = ThreadPoolExecutor(POSTGRES_THREADS if url else 1, "sayso-db")
        self._urgent_threads = ThreadPoolExecutor(URGENT_THREADS, "sayso-urgent") if url else self._threads
        self._gatherings: dict[object, Gathering[Any, Any]] = {}

    @cached_property
    def urgent(self) -> Database:
        """For what a platform waits to have acknowledged. On Postgres it does not queue behind turns."""
        view = copy.copy(self)
        view._threads, view._gatherings = self._urgent_threads, {}
        return view

    async def run[**P, T](
        self, work: Callable[Concatenate[sa.Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        context = copy_context()
        return await asyncio.get_running_loop().run_in_executor(
            self._threads, lambda: context.run(self.run_here, work, *args, **kwargs)
        )

    def run_here[**P, T](
        self, work: Callable[Concatenate[sa.Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Like `run`, blocking the calling thread."""
        with self.engine.connect() as connection:
            try:
                result = work(connection, *args, **kwargs)
            except DBAPIError as fault:
                if not fault.connection_invalidated:
                    raise
                # The pooled connection had been dropped. Nothing was committed, so try a fresh one.
                connection.rollback()
                result = work(connection, *args, **kwargs)
            connection.commit()
            return result

    async def run_in_group[T](self, work: Callable[[sa.Connection], T]) -> T:
        """Like `run`, for work that only writes and may be called twice. See `group_commit`."""

        async def serve(works: list[Work]) -> list[Any]:
            return await self.run(commit_together, works) if works[1:] else [await self.run(works[0])]

        result = await self._gathering(commit_together, serve).join(partial(copy_context().run, work))
        return await self.run(work) if result is ALONE else result

    async def ask_in_group[T, Key](
        self, ask: Callable[[sa.Connection, list[Key]], Mapping[Key, T]], key: Key
    ) -> T | None:
        """What `ask` gives for this key. It gets the keys of all who wait, autocommits, and may run twice."""

        async def serve(keys: list[Key]) -> list[Any]:
            try:
                found = await self.run(lambda connection: ask(autocommitting(connection), keys))
            except Exception:
                if keys[1:]:
                    return [ALONE] * len(keys)  # One key's fault must not be everyone's.
                raise
            return [found.get(each) for each in keys]

        result = await self._gathering(ask, serve).join(key)
        return (await serve([key]))[0] if result is ALONE else result

    def _gathering(self, kind: object, serve: Callable[..., Awaitable[list[Any]]]) -> Gathering[Any, Any]:
        if kind not in self._gatherings:
            self._gatherings[kind] = Gathering(serve)
        return self._gatherings[kind]

    async def read(
        self, query: sa.Select[*Columns], values: Mapping[str, Any] | None = None
    ) -> Sequence[sa.Row[*Columns]]:
        """One query."""
        return await self.run(lambda connection: autocommitting(connection).execute(query, values).all())

    async def write(self, statement: sa.Update | sa.Delete, values: Mapping[str, Any] | None = None) -> bool:
        """One statement on at most one row, which must be safe to repeat. Returns whether it met that."""
        return await self.run_in_group(
            lambda connection: autocommitting(connection).execute(statement, values).rowcount > 0
        )

    def close(self) -> None:
        self._threads.shutdown()
        self._urgent_threads.shutdown()
        self.engine.dispose()


def autocommitting(connection: sa.Connection) -> sa.Connection:
    """Saves the round trips of BEGIN and COMMIT. For work with at most one write, which is safe to repeat."""
    if connection.dialect.name == "postgresql":
        connection.execution_options(isolation_level="AUTOCOMMIT")
    return connection


def upsert(connection: sa.Connection, table: sa.Table) -> Upsert:
    """An INSERT that has the `on_conflict_…` methods."""
    return _INSERTS[connection.dialect.name](table)


def upserts(table: sa.Table, finish: Callable[[Upsert], sa.Executable]) -> dict[str, sa.Executable]:
    """By the dialect's name. For a hot path, where building a statement costs more than running it."""
    return {dialect: finish(insert(table)) for dialect, insert in _INSERTS.items()}


def insert_new(connection: sa.Connection, table: sa.Table, row: Mapping[str, Any]) -> bool:
    """False if a row with the same unique key is there already."""
    return connection.execute(_insert_new(connection.dialect.name, table), row).rowcount > 0


@cache
def _insert_new(dialect: str, table: sa.Table) -> sa.Insert:
    insert = _INSERTS[dialect](table).inline()
    return insert.on_conflict_do_nothing().execution_options(preserve_rowcount=True)


def postgres_engine(url: str, client_name: str, schema: str | None = SCHEMA) -> sa.Engine:
    engine = sa.create_engine(
        sa.make_url(url).set(drivername="postgresql+psycopg"),
        pool_size=POSTGRES_THREADS + URGENT_THREADS,
        # PgBouncer may hand each transaction another session, so nothing relies on a search_path.
        connect_args={"prepare_threshold": None, "application_name": client_name, **_NOTICE_SILENCE},
        execution_options={"schema_translate_map": {None: schema}} if schema else {},
        hide_parameters=True,
    )
    event.listen(engine, "connect", _prepare_unless_pooled)
    return engine


def _prepare_unless_pooled(connection: psycopg.Connection[Any], record: ConnectionPoolEntry) -> None:
    """Prepared statements save the server its planning, but go astray behind a pooler.

    A pooler shows itself by announcing a process id that is not the server's.
    """
    is_direct = connection.execute("SELECT pg_backend_pid()").fetchone() == (connection.info.backend_pid,)
    connection.rollback()
    record.info[IS_DIRECT] = is_direct
    connection.prepare_threshold = PREPARE_AFTER if is_direct else None


def sqlite_engine(path: Path) -> sa.Engine:
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(path)),
        connect_args={"timeout": 30, "isolation_level": "IMMEDIATE"},
        hide_parameters=True,
    )
    event.listen(engine, "connect", lambda connection, _record: connection.execute("PRAGMA journal_mode=WAL"))
    return engine


def _take_write_lock(connection: sa.Connection) -> None:
    # Also for a transaction that reads first: else it would fail, instead of waiting, at another writer.
    connection.exec_driver_sql("BEGIN IMMEDIATE")
