"""The code of one graph, as the analysis of an `interrupt()` call needs it."""

import ast
import inspect
import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from types import CodeType, FrameType
from typing import Any, get_type_hints

from langgraph.graph import StateGraph

from ....approvals.answer_settings import apply_overrides
from ....approvals.errors import SetupError
from ....approvals.question import Pause, ResumeValues
from ..plain import digest
from ..settings import AgentSettings
from ..shape import NodePath, Shape
from .card_inference import Payload, infer_resume_values
from .result_uses import GraphCode, find_uses
from .source import CallSite, Scope, get_entry_points
from .state_readers import StateReaders
from .uses import Use

type Stack = Sequence[CallSite | None]
"""The calls that lead to an `interrupt()`, innermost first. None stands for one without source code."""

_FRAMEWORK_PACKAGES = frozenset(
    ["asyncio", "concurrent", "langchain", "langchain_core", "langgraph", "threading"]
)


class UnreadablePauseError(SetupError):
    def __init__(self, name: str, location: str, heading: str) -> None:
        key = name if name.isidentifier() and name.isascii() else json.dumps(name)
        super().__init__(
            f"Cannot tell which value the interrupt() in {name!r} ({location}) expects. "
            "Add these lines to sayso.toml, with the values that its code reads:",
            [
                f"[{heading}.interrupts.{key}]",
                "approve = true",
                "reject = false",
                '# For a typed answer, in place of those two: reply = "{text}"',
            ],
        )


class PauseReader:
    """Chooses the resume values of hand-written pauses: from the settings, else from the code."""

    def __init__(self, shape: Shape, settings: AgentSettings, heading: str) -> None:
        """`heading` is that of the agent's table in sayso.toml."""
        self._shape, self._settings, self.heading = shape, settings, heading
        self._readers = StateReaders(shape)

    def read(self, pause: Pause, stack: Stack, path: NodePath) -> ResumeValues:
        """Raises `UnreadablePauseError`."""
        sites = [site for site in stack if site]
        is_complete = bool(sites) and len(sites) == len(stack)
        uses = (
            find_uses(sites, self._build_context(sites[-1].scope, pause, path))
            if is_complete
            else [Use("opaque")]
        )
        expression = find_payload_expression(sites) if is_complete else None
        payload = Payload(pause.value, pause.tool_args, get_dict_entries(expression and expression[1]) or {})
        tables = {
            f"[{self.heading}.interrupts.{name}]": self._settings.interrupts[name]
            for name in pause.enclosing_names
            if name in self._settings.interrupts
        } | {f"[{self.heading}.answers]": self._settings.answers}
        if values := apply_overrides(infer_resume_values(uses, payload), tables):
            return values
        raise UnreadablePauseError(pause.node, get_location(stack), self.heading)

    def get_volatile_keys(self, pause: Pause) -> set[str]:
        tables = (self._settings.interrupts.get(name) for name in pause.enclosing_names)
        return {key for table in (*tables, self._settings.answers) if table for key in table.volatile}

    def _build_context(self, outermost: Scope, pause: Pause, path: NodePath) -> GraphCode:
        shape, code = self._shape, outermost.code
        is_tool = (
            code in self._tool_codes
            or code.co_name in ("_run", "_arun")
            or (pause.node not in path and code.co_name == pause.node)
        )
        tasks = [
            task
            for task in shape.functions.values()
            if code in (_get_code(task.func), _get_code(inspect.unwrap(task.func)))
        ]
        is_entrypoint = (
            len(path) == 1 and not tasks and not isinstance(getattr(shape.root, "builder", None), StateGraph)
        )
        graphs = shape.graphs_at(path) if path else []
        return GraphCode(
            is_own=shape.is_own_function,
            state_types={
                key: hint
                for graph in (*shape.graphs, *graphs)
                for key, hint in _get_state_types(graph).items()
            },
            find_readers=lambda key: self._readers.find_downstream(path, key),
            functions=self._readers.all,
            callers=[site for task in tasks for site in self._find_calls(task)],
            returns_data=is_tool or is_entrypoint,
            has_known_state=bool(graphs),
        )

    @cached_property
    def _tool_codes(self) -> set[CodeType | None]:
        return {
            _get_code(function) for tool in self._shape.tools.values() for function in get_entry_points(tool)
        }

    def _find_calls(self, function: object) -> Iterator[CallSite]:
        for scope in (reader.scope for reader in self._readers.all):
            for node in ast.walk(scope.node):
                if isinstance(node, ast.Call) and scope.resolve(node.func) is function:
                    yield CallSite(scope, node)


def capture_stack(frame: FrameType | None) -> Stack:
    """From the caller of `interrupt()` up to the node, tool or task. Sayso's helpers are left out."""
    stack: list[CallSite | None] = []
    while (
        frame
        and (module := frame.f_globals.get("__name__") or "").partition(".")[0] not in _FRAMEWORK_PACKAGES
    ):
        if module.startswith(("sayso.bots", "uvloop")):
            break
        if not module.startswith("sayso.approvals"):
            site = CallSite.from_frame(frame)
            # A generator expression has a frame of its own, within the function that it is written in.
            if not (
                site
                and stack
                and stack[-1]
                and stack[-1].scope.code.co_name == "<genexpr>"
                and stack[-1].scope.node is site.scope.node
            ):
                stack.append(site)
        frame = frame.f_back
    return stack


def identify_stack(stack: Stack) -> str:
    """The same for the same calls, wherever in their files they move."""

    def identify(site: CallSite) -> tuple[str, int]:
        text = ast.unparse(site.node)
        calls = (node for node in ast.walk(site.scope.node) if type(node) is type(site.node))
        return text, [node for node in calls if ast.unparse(node) == text].index(site.node)

    return digest([site and identify(site) for site in stack])


def is_in_loop(stack: Stack) -> bool:
    """True also if that cannot be told."""
    return any(site is None or site.is_in_loop for site in stack)


def get_location(stack: Stack) -> str:
    site = stack[0] if stack else None
    return f"{site.scope.code.co_filename}:{site.node.lineno}" if site else "no source code"


def find_payload_expression(
    stack: Sequence[CallSite], index: int = 0, name: str = "value"
) -> tuple[Scope, ast.expr] | None:
    """An argument of the innermost call, followed through local variables and the parameters of helpers."""
    argument = stack[0].get_argument(index, name)
    if argument is None:
        return None
    scope = stack[0].scope
    expression = scope.find_definition(argument)
    if isinstance(expression, ast.Name) and expression.id in scope.parameters and stack[1:]:
        return find_payload_expression(stack[1:], scope.parameters.index(expression.id), expression.id)
    return scope, expression


def get_dict_entries(expression: ast.expr | None) -> dict[str, ast.expr] | None:
    """None unless `expression` is a dict display whose keys are all string literals."""
    if not isinstance(expression, ast.Dict):
        return None
    keys = [
        key.value for key in expression.keys if isinstance(key, ast.Constant) and isinstance(key.value, str)
    ]
    return dict(zip(keys, expression.values, strict=True)) if len(keys) == len(expression.keys) else None


def _get_code(function: object) -> CodeType | None:
    return getattr(function, "__code__", None)


def _get_state_types(graph: object) -> dict[str, Any]:
    builder = getattr(graph, "builder", None)
    if not isinstance(builder, StateGraph):
        return {}
    hints = {
        key: hint
        for schema in builder.schemas
        if isinstance(schema, type)
        for key, hint in get_type_hints(schema).items()
    }
    return {key: hints.get(key, Any) for key in builder.channels}
