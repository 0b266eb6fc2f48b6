"""What `sayso dev NAME` offers to try works with the stand-in model."""

import pytest

from sayso.bots.dev import stand_in
from sayso.bots.dev.openings import OPENINGS
from tests.shapes.cast import answers

ENDINGS = {
    "review": ["Revised scripted text for “Write a notice"],
    "pipeline": ["for “Write a welcome note”. (Seen by the corrector.) (Seen by the polisher.)"],
    "debate": ["decided for the proponent", "Both sides agree"],
    "panel": ["from the analyst"],
    "swarm": ["I need the writer"],
    "hierarchy": ["from the editor"],
    "reflexion": ["Revised scripted text", "3 attempts failed"],
    "batch": ["30 of 30 items are done"],
}


@pytest.mark.parametrize("name", ENDINGS)
def test_each_opening_leads_to_its_ending(sayso, name):
    sayso.model.respond = stand_in.respond
    sayso.start(name)

    for opening, ending in zip(OPENINGS[name], ENDINGS[name], strict=True):
        alice = getattr(sayso, opening.platform)("alice")
        alice.say(opening.text)
        sayso.settle()
        for card in [each for each in alice.messages if each.buttons]:
            alice.press(card.labels[0], card)
        sayso.settle()
        assert any(ending in answer for answer in answers(alice))
