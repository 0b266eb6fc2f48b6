"""How events reach Bolt: over Socket Mode, or as signed HTTP requests."""

import asyncio

from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp, AsyncBoltRequest
from slack_sdk.signature import SignatureVerifier
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from .calls import Api, library_log
from .intake import Intake

EVENTS_PATH = "/slack/events"
_BODY_BYTES = 4 * 1024 * 1024
_PING_SECONDS = 5


def own_app(api: Api, intake: Intake) -> AsyncApp:
    """The intake answers every request before Bolt authorizes it. SLACK_CLIENT_ID and
    SLACK_CLIENT_SECRET, which switch Bolt's authorization to OAuth, therefore change nothing."""
    return AsyncApp(
        name=library_log.name,  # Bolt sets the level of the logger that has its name.
        client=api.client,
        logger=library_log,
        before_authorize=intake,
        request_verification_enabled=False,
        ssl_check_enabled=False,
    )


async def serve_request(request: Request, app: AsyncApp | None, verifier: SignatureVerifier) -> Response:
    if app is None:
        return Response(status_code=503)
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > _BODY_BYTES:
                return Response(status_code=413)
    except ClientDisconnect:
        return Response(status_code=400)
    # Checked here because Bolt parses a body before it looks at the signature.
    timestamp, signature = (
        request.headers.get(f"x-slack-{name}") for name in ("request-timestamp", "signature")
    )
    if not verifier.is_valid(bytes(body), timestamp, signature):
        return Response(status_code=401)
    try:
        parsed = AsyncBoltRequest(body=body.decode(), headers=dict(request.headers))
    except ValueError, AttributeError, TypeError:
        return Response(status_code=400)
    answer = await app.async_dispatch(parsed)
    return Response(answer.body, answer.status, answer.first_headers_without_set_cookie())


async def listen_on_socket(app: AsyncApp, app_token: str) -> None:
    handler = AsyncSocketModeHandler(app, app_token, ping_interval=_PING_SECONDS)
    socket = handler.client
    socket.proxy = app.client.proxy
    connecting = asyncio.create_task(handler.connect_async())
    try:
        while True:
            await asyncio.sleep(1)
            if not await socket.is_connected():
                # The SDK would retry one address for ever, though its ticket soon expires.
                socket.wss_uri = None  # pyright: ignore[reportAttributeAccessIssue]
    finally:
        connecting.cancel()
        await handler.close_async()
