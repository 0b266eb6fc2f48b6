"""One use of an `interrupt()` result, and the literals and types that it names."""

import ast
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NotRequired, Required, get_args, get_origin

from .control_flow import Branches, find_branches
from .source import Scope

type KeyPath = tuple[str | int, ...]
type UseKind = Literal[
    "truth",
    "equals",
    "contains",
    "type",
    "text",
    "integer",
    "number",
    "structure",
    "data",
    "format",
    "opaque",
    "falsy_update",
]
"""`text` to `structure` say what type the value must have. `opaque` is a use that may hide a decision.
`falsy_update` is `return result and ...` in a node, which fails for false."""

_TYPE_KINDS: dict[Any, UseKind] = {str: "text", int: "integer", float: "number", Decimal: "number"}
_LOG_METHODS = frozenset(["debug", "info", "warning", "error", "exception", "critical"])


@dataclass(frozen=True)
class Use:
    kind: UseKind
    path: KeyPath = ()
    """The keys and indexes by which the result is read."""
    literals: tuple[Any, ...] = ()
    is_required: bool = True
    """False if the last key is read with `get`."""
    nodes: frozenset[ast.AST] = frozenset()
    """The nodes that the value passed through, with their ancestors."""
    branches: Branches = field(default_factory=Branches)
    state_key: str = ""
    """The state key that the value passed through."""
    function: ast.AST | None = None
    """The function that it is in. None for an annotation."""
    is_derived: bool = False
    """Whether it concerns something computed from the result, and not the result itself."""

    def is_within(self, nodes: Iterable[ast.AST]) -> bool:
        return not self.nodes.isdisjoint(nodes)


@dataclass(frozen=True)
class Reader:
    """A function that may read the graph's state."""

    scope: Scope
    routes: Sequence[Any] | None = None
    """For a router, the names of its routes."""


def build_test(kind: UseKind, value: Use, literals: Sequence[Any] | None, branches: Branches) -> Use:
    """`literals` is None if they are not known."""
    is_readable = literals is not None and not value.is_derived
    return replace(
        value, kind=kind if is_readable else "opaque", literals=tuple(literals or ()), branches=branches
    )


def mark_derived(value: Use) -> Use:
    return replace(value, is_derived=True)


def read_comparison(scope: Scope, compare: ast.Compare, node: ast.AST, value: Use) -> Iterator[Use]:
    operator, is_left = compare.ops[0], compare.left is node
    other = compare.comparators[0] if is_left else compare.left
    if not isinstance(operator, ast.Eq | ast.NotEq | ast.Is | ast.IsNot | ast.In | ast.NotIn):
        yield replace(value, kind="number")
        return
    branches = find_branches(
        scope, compare, is_negated=isinstance(operator, ast.NotEq | ast.IsNot | ast.NotIn)
    )
    is_membership = isinstance(operator, ast.In | ast.NotIn)
    literals = get_literals(scope, other)
    # A test for None or "" asks whether there is an answer, and not which.
    if literals == [""]:
        yield from (replace(value, kind="text"), build_test("truth", value, (), Branches()))
    elif literals is None or (literals := [each for each in literals if each not in (None, "")]):
        yield build_test("contains" if is_membership and not is_left else "equals", value, literals, branches)


def get_literals(scope: Scope, node: ast.expr) -> list[Any] | None:
    """The values of a constant, of a collection of constants, or of a loop variable over one."""
    for ancestor in scope.iter_ancestors(node):
        for loop in getattr(ancestor, "generators", [ancestor]):
            if isinstance(loop, ast.For | ast.comprehension) and ast.unparse(loop.target) == ast.unparse(
                node
            ):
                return get_members(scope.resolve(loop.iter))
    value = scope.resolve(node)
    return get_members(value if isinstance(value, list | tuple | set | frozenset | dict) else [value])


def get_members(collection: Any) -> list[Any] | None:
    if not isinstance(collection, list | tuple | set | frozenset | dict):
        return None
    members = sorted(collection, key=str) if isinstance(collection, set | frozenset) else list(collection)
    if not all(isinstance(each, str | int | None) for each in members):
        return None
    return [each.value if isinstance(each, Enum) else each for each in members]


def read_annotation(annotation: Any, value: Use) -> Iterator[Use]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Annotated, Required, NotRequired):
        yield from read_annotation(arguments[0], value)
    elif origin is UnionType:
        for argument in arguments:
            yield from read_annotation(argument, value)
    elif annotation is bool:
        yield build_test("equals", value, (True, False), Branches())
    elif origin is Literal or (isinstance(annotation, type) and issubclass(annotation, Enum)):
        yield build_test("equals", value, get_members(arguments or list(annotation)), Branches())
    elif annotation not in (Any, object, NoneType) and not value.is_derived:
        yield replace(
            value,
            kind=_TYPE_KINDS.get(annotation, "structure") if isinstance(annotation, type) else "structure",
        )


def read_type_check(scope: Scope, call: ast.Call, value: Use) -> Use:
    types = scope.resolve(call.args[-1])
    kinds = [
        _TYPE_KINDS.get(each)
        for each in (types if isinstance(types, list) else [types])
        if isinstance(each, type)
    ]
    return replace(value, kind="number" if "number" in kinds else "integer" if "integer" in kinds else "type")


def is_diagnostic(scope: Scope, node: ast.AST) -> bool:
    """Logs and error messages say nothing about the type that the code expects."""
    match node:
        case ast.Raise() | ast.Call(ast.Name("print")):
            return True
        case ast.Call(ast.Attribute(owner, method)) if method in _LOG_METHODS:
            return "log" in ast.unparse(owner).lower() or isinstance(scope.resolve(owner), logging.Logger)
    return False
