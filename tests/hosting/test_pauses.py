import asyncio
import operator
from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel, field_validator

from sayso.bots.hosting.contract import Abandon, Continue
from sayso.bots.hosting.ledger import RECENT_ANSWERS, read_ledger
from tests.hosting import graphs
from tests.hosting.graphs import asking_refund, chain, plain_refund, react
from tests.hosting.harness import Model, calls, refunds


def as_subagent(pay):
    inner = react([asking_refund(pay)])

    @tool
    def delegate(order: str) -> str:
        """Hand over."""
        return inner.invoke({"messages": [("user", order)]})["messages"][-1].text

    return create_agent(Model(), [delegate])


@pytest.mark.parametrize(
    "build", [graphs.in_tool, graphs.with_helper, graphs.per_call, graphs.called_from_function]
)
async def test_parallel_calls_are_answered_in_any_order_and_pay_once(chat, paid, build):
    await chat.host(build(paid.append))
    await chat.say(refunds(1, 2, 3))
    pauses = {amount: chat.pause_for(amount=amount) for amount in (1, 2, 3)}
    assert {p.id for p in (await chat.decide(pauses[3], "approve")).pauses} == {pauses[1].id, pauses[2].id}
    assert (await chat.decide(pauses[2], "reject", note="no receipt")).pauses == (pauses[1],)
    assert (await chat.decide(pauses[1], "approve")).ending == "done"
    assert paid == [3, 1]
    assert "paid 1; paid 3" in chat.heard[0]


async def test_parallel_calls_of_a_subagent_within_a_tool_pay_once(chat, paid):
    await chat.host(as_subagent(paid.append))
    await chat.say(calls(("delegate", {"order": refunds(1, 2, text="private")})))
    first, second = chat.pause_for(amount=2), chat.pause_for(amount=1)
    await chat.decide(first, "approve")
    await chat.decide(second, "approve")
    assert (paid, chat.heard) == ([2, 1], ["Results: Results: paid 1; paid 2"])


async def test_parallel_tools_may_return_commands(chat, paid):
    @tool
    def note(runtime: ToolRuntime) -> Command:
        """Note."""
        paid.append("note")
        return Command(update={"messages": [ToolMessage("noted", tool_call_id=runtime.tool_call_id)]})

    await chat.host(react([note, asking_refund(paid.append)]))
    await chat.say(calls(("note", {}), ("refund", {"amount": 1})))
    await chat.answer("approve")
    assert (paid, chat.heard) == (["note", 1], ["Results: noted; paid 1"])


async def test_a_tool_node_works_as_before_outside_a_turn(chat, paid):
    graph = react([plain_refund(paid.append)])
    await chat.host(graph)
    assert graph.invoke({"messages": [refunds(1, 2)]})["messages"][-1].text == "Results: paid 1; paid 2"


def with_own_tool_node(run_tools):
    return chain(
        ("agent", lambda state: {"messages": [Model().invoke(state["messages"])]}), ("tools", run_tools)
    )


async def test_parallel_calls_that_cannot_be_separated_are_refused(chat, paid):
    refund = graphs.helper_refund(paid.append)

    async def run_tools(state):
        return await ToolNode([refund]).ainvoke(state)

    await chat.host(with_own_tool_node(run_tools))
    outcome = await chat.say(refunds(1, 2))
    assert (outcome.ending, outcome.pauses, paid) == ("failed", (), [])
    assert "one Send for each call" in str(outcome.error)


async def test_a_loop_over_pausing_tools_is_refused_before_one_runs_twice(chat, paid):
    refund = asking_refund(paid.append)
    await chat.host(
        with_own_tool_node(lambda s: {"messages": [*map(refund.invoke, s["messages"][-1].tool_calls)]})
    )
    await chat.say(refunds(1, 2))
    assert (await chat.answer("approve")).ending == "failed"
    await chat.turn(Continue(), rerun_allowed=True)
    assert paid == [1]
    assert "refund was approved and has been carried out" in (await chat.history())[-1]


async def test_a_waiting_sibling_is_not_run_again(chat):
    runs = []

    def ask(state):
        runs.append(state["name"])
        interrupt({"name": state["name"]})

    builder = StateGraph(MessagesState).add_node(ask)
    builder.add_conditional_edges(START, lambda _: [Send("ask", {"name": name}) for name in "ab"])
    await chat.host(builder)
    await chat.say("go")
    await chat.decide(chat.pause_for(name="a"), "approve")
    await chat.turn(Continue())
    assert sorted(runs) == ["a", "a", "b"]


def two_branches(paid, *, meet):
    builder = StateGraph(MessagesState)
    for name in "ab":
        builder.add_node(
            name, lambda state, name=name: interrupt({"name": name}) and {"messages": [("ai", name)]}
        )
        builder.add_node(f"pay_{name}", lambda state, name=name: paid.append(name))
        builder.add_edge(START, name).add_edge(name, "pay_a" if meet else f"pay_{name}").add_edge(
            f"pay_{name}", END
        )
    return builder


@pytest.mark.parametrize("order", ["ab", "ba"])
@pytest.mark.parametrize(("meet", "ending", "payments"), [(False, "done", ["b"]), (True, "abandoned", [])])
async def test_a_rejected_branch_ends_alone_unless_the_branches_meet(
    chat, paid, order, meet, ending, payments
):
    await chat.host(two_branches(paid, meet=meet))
    await chat.say("go")
    for name in order:
        outcome = await chat.decide(
            chat.pause_for(name=name), "reject" if name == "a" else "approve", note="why"
        )
    assert (outcome.ending, paid) == (ending, payments)
    history = await chat.history()
    assert history[:2] == ["go", "b"]
    assert "Reason: why" in history[2]


@pytest.mark.parametrize("build", graphs.ALL)
async def test_continuing_never_passes_a_pause(chat, paid, build):
    await chat.host(build(paid.append))
    pauses = (await chat.say(refunds(5))).pauses
    await chat.host(build(paid.append))
    outcome = await chat.turn(Continue())
    assert (outcome.ending, outcome.pauses, paid) == ("paused", pauses, [])


@pytest.mark.parametrize(
    "build", [graphs.in_tool, graphs.per_call, lambda pay: chain(("inner", graphs.in_tool(pay)))]
)
@pytest.mark.parametrize("withdraw", [False, True])
async def test_moving_on_keeps_finished_results_and_a_valid_history(chat, paid, build, withdraw):
    await chat.host(build(paid.append))
    await chat.say(refunds(1, 2))
    await chat.decide(chat.pause_for(amount=1), "approve")
    (stale,) = chat.last.pauses
    if withdraw:
        assert (await chat.turn(Abandon("Withdrawn."))).ending == "abandoned"
    assert (await chat.say("next")).pauses == ()
    assert (await chat.decide(stale, "approve")).ending == "changed"
    history = await chat.history()
    assert (history[2], history[4:], paid) == ("paid 1", ["next", "You said next"], [1])
    assert history[3].startswith("This call did not finish")


class Order(TypedDict):
    text: str
    amount: int
    tags: Annotated[list[str], operator.add]
    result: str


@pytest.mark.parametrize("nested", [False, True])
async def test_an_edit_at_a_breakpoint_replaces_state_and_runs_the_gated_node(chat, nested):
    def draft(state):
        return {"amount": 900, "tags": ["new"]}

    def pay(state):
        return {"result": f"{state['amount']} {state['tags']}"}

    graph = chain(draft, pay, state=Order, interrupt_before=["pay"])
    graph = chain(("inner", graph), state=Order) if nested else graph
    await chat.host(graph, input="text", output="result", editable=("amount", "tags"))
    (pause,) = (await chat.say("go")).pauses
    assert (pause.node, pause.breakpoint, pause.value["amount"]) == ("pay", "before", 900)
    await chat.answer({"amount": 400, "tags": ["checked"]})
    assert chat.heard == ["400 ['checked']"]


async def test_a_breakpoint_shows_the_tool_calls_that_it_holds(chat, paid):
    await chat.host(graphs.before(paid.append))
    (pause,) = (await chat.say(refunds(5))).pauses
    assert pause.value == {"tool_calls": [{"name": "refund", "args": {"amount": 5}}]}


async def test_answering_a_sibling_does_not_pass_a_subgraphs_breakpoint(chat, paid):
    builder = StateGraph(MessagesState).add_node("inner", graphs.before(paid.append))
    builder.add_node("ask", lambda state: interrupt({"name": "a"}) and {})
    await chat.host(builder.add_edge(START, "inner").add_edge(START, "ask"))
    await chat.say(refunds(5))
    await chat.decide(chat.pause_for(name="a"), "approve")
    assert paid == []
    await chat.answer("approve")
    assert paid == [5]


async def test_a_breakpoint_in_a_subgraph_built_at_run_time_is_a_pause(chat, paid):
    await chat.host(chain(("outer", lambda state: graphs.before(paid.append).invoke(state))))
    await chat.say(refunds(5))
    assert ((await chat.turn(Continue())).ending, paid) == ("paused", [])
    assert ((await chat.answer("approve")).ending, paid) == ("done", [5])


async def test_an_answer_that_fails_the_schema_is_asked_for_again(chat):
    class Age(BaseModel):
        years: int

        @field_validator("years")
        @classmethod
        def adult(cls, years):
            assert years >= 18
            return years

    await chat.host(
        chain(("ask", lambda s: {"messages": [("ai", str(interrupt("Age?", response_schema=Age)))]}))
    )
    (first,) = (await chat.say("go")).pauses
    outcome = await chat.answer({"years": 3})
    assert (outcome.ending, outcome.unknown) == ("changed", ())
    assert outcome.pauses[0].id != first.id
    await chat.answer({"years": 30})
    assert chat.heard == ["years=30"]


async def test_an_answer_that_keeps_failing_its_node_is_taken_back(chat):
    await chat.host(chain(("ask", lambda state: {"messages": [AIMessage(str(int(interrupt("Age?"))))]})))
    await chat.say("go")
    assert (await chat.answer({"answer": "old"})).ending == "failed"
    assert [pause.value for pause in (await chat.turn(Continue(), rerun_allowed=True)).pauses] == ["Age?"]
    await chat.answer({"answer": "30"})
    assert chat.heard == ["30"]


@pytest.mark.parametrize("build", [graphs.gated, graphs.per_call, graphs.with_helper])
async def test_the_agent_is_told_once_of_an_edit(chat, paid, build):
    await chat.host(build(paid.append))
    await chat.say(refunds(900))
    await chat.answer({"amount": 400})
    history = await chat.history()
    assert (paid, len(history)) == ([400], 4)
    assert history[2].endswith("paid 400")
    assert history[2].count("400") == 2


async def test_an_edit_in_a_plain_node_is_noted_in_the_history(chat):
    def refund(state):
        return {"messages": [("ai", f"paid {graphs.approve('refund', {'amount': 900}).args['amount']}")]}

    await chat.host(chain(refund))
    await chat.say("go")
    await chat.answer({"amount": 400})
    assert chat.heard == ["paid 400"]
    assert "400" in (await chat.history())[2]


async def test_parallel_tasks_of_an_entrypoint_are_answered_one_by_one(chat, paid):
    @task
    async def refund(amount):
        interrupt({"amount": amount})
        paid.append(amount)

    @entrypoint()
    async def main(text: str):
        await asyncio.gather(refund(1), refund(2))
        return "Paid."

    await chat.host(main)
    await chat.say("go")
    outcome = await chat.decide(chat.pause_for(amount=2), "approve")
    assert (outcome.ending, outcome.unknown) == ("paused", ())
    await chat.answer("approve")
    assert (paid, chat.heard) == ([2, 1], ["Paid."])


async def test_a_subgraph_with_its_own_history_pauses_in_every_run(chat, paid):
    await chat.host(
        chain(("inner", react([plain_refund(paid.append)], checkpointer=True, interrupt_before=["tools"])))
    )
    for amount in (1, 2):
        assert (await chat.say(refunds(amount))).ending == "paused"
        assert (await chat.answer("approve")).ending == "done"
    assert paid == [1, 2]


async def test_a_graph_may_loop_on_a_question_for_ever(chat):
    builder = StateGraph(MessagesState).add_node("ask", lambda s: {"messages": [("ai", interrupt("Next?"))]})
    await chat.host(builder.add_edge(START, "ask").add_edge("ask", "ask"))
    await chat.say("go")
    for number in range(25):
        assert len((await chat.answer({"answer": str(number)})).said) == 1
    assert chat.heard == [str(number) for number in range(25)]
    assert len((await chat.db.run(read_ledger, chat.thread)).answers) == RECENT_ANSWERS


async def test_a_rejection_within_a_subagent_keeps_its_approved_siblings_work(chat, paid):
    await chat.host(as_subagent(paid.append))
    await chat.say(calls(("delegate", {"order": refunds(1)}), ("delegate", {"order": refunds(2)})))
    rejected, approved = chat.pause_for(amount=1), chat.pause_for(amount=2)
    await chat.decide(rejected, "reject", note="why")
    assert (await chat.decide(approved, "approve")).ending == "done"
    assert paid == [2]
    assert "Reason: why" in chat.heard[0]
