"""What hosting keeps beside the checkpoints."""

import sqlalchemy as sa

from ..storage.columns import Serial, Typed
from ..storage.database import metadata

ledgers = sa.Table(
    "ledgers",
    metadata,
    sa.Column("thread", sa.String, primary_key=True),
    sa.Column("entries", sa.Text, nullable=False),
)

tool_runs = sa.Table(
    "tool_runs",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("conversation", sa.Text, nullable=False),
    sa.Column("key", sa.Text, nullable=False),
    sa.Column("turn", sa.Text, nullable=False),
    sa.Column("name", Typed(str), nullable=False),
    sa.Column("arguments", Typed(str), nullable=False),
    sa.Index("tool_runs_by_key", "conversation", "key", unique=True),
)
