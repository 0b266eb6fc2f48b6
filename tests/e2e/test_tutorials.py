"""Graphs from the tutorials, unchanged: the right thing reaches the chat, and nothing else."""

import pytest

from sayso.bots.testing import call
from tests.e2e import pausing
from tests.e2e.pausing import done, turn_to

AGENTS = {
    "chatbot": 'answers.reply = { data = "{text}" }',
    "reviewing_calls": """
        answers.approve = { action = "continue" }
        answers.reject = { action = "feedback", data = "{reason}" }
        answers.edit = { action = "update", data = "{args.tool_call.args}" }
    """,
    "map_reduce": 'input = "topic"\noutput = "best"',
    "with_schemas": 'input = "question"',
    **dict.fromkeys(["routing", "supervising", "handing_off", "with_subagent", "reflecting", "retrying"], ""),
    **dict.fromkeys(["with_middleware", "summarizing", "validating", "chatting_in_a_loop"], ""),
    **dict.fromkeys(["remembering", "proceeding"], ""),
}
VARIANTS = [
    ("unconfigured", "chatbot", ""),
    ("as_one_customer", "remembering", 'context.user_id = "acme"'),
    *((how, "structured", f'options.how = "{how}"') for how in ("react", "tool")),
    *((kind, "counting", f'options.kind = "{kind}"') for kind in ("pydantic", "dataclass")),
]
TOML = "".join(
    f'[agents.{name}]\ngraph = "tests.e2e.tutorials:{graph}"\n{more}\n'
    for name, graph, more in [*((name, name, more) for name, more in AGENTS.items()), *VARIANTS]
)
REFUND = call("refund", order="A1", amount=900)
WEATHER = {"city": "Oslo", "degrees": 3}
APPROVE, REJECT = ("Approve",), ("Reject",)


@pytest.fixture(scope="module")
def sayso(tmp_path_factory):
    with pausing.shared_bot(tmp_path_factory.mktemp("sayso"), TOML) as kit:
        yield kit


def talk(sayso, agent, replies, *acts):
    """A person who has typed each text, and pressed each button."""
    person = pausing.newcomer(sayso, sayso.telegram)
    turn_to(person, agent)
    sayso.model.script(*replies)
    for act in acts:
        if isinstance(act, str):
            person.say(act)
        else:
            person.press(act[0], person.sees(button=act[0]))
        sayso.settle()
    return person


def heard(person):
    """All but the cards."""
    return [message.text for message in person.messages[1:] if "Asked by" not in message.text]


@pytest.mark.parametrize(
    ("agent", "replies", "acts", "answers"),
    [
        ("routing", ["BILLING", "You owe 5.", "FINISH"], ["Bill?"], ["You owe 5."]),
        ("routing", ["BILLING", "Billing", "FINISH"], ["Which team?"], ["Billing"]),
        ("routing", ["SURVEY", "FINISH"], ["Hi", "A1", "Bye"], ["Noted: A1", "FINISH"]),
        ("supervising", ["researcher", "It is 3.", "FINISH"], ["Hi"], ["It is 3."]),
        ("map_reduce", ["Joke", "Joke", "The best"], ["cats dogs"], ["The best"]),
        ("with_schemas", ["Yes", "Yes"], ["Hi", "Sure?"], ["Yes", "Yes"]),
        (
            "with_middleware",
            ["bo@example.com", "SUMMARY", "Two"],
            ["Hi", "More"],
            ["[REDACTED_EMAIL]", "Two"],
        ),
        ("summarizing", ["One", "Two", "SUMMARY"], ["Hi", "More"], ["One", "Two"]),
        ("reflecting", ["DRAFT", "CRITIQUE", "Final"], ["Hi"], ["Final"]),
        ("retrying", ["GARBLED", "Good"], ["Hi"], ["Good"]),
        ("validating", [], ["Hi", "old", "30"], ["You are 30."]),
        ("chatting_in_a_loop", ["One", "Two"], ["Hi", "More"], ["One", "Two"]),
        ("react", ["It is 3.", WEATHER], ["Hi"], ["It is 3."]),
        ("tool", [call("Weather", **WEATHER)], ["Hi"], ['{\n  "city": "Oslo",\n  "degrees": 3\n}']),
        ("pydantic", [], ["Hi", APPROVE, "Hi", APPROVE], ["Counted 1.", "Counted 2."]),
        ("dataclass", [], ["Hi", APPROVE, "Hi", APPROVE], ["Counted 1.", "Counted 2."]),
    ],
)
@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
def test_only_the_answer_reaches_the_chat(sayso, agent, replies, acts, answers):
    assert heard(talk(sayso, agent, replies, *acts)) == answers
    assert (done, list(sayso.model.replies)) == ([], [])


@pytest.mark.parametrize(
    ("agent", "replies", "answers"),
    [
        ("reviewing_calls", [REFUND, "Paid."], ["Paid."]),
        ("handing_off", [call("transfer_to_refunds"), ["Sure.", REFUND], "Paid."], ["Sure.", "Paid."]),
        ("with_subagent", [call("task", description="Pay"), ["INNER", REFUND], "INNER", "Paid."], ["Paid."]),
        ("proceeding", [], ["Refunded 900."]),
    ],
)
def test_an_approved_action_runs_once(sayso, agent, replies, answers):
    assert (heard(talk(sayso, agent, replies, "Refund", APPROVE)), done) == (answers, [("A1", 900)])


def test_a_review_node_gets_the_edited_arguments_of_its_call(sayso):
    alice = talk(sayso, "reviewing_calls", [REFUND, "Paid."], "Refund")
    assert alice.fill(alice.sees(button="Edit"), {"tool_call › args › amount": "40"}) == {}
    alice.press("Approve", alice.sees("900 → 40", button="Approve"))
    alice.sees("Paid.")
    assert done == [("A1", 40)]


@pytest.mark.parametrize("agent", ["chatbot", "unconfigured"])
def test_a_payload_can_be_a_question_that_is_answered_by_typing(sayso, agent):
    alice = talk(sayso, agent, [call("human_assistance", query="Which?"), "Thanks."], "Help", "Blue")
    assert alice.sees("Which?").text.startswith("Question")
    assert (heard(alice), sayso.model.requests[-1].last) == (["Thanks."], "Blue")


def test_reject_runs_the_cancel_branch_and_is_not_called_done(sayso):
    alice = talk(sayso, "proceeding", [], "Hi", REJECT)
    assert (heard(alice), done) == (["All right, I have stopped there."], ["cancelled"])


@pytest.mark.parametrize(("agent", "known"), [("remembering", "[]"), ("as_one_customer", "['tea', 'milk']")])
def test_user_id_is_the_person_unless_the_context_sets_it(sayso, agent, known):
    assert heard(talk(sayso, agent, [], "tea", "milk"))[-1] == "I knew: ['tea']"
    assert heard(talk(sayso, agent, [], "coffee")) == [f"I knew: {known}"]
