"""Updates by HTTP. Any answer but 200 makes Telegram send the update again."""

import json
from hmac import compare_digest
from http import HTTPStatus
from urllib.parse import urlsplit

from starlette.requests import ClientDisconnect, Request

from .intake import Intake

WEBHOOK_PATH = "/telegram/webhook"

_BODY_LIMIT = 1_000_000


def webhook_address(url: str) -> str:
    """A bare origin gets our path. Any other address is taken as it is, for a proxy or a mounted app."""
    return url if urlsplit(url).path.strip("/") else url.rstrip("/") + WEBHOOK_PATH


async def take_update(request: Request, secret: str, intake: Intake | None) -> HTTPStatus:
    claimed = request.headers.get("X-Telegram-Bot-Api-Secret-Token", "")
    if not secret or not compare_digest(claimed.encode(), secret.encode()):
        return HTTPStatus.FORBIDDEN
    if intake is None:
        return HTTPStatus.SERVICE_UNAVAILABLE
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > _BODY_LIMIT:
                return HTTPStatus.REQUEST_ENTITY_TOO_LARGE
        update = json.loads(body)
    except ValueError, RecursionError, ClientDisconnect:
        return HTTPStatus.BAD_REQUEST
    if not isinstance(update, dict):
        return HTTPStatus.BAD_REQUEST
    if not await intake.deliver(update, intake.read(update)):
        return HTTPStatus.SERVICE_UNAVAILABLE
    await intake.let_responses_out()
    return HTTPStatus.OK
