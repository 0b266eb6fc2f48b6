"""After a turn: make the requests agree with the pauses at which the graph now stands."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...approvals.identity import Speaker
from ...approvals.pauses import questions_of
from ...approvals.question import Json, Pause, Question
from ...approvals.rules import Terms, terms_for
from ...approvals.votes import can_be_met
from .. import audit, inbox, turn_log
from ..redaction import mask_secrets
from ..services import Change
from ..storage.tables import requests
from ..text import excerpt
from ..work import Conversation, Decided, Filed
from . import audience, store
from .delivery import report_undelivered
from .model import Request
from .rematching import rules_digest
from .repeats import mark_repeat, read_decided

CONTEXT_TURNS = 3
CONTEXT_LENGTH = 500


@dataclass(frozen=True)
class Origin:
    """The turn in which requests arise."""

    conversation: Conversation
    address: str
    answer_in: str
    turn: int
    requester: Speaker


def reconcile(change: Change, origin: Origin, pauses: Sequence[Pause], applied: Sequence[str]) -> None:
    """`applied` are the ids of the requests whose decisions this turn took to the graph."""
    waiting = {pause.id: pause for pause in pauses}
    asked: set[str] = set()
    for request in store.lock_all(
        change, requests.c.conversation == origin.conversation.id, requests.c.blocking
    ):
        pause = request.pause
        if request.id in applied:
            store.save(change, replace(request, blocking=False), redraw=False)
        elif pause and pause.id in waiting and waiting[pause.id].value == pause.value:
            asked.add(pause.id)
        else:
            close(change, request)
    for pause in pauses:
        if pause.id not in asked:
            _ask(change, origin, pause)


def close(change: Change, request: Request) -> None:
    """The graph went on, or back, without this request's decision."""
    request = replace(request, blocking=False)
    if request.state in ("open", "approved"):
        store.settle(change, request, "closed")
    else:
        store.save(change, request, redraw=False)


def take_back(change: Change, request: Request) -> None:
    """Its tool never resumes, so a background action hears of it as it does when it was filed."""
    close(change, request)
    if request.state == "open" and request.question.background and not request.background:
        key, account = f"decided:{request.id}", request.requester.account
        inbox.add(change, request.address, key, account, Decided(request.id))


def ask_whether_to_rerun(
    change: Change,
    origin: Origin,
    question: Question,
    args: Json,
    approved: Sequence[Request],
    *,
    background: bool,
    has_finished: bool = False,
) -> None:
    """For each of the actions, any one of those who could approve it may say so."""
    demands = dict.fromkeys(replace(demand, quorum=1) for each in approved for demand in each.terms.demands)
    send_to = dict.fromkeys(address for each in approved for address in each.terms.send_to)
    terms = replace(approved[0].terms, demands=tuple(demands), send_to=tuple(send_to), expire_after=None)
    question = replace(
        question, kind="approval", args=args, is_private=any(each.is_private for each in approved)
    )
    request = _request(change, origin, None, 0, question, terms)
    _open(
        change, origin, replace(request, blocking=not background, background=background, repeats=has_finished)
    )


def _ask(change: Change, origin: Origin, pause: Pause) -> None:
    settings, decided = change.settings, read_decided(change.connection, origin.conversation.id)
    for position, question in enumerate(questions_of(pause)):
        terms = terms_for(settings, question, question.args, origin.requester)
        request = _request(change, origin, pause, position, question, terms)
        if question.kind == "handover" and not settings.staff_channel:
            _nobody_to_hand_to(change, origin, request)
            continue
        background = question.background is not None and audience.needs_others(settings, request)
        replaced = (
            each
            for each in decided
            if each.pause and (each.pause.id, each.position) == (pause.replaces, position)
        )
        if earlier := next(replaced, None):
            request = replace(
                request, revision=earlier.revision + 1, previous=(earlier.args, earlier.description)
            )
        request = mark_repeat(request, [each for each in decided if each is not earlier])
        _open(change, origin, replace(request, background=background))
        if background:
            inbox.add(
                change, origin.address, f"filed:{request.id}", origin.requester.account, Filed(request.id)
            )


def _request(
    change: Change, origin: Origin, pause: Pause | None, position: int, question: Question, terms: Terms
) -> Request:
    return Request(
        id=secrets.token_hex(6),
        conversation=origin.conversation,
        address=origin.address,
        turn=origin.turn,
        requester=origin.requester,
        pause=pause,
        position=position,
        question=question,
        args=question.args,
        terms=terms,
        rules=rules_digest(change.settings),
        created_at=change.now,
    )


def _open(change: Change, origin: Origin, request: Request) -> None:
    settings, terms = change.settings, request.terms
    request = replace(
        request, context=_context(change, origin), invitees=audience.invitees(settings, request)
    )
    store.add(change, request, origin.answer_in)
    audit.record(
        change, request, "asked", origin.requester.account, args=request.args, recheck=request.is_recheck
    )
    audit.record(change, request, "rule_matched", why=terms.why, approvers=terms.names)
    if not settings.platform_groups(terms.names) and not can_be_met(settings, terms, request.requester, {}):
        report_undelivered(
            change, request.id, "the approvers", "too few people besides the requester may decide"
        )


def _nobody_to_hand_to(change: Change, origin: Origin, request: Request) -> None:
    """The graph learns at once that nobody was reached, and says so in its own words."""
    store.add(change, replace(request, state="rejected"), origin.answer_in)
    inbox.add(change, origin.address, f"decided:{request.id}", origin.requester.account, Decided(request.id))


def _context(change: Change, origin: Origin) -> tuple[tuple[str, str], ...]:
    """The last turns, and always the last message, however many decisions have followed it."""
    connection, conversation = change.connection, origin.conversation.id
    recent = {
        turn.number: turn
        for turn in (
            *turn_log.latest(connection, conversation, CONTEXT_TURNS),
            *turn_log.messages(connection, conversation, 1),
        )
    }
    return tuple(
        (who, excerpt(mask_secrets(text), CONTEXT_LENGTH))
        for _number, turn in sorted(recent.items())
        for who, text in ((turn.speaker.name or turn.speaker.account, turn.text), ("", turn.answer))
        if text
    )
