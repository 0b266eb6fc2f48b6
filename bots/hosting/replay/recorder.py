"""What each task of a run has done, which is kept for the tasks that pause."""

import time
from collections import Counter
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.errors import GraphInterrupt

from ..analysis.graph_code import Stack, capture_stack, is_in_loop
from ..ledger import Answer, TaskRecord
from ..scene import Scene
from ..trace import Task, ToolRun, Trace
from .divergence import find_shown_variables
from .loop_items import Item, find_earlier_operations
from .model_calls import ModelCallLog
from .payload_changes import Interval


@dataclass(frozen=True)
class InterruptCall:
    """A task at the moment of an `interrupt()` call."""

    index: int
    """Among the task's calls of `interrupt()`."""
    stack: Stack
    operation_counts: dict[str, int]
    clocks: tuple[Interval, ...]
    shown_variables: dict[str, dict[str, str]]
    earlier_item_operations: dict[str, Item]


@dataclass
class TaskActivity:
    model_calls: ModelCallLog
    operation_counts: Counter[str] = field(default_factory=Counter)
    last_locals: dict[str, tuple[CodeType, dict[str, Any]]] = field(default_factory=dict)
    """By operation, its function and that function's variables when it last ran."""
    interrupt_counts: Counter[object] = field(default_factory=Counter)
    last_interrupt: InterruptCall | None = None
    approval: Answer | None = None
    """The last approval that it has received. What it does from then on is the approved action."""
    is_action: bool = True
    """False if an earlier step has already acted on `approval`."""
    has_effect: bool = False
    """Since it received an approval."""
    finished_tools: frozenset[ToolRun] = frozenset()
    """Those that had finished when it received `approval`."""
    acted_on: list[Answer] = field(default_factory=list)

    def note_effect(self) -> None:
        if self.approval:
            self.has_effect = self.approval.has_acted = True
            if self.is_action and not any(each is self.approval for each in self.acted_on):
                self.acted_on.append(self.approval)


class Recorder:
    def __init__(self, scene: Scene, trace: Trace) -> None:
        self._scene, self._trace = scene, trace
        self._activities: dict[Task, TaskActivity] = {}
        self._started_at = time.time()

    def get_current_task(self) -> Task | None:
        metadata = (var_child_runnable_config.get() or {}).get("metadata") or {}
        return self._trace.tasks.get(metadata.get("langgraph_checkpoint_ns", ""))

    def get_activity(self, task: Task) -> TaskActivity:
        if (activity := self._activities.get(task)) is None:
            record = self._scene.ledger.records.get(task.spot.task)
            new = TaskActivity(ModelCallLog(record.model_calls if record else ()))
            activity = self._activities.setdefault(task, new)
        return activity

    def note_interrupt(self, task: Task, counter: object, frame: FrameType) -> InterruptCall:
        """`counter` is LangGraph's count of the task's `interrupt()` calls, which cannot be read."""
        activity, turn_time = self.get_activity(task), self._scene.turn.speaker.now.timestamp()
        index = activity.interrupt_counts[counter]
        activity.interrupt_counts[counter] += 1
        clocks = ((self._started_at, time.time()), (turn_time, turn_time))
        stack = capture_stack(frame.f_back)
        # In a loop, other values than the shown ones may simply belong to the next item.
        variables, operations = (
            ({}, find_earlier_operations(frame, stack, activity.last_locals))
            if is_in_loop(stack)
            else (find_shown_variables(frame), {})
        )
        activity.last_interrupt = InterruptCall(
            index, stack, dict(activity.operation_counts), clocks, variables, operations
        )
        return activity.last_interrupt

    def note_answer(self, task: Task, answer: Answer) -> None:
        """`task` has received `answer`, and through it so have its callers."""
        answers = self._scene.ledger.answers
        for each in task.lineage:
            activity = self.get_activity(each)
            # A new call that came ahead of the question after all, such as a cache miss, was not its action.
            activity.acted_on = [other for other in activity.acted_on if other is not answer]
            if answer is next(a for a in reversed(answers) if each.spot in a.waiting.spots):
                activity.model_calls.unused.clear()
            # An approval in a `@task` that finished in an earlier turn is not read again.
            earlier = (
                a for a in reversed(answers) if a.is_spent and a.approval and each.spot in a.waiting.spots
            )
            if approval := answer if answer.approval else activity.approval or next(earlier, None):
                self.note_approval(each, approval)

    def note_approval(self, task: Task, approval: Answer, *, is_action: bool = True) -> None:
        activity = self.get_activity(task)
        self._note_finished_tools(task)
        activity.approval, activity.is_action = approval, is_action

    def save_paused_tasks(self) -> list[TaskRecord]:
        """Put their records in the ledger. Returns the records that gained a completed action."""
        ledger, with_new_actions = self._scene.ledger, []
        for task, activity in list(self._activities.items()):
            if not isinstance(task.error, GraphInterrupt) or self._trace.tasks[task.spot.task] is not task:
                continue
            self._note_finished_tools(task)
            earlier = ledger.records.get(task.spot.task)
            actions = dict(earlier.completed_actions) if earlier else {}
            new_actions = {
                answer.waiting.pause.id: (question.action, decision.args)
                for answer in activity.acted_on
                for question, decision in filter(None, [answer.approval])
                if not self._is_idempotent(task, question.action) and not question.idempotent
            }
            record = ledger.records[task.spot.task] = TaskRecord(
                task.spots,
                dict(activity.operation_counts),
                activity.model_calls.build_records(),
                actions | new_actions,
            )
            with_new_actions += [record] if new_actions.keys() - actions.keys() else []
        return with_new_actions

    def _note_finished_tools(self, task: Task) -> None:
        activity = self.get_activity(task)
        finished = frozenset(tool for tool in task.tools if not tool.running and not tool.error)
        if any(not self._scene.shape.is_idempotent(tool.name) for tool in finished - activity.finished_tools):
            activity.note_effect()
        activity.finished_tools = finished

    def _is_idempotent(self, task: Task, action: str) -> bool:
        names = (action, task.path[-1], *(tool.name for tool in task.tools if tool.error))
        return any(map(self._scene.shape.is_idempotent, names))
