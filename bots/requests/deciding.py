"""What people do to an open request. Each act is checked and applied under the request's lock."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Concatenate

from ...approvals.decision_words import starts_with_refusal
from ...approvals.identity import Account
from ...approvals.language import _
from ...approvals.question import Json
from ...approvals.rules import after_edit, terms_for
from ...approvals.schemas import Shape, fill_defaults
from ...approvals.votes import may_decide, still_needed
from .. import audit
from ..people import Memberships, Person, memberships
from ..services import Change, Services
from ..settings import Settings
from . import audience, cards, store
from .model import Edit, Request
from .rematching import rematch, set_terms
from .repeats import mark_repeat, read_decided


class Refusal(Exception):
    """Nothing was changed. The text tells the person why."""


@dataclass(frozen=True)
class Reference:
    """All that a button says of its request."""

    request_id: str
    revision: int | None
    """None where an edit makes no difference."""


@dataclass(frozen=True)
class Standing:
    """A person before an open request."""

    request: Request
    person: Person
    members: Memberships


@dataclass(frozen=True)
class _GroupsNeeded:
    """A platform must say who is in these, which no request should stay locked for."""

    groups: set[str]


Right = Callable[[Settings, Standing], str]
"""Says why the person lacks it, or nothing."""


async def do[**P, T](
    services: Services,
    person: Person,
    reference: Reference,
    right: Right,
    deed: Callable[Concatenate[Change, Standing, P], T],
    *args: P.args,
    **kwargs: P.kwargs,
) -> T:
    """Do the deed if the person has the right and saw the request as it is. Else raises `Refusal`."""
    members: dict[str, frozenset[Account]] = {}

    def transaction(change: Change) -> T | Refusal | _GroupsNeeded:
        request = store.lock(change, reference.request_id)
        if request is None:
            return Refusal(_("I no longer know this request."))
        request = rematch(change, request)
        if groups := set(change.settings.platform_groups(request.terms.names)) - members.keys():
            return _GroupsNeeded(groups)
        if request.is_overdue(change.now):
            request = store.settle(change, request, "expired")
        standing = Standing(request, person, members)
        stale = _staleness(change.settings, standing, reference)
        if reason := right(change.settings, standing) or stale:
            audit.record(change, request, "refused", person.account, reason=reason)
            if stale:
                store.save(change, request)  # Its card is within reach again, if it was not before.
            return Refusal(reason)
        return deed(change, standing, *args, **kwargs)

    while isinstance(result := await services.change(transaction), _GroupsNeeded):
        members |= await memberships(services, result.groups)
    if isinstance(result, Refusal):
        raise result
    return result


async def is_approver(services: Services, person: Person, request: Request) -> bool:
    members = await memberships(services, request.terms.names)
    return not as_approver(services.settings, Standing(request, person, members))


def as_approver(settings: Settings, standing: Standing) -> str:
    request, person = standing.request, standing.person
    # Approvers are named one by one. A requester is entitled only for as long as they are admitted.
    shut_out = not person.admitted and person.is_same_as(request.requester)
    entitled = may_decide(settings, request.terms, person.account, request.requester, standing.members)
    if entitled and not shut_out and request.question.kind != "handover":
        return ""
    return _("You cannot decide this. It is for {who}.").format(who=cards.who_decides(request))


def as_requester(_settings: Settings, standing: Standing) -> str:
    request, person = standing.request, standing.person
    if person.is_operator or (person.is_same_as(request.requester) and not request.is_recheck):
        return ""
    return _("Only the requester or an operator can do that.")


def look(_change: Change, standing: Standing) -> Request:
    """Changes nothing: for checking a right before a form opens."""
    return standing.request


def approve(change: Change, standing: Standing) -> str:
    request, person = standing.request, standing.person
    if not request.can_be_approved:
        return _("This needs an answer first.")
    repeated = person.has_voted_on(request)
    if not repeated:
        request = replace(request, votes=(*request.votes, person.actor))
        audit.record(change, request, "vote", person.account)
    voters = [vote.account for vote in request.votes]
    if not still_needed(change.settings, request.terms, voters, request.requester, standing.members):
        store.settle(change, request, "approved", request.votes)
        return ""
    if repeated:
        return _("Your vote already counts. Someone else must approve too.")
    store.save(change, request)
    return _("Your vote counts. Someone else must approve too.")


def reject(change: Change, standing: Standing, reason: str = "") -> str:
    store.settle(change, standing.request, "rejected", (standing.person.actor,), reason)
    return ""


def withdraw(change: Change, standing: Standing) -> str:
    store.settle(change, standing.request, "withdrawn", (standing.person.actor,))
    return ""


def revise(change: Change, standing: Standing, wish: str) -> str:
    store.settle(change, standing.request, "revised", (standing.person.actor,), wish)
    return ""


def edit(change: Change, standing: Standing, args: Json) -> str:
    """A new revision. An answer to a question is also its author's vote; an edited action still needs one."""
    settings, before = change.settings, standing.request
    if before.question.kind == "approval":
        args = fill_defaults(Shape.of(before.question.schema), args)
    if args == before.args and before.is_answered:
        return _("Nothing was changed.")
    if before.question.is_unreadable and starts_with_refusal(args["answer"]):
        return reject(change, standing, args["answer"])
    terms = after_edit(before.terms, terms_for(settings, before.question, args, before.requester))
    edits = (*before.edits, Edit(standing.person.actor, before.args, args))
    request = replace(before, args=args, terms=terms, edits=edits, revision=before.revision + 1, votes=())
    audit.record(change, request, "edited", standing.person.account, before=before.args, after=args)
    request = mark_repeat(request, read_decided(change.connection, request.conversation.id))
    standing = replace(standing, request=set_terms(change, request))
    if request.question.kind in ("approval", "plan") or as_approver(settings, standing):
        return ""
    return approve(change, standing)


def pick(change: Change, standing: Standing, option: int) -> str:
    options = standing.request.question.options
    if standing.request.question.kind != "choice" or option >= len(options):
        return _("This button is not valid.")
    return edit(change, standing, {"answer": options[option]})


def _staleness(settings: Settings, standing: Standing, reference: Reference) -> str:
    request = standing.request
    if request.state != "open":
        # Whoever gets only a status learns no more from a late press.
        unnamed = standing.person.is_same_as(request.requester) and not audience.card_at_home(
            settings, request
        )
        outcome = cards.show(settings, request, "status").text if unnamed else cards.outcome(request)
        return _("This is already settled. {outcome}").format(outcome=outcome)
    if reference.revision not in (None, request.revision):
        return _("This request was edited in the meantime. Check the card as it is now, then press again.")
    return ""
