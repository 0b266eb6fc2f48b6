"""Conditional edges that raised.

LangGraph counts their node as finished if it wrote anything, and so would go on to nowhere. If it wrote
nothing, LangGraph would run it again.
"""

import traceback
from typing import Any, cast

from langgraph.checkpoint.base import PendingWrite
from langgraph.errors import GraphBubbleUp
from langgraph.pregel import Pregel
from langgraph.runtime import Runtime
from langgraph.types import PregelExecutableTask, Send

from .internals import (
    CONFIG_KEY_RUNTIME,
    ERROR_SOURCE_NODE,
    NO_WRITES,
    BranchSpec,
    ChannelWrite,
    achannels_from_checkpoint,
    coerce_context,
    prepare_next_tasks,
    read_task_statuses,
)
from .scene import Scene
from .steps import ROOT, step_of
from .trace import Trace

Write = tuple[str, Any]


_EDGE_CODES = (BranchSpec._route.__code__, BranchSpec._aroute.__code__)


async def mark_nodes_finished(scene: Scene, trace: Trace) -> None:
    """Those that wrote nothing, and whose edge raised."""
    failed = [task for task in trace.tasks.values() if task.error]
    for task in failed:
        frames = (frame for frame, _ in traceback.walk_tb(task.error and task.error.__traceback__))
        is_origin = not any(other.parent is task and other.error is task.error for other in failed)
        if (
            is_origin
            and not isinstance(task.error, GraphBubbleUp)
            and any(frame.f_code in _EDGE_CODES for frame in frames)
        ):
            status = await scene.steps.status(task.spot)
            if (
                status.error
                and not status.finished
                and not any(node.error_handler_node for node in scene.shape.nodes_at(task.path))
            ):
                await scene.steps.write(task.spot.graph, task.spot.task_id, [(NO_WRITES, None)])


async def missing_routes(scene: Scene, graph: Pregel, namespace: str = ROOT) -> list[PendingWrite]:
    """What those edges write when they are tried again, in subgraphs too. No node runs for it."""
    saved = await scene.steps.latest(namespace)
    pending = (saved and saved.pending_writes) or []
    handled = {task for task, name, _ in pending if name == ERROR_SOURCE_NODE}
    failed = {id: s for id, s in read_task_statuses(pending).items() if s.error and id not in handled}
    if not saved or not failed:
        return []
    context = await scene.mapping.context(scene.turn.speaker)
    runtime = Runtime(context=coerce_context(scene.shape.root.context_schema, context))
    more = {**scene.mapping.configurable(context, scene.turn.speaker), CONFIG_KEY_RUNTIME: runtime}
    channels, managed = await achannels_from_checkpoint(
        graph.channels, saved.checkpoint, saver=scene.saver, config=saved.config
    )
    tasks = prepare_next_tasks(
        saved.checkpoint,
        pending,
        graph.nodes,
        channels,
        managed,
        scene.steps.config(namespace, **more),
        step_of(saved),
        step_of(saved) + scene.recursion_limit,
        for_execution=True,
        store=scene.shape.root.store,
        checkpointer=scene.saver,
        manager=None,
    )
    routes: list[PendingWrite] = []
    for task in (tasks[id] for id in failed if id in tasks):
        if output := failed[task.id].output:
            routes += [(task.id, *write) for write in await _route(task, list(output))]
        elif task.subgraphs:
            inner = task.config.get("configurable", {})["checkpoint_ns"]
            routes += await missing_routes(scene, cast(Pregel, task.subgraphs[0]), inner)
    return routes


async def _route(task: PregelExecutableTask, output: list[Write]) -> list[Write]:
    edges = [writer for writer in task.writers if not isinstance(writer, ChannelWrite)]
    routes: list[Write] = []
    for edge in edges:
        task.writes.clear()
        task.writes.extend(output)
        await edge.ainvoke(None, task.config)
        new = list(task.writes)[len(output) :]
        # Any edge but the last may have had its say before another raised.
        if edge is edges[-1] or not _targets(new) <= _targets(output):
            routes += new
    return routes


def _targets(writes: list[Write]) -> set[str]:
    return {value.node if isinstance(value, Send) else name for name, value in writes}
