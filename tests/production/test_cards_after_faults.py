"""Cards tell the truth after lost sends, refusals and unknown outcomes."""

import threading

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware

from sayso.bots.testing import call
from tests.e2e.bank import Bank, model

REFUND = call("refund", order="A1", amount=900)


def test_a_card_that_telegram_got_twice_is_kept_up_to_date_once_it_is_pressed(sayso):
    alice, bank = sayso.telegram("alice"), Bank()
    sayso.start(bank.graph(), slack=None)
    sayso.model.script(REFUND, "Paid.")
    sayso.telegram.fail("sendMessage", "lost")
    alice.say("Refund A1")
    unrecorded, recorded = alice.sees(button="Approve"), alice.sees(button="Approve")

    alice.press("Approve", unrecorded)
    alice.sees("Paid.")
    sayso.settle()
    assert bank.paid == [("A1", 900)]
    assert [card.now.text.partition("\n")[0] for card in (unrecorded, recorded)] == ["Approved: refund"] * 2


def test_a_card_that_could_not_be_updated_catches_up_when_the_bot_is_let_back_in(sayso):
    alice, dana = sayso.slack("alice"), sayso.slack("dana")
    finance = sayso.slack.room("finance", dana)
    rule = f'[[rules]]\naction = "*"\napprovers = ["{dana.account}"]\nsend_to = "{finance.address}"'
    sayso.start(Bank().graph(), toml=rule, telegram=None)
    sayso.model.script(REFUND, "Never mind.")
    alice.say("Refund A1")
    card = dana.sees(button="Approve")

    sayso.slack.remove_bot(finance)
    alice.press("Withdraw")
    sayso.advance("1d")
    assert "Approve" in card.now.labels
    sayso.slack.add_bot(finance)
    sayso.advance("1h")
    assert card.now.labels == [] and "Withdrawn" in card.now.text


def failing_bank(runs):
    """Both tools start, and then neither returns a result."""
    both_started = threading.Barrier(2, timeout=30)

    def tip(amount: int) -> str:
        """Leave a tip."""
        runs.append("tip")
        both_started.wait()
        raise ConnectionError

    def wire(amount: int) -> str:
        """Wire money."""
        runs.append("wire")
        both_started.wait()
        raise ConnectionError

    gate = HumanInTheLoopMiddleware({"tip": True, "wire": True})
    return create_agent(model(), [tip, wire], middleware=[gate])


def test_running_several_actions_again_takes_an_approver_of_each(sayso):
    alice, dana, runs = sayso.slack("alice"), sayso.slack("dana"), []
    rule = f'[[rules]]\naction = "wire"\napprovers = ["{dana.account}"]\nsend_to = "dm"'
    sayso.start(failing_bank(runs), toml=rule, telegram=None)
    sayso.model.script([call("tip", amount=5), call("wire", amount=9000)])
    alice.say("Pay both")
    alice.press("Approve", alice.sees("tip", button="Approve"))
    dana.press("Approve", dana.sees("wire", button="Approve"))

    alice.press("Run again", alice.sees("Outcome unknown", button="Run again"))
    alice.sees("Someone else must approve too")
    sayso.settle()
    assert sorted(runs) == ["tip", "wire"]
    dana.press("Run again", dana.sees("Outcome unknown", button="Run again"))
    sayso.until(lambda: len(runs) == 4)


def test_stopping_after_an_unknown_outcome_is_not_shown_as_a_rejection(sayso):
    alice, dana = sayso.slack("alice"), sayso.slack("dana")
    sayso.start(failing_bank([]), toml=f'default_approvers = ["{dana.account}"]', telegram=None)
    sayso.model.script([call("tip", amount=5), call("wire", amount=9000)])
    alice.say("Pay both")
    for action in ("tip", "wire"):
        dana.press("Approve", dana.sees(f"Approval needed: {action}", button="Approve"))
    status = alice.sees("Outcome unknown")

    dana.press("Stop here", dana.sees("Outcome unknown", button="Stop here"))
    sayso.settle()
    assert "may have taken effect" in status.now.text and "rejected" not in status.now.text
