"""A small agent for the kit to drive."""

import os
from typing import Literal

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_openai import ChatOpenAI


def refund(order: str, amount: float, method: Literal["card", "voucher"] = "card") -> str:
    """Refund an order."""
    return f"Refunded {amount:g} on {order} by {method}"


def graph():
    gate = HumanInTheLoopMiddleware({"refund": True})
    return create_agent(ChatOpenAI(model=os.environ["SAYSO_MODEL"]), [refund], middleware=[gate])
