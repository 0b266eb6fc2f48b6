"""`sayso doctor`."""

import asyncio

import typer

from .serve import Graph
from .terminal import one_line


def doctor(graph: Graph = None) -> None:
    """Check tokens, chats, database, model and graph."""
    from ..checkup import check_up
    from ..logs import secrets_of
    from ..redaction import redact
    from ..settings import load_settings

    settings = load_settings()
    findings, secrets = asyncio.run(check_up(settings, graph)), secrets_of(settings)
    for finding in findings:
        mark, color = (
            ("FAIL", "red") if not finding.ok else ("note", "yellow") if finding.fix else ("ok", "green")
        )
        text = ": ".join(filter(None, (finding.subject, finding.detail)))
        typer.echo(f"{typer.style(mark.ljust(4), fg=color)}  {one_line(redact(text, secrets))}")
        for line in finding.fix.splitlines():
            typer.echo(f"      {one_line(redact(line, secrets))}")
    if not all(finding.ok for finding in findings):
        raise typer.Exit(1)
