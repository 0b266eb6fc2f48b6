"""Which processes are alive. Each keeps a row fresh; one that stops doing so loses its work to the others."""

import logging
import secrets
import threading
import time
from contextlib import suppress

import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError

from .storage.database import IS_DIRECT, Database, postgres_engine, upsert
from .storage.tables import replicas

log = logging.getLogger(__name__)

BEAT_SECONDS = 1.0
DEAD_SECONDS = 5.0
LATE_SECONDS = 2.5

ALIVE = sa.select(replicas.c.id)
"""Ask this, after finding whose work something is. `Pulse.live` may not yet know of a newcomer."""

_NOW = sa.extract("epoch", sa.func.clock_timestamp())
_IS_SILENT = replicas.c.seen_at < _NOW - DEAD_SECONDS
# A frozen process may stand in a transaction, or wait to, and its locks would freeze its successor too.
_END_SESSIONS = sa.text(
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
    " WHERE application_name = :name AND xact_start IS NOT NULL AND usename = current_user"
)
_SESSIONS = sa.text("SELECT count(*) FROM pg_stat_activity WHERE application_name = :name")


def may_be_running(connection: sa.Connection, name: str) -> bool:
    """A killed process keeps its row for some seconds, but not its sessions, which only a pooler hides."""
    if connection.scalar(ALIVE.where(replicas.c.id == name)) is None:
        return False
    return not connection.info.get(IS_DIRECT) or bool(connection.scalar(_SESSIONS, {"name": name}))


def new_name() -> str:
    return f"sayso-{secrets.token_hex(6)}"


class Pulse:
    """Beats on a thread and a connection of its own, so that a busy process does not look like a dead one."""

    def __init__(self, db: Database, name: str) -> None:
        self._name = name
        url = db.engine.url.render_as_string(hide_password=False)
        # With no transaction, a replica that freezes in mid-beat holds no lock on the others' beats.
        self._engine = (
            postgres_engine(url, name).execution_options(isolation_level="AUTOCOMMIT")
            if db.is_postgres
            else None  # On SQLite the folder's lock makes this process the only one.
        )
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._keep_beating, name="sayso-pulse", daemon=True)
        self._beaten_at = self._steady_since = -DEAD_SECONDS
        self._term = 0
        self._resigned = False
        self.live = [name]
        """In the order in which they lead."""

    @property
    def leads(self) -> bool:
        """Whether this replica does what only one may do at a time."""
        return self.is_alive() and self.live[0] == self._name

    @property
    def is_alone(self) -> bool:
        return len(self.live) == 1

    def is_alive(self) -> bool:
        """False when the others may have given us up."""
        return self._engine is None or time.monotonic() - self._beaten_at < DEAD_SECONDS

    def term(self) -> int | None:
        """Stays the same for as long as nobody can have given us up. None while they may have."""
        return self._term if self.is_alive() else None

    def start(self) -> None:
        if self._engine:
            self._beat(self._engine)
            self._thread.start()

    def resign(self) -> None:
        """Keep our work, and let another lead."""
        self._resigned = True

    def stop(self) -> None:
        self._stopped.set()
        if self._engine and self._thread.is_alive():
            self._thread.join()
            # Failing that, the others notice by themselves.
            with suppress(SQLAlchemyError), self._engine.connect() as connection:
                connection.execute(replicas.delete().where(replicas.c.id == self._name))
            self._engine.dispose()

    def _keep_beating(self) -> None:
        while self._engine and not self._stopped.wait(BEAT_SECONDS):
            try:
                self._beat(self._engine)
            except SQLAlchemyError as fault:
                log.warning("The database is away: %s", type(fault).__name__, extra={"action": "pulse"})

    def _beat(self, engine: sa.Engine) -> None:
        began = time.monotonic()
        with engine.connect() as connection:
            mine = upsert(connection, replicas).values(id=self._name, started_at=_NOW, seen_at=_NOW)
            renewed = {"seen_at": _NOW} | ({"started_at": _NOW + DEAD_SECONDS} if self._resigned else {})
            connection.execute(mine.on_conflict_do_update(index_elements=["id"], set_=renewed))
            seen = connection.execute(sa.select(replicas.c.id, _IS_SILENT).order_by(replicas.c.started_at))
            silent = dict(seen.all())
            now = time.monotonic()
            if now - self._beaten_at > LATE_SECONDS:
                self._steady_since = now
            # If the database was away, everyone looks dead. Give them time to show otherwise.
            judges = now - self._steady_since > LATE_SECONDS
            dead = {name for name in silent if judges and silent[name] and self._bury(connection, name)}
        self.live = list(dict.fromkeys([*(name for name in silent if name not in dead), self._name]))
        if not self.is_alive():
            self._term += 1
        self._beaten_at = began

    def _bury(self, connection: sa.Connection, name: str) -> bool:
        connection.execute(_END_SESSIONS, {"name": name})
        buried = connection.execute(replicas.delete().where(replicas.c.id == name, _IS_SILENT)).rowcount
        if buried:
            log.warning("Replica %s is gone, and its work moves", name, extra={"action": "pulse"})
        return bool(buried)
