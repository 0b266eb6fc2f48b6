"""The functions that can read what a paused node writes to a state key."""

import ast
from collections.abc import Iterator
from functools import cached_property

from langgraph.constants import END, START
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel

from ..shape import NodePath, Shape, find_own_functions, find_successors
from .source import Scope, get_entry_points
from .uses import Reader


class StateReaders:
    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._by_runnable: dict[int, list[Reader]] = {}

    @cached_property
    def all(self) -> list[Reader]:
        return [Reader(scope) for scope in filter(None, map(Scope.from_function, self._shape.own_functions))]

    def find_downstream(self, path: NodePath, key: str) -> list[Reader]:
        """The routers and nodes that can run after `path`, up to a node that writes `key` again."""
        readers: list[Reader] = []
        visited: set[tuple[int, str]] = set()

        def leave(graph: Pregel, name: str) -> None:
            readers.extend(self._get_routers(graph, name))
            for successor in sorted(find_successors(graph, name) - {END}):
                enter(graph, successor)

        def enter(graph: Pregel, name: str) -> None:
            if (id(graph), name) in visited or name not in graph.nodes:
                return
            visited.add((id(graph), name))
            if isinstance(node := graph.nodes[name].bound, Pregel):
                leave(node, START)
                own = [each for inner in node.nodes.values() for each in self._get_readers(inner.bound)]
            else:
                readers.extend(own := self._get_readers(node))
            if not any(_writes_key(reader.scope, key) for reader in own):
                leave(graph, name)

        for length in range(len(path), 0, -1):
            for graph in self._shape.graphs_at(path[:length]):
                leave(graph, path[length - 1])
                # A function that calls the subgraph reads its result.
                readers.extend(
                    self._get_readers(graph.nodes[path[length - 1]].bound) if length < len(path) else ()
                )
        return readers

    def _get_routers(self, graph: Pregel, name: str) -> Iterator[Reader]:
        builder = getattr(graph, "builder", None)
        for branch in builder.branches.get(name, {}).values() if isinstance(builder, StateGraph) else ():
            codes = [function.__code__ for function in get_entry_points(branch.path)]
            for reader in self._get_readers(branch.path):
                yield Reader(reader.scope, list(branch.ends or ())) if reader.scope.code in codes else reader

    def _get_readers(self, runnable: object) -> list[Reader]:
        if id(runnable) not in self._by_runnable:
            scopes = map(Scope.from_function, find_own_functions([runnable]))
            self._by_runnable[id(runnable)] = [Reader(scope) for scope in scopes if scope]
        return self._by_runnable[id(runnable)]


def find_state_reads(reader: Reader, key: str) -> Iterator[tuple[ast.AST, bool]]:
    """The nodes that read `key` from a parameter, each with whether its key is certain."""
    scope = reader.scope
    owners = {*scope.parameters, "self"}
    for node in ast.walk(scope.node):
        match node:
            case (
                ast.Subscript(ast.Name(owner), index, ast.Load())
                | ast.Call(ast.Attribute(ast.Name(owner), "get"), [index, *_])
                | ast.Call(ast.Name("getattr"), [ast.Name(owner), index, *_])
            ) if owner in owners:
                is_variable = reader.routes is not None and not isinstance(scope.resolve(index), str | int)
                if is_variable or scope.resolve(index) == key:
                    yield node, not is_variable
            case ast.Attribute(ast.Name(owner), name, ast.Load()) if name == key and owner in owners:
                yield node, True
            case ast.Match(ast.Name(owner)) if owner in owners and f"'{key}':" in ast.unparse(node):
                yield node.subject, False


def _writes_key(scope: Scope, key: str) -> bool:
    keys = (each for node in ast.walk(scope.node) if isinstance(node, ast.Dict) for each in node.keys if each)
    return any(isinstance(each, ast.Constant) and each.value == key for each in keys)
