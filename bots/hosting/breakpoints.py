"""Static breakpoints. LangGraph records nothing of them and passes them on any `invoke(None)`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any, Literal

from langchain_core.messages import AIMessage
from langgraph.channels import BinaryOperatorAggregate
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.constants import START
from langgraph.pregel import Pregel
from langgraph.types import Overwrite
from pydantic import PydanticUserError, TypeAdapter, create_model

from ...approvals.pauses import is_deeper, measure_json
from ...approvals.question import Json, Pause
from .internals import NULL_TASK_ID, TASKS
from .ledger import Ledger, Spot, Spots, Waiting
from .lookout import Stops
from .plain import as_message, digest, messages_in, plain
from .shape import NodePath, Shape, value_type
from .steps import ROOT, Steps, next_nodes, node_behind, step_of
from .trace import Task

Side = Literal["before", "after"]
UNSEEN = "unseen"
"""The version of a breakpoint in a subgraph that is built while the graph runs."""


@dataclass(frozen=True)
class PayloadLimits:
    max_bytes: int = 200_000
    max_depth: int = 32


@dataclass(frozen=True)
class Breakpoints:
    """Its methods block, since a callback asks them too."""

    shape: Shape
    steps: Steps
    editable: tuple[str, ...]
    turn: str
    limits: PayloadLimits

    def under(self, task: Task | None, ledger: Ledger, *, stopped: bool = False) -> list[Waiting]:
        """Those that the root, or a task's subgraph, stands at and that nobody has let it pass."""
        path, spots = (task.path, task.spots) if task else ((), ())
        passed = {_key(answer.waiting) for answer in ledger.answers if answer.state == "given"}
        found: list[Waiting] = []
        saved = None
        for saved in self._checkpoints(task):
            gates = self._gates(saved, lambda node, side: self.shape.breakpoints_at((*path, node), side))
            found += (self._waiting(saved, side, (*path, node), spots) for side, node in gates)
        found = [waiting for waiting in found if _key(waiting) not in passed]
        if stopped and saved and not found:
            nodes = next_nodes(saved.checkpoint) or ["__end__"]
            found = [self._waiting(saved, "before", (*path, node), spots, UNSEEN) for node in nodes]
        return found

    def would_pass(self, task: Task, stops: Stops, ledger: Ledger) -> bool:
        """Whether the task's subgraph stands at one of these with no answer, as it may after a crash."""
        answered = {answer.waiting.spots[0] for answer in ledger.answers if answer.state == "given"}
        latest = list(self._checkpoints(task))[-1:]
        return any(_spot(saved) not in answered and self._gates(saved, stops) for saved in latest)

    def edits(self, waiting: Waiting, edited: Json) -> list[tuple[str, Any]]:
        graph = next(iter(self.shape.graphs_at(waiting.path)), None)
        return [(key, _as_write(graph, key, value)) for key, value in edited.items()] if graph else []

    def _checkpoints(self, task: Task | None) -> Iterator[CheckpointTuple]:
        read = self.steps.saver.get_tuple
        root = read(self.steps.config())
        if root is None or task is None:
            yield from [root] if root and next_nodes(root.checkpoint) else []
            return
        namespace = task.spot.task
        # A subgraph with `checkpointer=True` keeps one history for all of a node's tasks.
        for base in (namespace, "|".join(part.partition(":")[0] for part in namespace.split("|"))):
            for call in count():
                saved = read(self.steps.config(f"{base}|{call}" if call else base))
                if saved is None:
                    break
                if saved.metadata.get("parents", {}).get(ROOT) == root.checkpoint["id"]:
                    yield saved

    def _gates(self, saved: CheckpointTuple, stops: Callable[[str, Side], bool]) -> list[tuple[Side, str]]:
        coming = next_nodes(saved.checkpoint)
        gates: list[tuple[Side, str]] = [("before", node) for node in coming if stops(node, "before")]
        if saved.parent_config and saved.metadata.get("source") == "loop":
            previous = self.steps.saver.get_tuple(saved.parent_config)
            ran = next_nodes(previous.checkpoint) if previous else []
            gates.extend(("after", node) for node in ran if stops(node, "after"))
        return gates

    def _waiting(
        self, saved: CheckpointTuple, side: Side, path: NodePath, spots: Spots, version: str = ""
    ) -> Waiting:
        spot = _spot(saved)
        shown = _shown(saved)
        for call in shown["tool_calls"] if isinstance(shown.get("tool_calls"), list) else ():
            if isinstance(call, dict) and call.keys() == {"name", "args"}:
                call["args"] = self.shape.fill_tool_defaults(call["name"], call["args"])
        graph = next(iter(self.shape.graphs_at(path)), None)
        schema = _schema(graph, self.editable) if graph else None
        pause_id = digest(self.turn, spot.graph, spot.step, side, path)
        omitted = self._find_oversized_keys(shown, schema)
        shown = {key: value for key, value in shown.items() if key not in omitted}
        names = tuple(reversed(path))
        pause = Pause(
            pause_id,
            path[-1],
            shown,
            schema,
            side,
            version=version,
            enclosing_names=names,
            omitted_keys=omitted,
        )
        return Waiting(pause, "breakpoint", (spot, *spots), path, is_last=not next_nodes(saved.checkpoint))

    def _find_oversized_keys(self, shown: Json, schema: Json | None) -> tuple[str, ...]:
        """The largest state keys, until the rest is within the limits. What is about to run always stays."""
        sizes = {key: measure_json({key: value}) + 2 for key, value in shown.items()}
        excess, omitted = sum(sizes.values()) + measure_json([{}, schema]) - self.limits.max_bytes, []
        for key in sorted(shown.keys() - {"tool_calls", *self.editable}, key=lambda key: (-sizes[key], key)):
            if excess > 0 or is_deeper({key: shown[key]}, self.limits.max_depth):
                omitted.append(key)
                excess -= sizes[key]
        return tuple(omitted)


def _spot(saved: CheckpointTuple) -> Spot:
    return Spot(saved.config.get("configurable", {})["checkpoint_ns"], step_of(saved))


def _key(waiting: Waiting) -> tuple[Spot, str | None, str]:
    return waiting.spots[0], waiting.pause.breakpoint, waiting.pause.node


def _shown(saved: CheckpointTuple) -> Json:
    values = dict(saved.checkpoint["channel_values"])
    for task, key, value in saved.pending_writes or ():
        if task == NULL_TASK_ID:
            values[key] = value.value if isinstance(value, Overwrite) else value
    shown = {
        key: value
        for key, value in values.items()
        if key not in ("messages", START) and not key.startswith("_") and not node_behind(key)
    }
    last = next(map(as_message, messages_in(values)[-1:]), None)
    if isinstance(last, AIMessage) and last.tool_calls:
        shown["tool_calls"] = [{"name": call["name"], "args": call["args"]} for call in last.tool_calls]
    elif sends := values.get(TASKS):
        shown["inputs"] = [send.arg for send in sends]
    elif last and last.text:
        shown["last_message"] = str(last.text)
    return plain(shown)


def _schema(graph: Pregel, editable: tuple[str, ...]) -> Json | None:
    fields: Json = {key: (_type_of(graph, key), ...) for key in editable if key in graph.channels}
    return create_model("State", **fields).model_json_schema() if fields else None


def _as_write(graph: Pregel, key: str, value: Any) -> Any:
    typed = TypeAdapter(_type_of(graph, key)).validate_python(value)
    return Overwrite(typed) if isinstance(graph.channels[key], BinaryOperatorAggregate) else typed


def _type_of(graph: Pregel, key: str) -> Any:
    kind = value_type(graph, key)
    try:
        TypeAdapter(kind).json_schema()
    except PydanticUserError:
        return Any
    return kind
