"""Who someone is, and whether they may talk to the bot."""

import asyncio
import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from ..adapters.events import Sender
from ..adapters.protocol import Profile, Refused
from ..approvals.identity import Account, Speaker
from .requests.model import Actor, Request
from .services import Services
from .text import sendable

log = logging.getLogger(__name__)

Memberships = Mapping[str, frozenset[Account]]

ACCESS_GROUP_AGE = 60
"""Seconds for which a platform group's members are reused to admit people. Votes always ask afresh."""


@dataclass(frozen=True)
class Person:
    speaker: Speaker
    admitted: bool
    is_operator: bool

    @property
    def account(self) -> Account:
        return self.speaker.account

    @property
    def accounts(self) -> tuple[Account, ...]:
        return (self.speaker.account, *self.speaker.other_accounts)

    @property
    def actor(self) -> Actor:
        return Actor(self.speaker.account, self.speaker.name)

    def is_same_as(self, other: Speaker) -> bool:
        return other.account in self.accounts

    def has_voted_on(self, request: Request) -> bool:
        return any(vote.account in self.accounts for vote in request.votes)


def attributed(speaker: Speaker, text: str) -> str:
    """In a shared conversation the agent must know who said what."""
    return text if speaker.private else f"{speaker.name or speaker.account}: {text}"


async def identify(services: Services, sender: Sender, *, private: bool) -> Person:
    """Raises `TryLater` when the platform cannot tell just now."""
    policy, account = services.settings, sender.account
    try:
        profile = await services.adapter(account).profile(sender)
    except Refused as fault:
        log.error("%s could not be looked up: %s", account, fault, extra={"action": "identify"})
        profile = Profile(sender.name)
    names = (*policy.access_names(account.partition(":")[0]), *policy.operators)
    members = await memberships(services, names, max_age=ACCESS_GROUP_AGE)
    admission = policy.admission(account, profile.member, members)
    speaker = Speaker(
        account,
        name=sendable(profile.name or sender.name),
        other_accounts=tuple(each for each in policy.accounts_of(account) if each != account),
        alias=policy.alias_of(account),
        locale=profile.locale,
        private=private,
        trusted=admission == "trusted",
        now=datetime.fromtimestamp(services.clock(), UTC),
    )
    return Person(speaker, admission != "refused", policy.is_operator(account, members))


async def memberships(services: Services, names: Iterable[str], max_age: float = 0) -> Memberships:
    """The members of the platform groups that these names include."""
    return {
        group: await _members(services, group, max_age) for group in services.settings.platform_groups(names)
    }


async def _members(services: Services, group: str, max_age: float) -> frozenset[Account]:
    now = asyncio.get_running_loop().time()
    fetched_at, members = services.known_groups.get(group, (-max_age - 1, frozenset()))
    if now - fetched_at < max_age:
        return members
    try:
        members = await services.adapters[group.partition("-group:")[0]].group_members(group)
    except (Refused, KeyError) as fault:
        log.error(
            "%s counts as empty, since it cannot be read: %s", group, fault, extra={"action": "identify"}
        )
        members = frozenset()
    services.known_groups[group] = (now, members)
    return members
