"""Random presses, edits, withdrawals and timers, checked against a model of the rules written here."""

import random
from dataclasses import dataclass, field

from sayso.bots.testing import call

REQUESTS = 16
ROUNDS = 9
DAY = 24
"""In hours, as are the ages below."""


@dataclass
class Expected:
    order: str
    customer: object
    cards: list
    """One snapshot for each revision."""
    amount: int
    needs_finance: bool
    votes: set = field(default_factory=set)
    state: str = "open"


def test_an_action_runs_only_with_a_full_quorum_on_its_last_revision_and_at_most_once(
    sayso, database_url, bank
):
    chance = random.Random(f"quorum {bool(database_url)}")
    dana, omar, lena, cfo, _bystander = staff = [
        sayso.slack(name) for name in ("dana", "omar", "lena", "cfo", "by")
    ]
    dana_again = sayso.slack("dana2")
    person_of = {person: person for person in staff} | {dana_again: dana}
    room = sayso.slack.room("finance", *person_of)
    toml = f"""
    [people]
    dana = ["{dana.account}", "{dana_again.account}"]
    [[rules]]
    action = "refund"
    when = "args.amount > 500"
    approvers = ["dana", "{omar.account}"]
    quorum = 2
    send_to = "{room.address}"
    escalate_after = "1d"
    escalate_to = ["{cfo.account}"]
    expire_after = "2d"
    [[rules]]
    action = "refund"
    approvers = ["dana", "{omar.account}", "{lena.account}"]
    send_to = "{room.address}"
    expire_after = "2d"
    """
    sayso.model.respond = lambda request: (
        "ok" if request.after_tool else call("refund", **arguments(request.last))
    )
    sayso.start(bank.graph(), toml=toml, database_url=database_url, telegram=None)

    expected = []
    for number in range(REQUESTS):
        customer, order, amount = (
            sayso.slack(f"customer{number}"),
            f"N{number}x",
            chance.choice((400, 900, 900)),
        )
        customer.say(f"{order} {amount}")
        expected.append(
            Expected(order, customer, [dana.sees(order, room, button="Approve")], amount, amount > 500)
        )

    def entitled(each, age):
        finance = {dana, omar} | ({cfo} if age >= DAY else set())
        return finance if each.needs_finance else {dana, omar, lena}

    age = 0
    for _round in range(ROUNDS):
        for each in chance.sample(expected, k=REQUESTS):
            account = chance.choice([*person_of, dana, omar, omar])
            card = chance.choice([each.cards[-1]] * 3 + each.cards)
            counts = (
                each.state == "open" and card is each.cards[-1] and person_of[account] in entitled(each, age)
            )
            match chance.choices(("approve", "edit", "reject", "withdraw"), (20, 6, 1, 1))[0]:
                case "approve":
                    account.press("Approve", card)
                    each.votes |= {person_of[account]} if counts else set()
                    if counts and len(each.votes) >= 1 + each.needs_finance:
                        each.state = "approved"
                case "edit" if counts and age < DAY:
                    each.amount = chance.choice((100, 5000)) + len(each.cards)
                    each.needs_finance |= each.amount > 500
                    each.votes = set()
                    account.fill(card, {"amount": str(each.amount)})
                    sayso.until(lambda each=each: f"→ {each.amount}" in each.cards[0].now.text)
                    each.cards.append(each.cards[0].now)
                case "reject":
                    account.press("Reject", card)
                    each.state = "rejected" if counts else each.state
                case "withdraw" if each.state == "open":
                    each.customer.press("Withdraw")
                    each.state = "withdrawn"
        hours = chance.choice((1, 7, 11))
        sayso.advance(f"{hours}h")
        age += hours
        for each in expected:
            each.state = "expired" if each.state == "open" and age >= 2 * DAY else each.state
        assert sorted(bank.paid) == sorted(
            (each.order, each.amount) for each in expected if each.state == "approved"
        )

    assert any(each.state == "approved" and len(each.cards) > 1 for each in expected)
    assert len({each.state for each in expected}) >= 3
    for each in expected:
        assert (
            each.cards[0]
            .now.text.lower()
            .startswith("approval needed" if each.state == "open" else each.state)
        )


def arguments(text):
    order, amount = text.split()
    return {"order": order, "amount": int(amount)}
