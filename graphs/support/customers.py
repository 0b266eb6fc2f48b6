"""Which customer is speaking, by the identity that the bot supplies and never by what was typed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import ToolException

from ...approvals.identity import speaker
from ...approvals.language import _
from ..guards import CallModel
from ..state import SpecialistState, note_of
from .sample import SampleShop
from .shop import Order, Shop

ORDERS_IN_PROMPT = 10
NOT_LINKED = (
    "This person's chat account is not linked to a customer, so you cannot reach any order. "
    "They can open the chat link on the shop's website, or send you `link TOKEN` in a private chat."
)
_LINK = re.compile(r"^(/start|/?link) +([\w-]{1,128}) *$", re.ASCII | re.IGNORECASE | re.MULTILINE)


@dataclass(eq=False)
class Customers(AgentMiddleware[SpecialistState, Any, Any]):
    """As middleware, it links accounts without the model, and owns up to being a demo."""

    shop: Shop

    async def current(self) -> str | None:
        if (who := speaker()) is None:
            return await self.shop.customer_of("guest") if isinstance(self.shop, SampleShop) else None
        # Sorted, so that a person is the same customer from each of their accounts.
        for account in sorted({who.account, *who.other_accounts}):
            if customer := await self.shop.customer_of(account):
                return customer
        return None

    async def orders(self) -> Sequence[Order]:
        if (customer := await self.current()) is None:
            raise ToolException(NOT_LINKED)
        return await self.shop.orders_of(customer)

    async def order(self, order_id: str) -> Order:
        orders = await self.orders()
        loosely = [order for order in orders if _plain(order.id) == _plain(order_id)]
        found = [order for order in loosely if order.id == order_id] or loosely
        if len(found) != 1:
            raise ToolException(_("There is no order {order} on this account.").format(order=order_id[:80]))
        return found[0]

    async def briefing(self) -> str:
        """Having the orders at hand saves a model call on most turns."""
        demo = "This shop is a demo: no real money moves.\n" if isinstance(self.shop, SampleShop) else ""
        if (who := speaker()) and not who.private:
            return demo
        try:
            return f"{demo}This customer's latest orders:\n{listed((await self.orders())[:ORDERS_IN_PROMPT])}"
        except ToolException as not_linked:
            return str(not_linked)
        except Exception:
            # Other questions can still be answered, and `list_orders` reports the fault.
            return "The shop did not answer just now."

    async def awrap_model_call(self, request: ModelRequest[Any], handler: CallModel) -> ModelResponse[Any]:
        if linked := await self._link(request):
            return linked
        if not isinstance(self.shop, SampleShop):
            return await handler(request)
        notice = "\n\n_" + _("This shop is a demo: the orders are made up, and no money moves.") + "_"
        # A model that saw the notice among its own words would go on repeating it.
        messages = [
            each.model_copy(update={"content": each.text.removesuffix(notice)})
            if isinstance(each, AIMessage) and each.text.endswith(notice)
            else each
            for each in request.messages
        ]
        response = await handler(request.override(messages=messages))
        reply = cast(AIMessage, response.result[-1])
        if not reply.tool_calls and not _has_answered(request):
            reply.content = reply.text + notice
        return response

    async def _link(self, request: ModelRequest[Any]) -> ModelResponse[Any] | None:
        who, last = speaker(), request.messages[-1]
        if not (
            who and who.private and isinstance(last, HumanMessage) and (found := _LINK.search(last.text))
        ):
            return None
        if await self.shop.link(who.account, found[2]):
            text = _("Your account is linked. How can I help?")
        elif found[1].lower() == "link" and await self.current():
            return None  # "link broken" is a complaint.
        else:
            text = _("That link is not valid, or was used already. Get a new one from the shop.")
        without_token = HumanMessage(last.text.replace(found[2], "…"), id=last.id)
        return ModelResponse([without_token, AIMessage(text)])


def listed(orders: Sequence[Order]) -> str:
    lines = (
        f"- {each.id}: {each.description}, paid {each.money(each.total)}, "
        f"refunded {each.figure(each.refunded)}, refundable {each.figure(each.total - each.refunded)}"
        for each in orders
    )
    return "\n".join(lines) or "No orders."


def _plain(order_id: str) -> str:
    return order_id.strip().lstrip("#").casefold()


def _has_answered(request: ModelRequest[Any]) -> bool:
    answers = (each for each in request.messages if isinstance(each, AIMessage) and not each.tool_calls)
    return "summary" in request.state or any("author" in note_of(each) for each in answers)
