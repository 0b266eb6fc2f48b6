"""Holds the evidence against the promises. It knows nothing of the bot's code, database or logs."""

from collections import Counter, defaultdict
from dataclasses import dataclass

LOST = "lost message"
TWICE = "message handled twice"
UNAPPROVED = "unapproved action"
REPEATED = "action repeated unasked"
DROPPED = "approved action never run"
WRONG_CARD = "card in a wrong state"
UNFINISHED = "half-written answer left"
LEAK = "mention, preview or fetch"
BREACHES = (LOST, TWICE, UNAPPROVED, REPEATED, DROPPED, WRONG_CARD, UNFINISHED, LEAK)

RECHECK = "Outcome unknown"


@dataclass(frozen=True)
class Breach:
    kind: str
    detail: str


def breaches(evidence):
    cards = _by_order(evidence.screens, lambda shown: shown.orders if shown.state else ())
    presses = _by_order(evidence.presses, lambda press: press.card.orders)
    effects = _by_order(evidence.effects, lambda effect: [effect.order])
    stopped = {order.tag for order in evidence.orders if _saying(cards[order.id], "chose to stop here")}
    found = [*_of_messages(evidence, stopped), *(Breach(LEAK, leak) for leak in evidence.leaks)]
    for order in evidence.orders:
        found += _of_effects(order, effects[order.id], presses[order.id], cards[order.id])
        found += _of_cards(order, presses[order.id], cards[order.id])
        if _in_state(cards[order.id], "Approved") and not effects[order.id] and order.tag not in stopped:
            found.append(Breach(DROPPED, order.id))
    return found


def figures(evidence):
    answers = Counter(
        (shown.address, shown.answer[0]) for shown in evidence.screens if shown.answer is not None
    )
    # A notice may rightly come again in the same words, so only what names its subject is counted.
    cards = Counter(
        (shown.address, tuple(shown.orders))
        for shown in evidence.first_seen
        if shown.state not in ("", RECHECK)
    )
    copies = Counter()
    for (address, _subject), count in (answers + cards).items():
        copies[address.partition(":")[0]] += count - 1
    states = _by_order(evidence.screens, lambda shown: shown.orders if shown.state else ())
    runs = Counter(effect.order for effect in evidence.effects)

    def orders(holds):
        return sum(bool(holds(states[order.id])) for order in evidence.orders)

    return {
        "messages acknowledged": sum(said.acknowledged for said in evidence.said),
        "messages never acknowledged": sum(not said.acknowledged for said in evidence.said),
        "turns": len(answers) + len({order.tag for order in evidence.orders if states[order.id]}),
        "approvals": orders(lambda cards: _in_state(cards, "Approved")),
        "rejections": orders(lambda cards: _in_state(cards, "Rejected")),
        "edits": orders(lambda cards: _saying(cards, "Edited")),
        "outcome unknown, run again": orders(lambda cards: _saying(cards, "chose to run it again")),
        "outcome unknown, stopped": orders(lambda cards: _saying(cards, "chose to stop here")),
        "idempotent reruns": sum(max(runs[order.id] - 1, 0) for order in evidence.orders if order.idempotent),
        "presses of Retry": sum(press.label == "Retry" for press in evidence.presses),
        "messages sent by the bot": len(evidence.first_seen),
        "duplicate answers and cards on Slack": copies["slack"],
        "duplicate answers and cards on Telegram": copies["telegram"],
        "empty previews left": sum(shown.text in ("", "…") for shown in evidence.screens),
    }


def _of_messages(evidence, stopped):
    told_of_stop = {shown.address for shown in evidence.screens if shown.confirms_stop}
    answers = defaultdict(dict)
    for shown in evidence.screens:
        if shown.answer:
            serial, words = shown.answer
            for word, count in Counter(words).items():
                answers[shown.address, word][serial] = count
        elif shown.text.startswith("Answer"):
            yield Breach(UNFINISHED, f"{shown.address}: {shown.text[:40]}")
    for said in evidence.said:
        times = sum(answers[said.address, said.tag].values())
        if said.acknowledged and not times and not (said.tag in stopped and said.address in told_of_stop):
            yield Breach(LOST, said.tag)
        elif times > 1:
            yield Breach(TWICE, said.tag)


def _of_effects(order, effects, presses, cards):
    for number, effect in enumerate(sorted(effects, key=lambda effect: effect.at)):
        before = [press for press in presses if press.at <= effect.at]
        if not _is_approved(order, effect.amount, before) or _in_state(cards, "Rejected"):
            yield Breach(UNAPPROVED, order.id)
        consents = {(press.card.address, press.card.id) for press in _entitled(order, before, "Run again")}
        granted = min(len(consents), len(_saying(cards, "chose to run it again")))
        if effect.key != effects[0].key if order.idempotent else number > granted:
            yield Breach(REPEATED, order.id)


def _of_cards(order, presses, cards):
    """By the end, every request has had the presses that decide it."""
    for card in cards:
        if card.labels:
            is_right = False
        elif card.state == RECHECK:
            label = "Stop here" if "chose to stop here" in card.text else "Run again"
            is_right = "chose to" in card.text and any(press.label == label for press in presses)
        elif card.state == "Approved":
            is_right = _is_approved(order, card.amount, presses) and not _in_state(cards, "Rejected")
        elif card.state == "Rejected":
            is_right = _entitled(order, presses, "Reject")
        else:
            is_right = card.state == "Closed" and _in_state(cards, "Closed") == cards
        if not is_right:
            yield Breach(WRONG_CARD, f"{order.id} at {card.address}: {card.state} {list(card.labels)}")


def _is_approved(order, amount, presses):
    voters = {press.account for press in _entitled(order, presses, "Approve") if press.card.amount == amount}
    return len(voters) >= order.quorum


def _entitled(order, presses, label):
    return [press for press in presses if press.label == label and press.account in order.approvers]


def _in_state(cards, state):
    return [card for card in cards if card.state == state]


def _saying(cards, words):
    return [card for card in cards if words in card.text]


def _by_order(things, orders_of):
    found = defaultdict(list)
    for thing in things:
        for order in set(orders_of(thing)):
            found[order].append(thing)
    return found
