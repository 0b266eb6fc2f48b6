"""What the bot has to say, stored in the transaction that gave rise to it. `courier` delivers it."""

from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from ..adapters.content import Card, Content
from ..adapters.events import Address
from ..approvals.language import current_locale
from .services import Change
from .storage.database import insert_new
from .storage.tables import outbox

Role = Literal["home", "card", "status", "relay", "prompt", "notice"]
"""A request's message in its own conversation, its card elsewhere, its requester's view elsewhere,
a line passed to or from the staff, a form's prompt, or a notice that has a request's button."""

NOW = 0.0
"""Due whatever the clock says."""

# A delivery under way stays with its owner, so that two replicas never edit one message at once.
_NEXT_OWNER = sa.case((outbox.c.due_at.is_(None), sa.bindparam("me", type_=sa.Text)), else_=outbox.c.owner)
_REWRITE = (
    outbox.update()
    .where(outbox.c.key == sa.bindparam("message"))
    .values(version=outbox.c.version + 1, due_at=NOW, owner=_NEXT_OWNER, refusals=0)
    .returning(outbox.c.address)
)


@dataclass(frozen=True)
class Posted:
    key: str
    address: str
    role: Role
    request_id: str | None


def post(
    change: Change,
    address: str,
    key: str,
    content: Content | None,
    *,
    replacing: str = "",
    request_id: str | None = None,
    role: Role | None = None,
    locale: str | None = None,
) -> bool:
    """False if the key was posted before. `replacing` names a preview's message to take over."""
    row = {
        "key": key,
        "address": address,
        "content": content,
        "version": 1,
        "sent": [(replacing, "")] if replacing else [],
        "request_id": request_id,
        "role": role,
        # Among a request's messages, a locale marks the copies of its card.
        "locale": locale if request_id else current_locale(),
        "due_at": NOW,
        "owner": change.replica,
        "unsure": False,
        "refusals": 0,
        "created_at": change.now,
    }
    change.outboxes.add(address)
    return insert_new(change.connection, outbox, row)


def notify(change: Change, address: str, key: str, text: str) -> bool:
    return post(change, address, key, Card(text=text))


def rewrite(change: Change, key: str, content: Content | None) -> None:
    """Make a message show something else. None deletes it."""
    values = {"message": key, "content": content, "me": change.replica}
    change.outboxes.update(change.connection.scalars(_REWRITE, values))


def redo(change: Change, *which: sa.ColumnElement[bool]) -> None:
    """Write these messages again, since a replica that was given up may have written over them."""
    again = outbox.update().where(*which).values(version=outbox.c.version + 1, due_at=NOW, unsure=True)
    change.connection.execute(again)


def repost(change: Change, address: str, key: str, content: Content) -> None:
    """Replace a message with a new one at the end of the chat."""
    rewrite(change, key, None)
    retired = outbox.c.key + "@" + sa.cast(outbox.c.id, sa.Text)
    change.connection.execute(outbox.update().where(outbox.c.key == key).values(key=retired))
    post(change, address, key, content)


def has_unsent(connection: sa.Connection, address: str, now: float) -> bool:
    unsent = sa.exists().where(outbox.c.address == address, outbox.c.due_at <= now)
    return bool(connection.scalar(sa.select(unsent)))


def replied_to(connection: sa.Connection, address: Address, message_id: str) -> Posted | None:
    """The card or prompt that a reply in this chat refers to."""
    rows = connection.execute(
        sa.select(outbox.c.key, outbox.c.address, outbox.c.role, outbox.c.request_id).where(
            outbox.c.message_id == message_id, outbox.c.role.is_not(None), in_chat(outbox.c.address, address)
        )
    )
    return next((Posted(*row) for row in rows), None)


def in_chat(column: sa.ColumnElement[str], address: Address) -> sa.ColumnElement[bool]:
    return (column == address.whole_chat) | column.startswith(f"{address.whole_chat}:", autoescape=True)
