"""Branches that work side by side spend one budget."""

from collections import Counter
from itertools import count

import pytest
from langchain_core.tools import tool

from sayso.graphs import create_hierarchy, create_panel, create_planner, create_supervisor
from sayso.sandbox import call
from tests.graphs.chat import Chat, role_of
from tests.graphs.test_planner import plan, step

CALL = 1000
BUDGET = 12 * CALL
NAMES = "abc"


@tool
def look(page: int) -> str:
    """Read a page."""
    return "More follows."


@tool
def book() -> str:
    """Book it."""
    return "Booked."


@pytest.fixture(autouse=True)
def every_call_costs_the_same(monkeypatch):
    monkeypatch.setattr("sayso.sandbox.model.check_history", lambda *_: 0)
    monkeypatch.setattr("sayso.sandbox.model.count_tokens", lambda _reply: CALL)


def team(factory, **options):
    specialists = {} if factory is create_planner else {name: {"prompt": name} for name in NAMES}
    return factory(specialists=specialists, tools=[look, book], turn_tokens=BUDGET, **options)


def cast(model, work):
    """`work` plays a branch, given its name and how many calls it has made."""
    made = Counter()

    def respond(request):
        if "propose_plan" in request.tools:
            return plan(*(step(name, name) for name in NAMES))
        if "look" in request.tools:
            name = next((n for n in NAMES if f"Your step: {n}" in request.text), role_of(request))
            made[name] += 1
            return work(name, made[name])
        members = [name for name in request.tools if name.startswith("ask_")]
        return [call(name, task="Go") for name in members] if members and not request.after_tool else "Done."

    model.respond = respond


async def begin(graph):
    chat = Chat(graph)
    await chat.say("go")
    if chat.pauses and chat.pauses[0].value["kind"] == "plan":
        await chat.decide("approve")
    return chat


SHAPES = {
    "planner": lambda **more: team(create_planner, **more),
    "panel": lambda **more: team(create_panel, **more),
    "supervisor": lambda **more: team(create_supervisor, **more),
    "hierarchy": lambda **more: team(create_hierarchy, departments={"ab": {"members": ["a", "b"]}}, **more),
}


@pytest.mark.parametrize("shape", SHAPES)
async def test_branches_stop_within_one_call_each_of_the_budget(model, shape):
    cast(model, lambda _name, calls: call("look", page=calls))
    chat = await begin(SHAPES[shape]())
    assert "budget" in chat.pauses[0].value["description"]
    assert BUDGET <= len(model.requests) * CALL <= BUDGET + len(NAMES) * CALL


@pytest.mark.parametrize("shape", SHAPES)
async def test_one_branch_may_use_what_the_others_leave_and_all_is_counted_once(model, shape):
    cast(model, lambda name, calls: call("look", page=calls) if name == "a" and calls < 6 else "Found.")
    chat = await begin(SHAPES[shape]())
    assert chat.pauses == ()
    assert chat.state["tokens"] == len(model.requests) * CALL


async def test_a_branch_that_waited_over_a_restart_counts_what_the_others_spent_meanwhile(model):
    def work(name, calls):
        if name == "a":
            return call("book") if calls == 1 else call("look", page=calls)
        return call("look", page=calls) if calls < 5 else "Found."

    cast(model, work)
    chat = await begin(SHAPES["panel"](approve=["book"]))
    kept = {"checkpointer": chat.graph.checkpointer, "store": chat.graph.store}
    chat.graph = SHAPES["panel"](approve=["book"]).copy(kept)
    await chat.decide("approve")
    assert "budget" in chat.question["description"]
    assert len(model.requests) * CALL == BUDGET


async def test_going_on_renews_one_budget_for_all_and_a_branch_that_is_told_to_stop_does(model):
    pages = count()
    cast(model, lambda _name, _calls: call("look", page=next(pages)))
    chat = await begin(SHAPES["panel"]())
    first, second, third = chat.pauses
    model.calls.clear()
    for pause, answer in ((first, "Go on"), (second, "Stop here"), (third, "Stop here")):
        chat.pauses = (pause,)
        await chat.decide("approve", answer=answer)
    assert len({role_of(request) for request in model.requests}) == 1
    assert BUDGET - len(NAMES) * CALL <= len(model.requests) * CALL <= BUDGET
