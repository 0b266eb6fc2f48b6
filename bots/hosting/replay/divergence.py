"""Until a task has read a rejection or an edit, it may repeat only what it did before it asked.

LangGraph runs a paused task again from its top, and nothing makes it reach the same `interrupt()`.
"""

import ast
import traceback
from collections.abc import Iterator
from decimal import Decimal
from itertools import pairwise
from types import CodeType, FrameType

from ..analysis.source import Scope, get_end_position
from ..ledger import Answer, Ledger, Waiting
from ..plain import digest
from ..shape import Shape
from ..trace import Task
from .loop_items import is_at_item
from .monitor import Operation, is_recorded

_BRANCH_FIELDS = ("body", "orelse", "handlers", "cases")


class DivergedReplayError(RuntimeError):
    def __init__(self, waiting: Waiting, location: str = "") -> None:
        step = f"was stopped at {location}" if location else "went on"
        super().__init__(
            f"{waiting.pause.node!r} {step} without reaching the interrupt() that people had answered. "
            "Decide whether to ask in a @task or an earlier node, so that the decision is saved."
        )


class DivergenceCheck:
    def __init__(self, shape: Shape, ledger: Ledger) -> None:
        self._shape, self._ledger = shape, ledger
        self._confirmed: set[tuple[str, CodeType]] = set()
        self._unread = [
            answer
            for answer in ledger.answers
            if answer.state == "given" and not answer.is_spent and answer.waiting.gate in ("node", "tool")
        ]

    def mark_read(self, answer: Answer) -> None:
        self._unread = [each for each in self._unread if each is not answer]

    def check_operation(
        self, task: Task, operation: Operation, count: int, frame: FrameType
    ) -> Answer | None:
        """`count` includes this occurrence. Returns an unread approval that `operation` may be acting on."""
        passed = [
            answer for answer in self._unread if self._is_new(answer.waiting, task, operation, count, frame)
        ]
        for answer in passed:
            if answer.refuses:
                raise DivergedReplayError(answer.waiting, operation.location)
        return next((answer for answer in passed if answer.approval), None)

    def check_variables(self, approval: Answer, frame: FrameType) -> None:
        """A task that may be passing its approved `interrupt()` must hold the values that were shown."""
        waiting, code = approval.waiting, frame.f_code
        shown = waiting.shown_variables.get(code.co_qualname, {})
        if (waiting.pause.id, code) in self._confirmed or not all(name in frame.f_locals for name in shown):
            return
        if any(digest(frame.f_locals[name]) != value for name, value in shown.items()):
            raise DivergedReplayError(waiting, f"{code.co_filename}:{frame.f_lineno}")
        # From here on the task may go on to other items.
        self._confirmed.add((waiting.pause.id, code))

    def check_start(self, name: str, parent: Task | None) -> None:
        """Of a tool or a task, which code that is not watched can start too."""
        spots = parent.spots if parent else ()
        for waiting in (answer.waiting for answer in self._unread if answer.refuses):
            if waiting.spots[0] in spots and name not in waiting.started:
                raise DivergedReplayError(waiting, repr(name))

    def check_end(self, task: Task) -> None:
        # A tool that failed before it could ask has done nothing in place of asking.
        for waiting in (answer.waiting for answer in self._unread if answer.refuses):
            if waiting.task == task.spot.task and not any(tool.error for tool in task.tools):
                raise DivergedReplayError(waiting)

    def _is_new(
        self, waiting: Waiting, task: Task, operation: Operation, count: int, frame: FrameType
    ) -> bool:
        if task.spot not in waiting.spots:
            return False
        item = waiting.earlier_item_operations.get(operation.key)
        if item and is_at_item(frame.f_locals, item):
            return True
        record = self._ledger.records.get(task.spot.task)
        allowed = (
            waiting.operation_counts if waiting.task == task.spot.task else record and record.operation_counts
        )
        if allowed is None:
            return not self._always_precedes_pause(operation)
        return count > allowed.get(operation.key, 0)

    def _always_precedes_pause(self, operation: Operation) -> bool:
        """Stands in for the record, which pauses stored in format 1 do not have."""
        function = next((each for each in self._shape.own_functions if each.__code__ is operation.code), None)
        if operation.node is None or (scope := Scope.from_function(function)) is None:
            return False
        calls = (node for node in ast.walk(scope.node) if isinstance(node, ast.Call))
        pauses = [call for call in calls if self._can_pause(scope, call.func)]
        first = min(pauses, key=get_end_position, default=None)
        return (
            first is not None
            and get_end_position(operation.node) <= get_end_position(first)
            and _get_branches(scope, operation.node) <= _get_branches(scope, first)
        )

    def _can_pause(self, scope: Scope, callee: ast.expr) -> bool:
        target = scope.resolve(callee)
        targets = (target, getattr(target, "__func__", None), scope.resolve(getattr(callee, "value", callee)))
        return any(
            id(each) in self._shape.pausing_ids for each in targets if each is not scope.values.get("self")
        )


def find_shown_variables(frame: FrameType) -> dict[str, dict[str, str]]:
    """`Waiting.shown_variables`, from the frame of `interrupt()`."""
    shown = {id(leaf) for leaf in _iter_scalars(frame.f_locals["value"])}
    callers = (caller for caller, _ in traceback.walk_stack(frame.f_back) if is_recorded(caller.f_code))
    return {
        caller.f_code.co_qualname: {
            name: digest(value) for name, value in caller.f_locals.items() if id(value) in shown
        }
        for caller in callers
    }


def _iter_scalars(value: object) -> Iterator[object]:
    if isinstance(value, dict | list | tuple):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _iter_scalars(child)
    elif isinstance(value, str | int | float | Decimal) and not isinstance(value, bool):
        yield value


def _get_branches(scope: Scope, node: ast.AST) -> set[tuple[ast.AST, str]]:
    """The conditional blocks that `node` is in."""
    chain = [node, *scope.iter_ancestors(node)]
    return {
        (parent, name)
        for child, parent in pairwise(chain)
        for name in _BRANCH_FIELDS
        if (block := getattr(parent, name, None)) is child or (isinstance(block, list) and child in block)
        if name != "body" or not isinstance(parent, ast.With | ast.AsyncWith | ast.Try)
    }
