"""The card and the resume values follow how the code uses the result of `interrupt()`."""

import logging
from decimal import Decimal
from enum import StrEnum
from typing import Annotated, Literal

import pytest
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, Send, interrupt

from sayso.approvals.errors import SetupError
from tests.hosting.graphs import chain, react
from tests.hosting.harness import refunds

log = logging.getLogger(__name__)
seen = []
ACCEPTED = {"accept", "go ahead"}
ORDER = {"order": "A1", "amount": 5}


class Verdict(StrEnum):
    GRANTED = "APPROVED"
    REFUSED = "DENIED"


class State(MessagesState):
    approved: bool | None
    status: Literal["pending", "approved", "rejected"]
    decision: str
    article: str
    age: int
    profile: dict
    notes: Annotated[list, list.__add__]


@pytest.fixture(autouse=True)
def clear_seen():
    seen.clear()


def ask(question):
    return interrupt(question)


def is_consent(answer):
    return any(word in answer.lower() for word in ("ok", "fine"))


CASES = []


def expect(card, **values):
    def register(node):
        CASES.append(pytest.param(node, card, values, id=node.__name__))
        return node

    return register


@expect("approval", approve=True)
def unused(state):
    interrupt({"order": "A1"})


@expect("approval", approve=True)
def only_logged(state):
    answer = interrupt("Go on?")
    log.info("Got %s", answer)
    print(f"Got {answer}")


@expect("approval", approve=True, reject=False)
def truth_test_with_recording(state):
    answer = interrupt("Drop the table?")
    seen.append(answer)
    if not answer:
        return
    seen.append("dropped")


@expect("approval", approve=True, reject=False)
def compared_with_boolean(state):
    while interrupt("Accept?") is not True:
        pass


@expect("approval", approve="approve", reject="no")
def names_only_yes(state):
    seen.append(interrupt({"order": "A1"}) == "approve")


@expect("approval", approve="yes", reject="cancel")
def names_only_no(state):
    if interrupt("Ship?") != "cancel":
        seen.append("shipped")


@expect("approval", approve="y", reject="n")
def normalized(state):
    answer = str(interrupt("Ship?")).strip()
    answer = answer.lower()
    seen.append(1 if answer in ("y", "yes") else 0 if answer in ["n", "no"] else 2)


@expect("approval", approve="APPROVED", reject="DENIED")
def matched_with_enum(state):
    match interrupt({"order": "A1"}):
        case Verdict.GRANTED:
            seen.append(1)
        case Verdict.REFUSED:
            seen.append(0)


@expect("approval", approve="accept", reject="no")
def compared_with_module_constant(state):
    seen.append(interrupt("Ship?") in ACCEPTED)


@expect("approval", approve="[ACCEPTED]", reject="")
def prefix_after_emptiness_test(state):
    if (answer := interrupt("Plan?")) and answer.upper().startswith("[ACCEPTED]"):
        seen.append(1)


@expect("approval", approve="ok", reject="no")
def searched_in_own_function(state):
    if is_consent(interrupt("Run?")):
        seen.append(1)


@expect("approval", approve="yes", reject="no")
def through_a_helper(state):
    if ask("Ship?") == "yes":
        seen.append(1)


@expect("approval", approve="yes", reject=None)
def raises_for_anything_else(state):
    if interrupt("Ship?") == "yes":
        seen.append(1)
    else:
        raise ValueError("Unknown answer")


@expect("approval", approve="approve", reject=None, revise="{text}")
def other_text_is_data(state):
    answer = interrupt("Send the draft?")
    seen.append("draft" if answer == "approve" else answer)


@expect("approval", approve=True, reject=None, revise="{text}")
def true_or_feedback(state):
    feedback = interrupt("Is the plan right?")
    if isinstance(feedback, bool) and feedback is True:
        return None
    if isinstance(feedback, str):
        return {"notes": [feedback]}
    raise TypeError(type(feedback))


@expect("choice", options={"air": "air", "sea": "sea"})
def neither_word(state):
    seen.append({"air": 1, "sea": 2}[interrupt("How?")])


@expect("approval", approve={"confirmed": True}, reject={"confirmed": False})
def boolean_key(state):
    seen.append(bool(interrupt({"order": "A1"}).get("confirmed")))


@expect("approval", approve={"cancel": False}, reject={"cancel": True})
def inverted_key(state):
    if not interrupt({"order": "A1"})["cancel"]:
        seen.append(1)


@expect("approval", approve={"ship": True}, reject=None)
def key_for_which_false_may_not_mean_no(state):
    if interrupt({"order": "A1"})["ship"]:
        seen.append(1)


@expect("approval", approve={"veto": False}, reject={"veto": True})
def veto_key(state):
    if interrupt({"order": "A1"}).get("veto"):
        return
    seen.append(1)


@expect("approval", approve="pay", reject="no")
def single_verb(state):
    seen.append(interrupt("Pay?") == "pay")


@expect("approval", approve={"action": "approve"}, edit={"action": "edit", "amount": "{args.amount?}"})
def action_follows_every_branch(state):
    amount = 5
    answer = interrupt({"amount": amount})
    if answer["action"] == "approve":
        pass
    elif answer["action"] == "edit":
        amount = answer["amount"]
    seen.append(amount)


@expect(
    "approval",
    approve={"action": "continue"},
    edit={"action": "update", "data": "{args.tool_call.args?}"},
    revise={"action": "feedback", "data": "{text}"},
    reject={"action": "no"},
)
def tool_call_review(state):
    review = interrupt({"tool_call": {"name": "refund", "args": {"amount": 5}}})
    if review["action"] == "continue":
        seen.append(5)
    elif review["action"] == "update":
        seen.append(review["data"])
    elif review["action"] == "feedback":
        seen.append(f"Feedback: {review['data']}")


@expect("approval", approve="[ACCEPTED]", reject="no", revise="[EDIT_PLAN] {text}")
def prefixed_feedback(state):
    feedback = interrupt("Review the plan.")
    if feedback.startswith("[EDIT_PLAN]"):
        seen.append(feedback)
    elif feedback.startswith("[ACCEPTED]"):
        seen.append(1)


class Tables:
    def drop_if(self, is_confirmed):
        if is_confirmed:
            seen.append("dropped")


@expect("approval", approve=True, reject=False)
def passed_to_a_method_of_a_local_object(state):
    tables = Tables()
    tables.drop_if(interrupt("Drop it?"))


@expect("approval", approve=True, reject=False)
def passed_to_a_nested_function(state):
    def drop_if(is_confirmed):
        return is_confirmed and seen.append("dropped")

    drop_if(interrupt("Drop it?"))


@expect("unreadable", reply="{text}")
def passed_on_by_a_library(state):
    list(map(is_consent, [interrupt("Drop it?")])) and seen.append(1)


@expect("text", reply="{text}")
def validated_by_a_symbol(state):
    while "@" not in (address := interrupt("Email?")):
        pass
    seen.append(address)


@expect("unreadable", reply="{text}")
def stored_and_tested_for_emptiness(state):
    seen.append(comment := interrupt("Any comment?"))
    seen.append("Thanks" if comment else "Skipped")


@expect("form", reply={"name": "{args.name?}", "email": "{args.email?}"})
def fields_listed_in_the_payload(state):
    return {"profile": interrupt({"question": "Enter details", "fields": ["name", "email"]})}


@expect(
    "approval",
    approve={"action": "approve", "amount": "{args.amount?}"},
    edit={"action": "approve", "amount": "{args.amount?}"},
    reject={"action": "no", "reason": "{reason}"},
)
def deciding_key_and_others(state):
    response = interrupt({"action": "pay", "amount": 5})
    if response.get("action") != "approve":
        return seen.append(response.get("reason"))
    seen.append(response.get("amount", 5))


@expect(
    "approval",
    approve=[{"type": "accept"}],
    edit=[{"type": "edit", "args": {"amount": "{args.amount?}"}}],
    reject=[{"type": "no"}],
)
def edit_has_its_own_word(state):
    response = interrupt({"amount": 5})[0]
    if response["type"] == "accept":
        seen.append(5)
    elif response["type"] == "edit":
        seen.append(response["args"]["amount"])


@expect("approval", approve={"correct": "y"}, edit={"correct": "edit", "name": "{args.name?}"}, reject=None)
def other_branch_takes_corrections(state):
    response = interrupt({"question": "Is this correct?", "name": "Ada"})
    if response.get("correct", "").lower().startswith("y"):
        seen.append("Ada")
    else:
        seen.append(response.get("name", "Ada"))


@expect("approval", approve={"type": "approve"}, reject={"type": "reject", "why": "{reason}"})
def matched_by_mapping_pattern(state):
    match interrupt({"order": "A1"}):
        case {"type": "approve"}:
            seen.append(1)
        case {"type": "reject", "why": why}:
            seen.append(why)


@expect("approval", approve=True, reject=False)
def boolean_state_key(state):
    return {"approved": interrupt("Approve?")}


@expect("approval", approve="approved", reject="rejected")
def literal_state_key(state):
    return Command(update={"status": interrupt("Approve?")})


@expect("text", reply="{text}")
def stored_text(state):
    return {"decision": interrupt("Which city?")}


@expect("text", reply="{text}")
def added_to_messages(state):
    return {"messages": [HumanMessage(interrupt({"question": "Anything else?"}))]}


@expect("text", reply={"data": "{text}"})
def one_key_as_data(state):
    seen.append(interrupt({"query": "Which?"})["data"])


@expect("text", reply="{text}", inputs={"answer": {"type": "integer"}})
def number(state):
    while not (isinstance(answer := interrupt("Age?"), int) and answer > 0):
        pass
    return {"age": answer}


@expect("text", reply="{text}")
def variable_used_for_two_questions(state):
    answer = interrupt("Name?")
    seen.append(answer)
    answer = interrupt("Sure?")
    seen.append(answer == "yes")


@expect("form", reply={"city": "{args.city?}", "street": "{args.street?}"})
def several_keys_as_data(state):
    address = interrupt({"question": "Where to?"})
    seen.append((address["city"], address.get("street")))


@expect("approval", approve="{args.draft}", edit="{args.draft}")
def draft_by_name(state):
    seen.append(interrupt({"draft": "Closed on Friday.", "to": "all"}))


@expect("approval", approve="{args.current}", edit="{args.current}")
def draft_by_state_key(state):
    return {"article": interrupt({"task": "Review", "current": state.get("article", "First try")})}


@expect("text", reply="{text}")
def context_is_no_draft(state):
    seen.append(interrupt({"question": "Which city?", "customer": "Bob"}))


@expect("unreadable", reply="{text}")
def optional_text(state):
    if feedback := interrupt("Any changes?"):
        seen.append(feedback)


@expect("unreadable", reply="{text}")
def collected_and_tested(state):
    answers = [interrupt(f"Approve {item}?") for item in "ab"]
    if all(answers):
        seen.append(1)


@expect("unreadable", reply="{text}")
def compared_with_a_variable(state):
    seen.append(interrupt("Code?") == state.get("decision"))


@pytest.mark.parametrize(("node", "card", "expected"), CASES)
async def test_the_card_follows_the_use_of_the_result(chat, node, card, expected):
    await chat.host(chain(node, state=State))
    outcome = await chat.say("go")
    assert outcome.error is None
    values = outcome.pauses[0].resume_values
    expected = dict.fromkeys(("approve", "reject", "edit", "revise", "reply")) | expected
    assert (values.card, {key: getattr(values, key) for key in expected}) == (card, expected)
    assert chat.agent.pause_sites[0].resume_values == values


def store_decision(state):
    return {"decision": interrupt({"order": "A1"})}


@pytest.mark.parametrize(
    ("router", "routes"),
    [
        (lambda state: "ship" if state["decision"].lower() == "ok" else END, ["ship", END]),
        (lambda state: state["decision"], {"ok": "ship", "no": END}),
    ],
)
@pytest.mark.parametrize(("verdict", "shipped"), [("approve", ["A1"]), ("reject", [])])
async def test_a_router_that_reads_the_state_key_chooses_the_words(chat, router, routes, verdict, shipped):
    builder = StateGraph(State).add_node(store_decision).add_node("ship", lambda state: seen.append("A1"))
    await chat.host(
        builder.add_edge(START, "store_decision").add_conditional_edges("store_decision", router, routes)
    )
    await chat.say("go")
    assert ((await chat.answer(verdict)).ending, seen) == ("done", shipped)


@pytest.mark.parametrize(("verdict", "shipped"), [("approve", ["A1"]), ("reject", [])])
async def test_two_gates_that_share_a_state_key_each_get_their_own_words(chat, verdict, shipped):
    builder = StateGraph(State).add_node("first", store_decision).add_node("second", store_decision)
    builder.add_node("ship", lambda state: seen.append("A1")).add_edge(START, "first").add_edge("ship", END)
    builder.add_conditional_edges(
        "first", lambda state: state["decision"], {"approve": "second", "reject": END}
    )
    builder.add_conditional_edges(
        "second", lambda state: END if state["decision"] == "cancel" else "ship", ["ship", END]
    )
    await chat.host(builder)
    await chat.say("go")
    await chat.answer("approve")
    assert ((await chat.answer(verdict)).ending, seen) == ("done", shipped)


async def test_readers_that_disagree_on_a_word_are_unreadable(chat):
    nodes = [("first", lambda state: seen.append(state["decision"] == "ok"))]
    nodes += [("second", lambda state: seen.append(state["decision"] == "approve"))]
    with pytest.raises(SetupError, match="store_decision"):
        await chat.host(chain(store_decision, *nodes, state=State))


async def test_the_argument_of_a_send_is_followed_to_its_node(chat):
    builder = StateGraph(State).add_node("drop", lambda job: seen.append(1 if job["is_sure"] else 0))
    builder.add_node("ask", lambda state: Command(goto=Send("drop", {"is_sure": interrupt("Drop it?")})))
    await chat.host(builder.add_edge(START, "ask"))
    (pause,) = (await chat.say("go")).pauses
    assert pause.resume_values.card == "approval"


async def test_a_later_node_that_tests_the_state_key_makes_it_an_approval(chat):
    def ship(state):
        seen.append(state["decision"] == "proceed")

    await chat.host(chain(store_decision, ship, state=State))
    await chat.say("go")
    await chat.answer("approve")
    assert seen == [True]


async def test_one_helper_gives_each_caller_its_own_card(chat):
    def book(state):
        city = ask("Which city?")
        seen.extend([f"{city}", ask("Book it?") == "confirm"])

    await chat.host(chain(book))
    await chat.say("go")
    await chat.answer({"answer": "no"})
    await chat.answer("approve")
    assert seen == ["no", True]


@pytest.mark.parametrize(("verdict", "expected"), [("approve", "Paid"), ("reject", "Cancelled")])
async def test_the_caller_of_a_task_chooses_the_words(chat, verdict, expected):
    @task
    def review():
        return interrupt(ORDER)

    @entrypoint()
    def main(text: str):
        future = review()
        return "Paid" if future.result() == "accept" else "Cancelled"

    await chat.host(main)
    await chat.say("go")
    await chat.answer(verdict)
    assert chat.heard == [expected]


@pytest.mark.parametrize(("verdict", "expected"), [("approve", "5.10"), ({"draft": "7.25"}, "7.25")])
async def test_a_draft_comes_back_with_its_type(chat, verdict, expected):
    await chat.host(chain(("price", lambda state: seen.append(interrupt({"draft": Decimal("5.10")})))))
    await chat.say("go")
    await chat.answer(verdict)
    assert seen == [Decimal(expected)]


async def test_a_tools_card_has_the_arguments_that_its_payload_lacks(chat):
    @tool
    def refund(amount: int, currency: str = "EUR") -> str:
        """Refund."""
        response = interrupt("Refund?")
        return str(response.get("amount", amount)) if response["approved"] else "refused"

    await chat.host(react([refund]))
    (pause,) = (await chat.say(refunds(900))).pauses
    assert chat.questions(pause)[0].args == {"amount": 900, "currency": "EUR"}
    await chat.answer({"amount": 40})
    assert chat.heard[0].endswith("40")


@pytest.mark.parametrize(("answer", "received"), [("No, not ok", []), ("Shorter", ["Shorter"])])
async def test_a_refusal_never_reaches_unreadable_code(chat, answer, received):
    await chat.host(chain(optional_text))
    await chat.say("go")
    await chat.answer({"answer": answer})
    assert seen == received


async def test_an_unreadable_use_of_another_payload_stops_start_up_with_the_lines_to_add(chat):
    def review(state):
        seen.append(interrupt({"order": "A1"}).verdict)

    with pytest.raises(SetupError, match=r"test_resume_values\.py:\d+") as raised:
        await chat.host(chain(review))
    assert raised.value.lines_to_add[0] == "[agents.test.interrupts.review]"
    await chat.host(chain(review), interrupts={"review": {"approve": True}})
    assert (await chat.say("go")).ending == "paused"


async def test_an_unreadable_use_that_shows_only_at_run_time_fails_the_turn(chat):
    await chat.host(chain(("review", lambda state: seen.append(interrupt(dict(ORDER)).verdict))))
    outcome = await chat.say("go")
    assert (outcome.ending, outcome.pauses) == ("failed", ())
    assert "[agents.test.interrupts.review]" in str(outcome.error)


async def test_a_state_key_of_a_graph_built_at_run_time_is_not_taken_for_text(chat):
    await chat.host(chain(("outer", lambda state: chain(stored_text, state=State).invoke(state) and {})))
    (pause,) = (await chat.say("go")).pauses
    assert pause.resume_values.card == "unreadable"


async def test_a_setting_for_an_unknown_node_is_refused(chat):
    with pytest.raises(SetupError, match="Did you mean unused"):
        await chat.host(chain(unused), interrupts={"unussed": {"approve": True}})


async def test_a_deploy_that_changes_the_words_gets_the_new_ones(chat):
    await chat.host(chain(("review", names_only_yes)))
    await chat.say("go")
    await chat.host(chain(("review", lambda state: seen.append(interrupt({"order": "A1"}) == "ok"))))
    assert ((await chat.answer("approve")).ending, seen) == ("done", [True])
