"""Graphs as people write them after LangGraph's tutorials. None of them knows of Sayso."""

import operator
import warnings
from dataclasses import dataclass, field
from typing import Annotated, Literal, TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, PIIMiddleware, SummarizationMiddleware
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.checkpoint.memory import MemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph, add_messages
from langgraph.prebuilt import InjectedState, ToolNode, create_react_agent, tools_condition
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, RetryPolicy, Send, interrupt
from pydantic import BaseModel

from tests.e2e.bank import model
from tests.e2e.pausing import done, refund


def starting_at(node, state=MessagesState, **schemas):
    return StateGraph(state, **schemas).add_node(node).add_edge(START, node.__name__)


def chatbot():
    @tool
    def human_assistance(query: str) -> str:
        """Request assistance from a human."""
        return interrupt({"query": query})["data"]

    llm = model().bind_tools([human_assistance, refund])

    def chatbot(state):
        return {"messages": [llm.invoke(state["messages"])]}

    graph = starting_at(chatbot).add_node("tools", ToolNode([human_assistance, refund]))
    graph.add_conditional_edges("chatbot", tools_condition).add_edge("tools", "chatbot")
    return graph.compile(checkpointer=MemorySaver())


def reviewing_calls():
    llm = model().bind_tools([refund])

    def call_llm(state):
        return {"messages": [llm.invoke(state["messages"])]}

    def human_review_node(state) -> Command[Literal["call_llm", "run_tool"]]:
        last = state["messages"][-1]
        call = last.tool_calls[-1]
        review = interrupt({"question": "Is this correct?", "tool_call": call})
        if review["action"] == "continue":
            return Command(goto="run_tool")
        if review["action"] == "update":
            edited = AIMessage(last.content, tool_calls=[{**call, "args": review["data"]}], id=last.id)
            return Command(goto="run_tool", update={"messages": [edited]})
        feedback = ToolMessage(review["data"], tool_call_id=call["id"])
        return Command(goto="call_llm", update={"messages": [feedback]})

    def run_tool(state):
        calls = state["messages"][-1].tool_calls
        return {"messages": [ToolMessage(refund(**each["args"]), tool_call_id=each["id"]) for each in calls]}

    graph = starting_at(call_llm).add_node(human_review_node).add_node(run_tool)
    graph.add_conditional_edges(
        "call_llm", lambda s: "human_review_node" if s["messages"][-1].tool_calls else END
    )
    return graph.add_edge("run_tool", "call_llm")


def routing():
    def router(state):
        return {"messages": [model().invoke(state["messages"])]}

    def billing(state):
        return {"messages": [model().invoke(state["messages"])]}

    def survey(state):
        return {"messages": [("ai", f"Noted: {interrupt('Which order?')}")]}

    graph = starting_at(router).add_node(billing).add_node(survey)
    ways = {"BILLING": "billing", "SURVEY": "survey", "FINISH": END}
    graph.add_conditional_edges("router", lambda state: state["messages"][-1].content, ways)
    return graph.add_edge("billing", "router").add_edge("survey", END)


def handing_off():
    @tool
    def transfer_to_refunds(state: Annotated[dict, InjectedState], call: Annotated[str, InjectedToolCallId]):
        """Ask the refunds agent."""
        result = ToolMessage("Transferred", tool_call_id=call)
        return Command(
            goto="refunds", graph=Command.PARENT, update={"messages": [*state["messages"], result]}
        )

    with warnings.catch_warnings(action="ignore"):  # It is deprecated, and everywhere.
        supervisor = create_react_agent(model(), [transfer_to_refunds], name="supervisor")
    refunds = create_agent(model(), [refund], middleware=[HumanInTheLoopMiddleware({"refund": True})])
    graph = StateGraph(MessagesState).add_node(supervisor, destinations=("refunds", END))
    return graph.add_node("refunds", refunds).add_edge(START, "supervisor").add_edge("refunds", END)


class Jokes(TypedDict):
    topic: str
    jokes: Annotated[list, operator.add]
    best: str


def map_reduce():
    def joke(state):
        return {"jokes": [model().invoke(state["subject"]).content]}

    def best(state):
        return {"best": model().invoke(str(state["jokes"])).content}

    graph = StateGraph(Jokes).add_sequence([joke, best]).add_edge("best", END)
    return graph.add_conditional_edges(
        START, lambda s: [Send("joke", {"subject": w}) for w in s["topic"].split()]
    )


class Weather(BaseModel):
    city: str
    degrees: int


def structured(how):
    if how == "react":
        with warnings.catch_warnings(action="ignore"):
            return create_react_agent(model(), [refund], response_format=Weather)
    return create_agent(
        model(), response_format={"tool": ToolStrategy, "provider": ProviderStrategy}[how](Weather)
    )


def with_middleware():
    summary = SummarizationMiddleware(model(), trigger=("messages", 3), keep=("messages", 1))
    return create_agent(model(), middleware=[summary, PIIMiddleware("email", apply_to_output=True)])


def summarizing():
    class State(MessagesState):
        summary: str

    def conversation(state):
        return {"messages": [model().invoke(state["messages"])]}

    def summarize(state):
        summary = model().invoke([*state["messages"], HumanMessage("Sum up")]).content
        return {"summary": summary, "messages": [RemoveMessage(m.id) for m in state["messages"][:-1]]}

    graph = starting_at(conversation, State).add_node(summarize).add_edge("summarize", END)
    return graph.add_conditional_edges(
        "conversation", lambda s: "summarize" if len(s["messages"]) > 2 else END
    )


def validating():
    def get_age(state):
        prompt = "How old are you?"
        while not (answer := interrupt(prompt)).isdigit():
            prompt = f"{answer!r} is no age. How old are you?"
        return {"messages": [("ai", f"You are {answer}.")]}

    return starting_at(get_age)


def remembering():
    def remember(state, config: RunnableConfig, *, store: BaseStore):
        namespace = ("memories", config["configurable"]["user_id"])
        known = [item.key for item in store.search(namespace)]
        store.put(namespace, state["messages"][-1].content, {})
        return {"messages": [("ai", f"I knew: {known}")]}

    return starting_at(remember).compile(checkpointer=MemorySaver(), store=InMemoryStore())


class Typed(BaseModel):
    messages: Annotated[list, add_messages]
    count: int = 0


@dataclass
class Plain:
    messages: Annotated[list, add_messages] = field(default_factory=list)
    count: int = 0


def counting(kind):
    def count(state):
        interrupt({"count": state.count})
        return {"count": state.count + 1, "messages": [("ai", f"Counted {state.count + 1}.")]}

    return starting_at(count, {"pydantic": Typed, "dataclass": Plain}[kind])


def with_schemas():
    class Asked(TypedDict):
        question: str

    class Answered(TypedDict):
        answer: str

    class Overall(Asked, Answered):
        notes: str

    def answer(state):
        return {"notes": "PRIVATE", "answer": model().invoke(state["question"]).content}

    return starting_at(answer, Overall, input_schema=Asked, output_schema=Answered)


def with_subagent():
    worker = create_agent(model(), [refund], middleware=[HumanInTheLoopMiddleware({"refund": True})])

    def task(description: str) -> str:
        """Launch a subagent."""
        return worker.invoke({"messages": [("user", description)]})["messages"][-1].content

    return create_agent(model(), [task])


def retrying():
    def flaky(state):
        reply = model().invoke(state["messages"])
        if reply.content == "GARBLED":
            raise ConnectionError
        return {"messages": [reply]}

    policy = RetryPolicy(initial_interval=0, jitter=False)
    return StateGraph(MessagesState).add_node(flaky, retry_policy=policy).add_edge(START, "flaky")


def reflecting():
    def generate(state):
        return {"messages": [model().invoke(state["messages"])]}

    def reflect(state):
        return {"messages": [HumanMessage(model().invoke(state["messages"]).content)]}

    graph = starting_at(generate).add_node(reflect).add_edge("reflect", "generate")
    return graph.add_conditional_edges("generate", lambda s: END if len(s["messages"]) > 3 else "reflect")


def chatting_in_a_loop():
    def agent(state) -> Command[Literal["human"]]:
        return Command(goto="human", update={"messages": [model().invoke(state["messages"])]})

    def human(state) -> Command[Literal["agent"]]:
        return Command(goto="agent", update={"messages": [("user", interrupt("Ready for user input."))]})

    return starting_at(agent).add_node(human)


def proceeding():
    def approval(state) -> Command[Literal["proceed", "cancel"]]:
        is_approved = interrupt({"question": "Do you want to proceed?", "details": "Pay 900"})
        return Command(goto="proceed" if is_approved else "cancel")

    def proceed(state):
        return {"messages": [("ai", refund("A1", 900))]}

    def cancel(state):
        done.append("cancelled")

    return starting_at(approval).add_node(proceed).add_node(cancel)


def supervising():
    def supervisor(state) -> Command[Literal["researcher", "__end__"]]:
        choice = model().invoke(state["messages"]).content
        return Command(goto=END if choice == "FINISH" else choice)

    def researcher(state) -> Command[Literal["supervisor"]]:
        report = HumanMessage(model().invoke(state["messages"]).content, name="researcher")
        return Command(goto="supervisor", update={"messages": [report]})

    return starting_at(supervisor).add_node(researcher)
