"""Which statements depend on a test, and which reads of a variable see an assignment."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from .source import LOOP_NODES, Scope, get_end_position

_JUMPS = (ast.Return, ast.Raise, ast.Continue, ast.Break)


@dataclass(frozen=True)
class Branches:
    """The nodes that run only if a test holds, and only if it does not."""

    matched: tuple[ast.AST, ...] = ()
    unmatched: tuple[ast.AST, ...] = ()
    falls_through: bool = False
    """Whether a value that matches no test of the `if` chain runs the same later statements as this one."""


def find_branches(scope: Scope, test: ast.AST, *, is_negated: bool = False) -> Branches:
    variable, parent = getattr(test, "id", None), scope.file.parents[test]
    while isinstance(parent, ast.BoolOp) or (
        isinstance(parent, ast.UnaryOp) and isinstance(parent.op, ast.Not)
    ):
        is_negated ^= isinstance(parent, ast.UnaryOp)
        test, parent = parent, scope.file.parents[parent]
    match parent:
        case ast.IfExp() if parent.test is test:
            if_true, if_false = [parent.body], [parent.orelse]
        case ast.While() if parent.test is test:
            if_true, if_false = parent.body, _get_following(scope, parent)
        case ast.If() if parent.test is test:
            following = _get_following(scope, parent)
            # In `if not name: name = "anonymous"`, later reads see the old value only if the test failed.
            leaves = isinstance(parent.body[-1], _JUMPS) or any(
                _assigns(each, variable) for each in parent.body
            )
            else_leaves = bool(parent.orelse) and isinstance(parent.orelse[-1], _JUMPS)
            if_true = [*parent.body, *(following if else_leaves else ())]
            if_false = [*parent.orelse, *(following if leaves else ())]
            if not is_negated and not leaves and _has_no_default(scope, parent):
                return Branches((*if_true,), (*if_false,), falls_through=True)
        case _:
            return Branches()
    return Branches((*if_false,), (*if_true,)) if is_negated else Branches((*if_true,), (*if_false,))


def find_reads(scope: Scope, name: str, assignment: ast.AST | None) -> Iterator[ast.Name]:
    """The reads of `name` that may see `assignment`, which is None for a parameter."""
    position = get_end_position(assignment) if assignment else (0, 0)
    loops = (
        {node for node in scope.iter_ancestors(assignment) if isinstance(node, LOOP_NODES)}
        if assignment
        else set()
    )
    parents = (scope.file.parents[store] for store in scope.find_names(name, ast.Store))
    others = [
        node for node in parents if isinstance(node, ast.Assign | ast.AnnAssign) and node is not assignment
    ]
    for read in scope.find_names(name, ast.Load):
        ancestors = set(scope.iter_ancestors(read))
        dominating = [other for other in others if not ancestors.isdisjoint(_get_following(scope, other))]
        if get_end_position(read) > position:
            if not any(get_end_position(other) > position for other in dominating):
                yield read
        elif loops & ancestors and all(loops.isdisjoint(scope.iter_ancestors(other)) for other in dominating):
            yield read


def _has_no_default(scope: Scope, branch: ast.If) -> bool:
    """Whether its `if` chain has no final `else`, and statements follow the chain."""
    first = last = branch
    while isinstance(parent := scope.file.parents[first], ast.If) and parent.orelse == [first]:
        first = parent
    while len(last.orelse) == 1 and isinstance(last.orelse[0], ast.If):
        last = last.orelse[0]
    return not last.orelse and bool(_get_following(scope, first))


def _get_following(scope: Scope, statement: ast.stmt) -> list[ast.stmt]:
    for _, block in ast.iter_fields(scope.file.parents[statement]):
        if isinstance(block, list) and statement in block:
            return block[block.index(statement) + 1 :]
    return []


def _assigns(statement: ast.stmt, name: str | None) -> bool:
    return (
        name is not None
        and isinstance(statement, ast.Assign)
        and getattr(statement.targets[0], "id", "") == name
    )
