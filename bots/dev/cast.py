"""The people and rooms on the page: a few of its own, and all that the settings name."""

from collections.abc import Iterator
from dataclasses import dataclass

from ...approvals.names import is_account
from ...approvals.question import Json
from ...sandbox import Person, Place, Sandbox
from ...sandbox.page import Starter
from ..settings import Settings
from .openings import DEMO_OPENINGS, OPENINGS, OWN_OPENINGS
from .project import Project

GROUP_MEMBERS = ("dana", "omar")
"""Who is in a Slack user group, whose real members the sandbox cannot know."""


@dataclass(frozen=True)
class Cast:
    starters: list[Starter]
    roles: dict[Person, str]
    access: Json
    """The settings' own, with everyone on the page admitted."""


def assemble(sandbox: Sandbox, project: Project) -> Cast:
    settings = project.settings
    customer = sandbox.telegram.person("carla")
    roles: dict[Person, str] = {customer: "Customer" if project.graph == "support" else "Requester"}
    for account in _accounts(settings):
        platform, _, user = account.partition(":")
        person = sandbox.platforms[platform].person(settings.alias_of(account) or user, id=user)
        roles[person] = _role(settings, account)
    for group in settings.platform_groups(_names(settings)):
        members = [sandbox.slack.person(name) for name in GROUP_MEMBERS]
        sandbox.slack.usergroup(group, *members, id=group.partition(":")[2])
        roles |= dict.fromkeys(members, "Approver")
    if not project.is_demo:
        roles.setdefault(sandbox.slack.person("alex"), "Requester")
    roles.setdefault(sandbox.slack.person("sam"), "Bystander")

    rooms = {address: _room(sandbox, address, name) for address, name in _chats(settings)}
    if not project.is_demo:
        for platform in sandbox.platforms.values():
            platform.room("general", *platform.people.values())

    speakers: dict[str, tuple[Person, Place]]
    if project.is_demo:
        dana = sandbox.slack.person("dana")
        speakers = {"telegram": (customer, customer.dm), "slack": (dana, rooms["slack:C0PLANNING"])}
    else:
        alex = sandbox.slack.person("alex")
        speakers = {"telegram": (customer, customer.dm), "slack": (alex, alex.dm)}
    openings = DEMO_OPENINGS if project.is_demo else OPENINGS.get(project.graph, OWN_OPENINGS)
    starters = [
        Starter(title, text, *speakers[platform], hint, rooms.get(watch))
        for title, platform, text, hint, watch in openings
    ]
    return Cast(starters, roles, _access(sandbox, settings))


def _names(settings: Settings) -> list[str]:
    ruled = [name for rule in settings.rules for name in (*rule.approvers, *rule.escalate_to)]
    return [*settings.people, *ruled, *settings.default_approvers, *settings.operators]


def _accounts(settings: Settings) -> list[str]:
    return sorted(filter(is_account, settings.expand(_names(settings), {})))


def _role(settings: Settings, account: str) -> str:
    approvers = [*settings.default_approvers, *(name for rule in settings.rules for name in rule.approvers)]
    escalated = [name for rule in settings.rules for name in rule.escalate_to]
    roles = {"Approver": approvers, "Escalation": escalated, "Operator": settings.operators}
    return next((role for role, names in roles.items() if account in settings.expand(names, {})), "")


def _chats(settings: Settings) -> Iterator[tuple[str, str]]:
    """Each address that the settings name, and what to call it."""
    for rule in settings.rules:
        yield from ((address, "approvals") for address in rule.send_to if ":" in address)
    for name, agent in {"main": settings.agent, **settings.agents}.items():
        yield from ((address, name) for address in agent.channels)
    if settings.staff_channel:
        yield settings.staff_channel, "staff"


def _room(sandbox: Sandbox, address: str, purpose: str) -> Place:
    name, chat, *topic = address.split(":")
    platform = sandbox.platforms[name]
    if chat[0] in "UW" or chat.isdigit():
        return platform.person(chat, id=chat).dm
    readable = chat[2:].lower() if chat.startswith("C0") and chat[2:].isalpha() else purpose
    room = platform.room(readable, *platform.people.values(), id=chat)
    return Place(room.chat, *topic)


def _access(sandbox: Sandbox, settings: Settings) -> Json:
    access = settings.access.model_dump()
    for name, platform in sandbox.platforms.items():
        # Whoever `everyone` admits has fewer rights, and should have them here too.
        if "everyone" not in access[name]:
            access[name] = [*access[name], *(person.account for person in platform.people.values())]
    return access
