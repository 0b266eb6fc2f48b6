"""LangGraph's semi-internal names and habits that hosting rests on. A failure here says which one moved."""

import inspect

from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_config
from langgraph.func import task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Send, interrupt

from sayso.bots.hosting import internals
from sayso.bots.hosting.steps import next_nodes
from tests.hosting.graphs import chain, plain_refund
from tests.hosting.harness import Model

THREAD = {"configurable": {"thread_id": "1"}}


def test_a_task_reads_its_answers_from_its_resume_write():
    saver = InMemorySaver()
    graph = chain(("ask", lambda state: {"messages": [interrupt("?")]}))
    config = {"configurable": {"thread_id": "1", internals.CONFIG_KEY_CHECKPOINTER: saver}}
    graph.invoke({"messages": []}, config)
    saved = saver.get_tuple(THREAD)
    ((task_id, status),) = internals.read_task_statuses(saved.pending_writes).items()
    assert (status.finished, status.interrupts[0].value) == (False, "?")
    for answer in ("first", "second"):
        saver.put_writes(saved.config, [(internals.RESUME, [answer])], task_id)
    assert graph.invoke(None, config)["messages"][0].text == "second"


def test_null_writes_change_the_state_and_no_writes_finishes_a_task():
    saver = InMemorySaver()
    graph = chain(("ask", lambda state: interrupt("?")), ("next", lambda state: 1 / 0), checkpointer=saver)
    graph.invoke({"messages": []}, THREAD)
    saved = saver.get_tuple(THREAD)
    saver.put_writes(saved.config, [(internals.NO_WRITES, None)], saved.pending_writes[0][0])
    saver.put_writes(saved.config, [("messages", ["edited"])], internals.NULL_TASK_ID)
    assert graph.invoke(None, THREAD)["messages"][0].text == "edited"


def test_a_checkpoint_names_the_nodes_that_come_next():
    builder = StateGraph(MessagesState)
    for name in ("a", "b", "joined", "sent"):
        builder.add_node(name, lambda state: {})
    builder.add_edge(START, "a").add_edge(START, "b").add_edge(["a", "b"], "joined")
    builder.add_conditional_edges("joined", lambda state: Send("sent", state))
    saver = InMemorySaver()
    builder.compile(saver).invoke({"messages": []}, THREAD)
    steps = [next_nodes(saved.checkpoint) for saved in saver.list(THREAD)]
    assert steps[::-1] == [[START], ["a", "b"], ["joined"], ["sent"], []]


async def test_a_function_runs_as_a_task_whose_metadata_and_result_can_be_read():
    seen = {}

    class Watch(BaseCallbackHandler):
        def on_chain_start(self, serialized, inputs, *, metadata, **kwargs):
            seen[metadata.get("langgraph_node")] = metadata

    def inner():
        return 7

    async def outer(state):
        assert "loop" in get_config()["configurable"][internals.CONFIG_KEY_CALL].keywords
        interrupt(await internals.call_as_task(inner))

    saver = InMemorySaver()
    await chain(outer, checkpointer=saver).ainvoke({"messages": []}, THREAD | {"callbacks": [Watch()]})
    namespace = seen["inner"]["langgraph_checkpoint_ns"]
    assert namespace.startswith(seen["outer"]["langgraph_checkpoint_ns"] + "|inner:")
    assert seen["inner"]["langgraph_path"][-1] is True
    assert (namespace.rpartition(":")[2], internals.RETURN, 7) in saver.get_tuple(THREAD).pending_writes
    assert isinstance(task(inner), internals.TaskFunction)


def test_a_tool_node_has_the_parts_that_separate_its_calls():
    node = ToolNode([plain_refund(print)])
    assert (node.func, node.afunc, node._messages_key) == (node._func, node._afunc, "messages")
    assert (node._wrap_tool_call, node._awrap_tool_call) == (None, None)
    assert list(inspect.signature(node._afunc).parameters) == ["input", "config", "runtime"]
    call = {"name": "refund", "args": {}, "id": "1"}
    alone = {"__type": "tool_call_with_context", "tool_call": call, "state": {"a": 1}}
    assert (node._parse_input(alone), node._extract_state(alone, {})) == (([call], "tool_calls"), {"a": 1})
    assert node._combine_tool_outputs([], "dict") == {"messages": []}


def test_create_agent_can_be_recognized():
    graph = create_agent(Model(), [])
    assert graph.config["metadata"]["ls_integration"] == "langchain_create_agent"
    assert (graph.config["recursion_limit"], list(graph.nodes)) == (9999, [START, "model"])
