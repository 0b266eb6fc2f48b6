"""Chooses what a place does next, and takes decisions to their graphs."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from sqlalchemy.exc import OperationalError

from ..adapters.protocol import TryLater
from ..approvals.language import _, in_language
from . import conversing, inbox, steering, turns
from .desk import Desk, Waiting
from .hosting.contract import Abandon, Continue, Replaced, Resume
from .requests import background, opening, store
from .requests.model import Request
from .services import Change
from .storage.checkpoints import StaleState
from .storage.tables import requests
from .triage import SortedOut
from .turns import Order
from .work import Command, Decided, Entry, Filed

log = logging.getLogger(__name__)

ALBUM_SECONDS = 1.0
"""An album has no last item, so it counts as whole after this long."""


def choose(desk: Desk, found: SortedOut) -> list[Waiting]:
    queue, attempt = found.queue, desk.place.attempt
    if begun := [each for each in queue if attempt and each.entry.id in attempt.entries]:
        return begun
    if decision := next((each for each in queue if isinstance(each.entry.task, Decided | Filed)), None):
        return [decision]
    if not queue or not (first := queue[0].entry.message):
        return queue[:1]

    def belongs(other: Waiting) -> bool:
        message = other.entry.message
        if not message or message.sender.account != first.sender.account:
            return False
        together = desk.services.settings.when_busy != "one_by_one" or (
            first.album and message.album == first.album
        )
        return bool(together) and other.entry.conversation == queue[0].entry.conversation

    batch = [queue[0], *takewhile(belongs, queue[1:])]
    last = batch[-1].entry
    arriving = (last.message or first).album and 0 <= desk.services.clock() - last.received_at < ALBUM_SECONDS
    return [] if arriving else batch


async def take(desk: Desk, chosen: Sequence[Waiting], blocking: Sequence[Request]) -> None:
    entry, person = chosen[0].entry, chosen[0].person
    with in_language(person.speaker.locale if person else desk.services.settings.language):
        try:
            match entry.task:
                case Decided() | Filed():
                    await _apply(desk, entry, entry.task, blocking)
                case Command() if person:
                    await steering.run(desk, entry, entry.task, person)
                case _:
                    await conversing.converse(desk, chosen, blocking)
        except OperationalError, TryLater, Replaced, StaleState, turns.Overran:
            raise
        except Exception:
            log.exception(
                "A step failed outside the graph", extra={"action": "step", "address": desk.address}
            )
            await desk.change(_give_up, desk, chosen, blocking)
        desk.place = replace(desk.place, attempt=None)


async def _apply(desk: Desk, entry: Entry, task: Decided | Filed, blocking: Sequence[Request]) -> None:
    """Take a decision to its graph, once every question of its pause has one."""
    request = next((each for each in blocking if each.id == task.request_id), None)
    request = request or await desk.services.db.run(store.read, task.request_id)
    is_taken_back = request and request.state == "closed" and request.question.background
    if request and (request.background or is_taken_back) and isinstance(task, Decided):
        return await background.conclude(desk, entry, request)
    if request is None or not request.blocking:
        return await desk.finish(entry)
    others = [
        each for each in blocking if each.conversation == request.conversation and each.id != request.id
    ]
    order = Order(
        (entry,), request.conversation, request.requester, Continue(), desk.address, applied=(request,)
    )
    if request.pause is None:
        stop = Abandon(
            "Going on would have repeated an earlier action, and a person chose to stop."
            if request.repeats
            else "The action was interrupted and its outcome is unknown. A person chose not to run it again."
        )
        return await turns.run(desk, order if request.state == "approved" else replace(order, work=stop))
    if any(each.is_recheck for each in others):
        return await desk.change(inbox.hold, entry.id, request.conversation)
    siblings = [each for each in others if each.pause and each.pause.id == request.pause.id]
    if any(each.state == "open" for each in siblings):
        return await desk.finish(entry)
    asked = tuple(sorted([request, *siblings], key=lambda each: each.position))
    decisions = (background.FILED,) if request.background else tuple(each.decision() for each in asked)
    await turns.run(desk, replace(order, work=Resume(request.pause, decisions), applied=asked))


def _give_up(change: Change, desk: Desk, chosen: Sequence[Waiting], blocking: Sequence[Request]) -> None:
    """Leave the place usable after a fault of our own. The next message drops what is unfinished."""
    entry = chosen[0].entry
    desk.place.fence(change.connection, attempt=None)
    desk.last_turns.clear()
    inbox.finish(change, [each.entry.id for each in chosen])
    if isinstance(entry.task, Decided | Filed):
        stuck = [each.conversation.id for each in blocking if each.id == entry.task.request_id]
        for request in store.lock_all(change, requests.c.conversation.in_(stuck), requests.c.blocking):
            opening.close(change, request)
        inbox.release(change, desk.address)
    desk.answer(
        change, entry, _("Something went wrong, and I could not handle that."), key=f"gave-up:{entry.id}"
    )
