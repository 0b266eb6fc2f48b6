"""Marks a request for something that was already decided in its conversation."""

from dataclasses import replace

import sqlalchemy as sa

from ..storage.tables import requests
from .model import Request

MAX_COMPARED_REQUESTS = 100

_DECIDED = (
    sa.select(requests.c.body)
    .where(
        requests.c.conversation == sa.bindparam("conversation"),
        requests.c.state.in_(["approved", "rejected"]),
    )
    .order_by(requests.c.created_at.desc())
    .limit(MAX_COMPARED_REQUESTS)
)


def read_decided(connection: sa.Connection, conversation_id: str) -> list[Request]:
    """Newest first."""
    return list(connection.scalars(_DECIDED, {"conversation": conversation_id}))


def mark_repeat(request: Request, decided: list[Request]) -> Request:
    states = {other.state for other in decided if other.run != "skipped" and _is_same_action(request, other)}
    return replace(request, repeats="approved" in states, repeats_rejected="rejected" in states)


def _is_same_action(request: Request, other: Request) -> bool:
    """As it was first asked, or as it was edited."""
    question = request.question
    # Its text is all that tells one approval with a string payload from another.
    has_string_payload = request.pause is not None and isinstance(request.pause.value, str)
    return (
        question.kind in ("approval", "plan")
        and not other.is_recheck
        and (other.question.kind, other.question.action) == (question.kind, question.action)
        and request.args in (other.args, other.question.args)
        and (not has_string_payload or request.description == other.description)
    )
