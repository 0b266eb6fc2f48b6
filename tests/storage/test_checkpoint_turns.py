import operator
from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send, interrupt

from sayso.bots.storage import checkpoint_tables as tables
from sayso.bots.storage.checkpoint_upkeep import delete_thread
from sayso.bots.storage.checkpoints import NO_HEAD, Saver, StaleState
from tests.storage.checkpoint_kit import (
    THREAD,
    Conversation,
    echo,
    opened,
    rows,
    say,
    statements,
    stored_bytes,
    texts,
)

GATE = "HumanInTheLoopMiddleware.after_model"


@pytest.fixture
def db(database_url, tmp_path):
    with opened(database_url, tmp_path) as db:
        yield db


class Replaced(Exception):
    pass


class Log(TypedDict):
    log: Annotated[list, operator.add]


class Clerk(BaseChatModel):
    _llm_type = "clerk"

    def bind_tools(self, tools, **kwargs):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        calls = [{"name": "pay", "args": {}, "id": "call"}] if messages[-1].text == "pay" else []
        return ChatResult(generations=[ChatGeneration(message=AIMessage("ok", tool_calls=calls))])


def agent(on_pay=lambda: None, gated=False):
    def pay():
        """Pays."""
        on_pay()
        return "paid"

    return create_agent(Clerk(), [pay], middleware=[HumanInTheLoopMiddleware({"pay": True})] if gated else [])


def durable(db, graph):
    return graph.copy({"checkpointer": Saver(db)}).get_state(THREAD)


def refuse(_connection):
    raise Replaced


async def test_a_plain_answer_touches_the_database_only_when_saved(db):
    conversation = Conversation(db, Saver(db), agent(gated=True), ["model", GATE])
    with statements(db) as first:
        view, graph = conversation.begin()
        await graph.ainvoke(say("hello"), THREAD, durability="sync")
    conversation.end(view)

    with statements(db) as running:
        view, graph = conversation.begin()
        await graph.ainvoke(say("again"), THREAD, durability="sync")
        state = await graph.aget_state(THREAD)
    with statements(db) as saving:
        conversation.end(view)

    assert (len(first), len(running), len(saving)) == (1, 0, 3)
    assert texts(state.values) == ["hello", "ok", "again", "ok"]
    assert durable(db, graph).values == state.values
    assert durable(db, graph).config["configurable"]["checkpoint_id"] == view.checkpoint_id
    assert len(rows(db, tables.checkpoints)) == 2


async def test_an_approval_is_durable_before_its_tool_runs_and_the_result_before_the_turn_ends(db):
    seen = []
    graph = agent(lambda: seen.append(durable(db, graph)), gated=True)
    conversation = Conversation(db, Saver(db), graph, ["model", GATE])
    await conversation.turn(say("pay"))
    assert len(durable(db, graph).interrupts) == 1

    _view, running = conversation.begin()
    await running.ainvoke(Command(resume={"decisions": [{"type": "approve"}]}), THREAD, durability="sync")

    assert [(state.next, state.interrupts) for state in seen] == [(("tools",), ())]
    assert texts(durable(db, graph).values)[:3] == ["pay", "ok", "paid"]


@pytest.mark.parametrize("route", ["edge", "send", "goto", "join", "deferred", "error handler", "subgraph"])
async def test_state_is_durable_before_an_effect_however_it_is_reached(db, route):
    seen = []

    def model(_state):
        if route == "error handler":
            raise ValueError("no answer")
        return Command(update={"log": ["model"]}, goto="pay" if route == "goto" else ())

    def pay(_state):
        seen.append(durable(db, graph).values["log"][:2])

    builder = StateGraph(Log).add_node(
        "model", model, error_handler=pay if route == "error handler" else None
    )
    inner = StateGraph(Log).add_node("pay", pay).add_edge(START, "pay").compile()
    builder.add_node("pay", inner if route == "subgraph" else pay, defer=route == "deferred")
    builder.add_node("other", lambda _: None).add_edge(START, "model").add_edge(START, "other")
    if route == "send":
        builder.add_conditional_edges("model", lambda state: [Send("pay", state)])
    elif route in ("edge", "deferred", "subgraph", "join"):
        builder.add_edge(["model", "other"] if route == "join" else "model", "pay")
    graph = builder.compile()

    await Conversation(db, Saver(db), graph, ["model", "other"]).turn({"log": ["input"]})

    assert seen == [["input"] if route == "error handler" else ["input", "model"]]


async def test_a_replaced_turn_writes_nothing_and_starts_no_tool(db):
    paid = []
    conversation = Conversation(db, Saver(db), agent(lambda: paid.append(1)))
    await conversation.turn(say("hello"))

    view, graph = conversation.begin(refuse)
    with pytest.raises(Replaced):
        await graph.ainvoke(say("pay"), THREAD, durability="sync")
    with pytest.raises(Replaced):
        db.run_here(view.save, fenced=False)

    assert paid == []
    assert texts(await conversation.turn(say("next"))) == ["hello", "ok", "next", "ok"]


@pytest.mark.parametrize("tried_again", [False, True])
async def test_a_save_that_rolls_back_leaves_no_trace_and_can_be_repeated(db, tried_again):
    conversation = Conversation(db, Saver(db), agent())
    await conversation.turn(say("one"))
    view, graph = conversation.begin()
    await graph.ainvoke(say("two"), THREAD, durability="sync")

    with db.engine.connect() as connection:
        view.save(connection)
        connection.rollback()
    if tried_again:
        conversation.end(view)
    state = await conversation.turn(say("three"))

    assert texts(state)[::2] == (["one", "two", "three"] if tried_again else ["one", "three"])
    assert durable(db, graph).values == state


async def test_a_turn_on_another_replica_is_seen_even_if_it_added_no_checkpoint(db):
    graph = StateGraph(Log).add_node("model", lambda _: {"log": [interrupt("a"), interrupt("b")]})
    here = Conversation(db, Saver(db), graph.add_edge(START, "model").compile())
    there = Conversation(db, Saver(db), here.graph)
    await here.turn({"log": []})
    there.head = here.head
    await there.turn(Command(resume="first"))

    here.head = there.head
    [pause] = (await here.begin()[1].aget_state(THREAD)).interrupts

    assert pause.value == "b"


@pytest.mark.parametrize("meanwhile", ["written", "erased"])
async def test_an_outdated_head_is_caught_before_any_effect(db, meanwhile):
    paid = []
    conversation = Conversation(db, Saver(db), agent(lambda: paid.append(1)))
    await conversation.turn(say("hello"))
    if meanwhile == "written":
        await Conversation(db, Saver(db), agent()).turn(say("elsewhere"))
    else:
        db.run_here(delete_thread, "t")

    with pytest.raises(StaleState):
        await conversation.turn(say("pay"))
    assert paid == []

    state = await conversation.turn(say("pay"))
    assert texts(state)[:-4] == (["hello", "ok", "elsewhere", "ok"] if meanwhile == "written" else [])


async def test_a_thread_that_was_wrongly_taken_to_be_new_is_caught_before_any_effect(db):
    paid = []
    await Conversation(db, Saver(db), agent()).turn(say("earlier"))
    conversation = Conversation(db, Saver(db), agent(lambda: paid.append(1)))
    conversation.head = NO_HEAD

    with pytest.raises(StaleState):
        await conversation.turn(say("pay"))

    assert paid == []
    assert texts(durable(db, conversation.graph).values) == ["earlier", "ok"]


async def test_a_paused_effect_is_never_resumed_from_memory(db):
    graph = StateGraph(Log).add_node("pay", lambda _: {"log": [interrupt("sure?")]}).add_edge(START, "pay")
    conversation = Conversation(db, Saver(db), graph.add_edge("pay", END).compile())
    await conversation.turn({"log": []})
    await Conversation(db, Saver(db), conversation.graph).turn(Command(resume="yes"))

    assert (await conversation.begin()[1].aget_state(THREAD)).interrupts == ()


async def test_flush_makes_held_state_durable_once(db):
    view, graph = Conversation(db, Saver(db), echo().compile()).begin()
    await graph.ainvoke(say("hello"), THREAD, durability="sync")
    assert durable(db, graph).values == {}

    await view.flush()
    with statements(db) as seen:
        view.flush_here()
        db.run_here(view.save)

    assert texts(durable(db, graph).values) == ["hello", "You said hello"]
    assert seen == []


async def test_the_cache_keeps_within_its_size(db):
    conversation = Conversation(db, Saver(db, cache_bytes=100_000), echo().compile())

    async def queries_after(text):
        await conversation.turn(say(text))
        with statements(db) as seen:
            await conversation.turn(say("hello"))
        return sum(statement.startswith("SELECT") for statement in seen)

    assert await queries_after("small") == 0
    assert await queries_after("large" * 20_000) > 0


async def test_a_turn_records_only_our_own_keys_of_the_config(db):
    conversation = Conversation(db, Saver(db), echo().compile().with_config(api_key="hunter2"))
    view, graph = conversation.begin()
    await graph.ainvoke(say("hello"), THREAD | {"metadata": {"sayso_turn": "7"}}, durability="sync")
    conversation.end(view)

    assert durable(db, graph).metadata["sayso_turn"] == "7"
    assert b"hunter2" not in stored_bytes(db)
