"""What commands print. Stored text stays text: it is never read as markup or as an escape code."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, NoReturn

import typer
from typer.core import TyperGroup

from ...approvals.errors import SetupError
from ..redaction import redact

# Control codes, the marks that reorder a line on screen, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_PIPE_WIDTH = 10_000


class ReportingGroup(TyperGroup):
    """Ends any command that meets a `SetupError` with one line, instead of a traceback."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except SetupError as error:
            fail(error.cause, error.lines_to_add)


def printable(text: str) -> str:
    """With JSON's escapes, so that JSON stays valid."""
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def one_line(text: str) -> str:
    return printable(text.replace("\n", " ").replace("\t", " "))


def as_json(value: object, indent: int | None = None) -> str:
    return printable(json.dumps(value, ensure_ascii=False, indent=indent, default=str))


def timestamp(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%dT%H:%M:%SZ}"


def fail(cause: str, lines_to_add: Sequence[str] = ()) -> NoReturn:
    typer.echo(f"sayso: {one_line(redact(cause))}", err=True)
    for line in lines_to_add:
        typer.echo(one_line(line), err=True)
    raise typer.Exit(1)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """No cell is cut short. In a pipe each row is one line, for grep."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = (Column(heading, overflow="fold") for heading in headings)
    table = Table(*columns, box=None, pad_edge=False, show_header=any(headings))
    for row in rows:
        table.add_row(*(Text(one_line(str(cell))) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    with console.capture() as captured:
        console.print(table)
    for line in captured.get().splitlines():
        typer.echo(line.rstrip())
