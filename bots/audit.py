"""The append-only record of what happened to each request, written with the change itself."""

import logging
from typing import Any

from .requests.model import Request
from .services import Change
from .storage.tables import audit

log = logging.getLogger(__name__)

_APPEND = audit.insert().inline()


def record(change: Change, request: Request, event: str, actor: str = "", **detail: Any) -> None:
    change.connection.execute(
        _APPEND,
        {
            "at": change.now,
            "request_id": request.id,
            "conversation": request.conversation.id,
            "action": request.question.action,
            "event": event,
            "actor": actor,
            "detail": {"revision": request.revision, **detail},
        },
    )
    extra = {"action": event, "request": request.id, "conversation": request.conversation.id}
    log.info("Request %s: %s", request.id, event, extra=extra)
