"""Delivers the outbox: in order at each address, and side by side across addresses."""

import asyncio
import hashlib
import json
import logging
import time
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import OperationalError, SQLAlchemyError

from ..adapters.events import Address
from ..adapters.protocol import Adapter, MessageGone, Moved, Part, Refused, TryLater
from ..adapters.rendering import laid_out
from ..approvals.language import in_language
from . import metrics
from .outbox import redo
from .places import move_chat
from .replicas import ALIVE
from .requests.delivery import report_undelivered
from .services import Change, Services
from .storage.tables import outbox
from .text import sendable

log = logging.getLogger(__name__)

LONGEST_PAUSE = 30
FIRST_LOOK_PAUSE, LONGEST_LOOK_PAUSE = 0.01, 0.2
"""Seconds between looks at whether another replica has delivered the message ahead of ours."""
REPORT_AFTER_TRIES = 8
FIRST_CARD_RETRY, LONGEST_CARD_RETRY = 60, 3600
OUTDATED_CARD_RETRIES = 78
"""About three days of them."""
HISTORY_LAG = 1
"""Seconds before a platform is asked whether a message arrived."""

Row = sa.Row[*tuple[Any, ...]]

_QUEUES = (
    sa.select(
        sa.func.min(outbox.c.id).label("first"),
        sa.func.count().filter(outbox.c.owner == sa.bindparam("me")).label("ours"),
    )
    .where(
        outbox.c.address.in_(sa.bindparam("addresses", expanding=True)),
        outbox.c.due_at <= sa.bindparam("now"),
    )
    .group_by(outbox.c.address)
    .subquery()
)
_NEXT = sa.select(outbox, _QUEUES.c.ours).join(_QUEUES, outbox.c.id == _QUEUES.c.first)
_RECORD = outbox.update().where(
    outbox.c.id == sa.bindparam("row"),
    outbox.c.owner == sa.bindparam("me"),
    outbox.c.address == sa.bindparam("at"),  # If its chat has moved meanwhile, it must be sent there.
)
_IS_SHOWN = outbox.c.version == sa.bindparam("shown")
_RECORD_LAST = _RECORD.values(
    due_at=sa.case((_IS_SHOWN, sa.null()), else_=outbox.c.due_at), unsure=outbox.c.unsure & ~_IS_SHOWN
)


class _TakenOver(Exception):
    """Another replica delivers this message now."""


class Courier:
    def __init__(self, services: Services, term: Callable[[], int | None]) -> None:
        self._services = services
        self._term = term
        self._lanes: dict[str, asyncio.Task[None]] = {}
        self._woken: set[str] = set()
        self._adopted_at = 0.0
        """Whatever their last owner sent of the rows that we took over, it sent before this."""

    @property
    def lanes(self) -> list[asyncio.Task[None]]:
        return list(self._lanes.values())

    def wake(self, address: str, delay: float = 0) -> None:
        self._woken.add(address)
        if address not in self._lanes:
            self._lanes[address] = asyncio.create_task(self._drain(address, delay))

    async def sweep(self) -> None:
        """Take over what the dead left, and start on what has come due."""
        for address in await self._services.change(self._adopt):
            if address not in self._lanes:
                self.wake(address)

    def _adopt(self, change: Change) -> set[str]:
        due, ours = outbox.c.due_at <= change.now, outbox.c.owner == change.replica
        # A locked row is left for the next sweep: waiting could deadlock with whoever redraws its card.
        orphans = sa.select(outbox.c.id).where(due, ~ours, outbox.c.owner.not_in(ALIVE))
        taken = outbox.update().where(outbox.c.id.in_(orphans.with_for_update(skip_locked=True)))
        if change.connection.execute(taken.values(owner=change.replica, unsure=True)).rowcount:
            self._adopted_at = time.monotonic()
        return set(change.connection.scalars(sa.select(outbox.c.address).where(due, ours).distinct()))

    async def _drain(self, address: str, delay: float) -> None:
        ahead, pause = None, FIRST_LOOK_PAUSE
        try:
            await asyncio.sleep(delay)
            while address in self._woken:
                self._woken.discard(address)
                term = self._term()
                row = await self._services.db.ask_in_group(self._next_at, address)
                if row is None or not row.ours:
                    continue
                if row.owner == self._services.replica:
                    await self._deliver(row, term)
                else:
                    # Its owner goes first. Where all replicas write, as to approvers, that is common.
                    pause = min(2 * pause, LONGEST_LOOK_PAUSE) if row.id == ahead else FIRST_LOOK_PAUSE
                    ahead = row.id
                    await asyncio.sleep(pause)
                if row.ours > 1 or row.owner != self._services.replica:
                    self._woken.add(address)
        except _TakenOver:
            pass
        except SQLAlchemyError:
            log.warning("The database is away", extra={"action": "deliver", "address": address})
        finally:
            del self._lanes[address]
            self._woken.discard(address)

    def _next_at(self, connection: sa.Connection, addresses: list[str]) -> dict[str, Row]:
        wanted = {"addresses": addresses, "now": self._services.clock(), "me": self._services.replica}
        return {row.address: row for row in connection.execute(_NEXT, wanted)}

    async def _deliver(self, row: Row, term: int | None) -> None:
        delivery = _Delivery(self._services, row, lambda: term is not None and self._term() == term)
        tries, unsure_since = 0, self._adopted_at
        while True:
            try:
                return await delivery.run(unsure_since + HISTORY_LAG)
            except TryLater as fault:
                tries += 1
                if fault.maybe_done:
                    delivery.unsure, unsure_since = True, time.monotonic()
                if tries == REPORT_AFTER_TRIES:
                    await self._services.change(_report, row, str(fault))
                await asyncio.sleep(fault.after or min(0.1 * 2 ** min(tries, 10), LONGEST_PAUSE))
            except Moved as moved:
                return await self._services.change(move_chat, Address.parse(row.address), moved.new_chat)
            except _TakenOver, SQLAlchemyError:
                raise
            except Exception as fault:
                if not isinstance(fault, Refused):
                    log.exception("A message could not be rendered or sent", extra={"action": "deliver"})
                return await self._services.change(_set_aside, row, str(fault))


class _Delivery:
    """Brings one message's parts in line with its row, recording each send before the next."""

    def __init__(self, services: Services, row: Row, surely_ours: Callable[[], bool]) -> None:
        self._services, self._row, self._surely_ours = services, row, surely_ours
        self._address = Address.parse(row.address)
        self._sent: list[tuple[str, str]] = list(row.sent)
        self.unsure: bool = row.unsure

    async def run(self, findable_at: float) -> None:
        if self.unsure:
            await asyncio.sleep(findable_at - time.monotonic())
        adapter = self._services.adapters.get(self._address.platform)
        if adapter is None:
            raise Refused(f"no {self._address.platform} token is set")
        content = self._row.content
        with in_language(self._row.locale or self._services.settings.language):
            parts = (
                await laid_out(getattr(content, "text", ""), lambda: adapter.render(content))
                if content
                else []
            )
        for index, part in enumerate(parts):
            if await self._show(adapter, index, _sendable(part)) and index < len(parts) - 1:
                await self._record(_RECORD)
        while len(self._sent) > len(parts):
            await self._drop_last(adapter)
        await self._record(_RECORD_LAST, shown=self._row.version, refusals=0)

    async def _show(self, adapter: Adapter, index: int, part: Part) -> bool:
        """True if that took a new message."""
        digest = hashlib.blake2b(json.dumps(part).encode(), digest_size=8).hexdigest()
        replaced = self._sent[index][0] if index < len(self._sent) else ""
        if replaced and await self._edit(adapter, index, part, digest):
            return False
        key = f"{self._row.id}-{int(self._row.created_at)}-{index}-{replaced}"
        found = await self._find(adapter, key) if self.unsure else None
        await self._check_ownership()
        # What was found may show an older version, so it gets no digest and is edited.
        message = (found, "") if found else (await adapter.send(self._address, part, key), digest)
        self._sent[index : index + 1] = [message]
        self.unsure = False
        if found and self._row.version > 1:
            await self._edit(adapter, index, part, digest)
        return True

    async def _edit(self, adapter: Adapter, index: int, part: Part, digest: str) -> bool:
        message_id, shown = self._sent[index]
        # After a takeover, the digest may be of an edit before the last one.
        if shown != digest or self._row.unsure:
            await self._check_ownership()
            self._sent[index] = (message_id, "")
            try:
                await adapter.edit(self._address, message_id, part)
            except MessageGone:
                return False
            self._sent[index] = (message_id, digest)
        return True

    async def _find(self, adapter: Adapter, key: str) -> str | None:
        try:
            return await adapter.find(self._address, key)
        except Refused:
            return None

    async def _check_ownership(self) -> None:
        if not self._surely_ours() and not await self._write(_RECORD, unsure=True):
            raise _TakenOver

    async def _drop_last(self, adapter: Adapter) -> None:
        await self._check_ownership()
        try:
            await adapter.delete(self._address, self._sent[-1][0])
        except (MessageGone, Refused) as fault:
            log.info("A message could not be deleted: %s", fault, extra={"action": "deliver"})
        self._sent.pop()

    async def _record(self, statement: sa.Update, **values: Any) -> None:
        last = self._sent[-1][0] if self._sent else None
        if not await self._write(statement, sent=self._sent, message_id=last, **values):
            # We were frozen, and our late edit may have overwritten a newer one.
            await self._services.change(redo, outbox.c.id == self._row.id)
            raise _TakenOver

    async def _write(self, statement: sa.Update, **values: Any) -> bool:
        """False if the row is no longer ours."""
        values |= {"row": self._row.id, "me": self._services.replica, "at": self._row.address}
        while True:
            try:
                return await self._services.db.write(statement, values)
            except OperationalError:
                await asyncio.sleep(0.5)  # Giving up would send the message again.


def _sendable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _sendable(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_sendable(each) for each in value]
    return sendable(value) if isinstance(value, str) else value


def _set_aside(change: Change, row: Row, cause: str) -> None:
    """Let the lane go on. A card is tried again while its request is open, and for days if it is outdated."""
    is_outdated = bool(row.request_id and row.sent) and row.refusals < OUTDATED_CARD_RETRIES
    again = _report(change, row, cause) or is_outdated
    wait = min(FIRST_CARD_RETRY * 2 ** min(row.refusals, 10), LONGEST_CARD_RETRY)
    unchanged = outbox.update().where(outbox.c.id == row.id, outbox.c.version == row.version)
    change.connection.execute(
        unchanged.values(due_at=change.now + wait if again else None, refusals=row.refusals + 1)
    )


def _report(change: Change, row: Row, cause: str) -> bool:
    metrics.FAILED_SENDS.labels(Address.parse(row.address).platform).inc()
    extra = {"action": "deliver", "address": row.address, "request": row.request_id}
    log.error("A message to %s could not be delivered: %s", row.address, cause, extra=extra)
    return row.role in ("home", "card") and report_undelivered(change, row.request_id, row.address, cause)
