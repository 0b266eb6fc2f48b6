"""Graphs with their own `interrupt()`, as people meet them in chat."""

import pytest
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt
from pydantic import BaseModel, Field, field_validator

from sayso.approvals import approve
from sayso.bots.testing import call
from tests.e2e.bank import model
from tests.hosting.graphs import chain, react


def get_transcript(person):
    return "\n".join(message.now.text for message in person.messages)


def test_typing_never_settles_a_gate_with_a_string_payload(sayso, messenger):
    branches = []
    sayso.start(chain(("drop", lambda state: branches.append("drop" if interrupt("Drop it?") else "keep"))))
    alice = messenger("alice")
    alice.say("Clean up")
    card = alice.sees("Drop it?", button="Approve")
    sayso.model.respond = lambda request: "Noted."
    alice.say("no")
    alice.sees("still waiting")
    alice.press("Reject", card)
    alice.sees("All right, I have stopped there.")
    assert branches == ["keep"]


def test_the_card_of_a_string_payload_has_the_message_that_it_refers_to(sayso):
    plan = ("plan", lambda state: {"messages": [AIMessage("Step 1: compare suppliers")]})
    sayso.start(chain(plan, ("review", lambda state: interrupt("Is this plan right?") and {})))
    alice = sayso.slack("alice")
    alice.say("Research suppliers")
    assert "compare suppliers" in alice.sees("Is this plan right?", button="Approve").text


def test_a_draft_is_approved_unchanged_or_as_edited(sayso, messenger):
    published = []
    sayso.start(chain(("publish", lambda state: published.append(interrupt({"draft": "Closed on Friday."})))))
    alice = messenger("alice")
    alice.say("Publish")
    alice.press("Approve", alice.sees("Closed on Friday.", button="Approve"))
    alice.sees("Done.")
    alice.say("Publish")
    assert alice.fill(alice.sees("already approved", button="Edit"), "Closed on Monday.") == {}
    alice.press("Approve", alice.sees("→ Closed on Monday.", button="Approve"))
    sayso.settle()
    assert published == ["Closed on Friday.", "Closed on Monday."]


def test_a_number_is_typed_and_arrives_as_a_number(sayso, messenger):
    def get_age(state):
        while not isinstance(age := interrupt("How old are you?"), int):
            pass
        return {"messages": [AIMessage(f"Next year: {age + 1}")]}

    sayso.start(chain(get_age))
    alice = messenger("alice")
    alice.say("Hello")
    alice.sees("How old are you?")
    alice.say("thirty")
    alice.sees("number")
    alice.say("30")
    alice.sees("Next year: 31")


def build_plan_review(outcomes):
    def review_plan(state):
        feedback = interrupt("Approve the plan, or say what to change.")
        if feedback == "approve":
            outcomes.append("approved")
        else:
            outcomes.append(feedback)

    return chain(review_plan)


@pytest.mark.parametrize(
    ("feedback", "expected"), [("Make it *shorter*", ["Make it *shorter*"]), ("Approve", [])]
)
def test_request_changes_passes_the_words_on_and_never_approves(sayso, messenger, feedback, expected):
    outcomes = []
    sayso.start(build_plan_review(outcomes))
    alice = messenger("alice")
    alice.say("Plan")
    card = alice.sees(button="Request changes")
    assert alice.fill(card, feedback, button="Request changes") == {}
    sayso.settle()
    assert outcomes == expected
    assert card.now.text.startswith("Changes requested")


@pytest.mark.parametrize(
    ("settings", "is_offered"), [("", False), ('approve = "approve"\nrevise = "{text}"', True)]
)
def test_under_a_rule_feedback_is_offered_only_if_it_is_declared(sayso, settings, is_offered):
    toml = f'[[rules]]\naction = "review_plan"\napprovers = ["requester"]\n[agent.answers]\n{settings}'
    sayso.start(build_plan_review([]), toml=toml)
    alice = sayso.slack("alice")
    alice.say("Plan")
    assert ("Request changes" in alice.sees(button="Approve").labels) == is_offered


def test_an_unreadable_pause_of_a_customer_goes_to_the_default_approvers(sayso):
    verdicts = []

    def refund(amount: int) -> str:
        """Refund."""
        verdicts.append(interrupt("Refund?").encode().isalpha() is True)
        return "Finished."

    dana = sayso.slack("dana")
    sayso.model.respond = lambda request: (
        "Over." if "Finished" in request.last or "rejected" in request.last else call("refund", amount=900)
    )
    sayso.start(
        react([refund], model().bind_tools([refund])),
        toml=f'default_approvers = ["{dana.account}"]\n[access]\ntelegram = ["everyone"]',
    )
    carla = sayso.telegram("carla")
    carla.say("Refund 900")
    carla.sees("with the approvers")
    card = dana.sees("900", button="Answer")
    assert dana.fill(card, "No, too much") == {}
    sayso.settle()
    assert verdicts == []
    assert "Declined by" in card.now.text


def test_a_changed_payload_is_shown_with_its_changes_and_matched_again(sayso):
    invoice, paid = {"amount": 40}, []

    def pay(state):
        amount = invoice["amount"]
        if interrupt({"amount": amount}):
            paid.append(amount)

    alice, cfo = sayso.slack("alice"), sayso.slack("cfo")
    sayso.start(
        chain(pay),
        toml=f'[[rules]]\naction = "pay"\nwhen = "args.amount > 500"\napprovers = ["{cfo.account}"]',
    )
    alice.say("Pay")
    first = alice.sees("40", button="Approve")
    invoice["amount"] = 900
    alice.press("Approve", first)
    alice.sees("The details changed")
    second = cfo.sees("40 → 900", button="Approve")
    assert "already approved" not in second.text
    assert "Not carried out" in first.now.text
    cfo.press("Approve", second)
    sayso.settle()
    assert paid == [900]


class Email(BaseModel):
    body: str = Field(alias="text")

    @field_validator("body")
    @classmethod
    def add_signature(cls, body):
        return f"{body} Regards."


@pytest.mark.parametrize("method", ["json_schema", "function_calling"])
def test_structured_output_is_answered_from_record_after_a_restart(sayso, method):
    sent = []

    def send_email(state):
        email = model().with_structured_output(Email, method=method).invoke(state["messages"])
        if interrupt({"email": email}):
            sent.append(email.body)

    reply = {"text": "5% off."}
    sayso.model.script(reply if method == "json_schema" else call("Email", **reply))
    sayso.start(chain(send_email))
    alice = sayso.slack("alice")
    alice.say("Write")
    card = alice.sees("5% off.", button="Approve")
    sayso.restart()
    alice.press("Approve", card)
    sayso.settle()
    assert (sent, len(sayso.model.requests)) == (["5% off. Regards."], 1)


@pytest.mark.parametrize(("label", "expected"), [("Stop here", ["A1"]), ("Run again", ["A1", "A1", "B2"])])
def test_a_loop_that_would_repeat_a_payment_asks_first(sayso, messenger, label, expected):
    paid = []

    def pay_orders(state):
        for order in ("A1", "B2"):
            if approve("pay", {"order": order}):
                paid.append(order)

    sayso.start(chain(pay_orders))
    alice = messenger("alice")
    alice.say("Pay both")
    alice.press("Approve", alice.sees("A1", button="Approve"))
    second = alice.sees("B2", button="Approve")
    alice.press("Approve", second)
    recheck = alice.sees("Already done: pay", button="Run again")
    assert "A1" in recheck.text and "@task" in recheck.text
    alice.press(label, recheck)
    sayso.settle()
    assert paid == expected
    assert ("Not carried out" in second.now.text) == (label == "Stop here")
    assert "unknown" not in get_transcript(alice)


class ReviewState(MessagesState):
    risk_note: str
    documents: list[str]


def build_breakpoint_graph():
    builder = StateGraph(ReviewState)
    builder.add_node("score", lambda state: {"risk_note": "suspected fraud", "documents": ["d" * 3000] * 100})
    builder.add_node("pay_out", lambda state: {"messages": [AIMessage("Paid.")]})
    return builder.add_edge(START, "score").add_edge("score", "pay_out").compile(interrupt_before=["pay_out"])


def test_a_breakpoints_state_is_only_for_those_who_decide(sayso):
    alice, dana = sayso.slack("alice"), sayso.slack("dana")
    rule = f'[[rules]]\naction = "pay_out"\nwhen = "has(args.documents)"\napprovers = ["{dana.account}"]'
    sayso.start(build_breakpoint_graph(), toml=rule)
    thread = alice.say("Pay out", sayso.slack.room("general", alice, dana)).thread
    card = dana.sees("suspected fraud", button="Approve")
    assert "Too large to show: documents" in card.text
    alice.say("Any news?", thread)
    dana.fill(card, "Why now?", button="Ask requester")
    alice.sees("Why now?", thread)
    dana.press("Approve", card.now)
    sayso.settle()
    assert "Paid." in get_transcript(alice)
    assert "fraud" not in get_transcript(alice)
