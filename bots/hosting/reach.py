"""What a piece of a graph refers to: subgraphs, tools and functions, however they are tucked away."""

import sys
import sysconfig
from annotationlib import Format, get_annotations
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models import BaseLanguageModel
from langchain_core.runnables import Runnable
from langgraph.pregel import Pregel
from langgraph.types import interrupt

from .internals import PregelNode, TaskFunction

PAUSING_NAMES = frozenset({"interrupt", "GraphInterrupt", "NodeInterrupt"})
LARGEST_COLLECTION = 1000
"""Anything longer is data, not a list of tools."""

_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_FRAMEWORKS = ("langchain", "langgraph", "langsmith", "pydantic", "typing", "sayso.bots")
_PARTS = Runnable | AgentMiddleware | TaskFunction


class Reach:
    """One walk from some roots. It follows the graph's own code, and of libraries only their closures."""

    def __init__(self, *roots: object, not_into: type | None = None) -> None:
        self._packages = {"sayso", "__main__"}
        self._leads_to: dict[int, list[Any]] = {}
        self.found: list[Any] = list(roots)
        seen = set(map(id, roots))
        for item in self.found:
            if not_into and issubclass(type(item), not_into):
                continue
            others = [
                o for o in self._references(item) if not issubclass(type(o), str | bytes | int | float | None)
            ]
            self._leads_to[id(item)] = others
            for other in others:
                if id(other) not in seen:
                    seen.add(id(other))
                    self.found.append(other)

    def all(self, kind: type[Any]) -> list[Any]:
        return [item for item in self.found if issubclass(type(item), kind)]

    def own_functions(self, *roots: object) -> list[FunctionType]:
        """All of them, or those that these lead to."""
        items = _spread(roots, self._leads_to) if roots else self.found
        return [item for item in items if type(item) is FunctionType and self._is_own(module_of(item))]

    def can_pause(self, *items: object) -> bool:
        """Whether any of these, or with none given anything that was found, leads to `interrupt`."""
        return any(id(item) in self._pausing for item in items) if items else bool(self._pausing)

    def find_callers(self, items: Iterable[object]) -> list[Any]:
        """`items`, and all that leads to one of them."""
        return _spread(items, self._leads_from)

    def is_own_function(self, item: object) -> bool:
        function = item.__func__ if isinstance(item, MethodType) else item
        return isinstance(function, FunctionType) and self._is_own(module_of(function))

    @cached_property
    def _leads_from(self) -> dict[int, list[Any]]:
        leads_from: dict[int, list[Any]] = defaultdict(list)
        for item in self.found:
            for other in self._leads_to.get(id(item), ()):
                leads_from[id(other)].append(item)
        return leads_from

    @cached_property
    def _pausing(self) -> set[int]:
        return set(map(id, self.find_callers(filter(_pauses, self.all(FunctionType)))))

    def _references(self, item: Any) -> Iterator[Any]:
        kind = type(item)
        if kind is FunctionType:
            yield from self._references_of_function(item)
        elif kind is MethodType:
            yield from (item.__func__, item.__self__)
        elif kind is partial:
            yield from (item.func, *item.args, *item.keywords.values())
        elif issubclass(kind, dict | list | tuple):
            if len(item) <= LARGEST_COLLECTION:
                yield from item.values() if isinstance(item, dict) else item
        elif issubclass(kind, Pregel):
            yield from (*item.nodes.values(), getattr(item, "sayso_tools", None))
            yield getattr(getattr(item, "builder", None), "state_schema", None)
        elif kind is PregelNode:
            yield from (item.bound, *item.writers)
        elif issubclass(kind, type):
            if self._is_own(item.__module__):
                yield from (getattr(v, "__func__", v) for v in vars(item).values() if _is_method(v))
                properties = (v for v in vars(item).values() if isinstance(v, property))
                yield from (accessor for each in properties for accessor in (each.fget, each.fset))
                yield from item.__bases__
        elif issubclass(kind, _PARTS) and not issubclass(kind, BaseLanguageModel):
            self._adopt(item)
            yield from (kind, *vars(item).values())
        elif self._is_own(kind.__module__) and not issubclass(kind, BaseLanguageModel):
            yield from (kind, *getattr(item, "__dict__", {}).values())

    def _references_of_function(self, function: FunctionType) -> Iterator[Any]:
        yield getattr(function, "__wrapped__", None)
        if not self._is_own(module_of(function)):
            yield from _closure(function).values()
            return
        yield from (
            *get_annotations(function, format=Format.FORWARDREF).values(),
            *(function.__defaults__ or ()),
        )
        for value in named_values(function).values():
            yield value
            if isinstance(value, ModuleType):
                yield from _members(value, _names(function.__code__))

    def _adopt(self, part: Any) -> None:
        """Whoever wrote a node, a tool or a middleware wrote the graph, even in an installed package."""
        functions = (vars(part).get(name) for name in ("func", "afunc", "coroutine"))
        for each in (type(part), *(getattr(function, "__func__", function) for function in functions)):
            if isinstance(each, FunctionType | type) and not is_framework(each):
                self._packages.add(module_of(each).partition(".")[0])

    def _is_own(self, module: str) -> bool:
        if module.startswith(_FRAMEWORKS):
            return False
        file = getattr(sys.modules.get(module), "__file__", None)
        return module.partition(".")[0] in self._packages or bool(file and not file.startswith(_INSTALLED))


def module_of(item: FunctionType | type) -> str:
    # A wrapper takes the name of the module that it wraps; its globals tell where it was written.
    return (item.__globals__.get("__name__") if isinstance(item, FunctionType) else item.__module__) or ""


def is_framework(item: FunctionType | type) -> bool:
    module = module_of(item)
    return module.startswith(_FRAMEWORKS) or module.partition(".")[0] in sys.stdlib_module_names


def named_values(function: FunctionType) -> dict[str, Any]:
    """The closure's and the module's values that a function names."""
    names = _names(function.__code__)
    return {n: function.__globals__[n] for n in names if n in function.__globals__} | _closure(function)


def _spread(roots: Iterable[Any], edges: dict[int, list[Any]]) -> list[Any]:
    found = {id(root): root for root in roots}
    queue = list(found)
    for key in queue:
        for other in edges.get(key, ()):
            if id(other) not in found:
                found[id(other)] = other
                queue.append(id(other))
    return list(found.values())


def _pauses(function: FunctionType) -> bool:
    if is_framework(function):
        return function is interrupt or module_of(function).startswith("langchain.mcp")
    return not PAUSING_NAMES.isdisjoint(_names(function.__code__))


def _closure(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            values[name] = cell.cell_contents
        except ValueError:
            continue
    return values


def _names(code: CodeType) -> list[str]:
    inner = (name for const in code.co_consts if isinstance(const, CodeType) for name in _names(const))
    return [*code.co_names, *inner]


def _members(module: ModuleType, names: list[str]) -> Iterator[Any]:
    for name in names:
        member = vars(module).get(name)
        if isinstance(member, ModuleType) and member.__name__.startswith(f"{module.__name__}."):
            yield from _members(member, names)
        yield member


def _is_method(value: object) -> bool:
    return isinstance(value, FunctionType | staticmethod | classmethod)
