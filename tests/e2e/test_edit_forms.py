"""Editing awkward arguments: in a modal on Slack, and with buttons and replies on Telegram."""

import re
from datetime import date
from decimal import Decimal

import pytest
from langgraph.types import interrupt
from pydantic import BaseModel, Field, field_validator

from sayso.approvals import approve
from sayso.bots.testing import call
from tests.e2e import pausing
from tests.e2e.pausing import Address, Line, card_for, done, received, turn_to

LINES = [{"sku": "pen", "quantity": 1}, {"sku": "ink", "quantity": 2}]


class Payment(BaseModel):
    amount: Decimal = Field(le=5000)
    parts: int
    due: date


class Delivery(BaseModel):
    city: str

    @field_validator("city")
    @classmethod
    def is_served(cls, city):
        if city != "Oslo":
            raise ValueError("we only deliver to Oslo")
        return city


@pytest.fixture(scope="module")
def sayso(tmp_path_factory):
    with pausing.shared_bot(tmp_path_factory.mktemp("sayso")) as kit:
        yield kit


@pytest.fixture
def alice(sayso, messenger):
    return pausing.newcomer(sayso, messenger)


def approve_edited(person):
    person.press("Approve", person.sees("Edited by", button="Approve"))


@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_nested_values_are_changed_added_and_removed_without_json(sayso, alice, mode):
    turn_to(alice, mode)
    sayso.model.script(call("ship", lines=LINES, to={"city": "Oslo"}), "On its way.")
    alice.say("Ship it")
    card = alice.sees("lines › #2 › quantity: 2", button="Edit")
    changes = {
        "lines › #2 › quantity": "1,200",
        "lines › #3 › sku (new)": "paper",
        "lines › #3 › quantity (new)": "3",
        "lines: remove": ["#1"],
        "to › express": "Yes",
    }
    assert alice.fill(card, changes) == {}
    approve_edited(alice)
    alice.sees("On its way.")
    lines = [Line(sku="ink", quantity=1200), Line(sku="paper", quantity=3)]
    assert done == [(lines, Address(city="Oslo", express=True))]


def test_a_bad_value_is_refused_on_its_field_and_never_reaches_the_graph(sayso, alice):
    args = {"amount": Decimal(900), "parts": 1, "due": date(2027, 3, 1)}
    card = card_for(alice, lambda: approve("pay", args, schema=Payment))
    for field, typed, objection in [
        ("amount", "1.200", "1200"),
        ("amount", "a lot", "number"),
        ("amount", "5,000.01", "5000"),
        ("parts", "2.5", "whole number"),
    ]:
        errors = alice.fill(card, {field: typed})
        assert list(errors) == [field] and objection in errors[field]
    sayso.settle()
    assert "Edited" not in card.now.text and done == []

    assert alice.fill(card, {"amount": "$1,200.50", "parts": " ３ ", "due": "2027-12-25"}) == {}
    approve_edited(alice)
    assert received(alice).args == {"amount": Decimal("1200.50"), "parts": 3, "due": date(2027, 12, 25)}


def test_an_answer_that_only_the_graph_can_fault_is_explained_and_asked_for_again(alice):
    card = card_for(alice, lambda: interrupt("Where to?", response_schema=Delivery))
    alice.fill(card, "Bergen")
    assert "we only deliver to Oslo" in alice.sees("The agent refused these values").text
    alice.fill(alice.sees(button="Reject"), "Oslo")
    assert received(alice) == Delivery(city="Oslo") and done == []


def test_any_of_over_a_hundred_values_can_be_edited(sayso, alice):
    prices = {f"item_{number}": number for number in range(130)}
    card = card_for(alice, lambda: approve("reprice", prices))
    shown = "\n".join(message.text for message in alice.messages)
    assert re.findall(r"item_\d+: (\d+)", shown) == list(map(str, range(130)))

    assert alice.fill(card, {"item_129": "7"}) == {}
    assert alice.fill(alice.sees("129 → 7", button="Edit"), {"item_0": "8"}) == {}
    alice.press("Approve", alice.sees("0 → 8", button="Approve"))
    assert received(alice).args == prices | {"item_129": 7, "item_0": 8}


def test_a_30000_character_argument_is_shown_whole_and_survives_an_edit_beside_it(sayso, alice):
    body = " ".join(f"*w{number:04}*<" for number in range(3334))
    card = card_for(alice, lambda: approve("send", {"body": body, "copies": 1}))
    assert len(body) > 30_000 and body.split() == re.findall(r"\*w\d+\*<", everything_shown(alice))

    assert alice.fill(card, {"copies": "2"}) == {}
    approve_edited(alice)
    assert received(alice).args == {"body": body, "copies": 2}
    sayso.settle()
    without_prompts = re.sub(r"Request: .*", "", everything_shown(alice))
    assert body.split() == re.findall(r"\*w\d+\*<", without_prompts)
    assert not any(message.buttons for message in alice.messages)


def test_a_30000_character_argument_is_edited_in_pieces_on_slack(sayso):
    alice, body = pausing.newcomer(sayso, sayso.slack), "word " * 6000 + "end"
    alice.press("Edit", card_for(alice, lambda: approve("send", {"body": body})))
    last = alice.sees_modal().inputs[-1]
    assert alice.submit({last.label: last.value.replace("end", "finish")}) == {}
    alice.press("Approve", alice.sees("finish", button="Approve"))
    assert received(alice).args == {"body": body.replace("end", "finish")}


def test_a_30000_character_argument_is_replaced_by_a_reply_on_telegram(sayso):
    alice = pausing.newcomer(sayso, sayso.telegram)
    card = card_for(alice, lambda: approve("send", {"body": "word " * 6000 + "end"}))
    assert alice.fill(card, "Shorter.") == {}
    alice.sees("still needs Approve")
    alice.press("Approve", alice.sees("→ Shorter.", button="Approve"))
    assert received(alice).args == {"body": "Shorter."}


def everything_shown(person):
    return "\n".join(message.text for message in person.messages)
