"""Who may talk to the bot and who may decide, checked as a whole at start-up."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from .conditions import check_condition
from .durations import Duration
from .identity import Account
from .names import (
    EVERYONE,
    KEYWORDS,
    MEMBERS,
    REQUESTER,
    Destinations,
    Name,
    Names,
    is_account,
    is_platform_group,
)

Memberships = Mapping[str, frozenset[Account]]
"""The present members of platform groups such as `slack-group:S0FIN`. One left out has none."""


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)


class Access(_Section):
    slack: Names = (MEMBERS,)
    telegram: Names = ()

    @field_validator("telegram")
    @classmethod
    def _bare_ids_are_accounts(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(f"telegram:{name}" if name.isascii() and name.isdigit() else name for name in names)


class Rule(_Section):
    action: str = Field(min_length=1)
    when: Annotated[str, AfterValidator(check_condition)] | None = None
    approvers: Names
    quorum: int = Field(default=1, ge=1)
    send_to: Destinations = ("",)
    remind_after: Duration | None = None
    escalate_after: Duration | None = None
    escalate_to: Names = ()
    expire_after: Duration | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not self.send_to:
            raise ValueError("send_to is empty: leave it out to send the card to the conversation")
        if bool(self.escalate_after) != bool(self.escalate_to):
            raise ValueError("escalate_after and escalate_to go together: give both or neither")
        for name, timer in (("remind_after", self.remind_after), ("escalate_after", self.escalate_after)):
            if timer and self.expire_after and timer >= self.expire_after:
                raise ValueError(f"{name} would never fire: make it shorter than expire_after")
        return self


class Policy(_Section):
    access: Access = Access()
    people: dict[Name, Names] = {}
    groups: dict[Name, Names] = {}
    rules: tuple[Rule, ...] = ()
    default_approvers: Names = ()
    operators: Names = ()

    def alias_of(self, account: Account) -> str:
        return self._aliases.get(account, "")

    def person_of(self, account: Account) -> str:
        """The same for all of one person's accounts."""
        return self.alias_of(account) or account

    def accounts_of(self, account: Account) -> tuple[Account, ...]:
        """All accounts of the person who has this one."""
        return self.people.get(self.alias_of(account), (account,))

    def expand(self, names: Iterable[str], memberships: Memberships) -> frozenset[Account]:
        """Every account of every person whom these names cover. Keywords cover nobody."""
        named: set[Account] = set()
        for name in self._ungrouped(names):
            named.update([name] if is_account(name) else self.people.get(name) or memberships.get(name, ()))
        return frozenset(account for one in named for account in self.accounts_of(one))

    def platform_groups(self, names: Iterable[str]) -> tuple[str, ...]:
        """The groups whose members must be fetched before these names are expanded."""
        return tuple(sorted(filter(is_platform_group, self._ungrouped(names))))

    def access_names(self, platform: str) -> tuple[str, ...]:
        return getattr(self.access, platform) if platform in Access.model_fields else ()

    def admission(
        self, account: Account, member: bool, memberships: Memberships
    ) -> Literal["trusted", "everyone", "refused"]:
        """`member`: a full member of the workspace, not a guest or an outsider."""
        names = self.access_names(account.partition(":")[0])
        if (member and MEMBERS in names) or account in self.expand(names, memberships):
            return "trusted"
        return "everyone" if EVERYONE in names else "refused"

    def is_operator(self, account: Account, memberships: Memberships) -> bool:
        return account in self.expand(self.operators, memberships)

    @cached_property
    def _aliases(self) -> dict[Account, str]:
        return {account: alias for alias, accounts in self.people.items() for account in accounts}

    def _ungrouped(self, names: Iterable[str]) -> set[str]:
        seen: set[str] = set()
        waiting = list(names)
        while waiting:
            if (name := waiting.pop()) not in seen:
                seen.add(name)
                waiting += self.groups.get(name, ())
        return seen - self.groups.keys()

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        _check_people(self)
        _check_groups(self)
        _check_known(self, "access.slack", self.access.slack, EVERYONE, MEMBERS)
        _check_known(self, "access.telegram", self.access.telegram, EVERYONE)
        _check_known(self, "operators", self.operators)
        if self.default_approvers:
            _check_approvers(self, "default_approvers", self.default_approvers, quorum=1)
        elif EVERYONE in (*self.access.slack, *self.access.telegram):
            raise ValueError(
                'access admits "everyone", so set default_approvers: strangers cannot approve for themselves'
            )
        for number, rule in enumerate(self.rules, 1):
            _check_approvers(self, f"rule {number} ({rule.action})", rule.approvers, rule.quorum)
            _check_known(self, f"escalate_to of rule {number} ({rule.action})", rule.escalate_to)
        return self


def _check_people(policy: Policy) -> None:
    for name in (*policy.people, *policy.groups):
        if not name or name in KEYWORDS or ":" in name or name.isdigit():
            raise ValueError(f"{name!r} cannot be the name of a person or a group: choose another")
    namespaces: dict[str, str] = {}
    for alias, accounts in policy.people.items():
        if not accounts or not all(map(is_account, accounts)):
            raise ValueError(f'people.{alias} must list accounts, such as "slack:U02DANA" or "telegram:5150"')
        for account in accounts:
            if (other := policy.alias_of(account)) != alias:
                raise ValueError(f"{account} is listed under both {alias} and {other}: keep it under one")
        # The store's namespaces hold no full stops, so these two would share their memories.
        if (other := namespaces.setdefault(alias.replace(".", "_"), alias)) != alias:
            raise ValueError(f"the names {other!r} and {alias!r} are too alike: rename one")


def _check_groups(policy: Policy) -> None:
    for name, members in policy.groups.items():
        if name in policy.people:
            raise ValueError(f"{name!r} is both a person and a group: rename one")
        _check_known(policy, f"groups.{name}", members)
    try:
        TopologicalSorter(policy.groups).prepare()
    except CycleError as cycle:
        raise ValueError(
            f"groups contain each other ({' → '.join(cycle.args[1])}): break the cycle"
        ) from None


def _check_known(policy: Policy, where: str, names: Iterable[str], *keywords: str) -> None:
    known = {*policy.people, *policy.groups, *keywords}
    for name in names:
        if name in known or is_account(name) or is_platform_group(name):
            continue
        if name in KEYWORDS:
            raise ValueError(f"{where} cannot list {name!r}: name people, groups or accounts")
        close = get_close_matches(name, known, n=1)
        fix = (
            f"did you mean {close[0]!r}?" if close else 'add it, or write an account such as "telegram:5150"'
        )
        raise ValueError(f"{where} names {name!r}, which is not in [people] or [groups]: {fix}")


def _check_approvers(policy: Policy, where: str, names: tuple[str, ...], quorum: int) -> None:
    _check_known(policy, where, names, REQUESTER)
    people = len(set(map(policy.person_of, policy.expand(names, {})))) + (REQUESTER in names)
    if people < quorum and not policy.platform_groups(names):
        raise ValueError(
            f"{where} can never be satisfied: it needs {quorum} and names {people} people. "
            "Add approvers or lower the quorum"
        )
