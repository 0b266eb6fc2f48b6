import random

import pytest

from sayso.approvals.forms import FormErrors, apply_form, fields_of
from sayso.approvals.plans import PlanStep, check_plan, plan_args, steps_in
from sayso.approvals.question import Question

PLAN = Question("plan", "plan", can_edit=True)
STEPS = (
    PlanStep("f", "Find flights"),
    PlanStep("h", "Find hotels"),
    PlanStep("c", "Compare the prices", ("f", "h")),
    PlanStep("b", "Book the trip", ("c",)),
)


def edited(text, steps=STEPS, done=()):
    return steps_in(apply_form(PLAN, plan_args("Trip", steps, done=done), {"steps": text}))


def needs(text):
    return {step.id: set(step.needs) for step in edited(text)}


def test_the_form_is_the_numbered_list():
    (field,) = fields_of(PLAN, plan_args("Trip", STEPS[:2]))
    assert (field.kind, field.value) == ("long_text", "1. Find flights\n2. Find hotels")


@pytest.mark.parametrize(
    "marker",
    [
        "",
        "{n}. ",
        "{n}.",
        "{n}) ",
        "({n}) ",
        "{n} - ",
        "{n} ",
        "{n}、",
        "（{n}）",
        "７．",
        "Step {n}: ",
        "第{n}步：",
        "一、",
        "- ",
        "* ",
        "• ",
        "- [ ] ",
        "b) ",
        "iv. ",
        "②",
        "{n}️⃣ ",
        "**{n}.** ",
        "   9. ",
    ],
)
def test_a_pasted_list_is_read_however_it_is_numbered(marker):
    assert edited("\r\n\r\n".join(marker.format(n=n) + step.text for n, step in enumerate(STEPS, 1))) == STEPS


@pytest.mark.parametrize(
    ("typed", "texts"),
    [
        (
            "1.5 litres\n3 quotes\n10:30 call\n-5 degrees",
            ["1.5 litres", "3 quotes", "10:30 call", "-5 degrees"],
        ),
        (
            "My plan:\n1. Go\n   by train\n   - early\n2. Stay\nReturn",
            ["Go by train - early", "Stay", "Return"],
        ),
        ("1. Go 2. Stay 3. Return", ["Go", "Stay", "Return"]),
        ("1. Pay invoice 7. Then stop", ["Pay invoice 7. Then stop"]),
    ],
)
def test_only_list_markers_are_dropped(typed, texts):
    assert [step.text for step in edited(typed)] == texts


def test_a_reworded_step_keeps_its_place_among_the_others():
    assert needs("Find cheap flights\nFind hotels\nWeigh it all up\nBook the trip") == {
        s.id: set(s.needs) for s in STEPS
    }


def test_what_needed_a_removed_step_inherits_its_needs():
    assert needs("Find flights\nFind hotels\nBook the trip") == {"f": set(), "h": set(), "b": {"f", "h"}}


def test_an_added_step_runs_between_its_neighbours():
    after = needs("Find flights\nFind hotels\nAsk Dana\nCompare the prices\nBook the trip")
    assert (after["added1"], after["c"]) == ({"f", "h"}, {"f", "h", "added1"})


def test_a_moved_step_runs_where_it_was_put():
    assert needs("Find hotels\nFind flights\nBook the trip\nCompare the prices") == {
        "h": set(),
        "f": {"h"},
        "b": {"f", "h"},
        "c": {"f", "h", "b"},
    }


@pytest.mark.parametrize(
    ("typed", "cause"),
    [("", "at least one"), ("1.\n2.", "at least one"), ("x\n" * 101, "at most 100")],
    ids=len,
)
def test_an_empty_or_endless_plan_is_refused(typed, cause):
    with pytest.raises(FormErrors, match=cause):
        edited(typed)


def test_any_edit_of_any_plan_keeps_its_dependencies_valid():
    chance, done = random.Random(1), [PlanStep("added1", "Finished")]
    for _case in range(300):
        steps = []
        for n in range(chance.randint(1, 6)):
            earlier = [step.id for step in (*done, *steps) if chance.random() < 0.4]
            steps.append(PlanStep(str(n), f"Do thing {chance.randrange(6)}", tuple(earlier)))
        texts = chance.choices([step.text for step in steps] + ["Other", "Do more"], k=chance.randint(1, 7))
        after = edited("\n".join(texts), steps, done)
        check_plan(after, done)
        assert [step.text for step in after] == texts
        for index, step in enumerate(after):
            assert set(step.needs) <= {other.id for other in (*done, *after[:index])}
