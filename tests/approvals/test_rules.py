import random
from dataclasses import replace
from itertools import combinations

import pytest
from pydantic import TypeAdapter

from sayso.approvals import Speaker
from sayso.approvals.policy import Policy
from sayso.approvals.question import Question
from sayso.approvals.rules import Terms, after_edit, escalated, terms_for
from sayso.approvals.votes import can_be_met, may_decide, still_needed

DANA, DANA_PHONE, OMAR, CFO, JUNIOR = "slack:U1", "telegram:1", "slack:U2", "slack:U3", "slack:U4"
CUSTOMER = Speaker("telegram:9")
REFUND = Question("approval", "refund")
LARGE = {"when": "args.amount > 500", "approvers": ["finance"], "quorum": 2}


def policy_of(*rules, **more):
    return Policy(
        people={"dana": [DANA, DANA_PHONE]},
        groups={"finance": ["dana", OMAR]},
        rules=[{"action": "refund", **rule} for rule in rules],
        **more,
    )


def terms(policy, amount, question=REFUND, requester=CUSTOMER):
    return terms_for(policy, question, {} if amount is ... else {"amount": amount}, requester)


def demanded(found):
    return [(*demand.approvers, demand.quorum) for demand in found.demands]


def test_the_first_match_wins_and_sets_the_terms():
    policy = policy_of(
        LARGE | {"send_to": "dm", "expire_after": "1h"}, {"action": "ref*", "approvers": [JUNIOR]}
    )
    large = terms(policy, 500.01)
    assert (demanded(large), large.send_to, large.expire_after) == ([("finance", 2)], ("dm",), 3600)
    assert TypeAdapter(Terms).validate_json(TypeAdapter(Terms).dump_json(large)) == large
    assert terms(policy, 500).why == (
        "rule 1 (refund) does not apply: args.amount > 500 is false",
        "rule 2 (ref*) applies",
    )


def test_with_no_rule_a_trusted_requester_decides_unless_there_are_default_approvers():
    assert demanded(terms(policy_of(), 1)) == [("requester", 1)]
    assert demanded(terms(policy_of(default_approvers=["finance"]), 1)) == [("finance", 1)]
    stranger = replace(CUSTOMER, trusted=False)
    assert not can_be_met(policy_of(), terms(policy_of(), 1, requester=stranger), stranger, {})


@pytest.mark.parametrize("kind", ["text", "choice", "form", "plan"])
def test_questions_go_to_the_requester_unless_a_rule_names_them(kind):
    policy = policy_of({"action": "*", "approvers": [CFO]}, {"approvers": [OMAR]}, default_approvers=[JUNIOR])
    stranger = replace(CUSTOMER, trusted=False)
    assert terms(policy, 1, Question(kind, "ask"), stranger).names == ("requester",)
    assert terms(policy, 1, Question(kind, "refund")).names == (OMAR,)


@pytest.mark.parametrize("amount", [..., "600", "6", None, True, [600], float("nan"), float("inf")])
def test_a_condition_that_cannot_be_evaluated_demands_all_that_might_apply(amount):
    policy = policy_of({"when": "args.amount < 50", "approvers": [JUNIOR]}, LARGE, default_approvers=[CFO])
    assert demanded(terms(policy, amount)) == [(JUNIOR, 1), ("finance", 2), (CFO, 1)]


@pytest.mark.parametrize(
    ("when", "amount", "expected"),
    [
        ("args.amount == 600", "600", (OMAR, JUNIOR)),
        ("args.amount == true", "true", (OMAR, JUNIOR)),
        ("args.amount / 100 > 5", 550, (OMAR,)),
        ("args.amount % 2 + 1 == 2", 3, (OMAR,)),
        ("args.amount in [600, 700]", "$600", (OMAR, JUNIOR)),
        ("args.amount", 1, (OMAR, JUNIOR)),
        ("args.amount == '600'", "600", (OMAR,)),
        ("args.amount.startsWith('6')", "600", (OMAR,)),
        ("args.amount > 500.5", 600, (OMAR,)),
        ("args.amount * 1.2 > 500", 450, (OMAR,)),
        ("args.amount * 2 > 500", 250, (JUNIOR,)),
        ("args.amount * 2 > 500", 250.0, (JUNIOR,)),
        ("args.amount * 2 > 500", 250.5, (OMAR,)),
        ("has(args.amount) && args.amount > 5", ..., (JUNIOR,)),
        ("!requester.trusted || action != 'refund'", 1, (JUNIOR,)),
    ],
)
def test_conditions_read_values_as_a_tool_would(when, amount, expected):
    assert (
        terms(policy_of({"when": when, "approvers": [OMAR]}, {"approvers": [JUNIOR]}), amount).names
        == expected
    )


@pytest.mark.parametrize(
    ("amount", "expected"),
    [("500.00", (JUNIOR,)), ("500.01", ("finance",)), ("500.000000000000000001", ("finance", JUNIOR))],
)
def test_a_decimal_compares_as_a_number_and_is_never_rounded_under_a_threshold(amount, expected):
    schema = {"properties": {"amount": {"anyOf": [{"type": "number"}, {"type": "string"}]}}}
    assert (
        terms(policy_of(LARGE, {"approvers": [JUNIOR]}), amount, replace(REFUND, schema=schema)).names
        == expected
    )


@pytest.mark.parametrize(
    ("rules", "default", "before", "after", "expected"),
    [
        ([LARGE], [], 400, 4000, [("finance", 2)]),
        ([LARGE], [], 900, 400, [("finance", 2)]),
        ([LARGE], [JUNIOR], 400, 4000, [("finance", 2)]),
        ([LARGE], [JUNIOR], 900, 400, [("finance", 2)]),
        ([LARGE, {"approvers": ["requester"]}], [], 900, 400, [("finance", 2)]),
        ([LARGE, {"approvers": ["finance"]}], [], 400, 900, [("finance", 2)]),
        ([LARGE, {"approvers": [JUNIOR]}], [], 400, 900, [("finance", 2)]),
        ([LARGE, {"approvers": [JUNIOR]}], [], 900, 400, [("finance", 2)]),
        ([{"when": "args.amount <= 500", "approvers": [JUNIOR]}, LARGE], [], 900, 400, [("finance", 2)]),
        (
            [{"when": "args.amount > 5000", "approvers": [CFO]}, LARGE],
            [],
            900,
            9000,
            [("finance", 2), (CFO, 1)],
        ),
        ([LARGE, {"when": "args.amount == 7", "approvers": [CFO]}], [], 900, 7, [("finance", 2), (CFO, 1)]),
        ([{"when": "args.amount < 50", "approvers": [JUNIOR]}], [CFO], 40, 4000, [(JUNIOR, 1), (CFO, 1)]),
        ([{"when": "args.amount < 50", "approvers": [JUNIOR]}], [CFO], 900, 40, [(CFO, 1), (JUNIOR, 1)]),
        ([{"when": "args.amount < 50", "approvers": ["requester"]}], [CFO], 900, 40, [(CFO, 1)]),
    ],
)
def test_an_edit_never_weakens_the_terms(rules, default, before, after, expected):
    policy = policy_of(*rules, default_approvers=default)
    assert demanded(after_edit(terms(policy, before), terms(policy, after))) == expected


@pytest.mark.parametrize(("before", "after"), [(0.95, 0.5), (0.5, 0.95)])
@pytest.mark.parametrize("lower", [[], [{"when": "args.confidence <= 0.9", "approvers": [CFO]}]])
def test_where_higher_may_be_safer_an_edit_lets_nobody_approve_alone(before, after, lower):
    policy = policy_of(
        *lower, {"when": "args.confidence > 0.9", "approvers": [JUNIOR]}, default_approvers=[CFO]
    )
    old, new = (terms_for(policy, REFUND, {"confidence": each}, CUSTOMER) for each in (before, after))
    assert set(demanded(after_edit(old, new))) == {(JUNIOR, 1), (CFO, 1)}


@pytest.mark.parametrize(("before", "after"), [(900, 400), (400, 900)])
@pytest.mark.parametrize(("name", "approvers", "quorum"), [("amount", CFO, 1), ("seats", "finance", 2)])
def test_a_higher_amount_or_a_larger_quorum_stands_in_for_the_tier_below(
    before, after, name, approvers, quorum
):
    upper = {"when": f"args.{name} > 500", "approvers": [approvers], "quorum": quorum}
    policy = policy_of(upper, default_approvers=[JUNIOR])
    old, new = (terms_for(policy, REFUND, {name: each}, CUSTOMER) for each in (before, after))
    assert demanded(after_edit(old, new)) == [(approvers, quorum)]


def test_escalation_widens_only_its_own_rule_and_outlasts_an_edit():
    policy = policy_of(LARGE | {"escalate_after": "1d", "escalate_to": [CFO]}, {"approvers": [JUNIOR]})
    late = escalated(terms(policy, "unclear"))
    assert (demanded(late), late.escalate_after) == ([("finance", CFO, 2), (JUNIOR, 1)], None)
    assert demanded(after_edit(late, terms(policy, 900))) == demanded(late)


def test_a_quorum_counts_people_not_accounts():
    policy = policy_of(LARGE)
    (missing,) = still_needed(policy, terms(policy, 900), [DANA, DANA_PHONE, DANA, CFO], CUSTOMER, {})
    assert missing.quorum == 1
    assert still_needed(policy, terms(policy, 900), [DANA_PHONE, OMAR], CUSTOMER, {}) == ()


def test_the_requester_counts_only_where_listed_from_any_account():
    dana = Speaker(DANA)
    unlisted, listed = policy_of(LARGE), policy_of(LARGE | {"approvers": ["requester", OMAR]})
    assert not may_decide(unlisted, terms(unlisted, 900), DANA_PHONE, dana, {})
    assert not can_be_met(unlisted, terms(unlisted, 900), dana, {})
    assert still_needed(listed, terms(listed, 900), [DANA, DANA_PHONE], dana, {})
    assert not still_needed(listed, terms(listed, 900), [DANA_PHONE, OMAR], dana, {})


def test_a_vote_lapses_when_its_voter_leaves_the_group():
    policy = policy_of(LARGE | {"approvers": ["slack-group:S1"]})
    for members, is_settled in [({DANA, OMAR}, True), ({OMAR}, False)]:
        memberships = {"slack-group:S1": frozenset(members)}
        assert (
            not still_needed(policy, terms(policy, 900), [DANA_PHONE, OMAR], CUSTOMER, memberships)
        ) == is_settled


def test_whoever_settles_an_edited_request_satisfies_the_rule_of_every_revision():
    chance, accounts = random.Random(2), [DANA, OMAR, CFO, JUNIOR]
    for _case in range(150):
        rules = [
            {
                "when": f"{chance.randrange(10)} {chance.choice('<>')} args.amount",  # Never read as a tier.
                "approvers": chance.sample(accounts, chance.randint(2, 3)),
                "quorum": chance.randint(1, 2),
            }
            for _rule in range(3)
        ]
        rules.append({"approvers": [chance.choice(accounts)]})
        policy = policy_of(*rules)
        amounts = [chance.randrange(10) for _revision in range(3)]
        standing = terms(policy, amounts[0])
        for amount in amounts[1:]:
            standing = after_edit(standing, terms(policy, amount))
        for voters in (group for size in range(5) for group in combinations(accounts, size)):
            each = [
                not still_needed(policy, terms(policy, amount), voters, CUSTOMER, {}) for amount in amounts
            ]
            assert (not still_needed(policy, standing, voters, CUSTOMER, {})) == all(each)
