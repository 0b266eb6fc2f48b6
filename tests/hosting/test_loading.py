import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langgraph.channels import DeltaChannel
from langgraph.func import entrypoint
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.message import _messages_delta_reducer
from langgraph.store.memory import InMemoryStore
from langgraph.types import interrupt
from pydantic import BaseModel

from sayso.approvals import pauses
from sayso.approvals.errors import SetupError
from sayso.bots.hosting.contract import Continue
from sayso.bots.hosting.loading import default_graph
from tests.hosting import graphs
from tests.hosting.graphs import chain, plain_refund
from tests.hosting.harness import Chat, Model, refunds

SOURCE = """
from contextlib import asynccontextmanager
from langgraph.graph import START, MessagesState, StateGraph

def build(word="hello"):
    builder = StateGraph(MessagesState).add_node("say", lambda state: {"messages": [("ai", word)]})
    return builder.add_edge(START, "say")

builder = build()
graph = builder.compile()
number = 3

async def later(engine, folder):
    return build("hello" if engine and folder.is_dir() else "no")

def configured(config):
    return build(config["configurable"].get("word", "hello"))

@asynccontextmanager
async def managed(folder):
    yield graph
    (folder / "closed").touch()

def needy(key): ...

def shout(text):
    return {"messages": [text.upper()]}
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.delitem(sys.modules, "shop", raising=False)  # Other tests load a file of that name.
    (tmp_path / "shop.py").write_text(SOURCE)
    yield tmp_path
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.mark.parametrize("name", ["graph", "builder", "build", "later", "configured", "managed"])
@pytest.mark.parametrize("source", ["shop.py", "shop"])
async def test_every_form_of_graph_loads(chat, folder, source, name):
    await chat.host(f"{source}:{name}", folder)
    await chat.say("hi")
    assert (chat.heard, (folder / "closed").exists()) == (["hello"], False)
    await chat.agent.close()
    assert (folder / "closed").exists() == (name == "managed")


@pytest.mark.parametrize("name", ["build", "configured"])
async def test_options_reach_the_factory(chat, folder, name):
    await chat.host(f"shop.py:{name}", folder, options={"word": "hey"}, input="shop.py:shout")
    await chat.say("hi")
    assert await chat.history() == ["HI", "hey"]


async def test_a_file_may_share_its_name_with_a_library(chat, folder):
    (folder / "json.py").write_text(SOURCE)
    await chat.host("json.py:graph", folder)
    assert ((await chat.say("hi")).ending, sys.modules["json"]) == ("done", json)


async def test_langgraph_json_gives_names_variables_and_dependencies(chat, folder):
    package = folder / "src" / "desk"
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "base.py").write_text(SOURCE)
    (package / "main.py").write_text(
        "import os, extra\nfrom .base import build\ng = build(os.environ['WORD'])"
    )
    (folder / "lib").mkdir()
    (folder / "lib" / "extra.py").touch()
    (folder / "local.env").write_text("WORD=howdy")
    manifest = {
        "graphs": {"desk": {"path": "./src/desk/main.py:g"}},
        "env": "local.env",
        "dependencies": [".", "./lib", "x"],
    }
    assert default_graph(folder, "support") == "support"
    (folder / "langgraph.json").write_text(json.dumps(manifest))
    await chat.host(default_graph(folder, "support"), folder)
    await chat.say("hi")
    assert chat.heard == ["howdy"]


@pytest.mark.parametrize(
    ("graph", "settings", "message"),
    [
        ("suport", {}, "Did you mean support"),
        ("shop.py", {}, "shop.py:graph"),
        ("shopp.py:graph", {}, "Did you mean shop.py"),
        ("shop.py:grap", {}, "Did you mean graph"),
        ("nowhere.mod:graph", {}, "no module 'nowhere'"),
        ("broken.py:graph", {}, r"ZeroDivisionError.*broken.py, line 1"),
        ("shop.py:app", {}, "Its graphs are: builder, graph"),
        ("script.py:graph", {}, "runs as a script.*__main__"),
        ("shop.py:number", {}, "name a compiled graph"),
        ("shop.py:needy", {}, "needs 'key'"),
        ("shop.py:build", {"options": {"wrd": 1}}, "Did you mean word"),
        ("shop.py:graph", {"options": {"word": 1}}, "takes no options"),
        ("shop.py:graph", {"output": "mesages"}, "Did you mean messages"),
        ("shop.py:graph", {"editable": ["x"]}, "editable names 'x'"),
        ("shop.py:graph", {"context": {"user": "{acount}"}}, "Use {account}"),
    ],
)
async def test_a_mistake_is_named_in_one_line(chat, folder, graph, settings, message):
    (folder / "broken.py").write_text("1 / 0")
    (folder / "script.py").write_text("raise SystemExit")
    with pytest.raises(SetupError, match=message) as raised:
        await chat.host(graph, folder, **settings)
    assert "\n" not in str(raised.value)


class Line(BaseModel):
    price: int


class Basket(BaseModel):
    request: str = ""
    lines: list[Line] = []
    total: str = ""


@dataclass
class Shopper:
    user: str
    key: str = ""


class Visit(BaseModel):
    messages: list
    user: str


def greeting_shoppers():
    graph = StateGraph(MessagesState, context_schema=Shopper).add_edge(START, "greet")
    return graph.add_node("greet", lambda state, runtime: {"messages": [("ai", runtime.context.user)]})


@pytest.mark.parametrize(
    ("graph", "settings", "message"),
    [
        (chain(("greet", lambda state: {}), state=Visit), {}, "state needs user"),
        (chain(("greet", lambda state: {}), state=dict), {}, "names no keys"),
        (greeting_shoppers(), {}, "context needs user"),
        (greeting_shoppers(), {"context": {"user": "a", "kei": "b"}}, "Did you mean key"),
    ],
)
async def test_what_would_fail_every_turn_stops_start_up(chat, graph, settings, message):
    with pytest.raises(SetupError, match=message):
        await chat.host(graph, **settings)


async def test_a_graph_without_messages_is_told_what_to_add(chat):
    graph = chain(("add", lambda state: {}), state=Basket)
    with pytest.raises(SetupError, match=r'add input = "request".* Add output = "total" too'):
        await chat.host(graph)
    with pytest.raises(SetupError, match='add output = "total"'):
        await chat.host(graph, input="request")


async def test_pydantic_state_comes_back_as_its_types_after_a_restart(either_db):
    def add(state):
        return {"lines": [*state.lines, Line(price=int(state.request))]}

    graph, chat = chain(add, state=Basket), Chat(either_db)
    for text in "12":
        await chat.host(
            graph, input="request", output=lambda state: sum(line.price for line in state["lines"])
        )
        await chat.say(text)
    assert chat.heard == ["1", "3"]


async def test_context_is_filled_and_no_secret_is_stored(chat):
    def greet(state, runtime):
        return {"messages": [("ai", runtime.context.user)]}

    builder = StateGraph(MessagesState, context_schema=Shopper).add_node(greet).add_edge(START, "greet")
    graph = builder.compile().with_config(configurable={"api_key": "sk-secret"})
    with pytest.raises(SetupError, match="needs user"):
        await chat.host(graph, context={"key": "x"})
    await chat.host(graph, context={"user": "{account}", "key": "sk-secret"})
    await chat.say("hi")
    await chat.host(graph, context=lambda speaker: Shopper(speaker.name))
    await chat.say("hi")
    assert chat.heard == ["slack:U1", "Dana"]
    files = chat.db.engine.url.database
    assert not any(b"sk-secret" in read_bytes(files + suffix) for suffix in ("", "-wal"))


def read_bytes(path):
    return Path(path).read_bytes()


async def test_a_message_that_failed_before_the_graph_can_be_retried(chat):
    failures = [ConnectionError()]

    def context(speaker):
        if failures:
            raise failures.pop()

    await chat.host(create_agent(Model(), []), context=context)
    assert (await chat.say("hi")).ending == "failed"
    await chat.turn(Continue())
    assert chat.heard == ["You said hi"]


async def test_an_entrypoint_takes_text_and_remembers(chat):
    @entrypoint()
    async def join(text: str, *, previous=None):
        return f"{previous or ''}{text}"

    await chat.host(join)
    await chat.say("a")
    await chat.say("b")
    assert (chat.heard, await chat.agent.state(chat.thread)) == (["a", "ab"], {"value": "ab"})


async def test_the_graphs_own_store_is_kept_and_else_ours_is_given(chat):
    own = InMemoryStore()
    for store in (own, None):
        await chat.host(
            chain(("keep", lambda state, runtime: runtime.store.put(("a",), "k", {"v": 1})), store=store)
        )
        await chat.say("hi")
        assert (await chat.agent.store.aget(("a",), "k")).value == {"v": 1}
        assert (chat.agent.store is own) == (store is own)


async def test_a_loop_ends_at_the_recursion_limit(chat):
    builder = StateGraph(MessagesState).add_node("spin", lambda state: {})
    await chat.host(builder.add_edge(START, "spin").add_edge("spin", "spin"), recursion_limit=5)
    assert "limit of 5" in str((await chat.say("go")).error)


class DeltaState(TypedDict):
    messages: Annotated[list, DeltaChannel(_messages_delta_reducer)]


@pytest.mark.parametrize("state", [None, DeltaState])
async def test_rewinding_returns_to_an_earlier_turn_and_runs_nothing(either_db, paid, state):
    chat = await Chat(either_db).host(graphs.gated(paid.append, state_schema=state))
    first = (await chat.say("one")).checkpoint
    await chat.say(refunds(4))
    await chat.say("two")
    (pause,) = (await chat.say(refunds(5))).pauses
    assert (await chat.agent.position(chat.thread))["next"] == ["HumanInTheLoopMiddleware.after_model"]
    chat.head = await chat.agent.rewind(chat.thread, first, chat.fence)
    assert ((await chat.decide(pause, "approve")).ending, paid) == ("changed", [])
    assert (await chat.turn(Continue())).said == ()
    await chat.say("three")
    assert await chat.history() == ["one", "You said one", "three", "You said three"]
    assert len((await chat.agent.state(chat.thread, first))["messages"]) == 2
    assert chat.head.startswith((await chat.agent.checkpoints(chat.thread))[0]["id"])
    chat.head = await chat.agent.rewind(chat.thread, None, chat.fence)
    await chat.say("four")
    assert await chat.history() == ["four", "You said four"]


@wrap_tool_call
def own_gate(request, handler):
    interrupt(request.tool_call)
    return handler(request)


@pytest.mark.parametrize(
    "graph",
    [
        *(build(print) for build in graphs.ALL),
        create_agent(Model(), [pauses(plain_refund(print))]),
        create_agent(Model(), [plain_refund(print)], middleware=[own_gate]),
        chain(
            ("review", lambda state: interrupt({"tool_call": state}) and {}),
            ("agent", graphs.react([plain_refund(print)])),
        ),
    ],
)
async def test_a_tool_that_may_pause_is_not_reported(chat, graph):
    assert (await chat.host(graph)).agent.never_pauses("refund") == []


async def test_a_tool_that_cannot_pause_is_reported(chat):
    def refund_status() -> str:
        """Look up."""

    gate = graphs.HumanInTheLoopMiddleware({"refund": True})
    graph = create_agent(Model(), [plain_refund(print), refund_status], middleware=[gate])
    never = (await chat.host(graph)).agent.never_pauses
    assert (never("refund_status"), never("*_status")) == (["refund_status"], ["refund_status"])
    assert (never("refund*"), never("unheard_of")) == ([], [])
    assert (await chat.host(graph, pausing_tools=["refund_status"])).agent.never_pauses("refund_status") == []
    assert (await chat.host(graphs.react([plain_refund(print)]))).agent.never_pauses("refund") == ["refund"]
