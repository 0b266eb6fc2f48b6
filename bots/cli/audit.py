"""`sayso audit`."""

import codecs
import csv
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time
from typing import Annotated, Any, Literal

import typer

from .operating import accounts_named, bots_data
from .terminal import as_json, fail, one_line, timestamp

COLUMNS = ("id", "time", "request", "conversation", "action", "event", "actor", "detail")

# Where a formula could begin: at a cell's start, or after the semicolon at which many locales split cells.
_FORMULA = re.compile(r"(?:^|(?<=;))(?=[\s\"]*[=+\-@＝＋－＠])")

_WHEN = "2027-01-31, 2027-01-31T09:00 (UTC unless it has an offset), or 3d for three days ago"


def audit(
    request: Annotated[str | None, typer.Option(help="Only this request.")] = None,
    conversation: Annotated[str | None, typer.Option(help="Only this conversation.")] = None,
    action: Annotated[str, typer.Option(help="Only these actions; * is a wildcard.")] = "*",
    event: Annotated[str | None, typer.Option(help="Only this event, such as vote or approved.")] = None,
    actor: Annotated[
        str | None, typer.Option(help="Only what this account, person or operator:NAME did.")
    ] = None,
    since: Annotated[str | None, typer.Option(help=f"{_WHEN}.")] = None,
    until: Annotated[str | None, typer.Option(help="The same. A date includes its whole day.")] = None,
    output: Annotated[Literal["text", "jsonl", "csv"], typer.Option("--format")] = "text",
) -> None:
    """Print or export the audit record, oldest first."""
    from ...approvals.rules import covers
    from .. import operator
    from ..storage import tables

    column = tables.audit.c
    equal = ((column.request_id, request), (column.conversation, conversation), (column.event, event))
    conditions = [field == wanted for field, wanted in equal if wanted is not None]
    if since is not None:
        conditions.append(column.at >= _moment(since, time.min))
    if until is not None:
        conditions.append(column.at <= _moment(until, time.max))
    with bots_data() as services:
        if actor is not None:
            accounts = [actor] if actor.startswith("operator:") else accounts_named(services.settings, actor)
            conditions.append(column.actor.in_(accounts))
        records = (
            (
                row.id,
                timestamp(row.at),
                row.request_id,
                row.conversation,
                row.action,
                row.event,
                row.actor,
                row.detail,
            )
            for row in operator.audit_trail(services, *conditions)
            if covers(action, row.action)
        )
        {"text": _write_text, "jsonl": _write_json_lines, "csv": _write_csv}[output](records)


def _moment(written: str, time_of_day: time) -> float:
    from pydantic import TypeAdapter

    from ...approvals.durations import Duration

    written = written.strip()
    with suppress(ValueError):
        return datetime.combine(date.fromisoformat(written), time_of_day, UTC).timestamp()
    with suppress(ValueError):
        moment = datetime.fromisoformat(written)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    with suppress(ValueError):
        return (datetime.now(UTC) - TypeAdapter(Duration).validate_python(written)).timestamp()
    fail(f"{written!r} is not a time. Write {_WHEN}.")


def _write_text(records: Iterable[tuple[Any, ...]]) -> None:
    for _id, at, request, _conversation, action, event, actor, detail in records:
        print(one_line(f"{at}  {request}  {action}  {event:<12}  {actor or '-'}  {as_json(detail)}"))


def _write_json_lines(records: Iterable[tuple[Any, ...]]) -> None:
    for record in records:
        print(as_json(dict(zip(COLUMNS, record, strict=True))))


def _write_csv(records: Iterable[tuple[Any, ...]]) -> None:
    # Without the byte order mark, Excel would not read it as UTF-8.
    writer = csv.writer(codecs.getwriter("utf-8-sig")(sys.stdout.buffer))
    writer.writerow(COLUMNS)
    for *cells, detail in records:
        writer.writerow(_FORMULA.sub("'", one_line(str(cell))) for cell in (*cells, as_json(detail)))
