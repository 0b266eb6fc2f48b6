"""The code changes while requests wait. On each platform, one person then approves and one rejects."""

import pytest
from langchain.agents import create_agent
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from sayso.bots.testing import call
from tests.e2e.bank import Bank, model

TOML = 'agent.answers.reject = "no"'


def original(paid, name="refund"):
    def refund(state):
        if interrupt({"amount": 5}) == "approved":
            paid.append(5)
        return {"messages": [("ai", "Finished.")]}

    return StateGraph(MessagesState).add_node(name, refund).add_edge(START, name)


def with_thanks(paid):
    def refund(state):
        answer = interrupt({"amount": 5})
        if answer == "approved":
            paid.append(5)

    def thank(state):
        return {"messages": [("ai", "Thank you.")]}

    return StateGraph(MessagesState).add_sequence([refund, thank]).add_edge(START, "refund")


def with_other_question(paid):
    def refund(state):
        if interrupt({"amount": 5000}) == "approved":
            paid.append(5000)
        return {"messages": [("ai", "Finished.")]}

    return StateGraph(MessagesState).add_node(refund).add_edge(START, "refund")


@pytest.fixture
def decide_after_deploy(sayso):
    def decide(old, new):
        sayso.start(old, toml=TOML)
        cards = {}
        for platform in (sayso.slack, sayso.telegram):
            for button in ("Approve", "Reject"):
                person = platform(button)
                person.say("Refund")
                cards[person] = person.sees(button=button), button
        sayso.restart(new)
        for person, (card, button) in cards.items():
            person.press(button, card)
        sayso.settle()
        return {person: card.now for person, (card, _button) in cards.items()}

    return decide


def test_cards_outlive_a_harmless_change(decide_after_deploy):
    paid = []
    for person in decide_after_deploy(original(paid), with_thanks(paid)):
        assert [message.text for message in person.messages[1:]] == ["Thank you."]
    assert paid == [5, 5]


def test_a_renamed_step_runs_nothing_until_it_is_asked_for_again(decide_after_deploy):
    paid = []
    cards = decide_after_deploy(original(paid), original(paid, "pay_back"))
    assert paid == []
    for person, card in cards.items():
        assert card.text.startswith("Rejected") or "Not carried out" in card.text
        person.sees("The agent changed")
        person.say("Refund")
        person.press("Approve", person.sees("pay_back", button="Approve"))
        person.sees("Finished.")
    assert paid == [5] * 4


def test_a_call_whose_gate_was_removed_never_runs(sayso, decide_after_deploy, bank):
    def refund(order: str, amount: float) -> str:
        """Refund an order."""
        bank.paid.append((order, amount))
        return "refunded"

    sayso.model.script(*[call("refund", order="A1", amount=900)] * 4, *["Hello again."] * 4)
    for person in decide_after_deploy(bank.graph(), create_agent(model(), [refund])):
        person.sees("The agent changed")
        person.say("Hello")
        person.sees("Hello again.")
    assert bank.paid == []


def test_a_changed_question_is_asked_afresh_and_the_old_card_cannot_answer_it(sayso, decide_after_deploy):
    paid = []
    cards = decide_after_deploy(original(paid), with_other_question(paid))
    assert paid == []
    for person, old in cards.items():
        if old.text.startswith("Rejected"):
            assert "The agent changed" in person.messages[-1].text and len(person.messages) == 2
            continue
        _old, notice, new = person.messages
        assert not old.buttons and "The details changed" in notice.text and "amount: 5000" in new.text
        person.press("Approve", new)
        person.sees("Finished.")
    assert paid == [5000] * 2


def test_a_decision_for_a_removed_agent_leaves_other_requests_open(sayso, bank):
    alice = sayso.telegram("alice")
    sayso.start(bank.graph(), toml=f'[agents.teller]\ngraph = "{__name__}:teller"')
    alice.say("refund 900")
    kept = alice.sees("900", button="Approve")
    alice.command("agent teller")
    alice.say("refund 70")
    orphan = alice.sees("70", button="Approve")
    sayso.restart(toml="")
    alice.press("Approve", orphan)
    sayso.settle()
    assert "Closed" in orphan.now.text and "Approve" in kept.now.labels


def teller():
    return Bank().graph()
