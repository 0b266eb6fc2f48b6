"""The same seeded conversations on LangGraph's InMemorySaver and on ours must leave the same states."""

import random
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph, add_messages
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.types import Command, Send, interrupt

from sayso.bots.storage.checkpoint_upkeep import prune_thread
from sayso.bots.storage.checkpoints import Saver
from tests.storage.checkpoint_kit import THREAD, Conversation, opened

EDITS = ["add", "add", "many", "large", "replace", "remove", "clear", "mutate", "mutate quietly"]
ROUTES = ["end", "end", "worker", "fan out", "inner", "lasting", "ask"]


def extend(log, batches):
    return [*log, *(entry for batch in batches for entry in batch)]


class State(TypedDict):
    messages: Annotated[list, add_messages]
    order: dict


class DeltaState(State):
    log: Annotated[list, DeltaChannel(extend, snapshot_frequency=5)]


def editor(name):
    def node(state):
        order, messages = state["order"], state["messages"]
        edit, mark = order[name], f"{name}{order['turn']}{order.get('copy', '')}"
        target = messages[order["target"] % len(messages)]
        new = [AIMessage(mark + ("x" * 3000 if edit == "large" else ""), id=mark)]
        if edit == "many":
            new += [AIMessage(str(n), id=f"{mark}.{n}") for n in range(30)]
        elif edit == "replace":
            new += [HumanMessage(mark, id=target.id)]
        elif edit == "remove" and target.id != mark:
            new += [RemoveMessage(target.id)]
        elif edit == "clear":
            new.insert(0, RemoveMessage(REMOVE_ALL_MESSAGES))
        elif edit.startswith("mutate"):
            target.content += "!"
            target.additional_kwargs.setdefault("marks", []).append(mark)
        return {"log": [mark]} | ({} if edit == "mutate quietly" else {"messages": new})

    return node


def build(schema):
    def ask(state):
        answer = interrupt("sure?") if state["order"]["pause"] else "unasked"
        return {"messages": [AIMessage(answer, id=f"ask{state['order']['turn']}")]}

    def route(state):
        order = state["order"]
        if order["route"] == "fan out":
            return [Send("worker", state | {"order": order | {"copy": n, "worker": "add"}}) for n in range(2)]
        return END if order["route"] == "end" else order["route"]

    inner = StateGraph(State).add_sequence([("step", editor("worker")), ("ask", ask)]).add_edge(START, "step")
    builder = StateGraph(schema).add_edge(START, "model").add_conditional_edges("model", route)
    builder.add_node("model", editor("model")).add_node("worker", editor("worker")).add_node("ask", ask)
    builder.add_node("inner", inner.compile()).add_node("lasting", inner.compile(checkpointer=True))
    return builder.compile()


def comparable(snapshot):
    tasks = [
        (task.name, task.result, [pause.value for pause in task.interrupts], inner_state(task))
        for task in snapshot.tasks
    ]
    return snapshot.values, snapshot.next, snapshot.metadata["step"], snapshot.metadata["source"], tasks


def inner_state(task):
    return comparable(task.state) if hasattr(task.state, "metadata") and task.state.metadata else None


def new_input(chance, turn):
    order = {
        "turn": turn,
        "model": chance.choice(EDITS),
        "worker": chance.choice(EDITS),
        "route": chance.choice(ROUTES),
        "target": chance.randrange(1000),
        "pause": chance.random() < 0.5,
    }
    return lambda: {"messages": [HumanMessage(f"turn {turn}", id=f"in{turn}")], "order": dict(order)}


async def act(graph, action, given, point, is_async):
    if action == "edit":
        edit = {"messages": given()["messages"]}
        return await graph.aupdate_state(point, edit, as_node="worker")
    given = {"resume": Command(resume="yes"), "replay": None}.get(action, given())
    if is_async:
        return await graph.ainvoke(given, point, durability="sync")
    return graph.invoke(given, point, durability="sync")


@pytest.mark.parametrize("seed", range(8))
async def test_any_conversation_leaves_the_state_that_the_stock_saver_leaves(database_url, tmp_path, seed):
    chance = random.Random(seed)
    graph = build(DeltaState if seed % 2 else State)
    deferring, pruning = seed % 8 < 6, seed % 8 in (4, 5)
    stock = graph.copy({"checkpointer": InMemorySaver()})
    with opened(database_url, tmp_path) as db:
        conversation = Conversation(db, Saver(db), graph, ["model", "ask"] if deferring else [])
        cold = graph.copy({"checkpointer": Saver(db)})
        points, paused = [], False
        for turn in range(16):
            choices = ["say"] * 4 + ["resume"] * 8 * paused + ["fork", "replay", "edit"] * bool(points)
            action, given, is_async = chance.choice(choices), new_input(chance, turn), chance.random() < 0.7
            theirs, ours = chance.choice(points) if action in ("fork", "replay") else (THREAD, THREAD)
            if chance.random() < 0.2:
                conversation.head = None

            await act(stock, action, given, theirs, is_async)
            view, running = conversation.begin()
            await act(running, action, given, ours, is_async)
            conversation.end(view)
            if pruning:
                keep = {point["configurable"]["checkpoint_id"] for _, point in points}
                db.run_here(prune_thread, "t", float("inf"), keep)

            expected, actual = (g.get_state(THREAD, subgraphs=True) for g in (stock, cold))
            assert comparable(actual) == comparable(expected), (turn, action)
            paused = bool(expected.interrupts)
            if chance.random() < 0.5:
                points.append((expected.config, actual.config))

        for theirs, ours in points:
            assert cold.get_state(ours).values == stock.get_state(theirs).values
        if not deferring:
            ours, theirs = ([(s.values, s.next) for s in g.get_state_history(THREAD)] for g in (cold, stock))
            assert ours == theirs
