"""A shop for trying `support`. Everyone is a customer with a few orders, and no money moves."""

import secrets
from collections.abc import Sequence
from decimal import Decimal

import sqlalchemy as sa

from ...approvals.identity import Account
from .shop import Order
from .tables import Money, Tables, insert

CATALOG = (("Headphones", "120.00"), ("Laptop", "1299.00"), ("Office chair", "900.00"), ("Cable", "19.99"))

metadata = sa.MetaData()
accounts = sa.Table(
    "support_sample_accounts",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("account", sa.Text, nullable=False, unique=True),
    sa.Column("linked_to", sa.Text),
)
tokens = sa.Table(
    "support_sample_tokens",
    metadata,
    sa.Column("token", sa.Text, primary_key=True),
    sa.Column("customer", sa.Text, nullable=False),
)
payouts = sa.Table(
    "support_sample_payouts",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("order_id", sa.Text, nullable=False, index=True),
    sa.Column("amount", Money, nullable=False),
)


class SampleShop:
    def __init__(self, engine: sa.Engine | None = None) -> None:
        self._tables = Tables(engine, metadata)

    async def customer_of(self, account: Account) -> str:
        return await self._tables.run(lambda connection: _customer_of(connection, account))

    async def issue_token(self, customer: str) -> str:
        """What a shop's website would put in its `https://t.me/BOT?start=TOKEN` link. It works once."""
        token = secrets.token_urlsafe(24)
        await self._tables.run(lambda db: db.execute(tokens.insert().values(token=token, customer=customer)))
        return token

    async def link(self, account: Account, token: str) -> bool:
        def link(connection: sa.Connection) -> bool:
            customer = connection.scalar(
                tokens.delete().where(tokens.c.token == token).returning(tokens.c.customer)
            )
            if customer:
                _customer_of(connection, account)
                connection.execute(
                    accounts.update().where(accounts.c.account == account).values(linked_to=customer)
                )
            return bool(customer)

        return await self._tables.run(link)

    async def orders_of(self, customer: str) -> Sequence[Order]:
        bought = {f"A{customer}{number:03}": item for number, item in enumerate(CATALOG, 1)}
        query = payouts.select().where(payouts.c.order_id.in_(bought))
        paid = await self._tables.run(lambda connection: connection.execute(query).all())
        return [
            Order(
                id_,
                name,
                Decimal(price),
                sum((row.amount for row in paid if row.order_id == id_), Decimal(0)),
            )
            for id_, (name, price) in bought.items()
        ]

    async def refund(self, order: Order, amount: Decimal, *, reason: str, key: str) -> None:
        row = {"key": key, "order_id": order.id, "amount": amount}
        await self._tables.run(
            lambda db: db.execute(insert(db, payouts).values(row).on_conflict_do_nothing())
        )


def _customer_of(connection: sa.Connection, account: Account) -> str:
    query = accounts.select().where(accounts.c.account == account)
    if (row := connection.execute(query).first()) is None:
        connection.execute(insert(connection, accounts).values(account=account).on_conflict_do_nothing())
        row = connection.execute(query).one()
    return row.linked_to or str(row.number)
