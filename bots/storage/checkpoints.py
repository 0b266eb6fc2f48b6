"""LangGraph's checkpoint saver on our database, and the view of it that one turn works through."""

import time
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
    get_checkpoint_id,
    get_serializable_checkpoint_metadata,
)
from langgraph.constants import START

from . import checkpoint_deferral as deferral
from . import checkpoint_history as history
from . import checkpoint_upkeep as upkeep
from .checkpoint_cache import CACHE_BYTES, Cache
from .checkpoint_msgpack import STRICT, pack
from .checkpoint_rows import ROOT, Key, Record, StaleState, Write
from .checkpoint_session import Batch, Loaded, Session
from .checkpoint_steps import Steps, drive, drive_here
from .database import Database

__all__ = ["NO_HEAD", "Saver", "StaleState", "TurnSaver", "checkpoint_of"]

NO_HEAD = ""
"""The head of a thread that is taken to be new. If it is not, the first write raises `StaleState`."""


def checkpoint_of(head: str | None) -> str | None:
    return head and head.rpartition("/")[0]


def head_at(checkpoint: str | None) -> str | None:
    """A head that matches nothing held in memory."""
    return checkpoint and f"{checkpoint}/"


class Saver(BaseCheckpointSaver[int]):
    """Writes at once and has no fence. A database needs only one, and a turn uses `for_turn`."""

    def __init__(
        self, db: Database, *, clock: Callable[[], float] = time.time, cache_bytes: int = CACHE_BYTES
    ) -> None:
        super().__init__(serde=STRICT)
        self._db = db
        self._clock = clock
        self._cache = Cache(cache_bytes)

    def for_turn(
        self,
        thread: str,
        fence: Callable[[sa.Connection], None],
        head: str | None,
        effect_free: Collection[str] = (),
    ) -> TurnSaver:
        """`effect_free` names nodes of the root StateGraph. With none named, nothing is deferred."""
        session = Session(thread, self._clock)
        state = self._cache.take(thread)
        if state and state.head == head:
            session.resume_from(state)
        elif head == NO_HEAD:
            session.assume_empty()
        return TurnSaver(self, session, fence, effect_free)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return drive_here(self._db, self._get(config))

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await drive(self._db, self._get(config))

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return drive_here(self._db, self._put(config, checkpoint, metadata, new_versions))

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return await drive(self._db, self._put(config, checkpoint, metadata, new_versions))

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        drive_here(self._db, self._put_writes(config, writes, task_id, task_path))

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        await drive(self._db, self._put_writes(config, writes, task_id, task_path))

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        drive_here(self._db, self._flush_own())
        for page in self._db.run_here(history.find, self.serde, config, filter, before, limit):
            yield from self._db.run_here(page)

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        await drive(self._db, self._flush_own())
        for page in await self._db.run(history.find, self.serde, config, filter, before, limit):
            for found in await self._db.run(page):
                yield found

    def get_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        return drive_here(self._db, self._deltas(config, channels))

    async def aget_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        return await drive(self._db, self._deltas(config, channels))

    def delete_thread(self, thread_id: str) -> None:
        self.prune([thread_id], strategy="delete")

    async def adelete_thread(self, thread_id: str) -> None:
        await self.aprune([thread_id], strategy="delete")

    def prune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        self._db.run_here(self._prune, thread_ids, strategy)

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        await self._db.run(self._prune, thread_ids, strategy)

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        self._db.run_here(upkeep.copy_thread, str(source_thread_id), str(target_thread_id))

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        await self._db.run(upkeep.copy_thread, str(source_thread_id), str(target_thread_id))

    def delete_for_runs(self, run_ids: Sequence[str]) -> None:
        self._db.run_here(upkeep.delete_runs, run_ids)

    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        await self._db.run(upkeep.delete_runs, run_ids)

    def _session_for(self, thread: str) -> Session:
        return Session(thread, self._clock)

    def _effect_free_in(self, session: Session, namespace: str) -> Collection[str]:
        return ()

    def _recorded_part(self, config: RunnableConfig) -> RunnableConfig:
        return config

    def _write(self, connection: sa.Connection, session: Session) -> Batch:
        return session.write(connection)

    def _flush_own(self) -> Steps[None]:
        yield from ()

    def _flush(self, session: Session) -> Steps[None]:
        if session.is_holding:
            self._cache.take(session.thread)
            session.settle((yield lambda connection: self._write(connection, session)))

    def _locate(self, config: RunnableConfig) -> tuple[Session, str, str | None]:
        where = config.get("configurable", {})
        session = self._session_for(str(where["thread_id"]))
        return session, where.get("checkpoint_ns") or ROOT, get_checkpoint_id(config)

    def _load(self, session: Session, namespace: str, checkpoint: str | None) -> Steps[Loaded | None]:
        if namespace == ROOT and session.knows_latest:
            latest = session.read_latest()
            if latest is None or checkpoint in (None, latest[0].key.id):
                return latest
        yield from self._flush(session)
        return (yield lambda connection: session.load(connection, namespace, checkpoint))

    def _get(self, config: RunnableConfig) -> Steps[CheckpointTuple | None]:
        session, namespace, checkpoint = self._locate(config)
        loaded = yield from self._load(session, namespace, checkpoint)
        if loaded is None:
            return None
        found = history.revive(session.thread, *loaded, session.values, self.serde)
        self._note_if_quiet(session, loaded[0].key, found.checkpoint)
        return found

    def _put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> Steps[RunnableConfig]:
        session, namespace, parent_id = self._locate(config)
        parent = session.record(Key(namespace, parent_id or ""))
        if parent_id and not parent and (loaded := (yield from self._load(session, namespace, parent_id))):
            parent = loaded[0]
        versions, values = dict(checkpoint["channel_versions"]), checkpoint["channel_values"]
        channels: dict[str, bytes] = {}
        for name, version in versions.items():
            if parent and name not in new_versions and parent.versions.get(name) == version:
                if name in parent.channels:
                    channels[name] = parent.channels[name]
            elif name in values:
                channels[name] = session.values.dump(values[name])
        rest = {k: v for k, v in checkpoint.items() if k not in ("id", "channel_values", "channel_versions")}
        metadata = get_serializable_checkpoint_metadata(self._recorded_part(config), metadata)
        run = str(metadata["run_id"]) if "run_id" in metadata else None
        key = Key(namespace, checkpoint["id"])
        record = Record(key, parent_id, versions, channels, pack(rest), pack(metadata), run)
        self._note_if_quiet(session, key, checkpoint)
        session.hold_record(record, deferral.replaces_parent(metadata))
        if key not in session.quiet or not self._effect_free_in(session, namespace):
            yield from self._flush(session)
        return history.config_of(session.thread, key)

    def _put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task: str, path: str
    ) -> Steps[None]:
        session, namespace, checkpoint = self._locate(config)
        key = Key(namespace, checkpoint or "")
        dumped = [
            Write(*key, task, WRITES_IDX_MAP.get(channel, index), path, channel, session.values.dump(value))
            for index, (channel, value) in enumerate(writes)
        ]
        session.hold_writes(key, dumped)
        effect_free = self._effect_free_in(session, namespace)
        if not (effect_free and deferral.writes_may_wait(path, writes, effect_free, key in session.quiet)):
            yield from self._flush(session)

    def _note_if_quiet(self, session: Session, key: Key, checkpoint: Checkpoint) -> None:
        if key.namespace == ROOT and deferral.is_quiet(checkpoint, self._effect_free_in(session, ROOT)):
            session.quiet.add(key)

    def _deltas(
        self, config: RunnableConfig, channels: Sequence[str]
    ) -> Steps[Mapping[str, DeltaChannelHistory]]:
        session, namespace, checkpoint = self._locate(config)
        loaded = yield from self._load(session, namespace, checkpoint)
        if loaded is None:
            return {channel: {"writes": []} for channel in channels}
        yield from self._flush(session)
        return (yield lambda connection: history.deltas(connection, session, loaded[0], channels, self.serde))

    def _prune(self, connection: sa.Connection, threads: Sequence[str], strategy: str) -> None:
        if strategy not in ("keep_latest", "delete"):
            raise ValueError(f"Unknown strategy {strategy!r}: use 'keep_latest' or 'delete'.")
        for thread in sorted(map(str, threads)):
            self._cache.take(thread)
            if strategy == "delete":
                upkeep.delete_thread(connection, thread)
            else:
                upkeep.prune_thread(connection, thread, older_than=float("inf"))


class TurnSaver(Saver):
    """Fences each write, and holds writes in memory for as long as no side effect depends on them."""

    def __init__(
        self,
        saver: Saver,
        session: Session,
        fence: Callable[[sa.Connection], None],
        effect_free: Collection[str],
    ) -> None:
        super().__init__(saver._db, clock=saver._clock)
        self.serde, self._cache = saver.serde, saver._cache
        self._session = session
        self._fence = fence
        self._effect_free = {START, *effect_free} if effect_free else ()

    @property
    def head(self) -> str | None:
        """Stands for the state that `save` leaves. Store it in the same transaction."""
        return self._session.head

    @property
    def checkpoint_id(self) -> str | None:
        return checkpoint_of(self.head)

    async def flush(self) -> None:
        await drive(self._db, self._flush_own())

    def flush_here(self) -> None:
        """Like `flush`, blocking the calling thread."""
        drive_here(self._db, self._flush_own())

    def save(self, connection: sa.Connection, *, fenced: bool = True) -> None:
        """Writes what is held, in the caller's transaction. After a rollback, call it again."""
        if not fenced:
            self._fence(connection)
        session = self._session
        # If this does not commit, no turn is ever given the head under which it is remembered.
        if state := session.remembered(session.write(connection) if session.is_holding else None):
            self._cache.put(session.thread, state)

    def _session_for(self, thread: str) -> Session:
        return self._session if thread == self._session.thread else super()._session_for(thread)

    def _effect_free_in(self, session: Session, namespace: str) -> Collection[str]:
        return self._effect_free if session is self._session and namespace == ROOT else ()

    def _recorded_part(self, config: RunnableConfig) -> RunnableConfig:
        # LangGraph would store every scalar of a graph's config, API keys included.
        given = config.get("configurable", {}) | config.get("metadata", {})
        return {"metadata": {key: value for key, value in given.items() if key.startswith("sayso_")}}

    def _write(self, connection: sa.Connection, session: Session) -> Batch:
        self._fence(connection)
        return session.write(connection)

    def _flush_own(self) -> Steps[None]:
        return self._flush(self._session)
