import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from sayso.sandbox import Sandbox


@pytest.fixture
async def sandbox():
    async with Sandbox() as sandbox:
        yield sandbox


@pytest.fixture
async def endpoint():
    """Serves a handler on loopback, and gives its address."""
    servers = []

    async def serve(handler):
        app = web.Application()
        app.router.add_post("/", handler)
        servers.append(TestServer(app))
        await servers[-1].start_server()
        return str(servers[-1].make_url("/"))

    yield serve
    for server in servers:
        await server.close()
