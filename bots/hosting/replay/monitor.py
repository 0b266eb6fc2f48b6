"""Reports the calls and assignments of watched functions, and each `interrupt()`, through `sys.monitoring`.

Unlike `sys.settrace`, it reaches every thread, and it costs nothing in functions that are not watched.
"""

import ast
import sys
from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from types import CodeType, FrameType, FunctionType, MethodType
from typing import Any, Protocol

from langgraph.types import interrupt

from ....approvals.errors import SetupError
from ..analysis.source import FUNCTION_NODES, SourceFile, get_span, load_source_file
from ..plain import digest
from .effects import CallKind, classify_call

_UNRESERVED_TOOL_IDS = (3, 4)
_EVENTS = sys.monitoring.events


@dataclass(frozen=True)
class Operation:
    """A call or an assignment in a watched function."""

    key: str
    """Identifies it by its source text, so that moving it changes nothing."""
    location: str
    code: CodeType
    node: ast.AST | None
    has_local_receiver: bool = False
    is_in_fallback: bool = False
    """Whether it is in an `except` block that does not end by raising."""


class Listener(Protocol):
    def on_operation(
        self, operation: Operation, frame: FrameType, *, has_effect: bool, is_recorded: bool
    ) -> None:
        """Called before the operation, which it prevents by raising."""

    def on_interrupt(self, frame: FrameType) -> None:
        """`frame` is that of `interrupt()`, before its first statement."""


listener: ContextVar[Listener | None] = ContextVar("sayso_monitor_listener", default=None)


@dataclass
class _WatchedCode:
    code: CodeType
    file: SourceFile
    can_pause: bool
    calls: dict[int, Operation] = field(default_factory=dict)
    """By bytecode offset."""
    assignments: dict[int, Operation | None] = field(default_factory=dict)
    """By line number."""


_watched: dict[int, _WatchedCode] = {}
"""By `id` of the code object, whose hash is slow to compute."""


def watch_functions(functions: Iterable[FunctionType], *, can_pause: bool) -> None:
    """Operations are recorded for replay only in functions that `can_pause`."""
    tool_id = _register_tool()
    codes = [function.__code__ for function in functions]
    for code in codes:
        codes += (constant for constant in code.co_consts if isinstance(constant, CodeType))
        if id(code) not in _watched:
            _watched[id(code)] = _WatchedCode(code, load_source_file(code), can_pause)
            sys.monitoring.set_local_events(tool_id, code, _EVENTS.CALL | _EVENTS.LINE)
        _watched[id(code)].can_pause |= can_pause


def is_recorded(code: CodeType) -> bool:
    return id(code) in _watched and _watched[id(code)].can_pause


@cache
def _register_tool() -> int:
    tool_id = next((each for each in _UNRESERVED_TOOL_IDS if sys.monitoring.get_tool(each) is None), None)
    if tool_id is None:
        names = " and ".join(str(sys.monitoring.get_tool(each)) for each in _UNRESERVED_TOOL_IDS)
        raise SetupError(
            f"Sayso needs sys.monitoring tool id 3 or 4, which {names} hold. Disable one of them."
        )
    sys.monitoring.use_tool_id(tool_id, "sayso")
    sys.monitoring.register_callback(tool_id, _EVENTS.CALL, _on_call)
    sys.monitoring.register_callback(tool_id, _EVENTS.LINE, _on_line)
    sys.monitoring.register_callback(tool_id, _EVENTS.PY_START, _on_interrupt)
    sys.monitoring.set_local_events(tool_id, interrupt.__code__, _EVENTS.PY_START)
    return tool_id


def _on_interrupt(code: CodeType, offset: int) -> None:
    if current := listener.get():
        current.on_interrupt(sys._getframe(1))


def _on_call(code: CodeType, offset: int, callee: Any, first_argument: Any) -> None:
    if (current := listener.get()) is None:
        return
    watched = _watched[id(code)]
    if (operation := watched.calls.get(offset)) is None:
        node = watched.file.find_call(get_span(code, offset))
        operation = watched.calls[offset] = _build_operation(watched, node, offset)
    kind = classify_call(
        callee, first_argument, has_local_receiver=operation.has_local_receiver, is_watched=_is_watched
    )
    if kind is not CallKind.PURE:
        counts = watched.can_pause and not (
            isinstance(callee, FunctionType | MethodType) and is_recorded(callee.__code__)
        )
        current.on_operation(
            operation, sys._getframe(1), has_effect=kind is CallKind.EFFECT, is_recorded=counts
        )


def _on_line(code: CodeType, line_number: int) -> object:
    watched = _watched[id(code)]
    if line_number not in watched.assignments:
        node = watched.file.assignments.get(line_number)
        is_external = node and not all(_is_local_target(watched, target) for target in _get_targets(node))
        watched.assignments[line_number] = _build_operation(watched, node, 0) if is_external else None
    if (operation := watched.assignments[line_number]) is None:
        return sys.monitoring.DISABLE
    if current := listener.get():
        current.on_operation(operation, sys._getframe(1), has_effect=True, is_recorded=watched.can_pause)
    return None


def _is_watched(function: FunctionType) -> bool:
    return id(function.__code__) in _watched


def _build_operation(watched: _WatchedCode, node: ast.stmt | ast.expr | None, offset: int) -> Operation:
    code = watched.code
    if node is None:
        return Operation(digest(code.co_qualname, offset), code.co_qualname, code, None)
    handlers = (each for each in watched.file.iter_ancestors(node) if isinstance(each, ast.ExceptHandler))
    return Operation(
        key=digest(ast.unparse(node)),
        location=f"{code.co_filename}:{node.lineno}",
        code=code,
        node=node,
        has_local_receiver=isinstance(node, ast.Call) and _is_local_object(watched, node.func),
        is_in_fallback=any(not isinstance(handler.body[-1], ast.Raise) for handler in handlers),
    )


def _get_targets(node: ast.stmt) -> list[ast.expr]:
    return getattr(node, "targets", None) or [getattr(node, "target")]  # noqa: B009


def _is_local_target(watched: _WatchedCode, target: ast.expr) -> bool:
    if isinstance(target, ast.Name):
        return target.id in (*watched.code.co_varnames, *watched.code.co_cellvars)
    return _is_local_object(watched, target)


def _is_local_object(watched: _WatchedCode, node: ast.expr, depth: int = 3) -> bool:
    """Whether `node` is reached from the state, or from an object that this call of the function made."""
    code, file = watched.code, watched.file
    while isinstance(node, ast.Attribute | ast.Subscript) or (
        isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)
    ):
        node = node.func if isinstance(node, ast.Call) else node.value
    if not isinstance(node, ast.Name):
        return True
    function = next((each for each in file.iter_ancestors(node) if isinstance(each, FUNCTION_NODES)), None)
    if function is None or node.id not in (*code.co_varnames, *code.co_cellvars):
        return False
    if any(isinstance(each, ast.arg) and each.arg == node.id for each in ast.walk(function.args)):
        return node.id == "state" or (node.id == "self" and code.co_name == "__init__")
    stores = (each for each in ast.walk(function) if isinstance(each, ast.Name) and each.id == node.id)
    parents = (file.parents[each] for each in stores if isinstance(each.ctx, ast.Store))
    sources = (getattr(each, "value", None) or getattr(each, "iter", None) for each in parents)
    return depth == 0 or all(
        _is_fresh(source) or _is_local_object(watched, source, depth - 1) for source in sources if source
    )


def _is_fresh(node: ast.expr) -> bool:
    """A call makes a new object, unless it only looks one up."""
    return isinstance(node, ast.Call) and getattr(node.func, "attr", "") not in (
        "get",
        "setdefault",
        "values",
        "items",
    )
