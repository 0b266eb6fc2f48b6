"""A `Bot` inside someone else's program."""

import asyncio
import socket
from contextlib import asynccontextmanager

import pytest
import uvicorn
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.web.async_client import AsyncWebClient
from starlette.applications import Starlette
from starlette.routing import Mount

from sayso.approvals.errors import SetupError
from sayso.bots import Bot, Settings
from sayso.sandbox import Sandbox

GRAPH = StateGraph(MessagesState).add_node("greet", lambda state: {"messages": [AIMessage("Hi there")]})
GRAPH.add_edge(START, "greet")


@pytest.fixture
async def sandbox():
    async with Sandbox() as sandbox:
        yield sandbox


async def test_it_can_be_mounted_in_an_asgi_app(sandbox, tmp_path):
    slack = sandbox.slack
    settings = Settings(
        folder=tmp_path,
        slack_bot_token=slack.bot_token,
        slack_signing_secret=slack.signing_secret,
        slack_api_url=slack.api_url,
    )
    bot = Bot(GRAPH, settings=settings)

    @asynccontextmanager
    async def lifespan(app):
        async with bot.running():
            yield

    listener = socket.create_server(("127.0.0.1", 0))
    host = uvicorn.Server(
        uvicorn.Config(Starlette(routes=[Mount("/bot", bot.app)], lifespan=lifespan), log_config=None)
    )
    serving = asyncio.create_task(host.serve([listener]))
    slack.request_urls = [f"http://127.0.0.1:{listener.getsockname()[1]}/bot/slack/events"]
    alice = slack.person("alice")
    try:
        await alice.say("hello")
        assert (await alice.sees()).text == "Hi there"
    finally:
        host.should_exit = True
        await serving


async def test_it_can_be_attached_to_a_bolt_app_whose_own_listeners_go_on_working(sandbox, tmp_path):
    slack, heard = sandbox.slack, asyncio.Queue()
    app = AsyncApp(
        client=AsyncWebClient(slack.bot_token, base_url=slack.api_url), signing_secret=slack.signing_secret
    )

    @app.message("hello")
    async def own_listener(message):
        heard.put_nowait(message["text"])

    handler = AsyncSocketModeHandler(app, slack.app_token)
    alice = slack.person("alice")
    async with Bot(GRAPH, settings=Settings(folder=tmp_path), bolt_app=app).running():
        await handler.connect_async()
        await alice.say("hello")
        assert (await alice.sees()).text == "Hi there"
        assert await heard.get() == "hello"
        await handler.close_async()


async def test_a_bad_token_or_database_stops_start_up_with_one_line(sandbox, tmp_path):
    telegram = {"telegram_api_url": sandbox.telegram.api_url, "telegram_bot_token": sandbox.telegram.token}
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        nowhere = f"postgresql://me:hunter2@127.0.0.1:{deaf.getsockname()[1]}/db"
        for values, cause in (
            ({}, "No platform"),
            (telegram | {"telegram_bot_token": "123456:hunter2"}, "TELEGRAM_BOT_TOKEN"),
            (telegram | {"database_url": nowhere}, "DATABASE_URL"),
        ):
            with pytest.raises(SetupError, match=cause) as refusal:
                async with Bot(GRAPH, settings=Settings(folder=tmp_path, **values)).running():
                    pass
            assert "\n" not in str(refusal.value) and "hunter2" not in str(refusal.value)
