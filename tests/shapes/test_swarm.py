from functools import partial

from sayso.bots.testing import call
from sayso.graphs import create_swarm
from tests.shapes.cast import answers, paying, pays_then_reports


def test_the_peer_that_took_over_keeps_the_conversation_through_a_pause_and_a_restart(sayso, cast):
    pay, paid = paying()
    cast(sales=[call("transfer_to_billing")], billing=pays_then_reports)
    sayso.start(
        partial(create_swarm, specialists={"sales": {}, "billing": {"tools": [pay]}}, approve=["pay"])
    )
    alice = sayso.telegram("alice")

    alice.say("Pay the invoice")
    card = alice.sees("70", button="Approve")
    sayso.restart()
    alice.press("Approve", card)
    alice.sees("Paid 70.")
    cast(billing=["You are welcome."])
    alice.say("Thanks")

    sayso.settle()
    assert (answers(alice), paid) == (["Paid 70.", "You are welcome."], [70])
    assert cast.roles == ["sales", "billing", "billing", "billing"]


def test_peers_cannot_pass_a_message_back_and_forth(sayso, cast):
    cast(researcher=[call("transfer_to_writer")], writer=[call("transfer_to_researcher")])
    sayso.start("swarm")
    alice = sayso.slack("alice")

    alice.say("Hello")

    alice.sees("3 attempts failed")
    assert cast.roles == ["researcher", "writer"] + ["researcher"] * 3
