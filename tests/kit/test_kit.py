import os
import subprocess
import sys
from pathlib import Path

import pytest
from langgraph.graph import START, MessagesState, StateGraph

from sayso.approvals import approve
from sayso.bots.testing import Kit, call

HERE = Path(__file__).parent
REFUND = call("refund", order="A1", amount=900, method="card")


def start(sayso, **options):
    sayso.model.respond = lambda request: request.last if request.after_tool else REFUND
    return sayso.start("shop.py:graph", folder=HERE, **options)


def test_a_form_is_filled_the_same_way_on_both_platforms(sayso, messenger):
    start(sayso)
    alice = messenger("alice")
    alice.say("refund please")
    card = alice.sees("refund", button="Approve")

    assert list(map(str.lower, alice.fill(card, {"amount": "lots"}))) == ["amount"]
    assert alice.fill(card, {"amount": "40", "method": "voucher"}) == {}

    alice.press("Approve", alice.sees("900 → 40"))
    alice.sees("Refunded 40 on A1 by voucher")
    sayso.settle()
    assert (card.labels[0], card.now.labels) == ("Approve", [])


def test_a_form_of_one_field_takes_a_bare_value_in_a_room(sayso, messenger):
    alice = messenger("alice")
    start(sayso, slack="http", telegram="webhook")
    thread = alice.say("refund please", messenger.room("team")).thread

    alice.fill(alice.sees(place=thread, button="Approve"), "Out of warranty", button="Reject with reason")

    sayso.until(lambda: "Out of warranty" in sayso.model.requests[-1].last)


def test_a_request_outlasts_a_restart_and_expires_by_the_moved_clock(sayso):
    alice, dana = sayso.telegram("alice"), sayso.slack("dana")
    start(
        sayso,
        toml=f'[[rules]]\naction = "*"\napprovers = ["{dana.account}"]\nsend_to = "dm"\nexpire_after = "2d"',
    )
    alice.say("refund please")
    card = dana.sees(button="Approve")

    sayso.restart()
    sayso.advance("1d")
    assert "Approve" in card.now.labels
    sayso.advance("1d 1m")
    assert card.now.labels == []


def test_a_real_process_is_killed_and_ignores_the_projects_own_secrets(sayso, tmp_path):
    (tmp_path / "shop.py").write_text((HERE / "shop.py").read_text())
    (tmp_path / ".env").write_text("SLACK_BOT_TOKEN=xoxb-from-env-file\n")
    (tmp_path / "langgraph.json").write_text('{"env": {"DATABASE_URL": "not a database"}}')
    sayso.model.script(REFUND, "Paid")
    alice = sayso.telegram("alice")
    bot = sayso.start("shop.py:graph", folder=tmp_path, slack=None, process=True)
    alice.say("refund please")
    card = alice.sees(button="Approve")

    bot.kill()
    assert bot.process.returncode == -9
    alice.press("Approve", card, wait=False)
    bot.start()

    alice.sees("Paid")


def test_what_was_not_seen_fails_with_the_transcript(sayso):
    alice = sayso.slack("alice")
    alice.say("anyone there?")
    with pytest.raises(AssertionError, match=r"(?s)never saw 'Hello'.*alice: anyone there\?"):
        alice.sees("Hello", timeout=0.01)


def test_real_tokens_are_out_of_reach_and_come_back(tmp_path, monkeypatch):
    real = dict.fromkeys(
        ["SLACK_BOT_TOKEN", "OPENAI_API_KEY", "OPENAI_API_BASE", "DATABASE_URL", "LANGSMITH_API_KEY"], "real"
    )
    for name, value in real.items():
        monkeypatch.setenv(name, value)
    with Kit(tmp_path):
        assert "real" not in os.environ.values()
    assert real.items() <= os.environ.items()


def test_the_plugin_loads_nothing_heavy():
    heavy = {"aiohttp", "langgraph", "pydantic", "sayso.sandbox"}
    code = f"import sys, sayso.bots.testing.plugin; print(sys.modules.keys() & {heavy})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_fields_on_later_pages_and_several_choices_are_reached(sayso, messenger):
    schema = {
        "type": "object",
        "properties": {
            **{f"field{number}": {"type": "integer"} for number in range(120)},
            "tags": {"type": "array", "items": {"enum": ["red", "green", "blue"]}, "uniqueItems": True},
        },
    }

    def ask(state):
        given = {f"field{number}": 0 for number in range(120)} | {"tags": ["red"]}
        args = approve("paint", given, schema=schema).args
        return {"messages": [("ai", f"Painted {args['field119']} in {' and '.join(args['tags'])}")]}

    sayso.start(StateGraph(MessagesState).add_node(ask).add_edge(START, "ask"))
    alice = messenger("alice")
    alice.say("paint it")
    card = alice.sees(button="Edit")
    for values in ({"tags": ["green", "blue"]}, {"field119": "7"}):
        assert alice.fill(card.now, values) == {}
        sayso.settle()
    alice.press("Approve")
    alice.sees("Painted 7 in green and blue")
