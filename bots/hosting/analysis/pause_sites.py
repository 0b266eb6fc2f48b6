"""The places where a graph can pause, as far as they can be found without running it."""

import ast
import inspect
from collections.abc import Iterator
from dataclasses import dataclass, replace
from types import MethodType
from typing import Any

from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware
from langchain_core.tools import BaseTool
from langgraph.constants import START
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel
from langgraph.types import interrupt
from pydantic import BaseModel

from ....approvals import background, helpers
from ....approvals.decision_words import split_words
from ....approvals.pauses import questions_of
from ....approvals.question import Json, Pause, Question, ResumeValues
from ....approvals.schemas import Shape as SchemaShape
from ..mapping import state_keys
from ..reach import Reach, module_of
from ..shape import NodePath, Shape, is_prebuilt_agent
from .graph_code import (
    PauseReader,
    UnreadablePauseError,
    find_payload_expression,
    get_dict_entries,
    get_location,
)
from .source import FUNCTION_NODES, UNRESOLVED, CallSite, Scope, get_entry_points

_HELPER_KINDS: dict[Any, Any] = {
    helpers.approve: "approval",
    helpers.ask: "text",
    helpers.choose: "choice",
    helpers.fill: "form",
    helpers.review_plan: "plan",
    helpers.hand_over: "handover",
}
_HELPER_ACTIONS = {"plan": "plan", "handover": "hand_over"}
_FORMAT_KEYS = frozenset(["action_request", "action_requests", "requests", "tool_call_id"])
_MIDDLEWARE_HOOKS = (
    "before_agent",
    "before_model",
    "wrap_model_call",
    "after_model",
    "wrap_tool_call",
    "after_agent",
)
_TOOL_CALL_WORDS = frozenset(["tool", "call", "calls", "args", "action"])
_UNKNOWN_VALUE = "…"


@dataclass(frozen=True)
class PauseSite:
    name: str
    """Of the tool or node."""
    origin: str
    """What raises the pause, or where."""
    question: Question
    """With placeholder values."""
    argument_names: frozenset[str] | None = None
    """None if they are known only at run time."""
    resume_values: ResumeValues | None = None
    is_card_known: bool = True
    error: UnreadablePauseError | None = None
    is_in_tool: bool = False

    @property
    def may_carry_tool_call(self) -> bool:
        """Whether it may ask about a call of any tool."""
        words = {word for name in self.argument_names or () for word in split_words(name)}
        is_open = self.argument_names is None or self.name == "tools" or bool(words & _TOOL_CALL_WORDS)
        return is_open and not self.is_in_tool and self.question.kind == "approval"


@dataclass(frozen=True)
class _Owner:
    """A node, a tool, a `@task` or a middleware."""

    name: str
    path: NodePath
    code: Any
    functions: list[Any]
    tool_args: Json

    def build_question(self, kind: Any = "approval", action: str = "") -> Question:
        names = dict.fromkeys((action or self.name, self.name, *reversed(self.path)))
        return Question(kind, action or self.name, aliases=tuple(names)[1:])


def find_pause_sites(shape: Shape, reader: PauseReader) -> list[PauseSite]:
    sites = [
        *(replace(site, is_in_tool=True) for site in _find_gated_tools(shape)),
        *_find_breakpoints(shape),
    ]
    for action in shape.reach.all(background.BackgroundAction):
        question, names = Question("approval", action.name), _get_schema_names(action.schema)
        sites.append(PauseSite(action.name, "BackgroundAction", question, names, is_in_tool=True))
    for owner in _find_owners(shape):
        if not Reach(owner.code, not_into=Pregel).can_pause():
            continue
        scopes = filter(None, map(Scope.from_function, filter(shape.is_own_function, owner.functions)))
        found = [
            _read_call(shape, reader, owner, stack)
            for scope in scopes
            for stack in _find_calls(shape, scope, ())
        ]
        is_listed = found or any(site.name == owner.name for site in sites)
        if not is_listed and _may_pause_elsewhere(shape, owner):
            origin = "a call that is known only at run time"
            found = [PauseSite(owner.name, origin, owner.build_question(), is_card_known=False)]
        sites += (replace(site, is_in_tool=isinstance(owner.code, BaseTool)) for site in found)
    return list(
        {
            (site.name, site.origin, site.question.action, repr(site.resume_values)): site for site in sites
        }.values()
    )


def _may_pause_elsewhere(shape: Shape, owner: _Owner) -> bool:
    """Whether `owner` may reach a call that `_find_calls` cannot follow. The built-in graphs make none,
    except in the tools that they mark."""
    if isinstance(owner.code, BaseTool) and shape.is_declared_to_pause(owner.name):
        return True
    return not owner.functions or not all(module_of(f).startswith("sayso.graphs") for f in owner.functions)


def _find_gated_tools(shape: Shape) -> Iterator[PauseSite]:
    gates = shape.reach.all(HumanInTheLoopMiddleware)
    for name, rule in (item for gate in gates for item in gate.interrupt_on.items()):
        kind = "text" if {"approve", "edit"}.isdisjoint(rule["allowed_decisions"]) else "approval"
        yield PauseSite(name, "HumanInTheLoopMiddleware", Question(kind, name), _get_tool_names(shape, name))
    if any(type(each).__name__ == "AutoModeMiddleware" for each in shape.reach.all(AgentMiddleware)):
        for name in shape.tools:
            yield PauseSite(
                name, "AutoModeMiddleware", Question("approval", name), _get_tool_names(shape, name)
            )
    for name, tool in shape.tools.items():
        if shape.is_declared_to_pause(name) and not shape.reach.can_pause(tool):
            yield PauseSite(
                name,
                "a tool that is declared to pause",
                Question("approval", name),
                _get_tool_names(shape, name),
            )


def _find_breakpoints(shape: Shape) -> Iterator[PauseSite]:
    for graph in shape.graphs:
        names = frozenset([*state_keys(graph), *graph.channels, "tool_calls", "inputs", "last_message"])
        for origin, nodes in (
            ("interrupt_before", graph.interrupt_before_nodes),
            ("interrupt_after", graph.interrupt_after_nodes),
        ):
            for node in graph.nodes.keys() - {START} if nodes == "*" else nodes:
                yield PauseSite(node, origin, Question("approval", node), names)


def _find_owners(shape: Shape) -> Iterator[_Owner]:
    for graph in shape.graphs:
        for name, node in graph.nodes.items():
            if not isinstance(node.bound, Pregel | ToolNode) and not is_prebuilt_agent(graph):
                yield _Owner(
                    name, (*shape.get_path(graph), name), node.bound, get_entry_points(node.bound), {}
                )
    for name, tool in shape.tools.items():
        tool_args = dict.fromkeys(_get_tool_names(shape, name) or (), _UNKNOWN_VALUE)
        yield _Owner(name, (), tool, get_entry_points(tool), tool_args)
    for name, task in shape.functions.items():
        yield _Owner(name, (name,), task, [task.func], {})
    for middleware in shape.reach.all(AgentMiddleware):
        for hook in _MIDDLEWARE_HOOKS if not type(middleware).__module__.startswith("sayso.") else ():
            name = "tools" if "tool" in hook else "model" if "wrap" in hook else f"{middleware.name}.{hook}"
            for method in (getattr(middleware, hook), getattr(middleware, f"a{hook}")):
                # A decorator such as `@wrap_tool_call` keeps the author's function in a closure.
                functions = (
                    [method]
                    if shape.is_own_function(method)
                    else inspect.getclosurevars(method).nonlocals.values()
                )
                for function in filter(shape.is_own_function, functions):
                    yield _Owner(name, (name,), getattr(function, "__func__", function), [function], {})


def _find_calls(shape: Shape, scope: Scope, callers: tuple[CallSite, ...]) -> Iterator[tuple[CallSite, ...]]:
    """The stacks that end in `interrupt()` or one of Sayso's helpers."""
    for node in sorted((n for n in ast.walk(scope.node) if isinstance(n, ast.Call)), key=lambda n: n.lineno):
        function, stack = scope.resolve(node.func), (CallSite(scope, node), *callers)
        if _is_interrupt(function, node) or _get_helper_kind(function) or _is_background_request(function):
            yield stack
        elif (
            shape.is_own_function(function)
            and shape.reach.can_pause(getattr(function, "__func__", function))
            and (callee := Scope.from_function(function))
            and all(site.scope.node is not callee.node for site in stack)
        ):
            yield from _find_calls(shape, callee, stack)


def _read_call(shape: Shape, reader: PauseReader, owner: _Owner, stack: tuple[CallSite, ...]) -> PauseSite:
    site, location = stack[0], get_location(stack)
    function = site.scope.resolve(site.call.func) if site.call else UNRESOLVED
    if _is_background_request(function):
        action = function.__self__
        names = _get_schema_names(action.schema) or _find_argument_names(stack, 0)
        return PauseSite(owner.name, location, owner.build_question(action=action.name), names)
    if kind := _get_helper_kind(function):
        action, names = _HELPER_ACTIONS.get(kind, ""), None
        if function is helpers.approve:
            found = find_payload_expression(stack, 0, "action")
            action = name if found and isinstance(name := found[0].resolve(found[1]), str) else ""
            names = None if site.get_argument(None, "schema") else _find_argument_names(stack, 1)
        return PauseSite(owner.name, location, owner.build_question(kind, action), names)

    payload = _sample_payload(stack)
    unknown = PauseSite(
        owner.name, location, owner.build_question(action=_find_action(payload)), is_card_known=False
    )
    if (
        payload is UNRESOLVED
        or site.get_argument(None, "response_schema")
        or (isinstance(payload, dict) and _FORMAT_KEYS & payload.keys())
    ):
        return unknown
    # The result of a call in a nested function goes to callers that this stack does not have.
    if any(
        isinstance(node, FUNCTION_NODES) for each in stack for node in each.scope.iter_ancestors(each.node)
    ):
        return unknown
    tool_args = {
        key: value
        for key, value in owner.tool_args.items()
        if not isinstance(payload, dict) or key not in payload
    }
    pause = Pause(
        "", owner.name, payload, tool_args=tool_args, enclosing_names=(owner.name, *reversed(owner.path))
    )
    try:
        values = reader.read(pause, stack, owner.path)
    except UnreadablePauseError as error:
        return replace(unknown, error=error)
    (question,) = questions_of(replace(pause, resume_values=values))
    names = frozenset(
        [*question.args, *values.inputs, *tool_args, *(["answer"] * (question.kind != "approval"))]
    )
    if question.action == _UNKNOWN_VALUE:
        question = owner.build_question(question.kind)
    return PauseSite(owner.name, location, question, names, values)


def _sample_payload(stack: tuple[CallSite, ...]) -> Any:
    """A value with the payload's type and keys, or `UNRESOLVED`."""
    found = find_payload_expression(stack)
    if found is None:
        return UNRESOLVED
    scope, expression = found

    def sample(node: ast.expr) -> Any:
        node = scope.find_definition(node)
        if (entries := get_dict_entries(node)) is not None:
            return {
                key: _UNKNOWN_VALUE if (value := sample(child)) is UNRESOLVED else value
                for key, child in entries.items()
            }
        if (
            isinstance(node, ast.List)
            and len(node.elts) == 1
            and _FORMAT_KEYS & (get_dict_entries(scope.find_definition(node.elts[0])) or {}).keys()
        ):
            return sample(node.elts[0])
        if isinstance(node, ast.JoinedStr) or _is_string_variable(scope, node):
            return _UNKNOWN_VALUE
        if isinstance(node, ast.List) and all(isinstance(item, ast.Constant) for item in node.elts):
            return scope.resolve(node)
        return value if isinstance(value := scope.resolve(node), str | int | float | None) else UNRESOLVED

    # A dict that is changed after its definition may have more keys.
    argument = stack[0].get_argument(0, "value")
    reads = stack[0].scope.find_names(getattr(argument, "id", ""), ast.Load)
    is_changed = isinstance(expression, ast.Dict) and any(
        _may_add_key(stack[0].scope, read) for read in reads
    )
    return UNRESOLVED if is_changed else sample(expression)


def _is_string_variable(scope: Scope, node: ast.expr) -> bool:
    stores = scope.find_names(getattr(node, "id", ""), ast.Store)
    values = [getattr(scope.file.parents[store], "value", None) for store in stores]
    return bool(values) and all(
        isinstance(each, ast.JoinedStr) or isinstance(getattr(each, "value", None), str) for each in values
    )


def _may_add_key(scope: Scope, read: ast.Name) -> bool:
    match scope.file.parents[read]:
        case ast.Subscript(ctx=ast.Store()) | ast.Attribute(attr="update" | "setdefault"):
            return True
    return False


def _find_action(payload: Any) -> str:
    match payload:
        case {"action_request": {"action": str(action)}} | {"action": str(action)} if (
            action != _UNKNOWN_VALUE
        ):
            return action
    return ""


def _find_argument_names(stack: tuple[CallSite, ...], index: int) -> frozenset[str] | None:
    match find_payload_expression(stack, index, "args"):
        case (scope, ast.Call(func)):
            return _get_schema_names(model) if isinstance(model := scope.resolve(func), type) else None
        case (_, ast.Dict() as display) if display is stack[0].get_argument(index, "args"):
            return None if (entries := get_dict_entries(display)) is None else frozenset(entries)
    return None


def _get_schema_names(schema: Any) -> frozenset[str] | None:
    if isinstance(schema, type):
        is_closed = issubclass(schema, BaseModel) and schema.model_config.get("extra") != "allow"
        return frozenset(schema.model_fields) if is_closed else None
    shape = SchemaShape.of(schema)
    return frozenset(shape.properties) if schema and not shape.get("additionalProperties") else None


def _get_tool_names(shape: Shape, name: str) -> frozenset[str] | None:
    return (
        _get_schema_names(shape.get_tool_schema(name))
        if isinstance(shape.tools.get(name), BaseTool)
        else None
    )


def _is_interrupt(function: object, call: ast.Call) -> bool:
    return function is interrupt or (function is UNRESOLVED and getattr(call.func, "id", "") == "interrupt")


def _get_helper_kind(function: object) -> Any:
    return next((kind for helper, kind in _HELPER_KINDS.items() if function is helper), None)


def _is_background_request(function: Any) -> bool:
    return isinstance(function, MethodType) and isinstance(function.__self__, background.BackgroundAction)
