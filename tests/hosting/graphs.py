"""Graphs that refund with approval, each built in another way. `pay` is the side effect."""

import json

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt

from sayso.approvals import approve
from tests.hosting.harness import Model, said_by_person


def chain(*nodes, state=MessagesState, **compiling):
    builder = StateGraph(state).add_sequence(nodes)
    names = list(builder.nodes)
    return builder.add_edge(START, names[0]).add_edge(names[-1], END).compile(**compiling)


def react(tools, model=None, **compiling):
    model = model or Model()
    builder = StateGraph(MessagesState)
    builder.add_node("agent", lambda state: {"messages": [model.invoke(state["messages"])]})
    builder.add_node("tools", ToolNode(tools))
    builder.add_edge(START, "agent").add_conditional_edges("agent", tools_condition).add_edge(
        "tools", "agent"
    )
    return builder.compile(**compiling)


def ask_name(state):
    return {"messages": [("user", interrupt("Name?"))]}


def plain_refund(pay):
    @tool
    def refund(amount: int) -> str:
        """Refund."""
        pay(amount)
        return f"paid {amount}"

    return refund


def asking_refund(pay):
    @tool
    def refund(amount: int) -> str:
        """Refund."""
        interrupt({"amount": amount})
        pay(amount)
        return f"paid {amount}"

    return refund


def helper_refund(pay):
    @tool
    async def refund(amount: int) -> str:
        """Refund."""
        if not (approval := approve("refund", {"amount": amount})):
            return "refused"
        pay(approval.args["amount"])
        return f"paid {approval.args['amount']}"

    return refund


def amount_in(state):
    return json.loads(said_by_person(state))["calls"][0][1]["amount"]


def gated(pay, mode="batched", rule=True, **more):
    gate = HumanInTheLoopMiddleware({"refund": rule}, interrupt_mode=mode)
    return create_agent(Model(), [plain_refund(pay)], middleware=[gate], **more)


def per_call(pay):
    return gated(pay, "per_call")


def in_tool(pay):
    return react([asking_refund(pay)])


def with_helper(pay):
    return react([helper_refund(pay)])


def subgraph(pay):
    return chain(("inner", gated(pay, checkpointer=InMemorySaver())))


def called_from_function(pay):
    inner = react([asking_refund(pay)])
    return chain(("outer", lambda state: inner.invoke(state)))


def same_node(pay):
    def refund(state):
        interrupt({"amount": amount_in(state)})
        pay(amount_in(state))
        return {"messages": [AIMessage(f"Results: paid {amount_in(state)}")]}

    return chain(refund)


def _paying(pay):
    async def refund(state):
        pay(amount_in(state))
        return {"messages": [AIMessage(f"Results: paid {amount_in(state)}")]}

    return refund


def next_node(pay):
    def review(state):
        interrupt({"action": "refund", "amount": amount_in(state)})

    return chain(review, _paying(pay))


def before(pay):
    return react([plain_refund(pay)], interrupt_before=["tools"])


def after(pay):
    return chain(("draft", lambda state: {}), _paying(pay), interrupt_after=["draft"])


def nested_before(pay):
    return chain(("inner", before(pay)))


def nested_after_last(pay):
    inner = chain(("draft", lambda state: {}), interrupt_after=["draft"])
    return chain(("outer", lambda state: inner.invoke(state)), _paying(pay))


def functional(pay):
    @task
    def refund(amount):
        interrupt({"amount": amount})
        pay(amount)
        return f"Results: paid {amount}"

    @entrypoint()
    def main(messages: list):
        return refund(amount_in({"messages": messages})).result()

    return main


def functional_review(pay):
    review = task(lambda amount: interrupt({"action": "refund", "amount": amount}), name="review")
    refund = task(lambda amount: pay(amount), name="refund")

    @entrypoint()
    def main(messages: list):
        amount = amount_in({"messages": messages})
        review(amount).result()
        refund(amount).result()
        return f"Results: paid {amount}"

    return main


def review_subgraph(pay):
    review = chain(("review", lambda state: interrupt({"action": "refund"}) and {}))
    return chain(("inner", review), _paying(pay))


ALL = [
    gated,
    per_call,
    in_tool,
    with_helper,
    subgraph,
    called_from_function,
    same_node,
    next_node,
    before,
    after,
    nested_before,
    nested_after_last,
    functional,
    functional_review,
    review_subgraph,
]
