"""An adapter connected to a simulated platform, with a list in place of the bot."""

import asyncio
import socket
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext, suppress

import uvicorn
from starlette.applications import Starlette

from sayso.adapters.events import Address, Response
from sayso.sandbox import Sandbox

TRANSPORTS = ("slack-socket", "slack-http", "telegram-polling", "telegram-webhook")


class Rig:
    def __init__(self, sandbox, name):
        self.sandbox = sandbox
        self.platform = sandbox.platforms[name]
        self.alice = self.platform.person("alice")
        self.room = self.platform.room("finance", self.alice)
        self.dm = address_of(self.alice.dm)
        self.adapter = None
        self.events = []
        self.respond = lambda event: Response()
        self.storing = asyncio.Event()
        self.may_store = asyncio.Event()
        self.may_store.set()
        self._unread = asyncio.Queue()
        self._keys = 0

    async def receive(self, event):
        self.storing.set()
        await self.may_store.wait()
        response = self.respond(event)
        self.events.append(event)
        self._unread.put_nowait(event)
        return response

    async def next(self, kind=object):
        async with asyncio.timeout(15):
            while not isinstance(event := await self._unread.get(), kind):
                pass
        return event

    async def send(self, content, place=None):
        """Returns the messages as people see them."""
        place = place or self.alice.dm
        before = len(place.messages)
        for part in self.adapter.render(content):
            self._keys += 1
            await self.adapter.send(address_of(place), part, f"key-{self._keys}")
        return place.messages[before:]


def address_of(place):
    return Address.parse(place.address)


def slack_adapter(slack, **options):
    from sayso.adapters.slack import SlackAdapter

    return SlackAdapter(**{"bot_token": slack.bot_token, "api_url": slack.api_url, "pace": False, **options})


def build_adapter(sandbox, transport, origin="", **options):
    if transport == "slack-socket":
        return slack_adapter(sandbox.slack, app_token=sandbox.slack.app_token, **options)
    if transport == "slack-http":
        return slack_adapter(sandbox.slack, signing_secret=sandbox.slack.signing_secret, **options)
    from sayso.adapters.telegram import TelegramAdapter

    if transport == "telegram-webhook":
        options |= {"webhook_url": f"{origin}/telegram/webhook", "webhook_secret": "secret"}
    defaults = {"token": sandbox.telegram.token, "api_url": sandbox.telegram.api_url, "pace": False}
    return TelegramAdapter(**defaults | options)


def loopback():
    listener = socket.create_server(("127.0.0.1", 0))
    return listener, f"http://127.0.0.1:{listener.getsockname()[1]}"


@asynccontextmanager
async def serving(routes, listener):
    """Uvicorn without its main loop, which looks for an exit only ten times a second."""
    config = uvicorn.Config(Starlette(routes=routes), lifespan="off", log_config=None, ws="none")
    config.load()
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    await server.startup([listener])
    try:
        yield
    finally:
        server.servers[0].close()
        for connection in list(server.server_state.connections):
            connection.shutdown()
        await asyncio.gather(*server.server_state.tasks)


@asynccontextmanager
async def listening(adapter):
    task = asyncio.create_task(adapter.listen())
    try:
        yield
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


@asynccontextmanager
async def connected(transport, **options):
    async with Sandbox() as sandbox, AsyncExitStack() as exits:
        rig = Rig(sandbox, transport.partition("-")[0])
        listener, origin = loopback()
        exits.enter_context(listener)
        rig.adapter = build_adapter(sandbox, transport, origin, **options)
        exits.push_async_callback(rig.adapter.close)
        routes = rig.adapter.routes()
        await exits.enter_async_context(serving(routes, listener) if routes else nullcontext())
        if transport == "slack-http":
            sandbox.slack.request_urls = [f"{origin}/slack/events"]
        await rig.adapter.connect(rig.receive, [("help", "Show the commands")])
        await exits.enter_async_context(listening(rig.adapter))
        await rig.platform.until_connected()
        yield rig
