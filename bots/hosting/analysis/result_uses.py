"""Finds the uses of an `interrupt()` result. It reads syntax trees and runs none of the graph's code."""

import ast
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

from .control_flow import Branches, find_branches, find_reads
from .source import UNRESOLVED, CallSite, Scope
from .state_readers import find_state_reads
from .uses import (
    Reader,
    Use,
    build_test,
    get_literals,
    get_members,
    is_diagnostic,
    mark_derived,
    read_annotation,
    read_comparison,
    read_type_check,
)

_NORMALIZERS = frozenset(["lower", "upper", "casefold", "title", "capitalize", "strip", "lstrip", "rstrip"])
_TEST_KINDS = ("truth", "equals", "contains")
_FLAG_KEYS = ("approved", "is_approved", "confirmed", "is_confirmed")
_MAX_CALL_DEPTH = 6


@dataclass(frozen=True)
class GraphCode:
    """The code around the function that paused."""

    is_own: Callable[[object], bool] = lambda function: True
    """Whether a function belongs to the graph, and not to a library."""
    state_types: Mapping[str, Any] = field(default_factory=dict)
    find_readers: Callable[[str], Sequence[Reader]] = lambda key: ()
    """The functions that can read a state key after the pause."""
    functions: Sequence[Reader] = ()
    """All of the graph's own."""
    callers: Sequence[CallSite] = ()
    """For a `@task`, the expressions that evaluate to its result."""
    returns_data: bool = False
    """Whether the outermost function's result goes to a model or a person, as a tool's does."""
    has_known_state: bool = True
    """False for a graph that is built at run time, whose routers cannot be found."""


def find_uses(stack: Sequence[CallSite], graph: GraphCode) -> list[Use]:
    """`stack` holds the calls that lead to `interrupt()`, innermost first."""
    tracer = _Tracer(graph)
    return list(tracer.trace(_Position(stack[0].scope, tuple(stack[1:])), stack[0].node, Use("data")))


@dataclass(frozen=True)
class _Position:
    scope: Scope
    callers: tuple[CallSite, ...] = ()
    routes: Sequence[Any] | None = None
    is_reader: bool = False


class _Tracer:
    def __init__(self, graph: GraphCode) -> None:
        self._graph = graph
        self._visited: set[object] = set()

    def trace(self, at: _Position, node: Any, value: Use) -> Iterator[Use]:
        """The uses of the value that `node` evaluates to."""
        scope, ancestors = at.scope, list(at.scope.iter_ancestors(node))
        key = (node, value.path, value.is_derived, tuple(site.node for site in at.callers))
        if key in self._visited or len(value.path) > _MAX_CALL_DEPTH:
            return
        if any(is_diagnostic(scope, ancestor) for ancestor in ancestors):
            # It still shows that the code reads this key.
            if value.path and not value.is_derived:
                yield replace(value, kind="type", nodes=value.nodes | {*ancestors})
            return
        self._visited.add(key)
        value = replace(value, nodes=value.nodes | {node, *ancestors}, function=scope.node)
        match parent := scope.file.parents[node]:
            case ast.Expr():
                pass
            case ast.If() | ast.While() | ast.IfExp() | ast.Assert() if parent.test is node:
                yield build_test("truth", value, (), find_branches(scope, node))
            case ast.BoolOp(ast.And(), operands) if node is not operands[-1]:
                if isinstance(scope.file.parents[parent], ast.Return | ast.Lambda) and self._returns_update(
                    at
                ):
                    yield replace(value, kind="falsy_update")
                yield build_test("truth", value, (), find_branches(scope, node))
            case ast.UnaryOp(ast.Not()) | ast.match_case():
                yield build_test("truth", value, (), find_branches(scope, node))
            case ast.comprehension() if node in parent.ifs:
                yield build_test("truth", value, (), Branches())
            case ast.Await() | ast.IfExp() | ast.BoolOp():
                yield from self.trace(at, parent, value)
            case ast.NamedExpr(target):
                yield from self._trace_target(at, parent, target, value)
                yield from self.trace(at, parent, value)
            case ast.Assign(targets):
                for target in targets:
                    yield from self._trace_target(at, parent, target, value)
            case ast.AnnAssign(target):
                yield from self._trace_target(at, parent, target, value)
            case ast.AugAssign(target):
                yield from self._trace_container(at, target, value)
            case ast.Return() | ast.Lambda():
                yield from self._trace_return(at, value)
            case ast.Compare():
                yield from read_comparison(scope, parent, node, value)
            case ast.Match():
                for case in parent.cases:
                    yield from self._trace_pattern(at, parent, case, case.pattern, value)
            case ast.Attribute():
                yield from self._trace_attribute(at, parent, value)
            case ast.Subscript(owner, index) if owner is node:
                yield from self._trace_key(at, parent, index, value, is_required=True)
            case ast.Subscript(owner):
                yield build_test("equals", value, get_members(scope.resolve(owner)), Branches())
            case ast.Call():
                yield from self._trace_argument(at, parent, node, value)
            case ast.keyword(str(name)) if name in self._graph.state_types and not self._find_callees(
                scope, scope.file.parents[parent]
            ):
                yield from self._trace_state(name, value)
            case ast.keyword(name) if name not in (None, "goto"):
                yield from self._trace_argument(at, scope.file.parents[parent], parent, value)
            case ast.Dict(keys, items) if node in items and self._is_state_key(
                scope, keys[items.index(node)]
            ):
                yield from self._trace_state(scope.resolve(keys[items.index(node)] or parent), value)
            case ast.Dict(keys, items) if node in items and isinstance(
                name := getattr(keys[items.index(node)], "value", None), str
            ):
                # As the argument of a `Send`, the dict is another node's input.
                tests = self._trace_readers(self._graph.functions, name, value)
                yield from (use for use in tests if use.kind in _TEST_KINDS)
                if name in _FLAG_KEYS:
                    yield build_test("equals", value, (True, False), Branches())
                yield value
                yield from self.trace(at, parent, mark_derived(value))
            case ast.FormattedValue() | ast.Interpolation():
                is_whole_text = len(getattr(scope.file.parents[parent], "values", ())) == 1
                yield replace(value, kind="data" if is_whole_text else "format")
            case ast.Dict(keys, items) if node in items and keys[items.index(node)] is None:
                yield replace(value, kind="structure")
            case ast.keyword() | ast.Starred() | ast.withitem() if not value.is_derived:
                yield replace(value, kind="opaque")
            case ast.For(target) | ast.comprehension(target):
                yield replace(value, kind="structure")
                yield from self._trace_target(at, parent, target, mark_derived(value))
            case ast.expr() | ast.keyword():
                yield value
                yield from self.trace(at, parent, mark_derived(value))
            case _:
                yield replace(value, kind="opaque")

    def _trace_target(
        self, at: _Position, assignment: ast.AST, target: ast.expr, value: Use
    ) -> Iterator[Use]:
        match target:
            case ast.Name(name) if name in (*at.scope.code.co_varnames, *at.scope.code.co_cellvars):
                # The target of a loop is bound where its iterable ends, not where the loop does.
                position = getattr(assignment, "iter", assignment)
                for read in find_reads(
                    at.scope, name, None if isinstance(assignment, ast.comprehension) else position
                ):
                    yield from self.trace(at, read, value)
            case ast.Subscript(_, key) if self._is_state_key(at.scope, key):
                yield from self._trace_state(at.scope.resolve(key), value)
            case ast.Attribute(_, name) if name in self._graph.state_types:
                yield from self._trace_state(name, value)
            case ast.Subscript():
                yield from self._trace_container(at, target, value)
            case ast.Tuple(items) | ast.List(items):
                yield replace(value, kind="structure")
                for item in items:
                    yield from self._trace_target(at, assignment, item, mark_derived(value))
            case _:
                yield replace(value, kind="opaque")

    def _trace_container(self, at: _Position, container: ast.expr, value: Use) -> Iterator[Use]:
        """The value is stored in `container`, and whatever reads that may test it."""
        yield value
        while isinstance(container, ast.Subscript | ast.Attribute):
            container = container.value
        if isinstance(container, ast.Name) and container.id not in at.scope.parameters:
            for read in find_reads(at.scope, container.id, container):
                yield from self.trace(at, read, mark_derived(value))

    def _returns_update(self, at: _Position) -> bool:
        return not (at.callers or at.is_reader or self._graph.callers or self._graph.returns_data)

    def _trace_return(self, at: _Position, value: Use) -> Iterator[Use]:
        if at.callers:
            yield from self.trace(
                replace(at, scope=at.callers[0].scope, callers=at.callers[1:]), at.callers[0].node, value
            )
        elif at.routes is not None:
            yield build_test("equals", value, at.routes or None, Branches())
        elif self._graph.callers and not at.is_reader:
            for caller in self._graph.callers:
                yield from self.trace(_Position(caller.scope, is_reader=True), caller.node, value)
        else:
            is_data = (
                (value.is_derived and self._graph.has_known_state) or self._graph.returns_data or at.is_reader
            )
            yield value if is_data else replace(value, kind="opaque")

    def _trace_attribute(self, at: _Position, attribute: ast.Attribute, value: Use) -> Iterator[Use]:
        call, name = at.scope.file.parents[attribute], attribute.attr
        if value.is_derived:
            # Whether a model called tools is no reading of the answer as a decision.
            yield from () if name == "tool_calls" else self.trace(at, attribute, value)
        elif not isinstance(call, ast.Call) or call.func is not attribute:
            yield replace(value, kind="opaque")
        elif name == "result":
            yield from self.trace(at, call, value)
        elif name == "get" and call.args:
            yield from self._trace_key(at, call, call.args[0], value, is_required=False)
        elif not hasattr(str, name):
            yield replace(value, kind="opaque")
        else:
            yield replace(value, kind="text")
            if name in ("startswith", "endswith") and call.args:
                literals = get_literals(at.scope, call.args[0])
                yield build_test("contains", value, literals, find_branches(at.scope, call))
            elif not name.startswith("is"):
                yield from self.trace(at, call, value if name in _NORMALIZERS else mark_derived(value))

    def _trace_key(
        self, at: _Position, read: ast.expr, index: ast.expr, value: Use, *, is_required: bool
    ) -> Iterator[Use]:
        key = at.scope.resolve(index)
        if value.is_derived:
            yield from self.trace(at, read, value)
        elif isinstance(key, str) or key == 0:
            yield from self.trace(at, read, replace(value, path=(*value.path, key), is_required=is_required))
        elif isinstance(index, ast.Slice):
            yield from self.trace(at, read, mark_derived(value))
        else:
            yield replace(value, kind="opaque")

    def _trace_argument(self, at: _Position, call: Any, argument: ast.AST, value: Use) -> Iterator[Use]:
        function, owner = at.scope.resolve(call.func), getattr(call.func, "value", None)
        if argument is call.func or (getattr(function, "__name__", "") == "cast"):
            yield from self.trace(at, call, value)
        elif function is bool:
            yield build_test("truth", value, (), find_branches(at.scope, call))
        elif function is isinstance:
            yield read_type_check(at.scope, call, value)
        elif function is str:
            yield from self.trace(at, call, value)
        elif any(function is each for each in (len, int, float, Decimal)):
            yield value
        elif (
            getattr(call.func, "attr", "") == "get"
            and owner
            and (keys := get_members(at.scope.resolve(owner)))
        ):
            yield build_test("equals", value, keys, Branches())
        elif callees := self._find_callees(at.scope, call):
            for callee in callees:
                name = _find_parameter(callee, call, argument)
                if name is None or len(at.callers) >= _MAX_CALL_DEPTH:
                    yield replace(value, kind="opaque")
                    continue
                inner = replace(at, scope=callee, callers=(CallSite(at.scope, call), *at.callers))
                for read in find_reads(callee, name, None):
                    yield from self.trace(inner, read, value)
        elif not value.is_derived and any(self._find_functions(at.scope, each) for each in call.args):
            # As in `to_thread(settle, answer)`, a library passes it to a function of the graph.
            yield replace(value, kind="opaque")
        elif owner and getattr(call.func, "attr", "") in ("append", "add", "extend", "insert", "update"):
            yield from self._trace_container(at, owner, value)
        else:
            yield value
            yield from self.trace(at, call, mark_derived(value))

    def _find_callees(self, scope: Scope, call: Any) -> list[Scope]:
        callees = self._find_functions(scope, call.func)
        name = getattr(call.func, "attr", None)
        if (
            callees
            or name is None
            or scope.resolve(call.func) is not UNRESOLVED
            or hasattr(list, name)
            or hasattr(dict, name)
        ):
            return callees
        # The class of a local object is not known, so any method of the graph with that name may be meant.
        methods = (reader.scope for reader in self._graph.functions if "." in reader.scope.code.co_qualname)
        return [method for method in methods if method.code.co_name == name]

    def _find_functions(self, scope: Scope, node: ast.expr) -> list[Scope]:
        """The function of the graph that `node` names, without its decorators."""
        if nested := scope.find_nested_function(getattr(node, "id", "")):
            return [nested]
        function = scope.resolve(node)
        function = (
            inspect.unwrap(function) if callable(function) and hasattr(function, "__wrapped__") else function
        )
        return list(filter(None, [Scope.from_function(function)])) if self._graph.is_own(function) else []

    def _trace_pattern(
        self, at: _Position, match: ast.Match, case: ast.match_case, pattern: ast.pattern, value: Use
    ) -> Iterator[Use]:
        later_cases = match.cases[match.cases.index(case) + 1 :]
        branches = Branches((case,), tuple(statement for each in later_cases for statement in each.body))
        value = replace(value, nodes=value.nodes | {case})
        match pattern:
            case ast.MatchValue(literal):
                yield build_test("equals", value, get_literals(at.scope, literal), branches)
            case ast.MatchSingleton(literal):
                yield from [] if literal is None else [build_test("equals", value, [literal], branches)]
            case ast.MatchOr(alternatives):
                for alternative in alternatives:
                    yield from self._trace_pattern(at, match, case, alternative, value)
            case ast.MatchMapping(keys, children) if not value.is_derived:
                for key, child in zip(keys, children, strict=True):
                    inner = replace(value, path=(*value.path, str(at.scope.resolve(key))))
                    yield from self._trace_pattern(at, match, case, child, inner)
            case ast.MatchAs(child, name):
                yield from self._trace_pattern(at, match, case, child, value) if child else ()
                for read in find_reads(at.scope, name, pattern) if name else ():
                    yield from self.trace(at, read, value)
            case ast.MatchClass(ast.Name("str" | "bool" | "dict"), children):
                for child in children:
                    yield from self._trace_pattern(at, match, case, child, value)
            case _:
                yield replace(value, kind="opaque")

    def _is_state_key(self, scope: Scope, key: ast.expr | None) -> bool:
        name = key and scope.resolve(key)
        return isinstance(name, str) and name in self._graph.state_types

    def _trace_state(self, key: str, value: Use) -> Iterator[Use]:
        value = replace(value, state_key=key)
        uses = list(self._trace_readers(self._graph.find_readers(key), key, value))
        if not any(use.kind in (*_TEST_KINDS, "opaque") for use in uses):
            uses += self._trace_readers(self._graph.functions, key, value)
        uses += read_annotation(self._graph.state_types[key], replace(value, function=None))
        if key == "messages":
            # Routers test messages for many reasons. Only a comparison with text can concern this one.
            uses = [use for use in uses if use.kind == "opaque" and use.literals]
        yield from uses
        if not any(use.kind in _TEST_KINDS for use in uses):
            yield value

    def _trace_readers(self, readers: Sequence[Reader], key: str, value: Use) -> Iterator[Use]:
        for reader in readers:
            at = _Position(reader.scope, routes=reader.routes, is_reader=True)
            for read, is_certain in find_state_reads(reader, key):
                yield from self.trace(at, read, value if is_certain else mark_derived(value))


def _find_parameter(callee: Scope, call: ast.Call, argument: ast.AST) -> str | None:
    if isinstance(argument, ast.keyword):
        keywords = (each.arg for each in callee.node.args.kwonlyargs)
        return argument.arg if argument.arg in (*callee.parameters, *keywords) else None
    index = next(index for index, each in enumerate(call.args) if each is argument)
    return callee.parameters[index] if index < len(callee.parameters) else None
