import asyncio
import itertools
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import HumanMessage, RemoveMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.graph import START, StateGraph
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.types import Command, Send, interrupt

from sayso.bots.storage import checkpoint_tables as tables
from sayso.bots.storage.checkpoint_upkeep import copy_thread, delete_thread, prune_thread
from sayso.bots.storage.checkpoints import Saver, checkpoint_of
from tests.storage.checkpoint_kit import (
    TABLES,
    THREAD,
    Chat,
    Conversation,
    echo,
    opened,
    rows,
    say,
    statements,
    stored_bytes,
    texts,
)

FOREVER = float("inf")
COPY = {"configurable": {"thread_id": "copy"}}


@pytest.fixture
def db(database_url, tmp_path):
    with opened(database_url, tmp_path) as db:
        yield db


def start_over(*messages):
    return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *messages]}


def pausing_subgraph(ran):
    def prepare(_state):
        ran.append("prepare")
        return say("prepared")

    inner = StateGraph(Chat).add_sequence([prepare, ("ask", lambda _: say(interrupt("sure?")))])
    outer = StateGraph(Chat).add_node("inner", inner.add_edge(START, "prepare").compile())
    return outer.add_edge(START, "inner")


def counting(snapshot_frequency):
    def extend(log, batches):
        return [*log, *itertools.chain(*batches)]

    class State(TypedDict):
        log: Annotated[list, DeltaChannel(extend, snapshot_frequency=snapshot_frequency)]

    return StateGraph(State).add_node("model", lambda s: {"log": [len(s["log"])]}).add_edge(START, "model")


async def test_pruning_keeps_the_recent_and_the_named_and_frees_what_only_the_others_held(db):
    now = 0
    conversation = Conversation(db, Saver(db, clock=lambda: now), echo().compile())
    ends = []
    for now in range(5):
        await conversation.turn(start_over(HumanMessage(f"secret {now}" * 200)))
        ends.append(checkpoint_of(conversation.head))

    db.run_here(prune_thread, "t", 3, {ends[1]})

    assert {row.id for row in rows(db, tables.checkpoints)} == {ends[1], ends[3], ends[4]}
    assert [n for n in range(5) if f"secret {n}".encode() in stored_bytes(db)] == [1, 3, 4]


async def test_a_paused_subgraph_resumes_after_pruning(db):
    ran = []
    graph = pausing_subgraph(ran).compile(Saver(db))
    for given in (say("one"), Command(resume="yes"), say("two")):
        await graph.ainvoke(given, THREAD)

    db.run_here(prune_thread, "t", FOREVER)

    assert len(rows(db, tables.checkpoints)) == 2
    state = await graph.ainvoke(Command(resume="no"), THREAD)
    assert texts(state) == ["one", "prepared", "yes", "two", "prepared", "no"]
    assert len(ran) == 2


async def test_pruning_keeps_a_delta_channels_chain_back_to_its_snapshot(db):
    conversation = Conversation(db, Saver(db), counting(snapshot_frequency=7).compile())
    for _ in range(10):
        await conversation.turn({"log": []})
    before = len(rows(db, tables.checkpoints))

    db.run_here(prune_thread, "t", FOREVER)

    assert 1 < len(rows(db, tables.checkpoints)) < before / 2
    assert (await conversation.turn({"log": []}))["log"] == list(range(11))


async def test_a_long_delta_chain_is_read_in_a_few_queries(db):
    conversation = Conversation(db, Saver(db), counting(snapshot_frequency=1000).compile())
    for _ in range(40):
        await conversation.turn({"log": []})

    with statements(db) as seen:
        state = conversation.graph.copy({"checkpointer": Saver(db)}).get_state(THREAD)

    assert state.values["log"] == list(range(40))
    assert len(seen) <= 8


async def test_a_value_that_pruning_freed_is_stored_again_by_a_turn_that_remembers_it(db):
    conversation = Conversation(db, Saver(db), echo().compile())
    returning = HumanMessage("returning", id="1")
    await conversation.turn(start_over(returning))
    await conversation.turn(start_over(HumanMessage("other")))
    db.run_here(prune_thread, "t", FOREVER)
    assert b"returning" not in stored_bytes(db)

    state = await conversation.turn({"messages": [returning]})

    assert Saver(db).get(THREAD)["channel_values"]["messages"] == state["messages"]


async def test_deleting_a_thread_leaves_nothing_of_it_and_all_of_its_copy(db):
    graph = pausing_subgraph([]).compile(Saver(db))
    await graph.ainvoke(say("hello"), THREAD)
    db.run_here(copy_thread, "t", "copy")

    db.run_here(delete_thread, "t")

    assert {row.thread for table in TABLES for row in rows(db, table)} == {"copy"}
    assert texts(await graph.ainvoke(Command(resume="yes"), COPY)) == ["hello", "prepared", "yes"]


async def test_a_copy_up_to_an_answered_pause_asks_again_and_holds_nothing_later(db):
    graph = pausing_subgraph([]).compile(Saver(db))
    await graph.ainvoke(say("hello"), THREAD)
    pause = graph.get_state(THREAD).config["configurable"]["checkpoint_id"]
    await graph.ainvoke(Command(resume="later answer"), THREAD)

    db.run_here(copy_thread, "t", "copy", pause)
    db.run_here(delete_thread, "t")

    assert b"later answer" not in stored_bytes(db)
    assert (await graph.ainvoke(None, COPY))["__interrupt__"][0].value == "sure?"


async def test_a_copy_of_a_delta_channel_stops_at_the_checkpoint(db):
    conversation = Conversation(db, Saver(db), counting(snapshot_frequency=1000).compile())
    await conversation.turn({"log": ["a"]})
    await conversation.turn({"log": ["b"]})
    point = checkpoint_of(conversation.head)
    await conversation.turn({"log": ["undone"]})

    db.run_here(copy_thread, "t", "copy", point)

    state = await conversation.graph.copy({"checkpointer": Saver(db)}).ainvoke({"log": ["c"]}, COPY)
    assert state["log"] == ["a", 1, "b", 3, "c", 5]


async def test_copying_refuses_an_unknown_checkpoint_and_a_thread_in_use(db):
    graph = echo().compile(Saver(db))
    for config in (THREAD, COPY):
        await graph.ainvoke(say("hello"), config)

    with pytest.raises(LookupError, match="no checkpoint 'missing'"):
        db.run_here(copy_thread, "t", "new", "missing")
    with pytest.raises(ValueError, match="already has checkpoints"):
        db.run_here(copy_thread, "t", "copy")


async def test_subgraphs_on_worker_threads_lose_nothing_while_the_thread_is_being_pruned(db):
    inner = pausing_subgraph([]).compile()

    def worker(task):
        return {"messages": inner.invoke(say(f"task {task['n']} " + "x" * 2000))["messages"][-1:]}

    builder = StateGraph(Chat).add_node("worker", worker)
    builder.add_conditional_edges(START, lambda _: [Send("worker", {"n": n}) for n in range(4)])
    conversation = Conversation(db, Saver(db), builder.compile())

    async def talk():
        for _ in range(2):
            pauses = (await conversation.turn(say("go")))["__interrupt__"]
            state = await conversation.turn(Command(resume={pause.id: "yes" for pause in pauses}))
        return state

    talking = asyncio.create_task(talk())
    while not talking.done():
        await db.run(prune_thread, "t", FOREVER)

    assert texts(talking.result()) == ["go", "yes", "yes", "yes", "yes"] * 2
    assert Saver(db).get(THREAD)["channel_values"]["messages"] == talking.result()["messages"]
