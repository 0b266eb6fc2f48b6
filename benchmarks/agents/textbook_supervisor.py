"""The supervisor of the tutorials: it routes before each specialist, and again afterwards."""

from langchain.agents import create_agent
from langchain_core.messages import SystemMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command


def refund(order: str) -> str:
    """Refund an order."""
    return f"Refunded {order}."


model = ChatOpenAI(model="sandbox")
SPECIALISTS = {"refunds": [refund], "technical": [], "general": []}


async def supervisor(state: MessagesState) -> Command:
    prompt = SystemMessage(f"You route. Name one of {list(SPECIALISTS)}, say FINISH, or answer small talk.")
    reply = await model.ainvoke([prompt, *state["messages"]])
    if reply.text in SPECIALISTS:
        return Command(goto=reply.text)
    return Command(goto=END, update={"messages": [] if reply.text == "FINISH" else [reply]})


builder = StateGraph(MessagesState).add_node(supervisor).add_edge(START, "supervisor")
for name, tools in SPECIALISTS.items():
    builder.add_node(name, create_agent(model, tools, system_prompt=f"You handle: {name}."))
    builder.add_edge(name, "supervisor")
graph = builder.compile()
