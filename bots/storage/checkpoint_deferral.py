"""Which checkpoints and writes may wait in memory, because nothing with a side effect depends on them."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from langgraph.checkpoint.base import Checkpoint, CheckpointMetadata
from langgraph.constants import START

# How a StateGraph names its channels and tasks. Tests on real graphs hold LangGraph to these.
_SENDS = "__pregel_tasks"
_EDGE = "branch:to:"
_JOIN = "join:"
_NODE_TASK = "~__pregel_pull, "
_HANDLED_ERROR = "__error_source_node__"


def is_quiet(checkpoint: Checkpoint, effect_free: Collection[str]) -> bool:
    """Whether every node that could run next is free of effects."""
    return all(node in effect_free for node in _next_nodes(checkpoint))


def writes_may_wait(
    path: str, writes: Sequence[tuple[str, Any]], effect_free: Collection[str], on_quiet_checkpoint: bool
) -> bool:
    channels = [channel for channel, _value in writes]
    if not path:
        # The caller's own input. A `goto` in it starts a node without another checkpoint.
        return on_quiet_checkpoint and not any(name.startswith((_EDGE, _SENDS)) for name in channels)
    return path.removeprefix(_NODE_TASK) in effect_free and _HANDLED_ERROR not in channels


def replaces_parent(metadata: CheckpointMetadata) -> bool:
    """Whether this is a run's next step, and whole without its parent's writes."""
    return metadata.get("source") == "loop" and not metadata.get("counters_since_delta_snapshot")


def _next_nodes(checkpoint: Checkpoint) -> Iterator[str]:
    for channel, value in checkpoint["channel_values"].items():
        if channel == _SENDS:
            yield from (send.node for send in value)
        elif channel == START or channel.startswith(_EDGE) or (channel.startswith(_JOIN) and value):
            yield channel.rpartition(":")[2]
