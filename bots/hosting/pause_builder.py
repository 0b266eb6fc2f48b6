"""An `interrupt()` call as a `Pause`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...approvals.pauses import is_hand_written
from ...approvals.question import Pause
from .analysis.graph_code import Stack
from .ledger import Gate
from .plain import plain
from .scene import Scene
from .trace import Task, ToolRun


def build_pause(
    scene: Scene, pause_id: str, payload: Any, schema: Any, task: Task, tool: ToolRun | None, stack: Stack
) -> Pause:
    """Raises `UnreadablePauseError`."""
    shape, value = scene.shape, plain(payload)
    gate, node = classify_gate(value, task, tool), tool.name if tool else task.path[-1]
    schemas = {
        name: shape.get_tool_schema(name)
        for name in sorted({*_iter_strings(value), node} & shape.tools.keys())
    }
    pause = Pause(
        id=pause_id,
        node=node,
        value=value,
        schema=plain(schema),
        tool_schemas={name: each for name, each in schemas.items() if each},
        version=shape.version(gate, task.path, node) or "",
        enclosing_names=get_enclosing_names(scene, task, tool),
    )
    if not is_hand_written(pause):
        return pause
    # Middleware around a call asks before the tool has started.
    name, args = (tool.name, tool.args) if tool else task.tool_call or ("", {})
    args = shape.fill_tool_defaults(name, plain(args))
    pause = replace(
        pause,
        tool_args={
            key: each for key, each in args.items() if not isinstance(value, dict) or key not in value
        },
    )
    return replace(pause, resume_values=scene.pause_reader.read(pause, stack, task.path))


def classify_gate(value: Any, task: Task, tool: ToolRun | None) -> Gate:
    if tool:
        return "tool"
    if task.is_tool_call:
        return "call"
    is_batch = (
        isinstance(value, dict) and "action_requests" in value and task.path[-1].endswith(".after_model")
    )
    return "batch" if is_batch else "node"


def get_enclosing_names(scene: Scene, task: Task, tool: ToolRun | None) -> tuple[str, ...]:
    """Innermost first."""
    names = [tool.name] if tool else []
    for each in task.lineage:
        names += [each.tool_call[0]] if each.tool_call else []
        names += [each.path[-1]] if not scene.shape.is_library_node(each.path) else []
        names += [each.within.name] if each.within else []
    return tuple(dict.fromkeys(names))


def _iter_strings(value: Any, depth: int = 3) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif depth and isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _iter_strings(item, depth - 1)
