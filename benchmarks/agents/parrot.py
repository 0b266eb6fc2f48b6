"""Answers at once and without a model, which leaves only the bot's time and the page's."""

from langgraph.graph import START, MessagesState, StateGraph


async def repeat(state: MessagesState) -> dict[str, object]:
    return {"messages": [("ai", f"You asked: **{state['messages'][-1].text}**")]}


graph = StateGraph(MessagesState).add_node(repeat).add_edge(START, "repeat").compile()
