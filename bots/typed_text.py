"""Gives a typed message to the prompt, question, plan or staff that waits for it. Text never approves."""

from collections.abc import Sequence

from ..adapters.events import Address, Message
from ..approvals.forms import FormErrors
from ..approvals.language import _
from ..approvals.question import Question
from . import attachments, drafts, outbox, picker
from .desk import Desk
from .drafts import Draft
from .forms import request_sheet
from .outbox import Posted
from .people import Person
from .presses import sheet_for
from .requests import deciding, handover, remarks, store
from .requests.deciding import Reference, Refusal
from .requests.model import Request
from .services import Services
from .work import Entry

FORM_PATIENCE = 3600
"""Seconds after which a forgotten form takes only direct replies."""
_TAKE_TEXT = ("text", "choice", "plan")


async def deliver(
    desk: Desk,
    entry: Entry,
    message: Message,
    person: Person,
    blocking: Sequence[Request],
    open_drafts: Sequence[Draft],
) -> bool:
    """False if the message is for the agent."""
    db = desk.services.db
    target = await db.run(outbox.replied_to, message.address, message.reply_to) if message.reply_to else None
    about = target.request_id if target and target.role != "notice" else None
    replied = await db.run(store.read, about) if about else None
    under_card = replied and replied.address != desk.address and not (message.private or message.mentioned)
    if replied and under_card and replied.question.kind == "handover" and replied.state != "open":
        text = _("They are back with the agent, so that was not passed on.")
        await desk.reply(entry, text, key=f"too-late:{replied.id}:{person.account}")
        return True
    # A recording comes here again as text.
    unheard = person.admitted and attachments.is_spoken(message)
    try:
        if replied and replied.state == "open" and replied.question.kind == "handover":
            told = await _relay(desk, entry, message, person, replied)
        elif unheard and replied and replied.state == "open" and replied.question.kind in _TAKE_TEXT:
            told = None
        elif replied and replied.state == "open" and _takes(replied, message):
            told = await _answer(desk, entry, message, person, replied)
        elif under_card:
            told = ""  # Approvers talking among themselves.
        elif draft := _draft_for(entry, message, person, target, open_drafts):
            needs_words = unheard and not draft.answers_an_approver
            told = None if needs_words else await _fill(desk, entry, message, person, draft)
        else:
            told = await _tell_a_request(desk, entry, message, person, blocking)
    except Refusal as refusal:
        told = str(refusal)
    except FormErrors as errors:
        told = "\n".join(errors.by_key.values())
    if told is not None:
        await desk.reply(entry, told)
    return told is not None


def _draft_for(
    entry: Entry, message: Message, person: Person, target: Posted | None, open_drafts: Sequence[Draft]
) -> Draft | None:
    theirs = [draft for draft in open_drafts if draft.account == person.account and draft.awaiting]
    if target and target.role == "prompt":
        if draft := next((draft for draft in theirs if target.key.startswith(draft.prompt_prefix)), None):
            return draft
        raise Refusal(_("That prompt is no longer open for you."))
    for draft in theirs:
        age = entry.received_at - draft.asked_at
        if age >= 0 and (draft.answers_an_approver or (message.text and age < FORM_PATIENCE)):
            return draft
    return None


async def _fill(desk: Desk, entry: Entry, message: Message, person: Person, draft: Draft) -> str:
    services = desk.handling(entry)
    try:
        if message.attachments and draft.answers_an_approver:
            return await _answer_with_files(services, message, person, draft)
        return await picker.take_text(
            services, await sheet_for(services, person, draft.subject), draft, message.text
        )
    except Refusal:
        await desk.services.change(drafts.discard, draft)
        raise


async def _answer_with_files(services: Services, message: Message, person: Person, draft: Draft) -> str:
    files, problems = await attachments.as_files(services, message)
    if problems:
        return "\n".join(problems)
    reference = Reference(draft.request_id or "", None)
    told = await deciding.do(
        services, person, reference, deciding.as_requester, remarks.answer_approver, message.text, files
    )
    await services.change(drafts.discard, draft)
    return told


async def _tell_a_request(
    desk: Desk, entry: Entry, message: Message, person: Person, blocking: Sequence[Request]
) -> str | None:
    here = [
        each
        for each in blocking
        if each.state == "open" and each.conversation == (entry.conversation or desk.conversation)
    ]
    for request in sorted(here, key=lambda each: each.question.kind == "plan"):
        if request.question.kind == "handover" and person.admitted and message.reach != "overheard":
            return await _relay(desk, entry, message, person, request)
        # What was typed before a question was asked is no answer to it.
        fits = request.created_at <= entry.received_at and _takes(request, message)
        if fits and await deciding.is_approver(desk.services, person, request):
            return await _answer(desk, entry, message, person, request)
    return None


def _takes(request: Request, message: Message) -> bool:
    question, text = request.question, message.text.strip()
    if not text or message.attachments or request.is_recheck:
        return False
    if question.kind == "plan":
        return message.reach != "overheard"
    return not request.is_answered and (question.kind == "text" or bool(_option_named(question, text)))


def _option_named(question: Question, text: str) -> str:
    """A transcript ends in a full stop, which is no part of the option."""
    options = question.options if question.kind == "choice" else ()
    readings = (text.strip(), text.strip().rstrip(".。"))
    return next((each for each in readings if each.casefold() in map(str.casefold, options)), "")


async def _answer(desk: Desk, entry: Entry, message: Message, person: Person, request: Request) -> str:
    services = desk.handling(entry)
    if request.question.kind == "plan":
        reference = Reference(request.id, request.revision)
        return await deciding.do(
            services, person, reference, deciding.as_approver, deciding.revise, message.text
        )
    sheet = await request_sheet(services, person, "edit", request.id, request.revision)
    return await sheet.submit(
        {sheet.fields[0].key: _option_named(request.question, message.text) or message.text}
    )


async def _relay(desk: Desk, entry: Entry, message: Message, person: Person, request: Request) -> str:
    if request.address == desk.address:
        right, to = handover.as_participant, await handover.staff_thread(desk.services, request)
    else:
        right, to = (
            await handover.as_staff_at(desk.services, request.id, Address.parse(desk.address)),
            request.address,
        )
    files, problems = await attachments.as_files(desk.services, message)
    reference = Reference(request.id, None)
    await deciding.do(
        desk.handling(entry), person, reference, right, handover.relay, str(entry.id), to, message.text, files
    )
    return "\n".join(problems)
