"""A message that arrives while a card is open waits for the decision, and its sender is told."""

from collections.abc import Sequence

from . import inbox, outbox
from .people import Person
from .requests import cards, store
from .requests.model import Request
from .services import Change
from .storage.tables import requests
from .work import Conversation, Entry

MOST_NOTICES = 10


def hold(
    change: Change,
    address: str,
    entries: Sequence[Entry],
    conversation: Conversation,
    ahead: Sequence[Request],
    person: Person | None,
) -> None:
    room = (
        change.settings.limits.queue_depth - inbox.count_held(change.connection, address)
        if person
        else len(entries)
    )
    for entry in entries[: max(room, 0)]:
        inbox.hold(change, entry.id, conversation)
    answer_in = entries[0].answer_in or address
    if refused := entries[max(room, 0) :]:
        inbox.finish(change, [entry.id for entry in refused])
        inbox.report_full(change, answer_in)
    elif person:
        locked = store.lock_all(change, requests.c.id.in_([each.id for each in ahead]))
        _tell_of_hold(
            change, answer_in, entries[0], [each for each in locked if each.state == "open"], person
        )


def _tell_of_hold(
    change: Change, address: str, entry: Entry, waiting: Sequence[Request], person: Person
) -> None:
    """A notice with Withdraw is about one request, and follows its state as the card does."""
    own = [each for each in waiting if person.is_same_as(each.requester) and not each.is_recheck]
    # With several open, a notice for each at every message would flood the chat.
    occasion = entry.id if len(waiting) == 1 else ""
    told = [
        request
        for request in own[:MOST_NOTICES]
        if outbox.post(
            change,
            address,
            f"held:{request.id}:{occasion}",
            cards.show(change.settings, request, "notice"),
            request_id=request.id,
            role="notice",
            locale=person.speaker.locale,
        )
    ]
    if len(told) < len(waiting):
        outbox.notify(change, address, f"held:{entry.id}", cards.still_waiting(waiting))
