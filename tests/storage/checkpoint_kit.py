"""What the tests of the saver and the store share."""

from contextlib import contextmanager
from typing import Annotated, TypedDict

import sqlalchemy as sa
from langchain_core.messages import AIMessage
from langgraph.graph import START, StateGraph, add_messages

from sayso.bots.storage import checkpoint_tables as tables
from sayso.bots.storage.database import SCHEMA, Database

THREAD = {"configurable": {"thread_id": "t"}}
TABLES = [tables.threads, tables.checkpoints, tables.writes, tables.pieces, tables.memories]


class Chat(TypedDict):
    messages: Annotated[list, add_messages]


@contextmanager
def opened(url, folder):
    db = Database(url, folder)
    with db.engine.begin() as connection:
        if url:
            connection.execute(sa.schema.CreateSchema(SCHEMA, if_not_exists=True))
        tables.metadata.create_all(connection, TABLES)
    try:
        yield db
    finally:
        db.close()


@contextmanager
def statements(db):
    seen = []

    def note(_connection, _cursor, statement, *_rest):
        if not statement.startswith("BEGIN"):
            seen.append(statement)

    sa.event.listen(db.engine, "before_cursor_execute", note)
    try:
        yield seen
    finally:
        sa.event.remove(db.engine, "before_cursor_execute", note)


def rows(db, table):
    return db.run_here(lambda connection: connection.execute(sa.select(table)).all())


def stored_bytes(db):
    return b"".join(v for table in TABLES for row in rows(db, table) for v in row if isinstance(v, bytes))


def no_fence(_connection):
    pass


def echo(state_schema=Chat):
    def model(state):
        return {"messages": [AIMessage(f"You said {state['messages'][-1].text[:20]}")]}

    return (
        StateGraph(state_schema).add_node("model", model, input_schema=state_schema).add_edge(START, "model")
    )


def say(text):
    return {"messages": [{"role": "user", "content": text}]}


def texts(state):
    return [message.text for message in state["messages"]]


class Conversation:
    """Runs turns as the bot does: a view for each, saved in a transaction that also keeps the head."""

    def __init__(self, db, saver, graph, effect_free=("model",)):
        self.db, self.saver, self.graph, self.effect_free = db, saver, graph, effect_free
        self.head = None

    def begin(self, fence=no_fence):
        view = self.saver.for_turn("t", fence, self.head, self.effect_free)
        return view, self.graph.copy({"checkpointer": view})

    def end(self, view):
        self.db.run_here(view.save)
        self.head = view.head

    async def turn(self, given):
        view, graph = self.begin()
        state = await graph.ainvoke(given, THREAD, durability="sync")
        self.end(view)
        return state
