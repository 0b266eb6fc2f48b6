"""Getting events to the bot, by Socket Mode or signed HTTP."""

import asyncio
import hashlib
import hmac
import json
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

import aiohttp
from aiohttp import web

from ..chats import Delivery, Message
from ..clock import Clock
from ..person import Person
from ..platform import Platform
from ..service import Json

TEAM, APP, BOT, BOT_USER = "T0SANDBOX", "A0SAYSO", "B0SAYSO", "UBOT0SAYSO"
MAX_SOCKETS = 10


class Connection[P: Person](Platform[P]):
    app_token = "xapp-sandbox"
    signing_secret = "sandbox-signing-secret"
    bot_user = BOT_USER
    team = TEAM

    def __init__(self, clock: Clock) -> None:
        super().__init__(clock)
        self.request_urls: list[str] = []
        """Set to deliver by HTTP. Several take turns, as behind a load balancer."""
        self.ack_seconds = 3.0
        """Also how long a trigger id lasts."""
        self.retry_delays: Sequence[float] = (0, 60, 300)
        self.echoes = True
        """Whether the bot gets events for its own messages, as it does on Slack."""
        self._sockets: dict[web.WebSocketResponse, dict[str, asyncio.Future[Any]]] = {}
        self._turn = 0

    @property
    def connected(self) -> bool:
        return bool(self._sockets or self.request_urls)

    def emit(self, event: Json) -> Delivery:
        return self.deliver(
            "events_api",
            {
                "type": "event_callback",
                "team_id": TEAM,
                "api_app_id": APP,
                "event_id": f"Ev{uuid.uuid4().hex[:12].upper()}",
                "event_time": int(self.clock()),
                "authorizations": [
                    {"team_id": TEAM, "user_id": BOT_USER, "is_bot": True, "enterprise_id": None}
                ],
                "event": event,
            },
        )

    def announce(self, message: Message) -> Message:
        """Send the events that a new or edited message causes."""
        chat = message.place.chat
        if chat.refusal == "not_in_channel" or not (message.author or self.connected):
            return message
        posted = {**message.raw, "channel": chat.id, "event_ts": message.id}
        event = posted
        if message.edits:
            ts = message.raw["edited"]["ts"]
            event = {"type": "message", "subtype": "message_changed", "hidden": True, "message": message.raw}
            event |= {"channel": chat.id, "ts": ts, "event_ts": ts}
        events = [{**event, "channel_type": "im" if chat.private else "channel"}]
        if message.author and not chat.private and f"<@{BOT_USER}>" in message.raw["text"]:
            posted = {key: value for key, value in posted.items() if key != "subtype"}
            events.insert(self._chance.randrange(2), {**posted, "type": "app_mention"})
        message.deliveries.extend(map(self.emit, events))
        return message

    async def refresh_sockets(self) -> None:
        """Ask the bot to reconnect, as Slack does every few hours."""
        for socket in list(self._sockets):
            await socket.send_json({"type": "disconnect", "reason": "refresh_requested"})

    async def drop_sockets(self) -> None:
        await asyncio.gather(*(socket.close() for socket in self._sockets))

    async def serve_socket(self, request: web.Request) -> web.StreamResponse:
        if len(self._sockets) >= MAX_SOCKETS:
            raise web.HTTPTooManyRequests
        socket = web.WebSocketResponse(timeout=0.5, compress=False)
        await socket.prepare(request)
        await socket.send_json({"type": "hello", "num_connections": len(self._sockets) + 1})
        waiting = self._sockets[socket] = {}
        self.changed.notify()
        try:
            async for frame in socket:
                ack = frame.json() if frame.type is aiohttp.WSMsgType.TEXT else {}
                if (future := waiting.get(ack.get("envelope_id", ""))) and not future.done():
                    future.set_result(ack.get("payload"))
        finally:
            del self._sockets[socket]
            for future in waiting.values():
                if not future.done():
                    future.set_exception(ConnectionResetError())
        return socket

    async def transmit(self, delivery: Delivery) -> None:
        # Clicks, modals and commands are never retried.
        for delay in (0, *self.retry_delays) if delivery.kind == "events_api" else (0,):
            await self.clock.sleep(delay)
            retry, delivery.attempts = delivery.attempts, delivery.attempts + 1
            self._turn += 1
            with suppress(TimeoutError, ConnectionError, aiohttp.ClientError):
                async with asyncio.timeout(self.ack_seconds):
                    send = self._by_http if self.request_urls else self._by_socket
                    delivery.response = await send(delivery, retry)
                delivery.acked = True
                return

    async def _by_socket(self, delivery: Delivery, retry: int) -> Any:
        while not self._sockets:
            await self.changed.wait()
        socket, waiting = list(self._sockets.items())[self._turn % len(self._sockets)]
        envelope_id = str(uuid.uuid4())
        envelope = {"envelope_id": envelope_id, "type": delivery.kind, "payload": delivery.payload}
        envelope["accepts_response_payload"] = delivery.kind != "events_api"
        if delivery.kind == "events_api":
            envelope |= {"retry_attempt": retry, "retry_reason": "timeout" if retry else ""}
        waiting[envelope_id] = asyncio.get_running_loop().create_future()
        try:
            await socket.send_json(envelope)
            return await waiting[envelope_id]
        finally:
            del waiting[envelope_id]

    async def _by_http(self, delivery: Delivery, retry: int) -> Any:
        body, media_type = json.dumps(delivery.payload), "application/json"
        if delivery.kind != "events_api":
            form = {"payload": body} if delivery.kind == "interactive" else delivery.payload
            body, media_type = urlencode(form), "application/x-www-form-urlencoded"
        # The receiver checks this against real time, whatever the sandbox's clock says.
        timestamp = str(int(time.time()))
        signature = hmac.new(self.signing_secret.encode(), f"v0:{timestamp}:{body}".encode(), hashlib.sha256)
        headers = {
            "Content-Type": media_type,
            "X-Slack-Request-Timestamp": timestamp,
            "X-Slack-Signature": f"v0={signature.hexdigest()}",
        }
        if retry:
            headers |= {"X-Slack-Retry-Num": str(retry), "X-Slack-Retry-Reason": "http_timeout"}
        url = self.request_urls[self._turn % len(self.request_urls)]
        async with self.http.post(url, data=body, headers=headers, raise_for_status=True) as response:
            text = await response.text()
        if not text:
            return None
        return json.loads(text) if response.content_type == "application/json" else {"text": text}
