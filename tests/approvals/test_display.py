import pytest

from sayso.approvals.display import changes, facts_of, visible
from sayso.approvals.plans import PlanStep, plan_args
from sayso.approvals.question import Question

ACTION = Question("approval", "act")
PLAN = Question("plan", "plan")


def test_every_argument_is_shown_nested_ones_too():
    args = {"to": {"name": "Ada", "tags": ["*a*", {"deep": True}]}, "memo": None, "cc": []}
    assert facts_of(ACTION, args) == (
        ("to › name", "Ada"),
        ("to › tags › #1", "*a*"),
        ("to › tags › #2 › deep", "Yes"),
        ("memo", "(none)"),
        ("cc", "(empty list)"),
    )


def test_different_values_never_look_alike():
    values = [
        600,
        "600",
        '"600"',
        " 600",
        "",
        " ",
        None,
        "(none)",
        True,
        "Yes",
        [],
        {},
        "(empty)",
        "ab",
        "a\u200bb",
        "a⟨U+200B⟩b",
        "a b",
        "a\u00a0b",
        "a\nb",
        "a\n│ b",
        ["a"],
        {"#1": "a"},
        {"a › b": 1},
        {"a": {"b": 1}},
    ]
    assert len({facts_of(ACTION, {"v": value}) for value in values}) == len(values)


def test_a_decimal_is_shown_as_the_number_it_is():
    question = Question("approval", "act", schema={"properties": {"n": {"format": "decimal"}}})
    assert facts_of(question, {"n": "9.50", "id": "950"}) == (("n", "9.50"), ("id", '"950"'))


def test_a_value_cannot_pass_for_another_argument():
    assert facts_of(ACTION, {"memo": "x\namount: 5"}) == (("memo", '"x\n│ amount: 5"'),)


@pytest.mark.parametrize(
    "hidden", ["\u202e", "\u200d", "\u3164", "\r", "\x00", "\ud800", "\ufe0f", "\U000e0041"], ids=ascii
)
def test_hidden_characters_are_written_out(hidden):
    assert visible(f"a{hidden}b") == f"a⟨U+{ord(hidden):04X}⟩b"


def test_ordinary_text_in_any_script_is_left_alone():
    text = "退款 résumé مرحبا ❤️ 👩‍👩‍👧 🏳️‍🌈"
    assert visible(text) == text


def test_changes_give_before_and_after_of_only_what_changed():
    before = {"amount": 900, "memo": "x", "to": ["a", "b", "c"], "same": 1}
    after = {"amount": "900", "to": ["b", "c", "d"], "same": 1, "ship": {"city": "Oslo"}}
    assert changes(ACTION, before, after) == (
        ("amount", "900", '"900"'),
        ("memo", "x", "(removed)"),
        ("to › #1", "a", "(removed)"),
        ("to › #3", "(not set)", "d"),
        ("ship › city", "(not set)", "Oslo"),
    )


def test_a_revised_plan_marks_its_changes_although_it_was_renumbered():
    previous = [PlanStep("1", "Ask"), PlanStep("2", "Search"), PlanStep("3", "Buy"), PlanStep("4", "Tell")]
    steps = [PlanStep("2", "Tell"), PlanStep("3", "Rent", ("2",)), PlanStep("5", "Pay", ("1", "2", "3"))]
    assert facts_of(PLAN, plan_args("A car", steps, previous, previous[:1])) == (
        ("Goal", "A car"),
        ("Done", "Ask"),
        ("1", "Tell"),
        ("2", "Rent (after 1; was: Buy)"),
        ("3", "Pay (after 1, 2; new)"),
        ("Removed", "Search"),
    )


def test_a_running_plan_is_a_checklist():
    args = plan_args("", [PlanStep("a", "Search"), PlanStep("b", "Buy")], [PlanStep("c", "Old")])
    assert facts_of(PLAN, args, {"a": "done"}) == (("✅ 1", "Search"), ("⬜ 2", "Buy"))


def test_a_plans_changes_cover_words_removals_and_order():
    a, b, c = (PlanStep(name, name.upper()) for name in "abc")
    assert changes(PLAN, plan_args("", [a, b, c]), plan_args("", [c, PlanStep("a", "Z")])) == (
        ("Step 2", "B", "(removed)"),
        ("Step 2", "A", "Z"),
        ("Order", "1, 3", "3, 1"),
    )
