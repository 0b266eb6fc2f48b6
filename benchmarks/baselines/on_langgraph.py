"""A graph behind Bolt with LangGraph's own Postgres saver: no inbox, no ordering, no recovery."""

import asyncio
import os
import runpy
import sys
from typing import Any

import aiohttp
from aiohttp import web
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.types import Command
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool
from slack_bolt.async_app import AsyncApp
from slack_sdk.web.async_client import AsyncWebClient

APPROVE = {"type": "button", "action_id": "approve", "text": {"type": "plain_text", "text": "Approve"}}


def create_app(graph: Any, client: AsyncWebClient) -> AsyncApp:
    app = AsyncApp(client=client)

    async def answer(channel: str, message: dict[str, Any], given: Any) -> None:
        thread = message.get("thread_ts", message["ts"])
        config = {"configurable": {"thread_id": f"{channel}:{thread}"}}
        # Tokens are streamed, as they are in the other bots, though none is shown.
        parts = graph.astream(given, config, stream_mode=["messages", "values"])
        *_, state = [value async for mode, value in parts if mode == "values"]
        if "__interrupt__" in state:
            content = {"text": "May I?", "blocks": [{"type": "actions", "elements": [APPROVE]}]}
        else:
            content = {"text": state["messages"][-1].text}
        await client.chat_postMessage(channel=channel, thread_ts=thread, **content)

    @app.event("app_mention")
    @app.event("message")
    async def on_message(event: dict[str, Any]) -> None:
        if event.get("channel_type") != "channel":  # There, the mention comes as an event of its own.
            await answer(event["channel"], event, {"messages": [("user", event["text"])]})

    @app.action("approve")
    async def on_press(ack: Any, body: dict[str, Any]) -> None:
        await ack()
        approval = Command(resume={"decisions": [{"type": "approve"}]})
        await answer(body["channel"]["id"], body["message"], approval)

    return app


async def serve(named: str, saver: str) -> None:
    path, name = named.rsplit(":", 1)
    graph = runpy.run_path(path)[name]
    connecting = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
    async with (
        AsyncConnectionPool(os.environ["DATABASE_URL"], min_size=8, kwargs=connecting) as pool,
        aiohttp.ClientSession() as session,
    ):
        postgres = AsyncPostgresSaver(pool)
        await postgres.setup()
        graph.checkpointer = {"postgres": postgres, "memory": InMemorySaver()}[saver]
        client = AsyncWebClient(os.environ["SLACK_BOT_TOKEN"], os.environ["SLACK_API_URL"], session=session)
        runner = web.AppRunner(create_app(graph, client).web_app(), access_log=None)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", int(os.environ["PORT"])).start()
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
