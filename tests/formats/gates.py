"""The hand-written pauses that `interrupts_1.sql` holds open. Each person's message names one."""

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from sayso.approvals import approve

NAMES = ("compared", "boolean", "question", "edited", "conditional", "second", "breakpoint")


def create_people(sayso):
    return {name: sayso.telegram(name) for name in NAMES}


def build_graph(results, shop):
    def get_limit():
        return shop["limit"]

    def compared(state):
        results.append(interrupt({"order": "A1"}) == "approve")

    def boolean(state):
        results.append("dropped" if interrupt("Drop the table?") else "kept")

    def question(state):
        results.append(interrupt("Which city?"))

    def edited(state):
        amount = get_limit() + 400
        results.append(approve("refund", {"amount": amount}).args["amount"])

    def conditional(state):
        if get_limit() >= 900 or approve("refund", {"amount": 900}):
            results.append(900)

    def second(state):
        results.append([interrupt("First name?"), interrupt("Last name?")])

    builder = StateGraph(MessagesState).add_node("breakpoint", lambda state: results.append("passed"))
    for node in (compared, boolean, question, edited, conditional, second):
        builder.add_node(node)
    builder.add_conditional_edges(START, lambda state: state["messages"][-1].text, NAMES)
    return builder.compile(interrupt_before=["breakpoint"])
