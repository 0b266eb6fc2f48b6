"""A stock LangChain agent that knows nothing of Sayso."""

import time

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_openai import ChatOpenAI


def refund(order: str, amount: int) -> str:
    """Refund an order."""
    return f"Started at {time.time()}"


graph = create_agent(
    ChatOpenAI(model="sandbox"), tools=[refund], middleware=[HumanInTheLoopMiddleware({"refund": True})]
)
