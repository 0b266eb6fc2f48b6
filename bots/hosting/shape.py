"""What can be told of a graph without running it."""

import dataclasses
from annotationlib import Format, get_annotations
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum
from types import FunctionType, MethodType
from typing import Any, Literal, cast

from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware
from langchain_core.tools import BaseTool
from langgraph.constants import END, START
from langgraph.graph import StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel
from langgraph.types import Send
from pydantic import BaseModel

from ...approvals.question import Json
from ...approvals.schemas import Shape as SchemaShape
from ...approvals.schemas import fill_defaults
from .analysis.source import snapshot_sources
from .internals import PregelNode, TaskFunction, build_serde_allowlist
from .labels import Labels
from .ledger import Gate
from .lookout import Stops
from .reach import Reach, is_framework, module_of
from .settings import AgentSettings
from .tool_schemas import build_tool_schema
from .versions import hash_middleware, hash_source

NodePath = tuple[str, ...]
"""The names of the nodes from the root graph down to a task."""

PASSIVE_MIDDLEWARE = frozenset(
    {
        "ContextEditingMiddleware",
        "HumanInTheLoopMiddleware",
        "ModelCallLimitMiddleware",
        "ModelFallbackMiddleware",
        "ModelRetryMiddleware",
        "SummarizationMiddleware",
        "TodoListMiddleware",
        "ToolCallLimitMiddleware",
    }
)
"""LangChain's middleware that has no side effect and leaves the model's words alone."""

_REWRITING_HOOKS = ("wrap_model_call", "after_model", "after_agent")


class Shape:
    def __init__(self, graph: Pregel, settings: AgentSettings) -> None:
        self.root = graph
        self._settings = settings
        self.reach = reach = Reach(graph)
        self.graphs: list[Pregel] = reach.all(Pregel)
        self.tool_nodes: list[ToolNode] = reach.all(ToolNode)
        self.tools: dict[str, BaseTool] = {tool.name: tool for tool in reach.all(BaseTool)}
        self.functions = {getattr(f.func, "__name__", ""): f for f in reach.all(TaskFunction)}
        self.own_functions = [f for f in reach.own_functions() if not module_of(f).startswith("sayso.")]
        self.direct_tools = frozenset(name for name, tool in self.tools.items() if tool.return_direct)
        self.has_breakpoints = any(map(has_breakpoints, self.graphs))
        self._graphs_by_node: dict[str, list[Pregel]] = defaultdict(list)
        for each in self.graphs:
            for name in each.nodes:
                self._graphs_by_node[name].append(each)
        self.pausing_ids = set(map(id, self._find_pausing()))
        """Of all that can be suspended: by `interrupt()`, by middleware or by a breakpoint."""
        self.main = dict(_sharing_messages(graph, ()))
        """The root and the subgraphs that write to its messages."""
        self.authored = {path for path, each in self.main.items() if not _is_built_by_library(each)}
        """Those of them whose parallel branches may each have something to say."""
        self.answering = frozenset(_answering(graph, ()))
        self._effect_free = {id(each): _effect_free(each) for each in self.graphs}
        # Breakpoints and parallel answers are recognized from earlier checkpoints, so all must be kept.
        looks_back = has_breakpoints(graph) or (() in self.authored and _fans_out(graph))
        defers = isinstance(getattr(graph, "builder", None), StateGraph) and not looks_back
        self.deferrable = self._effect_free[id(graph)] if defers else frozenset()
        self._versions: dict[tuple[Gate, NodePath, str], str | None] = {}
        self._tool_schemas: dict[str, Json | None] = {}
        self._node_functions: dict[NodePath, list[FunctionType]] = {}
        self._paths = {id(each): path for path, each in _find_subgraphs(graph, ())}
        self.labels = Labels([self.main[path] for path in self.authored])
        snapshot_sources(reach.own_functions())

    def graphs_at(self, path: NodePath) -> list[Pregel]:
        """The graph that the path's last node is in, or the candidates if it is called from a function."""
        graph = self.root
        for name in path[:-1]:
            if name not in graph.nodes or not isinstance(inner := graph.nodes[name].bound, Pregel):
                return self._graphs_by_node.get(path[-1], [])
            graph = inner
        return [graph] if path[-1] in graph.nodes else []

    def nodes_at(self, path: NodePath) -> list[PregelNode]:
        return [graph.nodes[path[-1]] for graph in self.graphs_at(path)]

    def runs_tools(self, path: NodePath) -> bool:
        nodes = self.nodes_at(path)
        return bool(nodes) and all(isinstance(node.bound, ToolNode) for node in nodes)

    def may_act(self, path: NodePath) -> bool:
        """Whether the node's own code, apart from tools and subgraphs, may have a side effect."""
        graphs, name = self.graphs_at(path), path[-1]
        return not graphs or any(
            name not in self._effect_free[id(graph)]
            and not isinstance(graph.nodes[name].bound, ToolNode | Pregel)
            for graph in graphs
        )

    def may_end_graph(self, path: NodePath) -> bool:
        ways = [find_successors(graph, path[-1]) for graph in self.graphs_at(path)]
        return not ways or any(END in each for each in ways)

    def is_idempotent(self, name: str) -> bool:
        return name in self._settings.idempotent or _is_marked(self.tools.get(name), "sayso_idempotent")

    def breakpoints_at(self, path: NodePath, side: Literal["before", "after"]) -> bool:
        stops = (Stops(g.interrupt_before_nodes, g.interrupt_after_nodes) for g in self.graphs_at(path))
        return any(each(path[-1], side) for each in stops)

    def version(self, gate: Gate, path: NodePath, tool: str) -> str | None:
        """None if the same code may not pause again."""
        if (key := (gate, path, tool)) not in self._versions:
            hash_code = hash_source if gate in ("node", "tool") else hash_middleware
            self._versions[key] = hash_code(self._code_of(*key))
        return self._versions[key]

    def has_interrupt(self, gate: Gate, path: NodePath, tool: str) -> bool:
        code = self._code_of(gate, path, tool)
        return bool(code) and self.reach.can_pause(*code)

    def is_own_function(self, item: object) -> bool:
        function = getattr(item, "__func__", item) if isinstance(item, MethodType) else item
        return self.reach.is_own_function(item) and not module_of(cast(FunctionType, function)).startswith(
            "sayso.approvals"
        )

    def is_library_node(self, path: NodePath) -> bool:
        """Whether LangChain chose its name, as for `model` and `tools` in `create_agent`."""
        graphs = self.graphs_at(path)
        return bool(graphs) and all(map(is_prebuilt_agent, graphs))

    def get_path(self, graph: Pregel) -> NodePath:
        """Empty for the root, and for a subgraph that is called from a function."""
        return self._paths.get(id(graph), ())

    def get_tool_schema(self, name: str) -> Json | None:
        if name not in self._tool_schemas and name in self.tools:
            self._tool_schemas[name] = build_tool_schema(self.tools[name])
        return self._tool_schemas.get(name)

    def fill_tool_defaults(self, name: str, args: Json) -> Json:
        return fill_defaults(SchemaShape.of(self.get_tool_schema(name)), args)

    def find_node_functions(self, path: NodePath) -> list[FunctionType]:
        """The graph's own functions that a node or `@task` may call, outside its tools and subgraphs."""
        if path not in self._node_functions:
            code = [each for each in self._code_of("node", path, "") if not isinstance(each, ToolNode)]
            self._node_functions[path] = find_own_functions(code)
        return self._node_functions[path]

    def find_pausing_names(self) -> set[str]:
        """Of the tools, tasks and nodes that a pause can be within."""
        nodes = (
            (name, node.bound)
            for graph in self.graphs
            if not is_prebuilt_agent(graph)
            for name, node in graph.nodes.items()
        )
        return {
            name
            for name, code in (*nodes, *self.tools.items(), *self.functions.items())
            if id(code) in self.pausing_ids
        }

    def _find_pausing(self) -> list[Any]:
        reach = self.reach
        gates = (*reach.all(HumanInTheLoopMiddleware), *filter(has_breakpoints, self.graphs))
        declared = (tool for name, tool in self.tools.items() if self.is_declared_to_pause(name))
        return [*reach.find_callers((*gates, *declared)), *filter(reach.can_pause, reach.found)]

    def _code_of(self, gate: Gate, path: NodePath, tool: str) -> list[Any]:
        if gate == "tool":
            return [each for each in self.reach.all(BaseTool) if each.name == tool]
        nodes = [node.bound for node in self.nodes_at(path)]
        return nodes or [function for name, function in self.functions.items() if name == path[-1]]

    def allowlist(self) -> set[tuple[str, ...]]:
        """The classes that a checkpoint may bring back: those that the graph's own code names."""
        schemas: list[Any] = [item for item in self.reach.all(type) if _is_own_data(item)]
        for graph in self.graphs:
            builder = getattr(graph, "builder", None)
            schemas += builder.schemas if isinstance(builder, StateGraph) else ()
            schemas += (value_type(graph, key) for key in graph.channels)
        for function in self.functions.values():
            schemas += get_annotations(function.func, format=Format.FORWARDREF).values()
        return build_serde_allowlist(schemas=schemas)

    def is_declared_to_pause(self, name: str) -> bool:
        return name in self._settings.pausing_tools or _is_marked(self.tools[name], "sayso_pauses")


def find_own_functions(roots: Sequence[object]) -> list[FunctionType]:
    """Those that the graph's author wrote, and that `roots` lead to without entering a subgraph."""
    functions = Reach(*roots, not_into=Pregel).own_functions()
    return [function for function in functions if not module_of(function).startswith("sayso.")]


def _find_subgraphs(graph: Pregel, path: NodePath) -> Iterator[tuple[NodePath, Pregel]]:
    yield path, graph
    for name, node in graph.nodes.items():
        if isinstance(node.bound, Pregel):
            yield from _find_subgraphs(node.bound, (*path, name))


def value_type(graph: Pregel, key: str) -> Any:
    # Managed values, such as `RemainingSteps`, have none.
    return getattr(graph.channels[key], "ValueType", Any)


def has_breakpoints(graph: Pregel) -> bool:
    return bool(graph.interrupt_before_nodes or graph.interrupt_after_nodes)


def downstream(graph: Pregel, names: set[str]) -> set[str]:
    """The nodes that may run after these."""
    found: set[str] = set()
    frontier = set(names)
    while frontier:
        frontier = {after for name in frontier for after in find_successors(graph, name)} - found - {END}
        found |= frontier
    return found


def find_successors(graph: Pregel, name: str) -> set[str]:
    builder = getattr(graph, "builder", None)
    anywhere = {*graph.nodes, END} - {START}
    if not isinstance(builder, StateGraph) or name not in (*builder.nodes, START):
        return anywhere
    ways = {end for start, end in builder.edges if start == name}
    ways.update(end for starts, end in builder.waiting_edges if name in starts)
    ways.update(builder.nodes[name].ends or () if name != START else ())
    for branch in builder.branches.get(name, {}).values():
        ways.update(branch.ends.values() if branch.ends else anywhere)
    # With no edge at all, a node may still go anywhere by returning a Command.
    return ways or anywhere


def _fans_out(graph: Pregel) -> bool:
    builder = getattr(graph, "builder", None)
    starts = [start for start, _ in builder.edges] if isinstance(builder, StateGraph) else []
    return len(starts) > len(set(starts)) or Send in Reach(*graph.nodes.values(), not_into=Pregel).all(type)


def _sharing_messages(graph: Pregel, path: NodePath) -> list[tuple[NodePath, Pregel]]:
    found = [(path, graph)]
    for name, node in graph.nodes.items():
        if isinstance(node.bound, Pregel) and "messages" in node.bound.channels.keys() & graph.channels:
            found += _sharing_messages(node.bound, (*path, name))
    return found


def _answering(graph: Pregel, path: NodePath) -> list[NodePath]:
    """The nodes whose model output reaches the person unchanged."""
    if is_prebuilt_agent(graph):
        return [] if any(map(_may_rewrite, _middleware(graph))) else [(*path, "model")]
    found: list[NodePath] = []
    tool_nodes = {name for name, node in graph.nodes.items() if isinstance(node.bound, ToolNode)}
    for name, node in graph.nodes.items():
        if name != START and find_successors(graph, name) - tool_nodes == {END}:
            inner = node.bound
            found += _answering(inner, (*path, name)) if isinstance(inner, Pregel) else [(*path, name)]
    return found


def _effect_free(graph: Pregel) -> frozenset[str]:
    names = {name for name, node in graph.nodes.items() if _is_marked(node, "sayso_effect_free")}
    if is_prebuilt_agent(graph):
        passive = {item.name for item in _middleware(graph) if _is_passive(item)}
        names.update(name for name in graph.nodes if name == "model" or name.rpartition(".")[0] in passive)
    return frozenset({START, *names})


def is_prebuilt_agent(graph: Pregel) -> bool:
    return (graph.config or {}).get("metadata", {}).get("ls_integration") == "langchain_create_agent"


def _is_built_by_library(graph: Pregel) -> bool:
    return is_prebuilt_agent(graph) or hasattr(graph, "sayso_tools")


def _middleware(graph: Pregel) -> list[AgentMiddleware]:
    return Reach(*graph.nodes.values(), not_into=Pregel).all(AgentMiddleware)


def _is_passive(middleware: AgentMiddleware) -> bool:
    return is_framework(type(middleware)) and type(middleware).__name__ in PASSIVE_MIDDLEWARE


def _may_rewrite(middleware: AgentMiddleware) -> bool:
    return not _is_passive(middleware) and any(
        getattr(type(middleware), hook) is not getattr(AgentMiddleware, hook)
        for name in _REWRITING_HOOKS
        for hook in (name, f"a{name}")
    )


def _is_marked(item: BaseTool | PregelNode | None, mark: str) -> bool:
    return bool(item and item.metadata and item.metadata.get(mark))


def _is_own_data(item: object) -> bool:
    return (
        isinstance(item, type)
        and (issubclass(item, BaseModel | Enum) or dataclasses.is_dataclass(item))
        and not is_framework(item)
    )
