import asyncio

import pytest
import sqlalchemy as sa
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import RetryPolicy, interrupt

from sayso.approvals import idempotent
from sayso.bots.hosting.contract import Abandon, Continue
from tests.hosting import graphs
from tests.hosting.harness import Model, obey, refunds

GATE = HumanInTheLoopMiddleware({"refund": True})


def dying(chat, paid, times=1):
    def pay(amount):
        paid.append(amount)
        if len(paid) <= times:
            chat.die()

    return pay


def failing(paid, times=1):
    def pay(amount):
        paid.append(amount)
        if len(paid) <= times:
            raise ConnectionError("the bank hung up")

    return pay


async def test_each_rerun_needs_its_own_permission(chat, paid):
    await chat.host(graphs.gated(dying(chat, paid, times=2)))
    await chat.say(refunds(5))
    assert (await chat.answer("approve")).unknown == (("refund", {"amount": 5}),)
    assert ((await chat.turn(Continue())).ending, paid) == ("unknown", [5])
    assert ((await chat.turn(Continue(), rerun_allowed=True)).ending, paid) == ("unknown", [5, 5])
    assert ((await chat.turn(Continue(), rerun_allowed=True)).ending, paid) == ("done", [5, 5, 5])


async def test_stopping_there_tells_the_agent_that_it_may_have_happened(chat, paid):
    await chat.host(graphs.gated(dying(chat, paid)))
    await chat.say(refunds(5))
    await chat.answer("approve")
    assert (await chat.turn(Abandon("Stopped."))).unknown == ()
    await chat.say("next")
    assert "may have taken effect" in (await chat.history())[2]
    assert paid == [5]


@pytest.mark.parametrize("by_setting", [False, True])
async def test_an_idempotent_tool_just_runs_again(chat, paid, by_setting):
    refund = graphs.plain_refund(dying(chat, paid))
    graph = create_agent(Model(), [refund if by_setting else idempotent(refund)], middleware=[GATE])
    await chat.host(graph, idempotent=("refund",) * by_setting)
    await chat.say(refunds(5))
    assert ((await chat.answer("approve")).ending, paid) == ("done", [5, 5])


@pytest.mark.parametrize("build", graphs.ALL)
async def test_an_action_that_raises_runs_again_only_when_allowed(chat, paid, build):
    await chat.host(build(failing(paid)))
    await chat.say(refunds(5))
    outcome = await chat.answer("approve")
    assert (outcome.ending, len(outcome.unknown), outcome.pauses) == ("failed", 1, ())
    assert isinstance(outcome.error, ConnectionError)
    assert ((await chat.turn(Continue())).ending, paid) == ("unknown", [5])
    assert ((await chat.turn(Continue(), rerun_allowed=True)).ending, paid) == ("done", [5, 5])


async def test_a_call_cancelled_by_its_siblings_error_is_unknown_too(chat):
    started = asyncio.Event()

    @tool
    async def refund(amount: int) -> str:
        """Refund."""
        if amount == 1:
            await started.wait()
            raise ConnectionError
        started.set()
        await asyncio.Event().wait()

    await chat.host(create_agent(Model(), [refund], middleware=[GATE]))
    await chat.say(refunds(1, 2))
    assert sorted(args["amount"] for _, args in (await chat.answer("approve", "approve")).unknown) == [1, 2]


async def test_retry_middleware_does_not_repeat_an_approved_call(chat, paid):
    retry = ToolRetryMiddleware(initial_delay=0, jitter=False)
    await chat.host(create_agent(Model(), [graphs.plain_refund(failing(paid))], middleware=[GATE, retry]))
    await chat.say(refunds(5))
    assert (len((await chat.answer("approve")).unknown), paid) == (1, [5])


async def test_a_retry_policy_does_not_repeat_an_approved_node(chat, paid):
    pay, retry = failing(paid), RetryPolicy(initial_interval=0, jitter=False)
    builder = StateGraph(MessagesState).add_node(
        "pay", lambda s: interrupt({}) and pay(5), retry_policy=retry
    )
    await chat.host(builder.add_edge(START, "pay"))
    await chat.say("go")
    assert (len((await chat.answer("approve")).unknown), paid) == (1, [5])


async def test_a_model_failure_after_the_action_leaves_nothing_in_doubt(chat, paid):
    is_down = True

    def reply(messages):
        if paid and is_down:
            raise TimeoutError
        return obey(messages)

    await chat.host(create_agent(Model(reply=reply), [graphs.plain_refund(paid.append)], middleware=[GATE]))
    await chat.say(refunds(5))
    outcome = await chat.answer("approve")
    assert (outcome.ending, outcome.unknown) == ("failed", ())
    is_down = False
    await chat.turn(Continue())
    assert (paid, chat.heard) == ([5], ["Results: paid 5"])


async def test_a_decision_outlives_a_failure_before_it_was_used(chat, paid):
    inner, calls = graphs.gated(paid.append), []

    def outer(state):
        calls.append(1)
        if len(calls) == 2:
            raise ConnectionError
        return inner.invoke(state)

    await chat.host(graphs.chain(outer))
    await chat.say(refunds(5))
    outcome = await chat.answer({"amount": 4})
    assert (outcome.ending, outcome.pauses, outcome.unknown) == ("failed", (), ())
    assert ((await chat.turn(Continue())).ending, paid) == ("done", [4])


async def test_a_replaced_turn_starts_no_tool(chat, paid):
    refund = graphs.plain_refund(paid.append)

    def node(state):
        if not chat.crashes:
            chat.die()
        refund.invoke({"amount": chat.crashes})

    await chat.host(graphs.chain(node))
    await chat.say("go")
    assert paid == [1]


async def test_only_the_bots_own_database_errors_are_raised(chat):
    def node(state):
        raise sa.exc.OperationalError("SELECT 1", None, ConnectionError())

    await chat.host(graphs.chain(node))
    assert isinstance((await chat.say("go")).error, sa.exc.OperationalError)
    chat.fence = lambda connection: connection.exec_driver_sql("SELECT * FROM nothing")
    with pytest.raises(sa.exc.OperationalError) as raised:
        await chat.say("again")
    assert any(entry.name == "outcome" for entry in raised.traceback)
