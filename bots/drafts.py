"""Forms in the making, where they are filled with buttons and replies. They outlast a restart."""

import secrets
from dataclasses import asdict, dataclass, replace

import sqlalchemy as sa

from ..adapters.content import Card
from . import outbox
from .services import Change
from .storage.tables import drafts

ONLY_FIELD = "*"
"""Awaited by a form of one field, which the reply also submits."""

_AT = sa.select(drafts).where(drafts.c.address == sa.bindparam("at")).order_by(drafts.c.asked_at.desc())


@dataclass(frozen=True)
class Draft:
    id: str
    address: str
    account: str
    subject: str
    request_id: str | None
    typed: dict[str, str]
    awaiting: str | None
    asked_at: float

    @property
    def answers_an_approver(self) -> bool:
        return self.subject.startswith("reply:")

    @property
    def picker_key(self) -> str:
        return f"picker:{self.id}"

    @property
    def prompt_prefix(self) -> str:
        return f"prompt:{self.id}:{self.awaiting}:"


def begin(change: Change, address: str, account: str, subject: str, request_id: str | None) -> Draft:
    """It replaces the person's earlier form about that request. Approvers' questions all stay open."""
    draft = Draft(secrets.token_hex(6), address, account, subject, request_id, {}, None, change.now)
    for earlier in () if draft.answers_an_approver else at(change.connection, address):
        if (earlier.account, earlier.request_id) == (account, request_id) and not earlier.answers_an_approver:
            discard(change, earlier)
    change.connection.execute(drafts.insert(), asdict(draft))
    return draft


def read(connection: sa.Connection, draft_id: str) -> Draft | None:
    row = connection.execute(sa.select(drafts).where(drafts.c.id == draft_id)).first()
    return Draft(*row) if row else None


def at(connection: sa.Connection, address: str) -> list[Draft]:
    """Most recently used first."""
    return [Draft(*row) for row in connection.execute(_AT, {"at": address})]


def prompt(change: Change, draft: Draft, field: str, card: Card) -> None:
    draft = replace(draft, awaiting=field, asked_at=change.now)
    change.connection.execute(
        drafts.update().where(drafts.c.id == draft.id).values(awaiting=field, asked_at=change.now)
    )
    outbox.post(change, draft.address, draft.prompt_prefix + secrets.token_hex(4), card, role="prompt")


def fill(change: Change, draft: Draft, field: str, text: str) -> Draft:
    mine = drafts.c.id == draft.id
    typed = change.connection.scalar(sa.select(drafts.c.typed).where(mine).with_for_update()) or {}
    draft = replace(draft, typed={**typed, field: text}, awaiting=None)
    change.connection.execute(drafts.update().where(mine).values(typed=draft.typed, awaiting=None))
    return draft


def discard(change: Change, draft: Draft) -> None:
    change.connection.execute(drafts.delete().where(drafts.c.id == draft.id))
    outbox.rewrite(change, draft.picker_key, None)
