"""Sorts a place's new events. What needs no turn is dealt with here, also while a turn is running."""

import logging
from collections import deque
from dataclasses import dataclass, field, replace

import sqlalchemy as sa
from sqlalchemy.exc import OperationalError

from ..adapters.events import Message
from ..adapters.protocol import TryLater
from ..approvals.language import _, in_language
from . import commands, drafts, typed_text
from .desk import Desk, Waiting
from .drafts import Draft
from .hosting.contract import Replaced
from .inbox import report_full
from .people import Person, identify
from .requests import store
from .requests.model import Request
from .storage import tables
from .storage.tables import inbox
from .work import Command, Entry, Incoming

log = logging.getLogger(__name__)

_HERE = inbox.c.address
_NEW = (
    sa.select(
        inbox.c.address,
        sa.select(tables.places.c.epoch).where(tables.places.c.address == _HERE).scalar_subquery(),
        sa.exists().where(tables.requests.c.address == _HERE, tables.requests.c.blocking),
        sa.exists().where(tables.drafts.c.address == _HERE),
        inbox.c.id,
        inbox.c.task,
        inbox.c.received_at,
        inbox.c.conversation,
    )
    .where(_HERE.in_(sa.bindparam("addresses", expanding=True)), inbox.c.state == "new")
    .order_by(inbox.c.id)
)


@dataclass(frozen=True)
class _News:
    epoch: int | None
    blocking: list[Request]
    drafts: list[Draft]
    entries: list[Entry] = field(default_factory=list)


@dataclass
class SortedOut:
    seen: set[int]
    blocking: list[Request] = field(default_factory=list)
    drafts: list[Draft] = field(default_factory=list)
    queue: list[Waiting] = field(default_factory=list)


class Triage:
    def __init__(self, messages_per_minute: int) -> None:
        self._rate = messages_per_minute
        self._recent: dict[str, deque[tuple[float, int]]] = {}

    async def sort(self, desk: Desk) -> SortedOut:
        news = await desk.services.db.ask_in_group(_new_at, desk.address)
        if news is None:
            return SortedOut(set())
        if news.epoch != desk.place.epoch:
            raise Replaced(desk.address)  # What the desk remembers may have been erased while it was idle.
        found = SortedOut({entry.id for entry in news.entries}, news.blocking, news.drafts)
        begun = desk.place.attempt.entries if desk.place.attempt else ()
        for entry in news.entries:
            if desk.running and entry.id in begun:
                continue
            person = None
            try:
                person = await _sender_of(desk, entry)
                waiting = await self._sort_one(desk, entry, person, found, begun=entry.id in begun)
            except OperationalError, TryLater, Replaced:
                raise
            except Exception:
                log.exception(
                    "An event could not be handled", extra={"action": "triage", "address": desk.address}
                )
                with in_language(person.speaker.locale if person else desk.services.settings.language):
                    await desk.reply(entry, _("Something went wrong, and I could not handle that."))
                continue
            if waiting:
                found.queue.append(waiting)
            else:
                found.blocking, found.drafts = await desk.services.db.run(_open_at, desk.address)
        return found

    async def _sort_one(
        self, desk: Desk, entry: Entry, person: Person | None, found: SortedOut, *, begun: bool
    ) -> Waiting | None:
        if isinstance(entry.task, Incoming) and (command := commands.parse(desk, entry.task.message)):
            entry = replace(entry, task=command)
        if begun or person is None:
            return Waiting(entry, person)
        with in_language(person.speaker.locale):
            if not self._within_rate(entry, person):
                text = _(
                    "That is more than {count} messages in a minute. I skip the rest until it slows down."
                )
                key = f"flood:{person.account}:{entry.received_at // 60}"
                return await desk.reply(entry, text.format(count=self._rate), key=key)
            if isinstance(entry.task, Command):
                return await commands.sort(desk, entry, entry.task, person, found.blocking, found.drafts)
            assert isinstance(entry.task, Incoming)
            return await _sort_message(desk, entry, entry.task.message, person, found)

    def _within_rate(self, entry: Entry, person: Person) -> bool:
        if entry.conversation:
            return True  # It was counted before it was held.
        # Last in the dict is the last to have written, so those long silent are dropped from the front.
        recent = self._recent.pop(person.account, None) or deque(maxlen=self._rate)
        while self._recent and next(iter(self._recent.values()))[-1][0] < entry.received_at - 60:
            del self._recent[next(iter(self._recent))]
        self._recent[person.account] = recent
        if (entry.received_at, entry.id) in recent:
            return True
        if len(recent) == self._rate and 0 <= entry.received_at - recent[0][0] < 60:
            return False
        recent.append((entry.received_at, entry.id))
        return True


async def _sender_of(desk: Desk, entry: Entry) -> Person | None:
    match entry.task:
        case Incoming(message=source) | (Command() as source):
            return await identify(desk.services, source.sender, private=source.private)
    return None


async def _sort_message(
    desk: Desk, entry: Entry, message: Message, person: Person, found: SortedOut
) -> Waiting | None:
    limits = desk.services.settings.limits
    if len(message.text) > limits.message_chars:
        text = _("That message is longer than {count} characters. Please shorten it, or send it as a file.")
        return await desk.reply(entry, text.format(count=limits.message_chars))
    if await typed_text.deliver(desk, entry, message, person, found.blocking, found.drafts):
        return None
    if message.reach == "overheard" or (message.reach == "follow_up" and not person.admitted):
        return await desk.finish(entry)
    if not person.admitted:
        return await commands.refuse_stranger(desk, entry, person)
    if len(found.queue) >= limits.queue_depth:
        return await desk.finish(entry, lambda change: report_full(change, entry.answer_in or desk.address))
    running = desk.running
    if running and running.interruptible and running.account == person.account:
        running.end("interrupted")
    return Waiting(entry, person)


def _new_at(connection: sa.Connection, addresses: list[str]) -> dict[str, _News]:
    news: dict[str, _News] = {}
    for address, epoch, is_blocked, has_drafts, *entry in connection.execute(
        _NEW, {"addresses": addresses}
    ).all():
        if address not in news:
            blocking = store.blocking_at(connection, address) if is_blocked else []
            news[address] = _News(epoch, blocking, drafts.at(connection, address) if has_drafts else [])
        news[address].entries.append(Entry(*entry))
    return news


def _open_at(connection: sa.Connection, address: str) -> tuple[list[Request], list[Draft]]:
    return store.blocking_at(connection, address), drafts.at(connection, address)
