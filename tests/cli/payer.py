"""A graph without a model: each message is the memo of a payment that needs approval."""

from langgraph.graph import START, MessagesState, StateGraph

from sayso.approvals import approve


def pay(state: MessagesState):
    memo = state["messages"][-1].text
    approval = approve("pay", {"amount": 900, "memo": memo})
    result = f"Paid {approval.args['amount']}" if approval else f"Not paid: {approval.reason}"
    return {"messages": [("ai", f"{result}, after {len(state['messages'])} messages")]}


graph = StateGraph(MessagesState).add_node(pay).add_edge(START, "pay")
