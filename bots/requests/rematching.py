"""Brings open requests under the rules of a new deploy, so that a removed approver is out at once."""

import hashlib
from dataclasses import replace
from functools import reduce

import sqlalchemy as sa

from ...approvals.names import REQUESTER
from ...approvals.pauses import add_aliases
from ...approvals.rules import after_edit, escalated, terms_for
from .. import audit
from ..services import Change, Services
from ..settings import Settings
from ..storage.tables import requests
from . import audience, store
from .model import Request

BATCH = 100
_MEANING = b"3"
"""Count it up when the same rules come to mean something else, so that open requests are matched again."""


def rules_digest(settings: Settings) -> str:
    rules = settings.model_dump_json(include={"rules", "default_approvers"})
    return hashlib.blake2b(rules.encode(), digest_size=8, salt=_MEANING).hexdigest()


def rematch(change: Change, request: Request) -> Request:
    """The request must be locked. Votes stay, and count for as long as their voters are entitled."""
    settings, digest = change.settings, rules_digest(change.settings)
    if request.state != "open" or request.rules == digest:
        return request
    question = add_aliases(request.question, request.pause) if request.pause else request.question
    revisions = (request.question.args, *(edit.after for edit in request.edits))
    terms = reduce(after_edit, (terms_for(settings, question, args, request.requester) for args in revisions))
    terms = escalated(terms) if "escalate" in request.fired else terms
    request = replace(request, rules=digest, question=question)
    # A rule that was dropped never leaves what others had to approve to its own requester.
    dropped = terms.names == (REQUESTER,) and audience.needs_others(settings, request)
    if dropped or request.is_recheck or replace(terms, why=()) == replace(request.terms, why=()):
        return store.save(change, request, redraw=False)
    return set_terms(change, replace(request, terms=terms))


def set_terms(change: Change, request: Request) -> Request:
    """Save a request whose terms have changed, and get its card to whoever they now name."""
    request = store.save(change, replace(request, invitees=audience.invitees(change.settings, request)))
    store.post_to_channels(change, request)
    audit.record(change, request, "rule_matched", why=request.terms.why, approvers=request.terms.names)
    return request


async def rematch_all(services: Services) -> None:
    outdated = sa.select(requests.c.id).where(
        requests.c.state == "open", requests.c.rules != rules_digest(services.settings)
    )
    ids = [request_id for (request_id,) in await services.db.read(outdated)]
    for start in range(0, len(ids), BATCH):
        await services.change(_rematch_some, ids[start : start + BATCH])


def _rematch_some(change: Change, ids: list[str]) -> None:
    for request in store.lock_all(change, requests.c.id.in_(ids)):
        rematch(change, request)
