"""What is running in one run of a graph, at every depth, as LangChain's callbacks tell it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import ChatGenerationChunk, LLMResult
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.types import Interrupt

from ...approvals.question import Json
from .internals import StreamMessagesHandler
from .ledger import Spot, Spots
from .replay.model_calls import REPLAYED

ONE_CALL = "sayso_tool_call"
"""The name of the task that each of a ToolNode's parallel calls gets."""


@dataclass(eq=False)
class Task:
    spot: Spot
    path: tuple[str, ...]
    parent: Task | None
    within: ToolRun | None
    is_function: bool
    """Whether it is a `@task`, as opposed to a node."""
    tools: list[ToolRun] = field(default_factory=list)
    started: set[str] = field(default_factory=set)
    """The names of the tools and tasks that started within it, at any depth."""
    tool_call: tuple[str, Json] | None = None
    """The name and arguments of its call, if it is one call of a ToolNode."""
    paused_within: bool = False
    error: BaseException | None = None

    @property
    def is_tool_call(self) -> bool:
        return self.tool_call is not None

    @property
    def lineage(self) -> list[Task]:
        return [self, *self.parent.lineage] if self.parent else [self]

    @property
    def spots(self) -> Spots:
        return tuple(task.spot for task in self.lineage)


@dataclass(eq=False)
class ToolRun:
    name: str
    args: Json
    call_id: str | None
    task: Task
    running: bool = True
    overlaps: bool = False
    """Whether another tool of the same task ran at the same time."""
    output: Any = None
    error: BaseException | None = None


@dataclass(frozen=True)
class Place:
    task: Task | None = None
    tool: ToolRun | None = None
    """The innermost tool, which an outer task may have started."""


class Listener(Protocol):
    def task_ended(self, task: Task, output: Any) -> None: ...
    def tool_started(self, tool: ToolRun, is_outermost: bool) -> None: ...
    def model_started(self, run: UUID, place: Place, tags: list[str], request: Json) -> None: ...
    def model_wrote(self, run: UUID, text: str) -> None: ...
    def model_ended(self, run: UUID, tokens: int) -> None: ...


class Trace(BaseCallbackHandler):
    run_inline = True

    def __init__(self, listener: Listener, on_change: Callable[[], None]) -> None:
        self._listener = listener
        self._on_change = on_change
        self._root: UUID | None = None
        self.places: dict[UUID | None, Place] = {None: Place()}
        self.tasks: dict[str, Task] = {}
        """By namespace, ended ones too."""
        self.running: dict[UUID, Task] = {}
        self._live: set[str] = set()
        self.tools: dict[UUID, ToolRun] = {}
        self.models: dict[UUID, Task | None] = {}
        self.interrupts: dict[str, tuple[Interrupt, Task, ToolRun | None]] = {}
        """By id, with the task and the tool that raised each."""
        self.at_breakpoints: list[Task] = []
        """Tasks whose subgraph stopped at a static breakpoint."""
        self.state: Any = None

    @property
    def waits_only_for_models(self) -> bool:
        tasks = list(self.running.values())
        waiting = {*list(self.models.values()), *(task.parent for task in tasks)}
        return bool(self.models) and all(task in waiting for task in tasks)

    def on_chain_start(
        self,
        serialized: Any,
        inputs: Any,
        *,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        metadata: Json | None = None,
        **kwargs: Any,
    ) -> None:
        if run_id in self.places:
            return
        self._root = self._root or run_id
        place = self.places.get(parent_run_id) or Place()
        # Whatever runs within a task inherits its namespace, so the first to have one is the task.
        if (
            metadata
            and (namespace := metadata.get("langgraph_checkpoint_ns"))
            and namespace not in self._live
        ):
            task = _task(namespace, metadata, place)
            task.error = earlier.error if (earlier := self.tasks.get(namespace)) else None
            self.tasks[namespace] = self.running[run_id] = task
            self._live.add(namespace)
            _note_start(task.path[-1], task.parent)
            place = Place(task, place.tool)
        self.places[run_id] = place

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if run_id == self._root:
            self.state = outputs
        elif task := self._leave(run_id):
            task.error = None
            self._listener.task_ended(task, outputs)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if not (task := self._leave(run_id)):
            return
        task.error = error
        if isinstance(error, GraphInterrupt):
            self._note_interrupts(error, task, None)
            if not error.args[0] and not task.paused_within:
                self.at_breakpoints.append(task)
            self._note_pause(task)

    def hold(self, run_id: UUID, task: Task) -> None:
        """A task or a tool is kept from starting, which no callback reports."""
        self._leave(run_id)
        if tool := self.tools.pop(run_id, None):
            tool.running, tool.error = False, GraphBubbleUp()
            self._on_change()
        self._note_pause(task)

    def on_tool_start(
        self,
        serialized: Json,
        input_str: str,
        *,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        inputs: Json | None = None,
        **kwargs: Any,
    ) -> None:
        place = self.places.get(parent_run_id) or Place()
        if place.task is None or run_id in self.places:
            return
        args = {"input": input_str} if inputs is None else inputs
        tool = ToolRun(serialized["name"], args, kwargs.get("tool_call_id"), place.task)
        if place.tool is None or place.tool.task is not place.task:
            for other in place.task.tools:
                if other.running:
                    other.overlaps = tool.overlaps = True
            place.task.tools.append(tool)
        self.tools[run_id] = tool
        _note_start(tool.name, place.task)
        self.places[run_id] = Place(place.task, tool)
        self._listener.tool_started(tool, place.tool is None)

    def on_tool_end(self, output: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if tool := self.tools.pop(run_id, None):
            tool.running, tool.output = False, output
            self._on_change()

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if tool := self.tools.get(run_id):
            tool.error = error
            if isinstance(error, GraphInterrupt):
                self._note_interrupts(error, tool.task, tool)
        self.on_tool_end(None, run_id=run_id)

    def on_chat_model_start(
        self,
        serialized: Any,
        messages: Any,
        *,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        tags: list[str] | None = None,
        **kwargs: Any,
    ) -> None:
        place = self.places.get(parent_run_id) or Place()
        self.models[run_id] = place.task
        request = (kwargs.get("invocation_params") or {}) | (kwargs.get("options") or {})
        self._listener.model_started(run_id, place, tags or [], request)
        self._on_change()

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, run_id: UUID, **kwargs: Any) -> None:
        if isinstance(chunk, ChatGenerationChunk) and (text := chunk.message.text):
            self._listener.model_wrote(run_id, text)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        self.models.pop(run_id, None)
        generations = (each for choices in response.generations for each in choices[:1])
        messages = (
            getattr(each, "message", None)
            for each in generations
            if REPLAYED not in (each.generation_info or {})
        )
        usages = (getattr(message, "usage_metadata", None) or {} for message in messages)
        self._listener.model_ended(run_id, sum(usage.get("total_tokens", 0) for usage in usages))

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        self.models.pop(run_id, None)
        self._listener.model_ended(run_id, 0)

    def _leave(self, run_id: UUID) -> Task | None:
        if task := self.running.pop(run_id, None):
            self._live.discard(task.spot.task)
            self._on_change()
        return task

    def _note_interrupts(self, error: GraphInterrupt, task: Task, tool: ToolRun | None) -> None:
        for each in error.args[0]:
            self.interrupts.setdefault(each.id, (each, task, tool))

    def _note_pause(self, task: Task) -> None:
        for each in task.lineage:
            each.paused_within = True


class StreamingTrace(Trace, StreamMessagesHandler):  # pyright: ignore[reportIncompatibleMethodOverride]
    """Makes models stream as `stream_mode="messages"` does, without its queue or its scans of the state."""

    subgraphs = True


def _note_start(name: str, within: Task | None) -> None:
    for task in within.lineage if within else ():
        task.started.add(name)


def _task(namespace: str, metadata: Json, place: Place) -> Task:
    parent = place.task
    is_function = metadata["langgraph_path"][-1] is True
    graph = parent.spot.graph if is_function and parent else namespace.rpartition("|")[0]
    node = metadata["langgraph_node"]
    path = (*(parent.path if parent else ()), *([] if node == ONE_CALL else [node]))
    return Task(Spot(graph, metadata["langgraph_step"], namespace), path, parent, place.tool, is_function)
