"""Requests in the database. Saving one brings every copy of its card up to date, in the same transaction."""

from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from ...approvals.language import in_language
from .. import audit, inbox, outbox
from ..services import Change
from ..storage import tables
from ..storage.tables import requests
from ..work import Decided
from . import audience, cards
from .model import Actor, Request, State

# Built once, since a press waits for each of these and building one costs more than running it.
_ID = sa.bindparam("request")
_READ = sa.select(requests.c.body).where(requests.c.id == _ID)
_LOCK = _READ.with_for_update()
_SAVE = requests.update().where(requests.c.id == _ID)
_BLOCKING = sa.select(requests.c.body).where(requests.c.address == sa.bindparam("at"), requests.c.blocking)
_COPIES = (
    sa.select(tables.outbox.c.key, tables.outbox.c.role, tables.outbox.c.locale)
    .where(tables.outbox.c.request_id == _ID, tables.outbox.c.locale.is_not(None))
    .order_by(tables.outbox.c.id)
)
_DROP_DRAFTS = tables.drafts.delete().where(tables.drafts.c.request_id == _ID).returning(tables.drafts.c.id)


def read(connection: sa.Connection, request_id: str) -> Request | None:
    return connection.scalar(_READ, {"request": request_id})


def lock(change: Change, request_id: str) -> Request | None:
    return change.connection.scalar(_LOCK, {"request": request_id})


def lock_all(change: Change, *conditions: sa.ColumnElement[bool]) -> list[Request]:
    locked = sa.select(requests.c.body).where(*conditions).order_by(requests.c.id).with_for_update()
    return list(change.connection.scalars(locked))


def blocking_at(connection: sa.Connection, address: str) -> list[Request]:
    """The requests that graphs at this place stand at, oldest first."""
    found = connection.scalars(_BLOCKING, {"at": address})
    return sorted(found, key=lambda request: (request.created_at, request.position))


def open_at(connection: sa.Connection, address: str) -> list[Request]:
    found = sa.select(requests.c.body).where(requests.c.address == address, requests.c.state == "open")
    return list(connection.scalars(found.order_by(requests.c.created_at)))


def cards_away(connection: sa.Connection, request_id: str) -> dict[str, str | None]:
    """Where its card is outside its conversation, each with the message's id once it is sent."""
    mail = tables.outbox.c
    copies = sa.select(mail.address, mail.message_id).where(
        mail.request_id == request_id, mail.role == "card"
    )
    return {copy.address: copy.message_id for copy in connection.execute(copies)}


def add(change: Change, request: Request, answer_in: str) -> None:
    change.connection.execute(requests.insert(), {"id": request.id, **_columns(request)})
    if request.state == "open":
        post_copy(change, request, answer_in, "home", audience.locale_at_home(change.settings, request))
        post_to_channels(change, request)


def save(change: Change, request: Request, *, redraw: bool = True) -> Request:
    change.connection.execute(_SAVE, {"request": request.id, **_columns(request)})
    if redraw:
        for key, role, locale in change.connection.execute(_COPIES, {"request": request.id}).all():
            with in_language(locale):
                outbox.rewrite(change, key, cards.show(change.settings, request, role))
    return request


def settle(
    change: Change, request: Request, state: State, by: tuple[Actor, ...] = (), note: str = ""
) -> Request:
    """The one change by which an open request stops being open."""
    request = save(change, replace(request, state=state, decided_by=by, note=note))
    accounts = [actor.account for actor in by]
    audit.record(
        change, request, state, accounts[-1] if by else "", by=accounts, note=note, args=request.args
    )
    for draft in change.connection.scalars(_DROP_DRAFTS, {"request": request.id}).all():
        outbox.rewrite(change, f"picker:{draft}", None)
    if state != "closed" or request.background:
        inbox.add(
            change, request.address, f"decided:{request.id}", request.requester.account, Decided(request.id)
        )
    return request


def post_copy(
    change: Change, request: Request, address: str, role: outbox.Role, locale: str, occasion: str = ""
) -> None:
    """At most one for each address and occasion."""
    with in_language(locale):
        card = cards.show(change.settings, request, role)
    key = f"card:{request.id}:{role}:{address}:{occasion}"
    outbox.post(change, address, key, card, request_id=request.id, role=role, locale=locale)


def post_to_channels(change: Change, request: Request) -> None:
    for address in audience.channels(change.settings, request):
        post_copy(change, request, address, "card", change.settings.language)


def _columns(request: Request) -> dict[str, Any]:
    timer = request.next_timer()
    return {
        "conversation": request.conversation.id,
        "address": request.address,
        "account": request.requester.account,
        "approvers": sorted(request.terms.names),
        "rules": request.rules,
        "state": request.state,
        "blocking": request.blocking,
        "created_at": request.created_at,
        "due_at": timer[0] if timer else None,
        "body": request,
    }
