"""After `undo`, people learn what already ran, and a repeat is marked."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware

from sayso.approvals import PlanStep, approve, checklist, review_plan
from sayso.bots.testing import call
from tests.e2e.bank import model
from tests.hosting.graphs import chain


def refund(amount: int) -> str:
    """Refund."""
    return "Refunded."


def send_email(to: str) -> str:
    """Send an email."""
    return "Sent."


def close_account(name: str) -> str:
    """Close an account."""
    return "Closed." if approve("close", {"name": name}) else "Refused."


@pytest.fixture
def start(sayso):
    def start_bot(**options):
        gate = HumanInTheLoopMiddleware({"refund": True})
        sayso.model.respond = lambda request: "Finished."
        sayso.start(create_agent(model(), [refund, send_email, close_account], middleware=[gate]), **options)

    return start_bot


def test_undo_names_edited_approvals_and_ungated_tools_once_each(sayso, start, database_url):
    start(database_url=database_url)
    alice = sayso.slack("alice")
    sayso.model.script(
        call("send_email", to="pat@example.com"),
        call("refund", amount=900),
        call("close_account", name="Pat"),
    )
    alice.say("Handle it")
    alice.fill(alice.sees("900", button="Edit"), {"amount": "400"})
    alice.press("Approve", alice.sees("900 → 400", button="Approve"))
    alice.press("Reject", alice.sees("name: Pat", button="Reject"))
    alice.sees("Finished.")
    alice.command("undo")
    report = alice.sees("already happened").text
    assert (report.count("400"), report.count("pat@example.com"), report.count("close")) == (1, 1, 0)

    sayso.model.script(call("refund", amount=900), call("close_account", name="Pat"))
    alice.say("Handle it")
    alice.press("Reject", alice.sees("already approved earlier", button="Reject"))
    alice.sees("was rejected earlier", button="Approve")


def test_undo_names_the_steps_of_a_plan_that_ran(sayso):
    def plan(state):
        if review_plan("Move", [PlanStep("a", "Book the van"), PlanStep("b", "Cancel the lease")]):
            checklist({"a": "done", "b": "skipped"})

    sayso.start(chain(plan))
    alice = sayso.slack("alice")
    alice.say("Move the office")
    alice.press("Approve", alice.sees(button="Approve"))
    alice.sees("Done.")
    alice.command("undo")
    report = alice.sees("already happened").text
    assert "Book the van" in report and "lease" not in report
    alice.say("Move the office")
    alice.sees("already approved earlier", button="Approve")


@pytest.mark.parametrize(
    ("padding", "secret"), [(270, "placeholder-0123456789abcdefghij"), (0, 'placeholder"1')]
)
def test_undo_shows_no_part_of_a_secret_that_a_tool_received(sayso, start, padding, secret):
    start(env={"MAIL_API_KEY": secret})
    alice = sayso.slack("alice")
    sayso.model.script(call("send_email", to="x" * padding + secret))
    alice.say("Send it")
    alice.sees("Finished.")
    alice.command("undo")
    report = alice.sees("already happened").text
    assert "[redacted" in report and "placeholder" not in report
