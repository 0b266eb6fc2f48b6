"""The tables of the refund ledger and of the sample shop."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from decimal import Decimal
from threading import Lock
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from ...approvals.errors import SetupError

SCHEMA = "sayso_support"

UPGRADES: list[Callable[[sa.Connection], None]] = []
"""Each takes the tables to the next format, beginning with the first. The graph also runs without a
bot, so it cannot use the bot's migrations."""

formats = sa.Table("support_format", sa.MetaData(), sa.Column("number", sa.Integer, nullable=False))


class Money(sa.TypeDecorator[Decimal]):
    """Text, since SQLite would keep a number as a float."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Decimal | None, dialect: sa.Dialect) -> str | None:
        return None if value is None else f"{value:f}"

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> Decimal | None:
        return None if value is None else Decimal(value)


class Tables:
    def __init__(self, engine: sa.Engine | None, metadata: sa.MetaData) -> None:
        """Creates what is missing. Without an engine the tables are in memory."""
        self._one_at_a_time: AbstractContextManager[Any] = nullcontext()
        if engine is None:
            engine = sa.create_engine(
                "sqlite://", poolclass=sa.StaticPool, connect_args={"check_same_thread": False}
            )
            self._one_at_a_time = Lock()
        is_postgres = engine.dialect.name == "postgresql"
        self._engine = (
            engine.execution_options(schema_translate_map={None: SCHEMA}) if is_postgres else engine
        )
        with self._engine.begin() as connection:
            if is_postgres:
                # Replicas that start together would all find the tables missing.
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(SCHEMA))))
                if not sa.inspect(connection).has_schema(SCHEMA):
                    connection.execute(sa.schema.CreateSchema(SCHEMA))
            _bring_up_to_date(connection)
            metadata.create_all(connection)

    async def run[T](self, work: Callable[[sa.Connection], T]) -> T:
        def transaction() -> T:
            with self._one_at_a_time, self._engine.begin() as connection:
                return work(connection)

        return await asyncio.to_thread(transaction)


def _bring_up_to_date(connection: sa.Connection) -> None:
    present = len(UPGRADES) + 1
    formats.create(connection, checkfirst=True)
    found = connection.scalar(sa.select(formats.c.number))
    if found is None:
        connection.execute(formats.insert().values(number=present))
    elif found > present:
        raise SetupError("The refund ledger was written by a newer Sayso. Upgrade, or restore a backup.")
    elif found < present:
        connection.execute(formats.update().values(number=present))
        for upgrade in UPGRADES[found - 1 :]:
            upgrade(connection)


def insert(connection: sa.Connection, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    return (postgresql if connection.dialect.name == "postgresql" else sqlite).insert(table)
