"""The bot's HTTP side: the platforms' endpoints, probes and metrics."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import TYPE_CHECKING

import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from ..approvals.errors import SetupError

if TYPE_CHECKING:
    from .bot import Bot


def create_app(bot: Bot, platform_routes: list[Route]) -> Starlette:
    async def health(_request: Request) -> Response:
        return PlainTextResponse("ok")

    async def readiness(_request: Request) -> Response:
        return PlainTextResponse("ready") if await bot.is_ready() else PlainTextResponse("not ready", 503)

    async def metrics(_request: Request) -> Response:
        return (
            Response(await bot.metrics(), media_type=CONTENT_TYPE_LATEST)
            if await bot.is_ready()
            else Response(status_code=503)
        )

    @asynccontextmanager
    async def lifespan(_app: Starlette) -> AsyncIterator[None]:
        async with bot.running():
            yield

    probes = [Route("/healthz", health), Route("/readyz", readiness), Route("/metrics", metrics)]
    return Starlette(routes=[*platform_routes, *probes], lifespan=lifespan)


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # They are the bot's, which drains before the port closes.


@asynccontextmanager
async def serving(app: Starlette, host: str, port: int) -> AsyncIterator[None]:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as fault:
        raise SetupError(f"Cannot listen on {host}:{port}: {fault.strerror}. Set another PORT.") from None
    config = uvicorn.Config(
        app,
        lifespan="off",
        log_config=None,
        access_log=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=3,
        ws="none",
    )
    server = _Server(config)
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await task
