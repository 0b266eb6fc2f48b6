from functools import partial

from sayso.bots.testing import call
from sayso.graphs import create_panel
from tests.shapes.cast import answers, options, paying, pays_then_reports


def test_the_merger_waits_for_a_longer_branch_that_pauses(sayso, cast):
    pay, paid = paying()
    cast(analyst=pays_then_reports)
    sayso.start(partial(create_panel, tools=[pay], approve=["pay"]))
    alice = sayso.slack("alice")

    alice.say("Should we move?")
    card = alice.sees("70", button="Approve")
    sayso.restart()
    alice.press("Approve", card)

    sayso.settle()
    assert (answers(alice), paid) == (["merger 1"], [70])
    assert "researcher 1" in cast.tasks("analyst")[0]
    assert all(part in cast.tasks("merger")[0] for part in ("skeptic 1", "practitioner 1", "Paid 70."))
    assert len(cast.roles) == 6


def test_a_branch_that_reaches_its_step_limit_is_named_and_left_out(sayso, cast):
    pay, _paid = paying()
    cast(researcher=lambda request: call("pay", amount=len(request.messages)))
    sayso.start(partial(create_panel, tools=[pay], max_steps=2))
    alice = sayso.telegram("alice")

    alice.say("Should we move?")

    assert "Missing, because of a failure: researcher, analyst." in alice.sees("merger 1").text
    assert "analyst" not in cast.roles and "researcher" not in cast.tasks("merger")[0]


def test_nothing_is_merged_when_every_branch_fails(sayso, cast):
    sayso.start("panel", toml=options("model_retries = 0"))
    sayso.model.fail("chat.completions", "500", times=3)
    alice = sayso.slack("alice")

    alice.say("Should we move?")

    alice.sees("nobody on the panel answered")
    assert "merger" not in cast.roles


def test_a_cached_result_serves_one_person_and_one_question_until_it_expires(sayso, cast):
    sayso.start("panel", toml=options('specialists = { researcher = {} }\ncache = { researcher = "1h" }'))
    alice, bob = sayso.telegram("alice"), sayso.telegram("bob")

    def findings(person, question):
        person.say(question)
        sayso.settle()
        return cast.tasks("merger")[-1].splitlines()[1]

    assert findings(alice, "Rents?") == "researcher 1"
    assert findings(alice, "Wages?") == "researcher 2"
    assert "Rents?" not in sayso.model.requests[2].text
    sayso.restart()
    assert findings(alice, "Rents?") == "researcher 1"
    assert findings(bob, "Rents?") == "researcher 3"
    sayso.advance("2h")
    assert findings(alice, "Rents?") == "researcher 4"
