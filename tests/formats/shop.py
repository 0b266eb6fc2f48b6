"""The agent whose conversations the saved databases hold. A change here is a deploy while they wait."""

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool
from langgraph.config import get_store

from sayso.approvals import BackgroundAction, pauses, speaker
from tests.e2e.bank import model

TOML = """
[[rules]]
action = "credit"
approvers = ["slack:U0DANA"]
send_to = "dm"
"""


def graph(paid):
    def refund(order: str, amount: float) -> str:
        """Refund an order."""
        paid.append((order, amount))
        return "refunded"

    later = BackgroundAction("credit", refund)

    @pauses
    @tool
    async def credit(order: str, amount: float) -> str:
        """Ask finance for a credit."""
        return (await later.request({"order": order, "amount": amount})).status

    def remember(fact: str) -> str:
        """Keep a fact about this person."""
        get_store().put(speaker().store_namespace, "fact", {"text": fact})
        return "kept"

    def recall() -> str:
        """Look up what is known of this person."""
        return get_store().get(speaker().store_namespace, "fact").value["text"]

    gate = HumanInTheLoopMiddleware({"refund": True})
    return create_agent(model(), [refund, credit, remember, recall], middleware=[gate])
