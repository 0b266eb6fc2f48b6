"""Whose vote counts, and when there are enough. Membership is judged now, not when the vote was cast."""

from collections.abc import Sequence
from dataclasses import replace

from .identity import Account, Speaker
from .names import REQUESTER
from .policy import Memberships, Policy
from .rules import Demand, Terms


def entitled(
    policy: Policy, demand: Demand, requester: Speaker, memberships: Memberships
) -> frozenset[Account]:
    """The accounts that count towards a demand. The requester's count only where it lists `requester`."""
    own = _accounts_of_requester(policy, requester)
    named = policy.expand(demand.approvers, memberships)
    return named | own if REQUESTER in demand.approvers else named - own


def may_decide(
    policy: Policy, terms: Terms, account: Account, requester: Speaker, memberships: Memberships
) -> bool:
    return any(account in entitled(policy, demand, requester, memberships) for demand in terms.demands)


def still_needed(
    policy: Policy, terms: Terms, voters: Sequence[Account], requester: Speaker, memberships: Memberships
) -> tuple[Demand, ...]:
    """The demands that are not met, each with the number of people still missing as its quorum."""
    own = _accounts_of_requester(policy, requester)
    unmet: list[Demand] = []
    for demand in terms.demands:
        counted = entitled(policy, demand, requester, memberships).intersection(voters)
        people = {REQUESTER if account in own else policy.person_of(account) for account in counted}
        if len(people) < demand.quorum:
            unmet.append(replace(demand, quorum=demand.quorum - len(people)))
    return tuple(unmet)


def can_be_met(policy: Policy, terms: Terms, requester: Speaker, memberships: Memberships) -> bool:
    everybody = [*policy.expand(terms.names, memberships), requester.account]
    return not still_needed(policy, terms, everybody, requester, memberships)


def _accounts_of_requester(policy: Policy, requester: Speaker) -> frozenset[Account]:
    return frozenset((*policy.accounts_of(requester.account), *requester.other_accounts))
