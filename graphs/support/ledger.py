"""Our own record of refunds, which makes the limits hold across conversations, replicas and crashes.

Money is reserved here, under the order's lock, before the shop is asked to pay it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Literal

import sqlalchemy as sa

from .shop import Order
from .tables import Money, Tables, insert

metadata = sa.MetaData()
totals = sa.Table(
    "support_order_totals",
    metadata,
    sa.Column("order_id", sa.Text, primary_key=True),
    sa.Column("committed", Money, nullable=False),
)
entries = sa.Table(
    "support_refunds",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("order_id", sa.Text, nullable=False, index=True),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("amount", Money, nullable=False),
    sa.Column("needs_approval", sa.Boolean, nullable=False),
    sa.Column("committed_before", Money, nullable=False),
    sa.Column("waiting_before", Money, nullable=False),
    sa.Column("repeated_by", sa.Text),
)

Status = Literal["waiting", "dropped", "reserved", "unconfirmed", "paid"]


@dataclass(frozen=True)
class Entry:
    key: str
    order_id: str
    status: Status
    amount: Decimal
    needs_approval: bool
    """Decided once. Were it decided again on resume, a rejected refund could go through unasked."""
    committed_before: Decimal
    """This and `waiting_before` are kept so that a card reads the same each time its tool is resumed."""
    waiting_before: Decimal
    repeated_by: str | None = None
    """The key of a later call that took this refund up again."""

    @property
    def is_committed(self) -> bool:
        return self.status in ("reserved", "unconfirmed", "paid")


class TooMuch(Exception):
    def __init__(self, remaining: Decimal, unconfirmed: list[Decimal]) -> None:
        self.remaining = remaining
        self.unconfirmed = unconfirmed


class Ledger:
    def __init__(self, engine: sa.Engine | None) -> None:
        self._tables = Tables(engine, metadata)

    async def enter(self, key: str, order: Order, amount: Decimal, threshold: Decimal) -> Entry:
        """Reserve the amount, or note that it waits for approval. The same key gives the same entry."""

        def enter(page: _Page) -> Entry:
            if known := next(
                (each for each in page.entries.values() if key in (each.key, each.repeated_by)), None
            ):
                return known
            # Asking again for a refund that the shop never confirmed repeats it under its old key.
            if again := next((each for each in page.having("unconfirmed") if each.amount == amount), None):
                return page.put(replace(again, repeated_by=key))
            page.check(amount)
            waiting = sum((each.amount for each in page.having("waiting")), Decimal(0))
            asks = page.committed + waiting + amount > threshold
            return page.put(
                Entry(key, order.id, "waiting" if asks else "reserved", amount, asks, page.committed, waiting)
            )

        return await self._on_page(order, enter)

    async def reserve(self, key: str, order: Order, amount: Decimal) -> Entry:
        """For a refund that may be paid, at the amount that was approved."""

        def reserve(page: _Page) -> Entry:
            entry = page.entries[key]
            if entry.is_committed:
                return entry
            page.check(amount)
            return page.put(replace(entry, status="reserved", amount=amount))

        return await self._on_page(order, reserve)

    async def settle(self, entry: Entry, order: Order, status: Status) -> None:
        def settle(page: _Page) -> None:
            if (current := page.entries[entry.key]).status != "paid":
                page.put(replace(current, status=status))

        await self._on_page(order, settle)

    async def stop_waiting(self, key: str) -> None:
        is_waiting = (entries.c.key == key) & (entries.c.status == "waiting")
        await self._tables.run(
            lambda db: db.execute(entries.update().where(is_waiting).values(status="dropped"))
        )

    async def _on_page[T](self, order: Order, work: Callable[[_Page], T]) -> T:
        return await self._tables.run(lambda connection: work(_Page(connection, order)))


class _Page:
    """One order's entries, locked until the transaction ends."""

    def __init__(self, connection: sa.Connection, order: Order) -> None:
        self._connection = connection
        self._order = order
        lock = insert(connection, totals).values(order_id=order.id, committed=order.refunded)
        lock = lock.on_conflict_do_update(index_elements=["order_id"], set_={"order_id": order.id})
        # The shop knows of refunds made elsewhere, and we know of those that are on their way to it.
        self.committed: Decimal = max(
            connection.execute(lock.returning(totals.c.committed)).scalar_one(), order.refunded
        )
        rows = connection.execute(entries.select().where(entries.c.order_id == order.id)).mappings()
        self.entries = {row["key"]: Entry(**row) for row in rows}

    def having(self, status: Status) -> list[Entry]:
        return [entry for entry in self.entries.values() if entry.status == status]

    def check(self, amount: Decimal) -> None:
        if amount > (remaining := max(self._order.total - self.committed, Decimal(0))):
            raise TooMuch(remaining, [entry.amount for entry in self.having("unconfirmed")])

    def put(self, entry: Entry) -> Entry:
        if (before := self.entries.get(entry.key)) and before.is_committed:
            self.committed -= before.amount
        if entry.is_committed:
            self.committed += entry.amount
        row = insert(self._connection, entries).values(vars(entry))
        self._connection.execute(row.on_conflict_do_update(index_elements=["key"], set_=vars(entry)))
        self._connection.execute(
            totals.update().where(totals.c.order_id == entry.order_id).values(committed=self.committed)
        )
        return entry
