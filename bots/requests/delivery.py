"""Tells people when a card does not get to its approvers."""

import logging

from ...approvals.language import _, in_language
from .. import audit, outbox
from ..services import Change
from . import store

log = logging.getLogger(__name__)


def report_undelivered(change: Change, request_id: str, destination: str, cause: str) -> bool:
    """Once for each destination. Returns whether the request is still open."""
    request = store.read(change.connection, request_id)
    if request is None or request.state != "open":
        return False
    with in_language(request.requester.locale):
        text = _("Your request has not reached all its approvers. It stays open, and the operator is told.")
    if outbox.notify(change, request.address, f"undelivered:{request.id}:{destination}", text):
        audit.record(change, request, "undelivered", destination=destination, cause=cause)
        extra = {"action": "undelivered", "request": request.id, "conversation": request.conversation.id}
        log.error("Request %s did not reach %s: %s", request.id, destination, cause, extra=extra)
    return True
