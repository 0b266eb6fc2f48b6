"""Work is stored here before anyone is told that it arrived, under a key that makes a repeat harmless."""

import secrets
from collections.abc import Collection, Sequence

import sqlalchemy as sa

from ..adapters.events import Message
from ..approvals.language import _
from . import outbox
from .services import Change
from .storage.database import insert_new, upserts
from .storage.tables import inbox
from .work import Conversation, Incoming, Task

Arrival = tuple[Message, float]

_ADD = upserts(inbox, lambda insert: insert.on_conflict_do_nothing().returning(inbox.c.key))
_FINISH = inbox.update().where(inbox.c.id == sa.bindparam("entry")).values(state="done", task=sa.null())


def add(
    change: Change, address: str, key: str, account: str, task: Task, conversation: Conversation | None = None
) -> None:
    row = {"key": key, "address": address, "account": account, "task": task, "conversation": conversation}
    if insert_new(change.connection, inbox, {**row, "state": "new", "received_at": change.now}):
        change.inboxes.add(address)


def add_messages(connection: sa.Connection, arrivals: Sequence[Arrival]) -> set[str]:
    """In one statement, and in order. Gives the keys that were new."""
    rows = [
        {
            "key": message.key,
            "address": str(message.address),
            "account": message.sender.account,
            "task": Incoming(message),
            "state": "new",
            "received_at": at,
        }
        for message, at in arrivals
    ]
    return set(connection.scalars(_ADD[connection.dialect.name], rows)) if rows else set()


def reserve_id(change: Change, address: str) -> int:
    """For a turn that no event began."""
    row = {
        "key": secrets.token_hex(16),
        "address": address,
        "account": "",
        "state": "done",
        "received_at": change.now,
    }
    return change.connection.execute(inbox.insert().returning(inbox.c.id), row).scalar_one()


def finish(change: Change, entries: Collection[int]) -> None:
    if entries:
        change.connection.execute(_FINISH, [{"entry": entry} for entry in entries])


def hold(change: Change, entry: int, conversation: Conversation) -> None:
    change.connection.execute(
        inbox.update().where(inbox.c.id == entry).values(state="held", conversation=conversation)
    )


def count_held(connection: sa.Connection, address: str) -> int:
    held = sa.select(sa.func.count()).where(inbox.c.address == address, inbox.c.state == "held")
    return connection.execute(held).scalar_one()


def report_full(change: Change, address: str) -> None:
    """At most once a minute."""
    text = _("{count} messages are already waiting here. I skip further ones until those are handled.")
    key = f"full:{address}:{change.now // 60}"
    outbox.notify(change, address, key, text.format(count=change.settings.limits.queue_depth))


def release(change: Change, address: str) -> None:
    """Look again at what waited behind a card."""
    held = inbox.update().where(inbox.c.address == address, inbox.c.state == "held")
    if change.connection.execute(held.values(state="new")).rowcount:
        change.inboxes.add(address)
