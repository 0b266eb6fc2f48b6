"""The script for the `support` graph."""

import re
from decimal import Decimal

from ....sandbox import call
from ....sandbox.model import Scripted
from .scene import Scene

ORDER = re.compile(
    r"^- (?P<id>\S+): (?P<name>.+?), paid \S+ (?P<currency>\w+), .* refundable (?P<left>[\d.]+)$",
    re.MULTILINE,
)
AMOUNT = re.compile(r"(?<![\w.,-])\d[\d,]*(?:\.\d+)?(?![\w-])")
OUTCOME = re.compile(r"Refunded [\d.]+ \w+ on order [\w-]+\.")
REFUSAL = re.compile(r"nothing was done\.(?: Tell the person.*?again\.)? *(.*)")
SUBJECTS = {
    "refunds": "refund|money back|return|order",
    "technical": "work|broken|charg|connect|pair|fix|error|turn on",
    "general": "ship|deliver|account|address",
}
ANSWERS = {
    "supervisor": "Hello! I can **refund an order**, help with a product, or answer other questions.",
    "technical": "Let's try the usual first:\n\n1. Switch it off and unplug it.\n2. Wait ten seconds.\n"
    "3. Plug it in and switch it on.\n\nIf that does not help, I can refund it.",
    "general": "Orders ship within two working days. I can also refund an order, or help with a product.",
}


def respond(scene: Scene) -> Scripted | None:
    if not {"transfer_to_refunds", "refund"} & scene.tools.keys() or scene.role not in (
        *SUBJECTS,
        "supervisor",
    ):
        return None
    if scene.results:
        return _outcome(scene.results[-1])
    if scene.news:
        return _outcome(scene.news)
    if scene.mentions("person|human|staff") and "ask_for_human" in scene.tools:
        return call("ask_for_human", reason="The customer asked for a person.")
    subject = next((name for name, words in SUBJECTS.items() if scene.mentions(words)), scene.role)
    if f"transfer_to_{subject}" in scene.tools:
        return call(f"transfer_to_{subject}")
    if scene.has_attachment:
        return None
    return _refund(scene) if scene.role == "refunds" else ANSWERS[scene.role]


def _refund(scene: Scene) -> Scripted:
    orders = list(ORDER.finditer(scene.instructions))
    for order in orders:
        if scene.mentions("|".join(map(re.escape, [order["id"], *order["name"].split()]))):
            amount = Decimal(
                found[0].replace(",", "") if (found := AMOUNT.search(scene.said)) else order["left"]
            )
            if not amount:
                return f"Order {order['id']} has been refunded in full already."
            reason = re.split(r"(?<=[.!?])\s", scene.said.strip().rpartition("\n")[2])[0][:200]
            paid = f"Good news! Refunded {amount:.2f} {order['currency']} on order {order['id']}."
            return call(
                "refund", order_id=order["id"], amount=float(amount), reason=reason, answer_if_paid=paid
            )
    if not orders:
        return "I can look at your orders in a private chat."
    if scene.mentions("thank"):
        return "You're welcome!"
    listed = "\n".join(
        f"- **{order['name']}** ({order['id']}): {order['left']} refundable" for order in orders
    )
    return f"Which order shall I refund?\n\n{listed}"


def _outcome(report: str) -> str:
    """Of a refund, which may have waited for days."""
    if report.startswith("Filed"):
        return "I'm sorry about that. The refund needs approval, so I will write once it is decided."
    if paid := OUTCOME.search(report):
        return f"Good news! {paid[0]}"
    if refused := REFUSAL.search(report):
        return f"I'm sorry, the refund was not approved, so nothing was paid. {refused[1]}".strip()
    return report
