"""`sayso graphs`."""

from typing import Annotated

import typer

from .operating import do_without_model
from .terminal import print_table, printable


def graphs(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[GRAPH]", help="Print this graph, built-in or your own, as Mermaid."),
    ] = None,
) -> None:
    """List the built-in graphs, or draw one."""
    from ...graphs import BUILT_IN

    if name:
        typer.echo(printable(_mermaid(name)))
    else:
        print_table(("", ""), ((name, graph.summary) for name, graph in BUILT_IN.items()))


def _mermaid(name: str) -> str:
    import asyncio

    from ..hosting.loading import load_graph
    from ..hosting.settings import AgentSettings
    from ..settings import load_settings

    settings = load_settings()
    configured = {each.graph: each for each in settings.agents.values()}
    configured[settings.graph or settings.agent.graph] = settings.agent
    do_without_model()
    graph = asyncio.run(load_graph(name, configured.get(name, AgentSettings()), settings.folder, None))
    chart = getattr(graph, "sayso_chart", None) or graph.get_graph()
    for node in chart.nodes.values():
        # Mermaid would print all of a node's metadata under its name.
        breakpoints = {key: value for key, value in (node.metadata or {}).items() if key == "__interrupt"}
        chart.nodes[node.id] = node._replace(metadata=breakpoints)
    return chart.draw_mermaid().rstrip()
