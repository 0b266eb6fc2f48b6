"""What a turn's ending means for the people in the conversation, and for its requests."""

from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa
from pydantic import ValidationError

from ..adapters.content import Button, Card
from ..approvals.language import _
from ..approvals.pauses import ABANDON, TooLarge, answer_to
from ..approvals.question import Json, Question
from . import audit, turn_log
from .hosting.contract import Outcome
from .requests import opening, store
from .requests.cards import went_unasked
from .requests.model import Request
from .requests.opening import Origin
from .services import Change
from .storage.tables import requests
from .turn_log import Logged
from .work import Conversation

_RUNS = {
    "failed": "interrupted",
    "stopped": "interrupted",
    "changed": "skipped",
    "unknown": "unknown",
    "unasked": "unasked",
}


def notice(turn: Logged, outcome: Outcome, stopped_because: str) -> Card | None:
    # With an action's outcome unknown, going on is for its approver to decide.
    retry = () if outcome.unknown else (Button(_("Retry"), f"do:retry:{turn.id}"),)
    match outcome.ending:
        case "failed" if isinstance(outcome.error, TooLarge):
            return Card(
                text=_("The agent's request is too large to review, so nothing was done: {cause}").format(
                    cause=outcome.error
                )
            )
        case "failed":
            return Card(text=_("Something went wrong, and I could not finish that."), buttons=retry)
        case "stopped" if stopped_because == "limit":
            return Card(text=_("That took too long, so I stopped."), buttons=retry)
        case "stopped" if stopped_because != "interrupted":
            return Card(
                text=_("Stopped."), buttons=tuple(replace(button, label=_("Continue")) for button in retry)
            )
        case "changed" if isinstance(outcome.error, ValidationError):
            problems = outcome.error.errors()
            return Card(
                text=_("The agent refused these values, so nothing was done. It asks again."),
                facts=tuple((str((each["loc"] or [_("Answer")])[-1]), each["msg"]) for each in problems),
            )
        case "changed" if any(pause.replaces for pause in outcome.pauses):
            return Card(text=_("The details changed while this waited, so it needs a new decision."))
        case "changed":
            text = _(
                "The agent changed while this waited, so the decision was not applied. Nothing was done."
            )
            return Card(
                text=text,
                notes=(_("Here is what it asks now.") if outcome.pauses else _("Please ask again."),),
            )
        case "unasked":
            return Card(text=went_unasked())
        case "abandoned" if not outcome.said:
            return Card(text=_("All right, I have stopped there."))
        case "done" if not outcome.said and (
            refused := [each for each in outcome.decisions if each.verdict in ("reject", "revise")]
        ):
            is_all_refused = len(refused) == len(outcome.decisions)
            return Card(
                text=_("All right, I have stopped there.")
                if is_all_refused
                else _("Finished, without what was rejected.")
            )
        case "done" if not outcome.said:
            return Card(text=_("Done."))
    return None


def update_requests(
    change: Change, origin: Origin, outcome: Outcome, applied: Sequence[Request], *, is_retry: bool
) -> None:
    unknown = outcome.unknown if outcome.ending in ("unknown", "failed", "stopped") else ()
    opening.reconcile(change, origin, outcome.pauses, [request.id for request in applied])
    is_stopped_repeat = any(each.is_recheck and each.repeats and each.state != "approved" for each in applied)
    carried = [
        *applied,
        *(_interrupted(change, origin.conversation) if is_retry or is_stopped_repeat else ()),
    ]
    if outcome.would_repeat:
        run = "interrupted"
    elif unknown:
        run = "unknown"
    elif is_stopped_repeat or _fell_together(applied):
        run = "skipped"
    else:
        run = _RUNS.get(outcome.ending, "")
    for request in store.lock_all(change, requests.c.id.in_([request.id for request in carried])):
        if request.background:
            if outcome.ending == "unasked":
                request = store.save(change, replace(request, run="unasked"))
                audit.record(change, request, "outcome", outcome="unasked")
            if outcome.ending in ("changed", "unasked") and request.state == "open":
                opening.close(change, request)
            continue
        audit.record(
            change,
            request,
            "outcome",
            outcome="would_repeat" if outcome.would_repeat else "unknown" if unknown else outcome.ending,
        )
        if run != request.run and (request.state == "approved" or run == "unasked"):
            store.save(change, replace(request, run=run))
    if unknown:
        names = [name for name, _args in unknown]
        approved = _last_approved(change, origin.conversation)
        sources = [each for name, args in unknown for each in _approvals_of(name, args, approved)]
        args = (
            unknown[0][1]
            if len(unknown) == 1
            else {f"{n}. {name}": args for n, (name, args) in enumerate(unknown, 1)}
        )
        opening.ask_whether_to_rerun(
            change,
            origin,
            Question("approval", ", ".join(names)),
            args,
            sources,
            background=False,
            has_finished=outcome.would_repeat,
        )


def _fell_together(applied: Sequence[Request]) -> bool:
    """A rejection that the pause has no value for drops its approved calls too."""
    if len(applied) < 2 or not (pause := applied[0].pause):
        return False
    return answer_to(pause, [request.decision() for request in applied]) is ABANDON


def show_checklist(change: Change, conversation: Conversation, statuses: dict[str, str]) -> None:
    plan = next((each for each in _last_approved(change, conversation) if each.question.kind == "plan"), None)
    if plan and (plan := store.lock(change, plan.id)):
        store.save(change, replace(plan, checklist=plan.checklist | statuses))


def _interrupted(change: Change, conversation: Conversation) -> list[Request]:
    """The decisions that a retry carries on with: a new message drops them."""
    since = max((turn.at for turn in turn_log.messages(change.connection, conversation.id, 1)), default=0)
    approved = _last_approved(change, conversation)
    return [each for each in approved if each.run == "interrupted" and each.created_at >= since]


def _approvals_of(action: str, args: Json, approved: Sequence[Request]) -> Sequence[Request]:
    """What an action ran on. Where its values do not tell, that is all that were asked with the latest."""
    named = [each for each in approved if each.question.action == action] or approved
    exact = [each for each in named if each.args == args]
    return exact[:1] or [each for each in named if each.turn == named[0].turn]


def _last_approved(change: Change, conversation: Conversation) -> list[Request]:
    approved = sa.select(requests.c.body).where(
        requests.c.conversation == conversation.id, requests.c.state == "approved"
    )
    return list(change.connection.scalars(approved.order_by(requests.c.created_at.desc()).limit(100)))
