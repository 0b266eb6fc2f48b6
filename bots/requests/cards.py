"""How a request looks in its present state: the approvers' card, and the requester's status."""

from collections.abc import Iterator, Sequence

from ...adapters.content import Button, Card, Style
from ...approvals.display import changes, facts_of, visible
from ...approvals.language import _
from ...approvals.rules import has_rule
from ..outbox import Role
from ..redaction import mask_secrets
from ..settings import Settings
from ..text import excerpt
from . import audience
from .masking import mask_request
from .model import Request

MOST_OPTION_BUTTONS = 12
LONGEST_OPTION_LABEL = 40


def show(settings: Settings, request: Request, role: Role) -> Card:
    request = mask_request(request)
    if role == "notice":
        return _notice(request)
    if request.question.kind == "handover":
        return _staff_card(request) if role == "card" else _handover_status(request)
    if role == "card" or (role == "home" and audience.card_at_home(settings, request)):
        return _card(settings, request, away=role == "card")
    return _status(request)


def button(label: str, verb: str, request: Request, style: Style = "plain", extra: str = "") -> Button:
    data = ":".join(filter(None, (verb, request.id, str(request.revision), extra)))
    return Button(label, data, style)


def subject(request: Request) -> str:
    """A few words by which to name it."""
    question = request.question
    return (
        mask_secrets(question.action)
        if question.kind == "approval"
        else excerpt(mask_secrets(question.description) or _title(request), 80)
    )


def summary(request: Request, *, with_values: bool = True) -> str:
    """Its subject, with enough of its values to tell it from another of the same action."""
    facts = (
        facts_of(request.question, mask_request(request).args)
        if request.question.kind == "approval" and with_values
        else ()
    )
    values = excerpt(", ".join(f"{label}: {excerpt(value, 40)}" for label, value in facts), 200)
    return visible(subject(request)) + (f" ({values})" if values else "")


def offers_feedback(settings: Settings, request: Request) -> bool:
    """Code that only appears to take feedback may act on it, which must not get around a rule."""
    feedback = request.question.feedback
    return feedback == "declared" or (feedback == "inferred" and not has_rule(settings, request.question))


def still_waiting(waiting: Sequence[Request]) -> str:
    text = _("I am still waiting for a decision on: {actions}. I will get to your message after that.")
    return text.format(actions=", ".join(map(subject, waiting)))


def outcome(request: Request) -> str:
    """Who decided what."""
    if request.is_recheck:
        words = {"approved": _("{who} chose to run it again."), "rejected": _("{who} chose to stop here.")}
    elif request.question.kind in ("approval", "plan"):
        words = {"approved": _("Approved by {who}."), "rejected": _("Rejected by {who}.")}
    else:
        words = {"approved": _("Answered by {who}."), "rejected": _("Declined by {who}.")}
    words |= {
        "revised": _("{who} asked for changes."),
        "withdrawn": _("Withdrawn by {who}."),
        "expired": _("Expired: nobody decided in time, so it counts as rejected."),
        "closed": _("Closed: the agent no longer waits for this."),
    }
    return words[request.state].format(who=", ".join(map(str, request.decided_by)))


def who_decides(request: Request) -> str:
    def one(approvers: tuple[str, ...], quorum: int) -> str:
        names = ", ".join(_requester(request) if name == "requester" else name for name in approvers)
        return names if quorum == 1 else _("{count} of {names}").format(count=quorum, names=names)

    return _(" and ").join(one(demand.approvers, demand.quorum) for demand in request.terms.demands)


def _card(settings: Settings, request: Request, *, away: bool) -> Card:
    notes = [_("Asked by {who}").format(who=_requester(request))]
    if away:
        notes += _context(request)
    if request.repeats and request.is_recheck:
        notes.append(_("For the agent's developer: an action in a @task is not repeated."))
    elif request.repeats:
        notes.append(_("The same action was already approved earlier in this conversation."))
    if request.repeats_rejected:
        notes.append(_("The same action was rejected earlier in this conversation."))
    if omitted := request.question.omitted_keys:
        notes.append(_("Too large to show: {names}").format(names=", ".join(map(visible, omitted))))
    notes += _describe_revision(request)
    notes += [*_edits(request), *(_quoted(str(remark.by), remark.text) for remark in request.remarks)]
    if request.state == "open":
        notes += _waiting_notes(settings, request)
    else:
        notes += [outcome(request), *([_("Note: {note}").format(note=request.note)] if request.note else [])]
    return Card(
        title=_title(request),
        text=_describe_recheck(request) if request.is_recheck else visible(request.description),
        facts=_facts(request),
        notes=(*notes, *_run_notes(request)),
        buttons=tuple(_buttons(settings, request, away=away)) if request.state == "open" else (),
    )


def _status(request: Request) -> Card:
    """Nothing of who voted, or why."""
    if request.is_recheck and request.state == "approved":
        text = _("An approver chose to run it again.")
    elif request.is_recheck and request.repeats and request.state == "rejected":
        text = _("An approver chose to stop here.")
    elif request.is_recheck and request.repeats and request.state == "open":
        text = _("Going on would do this a second time, so an approver is deciding whether to stop.")
    elif request.is_recheck and request.state == "rejected":
        text = _("An approver chose to stop here. It may have taken effect.")
    elif request.state != "open":
        unnamed = {
            "approved": _("Your request was approved."),
            "rejected": _("Your request was rejected."),
            "revised": _("An approver asked for changes."),
        }
        text = unnamed.get(request.state) or outcome(request)
    elif request.is_recheck:
        text = _("This was interrupted while it ran. An approver is checking whether it went through.")
    else:
        text = _("Your request is with the approvers. The answer will come here.")
    can_withdraw = request.state == "open" and not request.is_recheck
    return Card(
        title=_title(request),
        text=text,
        facts=() if request.is_private else _facts(request),
        notes=(*(() if request.is_private else _edits(request, named=False)), *_run_notes(request)),
        buttons=(button(_("Withdraw"), "withdraw", request),) if can_withdraw else (),
    )


def _notice(request: Request) -> Card:
    """For a requester whose message is held behind it."""
    if request.state != "open":
        return Card(text=_("I no longer wait for a decision on: {action}.").format(action=subject(request)))
    return Card(
        text=still_waiting([request]),
        notes=(summary(request),)
        if request.question.kind == "approval" and request.args and not request.is_private
        else (),
        buttons=(button(_("Withdraw"), "withdraw", request),),
    )


def _staff_card(request: Request) -> Card:
    notes = [_("Asked by {who}").format(who=_requester(request))]
    notes += _context(request)
    if request.state != "open":
        back = _("Handed back by {who}.").format(who=", ".join(map(str, request.decided_by)))
        ending = back if request.state == "approved" else outcome(request)
        return Card(_("Back with the agent"), request.question.description, notes=(*notes, ending))
    return Card(
        _("A person is needed"),
        request.question.description,
        notes=(*notes, _("Reply to this message to write to them.")),
        buttons=(button(_("Hand back"), "handback", request, "primary"),),
    )


def _handover_status(request: Request) -> Card:
    if request.state != "open":
        return Card(text=_("You are back with the agent."))
    return Card(
        text=_("I have asked a person to take over. What you write here now goes to them."),
        buttons=(button(_("Withdraw"), "withdraw", request),),
    )


def _title(request: Request) -> str:
    kind, action = request.question.kind, visible(request.question.action)
    if request.is_recheck and request.repeats:
        return _("Already done: {action}").format(action=action)
    if request.is_recheck:
        return _("Outcome unknown: {action}").format(action=action)
    if kind != "approval":
        return _("Plan") if kind == "plan" else _("Question")
    titles = {
        "open": _("Approval needed: {action}"),
        "approved": _("Approved: {action}"),
        "rejected": _("Rejected: {action}"),
        "revised": _("Changes requested: {action}"),
        "withdrawn": _("Withdrawn: {action}"),
        "expired": _("Expired: {action}"),
    }
    return titles.get(request.state, _("Closed: {action}")).format(action=action)


def _quoted(who: str, words: str) -> str:
    """Marked on every line, so that neither a name nor words can pass for the card's own notes."""
    return "\n".join(f"│ {visible(line)}" for line in f"{who}: {words}".splitlines())


def _describe_revision(request: Request) -> Iterator[str]:
    if request.previous is None:
        return
    args, description = request.previous
    first_args = request.edits[0].before if request.edits else request.args
    is_comparable = request.question.kind == "approval" or args.keys() == first_args.keys()
    lines = (
        [f"{label}: {old} → {new}" for label, old, new in changes(request.question, args, first_args)]
        if is_comparable
        else []
    )
    if description != request.description:
        lines.append(_quoted(_("Before"), description))
    yield "\n".join((_("This changed after the last decision, so it needs a new one."), *lines))


def _describe_recheck(request: Request) -> str:
    if request.repeats:
        return _(
            "This approved action has already run. The agent can only go on by running it a second time."
        )
    return _(
        "This approved action started, but no result was saved, so it may or may not have taken effect. "
        "Check before you run it again."
    )


def _requester(request: Request) -> str:
    # People choose their own names, so the account stands beside it.
    requester = request.requester
    return f"{visible(requester.name)} ({requester.account})" if requester.name else requester.account


def _context(request: Request) -> list[str]:
    return [_quoted(who or _("Agent"), text) for who, text in request.context]


def _facts(request: Request) -> tuple[tuple[str, str], ...]:
    facts = facts_of(request.question, request.args, statuses=request.checklist or None)
    if request.state == "open" and request.question.kind == "choice" and not _option_buttons_fit(request):
        facts += tuple((str(number), option) for number, option in enumerate(request.question.options, 1))
    return facts


def _edits(request: Request, *, named: bool = True) -> Iterator[str]:
    # The first edit of a question is its answer.
    for edit in request.edits[0 if request.question.kind in ("approval", "plan") else 1 :]:
        heading = _("Edited by {who}:").format(who=edit.by) if named else _("Edited:")
        lines = (
            f"{label}: {old} → {new}"
            for label, old, new in changes(request.question, edit.before, edit.after)
        )
        yield "\n".join((heading, *lines))


def _waiting_notes(settings: Settings, request: Request) -> Iterator[str]:
    if audience.needs_others(settings, request):
        yield _("To be decided by {who}.").format(who=who_decides(request))
    if request.votes:
        yield _("Votes so far: {who}.").format(who=", ".join(map(str, request.votes)))
    if "escalate" in request.fired:
        yield _("Escalated, since nobody decided in time.")
    if request.question.kind == "text" and not request.is_answered:
        yield _("Reply with your answer.")
    if request.question.kind == "plan":
        yield _("Or reply with what should change.")


def went_unasked() -> str:
    return _(
        "The agent went on without reading this decision, so I stopped it. "
        "Check whether the action took effect as first proposed."
    )


def _run_notes(request: Request) -> tuple[str, ...]:
    notes = {
        "done": _("The action has run."),
        "failed": _("The action could not be carried out."),
        "interrupted": _("The agent did not finish its turn after this decision."),
        "skipped": _("Not carried out: the agent could not apply this decision."),
        "unknown": _("It is unknown whether the action finished."),
        "unasked": went_unasked(),
    }
    return (notes[request.run],) if request.run in notes else ()


def _buttons(settings: Settings, request: Request, *, away: bool) -> Iterator[Button]:
    question = request.question
    if request.is_recheck:
        yield button(_("Run again"), "approve", request, "danger")
        yield button(_("Stop here"), "reject", request)
        return
    if request.is_answered:
        if request.can_be_approved:
            yield button(_("Approve"), "approve", request, "primary")
    elif question.kind == "choice" and _option_buttons_fit(request):
        yield from (
            button(option, "pick", request, extra=str(n)) for n, option in enumerate(question.options)
        )
    else:
        yield button(_("Answer"), "edit", request, "primary")
    yield button(_("Reject"), "reject", request, "danger")
    if request.is_answered:
        if question.can_edit or question.kind not in ("approval", "plan"):
            yield button(_("Edit"), "edit", request)
        if offers_feedback(settings, request):
            yield button(_("Request changes"), "revise", request)
        yield button(_("Reject with reason"), "reason", request)
    if audience.needs_others(settings, request):
        yield button(_("Ask requester"), "ask", request)
        if not away:
            yield button(_("Withdraw"), "withdraw", request)


def _option_buttons_fit(request: Request) -> bool:
    options = request.question.options
    return len(options) <= MOST_OPTION_BUTTONS and all(
        0 < len(each.strip()) <= LONGEST_OPTION_LABEL for each in options
    )
