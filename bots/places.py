"""A place is where a conversation happens. One worker at a time holds it, by its epoch."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import sqlalchemy as sa

from ..adapters.events import Address
from .hosting.contract import Replaced
from .outbox import in_chat
from .requests import store
from .services import Change
from .settings import Settings
from .storage.database import upserts
from .storage.tables import drafts, inbox, outbox, places, requests, turns
from .work import MAIN_AGENT, Attempt, Conversation

_HELD = (places.c.address == sa.bindparam("place")) & (places.c.epoch == sa.bindparam("held"))
_FENCE = places.update().where(_HELD).values(epoch=places.c.epoch)
_CLAIM = upserts(
    places,
    lambda insert: insert.on_conflict_do_update(
        index_elements=["address"], set_={"epoch": places.c.epoch + 1}
    ).returning(places),
)


@dataclass(frozen=True)
class Place:
    address: str
    first_address: str
    epoch: int
    agent: str | None
    generations: dict[str, int]
    attempt: Attempt | None

    def conversation(self, settings: Settings) -> Conversation:
        """The one that a new message joins."""
        chosen = self.agent == MAIN_AGENT or self.agent in settings.agents
        agent = self.agent if self.agent and chosen else self._agent_of_chat(settings)
        name = self.first_address if agent == MAIN_AGENT else f"{self.first_address}~{agent}"
        generation = self.generations.get(agent)
        return Conversation(f"{name}#{generation}" if generation else name, agent)

    def fence(self, connection: sa.Connection, **values: object) -> None:
        """Lock the place for this transaction and set these columns, or raise `Replaced`."""
        if not connection.execute(_FENCE, {"place": self.address, "held": self.epoch, **values}).rowcount:
            raise Replaced(self.address)

    def _agent_of_chat(self, settings: Settings) -> str:
        chats = {Address.parse(address).whole_chat for address in (self.address, self.first_address)}
        listed = (name for name, agent in settings.agents.items() if not chats.isdisjoint(agent.channels))
        return next(listed, MAIN_AGENT)


def claim(connection: sa.Connection, addresses: Iterable[str]) -> list[Place]:
    """Take these places from whoever had them."""
    first = [
        {"address": each, "first_address": each, "epoch": 1, "generations": {}} for each in sorted(addresses)
    ]
    return [Place(*row) for row in connection.execute(_CLAIM[connection.dialect.name], first)]


def look_up(connection: sa.Connection, address: str) -> Place:
    row = connection.execute(sa.select(places).where(places.c.address == address)).first()
    return Place(*row) if row else Place(address, address, 0, None, {}, None)


def start_afresh(change: Change, place: Place, *agents: str) -> Place:
    generations = place.generations | {agent: place.generations.get(agent, 1) + 1 for agent in agents}
    place.fence(change.connection, generations=generations)
    return replace(place, generations=generations)


def move_chat(change: Change, old: Address, new_chat: str) -> None:
    """A Telegram group that became a supergroup keeps its conversations and cards under its new id."""
    connection = change.connection
    before, after = old.whole_chat, Address(old.platform, new_chat).whole_chat

    def moved(column: sa.ColumnElement[str]) -> sa.ColumnElement[str]:
        return after + sa.func.substr(column, len(before) + 1, type_=sa.Text)

    for place in connection.execute(sa.select(places).where(in_chat(places.c.address, old))).all():
        # The claim ends a turn that a message under the new id has already started.
        [newcomer] = claim(connection, [after + place.address.removeprefix(before)])
        connection.execute(places.delete().where(places.c.address == place.address))
        newcomer.fence(
            connection,
            first_address=place.first_address,
            agent=place.agent,
            generations=place.generations,
            attempt=place.attempt,
        )
        change.inboxes.add(newcomer.address)
    for request in store.lock_all(change, in_chat(requests.c.address, old)):
        body = replace(request, address=after + request.address.removeprefix(before))
        connection.execute(requests.update().where(requests.c.id == request.id).values(body=body))

    # Message ids do not carry over, so open cards are sent again.
    still_open = sa.select(requests.c.id).where(requests.c.state == "open")
    mail = outbox.update().where(in_chat(outbox.c.address, old))
    connection.execute(mail.where(outbox.c.request_id.in_(still_open)).values(due_at=0, owner=change.replica))
    connection.execute(mail.values(sent=[], message_id=None))
    for table in (inbox, outbox, requests, turns, drafts):
        connection.execute(
            table.update().where(in_chat(table.c.address, old)).values(address=moved(table.c.address))
        )
    change.outboxes.add(after)
