"""Breaches that the broken build does not commit."""

import pytest

from tests.trials.crash import checker
from tests.trials.crash.evidence import Effect, Evidence, Order, Pressed, Said, Shown

ANSWER = Shown("telegram:1", "9", "Answer a1 to m1 END")


def card(title, amount=40, note=""):
    return Shown("slack:C1", title, f"{title}: wire\norder: o1a\namount: {amount}\n{note}")


def vote(account, amount=40, at=1):
    return Pressed(account, "Approve", card("Approval needed", amount), at)


def evidence(**changes):
    sound = {
        "said": [Said("m1", "telegram:1", True)],
        "orders": [Order("o1a", "m1", ("dana", "omar"), 2, False)],
        "presses": [vote("dana"), vote("omar")],
        "effects": [Effect("o1a", 40, "key", 2)],
        "screens": [card("Approved"), ANSWER],
    }
    return Evidence(**sound | changes)


def test_a_second_run_needs_a_press_of_run_again_before_it():
    recheck = card("Outcome unknown", note="Dana chose to run it again.")

    def found(at):
        presses = [vote("dana"), vote("omar"), Pressed("dana", "Run again", recheck, at)]
        effects = [Effect("o1a", 40, "key", 2), Effect("o1a", 40, "key", 4)]
        screens = [card("Approved"), recheck, ANSWER]
        return checker.breaches(evidence(presses=presses, effects=effects, screens=screens))

    assert found(at=3) == []
    assert found(at=5) == [checker.Breach(checker.REPEATED, "o1a")]


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        (checker.UNAPPROVED, {"presses": [vote("dana"), vote("dana")]}),
        (checker.UNAPPROVED, {"presses": [vote("dana"), vote("bob")]}),
        (checker.UNAPPROVED, {"presses": [vote("dana"), vote("omar", amount=400)]}),
        (checker.UNAPPROVED, {"presses": [vote("dana"), vote("omar", at=3)]}),
        (checker.DROPPED, {"effects": []}),
        (checker.LOST, {"said": [Said("m1", "telegram:2", True)]}),
        (checker.TWICE, {"screens": [ANSWER, Shown("telegram:1", "10", "Answer b2 to m1 END")]}),
        (checker.UNFINISHED, {"screens": [ANSWER, Shown("telegram:1", "10", "Answer b2 to")]}),
        (checker.WRONG_CARD, {"screens": [card("Approved", amount=400), ANSWER]}),
    ],
)
def test_the_checker_finds(kind, changes):
    assert checker.breaches(evidence()) == []
    assert kind in {breach.kind for breach in checker.breaches(evidence(**changes))}


def test_an_answer_that_was_sent_twice_is_counted_and_is_no_breach():
    twice = evidence(screens=[card("Approved"), ANSWER, Shown("telegram:1", "10", ANSWER.text)])
    assert checker.breaches(twice) == []
    assert checker.figures(twice)["duplicate answers and cards on Telegram"] == 1
