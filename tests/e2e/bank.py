"""A stock LangChain agent that knows nothing of Sayso, with a record of what its tool did."""

import os
import re
from dataclasses import dataclass, field

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_openai import ChatOpenAI

from sayso.bots.testing import call


def model():
    return ChatOpenAI(
        model="scripted", base_url=os.environ["OPENAI_BASE_URL"], use_responses_api=False, max_retries=0
    )


@dataclass
class Bank:
    paid: list = field(default_factory=list)

    def graph(self, **middleware):
        def refund(order: str, amount: float) -> str:
            """Refund an order."""
            self.paid.append((order, amount))
            return "refunded"

        def look_up(order: str) -> str:
            """Look an order up."""
            return "SECRET-TOOL-RESULT"

        gate = HumanInTheLoopMiddleware({"refund": True}, **middleware)
        return create_agent(model(), [refund, look_up], middleware=[gate])


def refund(amount=900, order="A1"):
    return call("refund", order=order, amount=amount)


def echo(request):
    """Repeats what it was last told, be that a message or a tool's result."""
    return f"Heard: {request.last}"


def clerk(request):
    """Refunds when told `refund AMOUNT`, and otherwise echoes."""
    asked = None if request.after_tool else re.search(r"refund (\d+)", request.last)
    return refund(int(asked[1])) if asked else echo(request)


def texts(person):
    return [message.text for message in person.messages]
