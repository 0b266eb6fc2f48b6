"""A resumed task acts on the values that were decided, and repeats nothing unasked."""

import asyncio
import itertools
import time
import uuid
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.errors import NodeInterrupt
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt
from pydantic import SecretStr

from sayso.approvals import BackgroundAction, approve
from sayso.bots.hosting.contract import Abandon, Continue
from sayso.bots.hosting.replay.payload_changes import ClockChange, find_changed_keys
from tests.hosting import graphs
from tests.hosting.graphs import chain, react
from tests.hosting.harness import Model, calls, obey, refunds


def pay_by_interrupt(invoice, paid):
    def pay(state):
        amount = invoice["amount"]
        paid.append(amount if interrupt({"amount": amount}) else "cancelled")

    return chain(pay)


def pay_by_string(invoice, paid):
    def pay(state):
        amount = invoice["amount"]
        paid.append(amount if interrupt(f"Pay {amount}?") else "cancelled")

    return chain(pay)


def pay_by_schema(invoice, paid):
    def pay(state):
        amount = invoice["amount"]
        paid.append(amount if interrupt({"amount": amount}, response_schema=bool) else "cancelled")

    return chain(pay)


def pay_by_helper(invoice, paid):
    def pay(state):
        amount = invoice["amount"]
        paid.append(amount if approve("pay", {"amount": amount}) else "cancelled")

    return chain(pay)


def pay_by_inbox(invoice, paid):
    def pay(state):
        amount, config = invoice["amount"], {"allow_accept": True, "allow_ignore": True}
        request = {"action_request": {"action": "pay", "args": {"amount": amount}}, "config": config}
        paid.append(amount if interrupt([request])[0]["type"] == "accept" else "cancelled")

    return chain(pay)


def pay_with_secret(invoice, paid):
    def pay(state):
        amount = invoice["amount"]
        paid.append(amount if interrupt({"code": SecretStr(str(amount))}) else "cancelled")

    return chain(pay)


def pay_with_secret_by_helper(invoice, paid):
    def pay(state):
        amount = invoice["amount"]
        paid.append(amount if approve("pay", {"code": SecretStr(str(amount))}) else "cancelled")

    return chain(pay)


KINDS = [
    pay_by_interrupt,
    pay_by_string,
    pay_by_schema,
    pay_by_helper,
    pay_by_inbox,
    pay_with_secret,
    pay_with_secret_by_helper,
]


@pytest.mark.parametrize("build", KINDS)
async def test_a_changed_payload_needs_a_new_decision(chat, paid, build):
    invoice = {"amount": 40}
    await chat.host(build(invoice, paid))
    (first,) = (await chat.say("go")).pauses
    invoice["amount"] = 900
    outcome = await chat.answer("approve")
    assert (outcome.ending, outcome.unknown, [pause.replaces for pause in outcome.pauses], paid) == (
        "changed",
        (),
        [first.id],
        [],
    )
    assert ((await chat.answer("approve")).ending, paid) == ("done", [900])


@pytest.mark.parametrize("build", KINDS)
async def test_a_rejection_stands_although_the_payload_changed(chat, paid, build):
    invoice = {"amount": 40}
    await chat.host(build(invoice, paid))
    await chat.say("go")
    invoice["amount"] = 900
    assert ((await chat.answer("reject")).ending, paid) == ("done", ["cancelled"])


@pytest.mark.parametrize(("amount", "ending", "payments"), [(40, "done", [40]), (900, "unasked", [])])
async def test_a_task_that_no_longer_asks_runs_only_with_the_approved_values(
    chat, paid, amount, ending, payments
):
    invoice = {"amount": 40, "needs_review": True}

    def pay(state):
        amount = invoice["amount"]
        if not invoice["needs_review"] or interrupt({"amount": amount}):
            paid.append(amount)

    await chat.host(chain(pay))
    await chat.say("go")
    invoice.update(amount=amount, needs_review=False)
    assert ((await chat.answer("approve")).ending, paid) == (ending, payments)


async def test_a_typed_answer_is_not_applied_to_other_values(chat, paid):
    amounts = itertools.count(40)
    await chat.host(
        chain(("pay", lambda state: paid.append(interrupt({"question": "Code?", "amount": next(amounts)}))))
    )
    await chat.say("go")
    assert ((await chat.answer({"answer": "CC1"})).ending, paid) == ("changed", [])


async def test_a_changed_description_from_the_middleware_needs_a_new_decision(chat, paid):
    account = {"balance": 40}
    rule = {
        "allowed_decisions": ["approve"],
        "description": lambda *_: f"The balance is {account['balance']}.",
    }
    await chat.host(graphs.gated(paid.append, rule=rule))
    await chat.say(refunds(5))
    account["balance"] = 0
    assert ((await chat.answer("approve")).ending, paid) == ("changed", [])
    assert ((await chat.answer("approve")).ending, paid) == ("done", [5])


async def test_a_default_that_a_deploy_changed_needs_a_new_decision(chat, paid):
    def build(default):
        def refund(amount: int = default) -> str:
            """Refund."""
            paid.append(amount)
            return "paid"

        return create_agent(Model(), [refund], middleware=[HumanInTheLoopMiddleware({"refund": True})])

    await chat.host(build(5))
    await chat.say(calls(("refund", {})))
    await chat.host(build(900))
    assert ((await chat.answer("approve")).ending, paid) == ("changed", [])
    assert chat.questions(chat.last.pauses[0])[0].args == {"amount": 900}


@pytest.mark.parametrize(
    "ask", [lambda values: interrupt(values) is True, lambda values: approve("pay", values)]
)
async def test_values_that_follow_the_clock_or_are_volatile_do_not_count(chat, paid, ask):
    def pay(state):
        now = datetime.now(UTC)
        times = {"at": now, "until": f"by {now + timedelta(days=1)}", "ms": time.time() * 1000}
        if ask({**times, "meta": {"trace_id": uuid.uuid4().hex}}):
            paid.append(5)

    await chat.host(chain(pay), interrupts={"pay": {"volatile": ["trace_id"]}})
    await chat.say("go")
    assert ((await chat.answer("approve")).ending, paid) == ("done", [5])


NOON = datetime(2027, 1, 7, 12, tzinfo=UTC).timestamp()
THREE_DAYS_LATER = ClockChange((NOON, NOON + 2), (NOON + 3 * 86400 + 90, NOON + 3 * 86400 + 91))


@pytest.mark.parametrize(
    ("old", "new", "is_change"),
    [
        ("2027-01-07T12:00:01", "2027-01-10T12:01:30", False),
        ("Asked at 13:00 today", "Asked at 13:01 today", False),
        (str(date(2027, 2, 6)), str(date(2027, 2, 9)), False),
        (NOON + 1, NOON + 3 * 86400 + 90.5, False),
        ("2027-01-07", "2027-01-11", True),
        ("2027-01-07T12:00:01", "2027-01-10T15:00:00", True),
        ("Pay 40 at 13:00", "Pay 900 at 13:01", True),
        (40, 40 + 3 * 86400 + 90, True),
        (1, True, True),
        (float("nan"), float("nan"), False),
        ("report_20270107_120001.csv", "report_20270110_120130.csv", False),
        (f"req-{NOON:.0f}", f"req-{NOON + 3 * 86400 + 90:.0f}", False),
    ],
)
def test_only_a_value_that_moved_as_far_as_the_clock_follows_it(old, new, is_change):
    assert find_changed_keys({"key": old}, {"key": new}, (), [THREE_DAYS_LATER]) == ["key"] * is_change


async def test_a_payload_that_always_changes_ends_with_its_key_named(chat, paid):
    await chat.host(chain(("pay", lambda state: paid.append(bool(interrupt({"nonce": uuid.uuid4().hex}))))))
    await chat.say("go")
    assert [(await chat.answer("approve")).ending for _ in range(3)] == ["changed", "changed", "failed"]
    assert (chat.last.pauses, paid) == ((), [])
    assert 'volatile = ["nonce"]' in str(chat.last.error)


async def test_a_typed_question_that_is_worded_anew_takes_its_answer(chat, paid):
    await chat.host(chain(("ask", lambda state: paid.append(interrupt(f"Name? {uuid.uuid4()}")))))
    await chat.say("go")
    assert ((await chat.answer({"answer": "Dana"})).ending, paid) == ("done", ["Dana"])


def build_counting_model():
    numbers = itertools.count(1)
    return Model(reply=lambda messages: f"{messages[-1].text} {next(numbers)}"), numbers


async def draft_by_invoke(model):
    return model.invoke(f"At {uuid.uuid4()}").text[-1]


async def draft_by_ainvoke(model):
    return (await (model | RunnableLambda(lambda message: message.text)).ainvoke("Draft"))[-1]


async def draft_by_stream(model):
    return "".join(chunk.text for chunk in model.stream("Draft"))[-1]


async def draft_by_astream(model):
    return "".join([chunk.text async for chunk in model.astream("Draft")])[-1]


@pytest.mark.parametrize(
    "write",
    [
        draft_by_invoke,
        draft_by_ainvoke,
        draft_by_stream,
        draft_by_astream,
    ],
)
async def test_a_model_call_ahead_of_the_question_is_answered_from_record(chat, paid, write):
    model, _ = build_counting_model()

    async def send(state):
        draft = await write(model)
        if interrupt({"draft": draft}):
            paid.extend([draft, await write(model)])

    await chat.host(chain(send))
    await chat.say("go")
    await chat.host(chain(send))
    outcome = await chat.answer("approve")
    assert (outcome.ending, paid, outcome.tokens) == ("done", ["1", "2"], 7)


async def test_parallel_model_calls_each_get_their_own_record(chat, paid):
    model, numbers = build_counting_model()
    orders = [("a", "b"), ("b", "a")]

    async def send(state):
        drafts = sorted(each.text for each in await asyncio.gather(*map(model.ainvoke, orders.pop())))
        paid.append(bool(interrupt({"drafts": drafts})))

    await chat.host(chain(send))
    await chat.say("go")
    assert ((await chat.answer("approve")).ending, paid, next(numbers)) == ("done", [True], 3)


async def test_a_model_call_never_gets_the_record_of_another_call(chat, paid):
    model, cache = Model(reply=lambda messages: messages[-1].text.split()[0]), {}

    def send(state):
        if not cache:
            cache["summary"] = model.invoke("summary").text
        draft = model.invoke(f"draft {uuid.uuid4()}").text
        if interrupt("Send it?"):
            paid.append(draft)

    await chat.host(chain(send))
    await chat.say("go")
    await chat.answer("approve")
    assert paid == ["draft"]


async def test_the_model_call_of_a_caller_is_answered_from_record(chat, paid):
    model, _ = build_counting_model()
    review = task(lambda draft: interrupt({"draft": draft}) is True, name="review")

    @entrypoint()
    def main(text: str):
        draft = model.invoke("Draft").text
        return draft if review(draft).result() else ""

    await chat.host(main)
    await chat.say("go")
    await chat.answer("approve")
    assert chat.heard == ["Draft 1"]


async def test_each_round_of_a_review_loop_costs_one_model_call(chat, paid):
    model, numbers = build_counting_model()

    def write(state):
        while not interrupt({"draft": (draft := model.invoke("Draft").text)}):
            pass
        paid.append(draft)

    await chat.host(chain(write))
    await chat.say("go")
    for verdict in ("reject", "reject", "approve"):
        await chat.answer(verdict)
    assert (paid, next(numbers)) == (["Draft 3"], 4)


def loop_in_node(paid):
    def pay(state):
        for order in "abc":
            if interrupt({"order": order}):
                paid.append(order)

    return chain(pay)


def loop_with_assignment(paid):
    def pay(state):
        for order in "abc":
            if approve("pay", {"order": order}):
                paid[len(paid) :] = order

    return chain(pay)


def loop_around_tasks(paid):
    review = task(lambda order: interrupt({"order": order}) is True, name="review")

    @entrypoint()
    def main(text: str):
        for order in "abc":
            if review(order).result():
                RunnableLambda(lambda order: paid.append(order)).invoke(order)

    return main


def loop_with_tool(paid):
    wire = tool("wire", description="Pay.")(lambda order: paid.append(order))

    def pay(state):
        for order in "abc":
            if interrupt({"order": order}):
                wire.invoke({"order": order})

    return chain(pay)


def loop_with_background_action(paid):
    action = BackgroundAction("pay", lambda order: paid.append(order))

    async def pay(state):
        for order in "abc":
            await action.request({"order": order})

    return chain(pay)


def loop_through_an_alias(paid):
    accounts = {"shop": paid}

    def pay(state):
        account = accounts["shop"]
        for order in "abc":
            if interrupt({"order": order}):
                account.append(order)

    return chain(pay)


def loop_through_a_runnable(paid):
    send = RunnableLambda(paid.append)

    def pay(state):
        for order in "abc":
            if interrupt({"order": order}):
                send.invoke(order)

    return chain(pay)


def loop_through_a_subgraph_without_checkpoints(paid):
    send = chain(("send", lambda state: paid.append(state["messages"][-1].text)), checkpointer=False)

    def pay(state):
        for order in "abc":
            if interrupt({"order": order}):
                send.invoke({"messages": [order]})

    return chain(pay)


def action_ahead_of_the_next_question(paid):
    def pay(state):
        paid.append("a")
        if interrupt({"order": "b"}):
            paid.append("b")

    return chain(("review", lambda state: interrupt({"order": "a"}) and {}), pay)


LOOPS = [
    loop_in_node,
    loop_with_assignment,
    loop_around_tasks,
    loop_with_tool,
    loop_through_a_subgraph_without_checkpoints,
    loop_through_an_alias,
    loop_through_a_runnable,
    loop_with_background_action,
    action_ahead_of_the_next_question,
]


@pytest.mark.parametrize("build", LOOPS)
@pytest.mark.parametrize("verdict", ["approve", "reject"])
async def test_an_action_between_two_questions_is_repeated_only_when_allowed(
    chat, paid, build, verdict, caplog
):
    await chat.host(build(paid))
    await chat.say("go")
    await chat.answer("approve")
    assert "@task" in caplog.text
    outcome = await chat.answer(verdict)
    assert (outcome.ending, outcome.would_repeat, paid) == ("unknown", True, ["a"])
    assert [args for _, args in outcome.unknown] == [{"order": "a"}]
    assert ((await chat.turn(Continue())).ending, paid) == ("unknown", ["a"])
    await chat.turn(Continue(), rerun_allowed=True)
    assert paid == ["a", "a", *"b" * (verdict == "approve")]


async def test_stopping_tells_the_agent_what_was_carried_out(chat, paid):
    await chat.host(loop_in_node(paid))
    await chat.say("go")
    await chat.answer("approve")
    await chat.answer("approve")
    await chat.turn(Abandon("Stopped."))
    assert paid == ["a"]
    assert "pay was approved and has been carried out" in str(await chat.history())


def describe_order(order, count):
    lines = [f"Order {order.upper()}", str(count)]
    lines.append(datetime.now().strftime("%Y"))
    return ", ".join(lines)


def collecting_first(paid):
    def pay(state):
        approved, answers = [], {}
        for order in "abc":
            answers[order] = interrupt({"order": describe_order(order, len(approved))}) == "yes"
            approved += [order] if answers[order] else []
            state["count"] = len(approved)
        paid.extend(approved)

    return chain(pay)


def paying_in_tasks(paid):
    send_payment = task(lambda order: paid.append(order), name="send_payment")

    def pay(state):
        for order in "abc":
            if interrupt({"order": order}):
                send_payment(order).result()

    return chain(pay)


def one_node_for_each_question(paid):
    def review(state):
        order = "abc"[len(paid)]
        Path().exists()
        interrupt({"order": order})

    builder = StateGraph(MessagesState).add_node(review).add_edge(START, "review").add_edge("review", "pay")
    builder.add_node("pay", lambda state: paid.append("abc"[len(paid)]))
    return builder.add_conditional_edges("pay", lambda state: "review" if len(paid) < 3 else "__end__")


@pytest.mark.parametrize("build", [collecting_first, paying_in_tasks, one_node_for_each_question])
async def test_consecutive_questions_need_no_further_permission(chat, paid, build):
    await chat.host(build(paid))
    await chat.say("go")
    assert [(await chat.answer("approve")).ending for _ in range(3)] == ["paused", "paused", "done"]
    assert paid == ["a", "b", "c"]


async def test_an_idempotent_action_is_repeated_without_asking(chat, paid):
    await chat.host(loop_in_node(paid), idempotent=["pay"])
    await chat.say("go")
    assert [(await chat.answer("approve")).ending for _ in range(3)] == ["paused", "paused", "done"]


def review(state):
    interrupt({"action": "pay", "amount": 5})


def build_failing_payment(paid):
    def send_payment(state):
        paid.append(5)
        raise TimeoutError

    return send_payment


def call_model(state):
    return {"messages": [Model().invoke(state["messages"])]}


def load_details(state):
    return {}


def distant_node(paid):
    return chain(review, load_details, ("format", load_details), build_failing_payment(paid))


def after_a_breakpoint(paid):
    return chain(
        load_details, ("format", load_details), build_failing_payment(paid), interrupt_before=["load_details"]
    )


def after_a_subgraph(paid):
    return chain(
        ("inner", chain(review, load_details)), ("format", load_details), build_failing_payment(paid)
    )


def in_the_caller(paid):
    inner = chain(("review", lambda state: interrupt({}) and {}), load_details, ("format", load_details))
    return chain(("outer", lambda state: build_failing_payment(paid)(inner.invoke(state))))


def beside_a_model_call(paid):
    builder = StateGraph(MessagesState).add_sequence(
        [review, load_details, ("format", load_details), build_failing_payment(paid)]
    )
    return builder.add_node(call_model).add_edge(START, "review").add_edge("load_details", "call_model")


def ahead_of_a_model_call(paid):
    def send_payment(state):
        paid.append(5)
        Model(reply=lambda messages: 1 / 0).invoke("Confirm")

    return chain(review, load_details, send_payment)


@pytest.mark.parametrize(
    "build",
    [
        distant_node,
        after_a_breakpoint,
        after_a_subgraph,
        in_the_caller,
        beside_a_model_call,
        ahead_of_a_model_call,
    ],
)
async def test_retry_does_not_repeat_a_step_in_the_scope_of_an_approval(chat, paid, build):
    await chat.host(build(paid))
    await chat.say("go")
    outcome = await chat.answer("approve")
    assert (outcome.ending, len(outcome.unknown)) == ("failed", 1)
    assert ((await chat.turn(Continue())).ending, paid) == ("unknown", [5])


async def test_the_scope_of_an_approval_ends_at_a_model_call(chat, paid):
    await chat.host(chain(review, load_details, call_model, build_failing_payment(paid)))
    await chat.say("go")
    assert ((await chat.answer("approve")).unknown, paid) == ((), [5])


@pytest.mark.parametrize("is_crash", [False, True])
async def test_a_model_call_that_fails_after_an_approved_tool_is_simply_retried(chat, paid, is_crash):
    failures = [TimeoutError()]

    def reply(messages):
        if paid and failures:
            chat.die() if is_crash else None
            raise failures.pop()
        return obey(messages)

    await chat.host(react([graphs.asking_refund(paid.append)], Model(reply=reply)))
    await chat.say(refunds(5))
    assert (await chat.answer("approve")).unknown == ()
    await chat.turn(Continue())
    assert (paid, chat.heard) == ([5], ["Results: paid 5"])


@pytest.mark.parametrize("is_nested", [False, True])
async def test_a_finished_error_handler_is_not_run_again(chat, paid, is_nested):
    def reserve(state):
        raise LookupError

    builder = StateGraph(MessagesState).add_node(reserve, error_handler=lambda state: paid.append("released"))
    graph = builder.add_node(review).add_edge(START, "reserve").add_edge(START, "review").compile()
    await chat.host(chain(("inner", graph)) if is_nested else graph)
    await chat.say("go")
    assert ((await chat.answer("approve")).ending, paid) == ("done", ["released"])


@pytest.mark.parametrize("is_nested", [False, True])
async def test_a_node_without_writes_is_not_run_again_when_its_edge_is_retried(chat, paid, is_nested):
    failures = [TimeoutError()]

    def select_route(state):
        if failures:
            raise failures.pop()
        return "report"

    builder = StateGraph(MessagesState).add_node("send", lambda state: paid.append(5)).add_edge(START, "send")
    builder.add_node("report", lambda state: {"messages": [AIMessage("Sent.")]})
    graph = builder.add_conditional_edges("send", select_route, ["report"]).compile()
    await chat.host(chain(("inner", graph)) if is_nested else graph)
    assert (await chat.say("go")).ending == "failed"
    assert ((await chat.turn(Continue())).ending, paid, chat.heard) == ("done", [5], ["Sent."])


@pytest.mark.filterwarnings("ignore:NodeInterrupt is deprecated")
async def test_a_node_interrupt_is_a_notice_that_waits_for_nothing(chat):
    def check_length(state):
        if len(state["messages"][-1].text) > 5:
            raise NodeInterrupt("Too long.")
        return {"messages": [AIMessage("Accepted.")]}

    await chat.host(chain(check_length))
    for text in ("A long one", "Another long one", "Short"):
        assert (await chat.say(text)).pauses == ()
    assert chat.heard == ["Too long.", "Too long.", "Accepted."]


async def test_the_agent_gets_the_result_of_a_call_whose_node_then_failed(chat, paid):
    refund = graphs.plain_refund(lambda amount: paid.append(6 // (amount - 2)))

    def run_tools(state):
        return {"messages": [refund.invoke(call["args"]) for call in state["messages"][-1].tool_calls]}

    await chat.host(chain(call_model, run_tools))
    await chat.say(refunds(1, 2))
    await chat.say("next")
    history = await chat.history()
    assert history[2] == "paid 1"
    assert "did not finish" not in history[3]
