"""Buttons and modals. A button's data only names something: the rest is looked up and checked."""

import re
from dataclasses import replace

from ..adapters.content import Card
from ..adapters.events import Address, HomeOpened, Press, Response, Submission
from ..approvals.forms import FormErrors
from ..approvals.language import _
from . import drafts, inbox, picker, places
from .forms import REQUEST_FORMS, Sheet, request_sheet
from .history import HISTORY_FORMS, history_sheet
from .people import Person
from .requests import cards, deciding, handover, twins
from .requests.deciding import Reference, Refusal
from .requests.pending import waiting_for
from .services import Change, Services
from .text import sendable
from .work import Command

_DATA = re.compile(r"[\w:.~-]{1,64}", re.ASCII)


async def handle(services: Services, person: Person, event: Press | Submission | HomeOpened) -> Response:
    try:
        match event:
            case HomeOpened():
                response = Response()
            case _ if not _DATA.fullmatch(event.data):
                raise _invalid()
            case Press():
                response = await _press(services, person, event)
            case Submission():
                sheet = await sheet_for(services, person, event.data)
                response = Response(
                    await sheet.submit({key: sendable(text) for key, text in event.values.items()})
                )
    except FormErrors as errors:
        return Response(errors=errors.by_key)
    except Refusal as refusal:
        response = (
            Response(errors={"": str(refusal)}) if isinstance(event, Submission) else Response(str(refusal))
        )
    on_home = isinstance(event, HomeOpened) or (
        isinstance(event, Press) and not event.address and not response.form
    )
    return replace(response, home=await _home(services, person)) if on_home else response


async def sheet_for(services: Services, person: Person, subject: str) -> Sheet:
    match subject.split(":"):
        case [verb, request_id, revision] if verb in REQUEST_FORMS and revision.isdigit():
            return await request_sheet(services, person, verb, request_id, int(revision))
        case [verb, turn] if verb in HISTORY_FORMS and turn.isdigit():
            return await history_sheet(services, person, verb, int(turn))
        case _:
            raise _invalid()


async def _press(services: Services, person: Person, press: Press) -> Response:
    verb, *rest = press.data.split(":")
    if press.message_id and press.address and rest and verb not in ("draft", "do", "page"):
        await services.change(twins.adopt, rest[0], press.address, press.message_id)
    match press.data.split(":"):
        case ["approve" | "reject" | "withdraw" | "handback" | "pick" as verb, request_id, *numbers]:
            return Response(await _decide(services, person, press, verb, request_id, _numbers(numbers)))
        case ["draft", draft_id, step, *numbers]:
            return Response(await _fill(services, person, draft_id, step, _numbers(numbers)))
        case ["do", "retry" | "agent" | "point" | "rewind" as name, argument] if press.address:
            own_chat = await services.adapter(person.account).direct_address(person.account)
            private = own_chat.whole_chat == press.address.whole_chat
            command = Command(name, argument, press.sender, private, str(press.address))
            await services.change(_queue, press.key, press.address, command)
            return Response()
        case ["page", page, *subject]:
            return await _open_form(services, person, press, ":".join(subject), *_numbers([page]))
        case _:
            return await _open_form(services, person, press, press.data, 0)


def _queue(change: Change, key: str, address: Address, command: Command) -> None:
    # A private thread that is no place of its own continues its chat's conversation.
    continues_chat = command.private and not places.look_up(change.connection, str(address)).epoch
    place = address.whole_chat if continues_chat else str(address)
    inbox.add(change, place, key, command.sender.account, command)


async def _decide(
    services: Services, person: Person, press: Press, verb: str, request_id: str, numbers: list[int]
) -> str:
    if len(numbers) != (2 if verb == "pick" else 1):
        raise _invalid()
    if verb == "handback":
        as_staff = await handover.as_staff_at(services, request_id, press.address)
        return await deciding.do(services, person, Reference(request_id, None), as_staff, handover.hand_back)
    right, deed = {
        "approve": (deciding.as_approver, deciding.approve),
        "reject": (deciding.as_approver, deciding.reject),
        "pick": (deciding.as_approver, deciding.pick),
        "withdraw": (deciding.as_requester, deciding.withdraw),
    }[verb]
    reference = Reference(request_id, None if verb == "withdraw" else numbers[0])
    return await deciding.do(services, person, reference, right, deed, *numbers[1:])


async def _open_form(services: Services, person: Person, press: Press, subject: str, page: int) -> Response:
    sheet = await sheet_for(services, person, subject)
    if size := services.adapter(person.account).modal_fields:
        return Response(form=sheet.modal(page, size))
    if not press.address:
        raise _invalid()
    await services.change(picker.begin, sheet, str(press.address), person.account)
    return Response()


async def _fill(services: Services, person: Person, draft_id: str, step: str, numbers: list[int]) -> str:
    draft = await services.db.run(drafts.read, draft_id)
    if draft is None:
        return _("This form is closed.")
    if draft.account != person.account:
        return _("Someone else is filling in this form.")
    try:
        if step != "cancel":
            return await picker.press(
                services, await sheet_for(services, person, draft.subject), draft, step, numbers
            )
    except Refusal:
        await services.change(drafts.discard, draft)
        raise
    await services.change(drafts.discard, draft)
    return ""


async def _home(services: Services, person: Person) -> tuple[Card, ...]:
    waiting, more = await waiting_for(services, person)
    shown = tuple(cards.show(services.settings, request, role) for request, role in waiting)
    if more:
        return (*shown, Card(text=_("More requests wait. They appear here as these are decided.")))
    return shown or (Card(text=_("Nothing waits for you.")),)


def _numbers(words: list[str]) -> list[int]:
    if not all(word.isdigit() for word in words):
        raise _invalid()
    return [int(word) for word in words]


def _invalid() -> Refusal:
    return Refusal(_("This button is not valid."))
