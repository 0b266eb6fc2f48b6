import base64
import dataclasses
import operator
import random
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, Any, TypedDict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import START, StateGraph, add_messages
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel

from sayso.bots.storage.checkpoint_msgpack import STRICT
from sayso.bots.storage.checkpoint_values import Values
from sayso.bots.storage.checkpoints import Saver
from tests.storage.checkpoint_kit import (
    THREAD,
    Chat,
    Conversation,
    echo,
    opened,
    say,
    statements,
    stored_bytes,
    texts,
)


@pytest.fixture
def db(database_url, tmp_path):
    with opened(database_url, tmp_path) as db:
        yield db


class Order(BaseModel):
    amount: int


class ModelChat(BaseModel):
    messages: Annotated[list, add_messages]


@dataclasses.dataclass
class Box:
    contents: Any


async def test_passes_langgraphs_conformance_suite_with_every_capability(db):
    @checkpointer_test(name="Saver")
    async def saver():
        yield Saver(db)

    report = await validate(saver)

    assert {name: result.failures for name, result in report.results.items() if not result.passed} == {}
    assert len(report.results) >= 8


anything = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.floats(allow_nan=False)
    | st.text(max_size=5)
    | st.binary(max_size=5)
    | st.frozensets(st.integers(0, 9))
    | st.sampled_from(
        ["x" * 2000, b"y" * 2000, "\ud800\x00", Decimal("1.10"), datetime(2027, 1, 2, tzinfo=UTC), [0] * 300]
    )
    | st.builds(bytearray, st.binary(max_size=3))
    | st.builds(Order, amount=st.integers(0, 9)),
    lambda inner: (
        st.lists(inner)
        | st.tuples(inner, inner)
        | st.dictionaries(st.text(max_size=3) | st.integers(0, 9) | st.tuples(st.integers(0, 9)), inner)
        | st.builds(Box, inner)
        | st.builds(Send, st.just("node"), inner)
        | st.builds(lambda artifact: ToolMessage("ok", tool_call_id="1", id="m", artifact=artifact), inner)
    ),
    max_leaves=12,
)


@settings(max_examples=150)
@given(st.lists(anything, min_size=1, max_size=3))
def test_values_come_back_as_langgraphs_serializer_gives_them(samples):
    lenient = JsonPlusSerializer(allowed_msgpack_modules=[Order, Box, Decimal])
    values = Values()
    for sample in samples:
        for serde in (STRICT, lenient, lenient):
            expected = serde.loads_typed(serde.dumps_typed(sample))
            assert repr(values.load(values.dump(sample), serde)) == repr(expected)


def test_a_message_changed_in_place_to_an_equal_value_of_another_type_is_stored_anew():
    values, message = Values(), AIMessage("hi", id="1", additional_kwargs={"paid": 1})
    before = values.dump([message])
    message.additional_kwargs["paid"] = True

    assert values.load(values.dump([message]), STRICT)[0].additional_kwargs["paid"] is True
    assert values.load(before, STRICT)[0].additional_kwargs["paid"] is not True


def test_readers_never_share_a_message():
    values = Values()
    fragment = values.dump([AIMessage("hi", id="1", additional_kwargs={"tags": []})])
    for _ in range(3):
        [message] = values.load(fragment, STRICT)
        assert message == AIMessage("hi", id="1", additional_kwargs={"tags": []})
        message.additional_kwargs["tags"].append("changed")


@pytest.mark.parametrize("change", [lambda m: m[1:], lambda m: [*m[:900], HumanMessage("new"), *m[901:]]])
def test_changing_one_item_of_a_long_list_stores_little(change):
    values, messages = Values(), [HumanMessage(f"number {n}", id=str(n)) for n in range(2000)]
    values.dump(messages)
    before = values.size

    fragment = values.dump(change(messages))

    assert values.size - before + len(fragment) < 4000
    assert values.load(fragment, STRICT) == change(messages)


def test_only_allowed_types_are_rebuilt(db):
    class State(TypedDict):
        order: Any

    builder = StateGraph(State).add_node("make", lambda _: {"order": Order(amount=5)}).add_edge(START, "make")
    saver = Saver(db)
    builder.compile(saver).invoke({"order": None}, THREAD)

    def order(saver):
        return saver.get(THREAD)["channel_values"]["order"]

    allowing = saver.with_allowlist([(Order.__module__, "Order")])
    assert order(saver) == {"amount": 5}
    assert order(allowing) == order(allowing.for_turn("t", print, None)) == Order(amount=5)


async def test_nul_bytes_and_lone_surrogates_harm_nothing(db):
    odd = "a\x00b\ud800\\0000"

    class State(Chat):
        note: str
        table: dict

    def ask(state):
        call = AIMessage("", tool_calls=[{"name": "pay", "id": "1", "args": {odd: odd}}])
        return {"note": interrupt({odd: odd}), "table": {odd: odd * 500}, "messages": [call]}

    inner = StateGraph(State).add_node("ask\x00", ask).add_edge(START, "ask\x00").compile()
    graph = StateGraph(State).add_node("in\x00", inner).add_edge(START, "in\x00").compile(Saver(db))
    config = {"configurable": {"thread_id": odd}, "metadata": {"run_id": odd, odd: odd}}

    await graph.ainvoke(say(odd), config)
    await graph.ainvoke(Command(resume=odd), config)

    kept = STRICT.loads_typed(STRICT.dumps_typed(odd))
    state = (await graph.aget_state(config)).values
    assert kept.startswith("a\x00b")
    assert list(state["messages"][1].tool_calls[0]["args"].values()) == [kept]
    assert (texts(state), state["note"], state["table"]) == ([kept, ""], kept, {kept: kept * 500})
    assert {found.config["configurable"]["thread_id"] for found in Saver(db).list(None)} == {odd}


@pytest.mark.parametrize("schema", [Chat, ModelChat])
async def test_a_file_is_stored_once_however_it_travels(db, schema):
    file = base64.b64encode(random.Random(1).randbytes(30_000)).decode()
    inner = StateGraph(schema).add_node("read", lambda _: {"messages": [AIMessage("read")]})
    builder = StateGraph(schema).add_node("inner", inner.add_edge(START, "read").compile())
    builder.add_conditional_edges(START, lambda state: [Send("inner", state), Send("inner", state)])
    saver = Saver(db).with_allowlist([(ModelChat.__module__, "ModelChat")])
    conversation = Conversation(db, saver, builder.compile())

    await conversation.turn(say([{"type": "image", "base64": file, "mime_type": "image/png"}]))
    await conversation.turn(say("and again"))

    assert stored_bytes(db).count(file.encode()) == 1
    assert Saver(db).get(THREAD)["channel_values"]["messages"][0].content[0]["base64"] == file


async def test_storage_grows_in_step_with_turns(db):
    # The boundaries of shared runs depend on the messages' bytes, so random ids would vary the size.
    def answer(state):
        return {"messages": [AIMessage("Noted.", id=f"answer {len(state['messages'])}")]}

    graph = StateGraph(Chat).add_node(answer).add_edge(START, "answer").compile()
    conversation = Conversation(db, Saver(db), graph)
    sizes = []
    for turn in range(1, 121):
        await conversation.turn({"messages": [HumanMessage(f"message {turn:03} " + "x" * 200, id=str(turn))]})
        if turn % 60 == 0:
            sizes.append(len(stored_bytes(db)))

    assert sizes[1] < 2.3 * sizes[0]
    assert sizes[1] < 120 * 2500
    assert stored_bytes(db).count(b"message 007 " + b"x" * 200) == 1


async def test_a_long_conversation_loads_cold_in_a_few_queries(db):
    messages = [HumanMessage(f"number {n}", id=str(n)) for n in range(2000)]
    await Conversation(db, Saver(db), echo().compile()).turn({"messages": messages})

    with statements(db) as seen:
        loaded = await Saver(db).aget(THREAD)

    assert loaded["channel_values"]["messages"][:-1] == messages
    assert len(seen) <= 8


def test_the_latest_checkpoint_is_the_last_written_even_if_its_clock_was_behind(db):
    class State(TypedDict):
        log: Annotated[list, operator.add]

    saver = Saver(db)
    StateGraph(State).add_node("a", lambda _: {}).add_edge(START, "a").compile(saver).invoke(
        {"log": []}, THREAD
    )
    last = saver.get_tuple(THREAD)

    saver.put(last.config, last.checkpoint | {"id": "0-early"}, last.metadata, {})

    assert saver.get(THREAD)["id"] == "0-early"
