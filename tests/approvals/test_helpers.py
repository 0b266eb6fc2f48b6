import subprocess
import sys
from dataclasses import replace
from datetime import date
from decimal import Decimal

import pytest
from langchain_core.tools import tool
from pydantic import BaseModel, Field, SecretStr, field_validator

import sayso.approvals.pauses
from sayso.approvals import (
    Approval,
    HandBack,
    PlanStep,
    Speaker,
    approve,
    ask,
    checklist,
    choose,
    fill,
    hand_over,
    idempotent,
    progress,
    review_plan,
    send_file,
    speaking_as,
    tell,
)
from sayso.approvals.forms import FormErrors
from sayso.approvals.question import Decision
from tests.approvals.rig import APPROVE, REJECT, edit, node_run


class Payee(BaseModel):
    name: str
    fee: Decimal = Decimal("0.10")


class Transfer(BaseModel):
    amount: Decimal = Field(gt=0, le=5000)
    on: date
    payee: Payee

    @field_validator("on")
    @classmethod
    def _weekday(cls, day):
        if day.weekday() > 4:
            raise ValueError("banks are closed then")
        return day


TRANSFER = Transfer(amount=Decimal("900.10"), on=date(2027, 1, 4), payee=Payee(name="Ada"))


def test_approval_gives_back_the_values_and_who_decided():
    run = node_run(lambda: approve("pay", TRANSFER, description="Rent"))
    assert run.question.args == {
        "amount": "900.10",
        "on": "2027-01-04",
        "payee": {"name": "Ada", "fee": "0.10"},
    }
    assert (run.question.action, run.question.description) == ("pay", "Rent")
    assert run.decide(APPROVE).results == [Approval(True, dict(TRANSFER), by=("Dana",))]


def test_rejection_is_falsy_and_carries_the_reason():
    (result,) = node_run(lambda: approve("pay", {"n": 1})).decide(Decision("reject", note="Too much")).results
    assert not result
    assert result.reason == "Too much"


@pytest.mark.parametrize("schema", [None, Transfer, Transfer.model_json_schema()])
def test_edits_come_back_exact_and_typed(schema):
    run = node_run(lambda: approve("pay", dict(TRANSFER), schema=schema))
    typed = {"amount": "1,200.000000000000000001", "on": "5 Jan 2027", "payee › fee": "0.30"}
    (result,) = run.decide(edit(run.question, typed)).results
    assert result.edited
    assert result.args == {
        "amount": Decimal("1200.000000000000000001"),
        "on": date(2027, 1, 5),
        "payee": Payee(name="Ada", fee=Decimal("0.30")),
    }


def test_models_in_a_list_stay_models_through_an_edit():
    run = node_run(lambda: approve("pay", {"to": [Payee(name="A"), Payee(name="B")]}))
    typed = {"to: remove": "#1", "to › #3 › name (new)": "C", "to › #3 › fee (new)": "2"}
    (result,) = run.decide(edit(run.question, typed)).results
    assert result.args == {"to": [Payee(name="B"), Payee(name="C", fee=2)]}


def test_an_edit_leaves_aliased_and_secret_fields_intact():
    class Login(BaseModel):
        user_name: str = Field(alias="userName")
        password: SecretStr

    run = node_run(lambda: approve("login", {"userName": "ada", "password": "pw", "host": "a"}, schema=Login))
    assert run.question.args == {"user_name": "ada", "password": "**********", "host": "a"}
    (result,) = run.decide(edit(run.question, {"user_name": "bob"})).results
    assert result.args == {"user_name": "bob", "password": SecretStr("pw"), "host": "a"}


def test_a_decimals_bounds_hold_in_the_form():
    with pytest.raises(FormErrors, match="amount: Must be at most 5000"):
        edit(node_run(lambda: approve("pay", TRANSFER)).question, {"amount": "5000.01"})


def test_an_edit_that_only_a_validator_refuses_is_asked_again():
    run = node_run(lambda: approve("pay", TRANSFER))
    run.decide(edit(run.question, {"on": "2027-01-09"}))
    assert run.results == []
    assert "banks are closed" in run.question.description
    assert run.decide(edit(run.question, {"on": "2027-01-08"})).results[0].args["on"] == date(2027, 1, 8)


def test_a_payload_recomputed_differently_is_asked_again():
    amounts = iter([100, 900, 900])
    run = node_run(lambda: approve("pay", {"amount": next(amounts)})).decide(APPROVE)
    assert (run.results, run.question.args) == ([], {"amount": 900})
    assert run.decide(APPROVE).results[0].args == {"amount": 900}


def test_values_that_change_back_do_not_revive_a_replaced_consent():
    amounts = iter([100, 900, 100])
    run = node_run(lambda: approve("pay", {"amount": next(amounts)})).decide(APPROVE).decide(REJECT)
    assert [bool(result) for result in run.results] == [False]


def test_a_payload_that_never_settles_can_still_be_rejected():
    ticks = iter(range(9))
    run = node_run(lambda: approve("pay", {"at": next(ticks)})).decide(APPROVE).decide(REJECT)
    assert [bool(result) for result in run.results] == [False]


def test_an_answer_to_another_question_is_not_consent():
    other = node_run(lambda: approve("delete", {"amount": 5})).answer(APPROVE)
    run = node_run(lambda: approve("pay", {"amount": 5})).resume(other)
    assert run.results == []
    assert run.decide(APPROVE).results[0]


@pytest.mark.parametrize(
    "answer",
    [
        "no",
        "approved",
        1,
        None,
        {},
        [True],
        {"type": "approve"},
        {"sayso": "ok"},
        {"sayso": "filed"},
        {"sayso": "approve", "args": "all"},
    ],
)
def test_a_malformed_answer_is_asked_again_and_does_not_poison_the_node(answer):
    run = node_run(lambda: approve("pay", {"amount": 5})).resume(answer)
    assert run.results == []
    assert run.decide(APPROVE).results[0]


def test_under_a_bot_a_bare_true_is_not_consent():
    with speaking_as(Speaker("slack:U1")):
        run = node_run(lambda: approve("pay", {"amount": 5})).resume(True)
        assert run.results == []
        assert run.resume({"sayso": "approve"}).results[0]


@pytest.mark.parametrize(
    ("helper", "plain", "expected"),
    [
        (lambda: bool(approve("pay", {})), True, True),
        (lambda: bool(approve("pay", {})), False, False),
        (lambda: approve("pay", {"n": 1}).args, {"sayso": "approve", "args": {"n": 2}}, {"n": 2}),
        (lambda: ask("Name?"), "Ada", "Ada"),
        (lambda: ask("Name?"), False, None),
        (lambda: choose("Size?", ["S", "L"]), "L", "L"),
        (lambda: fill("Who?", Payee), {"name": "Ada"}, Payee(name="Ada")),
        (lambda: hand_over("Stuck"), "Staff: fixed", HandBack(True, "Staff: fixed")),
        (lambda: hand_over("Stuck"), False, HandBack(False)),
        (lambda: review_plan("Goal", [PlanStep("a", "A")]).note, "shorter", "shorter"),
    ],
)
def test_helpers_work_without_a_bot(helper, plain, expected):
    assert node_run(helper).resume(plain).results == [expected]


def test_several_questions_in_one_node_each_get_their_own_answer():
    run = node_run(lambda: (ask("Name?"), choose("Size?", ["S", "L"]), fill("Who?", Payee)))
    assert (run.question.kind, run.question.action) == ("text", "gate")
    run.decide(edit(run.question, {"Answer": " Ada "}))
    run.decide(Decision("approve", {"answer": "XL"}))
    assert run.question.options == ("S", "L")
    run.decide(edit(run.question, {"Answer": "l"}))
    run.decide(edit(run.question, {"name": "Bo"}))
    assert run.results == [("Ada", "L", Payee(name="Bo"))]


def test_a_reviewed_plan_holds_the_edited_steps():
    steps = [PlanStep("b", "Compare", ("a",)), PlanStep("a", "Search", ("z",))]
    run = node_run(lambda: review_plan("Buy", steps, done=[PlanStep("z", "Ask")]))
    (review,) = run.decide(edit(run.question, {"Steps": "1. Compare"})).results
    assert (review.verdict, review.steps) == ("approve", (replace(steps[0], needs=("z",)),))


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([], "at least one step"),
        ([PlanStep("a", "A"), PlanStep("a", "B")], "an id of its own"),
        ([PlanStep("a", "A", ("x",))], "needs 'x'"),
        ([PlanStep("a", "A", ("a",))], "wait for each other"),
    ],
)
def test_a_broken_plan_is_refused(steps, cause):
    with pytest.raises(ValueError, match=cause):
        review_plan("Goal", steps)


def test_reports_are_custom_stream_events():
    def report():
        progress("Looking")
        checklist({"a": "done"})
        tell("**Hi**")
        send_file("a.csv", "é")

    run = node_run(report)
    events = list(run.graph.stream({"started": True}, run.config, stream_mode="custom"))
    assert all(event.pop("task").startswith("gate:") for event in events)
    assert events == [
        {"sayso": "progress", "text": "Looking"},
        {"sayso": "checklist", "statuses": {"a": "done"}},
        {"sayso": "tell", "markdown": "**Hi**"},
        {"sayso": "file", "name": "a.csv", "media_type": "text/csv", "base64": "w6k="},
    ]


def test_a_message_outside_a_graph_is_logged_as_lost(caplog):
    tell("Hi")
    assert "nobody receives it" in caplog.text


def test_marks_go_on_tools_and_say_so_when_misplaced():
    @idempotent
    @sayso.approvals.pauses
    @tool
    def pay() -> None:
        """Pay."""

    assert pay.metadata == {"sayso_idempotent": True, "sayso_pauses": True}
    with pytest.raises(TypeError, match="above @tool"):
        idempotent(lambda: None)


def test_importing_the_package_loads_no_heavy_library():
    heavy = {"langgraph", "cel", "jsonschema", "pydantic"}
    code = f"import sys, sayso.approvals; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
