"""The table in docs/shapes.md is what each default really costs."""

import re
from pathlib import Path

import pytest

from sayso.bots.testing import call
from sayso.graphs import BUILT_IN
from tests.shapes.cast import PASSES, objects

PAGE = (Path(__file__).parents[2] / "docs" / "shapes.md").read_text(encoding="utf-8")
CALLS = {
    name: (int(direct), int(longer))
    for name, direct, longer in re.findall(
        r"^\| `(\w+)` \|.*\| (\d+)[^|]* \| (\d+)[^|]* \|$", PAGE, re.MULTILINE
    )
}


def asks(*members):
    return [[call(f"ask_{member}", task="Help") for member in members], "Done."]


def plan():
    return call("propose_plan", goal="Go", steps=[{"id": step, "text": step} for step in "abc"])


def turns(name):
    """The message and the roles' lines, for the direct turn and for the longer one."""
    direct, longer = {
        "supervisor": ({}, {"supervisor": asks("researcher", "writer")}),
        "planner": ({}, {"planner": [plan()]}),
        "review": ({"reviewer": [PASSES]}, {"reviewer": [objects("No.")]}),
        "debate": ({"opponent": [call("agree", position="Yes.")]}, {"opponent": []}),
        "swarm": ({}, {"researcher": [call("transfer_to_writer")]}),
        "hierarchy": ({}, {"supervisor": asks("research"), "research": asks("researcher", "checker")}),
        "reflexion": ({"checker": [PASSES]}, {"checker": [objects("No.")]}),
    }.get(name, ({}, {}))
    return [("Do\none", direct), ("Do\none\ntwo\nthree", longer)]


def test_the_table_lists_every_graph_with_a_team():
    assert set(CALLS) == set(BUILT_IN) - {"assistant", "support"}


@pytest.mark.parametrize("name", CALLS)
def test_a_turn_costs_the_model_calls_that_the_table_gives(sayso, cast, name):
    sayso.start(name, telegram=None)
    alice = sayso.slack("alice")

    for (message, lines), expected in zip(turns(name), CALLS[name], strict=True):
        before = len(cast.roles)
        cast(**lines)
        alice.say(message)
        sayso.settle()
        for card in [each for each in alice.messages if each.buttons]:
            alice.press(card.labels[0], card)
            sayso.settle()
        assert len(cast.roles) - before == expected
