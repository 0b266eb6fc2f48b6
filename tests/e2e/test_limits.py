import threading

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware

from tests.e2e.bank import model, refund, texts


def test_a_flood_is_refused_once_and_starves_nobody(sayso, messenger, bank):
    alice, bob = messenger("alice"), messenger("bob")
    sayso.start(bank.graph(), toml="[limits]\nmessages_per_minute = 5")
    for number in range(12):
        alice.say(f"<{number}>")
    bob.say("hello")
    bob.sees("Heard: hello")
    sayso.settle()
    told = sayso.model.requests[-1].text + " ".join(texts(alice))
    assert [number for number in range(12) if f"<{number}>" in told] == [0, 1, 2, 3, 4]
    assert 1 <= sum("more than 5 messages" in text for text in texts(alice)) <= 2  # It may straddle a minute.

    sayso.advance("2m")
    alice.say("again")
    alice.sees("Heard: again")


def test_messages_past_the_queue_depth_are_refused(sayso, messenger, bank):
    alice = messenger("alice")
    sayso.start(bank.graph(), toml="[limits]\nqueue_depth = 2")
    alice.say("refund 900")
    card = alice.sees("900", button="Approve")
    for text in ("one", "two", "three"):
        alice.say(text)
    alice.sees("2 messages are already waiting")
    alice.press("Reject", card)
    assert alice.sees("Heard: one").text.split() == ["Heard:", "one", "two"]


def test_oversized_messages_and_requests_are_refused_by_name(sayso, messenger, bank):
    alice = messenger("alice")
    sayso.start(bank.graph(), toml="[limits]\nmessage_chars = 100\npayload_bytes = 5000")
    alice.say("x" * 101)
    alice.sees("longer than 100 characters")
    sayso.model.script(refund(order="A" * 6000))
    alice.say("x" * 100)
    alice.sees("too large to review")
    alice.say("hello")
    alice.sees("Heard: hello")
    assert bank.paid == []


def test_a_turn_over_its_time_is_stopped(sayso, messenger, bank):
    alice = messenger("alice")
    sayso.start(bank.graph(), toml='[limits]\nturn_time = "1s"')
    sayso.model.hold()
    alice.say("hello")
    notice = alice.sees("took too long", button="Retry")
    sayso.model.release()
    alice.press("Retry", notice)
    alice.sees("Heard: hello")


def test_an_approved_tool_that_hangs_past_the_limit_is_cut_off_as_unknown(sayso, bank, monkeypatch):
    monkeypatch.setattr("sayso.bots.turns.STOP_GRACE", 0.2)
    let_go = threading.Event()

    def refund(order: str, amount: float) -> str:
        """Refund an order."""
        bank.paid.append(amount)
        let_go.wait(30)
        return "late"

    alice = sayso.telegram("alice")
    graph = create_agent(model(), [refund], middleware=[HumanInTheLoopMiddleware({"refund": True})])
    sayso.start(graph, toml='[limits]\nturn_time = "2s"')
    alice.say("refund 900")
    alice.press("Approve")
    recheck = alice.sees("Outcome unknown: refund", button="Run again")
    let_go.set()
    alice.press("Stop here", recheck)
    alice.say("hello")
    alice.sees("Heard: hello")
    assert bank.paid == [900] and "late" not in sayso.model.requests[-1].text
