from datetime import timedelta

import pytest
from pydantic import TypeAdapter, ValidationError

from sayso.approvals.durations import Duration
from sayso.approvals.policy import Policy

TEAM = {
    "people": {"dana": [" Slack: u02dana ", "telegram:5150"]},
    "groups": {"finance": ["dana", "slack-group:S0FIN"], "staff": ["finance", "telegram:7"]},
}


def rule(**more):
    return {"rules": [{"action": "refund", "approvers": ["dana"], **more}]}


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("4h", 14_400),
        (" 1D ", 86_400),
        ("1h 30m", 5400),
        ("1.5 hours", 5400),
        ("2w", 1_209_600),
        ("PT1M", 60),
    ],
)
def test_durations_are_read_as_written(text, seconds):
    assert TypeAdapter(Duration).validate_python(text) == timedelta(seconds=seconds)


@pytest.mark.parametrize("text", [4, "4", "soon", "0s", "-1h", "1M", "1 month", "9999999w", True])
def test_unclear_durations_are_refused(text):
    with pytest.raises(ValidationError, match=r"duration|minutes or months"):
        TypeAdapter(Duration).validate_python(text)


def test_names_expand_to_all_accounts_of_all_their_people():
    policy = Policy(**TEAM)
    assert policy.platform_groups(["staff"]) == ("slack-group:S0FIN",)
    assert policy.expand(["staff", "requester"], {"slack-group:S0FIN": frozenset({"slack:U3"})}) == {
        "slack:U02DANA",
        "telegram:5150",
        "slack:U3",
        "telegram:7",
    }
    assert policy.expand(["telegram:5150"], {}) == set(policy.accounts_of("slack:U02DANA"))
    assert (policy.alias_of("telegram:5150"), policy.alias_of("telegram:7")) == ("dana", "")


@pytest.mark.parametrize(
    ("access", "account", "member", "expected"),
    [
        ({}, "slack:U9", True, "trusted"),
        ({}, "slack:U9", False, "refused"),
        ({}, "telegram:9", True, "refused"),
        ({"telegram": [4711, " 12 "]}, "telegram:4711", False, "trusted"),
        ({"telegram": ["finance", "everyone"]}, "telegram:5150", False, "trusted"),
        ({"telegram": "Everyone"}, "telegram:9", False, "everyone"),
        ({"slack": ["dana"]}, "slack:U9", True, "refused"),
        ({"slack": ["everyone"]}, "slack:U9", True, "everyone"),
        ({"slack": ["members", "everyone"]}, "slack:U9", True, "trusted"),
    ],
)
def test_admission(access, account, member, expected):
    assert (
        Policy(**TEAM, access=access, default_approvers=["dana"]).admission(account, member, {}) == expected
    )


def test_nobody_is_an_operator_unless_named():
    assert not Policy(**TEAM).is_operator("telegram:5150", {})
    assert Policy(**TEAM, operators=["finance"]).is_operator("telegram:5150", {})


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"rule": []}, "Extra inputs"),
        (rule(quorom=2), "Extra inputs"),
        (rule(approvers=["finanse"]), "did you mean 'finance'"),
        (rule(approvers=["everyone"]), "cannot list 'everyone'"),
        (rule(approvers=[]), "never be satisfied"),
        (rule(approvers=["dana", "telegram:5150"], quorum=2), "never be satisfied"),
        (rule(quorum=0), "greater than or equal to 1"),
        (rule(when="args.amount >"), "not valid CEL"),
        (rule(when=""), "not valid CEL"),
        (rule(when="amount > 5"), "write args.amount"),
        (rule(when="abs(args.amount) > 5"), r"calls abs\(\)"),
        (rule(send_to="#finance"), "nowhere to send"),
        (rule(send_to=[]), "send_to is empty"),
        (rule(escalate_after="1d"), "both or neither"),
        (rule(escalate_after="1d", escalate_to=["boss"]), "names 'boss'"),
        (rule(remind_after="2d", expire_after="1d"), "remind_after would never fire"),
        ({"access": {"telegram": ["everyone"]}}, "set default_approvers"),
        ({"access": {"telegram": ["telegram:@dana"]}}, "not an account"),
        ({"groups": {"a": ["b"], "b": ["a"]}}, "contain each other"),
        ({"groups": {"dana": []}}, "both a person and a group"),
        ({"groups": {"a": []}, "default_approvers": ["a"]}, "never be satisfied"),
        ({"people": {"dana": ["telegram:1"], "omar": ["telegram:1"]}}, "under both dana and omar"),
        ({"people": {"requester": ["telegram:1"]}}, "cannot be the name"),
        ({"people": {"a.b": ["telegram:1"], "a_b": ["telegram:2"]}}, "too alike"),
    ],
)
def test_a_policy_that_cannot_work_is_refused_with_its_cause(values, cause):
    with pytest.raises(ValidationError, match=cause):
        Policy(**TEAM | values)


def test_a_full_policy_survives_being_dumped_and_loaded():
    more = {"when": "args.items.exists(i, i.price > 5)", "send_to": "telegram:-100:7", "expire_after": "3d"}
    policy = Policy(**TEAM, **rule(approvers=["finance"], quorum=3, **more))
    assert Policy.model_validate_json(policy.model_dump_json()) == policy
