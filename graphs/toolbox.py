"""A team's tools: where they come from, who holds which, and which wait for approval."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import filter as matching

from langchain_core.tools import BaseTool, tool

from ..approvals import pauses
from ..approvals.errors import SetupError
from .importing import import_object
from .options import Options, Specialist, ToolSource


@dataclass(frozen=True)
class Toolbox:
    held_by: Mapping[str, tuple[BaseTool, ...]]
    gated: frozenset[str]


def load_toolbox(options: Options, specialists: Mapping[str, Specialist]) -> Toolbox:
    loader = _Loader(options)
    listed = [source for specialist in specialists.values() for source in specialist.tools]
    unclaimed = [source for name in options.mcp if (source := f"mcp:{name}") not in listed]
    held_by = {
        name: by_name(loader.load([*specialist.tools, *options.tools, *unclaimed]))
        for name, specialist in specialists.items()
    }
    tools = by_name(each for held in held_by.values() for each in held.values())
    gated = frozenset(loader.gated | _named(options.approve, list(tools), "approve"))
    # The mark goes on a copy, since another graph may use the same tool without approval.
    tools |= {
        name: pauses(tools[name].model_copy(update={"metadata": {**(tools[name].metadata or {})}}))
        for name in gated
    }
    return Toolbox({owner: tuple(tools[name] for name in held) for owner, held in held_by.items()}, gated)


def by_name(tools: Iterable[BaseTool]) -> dict[str, BaseTool]:
    """Rules and cards know a tool only by its name, so a name must mean one tool."""
    found: dict[str, BaseTool] = {}
    for each in tools:
        if found.setdefault(each.name, each) is not each:
            raise SetupError(f'Two different tools are named "{each.name}". Rename one.')
    return found


def _named(patterns: Iterable[str], names: Sequence[str], setting: str) -> set[str]:
    found: set[str] = set()
    for pattern in patterns:
        if not (matches := matching(names, pattern)):
            known = ", ".join(sorted(names)) or "none"
            raise SetupError(f'"{pattern}" in {setting} names no tool. The tools are: {known}.')
        found.update(matches)
    return found


class _Loader:
    """Loads each source once, however many specialists list it."""

    def __init__(self, options: Options) -> None:
        self.gated: set[str] = set()
        self._options = options
        self._loaded: dict[str | int, list[BaseTool]] = {}

    def load(self, sources: Iterable[ToolSource]) -> list[BaseTool]:
        tools: list[BaseTool] = []
        for source in sources:
            key = source if isinstance(source, str) else id(source)
            if key not in self._loaded:
                self._loaded[key] = self._from_text(source) if isinstance(source, str) else [_as_tool(source)]
            tools += self._loaded[key]
        return tools

    def _from_text(self, source: str) -> list[BaseTool]:
        if source == "web_search":
            return [_web_search()]
        if source.startswith("mcp:"):
            return self._from_server(source.removeprefix("mcp:"))
        found = import_object(source, self._options.folder)
        return self.load(found if isinstance(found, list | tuple) else [found])

    def _from_server(self, name: str) -> list[BaseTool]:
        from .mcp_tools import list_mcp_tools  # Takes a second to import.

        if (server := self._options.mcp.get(name)) is None:
            raise SetupError(f'"mcp:{name}" names no MCP server. Describe it under mcp.{name}.')
        tools = list_mcp_tools(name, server, self._options.folder)
        names = [each.name for each in tools]
        self.gated |= set(names) - _named(server.exempt, names, f"mcp.{name}.exempt")
        return tools


def _as_tool(source: object) -> BaseTool:
    if isinstance(source, BaseTool):
        return source
    if not callable(source):
        raise SetupError(
            f"A {type(source).__name__} is not a tool. Name a tool, a function or a list of them."
        )
    if not source.__doc__:
        name = getattr(source, "__name__", source)
        raise SetupError(f'The tool "{name}" has no docstring. Add one that tells the model what it does.')
    return tool(source)


def _web_search() -> BaseTool:
    if not os.environ.get("TAVILY_API_KEY"):
        raise SetupError("web_search needs TAVILY_API_KEY, which is not set.")
    try:
        from langchain_tavily import TavilySearch  # pyright: ignore[reportMissingImports]
    except ImportError:
        raise SetupError(
            "web_search is not installed. Install Sayso with its extra: sayso[search]."
        ) from None
    return TavilySearch(name="web_search", max_results=5)
