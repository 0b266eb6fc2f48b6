"""One writer's work on one thread: what it has read, and what it holds that is not yet durable."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import sqlalchemy as sa

from . import checkpoint_rows as rows
from . import checkpoint_tables as tables
from .checkpoint_cache import Remembered
from .checkpoint_rows import NO_THREAD, ROOT, Key, Mark, Record, Write
from .checkpoint_values import Values, reachable

Loaded = tuple[Record, list[Write]]


@dataclass(frozen=True)
class Batch:
    """What one transaction wrote."""

    records: list[Record]
    writes: list[Write]
    mark: Mark
    digests: set[bytes]


@dataclass
class Session:
    """Used from the event loop and from worker threads. The lock is never held across a statement."""

    thread: str
    clock: Callable[[], float]
    values: Values = field(default_factory=Values)
    latest: Record | None = None
    """Of the root graph."""
    knows_latest: bool = False
    quiet: set[Key] = field(default_factory=set)
    """Root checkpoints from which only effect-free nodes start."""

    _me: str = field(default_factory=rows.token)
    _last_writer: str | None = None
    _trusted_writer: str | None = None
    """Set when `latest` came from the cache, or is assumed. Each transaction checks that it was right."""
    _mark: Mark = NO_THREAD
    _stored: set[bytes] = field(default_factory=set)
    _live_size: int = 0
    _records: dict[Key, Record] = field(default_factory=dict)
    _writes: dict[Key, dict[tuple[str, int], Write]] = field(default_factory=lambda: defaultdict(dict))
    _held_records: dict[Key, Record] = field(default_factory=dict)
    _held_writes: set[Write] = field(default_factory=set)
    _sent: set[Key] = field(default_factory=set)
    _dropped: set[Key] = field(default_factory=set)
    _lock: threading.RLock = field(default_factory=threading.RLock)

    @property
    def head(self) -> str | None:
        # A resumed run can add writes without adding a checkpoint, so the id alone is not enough.
        return self.latest and f"{self.latest.key.id}/{self._last_writer}"

    @property
    def is_holding(self) -> bool:
        return bool(self._held_records or self._held_writes)

    def record(self, key: Key) -> Record | None:
        return self._records.get(key)

    def read_latest(self) -> Loaded | None:
        with self._lock:
            return self.latest and (self.latest, rows.in_order(self._writes[self.latest.key].values()))

    def load(self, connection: sa.Connection, namespace: str, checkpoint: str | None) -> Loaded | None:
        row = rows.read_checkpoint(connection, self.thread, namespace, checkpoint)
        is_latest = namespace == ROOT and checkpoint is None
        if row is None:
            self.knows_latest |= is_latest
            return None
        record = Record.of(row)
        writes = rows.read_writes(connection, self.thread, [record.key])[record.key]
        read = rows.read_pieces(connection, self.thread, rows.fragments_of([record], writes), self.values)
        with self._lock:
            self._note_stored(Mark(row.thread_revision, row.thread_writer, row.thread_generation), read)
            self._adopt(record, writes)
            if is_latest and not self.knows_latest:
                self.latest, self.knows_latest = record, True
                self._last_writer = self._last_writer or row.thread_writer
        return record, writes

    def hold_record(self, record: Record, replaces_parent: bool) -> None:
        with self._lock:
            parent = Key(record.key.namespace, record.parent or "")
            self._records.pop(parent, None)
            unsent = parent in self._held_records and parent not in self._sent
            if replaces_parent and unsent and parent in self.quiet:
                record = replace(record, parent=self._held_records.pop(parent).parent)
                self._held_writes.difference_update(self._writes.pop(parent, {}).values())
                self._dropped.add(parent)
            self._records[record.key] = self._held_records[record.key] = record
            self._last_writer = self._me
            if record.key.namespace == ROOT:
                self.latest, self.knows_latest = record, True

    def hold_writes(self, key: Key, writes: Iterable[Write]) -> None:
        with self._lock:
            # LangGraph saves in the background, so a step's writes can arrive after the next checkpoint.
            if key in self._dropped:
                return
            self._last_writer = self._me
            known = self._writes[key]
            for write in writes:
                earlier = known.get((write.task, write.position))
                if earlier is None or write.position < 0:
                    self._held_writes -= {earlier}
                    self._held_writes.add(write)
                    known[write.task, write.position] = write

    def write(self, connection: sa.Connection) -> Batch:
        """Stores all that is held, and goes on holding it until `settle` hears of the commit."""
        # The row lock comes first, so that of two transactions the later one has the later state.
        mark = self._lock_thread(connection)
        with self._lock:
            records, writes = list(self._held_records.values()), list(self._held_writes)
            self._sent.update(item.key for item in (*records, *writes))
            stored = self._stored if mark.generation == self._mark.generation else ()
            digests = reachable(rows.fragments_of(records, writes), self.values.pieces, stored)
        thread = {"thread": self.thread}
        pieces = [thread | rows.columns_of_piece(digest, self.values.pieces[digest]) for digest in digests]
        rows.store(connection, tables.pieces, pieces)
        stamp = thread | {"revision": mark.revision, "saved_at": self.clock()}
        rows.store(connection, tables.checkpoints, [stamp | record.columns() for record in records])
        rows.store(connection, tables.writes, [thread | write._asdict() for write in writes])
        return Batch(records, writes, mark, digests)

    def settle(self, batch: Batch) -> None:
        with self._lock:
            self._note_stored(batch.mark, batch.digests)
            self._held_writes.difference_update(batch.writes)
            for record in batch.records:
                if self._held_records.get(record.key) is record:
                    del self._held_records[record.key]

    def remembered(self, batch: Batch | None) -> Remembered | None:
        """The state as it will be if `batch` commits.

        Only a quiet state qualifies. From there a write comes before any effect, and that write
        notices a `head` that was out of date.
        """
        with self._lock:
            loaded, head, writer = self.read_latest(), self.head, self._last_writer
            if not (loaded and head and writer and loaded[0].key in self.quiet):
                return None
            record, writes = loaded
            mark = batch.mark if batch else self._mark
            stored = self._stored.copy() if mark.generation == self._mark.generation else set()
            stored.update(batch.digests if batch else ())
            values, live_size = self.values, self._live_size
            if values.size > 1.5 * live_size + 16_384:
                live = reachable(rows.fragments_of([record], writes), values.pieces)
                values, stored = values.only(live), stored & live
                live_size = values.size
            return Remembered(head, writer, record, writes, values, mark, stored, live_size)

    def assume_empty(self) -> None:
        self.knows_latest, self._trusted_writer = True, NO_THREAD.writer

    def resume_from(self, state: Remembered) -> None:
        self.values, self._live_size = state.values, state.live_size
        self._mark, self._stored = state.mark, state.stored
        self._last_writer = self._trusted_writer = state.writer
        self.latest, self.knows_latest = state.record, True
        self.quiet.add(state.record.key)
        self._adopt(state.record, state.writes)

    def _adopt(self, record: Record, writes: list[Write]) -> None:
        self._records[record.key] = record
        known = self._writes[record.key]
        for write in writes:
            slot = (write.task, write.position)
            if write.position >= 0 or slot not in known:
                known[slot] = write

    def _lock_thread(self, connection: sa.Connection) -> Mark:
        last, trusted = self._mark, self._trusted_writer
        may_guess = trusted is None or last.writer in (trusted, self._me)
        guessed = rows.advance(connection, self.thread, self._me, last) if may_guess else None
        return guessed or rows.lock_thread(connection, self.thread, self._me, trusted)

    def _note_stored(self, mark: Mark, digests: set[bytes]) -> None:
        if mark.generation != self._mark.generation:
            self._stored = set()
        self._mark = mark
        self._stored |= digests
