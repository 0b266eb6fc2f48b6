"""Parallel branches that each end with something for the person."""

import pytest
from langchain_core.messages import AIMessage, RemoveMessage, ToolMessage
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Overwrite, Send, interrupt

from tests.hosting.graphs import ask_name, chain, gated
from tests.hosting.harness import refunds
from tests.hosting.test_crashes import crashing_everywhere


def says(text):
    return lambda state: {"messages": [("ai", text)]}


def silent(state):
    return {}


def graph_of(*paths, metadata=None, **nodes):
    """Each path is a line of node names from the start. A node says its own name unless it is given."""
    builder = StateGraph(MessagesState)
    for path in map(str.split, paths):
        for before, name in zip([START, *path], path, strict=False):
            if name not in builder.nodes:
                builder.add_node(name, nodes.get(name, says(name)), metadata=metadata)
            builder.add_edge(before, name)
        builder.add_edge(path[-1], END)
    return builder.compile()


def sending(then):
    builder = StateGraph(MessagesState).add_node("work", lambda city: {"messages": [AIMessage(city)]})
    builder.add_conditional_edges(START, lambda state: [Send("work", city) for city in ("Oslo", "Rome")])
    return builder.add_node("sum", says("sum")).add_edge("work", then).compile()


def overwrites(state):
    return {"messages": Overwrite([*state["messages"], AIMessage("sum", id=str(len(state["messages"])))])}


def looks_up(state):
    call = {"name": "look", "args": {}, "id": "1"}
    return {"messages": [AIMessage("", tool_calls=[call]), ToolMessage("secret", tool_call_id="1")]}


@pytest.mark.parametrize(
    ("graph", "heard"),
    [
        (graph_of("a", "b"), ["a", "b"]),
        (graph_of("a", "draft b"), ["a", "b"]),
        (graph_of("a", "draft b", metadata={"sayso_effect_free": True}), ["a", "b"]),
        (graph_of("route a log", "route draft b", log=silent), ["a", "b"]),
        (graph_of("a sum", "b sum"), ["sum"]),
        (graph_of("draft log", "draft a", log=silent), ["a"]),
        (graph_of("draft audit", "draft a", audit=chain(silent)), ["a"]),
        (graph_of("a", "draft look", look=looks_up), ["a"]),
        (graph_of("inner", inner=graph_of("a", "draft b")), ["a", "b"]),
        (graph_of("one", "two", one=graph_of("draft a"), two=graph_of("notes b")), ["a", "b"]),
        (graph_of("inner sum", inner=graph_of("a", "b")), ["sum"]),
        (graph_of("a", "b", a=says("OK"), b=says("OK")), ["OK", "OK"]),
        (
            graph_of("a drop", "b drop", drop=lambda s: {"messages": [RemoveMessage(s["messages"][-2].id)]}),
            ["b"],
        ),
        (graph_of("a sum", "draft b sum"), ["sum"]),
        (graph_of("a sum", "b sum", sum=overwrites), ["sum"]),
        (sending(END), ["Oslo", "Rome"]),
        (sending("sum"), ["sum"]),
    ],
)
async def test_the_last_word_of_each_branch_is_said_and_nothing_that_led_to_it(chat, graph, heard):
    await chat.host(graph)
    for _ in range(2):
        assert [said.content.text for said in (await chat.say("go")).said] == heard


@pytest.mark.parametrize(("verdict", "heard"), [("approve", ["a", "b"]), ("reject", [])])
async def test_parallel_drafts_are_said_only_once_they_are_approved(chat, verdict, heard):
    graph = graph_of("a review", "b review", review=lambda state: interrupt({}) and {})
    await chat.host(graph, answers={"reject": "no"})
    assert (await chat.say("go")).said == ()
    await chat.host(graph, answers={"reject": "no"})
    await chat.answer(verdict)
    assert chat.heard == heard


async def test_a_branch_that_ended_is_heard_once_while_another_asks(chat):
    await chat.host(graph_of("a", "ask b", ask=ask_name))
    await chat.say("go")
    assert chat.heard == ["a"]
    await chat.answer({"answer": "Dana"})
    assert chat.heard == ["a", "b"]


@pytest.mark.parametrize("answers", [{}, {"reject": "no"}])
@pytest.mark.parametrize("order", ["ab", "ba"])
@pytest.mark.parametrize("approved", "ab")
async def test_of_drafts_with_a_review_each_only_the_approved_one_is_said(chat, answers, order, approved):
    reviews = {f"review_{name}": lambda state, name=name: interrupt({"name": name}) and {} for name in "ab"}
    graph = graph_of("a review_a end_a", "b review_b end_b", end_a=silent, end_b=silent, **reviews)
    await chat.host(graph, answers=answers)
    await chat.say("go")
    for name in order:
        await chat.decide(chat.pause_for(name=name), "approve" if name == approved else "reject")
    assert chat.heard == [approved]


async def test_drafts_that_are_yet_to_be_rewritten_are_not_said_ahead_of_a_question(chat):
    await chat.host(graph_of("ask", "draft a", "hello", ask=ask_name))
    await chat.say("go")
    await chat.answer({"answer": "Dana"})
    assert chat.heard == ["hello", "a"]


async def test_a_rejection_does_not_silence_another_branch(chat, paid):
    await chat.host(graph_of("a", "agent", agent=gated(paid.append)))
    await chat.say(refunds(5))
    await chat.answer("reject")
    assert [text.partition(":")[0] for text in chat.heard] == ["a", "Results"]


async def test_no_branch_is_lost_or_repeated_in_a_crash(db):
    async def story(chat, paid):
        await chat.say("go")
        assert chat.heard == ["a", "b"]

    await crashing_everywhere(db, lambda pay: graph_of("a", "draft b"), story)
