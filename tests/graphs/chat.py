"""Drives a graph with no bot, as a team's own code would."""

from contextlib import nullcontext
from uuid import uuid4

from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command

from sayso.approvals import Speaker, speaking_as

ANA = Speaker("telegram:1", "Ana")
BEN = Speaker("telegram:2", "Ben")


class Chat:
    """One conversation. Several on one graph share its store."""

    def __init__(self, graph, who=ANA):
        graph.checkpointer = graph.checkpointer or InMemorySaver()
        graph.store = graph.store or InMemoryStore()
        self.graph, self.who = graph, who
        self.config = {"configurable": {"thread_id": uuid4().hex}}
        self.reports, self.pauses, self.state = [], (), {}

    async def say(self, content):
        return await self.run({"messages": [HumanMessage(content)]})

    async def decide(self, verdict, note="", **edits):
        pause = self.pauses[0]
        decision = {"sayso": verdict, "note": note, "args": pause.value["args"] | edits}
        return await self.run(Command(resume={pause.id: decision}))

    async def run(self, given):
        with speaking_as(self.who) if self.who else nullcontext():
            parts = self.graph.astream(
                given, self.config, stream_mode="custom", subgraphs=True, durability="sync"
            )
            self.reports += [report async for _namespace, report in parts]
        snapshot = await self.graph.aget_state(self.config)
        self.state, self.pauses = snapshot.values, snapshot.interrupts
        return self.state["messages"][-1].text

    @property
    def question(self):
        (pause,) = self.pauses
        return pause.value


def prompt_of(request):
    return request.messages[0]["content"]


def role_of(request):
    return prompt_of(request).split('"')[1]


def roles(model):
    return [role_of(request) for request in model.requests]


def tool_results(chat):
    return [message.text for message in chat.state["messages"] if message.type == "tool"]
