import pytest

from sayso.bots.dev import stand_in
from sayso.bots.dev.cast import assemble
from sayso.bots.dev.project import read_project
from sayso.sandbox import Sandbox


@pytest.fixture
def alice(sayso):
    sayso.model.respond = stand_in.respond
    return sayso.telegram("alice")


def test_support_pays_a_small_refund_and_passes_on_a_rejection(sayso, alice):
    sayso.start("support", slack=None)
    alice.say("Please refund 20 of the headphones")
    alice.sees("Refunded 20.00 USD")
    alice.say("And refund the laptop")
    alice.fill(alice.sees("1299", button="Approve"), "It was dropped", button="Reject with reason")
    assert "It was dropped" in alice.sees("nothing was paid").text


def test_a_plan_is_revised_by_a_reply_and_again_after_a_failure(sayso, alice):
    sayso.start("planner", slack=None)
    alice.say("Plan a team offsite in Lisbon")
    alice.sees(button="Approve")
    alice.say("skip 2, 3 and 4, and fail to book a dinner")
    alice.press("Approve", alice.sees("Fail to book a dinner", button="Approve"))
    alice.press("Approve", alice.sees("Try another way", button="Approve"))
    answer = alice.sees("These steps have run").text
    assert "List the requirements" in answer
    assert "three suitable options" not in answer


def test_the_assistant_remembers(sayso, alice):
    sayso.start("assistant", slack=None)
    alice.say("Remember that I prefer window seats")
    alice.sees("I will remember")
    alice.say("What do you know about me?")
    alice.sees("I prefer window seats")


def test_the_supervisor_chains_its_specialists(sayso, alice):
    sayso.start("supervisor", slack=None)
    alice.say("Research heat pumps, then write a short note on them")
    sayso.settle()
    calls = [
        each["tool_calls"][0]["function"]["name"]
        for each in sayso.model.requests[-1].messages
        if "tool_calls" in each
    ]
    assert calls == ["ask_researcher", "ask_writer"]


def test_an_unknown_graphs_tool_is_called_with_values_from_the_message(sayso, alice):
    sayso.start("tests/kit/shop.py:graph", slack=None)
    alice.say("Refund 1,250 on order B-7")
    alice.press("Approve")
    alice.sees("Refunded 1250 on B-7 by card")


def test_whoever_a_project_names_is_on_the_page_and_its_tokens_are_not_used(tmp_path):
    (tmp_path / ".env").write_text(
        "TELEGRAM_BOT_TOKEN=1:real\nDATABASE_URL=postgresql://real\nSLACK_CLIENT_ID=real"
    )
    (tmp_path / "sayso.toml").write_text("""
        graph = "assistant"
        people.kim = ["slack:U02KIM"]
        [[rules]]
        action = "*"
        approvers = ["kim", "telegram:42", "slack-group:S0FIN"]
        send_to = "slack:C123"
    """)
    sandbox = Sandbox()
    project = read_project(None, tmp_path, sandbox)
    cast = assemble(sandbox, project)

    approvers = {person.account for person, role in cast.roles.items() if role == "Approver"}
    assert approvers == {"slack:U02KIM", "telegram:42", "slack:U0DANA", "slack:U0OMAR"}
    assert sandbox.slack.people["U02KIM"] in sandbox.slack.chats["C123"].members
    assert project.variables["TELEGRAM_BOT_TOKEN"] == sandbox.telegram.token
    assert not {"DATABASE_URL", "SLACK_CLIENT_ID"} & project.variables.keys()
