"""Timers: invitations, reminders, escalation and expiry. Each fires once, in the order they came due."""

import logging
from dataclasses import replace

import sqlalchemy as sa

from ...adapters.events import Sender
from ...adapters.protocol import PlatformError
from ...approvals.language import _, in_language
from ...approvals.rules import escalated
from ...approvals.votes import may_decide
from .. import audit, outbox
from ..people import memberships
from ..services import Change, Services
from ..storage import tables
from ..storage.tables import requests
from . import audience, store
from .delivery import report_undelivered
from .model import Request, Timer

log = logging.getLogger(__name__)

INVITE_RETRY = 30

_DUE = (
    sa.select(requests.c.body)
    .where(requests.c.due_at <= sa.bindparam("now"))
    .order_by(requests.c.due_at)
    .limit(100)
)


async def sweep(services: Services) -> None:
    while due := await services.db.read(_DUE, {"now": services.clock()}):
        for (request,) in due:
            match request.next_timer():
                case (_, "invite"):
                    await _invite(services, request)
                case (_, timer):
                    await services.change(_fire, request.id, timer)


def _fire(change: Change, request_id: str, timer: Timer) -> None:
    request = store.lock(change, request_id)
    if request is None or request.state != "open" or timer in request.fired:
        return  # A press or another replica came first.
    request = replace(request, fired=(*request.fired, timer))
    if timer == "expire":
        store.settle(change, request, "expired")
        with in_language(request.requester.locale):
            text = _("Nobody decided on {action} in time, so it was not done.")
        outbox.notify(
            change, request.address, f"expired:{request.id}", text.format(action=request.question.action)
        )
    elif timer == "escalate":
        invitees = (*request.invitees, *request.terms.escalate_to)
        store.save(change, replace(request, terms=escalated(request.terms), invitees=invitees, invite_at=0))
        audit.record(change, request, "escalated", to=request.terms.escalate_to)
    else:
        store.save(change, request, redraw=False)
        _remind(change, request)


def _remind(change: Change, request: Request) -> None:
    mail = tables.outbox.c
    roles = ("card", "home") if audience.card_at_home(change.settings, request) else ("card",)
    copies = sa.select(mail.address, mail.locale).where(mail.request_id == request.id, mail.role.in_(roles))
    for address, locale in change.connection.execute(copies).all():
        with in_language(locale):
            text = _("Reminder: {action} for {who} still waits for a decision.")
        text = text.format(
            action=request.question.action, who=request.requester.name or request.requester.account
        )
        outbox.notify(change, address, f"reminder:{request.id}:{address}", text)
    audit.record(change, request, "reminded")


async def _invite(services: Services, request: Request) -> None:
    """Find the approvers' direct messages, which takes calls to the platforms."""
    policy = services.settings
    readers: list[tuple[str, str]] = []
    failures: dict[str, str] = {}
    try:
        members = await memberships(services, request.terms.names)
        invited = policy.expand(request.invitees, members)
    except PlatformError as fault:
        members, invited, failures["the approvers"] = {}, frozenset[str](), str(fault)
    for account in sorted(invited):
        adapter = services.adapters.get(account.partition(":")[0])
        if adapter and may_decide(policy, request.terms, account, request.requester, members):
            try:
                address = await adapter.direct_address(account)
                readers.append((str(address), (await adapter.profile(Sender(account))).locale))
            except PlatformError as fault:
                failures[account] = str(fault)
    if not readers and not failures:
        failures["the approvers"] = "none of them is on a connected platform"
    await services.change(_post_invitations, request, readers, failures)


def _post_invitations(
    change: Change, seen: Request, readers: list[tuple[str, str]], failures: dict[str, str]
) -> None:
    request = store.lock(change, seen.id)
    if request is None or request.state != "open":
        return
    for address, locale in readers:
        store.post_copy(change, request, address, "card", locale)
    for destination, cause in failures.items():
        report_undelivered(change, request.id, destination, cause)
    if failures:
        wait = max(INVITE_RETRY, (change.now - request.created_at) / 4)
        store.save(change, replace(request, invite_at=change.now + wait), redraw=False)
    elif request.invitees == seen.invitees:
        store.save(change, replace(request, invitees=()), redraw=False)
