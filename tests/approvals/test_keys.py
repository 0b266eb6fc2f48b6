import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode

from sayso.approvals import approve, idempotency_key
from sayso.approvals.tool_calls import ToolCalls
from tests.approvals.rig import APPROVE, Run, calling, node_run

CALLS = [{"name": "pay", "args": {}, "id": name, "type": "tool_call"} for name in "ab"]


@pytest.fixture
def keys():
    return []


@pytest.fixture
def pay(keys):
    @tool
    def pay() -> None:
        """Pay."""
        keys.append(idempotency_key())

    return pay


def test_the_key_is_the_same_across_a_resume_and_a_retry(keys):
    @tool
    def pay() -> None:
        """Pay."""
        keys.append(idempotency_key())
        approve("pay", {})
        if len(keys) == 2:
            raise ConnectionError

    run = Run(create_agent(calling([("pay", {}, "1")]), [pay], checkpointer=InMemorySaver()))
    with pytest.raises(ConnectionError):
        run.send({"messages": "go"}).decide(APPROVE)
    run.send(None)
    assert keys == [keys[0]] * 3


def test_each_call_has_its_own_key_although_the_model_reuses_ids(keys, pay):
    model = calling([("pay", {}, "1"), ("pay", {}, "2")], [], [("pay", {}, "1")])
    run = Run(create_agent(model, [pay], checkpointer=InMemorySaver()))
    run.send({"messages": "go"}).send({"messages": "again"})
    assert len(set(keys)) == 3


def test_parallel_calls_in_one_tool_node_have_their_own_keys(keys, pay):
    graph = StateGraph(MessagesState).add_node("tools", ToolNode([pay])).add_edge(START, "tools").compile()
    graph.invoke({"messages": [AIMessage("", tool_calls=CALLS)]})
    assert len(set(keys)) == 2


async def test_calls_that_a_node_makes_itself_have_their_own_lasting_keys(keys, pay):
    async def tools(state):
        for call in CALLS:
            await pay.ainvoke(call)
        approve("go on", {})

    graph = StateGraph(MessagesState).add_node(tools).add_edge(START, "tools").compile(InMemorySaver())
    run = await Run(graph, callbacks=[ToolCalls()]).asend({"messages": []})
    await run.asend(run.command(APPROVE))
    assert keys[0] != keys[1]
    assert keys[2:] == keys[:2]


def test_a_plain_node_has_a_new_key_for_each_run_and_each_part():
    run = node_run(lambda: (idempotency_key(), idempotency_key("fee"), idempotency_key()))
    first, second = run.send({"started": True}).results
    assert first[0] == first[2]
    assert len({*first, *second}) == 4


def test_outside_a_graph_there_is_no_key():
    with pytest.raises(RuntimeError, match="running graph"):
        idempotency_key()
