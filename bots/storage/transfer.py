"""Moves a bot's data from SQLite to Postgres."""

from collections.abc import Iterable
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError

from ...approvals.errors import SetupError
from ...graphs.support import ledger, sample
from ...graphs.support import tables as shop
from ..settings import Settings
from .database import SCHEMA
from .opening import open_database, sole_use

BATCH_ROWS = 200
"""Few, since one row can hold a whole file."""

_SOURCE = "sayso.db"
_RETIRED_PREFIX = "migrated-"
_FORMAT_TABLES = ("format_version", shop.formats.name)


def move_to_postgres(settings: Settings) -> tuple[dict[str, int], Path]:
    """All rows or none. Returns their number by table, and the new name of the SQLite file.

    Jobs are left behind, since a bot queues them again from its inbox.
    """
    folder = settings.data_folder
    if not settings.database_url:
        raise SetupError("DATABASE_URL is not set. Set it to the empty Postgres database to move to.")
    if not (folder / _SOURCE).exists():
        raise SetupError(f"There is no {folder / _SOURCE} to move. Run this in the folder where the bot ran.")
    embedded = settings.model_copy(update={"database_url": None})
    with sole_use(embedded):
        with open_database(embedded) as old, open_database(settings) as new:
            for metadata in (ledger.metadata, sample.metadata):
                shop.Tables(new.engine, metadata)
            shop.Tables(old.engine, sa.MetaData())  # Brings those that it has to the same format.
            try:
                with old.engine.begin() as source, new.engine.begin() as target:
                    counts = _copy_all(source, target)
            except DBAPIError as fault:
                cause = str(fault.orig).splitlines()[0]
                raise SetupError(f"Nothing was moved: {cause}. Correct that, and try again.") from None
        # A bot that lost its DATABASE_URL must not find the same requests still open, and pay them again.
        for file in list(folder.glob(f"{_SOURCE}*")):
            file.replace(file.with_name(_RETIRED_PREFIX + file.name))
    return counts, folder / (_RETIRED_PREFIX + _SOURCE)


def _copy_all(source: sa.Connection, target: sa.Connection) -> dict[str, int]:
    # Reflected, so that values travel as they are stored, and a graph's own tables come too.
    theirs, ours = _reflect(source, None), _reflect(target, SCHEMA) | _reflect(target, shop.SCHEMA)
    _claim_empty(target, ours.values())
    ours |= _create_like(target, [table for name, table in theirs.items() if name not in ours])
    counts = dict.fromkeys(theirs, 0)
    for name, table in theirs.items():
        rows = source.execute(sa.select(table).execution_options(yield_per=BATCH_ROWS))
        for batch in rows.mappings().partitions():
            target.execute(ours[name].insert(), [dict(row) for row in batch])
            counts[name] += len(batch)
        _continue_numbering(source, target, ours[name])
    return counts


def _reflect(connection: sa.Connection, schema: str | None) -> dict[str, sa.Table]:
    """A table comes after those that it refers to."""
    metadata = sa.MetaData(schema=schema)
    metadata.reflect(connection)
    return {table.name: table for table in metadata.sorted_tables if table.name not in _FORMAT_TABLES}


def _claim_empty(target: sa.Connection, tables: Iterable[sa.Table]) -> None:
    for table in tables:
        target.exec_driver_sql(f"LOCK TABLE {_quoted(target, table)} IN EXCLUSIVE MODE")
        if target.scalar(sa.select(sa.exists().select_from(table))):
            raise SetupError(
                f"A bot has already used the database of DATABASE_URL ({table.fullname} has rows). "
                "Move to an empty database."
            )


def _create_like(target: sa.Connection, tables: Iterable[sa.Table]) -> dict[str, sa.Table]:
    metadata = sa.MetaData(schema=SCHEMA)
    copies = {table.name: table.to_metadata(metadata, schema=SCHEMA) for table in tables}
    for column in (column for table in copies.values() for column in table.columns):
        column.type = column.type.as_generic()
    metadata.create_all(target)
    return copies


def _continue_numbering(source: sa.Connection, target: sa.Connection, table: sa.Table) -> None:
    """After the highest id that was ever given: a turn outlives the inbox entry whose id it has."""
    if (column := table.autoincrement_column) is None:
        return
    ever = source.scalar(sa.text("SELECT seq FROM sqlite_sequence WHERE name = :name"), {"name": table.name})
    if highest := ever or target.scalar(sa.select(sa.func.max(column))):
        sequence = sa.func.pg_get_serial_sequence(_quoted(target, table), column.name)
        target.execute(sa.select(sa.func.setval(sequence, highest)))


def _quoted(connection: sa.Connection, table: sa.Table) -> str:
    quote = connection.dialect.identifier_preparer.quote
    return f"{quote(table.schema or SCHEMA)}.{quote(table.name)}"
