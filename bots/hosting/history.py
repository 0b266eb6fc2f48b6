"""Ending an unfinished run without running it, so that a model's API accepts the messages that remain."""

from collections.abc import Callable, Sequence
from typing import Any, cast

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall, ToolMessage
from langgraph.channels import BaseChannel, DeltaChannel, LastValue
from langgraph.checkpoint.base import ChannelVersions, CheckpointMetadata, CheckpointTuple, empty_checkpoint
from langgraph.pregel import Pregel
from langgraph.types import Command

from ...approvals.question import Json
from .internals import (
    MISSING,
    NULL_TASK_ID,
    RETURN,
    TASKS,
    achannels_from_checkpoint,
    create_checkpoint,
    read_task_statuses,
)
from .plain import as_message, messages_in, read_key
from .steps import ROOT, Steps, next_nodes, step_of

NOTE_ID = "sayso-note-"


def is_at_rest(saved: CheckpointTuple | None) -> bool:
    """Whether nothing is left to run and no tool call lacks its result."""
    return saved is None or not (
        saved.pending_writes
        or next_nodes(saved.checkpoint)
        or unanswered_calls(messages_in(saved.checkpoint["channel_values"]))
    )


def unanswered_calls(messages: Sequence[Any]) -> list[ToolCall]:
    answered = set()
    for message in map(as_message, reversed(messages)):
        if isinstance(message, ToolMessage):
            answered.add(message.tool_call_id)
        elif isinstance(message, AIMessage):
            return [call for call in message.tool_calls if call["id"] not in answered]
        else:
            break
    return []


async def unsaved_messages(graph: Pregel, steps: Steps, namespace: str = ROOT) -> tuple[Any, list[Any]]:
    """The state with its finished tasks' writes, and the messages that unfinished subgraphs hold."""
    snapshot = await graph.aget_state(steps.config(namespace))
    known = {getattr(message, "id", None) for message in messages_in(snapshot.values)}
    more: list[Any] = []
    for task in snapshot.tasks:
        inner = graph.nodes[task.name].bound
        if isinstance(inner, Pregel) and isinstance(task.state, dict) and task.name in snapshot.next:
            inner_namespace = task.state.get("configurable", {})["checkpoint_ns"]
            state, deeper = await unsaved_messages(inner, steps, inner_namespace)
            new = [m for m in (*messages_in(state), *deeper) if getattr(m, "id", None) not in known]
            more += [m for m in new if isinstance(m, BaseMessage) and m.id]
            more += await _finished_calls(steps, inner_namespace, more)
    return snapshot.values, more


async def close_run(
    graph: Pregel,
    steps: Steps,
    metadata: Json,
    explain: Callable[[ToolCall], ToolMessage],
    notes: Sequence[str] = (),
) -> None:
    """Keep what finished, answer each open tool call, and drop the rest, all in one checkpoint."""
    saved = await steps.latest()
    if saved is None:
        return
    channels = await _channels(graph, steps, saved)
    changed = _apply_finished(saved, channels)
    if "messages" in channels:
        _, more = await unsaved_messages(graph, steps)
        known = messages_in(channels["messages"].get()) if channels["messages"].is_available() else []
        more += await _finished_calls(steps, ROOT, [*known, *more])
        more = _with_results(known, more, explain)
        more += [
            HumanMessage(note, id=f"{NOTE_ID}{saved.checkpoint['id']}-{n}") for n, note in enumerate(notes)
        ]
        if more:
            channels["messages"].update(
                [[*known, *more] if isinstance(channels["messages"], LastValue) else more]
            )
            changed.add("messages")
    await _save(graph, steps, saved, channels, changed, metadata)


async def return_to(graph: Pregel, steps: Steps, earlier: CheckpointTuple | None, metadata: Json) -> None:
    """Make an earlier state, or the empty one, the latest."""
    saved = earlier or CheckpointTuple(steps.config(), empty_checkpoint(), {"step": -2})
    await _save(graph, steps, saved, await _channels(graph, steps, saved), set(), metadata)


async def _channels(graph: Pregel, steps: Steps, saved: CheckpointTuple) -> dict[str, BaseChannel]:
    channels, _ = await achannels_from_checkpoint(
        graph.channels, saved.checkpoint, saver=steps.saver, config=saved.config
    )
    return dict(channels)


def _apply_finished(saved: CheckpointTuple, channels: dict[str, BaseChannel]) -> set[str]:
    pending = saved.pending_writes or []
    writes = [(name, value) for task, name, value in pending if task == NULL_TASK_ID]
    writes += [write for status in read_task_statuses(pending).values() for write in status.output]
    writes = [(name, value) for name, value in writes if name in channels]
    for name, value in writes:
        channels[name].update([value])
    return {name for name, _ in writes}


async def _finished_calls(steps: Steps, namespace: str, messages: Sequence[Any]) -> list[ToolMessage]:
    """Results of parallel calls whose ToolNode has not finished."""
    saved = await steps.latest(namespace)
    wanted = {call["id"] for call in unanswered_calls(messages)}
    returned = (value for _, name, value in (saved and saved.pending_writes) or () if name == RETURN)
    items = [item for value in returned if isinstance(value, list) for item in value]
    items += [
        m for item in items if isinstance(item, Command) for m in read_key(item.update, "messages") or ()
    ]
    return [item for item in items if isinstance(item, ToolMessage) and item.tool_call_id in wanted]


def _with_results(
    known: Sequence[Any], more: list[Any], explain: Callable[[ToolCall], ToolMessage]
) -> list[Any]:
    """`more`, with a result for every tool call in it or at the end of `known`."""
    whole = list(known)
    for message in (*more, None):
        if not isinstance(message, ToolMessage):
            whole += map(explain, unanswered_calls(whole))
        whole += [message] if message else []
    return whole[len(known) :]


async def _save(
    graph: Pregel,
    steps: Steps,
    saved: CheckpointTuple,
    channels: dict[str, BaseChannel],
    changed: set[str],
    metadata: Json,
) -> None:
    # Half-filled joins are emptied too: one must not let the next run through on this run's word.
    triggers = (*graph.trigger_to_nodes, TASKS)
    versions = dict(saved.checkpoint["channel_versions"])
    for name in triggers:
        if name in channels and (name in changed or name in saved.checkpoint["channel_values"]):
            channels[name] = cast(BaseChannel, graph.channels[name]).from_checkpoint(MISSING)
            changed.add(name)
    whole = {name for name in (*versions, *changed) if isinstance(channels.get(name), DeltaChannel)}
    version = steps.saver.get_next_version(max(versions.values(), default=None), None)
    new_versions = cast(ChannelVersions, dict.fromkeys(changed | whole, version))
    checkpoint = create_checkpoint(
        {**saved.checkpoint, "channel_versions": versions | new_versions},
        channels,
        step_of(saved),
        updated_channels=set(),
        channels_to_snapshot=whole,
    )
    about = cast(CheckpointMetadata, {"source": "update", "step": step_of(saved), "parents": {}, **metadata})
    await steps.saver.aput(saved.config, checkpoint, about, new_versions)
    steps.forget()
