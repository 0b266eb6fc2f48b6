"""A conversation that the staff have taken over: who may write to whom, and handing it back."""

from dataclasses import replace

from ...adapters.content import Card, File
from ...adapters.events import Address
from ...approvals.language import _
from .. import outbox
from ..services import Change, Services
from ..settings import Settings
from . import store
from .deciding import Right, Standing
from .model import Remark, Request
from .remarks import with_file_names


async def as_staff_at(services: Services, request_id: str, address: Address | None) -> Right:
    """Whoever can write in the chat that has the staff's card is staff."""
    chats = [Address.parse(each).whole_chat for each in await services.db.run(store.cards_away, request_id)]

    def right(_settings: Settings, standing: Standing) -> str:
        is_staff = address and address.whole_chat in chats and standing.request.question.kind == "handover"
        return "" if is_staff else _("Only the staff can do that.")

    return right


def as_participant(_settings: Settings, standing: Standing) -> str:
    """Everyone admitted to a conversation may write to the staff who took it over."""
    return "" if standing.person.admitted else _("Only the requester or an operator can do that.")


def hand_back(change: Change, standing: Standing) -> str:
    store.settle(change, standing.request, "approved", (standing.person.actor,))
    return ""


async def staff_thread(services: Services, request: Request) -> str:
    [(address, message_id), *_others] = (await services.db.run(store.cards_away, request.id)).items()
    adapter = services.adapters.get(Address.parse(address).platform)
    return (
        str(adapter.thread_under(Address.parse(address), message_id)) if adapter and message_id else address
    )


def relay(change: Change, standing: Standing, key: str, to: str, text: str, files: list[File]) -> str:
    request, actor = standing.request, standing.person.actor
    contents = [*([Card(text=text, notes=(str(actor),))] if text else []), *files]
    posted = [
        outbox.post(change, to, f"relay:{key}:{number}", content, request_id=request.id, role="relay")
        for number, content in enumerate(contents)
    ]
    if any(posted):
        remark = Remark(actor, with_file_names(text, files))
        store.save(change, replace(request, remarks=(*request.remarks, remark)), redraw=False)
    return ""
