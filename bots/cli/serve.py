"""`sayso run` and `sayso dev`."""

from pathlib import Path
from typing import Annotated

import typer

Graph = Annotated[
    str | None,
    typer.Argument(
        metavar="[GRAPH]",
        help="A built-in name, path/file.py:name, package.module:name, or a name in langgraph.json.",
        show_default=False,
    ),
]


def run(graph: Graph = None) -> None:
    """Serve every platform whose token is set."""
    from ..credentials import check_serving
    from ..logs import configure_logging
    from ..settings import load_settings

    settings = load_settings()
    check_serving(settings)
    configure_logging(settings)

    from .. import Bot

    Bot(graph, settings=settings).run()


def dev(
    graph: Graph = None,
    port: Annotated[
        int | None, typer.Option(envvar="PORT", min=0, max=65535, help="Default: 8000, or any that is free.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Try the bot on simulated platforms, in the browser."""
    from ..dev import run_dev

    run_dev(graph, Path.cwd(), port, browser)
