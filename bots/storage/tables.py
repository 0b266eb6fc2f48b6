"""The bot's tables. A change here needs a migration."""

from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import Field

from ...adapters.content import Content
from ...approvals.identity import Speaker
from ..requests.model import Request
from ..work import Attempt, Conversation, Task
from .columns import Serial, Typed
from .database import metadata


def _partial_index(name: str, *columns: str, where: str) -> sa.Index:
    return sa.Index(name, *columns, postgresql_where=sa.text(where), sqlite_where=sa.text(where))


# Where conversations take place: a thread, a topic, a group or a private chat.
places = sa.Table(
    "places",
    metadata,
    sa.Column("address", sa.Text, primary_key=True),
    sa.Column("first_address", sa.Text, nullable=False),  # names its conversations, also after a move
    sa.Column("epoch", sa.BigInteger, nullable=False),
    sa.Column("agent", sa.Text),
    sa.Column("generations", Typed(dict[str, int]), nullable=False),  # by agent; `new` counts up
    sa.Column("attempt", Typed(Attempt)),
)

inbox = sa.Table(
    "inbox",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("key", sa.Text, nullable=False, unique=True),
    sa.Column("address", sa.Text, nullable=False),
    sa.Column("account", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False),  # new, held behind a card, or done
    sa.Column("task", Typed(Annotated[Task, Field(discriminator="kind")])),  # dropped when done
    sa.Column("conversation", Typed(Conversation)),
    sa.Column("received_at", sa.Double, nullable=False),
    sa.Index("inbox_by_address", "address", "state"),
    _partial_index("inbox_new", "id", where="state = 'new'"),
    sqlite_autoincrement=True,
)

turns = sa.Table(
    "turns",
    metadata,
    sa.Column("id", Serial, primary_key=True, autoincrement=False),  # of its first inbox entry
    sa.Column("conversation", sa.Text, nullable=False),
    sa.Column("number", sa.Integer, nullable=False),  # not the order of ids: decisions overtake
    sa.Column("agent", sa.Text, nullable=False),
    sa.Column("address", sa.Text, nullable=False),
    sa.Column("account", sa.Text, nullable=False),
    sa.Column("speaker", Typed(Speaker), nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("text", Typed(str), nullable=False),
    sa.Column("answer", Typed(str), nullable=False),  # its beginning
    sa.Column("ending", sa.Text, nullable=False),
    sa.Column("head_before", sa.Text),
    sa.Column("head", sa.Text),
    sa.Column("undone", sa.Boolean, nullable=False),
    sa.Column("at", sa.Double, nullable=False),
    sa.Index("turns_in_order", "conversation", "number", unique=True),
)

# `body` is the request. The other columns repeat what it is looked up by.
requests = sa.Table(
    "requests",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("conversation", sa.Text, nullable=False, index=True),
    sa.Column("address", sa.Text, nullable=False),
    sa.Column("account", sa.Text, nullable=False),
    sa.Column("approvers", Typed(list[str]), nullable=False),
    sa.Column("rules", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("blocking", sa.Boolean, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("due_at", sa.Double),
    sa.Column("body", Typed(Request), nullable=False),
    sa.Index("requests_by_address", "address", "blocking"),
    sa.Index("requests_by_requester", "account", "state"),
    sa.Index("requests_by_approvers", "state", "approvers", "created_at"),
    _partial_index("requests_due", "due_at", where="due_at IS NOT NULL"),
)

# Each row is what one message should show. The courier makes the platform agree with it.
outbox = sa.Table(
    "outbox",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("key", sa.Text, nullable=False, unique=True),
    sa.Column("address", sa.Text, nullable=False),
    sa.Column("content", Typed(Annotated[Content, Field(discriminator="kind")])),  # None deletes
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("sent", Typed(list[tuple[str, str]]), nullable=False),  # each part's message id and digest
    sa.Column("message_id", sa.Text),  # of the last part, which people reply to
    sa.Column("request_id", sa.Text),
    sa.Column("role", sa.Text),
    sa.Column("locale", sa.Text),
    sa.Column("due_at", sa.Double),  # None once the platform agrees
    sa.Column("owner", sa.Text, nullable=False),  # the replica that delivers it
    sa.Column("unsure", sa.Boolean, nullable=False),  # a send may have succeeded unrecorded
    sa.Column("refusals", sa.Integer, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    _partial_index("outbox_due", "address", "id", where="due_at IS NOT NULL"),
    _partial_index("outbox_by_request", "request_id", where="request_id IS NOT NULL"),
    _partial_index("outbox_by_message", "message_id", where="role IS NOT NULL"),
    sqlite_autoincrement=True,
)

# A form that someone is filling with buttons and replies.
drafts = sa.Table(
    "drafts",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("address", sa.Text, nullable=False, index=True),
    sa.Column("account", sa.Text, nullable=False),
    sa.Column("subject", sa.Text, nullable=False),
    sa.Column("request_id", sa.Text, index=True),
    sa.Column("typed", Typed(dict[str, str]), nullable=False),
    sa.Column("awaiting", sa.Text),  # the key of the field that the next text fills
    sa.Column("asked_at", sa.Double, nullable=False),
)

# Triggers refuse to change or delete a row.
audit = sa.Table(
    "audit",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("request_id", sa.Text, nullable=False, index=True),
    sa.Column("conversation", sa.Text, nullable=False, index=True),
    sa.Column("action", Typed(str), nullable=False),
    sa.Column("event", sa.Text, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("detail", Typed(dict[str, Any]), nullable=False),
    sqlite_autoincrement=True,
)

replicas = sa.Table(
    "replicas",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("started_at", sa.Double, nullable=False),
    sa.Column("seen_at", sa.Double, nullable=False),
)
