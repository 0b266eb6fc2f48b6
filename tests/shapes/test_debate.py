from sayso.bots.testing import call
from tests.shapes.cast import answers, options


def test_agreement_ends_the_debate_once_both_sides_have_spoken(sayso, cast):
    cast(proponent=[call("agree", position="Move.")], opponent=[call("agree", position="Move in May.")])
    sayso.start("debate")
    alice = sayso.slack("alice")

    alice.say("Should we move?")

    sayso.settle()
    assert answers(alice) == ["judge 1"]
    assert cast.roles == ["proponent", "opponent", "judge"]
    assert "Both sides agree: Move in May." in cast.tasks("judge")[0]


def test_the_person_decides_a_deadlock_or_leaves_it_open(sayso, cast):
    sayso.start("debate", toml=options("max_rounds = 2"))
    alice = sayso.telegram("alice")

    alice.say("Should we move?")
    card = alice.sees("limit of 2 rounds", button="The opponent")
    assert "judge 1" in card.text and answers(alice) == []
    sayso.restart()
    alice.press("The opponent", card)
    alice.sees("judge 2")
    assert cast.roles == ["proponent", "opponent"] * 2 + ["judge"] * 2
    assert "decided for the opponent" in cast.tasks("judge")[1]

    alice.say("Should we hire?")
    alice.press("Reject", alice.sees("judge 3", button="The opponent"))
    alice.sees("ends undecided")
    assert "opponent 1" not in cast.tasks("judge")[2]
