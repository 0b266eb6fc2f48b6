import asyncio
from contextlib import AsyncExitStack

import pytest

from sayso.adapters.telegram import TelegramAdapter
from sayso.sandbox import Sandbox
from tests.adapters.telegram.kit import Inbox


@pytest.fixture
async def telegram():
    async with Sandbox() as sandbox:
        yield sandbox.telegram


@pytest.fixture
def alice(telegram):
    return telegram.person("alice")


@pytest.fixture
def group(telegram, alice):
    return telegram.room("finance", alice)


@pytest.fixture
def inbox():
    return Inbox()


@pytest.fixture
async def make_adapter(telegram):
    async with AsyncExitStack() as exits:

        def make(token=telegram.token, **options):
            adapter = TelegramAdapter(token, **{"api_url": telegram.api_url, "pace": False, **options})
            exits.push_async_callback(adapter.close)
            return adapter

        yield make


@pytest.fixture
async def adapter(make_adapter, inbox):
    adapter = make_adapter()
    await adapter.connect(inbox.receive, [("new", "Start afresh")])
    return adapter


@pytest.fixture
async def listening(adapter):
    task = asyncio.create_task(adapter.listen())
    yield task
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()
