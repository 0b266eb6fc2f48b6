"""Opens the database, in the present format."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock, Timeout
from sqlalchemy.exc import DBAPIError

from ...approvals.errors import SetupError
from ..settings import Settings
from .database import SCHEMA, Database

_MIGRATION_LOCK = 0x5A750


@contextmanager
def open_database(settings: Settings, client_name: str = "sayso") -> Iterator[Database]:
    url = settings.database_url.get_secret_value() if settings.database_url else None
    db = Database(url, settings.data_folder, client_name)
    try:
        try:
            db.run_here(migrate)
        except DBAPIError as fault:
            where, fix = (
                ("DATABASE_URL", "Check the URL and the server")
                if url
                else (settings.data_folder, "Check the folder")
            )
            raise SetupError(
                f"Cannot open the database of {where}: {str(fault.orig).splitlines()[0]}. {fix}."
            ) from None
        except CommandError:
            raise SetupError(
                "The database was written by a newer Sayso. Upgrade, or restore a backup."
            ) from None
        yield db
    finally:
        db.close()


@contextmanager
def sole_use(settings: Settings) -> Iterator[None]:
    """SQLite serves one bot. Postgres needs no such lock."""
    if settings.database_url:
        yield
        return
    try:
        settings.data_folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        lock = FileLock(settings.data_folder / "bot.lock", thread_local=False).acquire(blocking=False)
    except Timeout:
        raise SetupError(
            f"Another Sayso is using {settings.data_folder}. Stop it, or set DATABASE_URL to run several."
        ) from None
    except OSError as fault:
        raise SetupError(
            f"Cannot write to {settings.data_folder}: {fault.strerror}. Set SAYSO_DATA_FOLDER."
        ) from None
    with lock:
        yield


def migrate(connection: sa.Connection) -> None:
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        if not sa.inspect(connection).has_schema(SCHEMA):
            connection.execute(sa.schema.CreateSchema(SCHEMA))
        connection.exec_driver_sql(f"SET LOCAL search_path TO {SCHEMA}")
    command.upgrade(alembic_config(connection), "head")


def alembic_config(connection: sa.Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    return config
