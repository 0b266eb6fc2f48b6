"""The last word of each parallel branch, read from the writes of a run's steps.

A message that a later node of its own branch followed with another was a draft or a router's choice.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.pregel import Pregel
from langgraph.types import Overwrite

from .internals import PULL, TASKS, read_task_statuses
from .plain import as_message, messages_in
from .scene import Scene
from .steps import ROOT, node_behind, step_of
from .trace import Trace

Writes = Sequence[tuple[str, Any]]


@dataclass(eq=False)
class LastWord:
    message: BaseMessage
    tasks: set[str] = field(default_factory=set)
    """The ids of the task that wrote it and of those that followed on its branch."""
    is_in_transit: bool = False
    """Whether it is on its way to a node that has not started, and may yet be rewritten there."""


def has_forked(scene: Scene, trace: Trace) -> bool:
    nodes = (task for task in trace.tasks.values() if not task.is_function)
    steps = [(task.spot.graph, task.spot.step) for task in nodes if task.path[:-1] in scene.shape.authored]
    return len(steps) > len(set(steps))


async def last_words(
    scene: Scene, messages: Sequence[BaseMessage], counts: Callable[[BaseMessage], bool]
) -> list[LastWord]:
    """Those that still stand in `messages`, in their order. None if the run had only one branch."""
    if not scene.ledger.forked or () not in scene.shape.authored or not any(map(counts, messages)):
        return []
    words = await _last_words(scene, scene.shape.root, ROOT, counts)
    found: list[LastWord] = []
    for message in reversed(messages):
        if word := next((word for word in words if _is_same(word.message, message)), None):
            words.remove(word)
            found.append(replace(word, message=message))
    return found[::-1]


def nodes_started_by(writes: Writes) -> set[str]:
    return {value.node if name == TASKS else node_behind(name) or "" for name, value in writes} - {""}


async def _last_words(
    scene: Scene, graph: Pregel, namespace: str, counts: Callable[[BaseMessage], bool]
) -> list[LastWord]:
    standing: list[LastWord] = []
    bound_for: dict[str, list[LastWord]] = defaultdict(list)
    said_by: dict[str, list[LastWord]] = {}
    for saved in await _steps_of_run(scene, namespace):
        snapshot = await graph.aget_state(scene.steps.config(namespace, checkpoint_id=saved.checkpoint["id"]))
        statuses = read_task_statuses(saved.pending_writes or ())
        arrived = {name: bound_for.pop(name, []) for name in {task.name for task in snapshot.tasks}}
        for task in snapshot.tasks:
            writes = statuses[task.id].output if task.id in statuses else ()
            words = [LastWord(each) for each in filter(counts, _added(writes, snapshot.values))][-1:]
            for word in (*words, *arrived[task.name]):
                word.tasks.add(task.id)
            if isinstance(inner := graph.nodes[task.name].bound, Pregel) and (words or not writes):
                inner_namespace = f"{namespace}|{task.name}:{task.id}".removeprefix("|")
                words = await _last_words(scene, inner, inner_namespace, counts) or words
            if words:
                # Branches of unequal length run the node where they meet once each. Sends are separate jobs.
                job = task.name if task.path[0] == PULL else task.id
                outdated, said_by[job] = [*arrived[task.name], *said_by.get(job, ())], words
                standing = [*(word for word in standing if word not in outdated), *words]
            # Where an edge raised and was retried, the route is not among the saved writes.
            has_failed = task.id in statuses and statuses[task.id].error
            for word in words or arrived[task.name]:
                for node in graph.nodes if has_failed else nodes_started_by(writes):
                    bound_for[node] += [] if word in bound_for[node] else [word]
    for word in standing:
        word.is_in_transit |= any(word in bound for bound in bound_for.values())
    return standing


async def _steps_of_run(scene: Scene, namespace: str) -> list[CheckpointTuple]:
    """Oldest first, and only as far back as none is missing."""
    found: list[CheckpointTuple] = []
    saved = await scene.steps.latest(namespace)
    while saved and saved.metadata.get("source") == "loop" and len(found) < scene.recursion_limit:
        if found and step_of(saved) != step_of(found[-1]) - 1:
            break
        found.append(saved)
        saved = await scene.saver.aget_tuple(saved.parent_config) if saved.parent_config else None
    return found[::-1]


def _added(writes: Writes, state: Any) -> list[BaseMessage]:
    """A subgraph, or a node without a reducer, writes the old messages along with its own."""
    old = {each.id: each.content for each in map(as_message, messages_in(state)) if each and each.id}
    values = (v.value if isinstance(v, Overwrite) else v for name, v in writes if name == "messages")
    items = (item for value in values for item in (value if isinstance(value, list) else [value]))
    return [each for each in map(as_message, items) if each and old.get(each.id or "") != each.content]


def _is_same(written: BaseMessage, kept: BaseMessage) -> bool:
    # A message may get its id only after its write is saved.
    return written.id in (None, kept.id) and (written.type, written.content) == (kept.type, kept.content)
