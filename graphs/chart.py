"""Who passes work to whom: what `sayso graphs` draws in place of a built-in graph's nodes."""

from collections import Counter
from collections.abc import Iterable

from langchain_core.runnables.graph import Graph as Chart
from langgraph.graph import START

from .team import Graph


def charted(graph: Graph, first: str, links: Iterable[tuple[str, str]]) -> Graph:
    chart, every_link = Chart(), [(START, first), *links]
    ways_out = Counter(source for source, _target in every_link)
    for source, target in every_link:
        start, end = (chart.nodes.get(name) or chart.add_node(None, name) for name in (source, target))
        chart.add_edge(start, end, conditional=ways_out[source] > 1)
    vars(graph)["sayso_chart"] = chart
    return graph
