"""What waits for one person."""

from itertools import count

import sqlalchemy as sa

from ...approvals.votes import may_decide
from ..outbox import Role
from ..people import ACCESS_GROUP_AGE, Memberships, Person, memberships
from ..services import Services
from ..settings import Settings
from ..storage.tables import requests
from .model import Request

MOST_SHOWN = 10
PAGE = 20

_OPEN = requests.c.state == "open"


async def waiting_for(services: Services, person: Person) -> tuple[list[tuple[Request, Role]], bool]:
    """The oldest requests that they may decide, then their own; and whether there are more."""
    policy = services.settings
    audiences = [
        names for (names,) in await services.db.read(sa.select(requests.c.approvers).where(_OPEN).distinct())
    ]
    members = await memberships(services, {name for names in audiences for name in names}, ACCESS_GROUP_AGE)
    theirs = [names for names in audiences if person.account in policy.expand(names, members)]

    found: dict[str, tuple[Request, Role]] = {}
    for condition in (
        *(requests.c.approvers == names for names in theirs),
        requests.c.account.in_(person.accounts),
    ):
        oldest = sa.select(requests.c.body).where(_OPEN, condition).order_by(requests.c.created_at)
        enough = len(found) + MOST_SHOWN + 1
        for offset in count(0, PAGE):
            page = await services.db.read(oldest.limit(PAGE).offset(offset))
            found |= {
                each.id: (each, role) for (each,) in page if (role := _role(policy, each, person, members))
            }
            if len(page) < PAGE or len(found) >= enough:
                break
    ordered = sorted(found.values(), key=lambda each: (each[1] != "card", each[0].created_at))
    return ordered[:MOST_SHOWN], len(ordered) > MOST_SHOWN


def _role(policy: Settings, request: Request, person: Person, members: Memberships) -> Role | None:
    """How it is shown to them, if it waits for them or is their own."""
    decides = request.question.kind != "handover" and may_decide(
        policy, request.terms, person.account, request.requester, members
    )
    if decides and not person.has_voted_on(request):
        return "card"
    return "status" if person.is_same_as(request.requester) else None
