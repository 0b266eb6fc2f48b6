"""What `support` needs from a shop. The limits on refunds are ours to enforce, not the shop's."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Protocol, runtime_checkable

from babel.numbers import get_currency_precision

from ...approvals.identity import Account


@dataclass(frozen=True)
class Order:
    id: str
    """Unique in the shop."""
    description: str
    total: Decimal
    refunded: Decimal = Decimal(0)
    """By any channel, this bot included."""
    currency: str = "USD"

    def __post_init__(self) -> None:
        if not (isinstance(self.total, Decimal) and isinstance(self.refunded, Decimal)):
            raise TypeError(f"order {self.id}: total and refunded must be Decimal, as floats are not exact")

    @property
    def smallest_amount(self) -> Decimal:
        return Decimal(1).scaleb(-get_currency_precision(self.currency))

    def figure(self, amount: Decimal) -> str:
        return f"{amount.quantize(self.smallest_amount):f}"

    def money(self, amount: Decimal) -> str:
        return f"{self.figure(amount)} {self.currency}"


class RefundDeclined(Exception):
    """The shop is sure that it paid nothing. The customer reads the text."""


@runtime_checkable
class Shop(Protocol):
    async def customer_of(self, account: Account) -> str | None:
        """The customer that a chat account is linked to."""
        ...

    async def link(self, account: Account, token: str) -> bool:
        """Link the account to the customer for whom the shop issued this token, if it is valid."""
        ...

    async def orders_of(self, customer: str) -> Sequence[Order]:
        """Newest first."""
        ...

    async def refund(self, order: Order, amount: Decimal, *, reason: str, key: str) -> None:
        """Pay at most once for one key. Any error but `RefundDeclined` means that it may have been paid."""
        ...
