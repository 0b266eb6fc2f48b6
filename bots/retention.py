"""Deletes what is old, and erases one person. Neither touches an open request or the audit record."""

import logging
from dataclasses import dataclass

import sqlalchemy as sa

from ..adapters.events import Address
from .hosting.tables import ledgers, tool_runs
from .outbox import in_chat
from .services import Change, Services
from .storage.checkpoint_upkeep import delete_thread, prune_thread
from .storage.checkpoints import checkpoint_of
from .storage.tables import drafts, inbox, outbox, places, requests, turns

log = logging.getLogger(__name__)

_LIVE = (requests.c.state == "open") | requests.c.blocking


class StillOpen(Exception):
    """The text names the requests that must be decided first."""


@dataclass(frozen=True)
class Erased:
    conversations: int
    requests: int


async def apply(services: Services) -> None:
    keep, now = services.settings.retention, services.clock()
    await services.change(_delete_events, now - keep.events.total_seconds())
    horizon = now - keep.checkpoints.total_seconds()
    later = turns.alias()
    outdated = sa.select(turns.c.conversation).where(
        turns.c.at < horizon,
        sa.exists().where(later.c.conversation == turns.c.conversation, later.c.number > turns.c.number),
        turns.c.conversation.not_in(sa.select(requests.c.conversation).where(_LIVE)),
    )
    for (conversation,) in await services.db.read(outdated.distinct()):
        await services.db.run(_prune, conversation, horizon)


def erase(change: Change, accounts: tuple[str, ...]) -> Erased:
    """Every conversation in which these accounts spoke, shared ones too: their words are in its state."""
    connection = change.connection
    spoke = connection.execute(
        sa.select(turns.c.conversation, turns.c.address).where(turns.c.account.in_(accounts)).distinct()
    ).all()
    conversations, addresses = {row.conversation for row in spoke}, {row.address for row in spoke}
    # A new epoch cuts off any turn that is running there.
    connection.execute(
        places.update().where(places.c.address.in_(addresses)).values(epoch=places.c.epoch + 1, attempt=None)
    )
    theirs = requests.c.conversation.in_(conversations)
    not_acted_on = sa.exists().where(inbox.c.key == "decided:" + requests.c.id, inbox.c.state != "done")
    if waiting := connection.scalars(sa.select(requests.c.id).where(theirs, _LIVE | not_acted_on)).all():
        raise StillOpen(
            f"These requests still wait: {', '.join(waiting)}. Decide them first, and let the bot act."
        )
    for conversation in conversations:
        delete_thread(connection, conversation)
    connection.execute(ledgers.delete().where(ledgers.c.thread.in_(conversations)))
    connection.execute(tool_runs.delete().where(tool_runs.c.conversation.in_(conversations)))
    connection.execute(turns.delete().where(turns.c.conversation.in_(conversations)))
    connection.execute(inbox.delete().where(inbox.c.account.in_(accounts)))
    connection.execute(drafts.delete().where(drafts.c.account.in_(accounts)))
    private = [in_chat(outbox.c.address, Address.parse(account)) for account in accounts]
    about_them = outbox.c.request_id.in_(sa.select(requests.c.id).where(theirs))
    to_them = sa.or_(outbox.c.address.in_(addresses), *private) & outbox.c.request_id.is_(None)
    connection.execute(outbox.delete().where(about_them | to_them))
    return Erased(len(conversations), connection.execute(requests.delete().where(theirs)).rowcount)


def _delete_events(change: Change, horizon: float) -> None:
    connection = change.connection
    awaited = sa.select(inbox.c.address).where(inbox.c.state != "done")
    connection.execute(inbox.delete().where(inbox.c.state == "done", inbox.c.received_at < horizon))
    connection.execute(drafts.delete().where(drafts.c.asked_at < horizon, drafts.c.request_id.is_(None)))
    of_no_request = ~sa.exists().where(requests.c.id == outbox.c.request_id)
    # A request stays for as long as `undo` can name it.
    its_turn_is_gone = ~sa.exists().where(
        turns.c.conversation == requests.c.conversation, turns.c.at <= requests.c.created_at
    )
    unsent = sa.exists().where(outbox.c.request_id == requests.c.id, outbox.c.due_at.is_not(None))
    connection.execute(
        requests.delete().where(
            ~_LIVE,
            requests.c.created_at < horizon,
            its_turn_is_gone,
            ~unsent,
            requests.c.address.not_in(awaited),
        )
    )
    connection.execute(
        outbox.delete().where(outbox.c.due_at.is_(None), outbox.c.created_at < horizon, of_no_request)
    )


def _prune(connection: sa.Connection, conversation: str, horizon: float) -> None:
    """The latest state always stays, so that the conversation can go on."""
    mine = turns.c.conversation == conversation
    latest = sa.select(sa.func.max(turns.c.number)).where(mine).scalar_subquery()
    connection.execute(turns.delete().where(mine, turns.c.at < horizon, turns.c.number < latest))
    kept_turns = sa.select(sa.cast(turns.c.id, sa.Text)).where(mine)
    finished = tool_runs.c.turn.not_in(sa.select(sa.cast(inbox.c.id, sa.Text)).where(inbox.c.state == "new"))
    connection.execute(
        tool_runs.delete().where(
            tool_runs.c.conversation == conversation, tool_runs.c.turn.not_in(kept_turns), finished
        )
    )
    points = connection.scalars(sa.select(turns.c.head_before).where(mine))
    prune_thread(connection, conversation, horizon, keep={checkpoint_of(head) or "" for head in points})
