"""The refund tool. The code enforces the limits, before asking for approval and again before paying."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Annotated

from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, ToolException
from pydantic import Field, WithJsonSchema

from ...approvals import BackgroundAction, idempotency_key, idempotent, pauses
from ...approvals.language import _, current_locale, in_language
from ...approvals.numbers import exactly
from ...approvals.question import Json
from ..gate import rejected
from ..history import is_unprompted, rounds, this_turn
from ..state import Reply, note_of
from .customers import Customers, listed
from .ledger import Entry, Ledger, TooMuch
from .shop import Order, RefundDeclined

logger = logging.getLogger(__name__)

ORDERS_LISTED = 100
Amount = Annotated[Decimal, WithJsonSchema({"type": "number"})]
Answer = Annotated[
    str,
    Field(
        description="Your whole answer to the customer, naming the amount and the order. It is sent only if "
        "the refund is paid at once, and then ends your turn. Leave it empty if there is more to do."
    ),
]
"""Written along with the call, which saves asking the model again just to say that it worked."""


class Refunds:
    def __init__(self, customers: Customers, ledger: Ledger, threshold: Decimal) -> None:
        self._customers = customers
        self._ledger = ledger
        self._threshold = threshold
        # A bot builds its graphs in the language of its shared channels. A customer may have another.
        self._approvers_locale = current_locale()
        self._action = BackgroundAction(
            "refund", self._pay_approved, idempotent=True, on_rejected=self._stop_waiting
        )

    def tools(self) -> tuple[BaseTool, ...]:
        @tool
        async def list_orders() -> str:
            """List this customer's orders, with what can still be refunded."""
            return listed((await self._customers.orders())[:ORDERS_LISTED])

        @tool
        async def refund(
            order_id: str, amount: Amount, runtime: ToolRuntime, reason: str = "", answer_if_paid: Answer = ""
        ) -> ToolMessage:
            """Refund all or part of one of this customer's orders. It asks for approval where needed."""
            messages = runtime.state["messages"]
            results = (result for each in rounds(this_turn(messages)) for _call, result in each)
            # A smaller amount after a rejection must be the customer's idea, not the model's.
            on_its_own = is_unprompted(messages) or any(
                note_of(each).get("outcome") == "rejected" for each in results
            )
            threshold = Decimal(0) if on_its_own else self._threshold
            reply = await self._request(order_id, amount, reason, threshold, answer_if_paid.strip())
            return reply.to(runtime.tool_call_id, "refund")

        return idempotent(list_orders), idempotent(pauses(refund))

    async def _request(
        self, order_id: str, amount: Decimal, reason: str, threshold: Decimal, answer: str
    ) -> Reply:
        order = await self._customers.order(order_id)
        _check(amount, order)
        # A JSON number, so that rules can compare it.
        args = {"order_id": order.id, "amount": exactly(amount), "reason": reason}
        key = idempotency_key()
        with _in_words(order):
            entry = await self._ledger.enter(key, order, amount, threshold)
        if entry.key != key or not entry.needs_approval:
            return Reply(await self._pay(entry.key, order, amount, reason), {"answer": answer})

        with in_language(self._approvers_locale):
            description, form = _described(entry, order), _form(entry, order)
        earlier = {"amount": entry.committed_before + entry.waiting_before}
        outcome = await self._action.request(
            args, description=description, key=key, schema=form, on_top_of=earlier
        )
        if outcome.status == "rejected":
            await self._ledger.stop_waiting(key)
            return rejected(outcome.reason)
        if outcome.status == "filed":
            text = f"Filed: the refund of {order.money(amount)} on order {order.id} waits for approval."
            return Reply(
                f"{text} Nothing is paid yet. The customer will be told the outcome.", {"outcome": "filed"}
            )
        return Reply(outcome.result)

    async def _pay_approved(self, order_id: str, amount: float | Decimal, reason: str = "") -> str:
        """Runs perhaps days later, with edited values, so it checks everything again."""
        try:
            order, exact = await self._customers.order(order_id), Decimal(str(amount))
            _check(exact, order)
            return await self._pay(idempotency_key(), order, exact, reason)
        finally:
            await self._stop_waiting()

    async def _stop_waiting(self, **_args: object) -> None:
        await self._ledger.stop_waiting(idempotency_key())

    async def _pay(self, key: str, order: Order, amount: Decimal, reason: str) -> str:
        with _in_words(order):
            entry = await self._ledger.reserve(key, order, amount)
        if entry.status != "paid":
            try:
                await self._customers.shop.refund(order, entry.amount, reason=reason, key=key)
            except RefundDeclined as declined:
                await self._ledger.settle(entry, order, "dropped")
                raise ToolException(
                    _("The shop declined the refund: {reason}").format(reason=declined)
                ) from None
            except Exception as error:
                logger.error(
                    "Refund %s is unconfirmed", key, exc_info=error, extra={"action": "refund_unconfirmed"}
                )
                await self._ledger.settle(entry, order, "unconfirmed")
                raise ToolException(_unconfirmed(order, entry.amount)) from error
            await self._ledger.settle(entry, order, "paid")
        return _("Refunded {amount} on order {order}.").format(
            amount=order.money(entry.amount), order=order.id
        )


def _check(amount: Decimal, order: Order) -> None:
    if not 0 < amount <= order.total:
        text = _("A refund on order {order} must be more than zero and at most {total}.")
        raise ToolException(text.format(order=order.id, total=order.money(order.total)))
    if amount != amount.quantize(order.smallest_amount):
        raise ToolException(
            _("An amount must be a multiple of {unit}.").format(unit=order.money(order.smallest_amount))
        )


@contextmanager
def _in_words(order: Order) -> Iterator[None]:
    try:
        yield
    except TooMuch as limit:
        text = _("Nothing was refunded: only {amount} remains on order {order}.")
        said = [text.format(amount=order.money(limit.remaining), order=order.id)]
        raise ToolException(
            " ".join([*said, *(_unconfirmed(order, each) for each in limit.unconfirmed)])
        ) from None


def _unconfirmed(order: Order, amount: Decimal) -> str:
    text = _("The shop has not confirmed the refund of {amount}. Asking for that amount again is safe.")
    return text.format(amount=order.money(amount))


def _described(entry: Entry, order: Order) -> str:
    text = _(
        "{description}: paid {total}, of which {refunded} is refunded and {waiting} waits in other requests."
    )
    return text.format(
        description=order.description,
        total=order.money(order.total),
        refunded=order.money(entry.committed_before),
        waiting=order.money(entry.waiting_before),
    )


def _form(entry: Entry, order: Order) -> Json:
    remaining, unit = exactly(order.total - entry.committed_before), exactly(order.smallest_amount)
    fields = {
        "order_id": {"type": "string", "const": order.id, "readOnly": True},
        "amount": {"type": "number", "exclusiveMinimum": 0, "maximum": remaining, "multipleOf": unit},
        "reason": {"type": "string"},
    }
    return {
        "type": "object",
        "properties": fields,
        "required": ["order_id", "amount"],
        "additionalProperties": False,
    }
