from dataclasses import replace
from datetime import date
from decimal import Decimal

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint
from pydantic import BaseModel, SecretStr

from sayso.approvals import BackgroundAction, idempotency_key
from sayso.approvals.background import actions_of, drop_action, run_action
from sayso.approvals.forms import FormErrors
from sayso.approvals.question import Decision
from tests.approvals.rig import APPROVE, Run, edit, node_run, submit

ARGS = {"amount": Decimal("900.10"), "on": date(2027, 1, 4)}


class Payment(BaseModel):
    amount: Decimal
    on: date


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr("sayso.approvals.background._actions", {})


@pytest.fixture
def paid():
    return []


@pytest.fixture(params=[None, Payment])
def action(paid, request):
    async def pay(amount, on):
        paid.append((amount, on, idempotency_key()))
        return {"paid": amount}

    return BackgroundAction("pay", pay, schema=request.param)


async def test_approved_in_the_turn_it_runs_at_once_with_the_edit(action, paid):
    @entrypoint(InMemorySaver())
    async def graph(_):
        outcome = await action.request(ARGS)
        return [outcome.status, outcome.edited, outcome.result]

    run = await Run(graph).asend(1)
    key = run.question.background["key"]
    await run.asend(run.command(edit(run.question, {"amount": "400.20"})))
    assert run.state == ["done", True, {"paid": Decimal("400.20")}]
    assert paid == [(Decimal("400.20"), date(2027, 1, 4), key)]


def test_rejected_it_does_not_run(action, paid):
    (outcome,) = node_run(lambda: action.request_sync(ARGS)).decide(Decision("reject", note="No")).results
    assert (outcome.status, outcome.reason, paid) == ("rejected", "No", [])


async def test_filed_it_runs_later_with_types_and_the_saved_key(action, paid):
    run = node_run(lambda: action.request_sync(ARGS))
    question = run.question
    assert (run.decide(Decision("filed")).results[0].status, paid) == ("filed", [])
    assert await run_action("any", question, submit(question, {"amount": "0.30"})) == '{"paid":"0.30"}'
    assert paid == [(Decimal("0.30"), date(2027, 1, 4), question.background["key"])]


def test_two_requests_from_one_node_have_different_keys(action, paid):
    run = node_run(lambda: [action.request_sync({**ARGS, "amount": Decimal(n)}) for n in (1, 2)])
    run.decide(APPROVE).decide(APPROVE)
    assert len({key for _amount, _on, key in paid}) == 2


async def test_a_request_can_bring_its_own_key_and_limits_and_hears_when_it_is_dropped():
    dropped = []
    action = BackgroundAction(
        "pay", print, on_rejected=lambda amount: dropped.append((amount, idempotency_key()))
    )
    limits = {"properties": {"amount": {"type": "number", "maximum": 10}}}
    question = node_run(lambda: action.request_sync({"amount": 5}, key="k", schema=limits)).question
    with pytest.raises(FormErrors, match="at most 10"):
        submit(question, {"amount": "11"})
    await drop_action("any", question)
    assert dropped == [(5, "k")]


async def test_each_agent_finds_its_own_action_before_an_unscoped_one():
    shared = BackgroundAction("pay", lambda: "shared")
    with actions_of("shop"):
        BackgroundAction("pay", lambda: "shop")
    question = node_run(lambda: shared.request_sync({})).question
    assert [await run_action(agent, question, {}) for agent in ("shop", "bank")] == ["shop", "shared"]
    with pytest.raises(LookupError, match="no background action 'gone'"):
        await run_action("shop", replace(question, action="gone"), {})


def test_an_argument_that_the_card_cannot_hold_is_refused_before_anyone_is_asked():
    action = BackgroundAction("login", print)
    with pytest.raises(ValueError, match="'password' of 'login' would not survive"):
        node_run(lambda: action.request_sync({"password": SecretStr("pw")}))
