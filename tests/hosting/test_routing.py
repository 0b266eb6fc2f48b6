"""A conditional edge raises after its node has done its work."""

from dataclasses import dataclass

import pytest
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import Send, interrupt

from sayso.bots.hosting.contract import Continue
from tests.hosting.graphs import chain


@dataclass
class Context:
    way: str = "report"


def routed(paid, faults, asks=False):
    def pay(state):
        if not asks or interrupt({"amount": 5}) == "approved":
            paid.append(5)
        return {"messages": [("ai", "Paid.")]}

    def route(state, runtime: Runtime[Context]):
        if faults:
            raise faults.pop()
        return runtime.context.way if state["messages"][-1].text == "Paid." else "pay"

    graph = StateGraph(MessagesState, context_schema=Context).add_node(pay).add_edge(START, "pay")
    graph.add_node("report", lambda state: {"messages": [("ai", "Reported.")]})
    graph.add_node("log", lambda state: paid.append("logged"))
    graph.add_conditional_edges("pay", lambda state: [Send("log", state)])
    return graph.add_conditional_edges("pay", route).compile()


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("asks", [False, True])
async def test_retry_routes_and_does_not_run_the_node_again(chat, paid, nested, asks):
    graph = routed(paid, [ConnectionError(), ConnectionError()], asks)
    await chat.host(chain(("inner", graph)) if nested else graph, context=lambda speaker: Context())
    outcome = await chat.say("Pay")
    outcome = await chat.answer("approve") if asks else outcome
    assert (outcome.ending, outcome.unknown) == ("failed", ())
    assert [(await chat.turn(Continue())).ending for _ in range(2)] == ["failed", "done"]
    assert (paid, chat.heard) == ([5, "logged"], ["Reported."])
