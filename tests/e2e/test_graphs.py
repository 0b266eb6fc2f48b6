"""Graphs that were written without Sayso in mind are hosted as they are."""

import json
from dataclasses import dataclass
from decimal import Decimal

import pytest
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import interrupt
from pydantic import BaseModel

from sayso.bots.testing import call
from tests.e2e.bank import model

MAPPED = """
[agent]
input = "question"
output = "reply"
context = { customer = "{account}" }
"""
PROJECT_GRAPH = """
import os

from langgraph.graph import START, MessagesState, StateGraph
from greetings import GREETING


def greet(state):
    return {"messages": [("ai", f"{GREETING} from {os.environ['SHOP_NAME']}")]}


graph = StateGraph(MessagesState).add_node(greet).add_edge(START, "greet").compile()
"""


@pytest.fixture
def people(sayso):
    return sayso.slack("alice"), sayso.telegram("carla")


class Price(BaseModel):
    amount: Decimal


class Ticket(BaseModel):
    question: str
    price: Price | None = None
    reply: str = ""


@dataclass
class Context:
    customer: str


def test_a_graph_without_messages_is_mapped_and_keeps_its_types_over_a_restart(sayso, people):
    def quote(state: Ticket):
        return {"price": Price(amount=Decimal("19.90"))}

    async def confirm(state: Ticket, runtime: Runtime[Context]):
        interrupt({"action": "charge", "amount": state.price.amount})
        return {"reply": f"{state.question} costs {runtime.context.customer} {state.price.amount!r}"}

    graph = StateGraph(Ticket, context_schema=Context).add_sequence([quote, confirm]).add_edge(START, "quote")
    sayso.start(graph, toml=MAPPED)
    for person in people:
        person.say("A pen")
        person.sees("19.90", button="Approve")
    sayso.restart()
    for person in people:
        person.press("Approve")
        person.sees(f"A pen costs {person.account} Decimal('19.90')")


def test_the_functional_api_runs_no_finished_task_again(sayso, people):
    quoted, paid = [], []

    @task
    def quote(order):
        quoted.append(order)
        return 900

    @entrypoint()
    def graph(order: str) -> str:
        amount = quote(order).result()
        reason = interrupt("Why?")
        if interrupt({"action": "refund", "amount": amount}) == "approved":
            paid.append(order)
            return f"Refunded {amount}, since: {reason}"
        return "Cancelled."

    sayso.start(graph)
    for person in people:
        for order, button, ending in (
            ("A1", "Reject", "Cancelled."),
            ("B2", "Approve", "900, since: Broken"),
        ):
            person.say(order)
            person.sees("Why?", button="Answer")
            person.say("Broken")
            person.press(button, person.sees("amount: 900", button="Approve"))
            person.sees(ending)
    assert (quoted, paid) == (["A1", "B2"] * 2, ["B2"] * 2)


def test_a_subgraph_pauses_and_neither_routing_nor_tool_results_reach_the_chat(sayso, people, bank):
    def route(state):
        return "billing" if "BILLING" in model().invoke(state["messages"]).text else "__end__"

    graph = StateGraph(MessagesState).add_node("billing", bank.graph()).add_conditional_edges(START, route)
    sayso.start(graph)
    for person in people:
        refund = call("refund", order="A1", amount=900)
        sayso.model.script("BILLING", call("look_up", order="A1"), ["I will ask.", refund], "It is paid.")
        person.say("Refund A1")
        person.press("Approve")
        person.sees("It is paid.")
        sayso.settle()
        first_lines = [message.text.partition("\n")[0] for message in person.messages]
        assert first_lines == ["I will ask.", "Approved: refund", "It is paid."]
        assert not any("BILLING" in each.text or "SECRET" in each.text for each in person.feed)
    assert bank.paid == [("A1", 900)] * 2


def test_langgraph_json_gives_the_graph_its_variables_and_local_dependencies(sayso, people, tmp_path):
    manifest = {"graphs": {"shop": "./shop_agent.py:graph"}, "dependencies": ["./lib"], "env": "shop.env"}
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "greetings.py").write_text('GREETING = "Hello"')
    (tmp_path / "shop_agent.py").write_text(PROJECT_GRAPH)
    (tmp_path / "shop.env").write_text("SHOP_NAME=Pens")
    (tmp_path / "langgraph.json").write_text(json.dumps(manifest))
    sayso.start(folder=tmp_path)
    for person in people:
        person.say("Hi")
        person.sees("Hello from Pens")
