"""Every kind of pause becomes a card, and its decision reaches the graph in the form that it expects."""

from decimal import Decimal
from typing import Literal

import pytest
from langgraph.types import interrupt
from pydantic import BaseModel

from sayso.approvals import approve, ask, choose, fill
from sayso.bots.testing import call
from tests.e2e import pausing
from tests.e2e.pausing import Address, Seating, card_for, done, received, turn_to

BARE = {"type": "approval", "amount": 900}
INBOX = [
    {
        "action_request": {"action": "send_email", "args": {"to": "bo@example.com", "copies": 2}},
        "config": dict.fromkeys(["allow_accept", "allow_edit", "allow_respond", "allow_ignore"], True),
        "description": "Please check the address.",
    }
]


class Review(BaseModel):
    approved: bool
    amount: int = 900
    reason: str = ""


@pytest.fixture(scope="module")
def sayso(tmp_path_factory):
    with pausing.shared_bot(tmp_path_factory.mktemp("sayso"), pausing.TOML + pausing.MCP_TOML) as kit:
        yield kit


@pytest.fixture
def alice(sayso, messenger):
    return pausing.newcomer(sayso, messenger)


def edit_and_approve(person, card, values, change):
    assert person.fill(card, values) == {}
    person.press("Approve", person.sees(change, button="Approve"))


def reject(person, card, reason):
    assert person.fill(card, reason, button="Reject with reason") == {}


@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_calls_under_the_middleware_are_decided_in_any_order(sayso, alice, mode):
    turn_to(alice, mode)
    orders = {"A1": 100, "B2": 200, "C3": 300}
    sayso.model.script([call("refund", order=each, amount=orders[each]) for each in orders], "All decided.")
    alice.say("Refund them all")
    first, second, third = (alice.sees(f"order: {order}", button="Approve") for order in orders)

    edit_and_approve(alice, third, {"amount": "1,200.50"}, "300 → 1200.5")
    reject(alice, first, "It was never paid.")
    alice.press("Approve", second)

    alice.sees("All decided.")
    sayso.settle()
    assert sorted(done) == [("B2", 200), ("C3", 1200.5)]
    results = [each["content"] for each in sayso.model.requests[-1].messages if each["role"] == "tool"]
    assert sum("It was never paid." in result for result in results) == 1
    assert sum("Executed instead" in result and "1200.5" in result for result in results) == 1
    titles = [card.now.text.partition("\n")[0] for card in (first, second, third)]
    assert titles == ["Rejected: refund", "Approved: refund", "Approved: refund"]
    assert not any(message.buttons for message in alice.messages)


def test_an_approved_call_that_falls_with_its_batch_says_so(sayso, alice):
    turn_to(alice, "approve_only")
    sayso.model.script([call("refund", order=order, amount=5) for order in ("A1", "B2")])
    alice.say("Refund both")
    alice.press("Approve", alice.sees("order: A1", button="Approve"))
    alice.press("Reject", alice.sees("order: B2", button="Reject"))
    assert "order: A1" in alice.sees("Not carried out").text
    assert done == []


def test_parallel_tools_of_a_plain_tool_node_each_pay_once(sayso, alice):
    turn_to(alice, "tool_node")
    sayso.model.script([call("pay", order=order, amount=5) for order in ("A1", "B2", "C3")], "All decided.")
    alice.say("Pay them all")
    decide_three_backwards(sayso, alice)


def test_parallel_branches_are_separate_cards(sayso, alice):
    turn_to(alice, "parallel")
    alice.say("Pay them all")
    decide_three_backwards(sayso, alice)


def decide_three_backwards(sayso, alice):
    first, second, third = (alice.sees(f"order: {order}", button="Approve") for order in ("A1", "B2", "C3"))
    for button, card in (("Approve", third), ("Reject", second), ("Approve", first)):
        alice.press(button, card)
        sayso.settle()
    assert done == [("C3", 5), ("A1", 5)]
    assert [message.text for message in alice.messages[4:]] == ["All decided."]


def test_an_agent_inbox_request_is_accepted_edited_ignored_or_answered(alice):
    def card():
        return card_for(alice, lambda: interrupt(INBOX))

    first = card()
    assert "send_email" in first.text and "Please check the address." in first.text
    alice.press("Approve", first)
    assert received(alice) == [{"type": "accept", "args": INBOX[0]["action_request"]}]

    edit_and_approve(alice, card(), {"copies": " 40 "}, "2 → 40")
    edited = {"action": "send_email", "args": {"to": "bo@example.com", "copies": 40}}
    assert received(alice) == [{"type": "edit", "args": edited}]

    alice.press("Reject", card())
    assert received(alice) == [{"type": "ignore", "args": None}]

    reject(alice, card(), "Wrong person.")
    ((kind, text),) = (answer.values() for answer in received(alice))
    assert kind == "response" and "Wrong person." in text


def test_a_response_schema_with_a_verdict_is_an_approval(alice):
    def card():
        return card_for(alice, lambda: interrupt("Refund this?", response_schema=Review))

    alice.press("Approve", card())
    assert received(alice) == Review(approved=True)
    edit_and_approve(alice, card(), {"amount": "40"}, "900 → 40")
    assert received(alice) == Review(approved=True, amount=40)
    reject(alice, card(), "Too much.")
    assert received(alice) == Review(approved=False, reason="Too much.")


def test_other_response_schemas_are_buttons_or_forms(sayso, alice):
    alice.press("Reject", card_for(alice, lambda: interrupt("Go on?", response_schema=bool)))
    assert received(alice) is False

    alice.press("blue", card_for(alice, lambda: interrupt("Which?", response_schema=Literal["red", "blue"])))
    assert received(alice) == "blue"

    card = card_for(alice, lambda: interrupt("Where to?", response_schema=Address))
    assert alice.fill(card, {"city": "Köln", "express": "Yes"}) == {}
    assert received(alice) == Address(city="Köln", express=True)
    assert "city: Köln\nexpress: Yes" in card.now.text

    alice.press("Reject", card_for(alice, lambda: interrupt("Where to?", response_schema=Address)))
    sayso.settle()
    assert done == []


def test_an_mcp_server_gets_its_form_filled_or_declined(sayso, alice):
    turn_to(alice, "mcp")
    sayso.model.script(call("book_table"), "Booked.", call("book_table"), "Not booked.")
    alice.say("A table, please")
    card = alice.sees("How would you like to sit?", button="Answer")
    assert alice.fill(card, {"guests": "4", "outside": "No"}) == {}
    alice.sees("Booked.")

    alice.say("Another")
    alice.press("Reject", alice.sees("How would you like to sit?", button="Answer"))
    alice.sees("Not booked.")
    assert done == [Seating(guests=4, outside=False), "decline"]


@pytest.mark.parametrize("where", ["before", "after"])
def test_only_approve_passes_a_breakpoint(sayso, alice, where):
    turn_to(alice, where)
    alice.say("Refund")
    alice.press("Reject", alice.sees(f"Paused {where}", button="Approve"))
    alice.sees("I have stopped there")

    alice.say("Refund after all")
    card = alice.sees(f"Paused {where}", button="Approve")
    assert "order: A1" in card.text
    assert alice.fill(card, {"amount": "40"}) == {}
    edited = alice.sees("900 → 40", button="Approve")
    sayso.settle()
    assert done == []
    alice.press("Approve", edited)
    alice.sees("Refunded 40.")

    alice.say("Once more")
    alice.press("Approve", alice.sees(f"Paused {where}", button="Approve"))
    alice.sees("Refunded 900.")
    assert done == [("A1", 40), ("A1", 900)]


def test_a_bare_string_is_answered_by_typing(sayso, alice):
    card = card_for(alice, lambda: interrupt("Which city?"))
    assert "Which city?" in card.text and "Approve" not in card.labels
    alice.say("北京")
    assert received(alice) == "北京"

    alice.press("Reject", card_for(alice, lambda: interrupt("Which city?")))
    alice.sees("I have stopped there")
    assert done == []


def test_a_result_that_is_compared_gets_the_literal_and_is_never_typed(alice):
    card = card_for(alice, lambda: interrupt(BARE) == "approved")
    assert "amount: 900" in card.text and "Edit" not in card.labels
    alice.press("Reject", card)
    assert received(alice) is False

    card = card_for(alice, lambda: interrupt(BARE) == "approved")
    alice.say("approved")
    alice.sees("still waiting")
    alice.press("Approve", card)
    assert received(alice) is True


def test_a_configured_dict_gets_the_configured_values(alice):
    def card():
        return card_for(alice, lambda: interrupt(BARE))

    turn_to(alice, "configured")
    alice.press("Approve", card())
    assert received(alice) == {"ok": True}
    reject(alice, card(), "Too much.")
    assert received(alice) == {"ok": False, "why": "Too much."}
    edit_and_approve(alice, card(), {"amount": "40"}, "900 → 40")
    assert received(alice) == {"ok": True, "values": {"type": "approval", "amount": 40}}


def test_the_approve_helper_gives_typed_values_and_who_decided(alice):
    def card():
        return card_for(alice, lambda: approve("refund", {"amount": Decimal("900.00")}))

    alice.press("Approve", card())
    approval = received(alice)
    assert approval and not approval.edited and approval.by == (alice.account,)

    edit_and_approve(alice, card(), {"amount": "1,200.50"}, "900.00 → 1200.50")
    approval = received(alice)
    assert approval and approval.edited and approval.args == {"amount": Decimal("1200.50")}

    reject(alice, card(), "Too much.")
    approval = received(alice)
    assert not approval and approval.reason == "Too much."


def test_several_helpers_in_one_node_ask_in_turn(alice):
    def questions():
        return ask("Your name?"), choose("Which?", ["red", "blue"]), fill("Where?", Address), ask("More?")

    card_for(alice, questions)
    alice.say("Alice")
    alice.press("red", alice.sees("Which?", button="red"))
    assert alice.fill(alice.sees("Where?", button="Answer"), {"city": "Oslo"}) == {}
    alice.press("Reject", alice.sees("More?", button="Reject"))
    assert received(alice) == ("Alice", "red", Address(city="Oslo"), None)
