"""`sayso interrupts`."""

import asyncio

import typer

from .operating import do_without_model
from .serve import Graph
from .terminal import one_line, print_table


def interrupts(graph: Graph = None) -> None:
    """List where the graph can pause, with each card, its resume values and who decides."""
    from ..agents import inspect_agents
    from ..pause_report import describe_pauses
    from ..settings import load_settings

    settings = load_settings()
    do_without_model()
    agents = asyncio.run(inspect_agents(settings, graph))
    pauses = [(name, pause) for name, agent in agents.items() for pause in describe_pauses(settings, agent)]
    for index, (name, pause) in enumerate(pauses):
        heading = one_line(f"{name}: {pause.name}" if len(agents) > 1 else pause.name)
        typer.echo(f"\n{heading}" if index else heading)
        print_table(("", ""), ((f"  {label}", text) for label, text in pause.fields))
    if not pauses:
        typer.echo("No pause was found in the graph's code.")
