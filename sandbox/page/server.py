"""Serving the page, and doing what is clicked on it."""

import asyncio
import json
from base64 import b64decode
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from aiohttp import WSMsgType, web
from aiohttp.typedefs import Handler

from ..chats import File, Place
from ..clock import Signal
from ..person import Person
from ..server import MAX_REQUEST_BYTES, Sandbox
from ..service import Json
from ..slack import SlackPerson
from .snapshot import BotControls, snapshot

STATIC = Path(__file__).with_name("static")
LOOPBACK = ("127.0.0.1", "localhost")
INLINE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
FRAME_SECONDS = 0.016
"""The least time between two frames: a screen shows no more."""
IDLE_FRAME_SECONDS = 1
POSITION_SECONDS = 0.5
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


@web.middleware
async def _only_this_page(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Other sites in the same browser can reach loopback too, and the bot's tools are real."""
    own = f"http://{request.host}"
    if request.url.host not in LOOPBACK or request.headers.get("Origin", own) != own:
        raise web.HTTPForbidden(text="The sandbox answers its own page only.")
    response = await handler(request)
    if not response.prepared:
        response.headers.update(HEADERS)
    return response


class Page:
    """Make it before the sandbox starts."""

    def __init__(self, sandbox: Sandbox, bot: BotControls) -> None:
        self._sandbox = sandbox
        self._bot = bot
        self._changes = 0
        self._changed = Signal()
        self._followed: Place | None = None
        self._position: Json | None = None
        for platform in sandbox.platforms.values():
            platform.on_call.append(self.refresh)
            platform.on_message.append(self.refresh)
        routes = [
            web.get("/", self._index),
            web.get("/page/socket", self._socket),
            web.get(r"/page/files/{platform}/{chat}/{message}/{index:\d+}", self._file),
            web.static("/page", STATIC),
        ]
        sandbox.extend(routes, _only_this_page)

    def refresh(self, _cause: object = None) -> None:
        self._changes += 1
        self._changed.notify()

    async def _index(self, _request: web.Request) -> web.StreamResponse:
        return web.FileResponse(STATIC / "index.html")

    async def _file(self, request: web.Request) -> web.StreamResponse:
        path = request.match_info
        try:
            chat = self._sandbox.platforms[path["platform"]].chats[path["chat"]]
            file = chat.messages[path["message"]].files[int(path["index"])]
        except LookupError:
            raise web.HTTPNotFound from None
        if file.media_type in INLINE_TYPES:
            return web.Response(body=file.data, content_type=file.media_type)
        disposition = f"attachment; filename*=UTF-8''{quote(file.name, safe='')}"
        return web.Response(body=file.data, headers={"Content-Disposition": disposition})

    async def _socket(self, request: web.Request) -> web.StreamResponse:
        socket = web.WebSocketResponse(max_msg_size=MAX_REQUEST_BYTES, compress=False)
        await socket.prepare(request)
        painters = [asyncio.create_task(work) for work in (self._paint(socket), self._follow())]
        try:
            async for frame in socket:
                if frame.type is WSMsgType.TEXT:
                    # A press waits for the bot, which may have been killed.
                    self._sandbox.slack.spawn(self._act(socket, frame.json()))
        finally:
            for painter in painters:
                painter.cancel()
        return socket

    async def _paint(self, socket: web.WebSocketResponse) -> None:
        painted = ""
        with suppress(ConnectionError):
            while True:
                changes = self._changes
                frame = json.dumps(snapshot(self._sandbox, self._bot) | {"position": self._position})
                if frame != painted:
                    await socket.send_str(painted := frame)
                    await asyncio.sleep(FRAME_SECONDS)
                # Some things, such as a typing status, end with no call to tell of it.
                await self._until_changed(changes, IDLE_FRAME_SECONDS)

    async def _follow(self) -> None:
        """Keep track of where the conversation in which somebody last wrote stands in its graph."""
        while True:
            changes = self._changes
            place = self._followed or next((starter.place for starter in self._bot.starters), None)
            if place and (position := await self._bot.position(place.address)):
                position |= {
                    "chat": place.chat.name,
                    "private": place.chat.private,
                    "begun": bool(self._followed),
                }
                if position != self._position:
                    self._position = position
                    self.refresh()
            await asyncio.sleep(POSITION_SECONDS)
            await self._until_changed(changes)

    async def _until_changed(self, changes: int, seconds: float | None = None) -> None:
        if self._changes == changes:
            await self._changed.wait(seconds)

    async def _act(self, socket: web.WebSocketResponse, action: Json) -> None:
        try:
            match action["do"]:
                case "advance":
                    self._sandbox.clock.advance(action["seconds"])
                    await self._bot.clock_moved()
                case "kill":
                    await self._bot.kill()
                case "restart":
                    await self._bot.restart()
                case _:
                    platform = self._sandbox.platforms[action["platform"]]
                    place = Place(platform.chats[action["chat"]], action.get("thread", ""))
                    await self._act_as(platform.people[action["person"]], place, action)
        except AssertionError as refusal:
            with suppress(ConnectionError):
                await socket.send_json({"refusal": str(refusal).partition(" On screen:")[0]})
        self.refresh()

    async def _act_as(self, person: Person, place: Place, action: Json) -> None:
        match action["do"], person:
            case "say", _:
                await self._say(person, place, action)
            case "press", _:
                await self._press(person, place, action)
            case "stop", _:
                await person.stop(place)
            case "home", SlackPerson():
                await person.open_home()
            case "submit", SlackPerson():
                await person.submit(action["entries"])
            case "close", SlackPerson():
                person.close_modal()

    async def _say(self, person: Person, place: Place, action: Json) -> None:
        text = action["text"]
        if isinstance(person, SlackPerson) and text.startswith("/"):
            command, _, rest = text.partition(" ")
            if command != person.slack.slash_command:
                raise AssertionError(
                    f"{command} is not a Slack command. Try {person.slack.slash_command} help."
                )
            await person.command(rest, place)
            return
        files = [
            File(f["name"], b64decode(f["base64"]), f["type"], f["voice"]) for f in action.get("files", ())
        ]
        reply_to = place.chat.find(action.get("reply_to"))
        sent = await person.say(
            text, place, mention=action.get("mention", True), reply_to=reply_to, files=files
        )
        self._followed = sent.place if place.chat.private else sent.thread

    async def _press(self, person: Person, place: Place, action: Json) -> None:
        message = place.chat.messages.get(action["message"])
        if not message and isinstance(person, SlackPerson):
            message = person.modal_message() if action["message"] == "modal" else person.home
        buttons = message.buttons[action["index"] :] if message else ()
        if not buttons or action.get("data", buttons[0].data) != buttons[0].data:
            raise AssertionError("That button has just changed.")
        if not (await person.press(buttons[0], message)).acked:
            raise AssertionError("The bot did not answer that press.")
