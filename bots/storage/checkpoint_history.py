"""Reads stored checkpoints back in LangGraph's shapes."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby, islice
from typing import Any

import sqlalchemy as sa
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple, DeltaChannelHistory, get_checkpoint_id
from langgraph.checkpoint.serde.base import SerializerProtocol

from . import checkpoint_rows as rows
from .checkpoint_rows import Key, Record, Write
from .checkpoint_session import Session
from .checkpoint_tables import checkpoints
from .checkpoint_values import Values

PAGE = 50

Page = Callable[[sa.Connection], Iterator[CheckpointTuple]]


def config_of(thread: str, key: Key) -> RunnableConfig:
    return {"configurable": {"thread_id": thread, "checkpoint_ns": key.namespace, "checkpoint_id": key.id}}


def revive(
    thread: str, record: Record, writes: list[Write], values: Values, serde: SerializerProtocol
) -> CheckpointTuple:
    checkpoint = serde.loads_typed(("msgpack", record.rest))
    checkpoint["id"] = record.key.id
    checkpoint["channel_versions"] = dict(record.versions)
    checkpoint["channel_values"] = {name: values.load(part, serde) for name, part in record.channels.items()}
    return CheckpointTuple(
        config_of(thread, record.key),
        checkpoint,
        serde.loads_typed(("msgpack", record.metadata)),
        config_of(thread, record.key._replace(id=record.parent)) if record.parent else None,
        [(write.task, write.channel, values.load(write.value, serde)) for write in writes],
    )


def find(
    connection: sa.Connection,
    serde: SerializerProtocol,
    config: RunnableConfig | None,
    wanted: dict[str, Any] | None,
    before: RunnableConfig | None,
    limit: int | None,
) -> list[Page]:
    """Matching checkpoints, newest first, in pages whose values are read only when asked for."""
    where = (config or {}).get("configurable", {})
    query = sa.select(checkpoints).order_by(checkpoints.c.thread, *rows.NEWEST_FIRST)
    for name, column in ("thread_id", "thread"), ("checkpoint_ns", "namespace"), ("checkpoint_id", "id"):
        if where.get(name) is not None:
            query = query.where(checkpoints.c[column] == str(where[name]))
    if before and (bound := get_checkpoint_id(before)):
        query = query.where(checkpoints.c.id < bound)

    def matches(record: Record) -> bool:
        metadata = serde.loads_typed(("msgpack", record.metadata)) if wanted else {}
        return all(metadata.get(name) == value for name, value in (wanted or {}).items())

    values: dict[str, Values] = defaultdict(Values)

    def read(thread: str, records: list[Record], connection: sa.Connection) -> Iterator[CheckpointTuple]:
        writes = rows.read_writes(connection, thread, [record.key for record in records])
        needed = rows.fragments_of(records, (write for group in writes.values() for write in group))
        rows.read_pieces(connection, thread, needed, values[thread])
        return (revive(thread, record, writes[record.key], values[thread], serde) for record in records)

    stored = connection.execute(query if wanted else query.limit(limit)).all()
    found = islice(((row.thread, record) for row in stored if matches(record := Record.of(row))), limit)
    return [
        partial(read, thread, page)
        for thread, group in groupby(found, lambda pair: pair[0])
        for page in rows.batches([record for _thread, record in group], PAGE)
    ]


def deltas(
    connection: sa.Connection,
    session: Session,
    record: Record,
    channels: Sequence[str],
    serde: SerializerProtocol,
) -> dict[str, DeltaChannelHistory]:
    """Each channel's nearest earlier value, and the writes since."""
    ancestors = rows.read_ancestors(connection, session.thread, record, channels)
    writes = rows.read_writes(connection, session.thread, [ancestor.key for ancestor in ancestors])
    seeds: dict[str, bytes] = {}
    since: list[Write] = []
    for ancestor in ancestors:
        open_channels = [channel for channel in channels if channel not in seeds]
        since += [write for write in reversed(writes[ancestor.key]) if write.channel in open_channels]
        seeds |= {name: ancestor.channels[name] for name in open_channels if name in ancestor.channels}
    values = session.values
    rows.read_pieces(connection, session.thread, [*seeds.values(), *(write.value for write in since)], values)
    found: dict[str, DeltaChannelHistory] = {channel: {"writes": []} for channel in channels}
    for write in reversed(since):
        found[write.channel]["writes"].append((write.task, write.channel, values.load(write.value, serde)))
    for channel, seed in seeds.items():
        found[channel]["seed"] = values.load(seed, serde)
    return found
