"""The one way in for events, as Bolt middleware: store first, acknowledge afterwards.

Middleware rather than listeners, because Bolt acknowledges an event before its listener has run.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace

from slack_bolt import BoltResponse
from slack_bolt.async_app import AsyncApp, AsyncBoltRequest
from slack_bolt.middleware.async_middleware import AsyncMiddleware

from ...approvals.language import in_language
from ...approvals.question import Json
from ..events import Address, Event, Message, Receiver, Stop
from ..protocol import PlatformError
from .blocks import OURS
from .calls import Api
from .events import Installation, attachment, is_direct, parse
from .manifest import SLASH_COMMAND
from .responses import Call, reaction_to

log = logging.getLogger(__name__)

_ACK_WITHIN = 2
"""Seconds after which showing a response no longer holds up the acknowledgement. Slack allows 3."""
_EVENTS = ("message", "app_mention", "app_home_opened", "agent_session_stopped")


class Intake(AsyncMiddleware):
    def __init__(self, api: Api, host: AsyncApp | None) -> None:
        """`host` is somebody else's app, whose own listeners must go on working."""
        self._api = api
        self._host = host
        self._host_acknowledges = False
        self._open: tuple[Receiver, Installation] | None = None
        self._showing: set[asyncio.Task[None]] = set()

    def open(self, receive: Receiver, me: Installation) -> None:
        self._open = receive, me

    async def close(self) -> None:
        self._open = None
        if self._showing:
            await asyncio.wait(self._showing, timeout=_ACK_WITHIN)
        for task in self._showing:
            task.cancel()

    async def async_process(
        self, *, req: AsyncBoltRequest, resp: BoltResponse, next: Callable[[], Awaitable[BoltResponse]]
    ) -> BoltResponse | None:
        body = req.body
        if self._host and not _concerns_us(body):
            return await next()
        if body.get("type") == "url_verification":
            return BoltResponse(status=200, body={"challenge": body.get("challenge")})
        if not self._open:
            return BoltResponse(status=503)
        try:
            ack = await self._take(body, *self._open)
        except Exception:
            log.exception("An event from Slack could not be stored, and was not acknowledged.")
            return BoltResponse(status=500)
        if self._host and "event" in body:
            self._acknowledge_unheard_events(self._host)
            return await next()
        return BoltResponse(status=200, body=ack or "")

    async def _take(self, body: Json, receive: Receiver, me: Installation) -> Json | None:
        deadline = asyncio.get_running_loop().time() + _ACK_WITHIN
        event = parse(body, me)
        if event is None:
            return None
        event = await self._completed(event, body, me)
        response = await receive(event)
        with in_language(response.locale):
            reaction = reaction_to(body, event, response)
        if reaction.calls:
            task = asyncio.create_task(self._show(reaction.calls))
            self._showing.add(task)
            task.add_done_callback(self._showing.discard)
            await asyncio.wait([task], timeout=max(0, deadline - asyncio.get_running_loop().time()))
        return reaction.ack

    async def _completed(self, event: Event, body: Json, me: Installation) -> Event:
        """Look up the two things that Slack leaves out of an event."""
        try:
            if isinstance(event, Stop) and is_direct(event.address.chat) and event.address.thread:
                chat, root = event.address.chat, event.address.thread
                thread = await self._api.call("conversations.replies", channel=chat, ts=root, limit=1)
                if me.wrote(thread["messages"][0]):
                    return replace(event, address=Address(event.address.platform, chat))
            elif isinstance(event, Message) and event.attachments:
                files = [await self._described(file) for file in body["event"]["files"]]
                return replace(event, attachments=tuple(attachment(file) for file in files))
        except PlatformError as error:
            log.warning("An event from Slack goes on without its details: %s", error)
        return event

    async def _described(self, file: Json) -> Json:
        if file.get("file_access") != "check_file_info":
            return file
        return (await self._api.call("files.info", file=file["id"]))["file"]

    async def _show(self, calls: list[Call]) -> None:
        for method, arguments in calls:
            try:
                await self._api.call(method, **arguments)
            except PlatformError as error:
                log.warning("A response could not be shown: %s", error)

    def _acknowledge_unheard_events(self, host: AsyncApp) -> None:
        """Bolt answers 404 where no listener matches. It runs only the first match, so ours is added
        last: when an event arrives, the host has registered its own."""
        if not self._host_acknowledges:
            self._host_acknowledges = True
            for name in _EVENTS:
                host.event(name)(_do_nothing)


async def _do_nothing() -> None:
    """Bolt acknowledges any event that has a listener."""


def _concerns_us(body: Json) -> bool:
    match body.get("type"):
        case "event_callback":
            return body["event"].get("type") in _EVENTS
        case "block_actions":
            return any(action.get("action_id", "").startswith(f"{OURS}:") for action in body["actions"])
        case "view_submission":
            return body["view"].get("callback_id") == OURS
    return body.get("command") == SLASH_COMMAND
