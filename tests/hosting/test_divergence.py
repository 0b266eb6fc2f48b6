"""Outside data leads a task around its own `interrupt()` while a request waits."""

import asyncio
import logging

import pytest
from langchain_core.tools import tool
from langgraph.func import entrypoint, task
from langgraph.types import interrupt

from sayso.approvals import approve
from tests.hosting.graphs import chain, react, with_helper
from tests.hosting.harness import refunds

ANSWERS = {"approve": "yes", "reject": "no"}
database = {}


@pytest.fixture(autouse=True)
def low_limit():
    database["limit"] = 1


def limit():
    return database["limit"]


def allowed(amount):
    """The amount to pay, if any."""
    if amount <= limit():
        return amount
    approval = approve("refund", {"amount": amount})
    return approval.args["amount"] if approval else None


def in_a_tool(pay):
    @tool
    def refund(amount: int) -> str:
        """Refund."""
        if amount := allowed(amount):
            pay(amount)
        return "done"

    return react([refund])


def in_a_node(pay):
    def refund(state):
        if amount := allowed(5):
            pay(amount)

    return chain(refund)


def before_the_next_node(pay):
    amounts = []
    return chain(("ask", lambda state: amounts.append(allowed(5))), ("pay", lambda state: pay(amounts[-1])))


def before_a_tool(pay):
    @tool
    def look_up() -> int:
        """Runs ahead of the question, and so again when it is answered."""
        return 5

    @tool
    def wire(amount: int) -> None:
        """Pay."""
        pay(amount)

    def refund(state):
        wire.invoke({"amount": allowed(look_up.invoke({}))})

    return chain(refund)


def before_a_task(pay):
    @task
    def wire(amount):
        pay(amount)

    @entrypoint()
    def refund(text: str):
        wire(allowed(5)).result()

    return refund


def in_a_subgraph(pay):
    inner = before_a_tool(pay)
    return chain(("outer", lambda state: inner.invoke(state)))


def as_an_argument(pay):
    return chain(("refund", lambda state: pay(allowed(5) or 0) and {}))


def with_an_early_return(pay):
    class Desk:
        async def refund(self, state):
            async with asyncio.Lock():
                if await asyncio.to_thread(limit) >= 5:
                    return pay(5)
                approval = approve("refund", {"amount": 5})
                return pay(approval.args["amount"]) if approval else None

    return chain(Desk().refund)


def after_a_loop(pay):
    def refund(state):
        amounts = [allowed(amount) for amount in (0, 5)]
        pay(sum(amounts))

    return chain(refund)


def around_a_task(pay):
    review = task(lambda: approve("refund", {"amount": 5}).args["amount"], name="review")

    @entrypoint()
    def refund(text: str):
        pay(review().result() if limit() < 5 else 5)

    return refund


ALL = [
    in_a_tool,
    in_a_node,
    before_the_next_node,
    before_a_tool,
    before_a_task,
    in_a_subgraph,
    as_an_argument,
    with_an_early_return,
    after_a_loop,
    around_a_task,
]


async def decide(chat, graph, verdict, new_limit, answers=ANSWERS):
    await chat.host(graph, answers=answers)
    await chat.say(refunds(5))
    database["limit"] = new_limit
    return await chat.answer(verdict, note="Too much")


@pytest.mark.parametrize("build", ALL[:-1])
async def test_a_rejected_action_does_not_run_although_it_would_no_longer_ask(chat, paid, build):
    outcome = await decide(chat, build(paid.append), "reject", 100)
    assert (outcome.ending, paid) == ("unasked", [])
    if build is not before_a_task:
        assert "Too much" in str(await chat.history())


@pytest.mark.parametrize("build", ALL)
async def test_nothing_runs_after_an_edit_that_was_not_read(chat, paid, build):
    outcome = await decide(chat, build(paid.append), {"amount": 2}, 100)
    assert (outcome.ending, outcome.pauses, paid) == ("unasked", (), [])


@pytest.mark.parametrize("build", ALL)
@pytest.mark.parametrize(("verdict", "new_limit", "amount"), [({"amount": 2}, 1, 2), ("approve", 100, 5)])
async def test_what_was_approved_runs(chat, paid, build, verdict, new_limit, amount):
    outcome = await decide(chat, build(paid.append), verdict, new_limit)
    assert (outcome.error, paid) == (None, [amount])


@pytest.mark.parametrize(("new_limit", "done"), [(1, ["refused", "released"]), (100, ["released"])])
async def test_a_rejection_is_read_or_its_task_stopped_where_the_source_shows_no_detour(
    chat, paid, new_limit, done
):
    def refund(state):
        seen = {}
        seen.update(database)
        try:
            if seen["limit"] < 5 and interrupt({"amount": 5}) != "yes":
                return paid.append("refused")
            database["paid"] = 5
        finally:
            paid.append("released")

    await decide(chat, chain(refund), "reject", new_limit)
    assert (paid[1:], database.pop("paid", None)) == (done, None)


async def test_a_subgraph_that_is_no_longer_called_lets_no_rejected_action_run(chat, paid):
    review = chain(("review", lambda state: {"messages": [interrupt({"amount": 5})]}))

    def refund(state):
        if limit() >= 5 or review.invoke(state)["messages"][-1].text == "yes":
            paid.append(5)

    assert ((await decide(chat, chain(refund), "reject", 100)).ending, paid) == ("unasked", [])


async def test_an_edit_is_not_tried_on_new_code_that_might_not_ask(chat, paid):
    def refund(state):
        if amount := allowed(5):
            paid.append(int(amount))

    await chat.host(in_a_node(paid.append))
    await chat.say("go")
    await chat.host(chain(refund))
    database["limit"] = 100
    assert ((await chat.answer({"amount": 2})).ending, paid) == ("unasked", [])


async def test_a_new_call_ahead_of_the_question_is_stopped(chat, paid):
    def refund(state):
        if limit() >= 5:
            paid.append(5)
        allowed(5)

    assert ((await decide(chat, chain(refund), {"amount": 2}, 100)).ending, paid) == ("unasked", [])


async def test_a_helper_that_acts_only_on_resume_is_reported(chat, paid):
    def pay_if_small():
        if limit() >= 5:
            paid.append(5)

    def refund(state):
        pay_if_small()
        allowed(5)

    assert ((await decide(chat, chain(refund), {"amount": 2}, 100)).ending, paid) == ("unasked", [5])
    assert "may have taken effect" in str(await chat.history())


@pytest.mark.parametrize("build", ALL[:-1])
async def test_a_rejection_is_delivered_whatever_the_condition_reads(chat, paid, build):
    outcome = await decide(chat, build(lambda amount: paid.append(amount or None)), "reject", 1)
    assert outcome.ending != "unasked"
    assert not any(paid)


@pytest.mark.parametrize("handled", [Exception, BaseException])
async def test_no_handler_runs_its_fallback_after_a_stop(chat, paid, handled):
    def refund(state):
        amount = allowed(5)
        try:
            paid.append(amount)
        except handled:
            paid.append(amount)
        paid.append("after")

    assert ((await decide(chat, chain(refund), {"amount": 2}, 100)).ending, paid) == ("unasked", [])


async def test_a_function_without_source_is_stopped_too(chat, paid):
    names = {"allowed": allowed, "paid": paid, "__name__": __name__}
    exec("def refund(state):\n    paid.append(allowed(5))", names)
    assert ((await decide(chat, chain(names["refund"]), {"amount": 2}, 100)).ending, paid) == ("unasked", [])


async def test_logging_that_is_new_on_resume_is_no_divergence(chat, paid):
    def refund(state):
        if limit() > 1:
            logging.getLogger(__name__).info("The limit is %s", str(database.get("limit")).strip())
        paid.append(interrupt({"amount": 5}) == "yes")

    assert ((await decide(chat, chain(refund), "reject", 2)).ending, paid) == ("done", [False])


async def test_a_caller_goes_on_once_its_subgraph_has_read_a_rejection_in_an_earlier_turn(chat, paid):
    inner = with_helper(paid.append)

    async def outer(state):
        if state["messages"]:
            paid.append(len((await inner.ainvoke(state))["messages"]))

    await chat.host(chain(outer))
    await chat.say(refunds(1, 2))
    await chat.decide(chat.pause_for(amount=1), "reject")
    assert ((await chat.answer({"amount": 7})).ending, paid) == ("done", [7, 5])


def one_after_another(pay):
    def refund(state):
        first = limit() >= 5 or interrupt({"amount": 5}) == "yes"
        second = limit() >= 500 or interrupt({"amount": 500}) == "yes"
        pay((first, second))

    return chain(refund)


def in_a_loop(pay):
    def refund(state):
        pay(tuple(limit() >= amount or interrupt({"amount": amount}) == "yes" for amount in (5, 500)))

    return chain(refund)


def in_a_filtered_list(pay):
    def refund(state):
        answers = [interrupt({"amount": amount}) for amount in (5, 500) if amount > limit()]
        pay((True, answers[-1] == "yes"))

    return chain(refund)


@pytest.mark.parametrize("build", [one_after_another, in_a_loop, in_a_filtered_list])
@pytest.mark.parametrize("answered", [0, 1])
async def test_the_answer_to_a_skipped_question_does_not_answer_the_next(chat, paid, build, answered):
    await chat.host(build(paid.append), answers=ANSWERS)
    await chat.say("go")
    for _ in range(answered):
        await chat.answer("approve")
    database["limit"] = 100
    outcome = await chat.answer("approve")
    assert ([pause.value for pause in outcome.pauses], paid) == ([{"amount": 500}], [])
    assert ((await chat.answer("approve")).ending, paid) == ("done", [(True, True)])


async def test_a_new_question_does_not_take_the_answer_to_a_later_one(chat, paid):
    database["limit"] = 100
    await decide(chat, one_after_another(paid.append), "approve", 1)
    for amount in (5, 500):
        assert ([pause.value for pause in chat.last.pauses], paid) == ([{"amount": amount}], [])
        await chat.answer("approve")
    assert paid == [(True, True)]


async def test_an_edit_that_the_next_question_would_take_stops_the_task(chat, paid):
    def refund(state):
        paid.extend([allowed(amount) for amount in (5, 500)])

    assert ((await decide(chat, chain(refund), {"amount": 2}, 100)).ending, paid) == ("unasked", [])


def drain_by_for_loop(queue, paid):
    def refund(state):
        for order in list(queue):
            if order["amount"] <= limit() or interrupt(f"Pay {order['amount']}?"):
                paid.append(order["amount"])
                queue.remove(order)

    return chain(refund)


def drain_by_while_loop(queue, paid):
    def refund(state):
        while queue:
            order = queue[0]
            if order["amount"] <= limit():
                paid.append(order["amount"])
            elif interrupt(order):
                paid.append(-order["amount"])
            queue.pop(0)

    return chain(refund)


def drain_through_a_helper(queue, paid):
    def settle(order):
        if order["amount"] <= limit() or interrupt({"amount": order["amount"]}):
            paid.append(order["amount"])
            queue.remove(order)

    def refund(state):
        for order in list(queue):
            settle(order)

    return chain(refund)


@pytest.mark.parametrize("build", [drain_by_for_loop, drain_by_while_loop, drain_through_a_helper])
@pytest.mark.parametrize(("new_limit", "ending"), [(1, "done"), (1000, "unasked")])
async def test_a_rejected_item_does_not_take_the_call_of_an_earlier_one(chat, paid, build, new_limit, ending):
    outcome = await decide(
        chat, build([{"amount": 1}, {"amount": 900}], paid), "reject", new_limit, answers={}
    )
    assert (outcome.ending, paid) == (ending, [1])
