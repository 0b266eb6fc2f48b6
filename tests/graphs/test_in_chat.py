"""The built-in graphs through the real bot, on both platforms."""

import asyncio
import re
from collections import Counter

import pytest

from sayso.approvals.errors import SetupError
from sayso.bots.testing import call
from tests.graphs.chat import role_of
from tests.graphs.test_planner import TRIP, Crew, plan, step
from tests.graphs.test_support import clerk


@pytest.fixture
def customer(sayso, messenger):
    sayso.model.respond = clerk
    return messenger("carla")


def refunded(sayso, customer):
    """What the shop has on record for the laptop, as the next prompt shows it."""
    sayso.model.script("Checked.")
    customer.say("and now?")
    customer.sees("Checked.")
    return re.search(r"A1002: .*refunded ([\d.]+)", sayso.model.requests[-1].text)[1]


def test_a_small_refund_goes_through(sayso, customer):
    sayso.start("support")
    customer.say("A1002 40")
    assert "demo" in customer.sees("Refunded 40.00 USD").text
    assert refunded(sayso, customer) == "40.00"


def test_a_large_refund_is_rejected_then_edited_then_approved(sayso, customer):
    sayso.start("support")
    customer.say("A1002 900")
    customer.press("Reject", customer.sees("900", button="Approve"))
    customer.sees("Rejected, so nothing was done")

    customer.say("A1002 800")
    card = customer.sees("800", button="Approve")
    assert customer.fill(card, {"amount": "250.50"}) == {}
    customer.press("Approve", customer.sees("250.5", button="Approve"))
    customer.sees("Refunded 250.50 USD")

    customer.say("A1002 600")
    customer.press("Approve", customer.sees("600", button="Approve"))
    customer.sees("Refunded 600.00 USD")
    assert refunded(sayso, customer) == "850.50"


def test_a_refund_for_finance_is_filed_while_the_conversation_goes_on(sayso, customer):
    dana = sayso.slack("dana")
    finance = sayso.slack.room("finance", dana)
    rules = f"""
    [[rules]]
    action = "refund"
    when = "args.amount > 500"
    approvers = ["{dana.account}"]
    send_to = "{finance.address}"
    """
    sayso.start("support", toml=rules)
    customer.say("A1002 900")
    customer.sees("Filed")
    assert refunded(sayso, customer) == "0.00"

    sayso.model.respond = lambda request: request.last
    sayso.restart()
    dana.press("Approve", dana.sees("900", finance, button="Approve"))
    customer.sees("Refunded 900.00 USD")
    sayso.settle()
    assert refunded(sayso, customer) == "900.00"


def test_splitting_a_refund_avoids_no_approver(sayso):
    carla, dana = sayso.telegram("carla"), sayso.slack("dana")
    sayso.model.respond = clerk
    rule = f'[[rules]]\naction = "refund"\nwhen = "args.amount > 500"\napprovers = ["{dana.account}"]'
    sayso.start("support", toml=rule)
    carla.say("A1002 450")
    carla.sees("Refunded 450.00")
    carla.command("undo")
    carla.say("A1002 449.50")

    dana.sees("449.5", button="Approve")
    carla.sees("Filed")
    assert not any("Approve" in message.labels for message in carla.messages)


def test_a_refund_that_was_undone_while_it_waited_counts_no_longer(sayso):
    carla = sayso.telegram("carla")
    sayso.model.respond = clerk
    sayso.start("support")
    carla.say("A1002 900")
    carla.sees("900", button="Approve")
    carla.command("undo")
    sayso.settle()
    carla.say("A1002 10")
    carla.sees("Refunded 10.00")


def test_a_plan_is_edited_by_reply_and_by_form_and_replanned_after_a_failure(sayso, messenger):
    revised = plan(step("1", "flights"), step("2", "hotels"), step("4", "prices", "1", "2"))
    crew = Crew(
        sayso.model,
        TRIP,
        revised,
        plan(step("5", "hostels")),
        hotels=call("report_problem", problem="all full"),
    )
    sayso.start("planner")
    alice = messenger("alice")
    alice.say("Plan a trip")
    alice.sees("budget", button="Approve")

    alice.say("skip 3, and compare prices too")
    alice.fill(alice.sees("prices", button="Approve"), "1) trains\n2) hotels")
    alice.press("Approve", alice.sees("trains", button="Approve"))

    card = alice.sees("hostels", button="Approve")
    assert sorted(crew.ran) == ["hotels", "trains"]
    alice.press("Approve", card)
    assert "result of trains" in alice.sees("result of hostels").text
    assert sorted(crew.ran) == ["hostels", "hotels", "trains"]


def test_a_restart_while_a_step_waits_for_approval_reruns_no_finished_step(sayso, messenger, tmp_path):
    (tmp_path / "travel.py").write_text('def book(hotel: str):\n    """Book it."""\n    return "booked"')
    crew = Crew(sayso.model, TRIP, hotels=call("book", hotel="Ritz"))
    sayso.start(
        "planner", toml='agent.options = {tools = ["travel.py:book"], approve = ["book"]}', folder=tmp_path
    )
    alice = messenger("alice")
    alice.say("Plan a trip")
    checklist = alice.sees("budget", button="Approve")
    alice.press("Approve", checklist)
    card = alice.sees("Ritz", button="Approve")
    sayso.settle()
    assert checklist.now.text.count("✅") == 1

    sayso.restart()
    alice.press("Approve", card)
    assert "tool said booked" in alice.sees("result of budget").text
    assert sorted(crew.ran) == ["budget", "flights", "hotels"]
    sayso.settle()
    assert checklist.now.text.count("✅") == 3


def test_a_kill_in_the_middle_of_a_plan_reruns_no_finished_step(sayso, tmp_path):
    async def never():
        await asyncio.Event().wait()

    crew = Crew(sayso.model, TRIP, budget=never)
    alice = sayso.telegram("alice")
    bot = sayso.start("planner", process=True, folder=tmp_path, slack=None)
    alice.say("Plan a trip")
    alice.press("Approve", alice.sees("budget", button="Approve"))
    sayso.until(lambda: "budget" in crew.ran)
    bot.kill()

    crew.special.clear()
    bot.start()
    alice.sees("result of budget")
    assert Counter(crew.ran) == {"flights": 1, "hotels": 1, "budget": 2}


def test_three_failures_with_no_staff_channel_say_so_and_the_bot_stays_usable(sayso, messenger):
    sayso.model.respond = lambda request: call("no_such_tool") if role_of(request) == "general" else "?"
    sayso.start("assistant")
    alice = messenger("alice")
    alice.say("go")
    alice.sees("3 attempts failed")
    alice.sees("You can try again")

    sayso.model.script("Hello again.")
    alice.say("hi")
    alice.sees("Hello again.")


def test_one_setting_gates_a_tool_and_a_rule_without_it_stops_start_up(sayso, messenger, tmp_path):
    (tmp_path / "mail.py").write_text('def send(to: str):\n    """Send it."""\n    return f"sent to {to}"')
    alice = messenger("alice")
    settings = f"""
    [[rules]]
    action = "send"
    approvers = ["{alice.account}", "requester"]

    [agent.options]
    tools = ["mail.py:send"]
    """
    with pytest.raises(SetupError, match="send"):
        sayso.start("assistant", toml=settings, folder=tmp_path)

    sayso.model.script(call("send", to="everybody"))
    sayso.model.respond = lambda request: request.last
    sayso.start("assistant", toml=f'{settings}approve = ["send"]', folder=tmp_path)
    alice.say("send it")
    alice.fill(alice.sees("everybody", button="Approve"), "Dana")
    alice.press("Approve", alice.sees("Dana", button="Approve"))
    alice.sees("sent to Dana")


def test_forget_erases_memory_and_leaves_the_daily_cap(sayso):
    settings = """
    default_approvers = ["telegram:1"]
    access.telegram = ["everyone"]
    agent.options.daily_tokens = 5000
    """
    sayso.model.script(call("remember", fact="Has a parrot"), "Noted.", "Hello.", "Long. " + "word " * 5000)
    sayso.start("assistant", toml=settings)
    stranger = sayso.telegram("stranger")

    def knows(command, answer):
        stranger.command(command)
        sayso.settle()
        stranger.say("hi")
        stranger.sees(answer)
        return "parrot" in sayso.model.requests[-1].text

    stranger.say("I have a parrot")
    stranger.sees("Noted.")
    assert knows("new", "Hello.")
    assert not knows("forget", "Long.")
    knows("forget", "usage limit")
