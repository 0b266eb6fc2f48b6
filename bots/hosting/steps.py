"""The steps that a thread's graph and subgraphs are in, read from their latest checkpoints."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, Checkpoint, CheckpointTuple, PendingWrite
from langgraph.constants import START

from .internals import CONFIG_KEY_CHECKPOINTER, NULL_TASK_ID, RESUME, TASKS, TaskStatus, read_task_statuses
from .ledger import Spot, Spots, Waiting

ROOT = ""

Amend = Callable[[list[PendingWrite]], list[PendingWrite]]
"""Changes what a run sees of a step's saved writes, and not what is stored."""


class Steps:
    def __init__(self, saver: BaseCheckpointSaver, thread: str) -> None:
        self.saver = saver
        self._thread = thread
        self._read: dict[str, CheckpointTuple | None] = {}

    def config(self, graph: str = ROOT, /, **more: Any) -> RunnableConfig:
        where = {"thread_id": self._thread, "checkpoint_ns": graph, CONFIG_KEY_CHECKPOINTER: self.saver}
        return {"configurable": where | more}

    def forget(self) -> None:
        """After anything was written."""
        self._read.clear()

    async def latest(self, graph: str = ROOT) -> CheckpointTuple | None:
        if graph not in self._read:
            self._read[graph] = await self.saver.aget_tuple(self.config(graph))
        return self._read[graph]

    def config_for_run(self, amend: Amend | None, more: dict[str, Any]) -> RunnableConfig:
        """A run starts by reading the latest checkpoint. It gets the one just read: decoding takes time."""
        saved = self._read.pop(ROOT, None)
        unread, saver = [saved] if saved else [], copy.copy(self.saver)

        def amended(saved: CheckpointTuple | None) -> CheckpointTuple | None:
            if amend and saved and saved.pending_writes:
                return saved._replace(pending_writes=amend(saved.pending_writes))
            return saved

        async def aget_tuple(config: RunnableConfig) -> CheckpointTuple | None:
            return amended(unread.pop() if unread else await self.saver.aget_tuple(config))

        saver.aget_tuple, saver.get_tuple = aget_tuple, lambda config: amended(self.saver.get_tuple(config))
        ours = self.config(**{CONFIG_KEY_CHECKPOINTER: saver}).get("configurable", {})
        return {"configurable": more | ours}

    async def status(self, spot: Spot) -> TaskStatus:
        saved = await self.latest(spot.graph)
        writes = (write for write in (saved and saved.pending_writes) or () if write[0] == spot.task_id)
        return read_task_statuses(writes).get(spot.task_id, TaskStatus())

    async def is_open(self, spots: Spots) -> bool:
        """Whether going on would run this task again."""
        for spot in spots:
            # A subgraph that keeps no checkpoints is as open as the task that runs it.
            saved = await self.latest(spot.graph)
            if saved and (step_of(saved) != spot.step or (await self.status(spot)).finished):
                return False
        return True

    async def still_waits(self, waiting: Waiting) -> bool:
        if not await self.is_open(waiting.spots):
            return False
        asked = (await self.status(waiting.spots[0])).interrupts
        return waiting.gate == "breakpoint" or any(each.id == waiting.interrupt for each in asked)

    async def answers(self, spot: Spot) -> list[Any]:
        saved = await self.latest(spot.graph)
        writes = (saved and saved.pending_writes) or ()
        return next((list(v) for task, name, v in writes if (task, name) == (spot.task_id, RESUME)), [])

    async def answer(self, waiting: Waiting, *value: Any) -> None:
        """Set, or with no value take back, the answer to one question.

        `Command(resume=...)` appends, so repeating it answers the next question, and an answer that made
        its node raise stays for ever. Writing the task's list of answers has neither fault.
        """
        spot = waiting.spots[0]
        given = await self.answers(spot)
        if value or len(given) > waiting.earlier_answers:
            await self.write(
                spot.graph, spot.task_id, [(RESUME, [*given[: waiting.earlier_answers], *value])]
            )

    async def update(self, graph: str, writes: Sequence[tuple[str, Any]]) -> None:
        """Change state keys before the step runs. Unlike `update_state`, this keeps its tasks."""
        saved = await self.latest(graph)
        earlier = [(n, v) for task, n, v in (saved and saved.pending_writes) or () if task == NULL_TASK_ID]
        if earlier[-len(writes) :] != list(writes):
            await self.write(graph, NULL_TASK_ID, [*earlier, *writes])

    async def write(self, graph: str, task_id: str, writes: Sequence[tuple[str, Any]]) -> None:
        saved = await self.latest(graph)
        assert saved, "Only a step that was saved has tasks."
        await self.saver.aput_writes(saved.config, writes, task_id)
        del self._read[graph]


def step_of(saved: CheckpointTuple) -> int:
    return saved.metadata.get("step", -1) + 1


def next_nodes(checkpoint: Checkpoint) -> list[str]:
    values = checkpoint["channel_values"]
    edges = (node_behind(name) for name in checkpoint.get("updated_channels") or () if name in values)
    return list(dict.fromkeys([*filter(None, edges), *(send.node for send in values.get(TASKS, ()))]))


def node_behind(channel: str) -> str | None:
    """The node that a write to this channel starts, by the way that a StateGraph names them."""
    return channel.rpartition(":")[2] if channel.startswith(("branch:to:", "join:", START)) else None
