"""A card that was sent twice, because the platform's first answer was lost. A press tells us where it is."""

import sqlalchemy as sa

from ...adapters.events import Address
from ...approvals.language import in_language
from .. import outbox
from ..services import Change
from ..storage import tables
from . import cards, store


def adopt(change: Change, request_id: str, address: Address, message_id: str) -> None:
    """Keep this message up to date from now on, unless it is one that we know."""
    if outbox.replied_to(change.connection, address, message_id):
        return
    mail = tables.outbox.c
    copies = change.connection.execute(
        sa.select(mail.role, mail.locale).where(
            mail.request_id == request_id,
            mail.locale.is_not(None),
            mail.role != "notice",
            mail.address == str(address),
        )
    ).all()
    if copies and (request := store.lock(change, request_id)):
        role, locale = copies[0]
        with in_language(locale):
            card = cards.show(change.settings, request, role)
        key = f"card:{request_id}:twin:{address}:{message_id}"
        outbox.post(
            change,
            str(address),
            key,
            card,
            replacing=message_id,
            request_id=request_id,
            role=role,
            locale=locale,
        )
