"""The syntax tree of a function, together with the objects that its names refer to."""

import ast
import builtins
import inspect
import linecache
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice
from types import CodeType, FrameType, FunctionType, MethodType
from typing import Any

from langchain_core.tools import BaseTool

from ..reach import named_values

type FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
type Span = tuple[int | None, int | None, int | None, int | None]
"""First line, last line, first column and last column, as in `CodeType.co_positions`."""

FUNCTION_NODES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
LOOP_NODES = (ast.For, ast.AsyncFor, ast.While, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
UNRESOLVED: Any = object()

_source_texts: dict[str, str] = {}


def snapshot_sources(functions: Iterable[FunctionType]) -> None:
    """Read the files now, since a deploy may replace them while the loaded code still runs."""
    for filename in {function.__code__.co_filename for function in functions}:
        linecache.checkcache(filename)
        _source_texts[filename] = "".join(linecache.getlines(filename))


def get_source_text(code: CodeType) -> str:
    """The lines that `code` was compiled from. Empty if it has no source file."""
    last_line = max((line or 0 for _, line, _, _ in code.co_positions()), default=0)
    return "\n".join(_read_file(code.co_filename).split("\n")[code.co_firstlineno - 1 : last_line])


def get_span(code: CodeType, offset: int) -> Span:
    return next(islice(code.co_positions(), offset // 2, None))


def get_end_position(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "end_lineno", 0), getattr(node, "end_col_offset", 0)


class SourceFile:
    def __init__(self, text: str) -> None:
        try:
            tree = ast.parse(text)
        except SyntaxError:
            tree = ast.Module([], [])
        self.parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
        self.functions = [node for node in self.parents if isinstance(node, FUNCTION_NODES)]
        self.calls: dict[Span, ast.Call | ast.Await] = {}
        self.assignments: dict[int, ast.stmt] = {}
        for node in self.parents:
            if isinstance(node, ast.Assign | ast.AugAssign | ast.Delete):
                self.assignments[node.lineno] = node
            if isinstance(node, ast.Call | ast.Await):
                self.calls[None, node.end_lineno, None, node.end_col_offset] = node
                self.calls[node.lineno, node.end_lineno, node.col_offset, node.end_col_offset] = node

    def find_call(self, span: Span) -> ast.Call | ast.Await | None:
        # The compiler starts a method call that spans several lines at the method's name.
        return self.calls.get(span) or self.calls.get((None, span[1], None, span[3]))

    def find_function(self, code: CodeType) -> FunctionNode | None:
        """The innermost definition that contains the code."""
        spans = [span for span in code.co_positions() if span[2] and span[3]]
        candidates = [
            node
            for node in self.functions
            if getattr(node, "name", "<lambda>") == code.co_name
            and min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
            == code.co_firstlineno
        ]
        if len(candidates) > 1:
            candidates = [node for node in candidates if all(_contains(node, span) for span in spans)]
        return candidates[-1] if candidates else None

    def iter_ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while (parent := self.parents.get(node)) is not None:
            yield parent
            node = parent


def load_source_file(code: CodeType) -> SourceFile:
    return _parse_file(_read_file(code.co_filename))


@dataclass(frozen=True, eq=False)
class Scope:
    file: SourceFile
    node: FunctionNode
    code: CodeType
    values: Mapping[str, Any]
    """The closure, the globals, the built-ins and, in a method, `self`."""

    @classmethod
    def from_function(cls, function: object) -> Scope | None:
        """None if `function` is not a Python function or method with source code."""
        target = function.__func__ if isinstance(function, MethodType) else function
        if not isinstance(target, FunctionType):
            return None
        file, code = load_source_file(target.__code__), target.__code__
        receiver = (
            {code.co_varnames[0]: function.__self__}
            if isinstance(function, MethodType) and code.co_argcount
            else {}
        )
        node = file.find_function(code)
        return node and cls(file, node, code, ChainMap(receiver, named_values(target), builtins.__dict__))

    @classmethod
    def from_frame(cls, frame: FrameType, node: ast.AST) -> Scope | None:
        """Of the function around `node`, which `frame` is evaluating."""
        file, code = load_source_file(frame.f_code), frame.f_code
        names = (*code.co_freevars, "self", "cls")
        bound = {name: frame.f_locals[name] for name in names if name in frame.f_locals}
        function = next(
            (each for each in file.iter_ancestors(node) if isinstance(each, FUNCTION_NODES)), None
        )
        return function and cls(file, function, code, ChainMap(bound, frame.f_globals, builtins.__dict__))

    @property
    def parameters(self) -> list[str]:
        """The positional ones, without a bound `self` or `cls`."""
        names = [each.arg for each in (*self.node.args.posonlyargs, *self.node.args.args)]
        return names[1:] if names[:1] in (["self"], ["cls"]) else names

    def iter_ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        """Within the function."""
        for ancestor in self.file.iter_ancestors(node):
            if ancestor is self.node:
                return
            yield ancestor

    def find_names(self, name: str, context: type[ast.expr_context]) -> list[ast.Name]:
        nodes = (node for node in ast.walk(self.node) if isinstance(node, ast.Name))
        return [node for node in nodes if node.id == name and isinstance(node.ctx, context)]

    def find_nested_function(self, name: str) -> Scope | None:
        nodes = (
            node for node in ast.walk(self.node) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        )
        node = next((node for node in nodes if node.name == name and node is not self.node), None)
        code = next(
            (each for each in self.code.co_consts if isinstance(each, CodeType) and each.co_name == name),
            None,
        )
        return Scope(self.file, node, code, self.values) if node and code else None

    def find_definition(self, node: ast.expr) -> ast.expr:
        """The expression that a local variable is assigned, if it is assigned once. Otherwise `node`."""
        if isinstance(node, ast.Name) and len(stores := self.find_names(node.id, ast.Store)) == 1:
            parent = self.file.parents[stores[0]]
            if isinstance(parent, ast.Assign | ast.AnnAssign) and parent.value:
                return parent.value
        return node

    def resolve(self, node: ast.expr) -> Any:
        """The object that a literal, a non-local name or an attribute of one refers to, or `UNRESOLVED`."""
        match node := self.find_definition(node):
            case ast.Constant(value):
                return value
            case ast.Tuple(items) | ast.List(items) | ast.Set(items):
                values = [
                    self.resolve(item)
                    for item in items
                    if not isinstance(item, ast.Name) or item is self.find_definition(item)
                ]
                return (
                    UNRESOLVED if len(values) < len(items) or any(v is UNRESOLVED for v in values) else values
                )
            case ast.Dict(keys) if all(isinstance(key, ast.Constant) for key in keys):
                return {self.resolve(key): UNRESOLVED for key in keys if key}
            case ast.Name(name) if name in ("self", "cls") or not self._is_local(name):
                return self.values.get(name, UNRESOLVED)
            case ast.Attribute(owner, name) if (instance := self._resolve_owner(owner)) is not UNRESOLVED:
                return _get_attribute(instance, name)
        return UNRESOLVED

    def _resolve_owner(self, node: ast.expr) -> Any:
        return self.resolve(node) if node is self.find_definition(node) else UNRESOLVED

    def _is_local(self, name: str) -> bool:
        arguments = (node.arg for node in ast.walk(self.node.args) if isinstance(node, ast.arg))
        return name in arguments or bool(self.find_names(name, ast.Store))


@dataclass(frozen=True)
class CallSite:
    scope: Scope
    node: ast.Call | ast.Await

    @classmethod
    def from_frame(cls, frame: FrameType) -> CallSite | None:
        node = load_source_file(frame.f_code).find_call(get_span(frame.f_code, frame.f_lasti))
        scope = node and Scope.from_frame(frame, node)
        return cls(scope, node) if scope and node else None

    @property
    def call(self) -> ast.Call | None:
        node = self.node.value if isinstance(self.node, ast.Await) else self.node
        return node if isinstance(node, ast.Call) else None

    @property
    def is_in_loop(self) -> bool:
        return any(isinstance(node, LOOP_NODES) for node in self.scope.iter_ancestors(self.node))

    def get_argument(self, index: int | None, name: str) -> ast.expr | None:
        if self.call is None:
            return None
        if index is not None and index < len(self.call.args):
            return self.call.args[index]
        return next((keyword.value for keyword in self.call.keywords if keyword.arg == name), None)


def get_entry_points(runnable: object) -> list[FunctionType | MethodType]:
    """The functions that a node, a router or a tool calls."""
    candidates = [getattr(runnable, name, None) for name in ("func", "coroutine", "afunc")]
    if isinstance(runnable, BaseTool) and not any(candidates):
        candidates = [runnable._run, runnable._arun]
    functions = []
    for candidate in filter(None, candidates):
        while isinstance(candidate, partial):
            candidate = candidate.func
        function = candidate if inspect.isroutine(candidate) else candidate.__call__
        if isinstance(function, FunctionType | MethodType):
            functions.append(function)
    return functions


def _get_attribute(instance: Any, name: str) -> Any:
    """Without running a property, which may have side effects."""
    value = inspect.getattr_static(instance, name, UNRESOLVED)
    if isinstance(value, FunctionType | staticmethod | classmethod) or name == "value":
        return getattr(instance, name, UNRESOLVED)
    return value


def _contains(node: FunctionNode, span: Span) -> bool:
    start, end = (span[0] or 0, span[2] or 0), (span[1] or 0, span[3] or 0)
    return (node.lineno, node.col_offset) <= start and end <= get_end_position(node)


def _read_file(filename: str) -> str:
    if filename not in _source_texts:
        _source_texts[filename] = "".join(linecache.getlines(filename))
    return _source_texts[filename]


_parse_file = lru_cache(maxsize=256)(SourceFile)
