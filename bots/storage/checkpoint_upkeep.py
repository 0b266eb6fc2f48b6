"""Deleting, copying and pruning threads, inside the caller's transaction."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from . import checkpoint_rows as rows
from .checkpoint_msgpack import STRICT
from .checkpoint_rows import ROOT, Key, Record
from .checkpoint_tables import checkpoints, pieces, threads, writes
from .checkpoint_values import reachable


@dataclass(frozen=True)
class _Entry:
    row: sa.Row[Any]
    record: Record
    under: str | None
    """For a subgraph's checkpoint, the root checkpoint whose step ran it."""
    deltas: Collection[str]


def delete_thread(connection: sa.Connection, thread: str) -> None:
    for table in (threads, checkpoints, writes, pieces):
        connection.execute(sa.delete(table).where(table.c.thread == thread))


def delete_runs(connection: sa.Connection, runs: Sequence[str]) -> None:
    of_runs = sa.select(checkpoints.c.thread).where(checkpoints.c.run.in_(runs)).distinct()
    for thread in sorted(connection.scalars(of_runs)):
        entries = _lock_and_read(connection, thread)
        _keep_only(connection, thread, entries, {k for k, e in entries.items() if e.record.run not in runs})
        connection.execute(sa.update(threads).where(threads.c.thread == thread).values(writer=rows.token()))


def prune_thread(
    connection: sa.Connection, thread: str, older_than: float, keep: Collection[str] = ()
) -> None:
    """Deletes checkpoints saved before `older_than`, except what the latest and those in `keep` need."""
    entries = _lock_and_read(connection, thread)
    kept = {key for key, entry in entries.items() if entry.row.saved_at >= older_than or key.id in keep}
    kept.update([key for key in entries if key.namespace == ROOT][-1:])
    kept |= _subgraph_states(entries, {key.id for key in kept if key.namespace == ROOT})
    kept |= _delta_chains(entries, kept)
    _keep_only(connection, thread, entries, kept)


def copy_thread(
    connection: sa.Connection, source: str, target: str, up_to_checkpoint: str | None = None
) -> None:
    """Copies everything, or only the path that leads to one root checkpoint, into a new thread.

    Where the source went on from that checkpoint, the copy has none of what came next: no results
    and no answers, so a step that paused asks again.
    """
    entries = _lock_and_read(connection, source)
    copied, with_writes = set(entries), set(entries)
    if up_to_checkpoint is not None:
        end = Key(ROOT, up_to_checkpoint)
        if end not in entries:
            raise LookupError(f"Thread {source!r} has no checkpoint {up_to_checkpoint!r}.")
        with_writes = _leading_to(entries, end)
        copied = with_writes | {end}
    if not copied:
        return
    if connection.scalar(sa.select(checkpoints.c.id).where(checkpoints.c.thread == target).limit(1)):
        raise ValueError(f"Thread {target!r} already has checkpoints. Copy into a new thread.")
    delete_thread(connection, target)
    revision = max(entries[key].row.revision for key in copied)
    connection.execute(
        sa.insert(threads).values(
            thread=target, revision=revision, writer=rows.token(), generation=rows.token()
        )
    )
    renamed = {"thread": target}
    pending = [
        write for group in rows.read_writes(connection, source, with_writes).values() for write in group
    ]
    rows.store(connection, checkpoints, [entries[key].row._asdict() | renamed for key in copied])
    rows.store(connection, writes, [write._asdict() | renamed for write in pending])
    fragments = rows.fragments_of((entries[key].record for key in copied), pending)
    needed, _unneeded = _split_pieces(connection, source, fragments)
    columns = sa.select(
        sa.literal(target, pieces.c.thread.type), pieces.c.digest, pieces.c.needs, pieces.c.data
    )
    for batch in rows.batches(needed):
        originals = columns.where(pieces.c.thread == source, pieces.c.digest.in_(batch))
        connection.execute(sa.insert(pieces).from_select(list(pieces.c), originals))


def _lock_and_read(connection: sa.Connection, thread: str) -> dict[Key, _Entry]:
    """Oldest first."""
    connection.execute(sa.select(threads.c.thread).where(threads.c.thread == thread).with_for_update())
    query = sa.select(checkpoints).where(checkpoints.c.thread == thread).order_by(*rows.NEWEST_FIRST)
    entries: dict[Key, _Entry] = {}
    for row in reversed(connection.execute(query).all()):
        record = Record.of(row)
        metadata = STRICT.loads_typed(("msgpack", record.metadata))
        under = metadata.get("parents", {}).get(ROOT)
        entries[record.key] = _Entry(row, record, under, metadata.get("counters_since_delta_snapshot", ()))
    return entries


def _subgraph_states(entries: dict[Key, _Entry], roots: set[str]) -> set[Key]:
    """Where each subgraph stood, as seen from these root checkpoints."""
    last_of_step: dict[tuple[str, str | None], Key] = {}
    lasting: dict[str, list[Key]] = defaultdict(list)
    for key, entry in entries.items():
        if key.namespace == ROOT:
            continue
        if entry.under is None or entry.under in roots:
            last_of_step[key.namespace, entry.under] = key
        # A namespace without a task id is a subgraph that remembers from one call to the next.
        if ":" not in key.namespace:
            lasting[key.namespace].append(key)
    states = set(last_of_step.values())
    for namespace, keys in lasting.items():
        states.add(keys[-1])
        keys.sort()
        states.update(keys[at - 1] for root in roots if (at := bisect_left(keys, Key(namespace, root))))
    return states


def _delta_chains(entries: dict[Key, _Entry], kept: set[Key]) -> set[Key]:
    """The ancestors from whose writes the DeltaChannels of `kept` are rebuilt."""
    needed: set[Key] = set()
    for channel in {channel for entry in entries.values() for channel in entry.deltas}:
        chain: set[Key] = set()
        for key in kept:
            record = entries[key].record
            while channel in record.versions and channel not in record.channels:
                parent = Key(key.namespace, record.parent or "")
                if parent in chain or parent not in entries:
                    break
                chain.add(parent)
                record = entries[parent].record
        needed |= chain
    return needed


def _leading_to(entries: dict[Key, _Entry], end: Key) -> set[Key]:
    """The ancestors of `end` with their subgraphs, and `end` too if it is the latest."""
    path: set[Key] = set()
    key = end
    while key in entries:
        path.add(key)
        key = Key(ROOT, entries[key].record.parent or "")
    if end != [key for key in entries if key.namespace == ROOT][-1]:
        path.remove(end)

    def ran_on_path(entry: _Entry) -> bool:
        root = Key(ROOT, entry.under or "")
        return root in path if root in entries else entry.row.revision <= entries[end].row.revision

    return path | {key for key, entry in entries.items() if key.namespace != ROOT and ran_on_path(entry)}


def _keep_only(connection: sa.Connection, thread: str, entries: dict[Key, _Entry], kept: set[Key]) -> None:
    doomed = [{"in_namespace": key.namespace, "of_id": key.id} for key in entries if key not in kept]
    if not doomed:
        return
    for table, column in (checkpoints, checkpoints.c.id), (writes, writes.c.checkpoint):
        in_namespace = table.c.namespace == sa.bindparam("in_namespace")
        delete = sa.delete(table).where(
            table.c.thread == thread, in_namespace, column == sa.bindparam("of_id")
        )
        connection.execute(delete, doomed)
    fragments = rows.fragments_of((entries[key].record for key in kept), ())
    fragments += connection.scalars(sa.select(writes.c.value).where(writes.c.thread == thread))
    _needed, unneeded = _split_pieces(connection, thread, fragments)
    for batch in rows.batches(unneeded):
        connection.execute(sa.delete(pieces).where(pieces.c.thread == thread, pieces.c.digest.in_(batch)))
    if unneeded:
        connection.execute(
            sa.update(threads).where(threads.c.thread == thread).values(generation=rows.token())
        )


def _split_pieces(
    connection: sa.Connection, thread: str, fragments: Iterable[bytes]
) -> tuple[set[bytes], set[bytes]]:
    """The thread's digests that the fragments need, and the others."""
    query = sa.select(pieces.c.digest, pieces.c.needs).where(pieces.c.thread == thread)
    outline = {digest: rows.piece_of(needs) for digest, needs in connection.execute(query)}
    needed = reachable(fragments, outline)
    return needed, outline.keys() - needed
