from functools import partial

from sayso.graphs import create_reflexion
from tests.shapes.cast import PASSES, answers, objects, paying, pays_then_reports


def test_the_next_attempt_gets_the_lesson_and_only_the_one_that_passes_is_shown(sayso, cast):
    cast(checker=[objects("Off by one."), PASSES], reflector=["Count from zero."])
    sayso.start("reflexion")
    alice = sayso.telegram("alice")

    alice.say("Solve it")

    sayso.settle()
    assert answers(alice) == ["solver 2"]
    assert "Off by one." in cast.tasks("reflector")[0] and "Count from zero." in cast.tasks("solver")[1]


def test_a_person_takes_over_after_three_failures(sayso, cast):
    alice, dana = sayso.telegram("alice"), sayso.slack("dana")
    staff = sayso.slack.room("staff", dana)
    graph = partial(create_reflexion, check=lambda attempt: f"{attempt} is no JSON.")
    sayso.start(graph, toml=f'staff_channel = "{staff.address}"')

    alice.say("Solve it")
    alice.sees("3 attempts failed. The last problem was: solver 3 is no JSON.")
    card = dana.sees("solver 3 is no JSON.", staff, button="Hand back")
    sayso.restart()
    dana.press("Hand back", card)

    alice.sees("I am back")
    assert cast.roles == ["solver", "reflector", "solver", "reflector", "solver"]


def test_a_rejected_action_is_not_attempted_again(sayso, cast):
    pay, paid = paying()
    cast(solver=pays_then_reports)
    sayso.start(partial(create_reflexion, tools=[pay], approve=["pay"]))
    alice = sayso.slack("alice")

    alice.say("Pay the invoice")
    alice.press("Reject", alice.sees("70", button="Approve"))

    alice.sees("nothing was done")
    assert (cast.roles, paid) == (["solver", "solver"], [])


def test_a_check_that_returns_false_passes_nothing(sayso, cast):
    async def check(attempt):
        return False

    sayso.start(partial(create_reflexion, check=check))
    alice = sayso.slack("alice")

    alice.say("Solve it")

    alice.sees("Something went wrong")
    assert "solver 1" not in answers(alice)
