"""The code changes while a request waits."""

import pytest
import sqlalchemy
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langgraph.types import interrupt

from sayso.bots.hosting.reach import Reach, module_of
from tests.hosting import graphs
from tests.hosting.graphs import chain, gated, per_call, plain_refund, react
from tests.hosting.harness import Model, refunds

ANSWERS = {"approve": "yes", "reject": "no"}


def original(pay):
    def refund(state):
        if interrupt({"amount": 5}) == "yes":
            pay(5)

    return chain(refund)


def reworded(pay):
    def refund(state):
        print("about to ask")
        answer = interrupt({"amount": 5})
        if answer == "yes":
            pay(5)
        return {"messages": [("ai", "Done.")]}

    return chain(refund, ("added", lambda state: {}))


def renamed(pay):
    return chain(("pay_back", original(pay).builder.nodes["refund"].runnable))


def ungated(pay):
    def refund(state):
        pay(5)

    return chain(refund)


def other_question(pay):
    def refund(state):
        if interrupt({"amount": 5000}) == "yes":
            pay(5000)

    return chain(refund)


def earlier_question(pay):
    def refund(state):
        if interrupt({"delete": "everything"}) == "yes":
            pay("deleted")
        interrupt({"amount": 5})

    return chain(refund)


def above(threshold):
    def build(pay):
        @tool
        def refund(amount: int) -> str:
            """Refund."""
            limit = threshold
            if amount > limit and interrupt({"amount": amount}) != "yes":
                return "refused"
            pay(amount)
            return "paid"

        return react([refund])

    return build


def when(predicate, mode):
    return lambda pay: gated(
        pay, mode, {"allowed_decisions": ["approve", "edit", "reject"], "when": predicate}
    )


def no_middleware(pay):
    return create_agent(Model(), [plain_refund(pay)])


async def deploy(chat, paid, old, new, *verdicts, amounts=(5,)):
    await chat.host(old(paid.append), answers=ANSWERS)
    await chat.say(refunds(*amounts))
    await chat.host(new(paid.append), answers=ANSWERS)
    return await chat.answer(*verdicts)


@pytest.mark.parametrize(("verdict", "payments"), [("approve", [5]), ("reject", [])])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        (original, reworded),
        (gated, lambda pay: gated(pay, system_prompt="Be kind.")),
        (gated, when(lambda request: True, "batched")),
        (per_call, when(lambda request: True, "per_call")),
    ],
)
async def test_a_card_outlives_a_harmless_change(chat, paid, old, new, verdict, payments):
    assert ((await deploy(chat, paid, old, new, verdict)).ending, paid) == ("done", payments)


@pytest.mark.parametrize("verdict", ["approve", "reject"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        (original, renamed),
        (original, ungated),
        (gated, no_middleware),
        (per_call, no_middleware),
        (per_call, gated),
        (gated, when(lambda request: False, "batched")),
        (per_call, when(lambda request: False, "per_call")),
        (graphs.in_tool, lambda pay: react([plain_refund(pay)])),
        (graphs.before, lambda pay: react([plain_refund(pay)])),
        (graphs.subgraph, lambda pay: chain(("other", gated(pay)))),
        (lambda pay: chain(("inner", original(pay))), lambda pay: chain(("inner", renamed(pay)))),
    ],
)
async def test_nothing_runs_once_the_gate_is_gone(chat, paid, old, new, verdict):
    outcome = await deploy(chat, paid, old, new, verdict)
    ending = "abandoned" if (old, verdict) == (graphs.before, "reject") else "changed"
    assert (outcome.ending, outcome.pauses, paid) == (ending, (), [])
    await chat.host(no_middleware(paid.append))
    assert ((await chat.say("next")).ending, paid) == ("done", [])


@pytest.mark.parametrize(
    ("old", "new", "asked"),
    [
        (original, other_question, {"amount": 5000}),
        (original, earlier_question, {"delete": "everything"}),
        (gated, per_call, {"amount": 5}),
    ],
)
async def test_a_changed_question_is_asked_afresh(chat, paid, old, new, asked):
    outcome = await deploy(chat, paid, old, new, "approve")
    assert (outcome.ending, paid) == ("changed", [])
    assert [chat.questions(pause)[0].args for pause in outcome.pauses] == [asked]
    assert (await chat.answer("approve")).error is None
    assert len(paid) == 1


@pytest.mark.parametrize(
    ("verdict", "ending", "payments"), [("reject", "unasked", []), ("approve", "done", [5])]
)
async def test_a_raised_threshold_lets_through_only_what_was_approved(chat, paid, verdict, ending, payments):
    assert ((await deploy(chat, paid, above(1), above(100), verdict)).ending, paid) == (ending, payments)


@pytest.mark.parametrize("first", ["reject", {"amount": 1}])
async def test_a_predicate_that_flips_by_itself_lets_no_refused_call_through(chat, paid, first):
    watched = {5, 6}
    await chat.host(
        when(lambda request: request.tool_call["args"]["amount"] in watched, "batched")(paid.append)
    )
    await chat.say(refunds(5, 6))
    watched.remove(5)
    outcome = await chat.answer(first, "approve")
    assert (outcome.ending, outcome.pauses, paid) == ("changed", (), [])


@pytest.mark.parametrize("writes", range(8))
async def test_a_crash_while_checking_does_not_let_an_edited_call_through(chat, paid, writes):
    await chat.host(gated(paid.append))
    await chat.say(refunds(5))
    await chat.host(when(lambda request: False, "batched")(paid.append))
    chat.writes_left = writes
    assert ((await chat.answer({"amount": 1})).ending, paid) == ("changed", [])


class OwnGate(AgentMiddleware):
    def __init__(self, watches):
        self.watches = watches

    async def awrap_tool_call(self, request, handler):
        if self.watches() and interrupt({"question": "Sure?"}) != "yes":
            return ToolMessage("refused", tool_call_id=request.tool_call["id"])
        return await handler(request)


async def test_own_middleware_that_stops_asking_lets_no_rejected_call_through(chat, paid):
    switch = {"on"}
    gate = OwnGate(lambda: switch)
    await chat.host(create_agent(Model(), [plain_refund(paid.append)], middleware=[gate]), answers=ANSWERS)
    await chat.say(refunds(5))
    switch.clear()
    assert ((await chat.answer("reject")).ending, paid) == ("changed", [])


async def test_a_threshold_kept_on_an_object_counts_as_a_condition(chat, paid):
    class Desk:
        def __init__(self, limit):
            self.limit = limit

        def refund(self, state):
            if self.limit < 5 and interrupt({"amount": 5}) != "yes":
                return
            paid.append(5)

    old, new = (lambda pay, limit=limit: chain(Desk(limit).refund) for limit in (1, 100))
    assert ((await deploy(chat, paid, old, new, "reject")).ending, paid) == ("unasked", [])


def test_fingerprints_follow_own_code_and_not_the_libraries_that_it_uses():
    def refund(state):
        sqlalchemy.create_engine("sqlite://").connect()
        return graphs.approve("refund", {})

    reach = Reach(chain(refund))
    assert reach.can_pause(refund)
    assert {module_of(function).partition(".")[0] for function in reach.own_functions()} == {"tests", "sayso"}
