"""The clerk on Agno, with its default Slack interface. It runs in an environment of its own."""

import os
import time
from functools import partialmethod
from typing import Any

import uvicorn
from agno.agent import Agent
from agno.db.postgres import PostgresDb
from agno.models.openai import OpenAIChat
from agno.os import AgentOS
from agno.os.interfaces.slack import Slack
from agno.tools import tool
from slack_sdk.web.async_base_client import AsyncBaseClient
from slack_sdk.web.base_client import BaseClient


@tool(requires_confirmation=True)
def refund(order: str, amount: int) -> str:
    """Refund an order."""
    return f"Started at {time.time()}"


def create_app() -> Any:
    clerk = Agent(
        id="clerk",
        model=OpenAIChat(id="sandbox", base_url=os.environ["OPENAI_BASE_URL"]),
        tools=[refund],
        db=PostgresDb(db_url=os.environ["DATABASE_URL"].replace("postgresql", "postgresql+psycopg", 1)),
        add_history_to_context=True,
        telemetry=False,
    )
    slack = Slack(
        agent=clerk, token=os.environ["SLACK_BOT_TOKEN"], signing_secret=os.environ["SLACK_SIGNING_SECRET"]
    )
    app = AgentOS(agents=[clerk], interfaces=[slack], telemetry=False).get_app()

    async def at_one_url(scope: dict[str, Any], receive: Any, send: Any) -> None:
        # The sandbox posts everything to one URL, and Agno takes presses at another.
        if (b"content-type", b"application/x-www-form-urlencoded") in scope.get("headers", ()):
            scope["path"] = "/slack/interactions"
        await app(scope, receive, send)

    return at_one_url


if __name__ == "__main__":
    # Agno has no setting for Slack's address.
    for base in (BaseClient, AsyncBaseClient):
        base.__init__ = partialmethod(base.__init__, base_url=os.environ["SLACK_API_URL"])
    uvicorn.run(create_app(), host="127.0.0.1", port=int(os.environ["PORT"]), log_level="warning")
