from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import HumanMessage

from sayso.graphs import create_assistant, create_planner
from sayso.graphs.history import fitted, size
from sayso.sandbox import call
from tests.graphs.chat import ANA, BEN, Chat, prompt_of, role_of, roles


def look(n: str) -> str:
    """Look something up."""
    return "found"


@pytest.mark.parametrize("create", [create_assistant, create_planner])
async def test_old_turns_become_a_summary_and_the_state_stays_small(model, create):
    def respond(request):
        if role_of(request) == "summarizer":
            return "Their dog is Rex." if "Rex" in request.last else "Nothing."
        return call("look", n=request.last) if "look" in request.tools and not request.after_tool else "Fine."

    model.respond = respond
    chat = Chat(create(history_messages=12, tools=[look]))
    for text in ["My dog is Rex.", *map(str, range(14))]:
        assert await chat.say(text) == "Fine."
        assert len(chat.state["messages"]) <= 16
    assert 2 <= roles(model).count("summarizer") <= 5
    assert "Their dog is Rex." in prompt_of(model.requests[-1])


async def test_a_failed_summary_loses_nothing(model):
    chat = Chat(create_assistant(history_messages=4))
    model.script("One.", "Two.", "Three.")
    await chat.say("first")
    await chat.say("second")
    model.fail("chat.completions", "500")
    assert await chat.say("third") == "Three."
    assert "first" in model.requests[-1].text


@pytest.mark.parametrize(
    "options", [{"context_tokens": 2000}, {}], ids=["as configured", "smaller than configured"]
)
async def test_no_message_overflows_the_models_context(model, options):
    model.context_tokens = 2000
    model.respond = lambda request: "Fine."
    chat = Chat(create_assistant(**options))
    for text in ("word " * 20_000, "汉字" * 20_000, "and this?"):
        assert await chat.say(text) == "Fine."
    assert model.requests[-1].last == "and this?"


@given(st.lists(st.integers(0, 3000), min_size=1, max_size=8), st.integers(250, 2000))
def test_fitting_keeps_every_message_and_cuts_no_short_one(lengths, room):
    messages = [HumanMessage("é" * length) for length in lengths]
    result = fitted(messages, room)
    assert sum(map(size, result)) <= room
    for before, after in zip(messages, result, strict=True):
        assert after is before or size(before) > room // len(messages)


async def test_it_knows_the_date_and_how_long_the_person_was_away(model):
    now = datetime(2027, 3, 1, 9, 30, tzinfo=UTC)
    model.script("Welcome back.")
    await Chat(create_assistant(), replace(ANA, now=now, last_spoke=now - timedelta(days=21))).say("hi")
    assert "Monday, 2027-03-01 09:30 UTC. The previous message was 3 weeks ago." in prompt_of(
        model.requests[0]
    )


async def test_what_was_learned_in_private_surfaces_only_there_and_only_for_that_person(model):
    graph = create_assistant()
    model.script(call("remember", fact="Has diabetes"))
    model.respond = lambda request: "Fine."
    await Chat(graph).say("I have diabetes")
    assert len(await graph.store.asearch(ANA.store_namespace)) == 1

    for who, knows in [(ANA, True), (BEN, False), (replace(ANA, private=False), False), (None, False)]:
        await Chat(graph, who).say("hi")
        assert ("diabetes" in model.requests[-1].text) is knows


async def test_memory_cannot_be_changed_from_a_group(model):
    graph = create_assistant()
    model.script(call("remember", fact="Owes Ben money"), "Fine.")
    await Chat(graph, replace(ANA, private=False)).say("Ana: hi")
    assert await graph.store.asearch(ANA.store_namespace) == []


async def test_a_fact_can_be_forgotten(model):
    chat = Chat(create_assistant())
    model.script(call("remember", fact="Lives in Oslo"), call("forget_fact", fact="lives in oslo"), "Fine.")
    await chat.say("hi")
    assert await chat.graph.store.asearch(ANA.store_namespace) == []
