"""Checkpoints, writes and pieces as rows, and the statements that read and store them."""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import ormsgpack
import sqlalchemy as sa
from langgraph.checkpoint.base import ChannelVersions, writes_sort_key

from . import checkpoint_tables as tables
from .checkpoint_values import DIGEST_BYTES, Piece, Values, mentioned
from .database import Upsert, insert_new, upserts

ROOT = ""
BATCH = 5000
NEWEST_FIRST = (tables.checkpoints.c.revision.desc(), tables.checkpoints.c.id.desc())


class StaleState(RuntimeError):
    """A turn began from state in memory that the database had moved past. Run it again."""


class Key(NamedTuple):
    namespace: str
    id: str


class Mark(NamedTuple):
    """A thread's own row."""

    revision: int
    writer: str
    generation: str


NO_THREAD = Mark(0, "", "")


@dataclass(frozen=True)
class Record:
    key: Key
    parent: str | None
    versions: ChannelVersions
    channels: dict[str, bytes]
    """A fragment for each channel that has a value."""
    rest: bytes
    """The other fields of LangGraph's checkpoint."""
    metadata: bytes
    run: str | None

    @classmethod
    def of(cls, row: sa.Row[Any]) -> Record:
        versions, channels, rest, metadata = ormsgpack.unpackb(row.body)
        return cls(Key(row.namespace, row.id), row.parent, versions, channels, rest, metadata, row.run)

    def columns(self) -> dict[str, Any]:
        body = ormsgpack.packb(
            [self.versions, self.channels, self.rest, self.metadata], option=ormsgpack.OPT_REPLACE_SURROGATES
        )
        return {**self.key._asdict(), "parent": self.parent, "run": self.run, "body": body}


class Write(NamedTuple):
    namespace: str
    checkpoint: str
    task: str
    position: int
    """Negative for an error, an interrupt or an answer: only those replace an earlier write."""
    path: str
    channel: str
    value: bytes

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.checkpoint)


def in_order(writes: Iterable[Write]) -> list[Write]:
    return sorted(writes, key=lambda write: writes_sort_key(write.path, write.task, write.position))


def fragments_of(records: Iterable[Record], writes: Iterable[Write]) -> list[bytes]:
    return [value for record in records for value in record.channels.values()] + [w.value for w in writes]


def batches[T](items: Collection[T], size: int = BATCH) -> Iterator[list[T]]:
    listed = list(items)
    return (listed[start : start + size] for start in range(0, len(listed), size))


def token() -> str:
    return secrets.token_hex(8)


def piece_of(needs: bytes, data: bytes = b"") -> Piece:
    return Piece(tuple(needs[at : at + DIGEST_BYTES] for at in range(0, len(needs), DIGEST_BYTES)), data)


def columns_of_piece(digest: bytes, piece: Piece) -> dict[str, Any]:
    return {"digest": digest, "needs": b"".join(piece.needs), "data": piece.data}


# Statements are built once: building one costs more than running it.
_thread = sa.bindparam("of_thread", type_=tables.AnyText)
_MARK = [tables.threads.c[name] for name in Mark._fields]
_LATEST = (
    sa.select(tables.checkpoints, *(column.label(f"thread_{column.name}") for column in _MARK))
    .join(tables.threads, tables.threads.c.thread == tables.checkpoints.c.thread)
    .where(
        tables.checkpoints.c.thread == _thread, tables.checkpoints.c.namespace == sa.bindparam("namespace")
    )
    .order_by(*NEWEST_FIRST)
    .limit(1)
)
_BY_ID = _LATEST.where(tables.checkpoints.c.id == sa.bindparam("id"))
_WRITES = sa.select(*(tables.writes.c[name] for name in Write._fields)).where(
    tables.writes.c.thread == _thread,
    tables.writes.c.namespace.in_(sa.bindparam("namespaces", expanding=True)),
    tables.writes.c.checkpoint.in_(sa.bindparam("ids", expanding=True)),
)
_PIECES = sa.select(tables.pieces.c.digest, tables.pieces.c.needs, tables.pieces.c.data).where(
    tables.pieces.c.thread == _thread, tables.pieces.c.digest.in_(sa.bindparam("digests", expanding=True))
)
_TAKE_OVER = (
    sa.update(tables.threads)
    .where(
        tables.threads.c.thread == _thread,
        (tables.threads.c.writer == sa.bindparam("after")) | (tables.threads.c.writer == sa.bindparam("me")),
    )
    .values(writer=sa.bindparam("me"), revision=tables.threads.c.revision + 1)
    .returning(*_MARK)
)
_ADVANCE = sa.update(tables.threads).where(
    tables.threads.c.thread == _thread, *(column == sa.bindparam(f"last_{column.name}") for column in _MARK)
)


def _replacing(insert: Upsert, *names: str, only_if: Any = None, **values: Any) -> Upsert:
    values |= {name: insert.excluded[name] for name in names}
    return insert.on_conflict_do_update(index_elements=insert.table.primary_key, set_=values, where=only_if)


_LOCK = upserts(
    tables.threads,
    lambda insert: _replacing(insert, "writer", revision=tables.threads.c.revision + 1).returning(*_MARK),
)
_STORE = {
    tables.checkpoints: upserts(
        tables.checkpoints, lambda insert: _replacing(insert, "parent", "run", "body")
    ),
    tables.writes: upserts(
        tables.writes,
        lambda insert: _replacing(insert, "path", "channel", "value", only_if=tables.writes.c.position < 0),
    ),
    tables.pieces: upserts(tables.pieces, lambda insert: insert.on_conflict_do_nothing()),
}


def read_checkpoint(
    connection: sa.Connection, thread: str, namespace: str, checkpoint: str | None
) -> sa.Row[Any] | None:
    wanted = {"of_thread": thread, "namespace": namespace, "id": checkpoint}
    return connection.execute(_BY_ID if checkpoint else _LATEST, wanted).first()


def read_writes(connection: sa.Connection, thread: str, keys: Collection[Key]) -> dict[Key, list[Write]]:
    found: dict[Key, list[Write]] = defaultdict(list)
    for batch in batches(keys):
        namespaces, ids = zip(*batch, strict=True)
        wanted = {"of_thread": thread, "namespaces": list(set(namespaces)), "ids": ids}
        for write in map(Write._make, connection.execute(_WRITES, wanted)):
            found[write.key].append(write)
    return {key: in_order(found[key]) for key in keys}


def read_pieces(
    connection: sa.Connection, thread: str, fragments: Iterable[bytes], values: Values
) -> set[bytes]:
    """Adds to `values` what the fragments need, with a query for each level. Returns the digests read."""
    found: dict[bytes, Piece] = {}
    wanted = mentioned(fragments)
    while wanted := {digest for digest in wanted if digest not in found and digest not in values.pieces}:
        for batch in batches(wanted):
            rows = connection.execute(_PIECES, {"of_thread": thread, "digests": batch}).all()
            if len(rows) < len(batch):
                raise LookupError(f"A checkpoint of thread {thread!r} was deleted while it was being read.")
            found.update((digest, piece_of(needs, data)) for digest, needs, data in rows)
        wanted = {needed for digest in wanted for needed in found[digest].needs}
    values.add(found)
    return set(found)


def read_ancestors(
    connection: sa.Connection, thread: str, record: Record, channels: Collection[str]
) -> list[Record]:
    """Nearest first, as far back as it takes to meet a value of each channel."""
    table = tables.checkpoints
    in_namespace = sa.select(table).where(table.c.thread == thread, table.c.namespace == record.key.namespace)
    page: dict[str, sa.Row[Any]] = {}
    ancestors: list[Record] = []
    missing = set(channels)
    while missing and record.parent:
        if record.parent not in page:
            parent = in_namespace.with_only_columns(table.c.revision).where(table.c.id == record.parent)
            earlier = in_namespace.where(table.c.revision <= parent.correlate(None).scalar_subquery())
            rows = connection.execute(earlier.order_by(*NEWEST_FIRST).limit(64 + 4 * len(page))).all()
            grew = len(rows) > len(page)
            page = {row.id: row for row in rows}
            if record.parent not in page:
                if grew:
                    continue
                break
        record = Record.of(page[record.parent])
        ancestors.append(record)
        missing -= record.channels.keys()
    return ancestors


def advance(connection: sa.Connection, thread: str, writer: str, last: Mark) -> Mark | None:
    """Locks the thread if its row is still as it was last seen. It reads nothing, so it can join a group."""
    mark = Mark(last.revision + 1, writer, last.generation or token())
    if last == NO_THREAD:
        return mark if insert_new(connection, tables.threads, {"thread": thread, **mark._asdict()}) else None
    values = {"of_thread": thread, **mark._asdict()} | {f"last_{k}": v for k, v in last._asdict().items()}
    return mark if connection.execute(_ADVANCE, values).rowcount else None


def lock_thread(connection: sa.Connection, thread: str, writer: str, after: str | None) -> Mark:
    """Counts the revision up. With `after`, nobody else may have written since."""
    if after is None:
        first = {"thread": thread, "revision": 1, "writer": writer, "generation": token()}
        row = connection.execute(_LOCK[connection.dialect.name], first).one()
    else:
        row = connection.execute(_TAKE_OVER, {"of_thread": thread, "me": writer, "after": after}).first()
        if row is None:
            raise StaleState(f"Thread {thread!r} has changed since the head that this turn was given.")
    return Mark(*row)


def store(connection: sa.Connection, table: sa.Table, rows: Sequence[dict[str, Any]]) -> None:
    """Storing a row again does no harm."""
    if rows:
        connection.execute(_STORE[table][connection.dialect.name], rows)
