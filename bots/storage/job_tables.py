"""Brings the job queue's tables, which are DBOS's own, to their present format."""

import time

import sqlalchemy as sa
from dbos import DBOS
from dbos._migration import ensure_dbos_schema, run_dbos_migrations, should_migrate

SCHEMA = "sayso_jobs"

# A query that waits, or has parameters, keeps a snapshot, for which building an index concurrently waits.
_TRY_LOCK = sa.text(f"SELECT pg_try_advisory_xact_lock({0x5A751})")
_RETRY_SECONDS = 0.1


def migrate_jobs(engine: sa.Engine) -> None:
    if engine.dialect.name == "sqlite":
        return DBOS.migrate(engine.url.render_as_string(), schema=SCHEMA)
    # DBOS.migrate would prepare statements and lock a session, and behind PgBouncer both go astray.
    while should_migrate(engine, SCHEMA, use_listen_notify=False):
        with engine.begin() as connection:
            if connection.scalar(_TRY_LOCK):
                ensure_dbos_schema(engine, SCHEMA)
                return run_dbos_migrations(engine, SCHEMA, use_listen_notify=False)
        time.sleep(_RETRY_SECONDS)
