"""Customer support: a supervisor with refund, technical and general specialists, over a shop."""

from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import Field

from ...approvals.errors import SetupError
from ..importing import import_object
from ..options import Options, Specialist, read_options
from ..stops import ask_for_human
from ..supervisor import supervised
from ..team import Graph, Team
from .customers import Customers
from .ledger import Ledger
from .refunds import Refunds
from .sample import SampleShop
from .shop import Order, RefundDeclined, Shop

__all__ = ["Order", "RefundDeclined", "SampleShop", "Shop", "create_support"]

_MANNER = (
    " Be brief and kind, in the customer's language. Never claim what no tool confirmed. "
    "If the request is a colleague's subject, transfer it at once, without comment."
)
SPECIALISTS = {
    "refunds": Specialist(
        description="Orders, refunds and returns.",
        prompt="You handle a shop's refunds. Once the order and the amount are clear, call refund once, for "
        "the whole amount. The tool knows the limits and gets any approval." + _MANNER,
    ),
    "technical": Specialist(
        description="Products that do not work, and how to use them.",
        prompt="You solve technical problems with a shop's products, one step at a time." + _MANNER,
    ),
    "general": Specialist(
        description="Shipping, accounts and all other questions.",
        prompt="You answer general questions about a shop. Say so if you do not know." + _MANNER,
    ),
}


class SupportOptions(Options):
    threshold: Annotated[Decimal, Field(ge=0)] = Decimal(500)
    """Refunds on one order go through without approval until they add up to more than this."""
    shop: Any = None


def create_support(*, engine: sa.Engine | None = None, folder: Path | None = None, **options: Any) -> Graph:
    """`engine` holds the refund ledger. Without one it is in memory, and lasts as long as the process."""
    settings = read_options(SupportOptions, options, folder)
    if "refund" in settings.approve:
        raise SetupError(
            'Refunds have their own setting. Remove "refund" from approve, and set threshold = 0.'
        )
    customers = Customers(_shop(settings, engine))
    tools = Refunds(customers, Ledger(engine), settings.threshold).tools()
    team = Team(
        settings,
        settings.specialists_over(SPECIALISTS),
        own_tools={"refunds": tools},
        briefing=customers.briefing,
    )
    return supervised(team, tools=[ask_for_human], outer=[customers])


def _shop(settings: SupportOptions, engine: sa.Engine | None) -> Shop:
    shop = settings.shop
    if shop is None:
        return SampleShop(engine)
    if isinstance(shop, str):
        shop = import_object(shop, settings.folder)
    if isinstance(shop, type) or not isinstance(shop, Shop):
        raise SetupError("shop must name an object with the methods customer_of, link, orders_of and refund.")
    return shop
