from datetime import date
from enum import Enum
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langgraph.types import interrupt
from pydantic import BaseModel, ValidationError

from sayso.approvals.answer_settings import AnswerSettings, apply_overrides
from sayso.approvals.decision_words import starts_with_refusal
from sayso.approvals.display import facts_of
from sayso.approvals.forms import fields_of
from sayso.approvals.pauses import (
    ABANDON,
    TooLarge,
    answer_to,
    check_size,
    edit_notice,
    questions_of,
)
from sayso.approvals.question import Decision, Pause, Question, ResumeValues
from tests.approvals.rig import APPROVE, REJECT, edit, node_run

REFUND = {"type": "approval", "amount": 900, "order": "A1"}


def typed(schema, payload="Refund?"):
    return node_run(lambda: interrupt(payload, response_schema=schema))


def build_bare_pause(payload, **settings):
    values = apply_overrides(None, {"[agent.answers]": AnswerSettings(**settings)})
    return Pause("1", "gate", payload, resume_values=values)


@pytest.mark.parametrize(
    ("payload", "action", "args"),
    [
        (REFUND, "gate", REFUND),
        ({"action": "pay"}, "pay", {"action": "pay"}),
        ([], "gate", {"value": []}),
        (None, "gate", {}),
        ("Sure?", "gate", {}),
    ],
)
def test_a_configured_approve_value_makes_any_payload_an_approval(payload, action, args):
    pause = build_bare_pause(payload, approve="go")
    (question,) = questions_of(pause)
    assert (question.kind, question.action, question.args, question.can_edit) == (
        "approval",
        action,
        args,
        False,
    )
    assert (answer_to(pause, [APPROVE]), answer_to(pause, [REJECT])) == ("go", ABANDON)


def test_bare_answers_follow_their_templates():
    pause = build_bare_pause(
        REFUND,
        approve=True,
        reject={"no": "Because {reason}"},
        edit={"amount": "{args.amount}"},
        revise=["{text}"],
    )
    (question,) = questions_of(pause)
    assert [field.label for field in fields_of(question, REFUND)] == ["amount"]
    assert answer_to(pause, [APPROVE]) is True
    assert answer_to(pause, [edit(question, {"amount": "40"})]) == {"amount": 40}
    assert answer_to(pause, [Decision("reject", note="{args} {text}")]) == {"no": "Because {args} {text}"}
    assert answer_to(pause, [Decision("revise", note="Less")]) == ["Less"]
    assert answer_to(build_bare_pause(REFUND, approve=True, reject=False), [REJECT]) is False


def test_a_bare_edit_cannot_switch_the_action():
    args = {"action": "pay", "amount": 1}
    (question,) = questions_of(build_bare_pause(args, approve=True, edit="{args}"))
    assert [field.label for field in fields_of(question, args)] == ["amount"]


@pytest.mark.parametrize(
    "values", [{"reject": "ok", "approve": "ok"}, {"edit": "edited"}, {"revise": "again"}]
)
def test_bare_answers_that_would_mislead_the_node_are_refused(values):
    with pytest.raises(ValidationError, match=next(iter(values))):
        AnswerSettings(**values)


INFERRED = ResumeValues("approval", approve="yes", reject="no")


@pytest.mark.parametrize(
    ("named", "fallback", "expected"),
    [
        ({}, {}, ("approval", "yes", "no", "code")),
        ({"volatile": ["id"]}, {"approve": 1}, ("approval", 1, None, "fallback")),
        ({"approve": 2}, {"approve": 1, "reject": 0}, ("approval", 2, 0, "named and fallback")),
        ({"reply": "{text}"}, {"approve": 1, "reject": 0}, ("text", None, None, "named")),
        ({}, {"reject": "never"}, ("approval", "yes", "never", "fallback and code")),
        ({}, {"reject": "yes"}, ("approval", "yes", None, "fallback and code")),
    ],
)
def test_the_most_specific_table_chooses_the_card(named, fallback, expected):
    values = apply_overrides(
        INFERRED, {"named": AnswerSettings(**named), "fallback": AnswerSettings(**fallback)}
    )
    assert (values.card, values.approve, values.reject, values.source) == expected


@pytest.mark.parametrize(
    "answer",
    [
        "no",
        "No.",
        " NO, not ok",
        "*no*",
        "Nope!",
        "noooo",
        "I don't approve",
        "rejecting this",
        "don’t",
        "Please do not",
        "ｎｏ",
        "不要",
        "👎",
        "not yet",
    ],
)
def test_a_refusal_is_recognized_as_people_type_it(answer):
    assert starts_with_refusal(answer)


@pytest.mark.parametrize("answer", ["November", "Norway", "nothing to add, go", "yes", "Yes, no changes", ""])
def test_other_answers_are_not_refusals(answer):
    assert not starts_with_refusal(answer)


class Verdict(Enum):
    DENY = "DENIED"
    GRANT = "APPROVED"


class Review(BaseModel):
    is_approved: bool = True
    comment: str


class Veto(BaseModel):
    cancel: bool


class Accept(BaseModel):
    type: Literal["accept"]


class Amend(BaseModel):
    type: Literal["edit"]
    amount: int


class Decline(BaseModel):
    type: Literal["decline"]
    reason: str | None = None


@pytest.mark.parametrize(
    ("schema", "yes", "no"),
    [
        (bool, True, False),
        (Literal["reject", "approve", "later"], "approve", "reject"),
        (Verdict, Verdict.GRANT, Verdict.DENY),
        (Review, Review(comment=""), Review(is_approved=False, comment="Why")),
        (Veto, Veto(cancel=False), Veto(cancel=True)),
        (Accept | Amend | Decline, Accept(type="accept"), Decline(type="decline", reason="Why")),
        (
            {"type": "object", "properties": {"approve": {"type": "boolean"}}},
            {"approve": True},
            {"approve": False},
        ),
    ],
)
def test_a_yes_or_no_schema_is_an_approval(schema, yes, no):
    run = typed(schema, REFUND)
    assert (run.question.kind, run.question.args, run.question.can_approve) == ("approval", REFUND, True)
    assert run.decide(APPROVE).results == [yes]
    assert typed(schema, REFUND).decide(Decision("reject", note="Why")).results == [no]


def test_an_approvals_further_fields_are_its_edit_form():
    class Partial(BaseModel):
        approved: bool
        amount: int
        notify: bool = True

    run = typed(Partial, REFUND)
    assert [field.label for field in fields_of(run.question, run.question.args)] == ["amount", "notify"]
    assert run.decide(edit(run.question, {"amount": "40"})).results == [Partial(approved=True, amount=40)]
    lacking = typed(Partial)
    assert not lacking.question.can_approve
    assert lacking.answer(REJECT) is ABANDON
    union = typed(Accept | Amend | Decline, REFUND)
    assert union.decide(edit(union.question, {"amount": "40"})).results == [Amend(type="edit", amount=40)]


def test_a_schema_with_no_way_to_say_no_is_abandoned():
    assert typed(Literal["approve", "escalate"]).answer(REJECT) is ABANDON


def test_a_boolean_that_is_no_verdict_stays_a_form_field():
    class Options(BaseModel):
        dry_run: bool

    run = typed(Options, {"question": "How?", "files": 3})
    assert (run.question.kind, run.question.description, run.question.args) == ("form", "How?", {"files": 3})
    assert run.answer(REJECT) is ABANDON
    assert run.decide(edit(run.question, {"dry_run": "Yes"})).results == [Options(dry_run=True)]


@pytest.mark.parametrize(
    ("schema", "kind", "answer", "expected"),
    [
        (Literal[1, 2], "choice", {"Answer": "2"}, 2),
        (str, "text", {"Answer": "Hi"}, "Hi"),
        (int, "form", {"answer": "1,200"}, 1200),
        (date, "form", {"answer": "25/12/2027"}, date(2027, 12, 25)),
        (list[Veto], "form", {"answer › #1 › cancel (new)": "no"}, [Veto(cancel=False)]),
        (dict[str, int], "form", {"answer: add": "a: 1\nb = 2"}, {"a": 1, "b": 2}),
    ],
)
def test_other_schemas_are_questions_with_typed_answers(schema, kind, answer, expected):
    run = typed(schema)
    assert run.question.kind == kind
    assert run.decide(edit(run.question, answer)).results == [expected]


def test_a_breakpoint_gives_only_the_chosen_keys_that_changed():
    schema = {"properties": {"amount": {"type": "integer"}, "memo": {"type": "string"}}}
    pause = Pause("1", "pay", {"amount": 9, "memo": "x", "to": "Ada"}, schema, "before")
    (question,) = questions_of(pause)
    assert [field.label for field in fields_of(question, question.args)] == ["amount", "memo"]
    assert answer_to(pause, [APPROVE]) == {}
    assert answer_to(pause, [edit(question, {"amount": "4"})]) == {"amount": 4}
    assert answer_to(pause, [REJECT]) is ABANDON


def test_the_edit_notice_gives_the_values_that_ran():
    question = Question("approval", "pay", {"amount": 9})
    assert '{"amount": 4}' in edit_notice(question, Decision("approve", {"amount": 4}, True))
    assert edit_notice(question, APPROVE) == ""


def test_payloads_past_a_limit_are_refused_by_name():
    check_size(Pause("1", "gate", {"a": [1]}), 100, 2)
    with pytest.raises(TooLarge, match="limit is 100"):
        check_size(Pause("1", "gate", "字" * 40), 100, 2)
    deep = []
    for _level in range(5000):
        deep = [deep]
    with pytest.raises(TooLarge, match="more than 32 levels"):
        check_size(Pause("1", "gate", deep), 10**6, 32)


WORDS = st.sampled_from(
    [
        "type",
        "tool_approval",
        "mcp_elicitation",
        "action",
        "action_requests",
        "review_configs",
        "action_request",
        "config",
        "args",
        "name",
        "requests",
        "tool_name",
        "key",
        "sayso",
    ]
)
PAYLOADS = st.recursive(
    WORDS | st.none() | st.integers(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, database=None)
@given(PAYLOADS)
def test_a_payload_that_merely_resembles_a_format_still_gets_a_card_and_is_never_resumed_by_reject(payload):
    pause = build_bare_pause(payload, approve=True)
    (question,) = questions_of(pause)
    assert len(facts_of(question, question.args)) >= len(question.args)
    assert answer_to(pause, [REJECT]) is ABANDON
