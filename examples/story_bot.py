"""Writes a story chapter by chapter. You keep, edit or send back each one, or rewind to an earlier one.

    sayso dev examples/story_bot.py:create_graph

It is a plain `StateGraph`: only `approve`, `choose`, `progress` and `send_file` come from Sayso.
"""

import os
from typing import Literal

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from sayso.approvals import approve, choose, progress, send_file
from sayso.bots import Bot

CHAPTERS = 3
MAX_DRAFTS = 12
PROMPT = "You write a story, one chapter at a time. Reply with the chapter alone, in at most 250 words."

# Such a node is simply run again after a crash, without asking anyone.
HARMLESS = {"sayso_effect_free": True}


class Story(MessagesState):
    premise: str
    chapters: list[str]
    """Those that were kept."""
    draft: str
    note: str
    drafts: int


def begin(state: Story) -> dict[str, object]:
    return {"premise": state["messages"][-1].text, "chapters": [], "note": "", "drafts": 0}


def review(state: Story) -> Command[Literal["write", "rewind", "finish"]]:
    """Asks in a node of its own, as a node runs again from its top when it is answered."""
    approval = approve(
        "chapter",
        {"text": state["draft"]},
        description=f"Chapter {len(state['chapters']) + 1} of {CHAPTERS}. "
        "Reject it with a reason to have it rewritten, or without one to go back or stop.",
    )
    if approval:
        chapters = [*state["chapters"], approval.args["text"]]
        goto = "finish" if len(chapters) == CHAPTERS else "write"
        return Command(goto=goto, update={"chapters": chapters, "note": ""})
    return Command(goto="write" if approval.feedback else "rewind", update={"note": approval.feedback})


def rewind(state: Story) -> Command[Literal["write", "finish"]]:
    points = [f"Rewrite from chapter {number}" for number in range(1, len(state["chapters"]) + 2)]
    chosen = choose("Where shall I go on?", [*points, "End the story here"])
    if chosen not in points:
        return Command(goto="finish")
    return Command(goto="write", update={"chapters": state["chapters"][: points.index(chosen)]})


def finish(state: Story) -> MessagesState:
    kept = len(state["chapters"])
    if kept:
        send_file("story.md", manuscript(state))
    ending = f"The story has {kept} of its {CHAPTERS} chapters."
    if kept < CHAPTERS and state["drafts"] >= MAX_DRAFTS:
        ending = f"I stopped at the limit of {MAX_DRAFTS} drafts. {ending}"
    return {"messages": [AIMessage(ending)]}


def manuscript(state: Story) -> str:
    return "\n\n".join(f"## Chapter {number}\n\n{text}" for number, text in enumerate(state["chapters"], 1))


def create_graph() -> StateGraph[Story]:
    model = ChatOpenAI(model=os.environ["SAYSO_MODEL"], timeout=60)

    async def write(state: Story) -> Command[Literal["review", "finish"]]:
        if state["drafts"] >= MAX_DRAFTS:
            return Command(goto="finish")
        number = len(state["chapters"]) + 1
        progress(f"Writing chapter {number}…")
        task = [f"Premise: {state['premise']}", manuscript(state), f"Write chapter {number} of {CHAPTERS}."]
        if state["note"]:
            task += [f"Your last draft of it:\n{state['draft']}", f"Change this: {state['note']}"]
        reply = await model.ainvoke([SystemMessage(PROMPT), HumanMessage("\n\n".join(filter(None, task)))])
        return Command(goto="review", update={"draft": reply.text, "drafts": state["drafts"] + 1})

    graph = StateGraph(Story)
    graph.add_node("begin", begin, metadata=HARMLESS)
    graph.add_node("write", write, metadata=HARMLESS)
    graph.add_node("review", review, metadata=HARMLESS)
    graph.add_node("rewind", rewind, metadata=HARMLESS)
    graph.add_node("finish", finish, metadata=HARMLESS)
    return graph.add_edge(START, "begin").add_edge("begin", "write").set_finish_point("finish")


if __name__ == "__main__":
    Bot(create_graph).run()
