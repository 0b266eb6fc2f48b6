"""The tool calls that ran without a request of their own, so that `undo` can name them."""

import json
from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from ...approvals.question import Json
from ..redaction import mask_secrets
from ..storage.database import upserts
from ..text import excerpt
from .tables import tool_runs

MAX_ARGUMENTS_LENGTH = 300

_INSERT = upserts(tool_runs, lambda insert: insert.on_conflict_do_nothing())


@dataclass(frozen=True)
class ToolLogEntry:
    key: str
    """The same when a task runs the same call again."""
    name: str
    args: Json


def append_entry(connection: sa.Connection, conversation: str, turn: str, entry: ToolLogEntry) -> None:
    arguments = (
        excerpt(json.dumps(mask_secrets(entry.args), ensure_ascii=False), MAX_ARGUMENTS_LENGTH)
        if entry.args
        else ""
    )
    row = {
        "conversation": conversation,
        "key": entry.key,
        "turn": turn,
        "name": entry.name,
        "arguments": arguments,
    }
    connection.execute(_INSERT[connection.dialect.name], row)


def delete_entries(connection: sa.Connection, conversation: str, keys: Collection[str]) -> None:
    connection.execute(
        tool_runs.delete().where(tool_runs.c.conversation == conversation, tool_runs.c.key.in_(keys))
    )


def read_entries(
    connection: sa.Connection, conversation: str, turns: Collection[int]
) -> list[tuple[str, str]]:
    """Each call's name and an excerpt of its arguments, oldest first."""
    query = sa.select(tool_runs.c.name, tool_runs.c.arguments).where(
        tool_runs.c.conversation == conversation, tool_runs.c.turn.in_(map(str, turns))
    )
    return [(name, arguments) for name, arguments in connection.execute(query.order_by(tool_runs.c.id))]
