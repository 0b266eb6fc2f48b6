"""Runs a real graph and answers its pauses as the bot does."""

import json

from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command
from typing_extensions import TypedDict

from sayso.approvals.forms import apply_form, fields_of
from sayso.approvals.pauses import answer_to, questions_of
from sayso.approvals.question import Decision, Pause

APPROVE = Decision("approve", by=("Dana",))
REJECT = Decision("reject")


class Model(GenericFakeChatModel):
    disable_streaming: bool = True

    def bind_tools(self, tools, **kwargs):
        return self


def calling(*rounds):
    """A model that makes these rounds of (name, args, id) calls and then says it is done."""
    calls = [[{"name": n, "args": a, "id": i} for n, a, i in one] for one in rounds]
    return Model(messages=iter([*(AIMessage("", tool_calls=one) for one in calls), AIMessage("done")]))


class Run:
    def __init__(self, graph, **config):
        self.graph = graph
        self.config = {"configurable": {"thread_id": "t"}, **config}
        self.state = {}

    def send(self, given):
        self.state = self.graph.invoke(given, self.config)
        return self

    async def asend(self, given):
        self.state = await self.graph.ainvoke(given, self.config)
        return self

    @property
    def pauses(self):
        return [
            Pause(waiting.id, "gate", json.loads(json.dumps(waiting.value)), waiting.response_schema)
            for waiting in self.state.get("__interrupt__", ())
        ]

    @property
    def questions(self):
        return questions_of(self.pauses[0])

    @property
    def question(self):
        (only,) = self.questions
        return only

    def answer(self, *decisions):
        return answer_to(self.pauses[0], decisions)

    def command(self, *decisions):
        return Command(resume={self.pauses[0].id: self.answer(*decisions)})

    def decide(self, *decisions):
        return self.send(self.command(*decisions))

    def resume(self, value):
        return self.send(Command(resume={self.pauses[0].id: value}))


class State(TypedDict):
    started: bool


def node_run(function):
    """A started graph of one node. `.results` holds what the function has returned."""
    results = []
    builder = StateGraph(State).add_node("gate", lambda state: results.append(function()))
    run = Run(builder.add_edge(START, "gate").compile(InMemorySaver()))
    run.results = results
    return run.send({"started": True})


def submit(question, typed, args=None):
    """Fill in the form by its labels."""
    args = question.args if args is None else args
    keys = {field.label: field.key for field in fields_of(question, args)}
    return apply_form(question, args, {keys[label]: text for label, text in typed.items()})


def edit(question, typed):
    return Decision("approve", submit(question, typed), edited=True)
