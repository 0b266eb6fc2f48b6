import asyncio
import threading

import pytest
from langchain.agents import create_agent

from sayso.approvals import BackgroundAction, hand_over
from sayso.bots import operator
from sayso.bots.testing import File, call
from tests.e2e.bank import model, texts


def filing_graph(pay, **options):
    action = BackgroundAction("refund", pay, **options)

    async def refund(order: str, amount: float) -> str:
        """Refund an order."""
        return (await action.request({"order": order, "amount": amount})).status

    return create_agent(model(), [refund])


@pytest.fixture
def dana(sayso):
    return sayso.slack("dana")


def test_the_conversation_goes_on_and_the_outcome_joins_it_days_later(
    sayso, messenger, database_url, dana, bank
):
    def pay(order, amount):
        bank.paid.append((order, amount))
        return "receipt 77"

    alice = messenger("alice")
    sayso.start(
        lambda: filing_graph(pay), toml=f'default_approvers = ["{dana.account}"]', database_url=database_url
    )
    alice.say("refund 900")
    alice.sees("Heard: filed")
    alice.say("what else?")
    alice.sees("Heard: what else?")

    sayso.restart()
    sayso.advance("3d")
    card = dana.sees("900", button="Approve")
    dana.fill(card, {"amount": "600"})
    dana.press("Approve", dana.sees("900 → 600", button="Approve"))
    alice.sees("receipt 77")
    sayso.settle()
    assert bank.paid == [("A1", 600)] and "The action has run" in card.now.text
    assert "what else?" in sayso.model.requests[-1].text


def test_a_rejected_filing_is_dropped_and_the_agent_is_told(sayso, dana, bank):
    dropped, alice = [], sayso.telegram("alice")
    graph = filing_graph(
        lambda **args: bank.paid.append(args), on_rejected=lambda **args: dropped.append(args)
    )
    sayso.start(graph, toml=f'default_approvers = ["{dana.account}"]')
    alice.say("refund 900")
    dana.press("Reject")
    alice.sees("was not approved")
    assert bank.paid == [] and dropped == [{"order": "A1", "amount": 900}]


def test_a_filed_action_that_breaks_off_runs_again_only_when_a_person_says_so(sayso, dana, bank):
    def pay(order, amount):
        bank.paid.append((order, amount))
        if len(bank.paid) == 1:
            raise TimeoutError("the provider did not answer")
        return "receipt 78"

    alice = sayso.telegram("alice")
    sayso.start(filing_graph(pay), toml=f'default_approvers = ["{dana.account}"]')
    alice.say("refund 900")
    dana.press("Approve")
    recheck = dana.sees("Outcome unknown: refund", button="Run again")
    sayso.restart()
    sayso.settle()
    assert len(bank.paid) == 1
    dana.press("Run again", recheck)
    alice.sees("receipt 78")
    assert len(bank.paid) == 2


def test_status_and_stop_know_of_a_filed_action_that_is_running(sayso, dana, bank):
    finish = threading.Event()

    def pay(order, amount):
        bank.paid.append((order, amount))
        finish.wait(30)
        return "receipt 79"

    alice = sayso.telegram("alice")
    sayso.start(filing_graph(pay), toml=f'default_approvers = ["{dana.account}"]')
    alice.say("refund 900")
    dana.press("Approve")
    sayso.until(lambda: bank.paid)
    alice.command("status")
    assert "working on it" in alice.sees("Conversation").text
    alice.say("stop")
    alice.sees("refund, which cannot be stopped halfway")
    finish.set()
    alice.sees("receipt 79")
    assert len(bank.paid) == 1


def escalating_graph():
    def get_human(reason: str) -> str:
        """Ask for a person."""
        back = hand_over(reason)
        return back.transcript if back.reached else "nobody came"

    return create_agent(model(), [get_human])


def test_staff_take_over_and_hand_back(sayso, messenger, bank):
    other = sayso.telegram if messenger is sayso.slack else sayso.slack
    alice, sam = messenger("alice"), other("sam")
    staff = other.room("staff", sam)
    sayso.start(escalating_graph(), toml=f'staff_channel = "{staff.address}"')
    sayso.model.script(call("get_human", reason="stuck on a warranty"))
    alice.say("my kettle exploded")
    card = sam.sees("stuck on a warranty", staff, button="Hand back")
    assert "my kettle exploded" in card.text
    alice.sees("asked a person")

    sayso.restart()
    alice.say("here is a picture", files=[File("kettle.png", b"\x89PNG")])
    relayed = sam.sees("here is a picture", staff)
    sam.say("We will send a new one", card.thread, mention=False, reply_to=relayed)
    alice.sees("We will send a new one")
    assert [file.data for message in staff.messages for file in message.files] == [b"\x89PNG"]
    sam.press("Hand back", card)
    told = alice.sees("Heard:").text
    assert "here is a picture" in told and "We will send a new one" in told


def test_with_no_staff_channel_the_graph_is_told_and_the_bot_stays_usable(sayso, messenger, bank):
    alice = messenger("alice")
    sayso.start(escalating_graph())
    sayso.model.script(call("get_human", reason="stuck"))
    alice.say("help me")
    alice.sees("nobody came")
    alice.say("hello")
    alice.sees("Heard: hello")
    assert len(texts(alice)) == 2


def test_a_filed_action_that_hangs_is_cut_off_as_unknown(sayso, dana, bank):
    async def pay(order, amount):
        await asyncio.Event().wait()

    alice = sayso.telegram("alice")
    toml = f'default_approvers = ["{dana.account}"]\n[limits]\nturn_time = "2s"'
    sayso.start(filing_graph(pay), toml=toml)
    alice.say("refund 900")
    dana.press("Approve")
    dana.sees("Outcome unknown: refund", button="Run again")
    alice.say("hello")
    alice.sees("Heard: hello")


def test_going_back_names_a_filed_action_that_ran_and_leaves_earlier_ones_open(sayso, dana, bank):
    alice, bob = sayso.slack("alice"), sayso.slack("bob")
    sayso.start(filing_graph(lambda **args: "receipt 79"), toml=f'default_approvers = ["{dana.account}"]')
    thread = bob.say("refund 70", sayso.slack.room("ops", alice, bob, dana)).thread
    earlier = dana.sees("70", button="Approve")
    alice.say("refund 900", thread)
    card = dana.sees("900", button="Approve")
    sayso.settle()
    dana.press("Approve", card)
    alice.sees("receipt 79")
    alice.say("undo", thread)
    assert "amount: 900" in alice.sees("already happened").text.lower()
    assert "Approve" in earlier.now.labels


@pytest.fixture
def staff(sayso, bank):
    """A Telegram group of Sam's, which takes over whoever writes first."""
    room = sayso.telegram.room("staff", sayso.telegram("sam"), basic=True)
    sayso.model.script(call("get_human", reason="stuck"))
    return room


def test_staff_go_on_when_their_group_becomes_a_supergroup_and_hear_when_it_is_too_late(sayso, staff):
    alice, sam = sayso.telegram("alice"), sayso.telegram("sam")
    sayso.start(escalating_graph(), toml=f'staff_channel = "{staff.address}"')
    alice.say("help me")
    sam.sees("stuck", staff)
    supergroup = sayso.telegram.migrate(staff)
    card = sam.sees("stuck", supergroup)
    sam.say("How can I help?", supergroup, mention=False, reply_to=card)
    question = alice.sees("How can I help?")
    alice.command("new")
    alice.say("It leaks", reply_to=question)
    sam.sees("It leaks", supergroup)
    alice.press("Withdraw")
    sam.say("Send it in", supergroup, mention=False, reply_to=card)
    sam.sees("was not passed on", supergroup)


def test_a_stranger_in_a_group_cannot_write_to_the_staff(sayso, staff):
    alice, eve = sayso.telegram("alice"), sayso.telegram("eve")
    group = sayso.telegram.room("customers", alice, eve)
    toml = f'staff_channel = "{staff.address}"\n[access]\ntelegram = ["{alice.account}"]'
    sayso.start(escalating_graph(), toml=toml)
    alice.say("help me", group)
    eve.say("buy my coins", group, mention=False, reply_to=alice.sees("asked a person"))
    sayso.settle()
    assert not any("coins" in message.text for message in staff.messages)


def test_erasing_a_person_waits_for_their_approved_action(sayso, dana, bank):
    alice = sayso.slack("alice")
    bot = sayso.start(
        filing_graph(lambda **args: "receipt 80"), toml=f'default_approvers = ["{dana.account}"]'
    )
    alice.say("refund 900")
    sayso.settle()
    bot.stop()
    with operator.connected(bot.settings) as services:
        [request] = asyncio.run(operator.list_requests(services))
        asyncio.run(operator.decide(services, request, "approved", "root"))
        with pytest.raises(operator.NotPossible, match="still wait"):
            asyncio.run(operator.erase(services, alice.account))
    bot.start()
    alice.sees("receipt 80")
