from functools import partial

from sayso.bots.testing import call
from sayso.graphs import create_hierarchy
from tests.shapes.cast import answers, edit_and_approve, options, paying, pays_then_reports


def asks(member):
    return lambda request: (
        f"{request.last} ({member})" if request.after_tool else call(f"ask_{member}", task="Pay")
    )


def test_an_approval_three_levels_down_reaches_the_chat(sayso, cast):
    pay, paid = paying()
    cast(supervisor=asks("office"), office=asks("finance"), finance=asks("clerk"), clerk=pays_then_reports)
    departments = {"office": {"members": ["finance"]}, "finance": {"members": ["clerk"]}}
    specialists = {"clerk": {"tools": [pay]}}
    sayso.start(partial(create_hierarchy, specialists=specialists, departments=departments, approve=["pay"]))
    alice = sayso.slack("alice")

    alice.say("Pay the invoice")
    card = alice.sees("70", button="Approve")
    sayso.restart()
    edit_and_approve(alice, card, {"amount": "40"})

    sayso.settle()
    (answer,) = answers(alice)
    assert answer.endswith("Paid 40. (clerk) (finance) (office)") and paid == [40]
    down = ["supervisor", "office", "finance", "clerk"]
    assert cast.roles == down + down[::-1]
    assert [name for name in sayso.model.requests[0].tools if name.startswith("ask_")] == ["ask_office"]


def test_each_level_stops_at_its_step_limit(sayso, cast):
    def keeps_asking(member):
        return lambda request: call(f"ask_{member}", task=f"Try {len(request.messages)}")

    cast(supervisor=keeps_asking("research"), research=keeps_asking("checker"))
    sayso.start("hierarchy", toml=options("max_steps = 2"))
    alice = sayso.telegram("alice")

    alice.say("Find out")

    sayso.settle()
    (answer,) = answers(alice)
    assert answer.startswith("I stopped after 2 steps")
    assert [cast.roles.count(role) for role in ("supervisor", "research", "checker")] == [2, 4, 4]
