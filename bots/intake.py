"""Where every event arrives. It is stored, or dealt with, before the platform hears that it came."""

import logging
from dataclasses import replace

import sqlalchemy as sa
from sqlalchemy.exc import OperationalError

from ..adapters.events import (
    Address,
    ChatMoved,
    Event,
    HomeOpened,
    Message,
    Press,
    Response,
    Stop,
    Submission,
)
from ..adapters.protocol import TryLater
from ..approvals.language import _, in_language
from . import inbox, outbox, presses
from .inbox import Arrival
from .people import identify
from .places import move_chat
from .services import Services
from .storage import tables
from .storage.tables import drafts, places, requests
from .text import sendable
from .work import Command

log = logging.getLogger(__name__)

_ADDRESSES = sa.bindparam("addresses", expanding=True)
_JOINED = sa.union(
    sa.select(places.c.address).where(places.c.address.in_(_ADDRESSES)),
    sa.select(tables.inbox.c.address).where(
        tables.inbox.c.address.in_(_ADDRESSES), tables.inbox.c.state == "new"
    ),
)
_AT, _SENDER = sa.bindparam("at"), sa.bindparam("sender")
_IS_AWAITED = sa.select(
    sa.exists().where(drafts.c.address == _AT, drafts.c.account == _SENDER, drafts.c.awaiting.is_not(None))
    | sa.exists().where(requests.c.address == _AT, requests.c.blocking, requests.c.account == _SENDER)
)


async def receive(services: Services, event: Event) -> Response:
    services = replace(services, db=services.db.urgent)
    match event:
        case Message():
            message = _within_limits(event, services.settings.limits.message_chars)
            if await services.db.ask_in_group(_store_messages, (message, services.clock())):
                services.wake_inbox(str(message.address))
        case Stop():
            stop = Command("stop", "button", event.sender, private=False, answer_in=str(event.address))
            await services.change(inbox.add, str(event.address), event.key, event.sender.account, stop)
        case ChatMoved():
            await services.change(move_chat, Address(event.platform, event.old_chat), event.new_chat)
        case Press() | Submission() | HomeOpened():
            return await _answer_at_once(services, event)
    return Response()


async def _answer_at_once(services: Services, event: Press | Submission | HomeOpened) -> Response:
    try:
        person = await identify(services, event.sender, private=False)
        with in_language(person.speaker.locale):
            return replace(await presses.handle(services, person, event), locale=person.speaker.locale)
    except TryLater as fault:
        log.warning("Could not check who %s is: %s", event.sender.account, fault, extra={"action": "press"})
        with in_language(event.sender.locale):
            text = _("I could not check who you are just now, so nothing was changed. Please try again.")
    except OperationalError:
        raise  # Unacknowledged, so that the platform tries again or says that it failed.
    except Exception:
        # Telegram would deliver it again for ever, and hold up all that comes after it.
        log.exception("A press could not be handled", extra={"action": "press"})
        with in_language(event.sender.locale):
            text = _("Something went wrong, and I could not handle that.")
    return Response(errors={"": text}) if isinstance(event, Submission) else Response(text)


def _within_limits(message: Message, length: int) -> Message:
    # One character over the limit is kept: enough for the message to be refused in its turn.
    return replace(
        message, text=sendable(message.text[: length + 1]), quoted=sendable(message.quoted[:length])
    )


def _store_messages(connection: sa.Connection, arrivals: list[Arrival]) -> dict[Arrival, bool]:
    """Which are new. Other people's talk is not even stored."""
    threads = [str(message.address) for message, _at in arrivals if message.reach == "follow_up"]
    joined = set(connection.scalars(_JOINED, {"addresses": threads})) if threads else set()
    ours = []
    for message, at in arrivals:
        if message.reach == "direct" or _is_for_us(connection, message, joined):
            joined.add(str(message.address))
            ours.append((message, at))
    keys = inbox.add_messages(connection, ours)
    return {(message, at): message.key in keys for message, at in ours}


def _is_for_us(connection: sa.Connection, message: Message, joined: set[str]) -> bool:
    if message.reach == "overheard" and message.quoted:
        return False  # A reply to someone else answers no prompt of ours.
    return bool(
        (message.reach == "follow_up" and str(message.address) in joined)
        or connection.scalar(_IS_AWAITED, {"at": str(message.address), "sender": message.sender.account})
        or (message.reply_to and outbox.replied_to(connection, message.address, message.reply_to))
    )
