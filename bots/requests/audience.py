"""Who gets to see a request's card, and where."""

from ...adapters.events import Address
from ...approvals.votes import may_decide, still_needed
from ..settings import Settings
from .model import Request


def requester_may_decide(settings: Settings, request: Request) -> bool:
    # A requester counts only as "requester", never through a group, so no memberships are needed.
    return may_decide(settings, request.terms, request.requester.account, request.requester, {})


def needs_others(settings: Settings, request: Request) -> bool:
    voters = [request.requester.account]
    return bool(still_needed(settings, request.terms, voters, request.requester, {}))


def card_at_home(settings: Settings, request: Request) -> bool:
    """Whether the conversation shows the card itself, rather than a status."""
    if request.question.kind == "handover":
        return False
    return requester_may_decide(settings, request) or (
        "" in request.terms.send_to and _in_approvers_sight(settings, request)
    )


def locale_at_home(settings: Settings, request: Request) -> str:
    """A card that others decide in a shared chat is not for its requester alone."""
    shared = not request.requester.private and card_at_home(settings, request)
    return settings.language if shared and needs_others(settings, request) else request.requester.locale


def channels(settings: Settings, request: Request) -> list[str]:
    if request.question.kind == "handover":
        return [settings.staff_channel] if settings.staff_channel else []
    return [address for address in request.terms.send_to if address not in ("", "dm")]


def invitees(settings: Settings, request: Request) -> tuple[str, ...]:
    """Approvers who get the card as a direct message: also when it would else wait where they cannot look."""
    if request.question.kind == "handover" or not needs_others(settings, request):
        return ()
    out_of_sight = "" in request.terms.send_to and not _in_approvers_sight(settings, request)
    wanted = "dm" in request.terms.send_to or out_of_sight
    return tuple(name for name in request.terms.names if name != "requester") if wanted else ()


def _in_approvers_sight(settings: Settings, request: Request) -> bool:
    """Whether its conversation is shared, may show its card, and is on its approvers' platform."""
    if request.requester.private or (request.is_private and not requester_may_decide(settings, request)):
        return False
    platform = Address.parse(request.address).platform

    def present(approvers: tuple[str, ...]) -> bool:
        names = (*settings.expand(approvers, {}), *settings.platform_groups(approvers))
        return "requester" in approvers or any(
            name.startswith((f"{platform}:", f"{platform}-group:")) for name in names
        )

    return all(present(demand.approvers) for demand in request.terms.demands)
