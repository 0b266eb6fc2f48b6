"""The first format."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "places",
        sa.Column("address", sa.Text, primary_key=True),
        sa.Column("first_address", sa.Text, nullable=False),
        sa.Column("epoch", sa.BigInteger, nullable=False),
        sa.Column("agent", sa.Text),
        sa.Column("generations", sa.Text, nullable=False),
        sa.Column("attempt", sa.Text),
    )
    op.create_table(
        "inbox",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("key", sa.Text, nullable=False, unique=True),
        sa.Column("address", sa.Text, nullable=False),
        sa.Column("account", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("task", sa.Text),
        sa.Column("conversation", sa.Text),
        sa.Column("received_at", sa.Double, nullable=False),
        sa.Index("inbox_by_address", "address", "state"),
        sa.Index("inbox_new", "id", **_where("state = 'new'")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "turns",
        sa.Column("id", SERIAL, primary_key=True, autoincrement=False),
        sa.Column("conversation", sa.Text, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("agent", sa.Text, nullable=False),
        sa.Column("address", sa.Text, nullable=False),
        sa.Column("account", sa.Text, nullable=False),
        sa.Column("speaker", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("answer", sa.Text, nullable=False),
        sa.Column("ending", sa.Text, nullable=False),
        sa.Column("head_before", sa.Text),
        sa.Column("head", sa.Text),
        sa.Column("undone", sa.Boolean, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Index("turns_in_order", "conversation", "number", unique=True),
    )
    op.create_table(
        "requests",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("conversation", sa.Text, nullable=False),
        sa.Column("address", sa.Text, nullable=False),
        sa.Column("account", sa.Text, nullable=False),
        sa.Column("approvers", sa.Text, nullable=False),
        sa.Column("rules", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("blocking", sa.Boolean, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("due_at", sa.Double),
        sa.Column("body", sa.Text, nullable=False),
        sa.Index("ix_requests_conversation", "conversation"),
        sa.Index("requests_by_address", "address", "blocking"),
        sa.Index("requests_by_approvers", "state", "approvers", "created_at"),
        sa.Index("requests_by_requester", "account", "state"),
        sa.Index("requests_due", "due_at", **_where("due_at IS NOT NULL")),
    )
    op.create_table(
        "outbox",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("key", sa.Text, nullable=False, unique=True),
        sa.Column("address", sa.Text, nullable=False),
        sa.Column("content", sa.Text),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("sent", sa.Text, nullable=False),
        sa.Column("message_id", sa.Text),
        sa.Column("request_id", sa.Text),
        sa.Column("role", sa.Text),
        sa.Column("locale", sa.Text),
        sa.Column("due_at", sa.Double),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("unsure", sa.Boolean, nullable=False),
        sa.Column("refusals", sa.Integer, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Index("outbox_by_message", "message_id", **_where("role IS NOT NULL")),
        sa.Index("outbox_by_request", "request_id", **_where("request_id IS NOT NULL")),
        sa.Index("outbox_due", "address", "id", **_where("due_at IS NOT NULL")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "drafts",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("address", sa.Text, nullable=False),
        sa.Column("account", sa.Text, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("request_id", sa.Text),
        sa.Column("typed", sa.Text, nullable=False),
        sa.Column("awaiting", sa.Text),
        sa.Column("asked_at", sa.Double, nullable=False),
        sa.Index("ix_drafts_address", "address"),
        sa.Index("ix_drafts_request_id", "request_id"),
    )
    op.create_table(
        "audit",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("request_id", sa.Text, nullable=False),
        sa.Column("conversation", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("event", sa.Text, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("detail", sa.Text, nullable=False),
        sa.Index("ix_audit_conversation", "conversation"),
        sa.Index("ix_audit_request_id", "request_id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "replicas",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("started_at", sa.Double, nullable=False),
        sa.Column("seen_at", sa.Double, nullable=False),
    )
    op.create_table(
        "checkpoint_threads",
        sa.Column("thread", sa.Text, primary_key=True),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("writer", sa.Text, nullable=False),
        sa.Column("generation", sa.Text, nullable=False),
    )
    op.create_table(
        "checkpoints",
        sa.Column("thread", sa.Text, primary_key=True),
        sa.Column("namespace", sa.Text, primary_key=True),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("parent", sa.Text),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("saved_at", sa.Double, nullable=False),
        sa.Column("run", sa.Text),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sa.Index("checkpoints_in_order", "thread", "namespace", "revision"),
    )
    op.create_table(
        "checkpoint_writes",
        sa.Column("thread", sa.Text, primary_key=True),
        sa.Column("namespace", sa.Text, primary_key=True),
        sa.Column("checkpoint", sa.Text, primary_key=True),
        sa.Column("task", sa.Text, primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("channel", sa.Text, nullable=False),
        sa.Column("value", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "checkpoint_pieces",
        sa.Column("thread", sa.Text, primary_key=True),
        sa.Column("digest", sa.LargeBinary, primary_key=True),
        sa.Column("needs", sa.LargeBinary, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "memories",
        sa.Column("namespace", sa.LargeBinary, primary_key=True),
        sa.Column("key_digest", sa.LargeBinary, primary_key=True),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("value", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("updated_at", sa.Double, nullable=False),
    )
    op.create_table(
        "ledgers",
        sa.Column("thread", sa.String, primary_key=True),
        sa.Column("entries", sa.Text, nullable=False),
    )
    _make_audit_append_only()


def _where(condition: str) -> dict[str, Any]:
    return {"postgresql_where": sa.text(condition), "sqlite_where": sa.text(condition)}


def _make_audit_append_only() -> None:
    refusal = "'the audit record is append-only'"
    if op.get_bind().dialect.name == "sqlite":
        for event in ("UPDATE", "DELETE"):
            body = f"BEGIN SELECT RAISE(ABORT, {refusal}); END"
            op.execute(f"CREATE TRIGGER audit_no_{event} BEFORE {event} ON audit {body}")
    else:
        op.execute(
            f"CREATE FUNCTION refuse() RETURNS trigger AS $$ BEGIN RAISE {refusal}; END $$ LANGUAGE plpgsql"
        )
        events = "UPDATE OR DELETE OR TRUNCATE"
        op.execute(f"CREATE TRIGGER append_only BEFORE {events} ON audit EXECUTE FUNCTION refuse()")
