"""From GRAPH to a compiled graph."""

import inspect
import json
from annotationlib import Format
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager, AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...approvals.errors import SetupError
from ...approvals.question import Json
from ...graphs import BUILT_IN
from ...graphs.importing import add_to_path, describe, import_object, suggest
from ..environment import export_variables
from .settings import AgentSettings

if TYPE_CHECKING:
    from langgraph.pregel import Pregel
    from sqlalchemy import Engine

MANIFEST = "langgraph.json"


def default_graph(folder: Path, fallback: str) -> str:
    """The only graph in langgraph.json, else the fallback."""
    names = list(_read_manifest(folder).get("graphs", ()))
    return names[0] if len(names) == 1 else fallback


async def load_graph(
    graph: object,
    settings: AgentSettings,
    folder: Path,
    engine: Engine | None,
    stack: AsyncExitStack | None = None,
) -> Pregel:
    """A factory that is a context manager stays open until `stack` closes; with none, not at all."""
    from langgraph.graph import StateGraph
    from langgraph.pregel import Pregel

    if stack is None:
        async with AsyncExitStack() as stack:
            return await load_graph(graph, settings, folder, engine, stack)
    if graph is None and (graph := settings.graph) is None:
        raise SetupError('An agent has no graph: add graph = "file.py:name" to its settings.')
    label = graph if isinstance(graph, str) else "The graph"
    found = _resolve(graph, folder) if isinstance(graph, str) else graph
    try:
        if callable(found):
            arguments = _arguments(found, label, settings.options, {"engine": engine, "folder": folder})
            found = await _enter(found(**arguments), stack)
        elif settings.options:
            raise SetupError(f"{label} is not a factory, so it takes no options: remove them.")
        if isinstance(found, StateGraph):
            found = found.compile()
    except SetupError:
        raise
    except Exception as error:
        raise SetupError(f"{label} cannot be built: {describe(error)}") from error
    if not isinstance(found, Pregel):
        raise SetupError(
            f"{label} gives a {type(found).__name__}: name a compiled graph, a StateGraph, "
            "or a function that returns one."
        )
    return found


def get_parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Accepts annotations whose names are imported only under `TYPE_CHECKING`."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters


def _resolve(graph: str, folder: Path) -> object:
    manifest = _read_manifest(folder)
    listed = manifest.get("graphs", {})
    if graph in BUILT_IN and graph not in listed:
        return import_object(BUILT_IN[graph].target, folder)
    if graph.endswith(".py"):
        raise SetupError(f"{graph} is only a file: add the graph's name, as in {graph}:graph.")
    if graph not in listed and ":" not in graph:
        names = [*listed, *BUILT_IN]
        hint = suggest(graph, names) or f" Use file.py:name or one of {', '.join(names)}."
        raise SetupError(f"There is no graph {graph!r}.{hint}")
    _prepare(manifest, folder)
    entry = listed.get(graph, graph)
    return import_object(str(entry.get("path") if isinstance(entry, dict) else entry), folder)


def _read_manifest(folder: Path) -> Json:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise SetupError(f"{MANIFEST} cannot be read: {error}. Correct the file.") from error
    if not isinstance(manifest, dict) or not isinstance(manifest.get("graphs", {}), dict):
        raise SetupError(f'{MANIFEST} must look like {{"graphs": {{"agent": "./agent.py:graph"}}}}.')
    return manifest


def _prepare(manifest: Json, folder: Path) -> None:
    export_variables(folder)
    for dependency in manifest.get("dependencies", ()):
        if not dependency.startswith("."):
            continue
        local = (folder / dependency).resolve()
        if not local.is_dir():
            raise SetupError(f"{MANIFEST} depends on {dependency}, which is no folder. Correct the path.")
        add_to_path(local)
        if (local / "__init__.py").is_file():
            add_to_path(local.parent)
        if (local / "src").is_dir():
            add_to_path(local / "src")


def _arguments(factory: Callable[..., Any], label: str, options: Json, offered: Json) -> Json:
    parameters = get_parameters(factory).values()
    named = {p.name: p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    arguments = {name: value for name, value in offered.items() if name in named}
    config = next((n for n, p in named.items() if n == "config" or "RunnableConfig" in str(p.annotation)), "")
    if config:
        arguments[config] = {"configurable": dict(options)}
    for name, value in options.items():
        if name in named or any(p.kind is p.VAR_KEYWORD for p in parameters):
            arguments[name] = value
        elif not config:
            known = [other for other in named if other not in offered]
            hint = suggest(name, known) or f" It takes: {', '.join(known) or 'none'}."
            raise SetupError(f"{label} has no option {name!r}.{hint}")
    for name, parameter in named.items():
        if name not in arguments and parameter.default is parameter.empty:
            raise SetupError(f"{label} needs {name!r}: set it under [agent.options].")
    return arguments


async def _enter(made: Any, stack: AsyncExitStack) -> object:
    if inspect.isawaitable(made):
        made = await made
    if isinstance(made, AbstractAsyncContextManager):
        return await stack.enter_async_context(made)
    return stack.enter_context(made) if isinstance(made, AbstractContextManager) else made
