"""The tables of LangGraph's checkpoints and of its store."""

import re

import sqlalchemy as sa

from .database import metadata

_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff\\]")
_ESCAPED = re.compile(r"\\([0-9a-f]{4})")


class AnyText(sa.TypeDecorator[str]):
    """Text that may hold NUL or lone surrogates, which the databases refuse."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and _UNSTORABLE.sub(lambda found: f"\\{ord(found[0]):04x}", value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and _ESCAPED.sub(lambda found: chr(int(found[1], 16)), value)


# Whoever changes a thread locks its row here first.
threads = sa.Table(
    "checkpoint_threads",
    metadata,
    sa.Column("thread", AnyText, primary_key=True),
    # Counts writing transactions. It orders checkpoints even when replicas' clocks disagree.
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("writer", sa.Text, nullable=False),
    # Replaced whenever pieces are freed, so that a writer stops relying on those it has seen.
    sa.Column("generation", sa.Text, nullable=False),
)

checkpoints = sa.Table(
    "checkpoints",
    metadata,
    sa.Column("thread", AnyText, primary_key=True),
    sa.Column("namespace", AnyText, primary_key=True),
    sa.Column("id", AnyText, primary_key=True),
    sa.Column("parent", AnyText),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("saved_at", sa.Double, nullable=False),
    sa.Column("run", AnyText),
    sa.Column("body", sa.LargeBinary, nullable=False),
    sa.Index("checkpoints_in_order", "thread", "namespace", "revision"),
)

writes = sa.Table(
    "checkpoint_writes",
    metadata,
    sa.Column("thread", AnyText, primary_key=True),
    sa.Column("namespace", AnyText, primary_key=True),
    sa.Column("checkpoint", AnyText, primary_key=True),
    sa.Column("task", AnyText, primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("path", AnyText, nullable=False),
    sa.Column("channel", AnyText, nullable=False),
    sa.Column("value", sa.LargeBinary, nullable=False),
)

pieces = sa.Table(
    "checkpoint_pieces",
    metadata,
    sa.Column("thread", AnyText, primary_key=True),
    sa.Column("digest", sa.LargeBinary, primary_key=True),
    # The digests that `data` mentions, end to end.
    sa.Column("needs", sa.LargeBinary, nullable=False),
    sa.Column("data", sa.LargeBinary, nullable=False),
)

memories = sa.Table(
    "memories",
    metadata,
    # Bytes, so that a prefix is a range of the index whatever the collation.
    sa.Column("namespace", sa.LargeBinary, primary_key=True),
    # A model may choose a key that is longer than Postgres can index.
    sa.Column("key_digest", sa.LargeBinary, primary_key=True),
    sa.Column("key", AnyText, nullable=False),
    sa.Column("value", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("updated_at", sa.Double, nullable=False),
)
