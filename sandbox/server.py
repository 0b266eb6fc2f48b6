"""The three simulated services on one loopback port."""

import socket
from collections.abc import Iterable
from contextlib import AsyncExitStack
from typing import Self

import aiohttp
from aiohttp import web
from aiohttp.typedefs import Middleware

from .clock import Clock
from .model import Model
from .slack import Slack
from .telegram import Telegram

MAX_REQUEST_BYTES = 100 * 2**20


class Sandbox:
    """Use as `async with Sandbox() as sandbox`. It takes any free port unless it is given a `listener`."""

    def __init__(self, listener: socket.socket | None = None) -> None:
        self.clock = Clock()
        self.slack = Slack(self.clock)
        self.telegram = Telegram(self.clock)
        self.model = Model(self.clock)
        self.platforms = {"slack": self.slack, "telegram": self.telegram}
        self.url = ""
        self._listener = listener
        self._app = web.Application(client_max_size=MAX_REQUEST_BYTES)
        self._exits = AsyncExitStack()

    def extend(self, routes: Iterable[web.AbstractRouteDef], *middlewares: Middleware) -> None:
        """Serve more on the same port. Call it before starting."""
        self._app.add_routes(routes)
        self._app.middlewares.extend(middlewares)

    def environment(self) -> dict[str, str]:
        """The variables that point a bot here, with Socket Mode and long polling."""
        return {
            "SLACK_BOT_TOKEN": self.slack.bot_token,
            "SLACK_APP_TOKEN": self.slack.app_token,
            "SLACK_API_URL": self.slack.api_url,
            "TELEGRAM_BOT_TOKEN": self.telegram.token,
            "TELEGRAM_API_URL": self.telegram.api_url,
            "OPENAI_API_KEY": self.model.api_key,
            "OPENAI_BASE_URL": self.model.api_url,
        }

    async def __aenter__(self) -> Self:
        services = (self.slack, self.telegram, self.model)
        for service in services:
            self._app.add_routes(service.routes())
        # Cancelling a handler whose client has gone is what ends a long poll or a hang.
        runner = web.AppRunner(self._app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
        async with AsyncExitStack() as exits:
            await runner.setup()
            exits.push_async_callback(runner.cleanup)
            listener = self._listener or socket.create_server(("127.0.0.1", 0))
            await web.SockSite(runner, listener, backlog=1024).start()
            self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
            for service in services:
                service.origin = self.url
            http = await exits.enter_async_context(aiohttp.ClientSession())
            for platform in self.platforms.values():
                platform.http = http
                exits.push_async_callback(platform.close)
            self._exits = exits.pop_all()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._exits.aclose()
