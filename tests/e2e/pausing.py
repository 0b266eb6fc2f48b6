"""Graphs that pause in every way there is, as the agents of one bot."""

import warnings
from contextlib import contextmanager
from itertools import count
from typing import Annotated

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt
from pydantic import BaseModel, Field

from sayso.bots.testing import Kit
from tests.e2e.bank import model

TOML = """
[agents.configured]
graph = "tests.e2e.pausing:asking"
answers.approve = { ok = true }
answers.reject = { ok = false, why = "{reason}" }
answers.edit = { ok = true, values = "{args}" }

[agents.batched]
graph = "tests.e2e.pausing:gated"
options.mode = "batched"

[agents.per_call]
graph = "tests.e2e.pausing:gated"
options.mode = "per_call"

[agents.approve_only]
graph = "tests.e2e.pausing:gated"
options = { mode = "batched", refunds = { allowed_decisions = ["approve"] } }

[agents.tool_node]
graph = "tests.e2e.pausing:with_tool_node"
answers.reject = "no"

[agents.before]
graph = "tests.e2e.pausing:with_breakpoint"
options.interrupt_before = ["pay"]
editable = ["amount"]

[agents.after]
graph = "tests.e2e.pausing:with_breakpoint"
options.interrupt_after = ["quote"]
editable = ["amount"]

[agents.parallel]
graph = "tests.e2e.pausing:in_parallel"
answers.reject = "no"
"""
MCP_TOML = '[agents.mcp]\ngraph = "tests.e2e.pausing:with_mcp"\n'

done = []
"""What the graphs received or paid, in order."""
questions = []
"""The last of these functions is what `asking` pauses with."""
_people = count()


@contextmanager
def shared_bot(folder, toml=TOML):
    with Kit(folder) as sayso:
        sayso.start(asking(), toml=toml)
        yield sayso


def newcomer(sayso, messenger):
    sayso.settle()
    sayso.model.replies.clear()
    done.clear()
    return messenger(f"alice{next(_people)}")


def turn_to(person, agent):
    person.command(f"agent {agent}")
    person.sees(f"now talking to {agent}")


def card_for(person, question):
    questions.append(question)
    person.say("Go")
    return person.sees(button="Reject")


def received(person):
    person.sees("Received.")
    return done.pop()


def asking():
    def review(state):
        done.append(questions[-1]())
        return {"messages": [("ai", "Received.")]}

    return StateGraph(MessagesState).add_node(review).add_edge(START, "review")


class Line(BaseModel):
    sku: str
    quantity: int = Field(gt=0)


class Address(BaseModel):
    city: str
    express: bool = False


def refund(order: str, amount: float) -> str:
    """Refund an order."""
    done.append((order, amount))
    return f"Refunded {amount:g}."


def ship(lines: list[Line], to: Address) -> str:
    """Ship goods."""
    done.append((lines, to))
    return "Shipped."


def gated(mode, refunds=True):
    gate = HumanInTheLoopMiddleware({"refund": refunds, "ship": True}, interrupt_mode=mode)
    return create_agent(model(), [refund, ship], middleware=[gate])


def with_tool_node():
    def pay(order: str, amount: float) -> str:
        """Pay, after asking."""
        answer = interrupt({"action": "pay", "order": order, "amount": amount})
        return refund(order, amount) if answer == "approved" else "Refused."

    bound = model().bind_tools([pay])
    graph = StateGraph(MessagesState).add_node("tools", ToolNode([pay]))
    graph.add_node("agent", lambda state: {"messages": [bound.invoke(state["messages"])]})
    graph.add_conditional_edges("agent", tools_condition)
    return graph.add_edge(START, "agent").add_edge("tools", "agent")


class Quoted(MessagesState):
    order: str
    amount: int


def with_breakpoint(**where):
    def quote(state):
        return {"order": "A1", "amount": 900}

    def pay(state):
        return {"messages": [("ai", refund(state["order"], state["amount"]))]}

    return StateGraph(Quoted).add_sequence([quote, pay]).add_edge(START, "quote").compile(**where)


def in_parallel():
    def branch(order):
        def pay(state):
            if interrupt({"action": "pay", "order": order}) == "approved":
                refund(order, 5)

        return pay

    graph = StateGraph(MessagesState).add_node("report", lambda state: {"messages": [("ai", "All decided.")]})
    for order in ("A1", "B2", "C3"):
        graph.add_node(order, branch(order)).add_edge(START, order)
    return graph.add_edge(["A1", "B2", "C3"], "report")


class Seating(BaseModel):
    guests: int
    outside: bool


async def with_mcp():
    from mcp.server.mcpserver import Elicit, ElicitationResult, MCPServer, Resolve

    with warnings.catch_warnings(action="ignore"):  # It is in beta.
        from langchain.mcp import MCPAdapter

    server = MCPServer("restaurant")

    def ask_for_seating() -> Elicit[Seating]:
        return Elicit("How would you like to sit?", Seating)

    @server.tool()
    def book_table(seating: Annotated[ElicitationResult[Seating], Resolve(ask_for_seating)]) -> str:
        """Book a table."""
        done.append(seating.data if seating.action == "accept" else seating.action)
        return seating.action

    return create_agent(model(), await MCPAdapter(server).list_tools())
