"""Which rules apply to a request, and the terms that they set."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import Any

from .conditions import Undecidable, bounds_amount, holds, is_tier_above
from .identity import Speaker
from .names import REQUESTER
from .numbers import exactly
from .policy import Policy, Rule
from .question import Json, Question

DEFAULT = "default"

_CALL_NAME_KEYS = ("name", "tool", "tool_name", "action")


@dataclass(frozen=True)
class Demand:
    """So many people from among these."""

    rule: str
    """A label such as `rule 1 (refund)`, or `DEFAULT` where no rule matched."""
    approvers: tuple[str, ...]
    quorum: int = 1
    escalate_to: tuple[str, ...] = ()
    outranks: tuple[str, ...] = ()
    """The rules for lower tiers of the same argument, for which this one stands in after an edit."""


@dataclass(frozen=True)
class Terms:
    demands: tuple[Demand, ...]
    """All of them must be met."""
    send_to: tuple[str, ...] = ("",)
    """Each is "" for the conversation, "dm" for each approver, or a chat's address."""
    remind_after: float | None = None
    escalate_after: float | None = None
    expire_after: float | None = None
    why: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return _union(demand.approvers for demand in self.demands)

    @property
    def escalate_to(self) -> tuple[str, ...]:
        return _union(demand.escalate_to for demand in self.demands)


def covers(pattern: str, action: str) -> bool:
    """Whether a rule's `action` takes in this one. Only `*` is special, and letter case is ignored."""
    return fnmatchcase(action.casefold(), pattern.casefold().replace("[", "[[]").replace("?", "[?]"))


def terms_for(policy: Policy, question: Question, args: Json, requester: Speaker) -> Terms:
    """An action that adds to earlier ones meets the rules for the sum too, so splitting it is no help."""
    terms = _matching(policy, question, args, requester)
    for name, call_args in _find_tool_calls(args) if question.kind == "approval" else ():
        call = replace(question, action=name, aliases=(), schema=None)
        if any(covers(rule.action, name) and rule.action.strip("*") for rule in policy.rules):
            for_call = _matching(policy, call, call_args, requester)
            why = (*terms.why, *(f"for the call of {name}, {line}" for line in for_call.why))
            terms = replace(after_edit(terms, for_call), why=why)
    if not (earlier := (question.background or {}).get("on_top_of")):
        return terms
    sums = {name: _added(args[name], more) for name, more in earlier.items() if args.get(name) is not None}
    in_all = _matching(policy, question, args | sums, requester)
    why = (*terms.why, *(f"with earlier requests, {line}" for line in in_all.why))
    return replace(after_edit(terms, in_all), why=why)


def _find_tool_calls(value: Any) -> Iterator[tuple[str, Json]]:
    """Each `{"name": ..., "args": {...}}` within a payload, also with `tool` or `action` for `name`."""
    if isinstance(value, dict) and isinstance(args := value.get("args"), dict):
        yield from ((value[key], args) for key in _CALL_NAME_KEYS if isinstance(value.get(key), str))
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _find_tool_calls(child)


def _added(value: Any, more: str) -> Any:
    total = Decimal(str(value)) + Decimal(more)
    return str(total) if isinstance(value, str) else exactly(total)


def has_rule(policy: Policy, question: Question) -> bool:
    """Whether any rule names `question`, whatever its condition says."""
    names = [*_get_names(question), *(name for name, _ in _find_tool_calls(question.args))]
    return any(covers(rule.action, name) for rule in policy.rules for name in names)


def _get_names(question: Question) -> list[str]:
    return [question.action, *question.aliases]


def _matching(policy: Policy, question: Question, args: Json, requester: Speaker) -> Terms:
    """For each of the question's names, the first rule that matches and each earlier one that might.

    A name can come from the payload, so a rule for one name never hides a rule for another.
    """
    is_approval = question.kind == "approval" or (question.is_unreadable and not requester.trusted)
    unmatched_names, has_match = _get_names(question), False
    applying: list[Terms] = []
    why: list[str] = []
    for number, rule in enumerate(policy.rules, 1):
        names = [name for name in unmatched_names if covers(rule.action, name)]
        if not names or (not rule.action.strip("*") and (has_match or not is_approval)):
            continue
        label = _label(number, rule)
        try:
            if rule.when:
                names = [n for n in names if holds(rule.when, replace(question, action=n), args, requester)]
        except Undecidable as cause:
            why.append(f"{label} applies, since {rule.when} cannot be evaluated: {cause}")
            applying.append(_terms_of(policy, number))
            continue
        if not names:
            why.append(f"{label} does not apply: {rule.when} is false")
            continue
        why.append(f"{label} applies" + (f": {rule.when} is true" if rule.when else ""))
        applying.append(_terms_of(policy, number))
        unmatched_names, has_match = [name for name in unmatched_names if name not in names], True
    if has_match:
        return _together(applying, why)

    if (
        is_approval
        and policy.default_approvers
        and not (applying and policy.default_approvers == (REQUESTER,))
    ):
        why.append(f"default_approvers decide: {', '.join(policy.default_approvers)}")
        applying.append(
            Terms((Demand(DEFAULT, policy.default_approvers),), send_to=() if applying else ("",))
        )
    elif not applying:
        may_decide = requester.trusted or not is_approval
        why.append("no rule applies, so the requester decides" if may_decide else "nobody may decide")
        applying.append(Terms((Demand(DEFAULT, (REQUESTER,) if may_decide else ()),)))
    return _together(applying, why)


def after_edit(old: Terms, new: Terms) -> Terms:
    """The terms of an edited request, which are never weaker than the old ones or than its own."""
    outranked = {rule for demand in old.demands for rule in demand.outranks}
    # A rule that is already demanded stays as it is, since it may have been escalated.
    standing = {demand.rule for demand in old.demands if demand.rule != DEFAULT}
    added = tuple(
        demand
        for demand in new.demands
        if demand.rule not in standing and demand.approvers != (REQUESTER,) and demand.rule not in outranked
    )
    why = _union([new.why, (f"{demand.rule} still applies, as before the edit" for demand in old.demands)])
    if not added:
        return replace(old, why=why)
    if all(_gives_way(demand, added) for demand in old.demands):
        return replace(new, demands=added)
    kept = tuple(demand for demand in old.demands if not _gives_way(demand, added))
    return _together([replace(old, demands=kept), replace(new, demands=added)], why)


def escalated(terms: Terms) -> Terms:
    """Each rule's `escalate_to` joins its own approvers. The quorum stays."""
    demands = tuple(replace(d, approvers=_union([d.approvers, d.escalate_to])) for d in terms.demands)
    return replace(terms, demands=demands, escalate_after=None)


def _gives_way(demand: Demand, added: Sequence[Demand]) -> bool:
    is_self_approval = demand.rule == DEFAULT and demand.approvers == (REQUESTER,)
    return is_self_approval or any(demand.rule in other.outranks for other in added)


def _label(number: int, rule: Rule) -> str:
    return f"rule {number} ({rule.action})"


def _lower_tiers(policy: Policy, number: int) -> tuple[str, ...]:
    rule = policy.rules[number - 1]
    if REQUESTER in rule.approvers or not is_tier_above(rule.when, None):
        return ()
    # A higher number may be the safer one, as a confidence is. Unless it is an amount, only a larger
    # quorum shows that its tier is the stricter.
    largest_below = rule.quorum if bounds_amount(rule.when) else rule.quorum - 1
    # An earlier rule counts only if it is an upper bound, such as `args.amount <= 500`.
    lower = (
        _label(n, other)
        for n, other in enumerate(policy.rules, 1)
        if (n > number or "<" in (other.when or ""))
        and other.quorum <= largest_below
        and is_tier_above(rule.when, other.when)
    )
    return (*lower, DEFAULT) if largest_below else ()


def _terms_of(policy: Policy, number: int) -> Terms:
    def seconds(duration: timedelta | None) -> float | None:
        return duration.total_seconds() if duration else None

    rule = policy.rules[number - 1]
    return Terms(
        (
            Demand(
                _label(number, rule),
                rule.approvers,
                rule.quorum,
                rule.escalate_to,
                _lower_tiers(policy, number),
            ),
        ),
        rule.send_to,
        seconds(rule.remind_after),
        seconds(rule.escalate_after),
        seconds(rule.expire_after),
    )


def _together(several: Sequence[Terms], why: Iterable[str]) -> Terms:
    def soonest(timers: Iterable[float | None]) -> float | None:
        return min(filter(None, timers), default=None)

    demands: list[Demand] = []
    for demand in (demand for terms in several for demand in terms.demands):
        if not any(_implies(other, demand) for other in demands):
            demands = [*(other for other in demands if not _implies(demand, other)), demand]
    escalates = any(demand.escalate_to for demand in demands)
    return Terms(
        tuple(demands),
        _union(terms.send_to for terms in several),
        soonest(terms.remind_after for terms in several),
        soonest(terms.escalate_after for terms in several) if escalates else None,
        soonest(terms.expire_after for terms in several),
        tuple(why),
    )


def _implies(one: Demand, other: Demand) -> bool:
    """Whoever meets `one` meets `other` too, before escalation and after."""
    return (
        one.quorum >= other.quorum
        and set(one.approvers) <= set(other.approvers)
        and (set(one.escalate_to) <= {*other.approvers, *other.escalate_to} or other.rule == DEFAULT)
    )


def _union(groups: Iterable[Iterable[str]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for group in groups for name in group))
