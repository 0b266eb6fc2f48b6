from functools import partial
from typing import TypedDict

from langgraph.graph import START, StateGraph

from sayso.approvals import ask
from sayso.graphs import create_pipeline
from tests.shapes.cast import answers, edit_and_approve, options


def test_the_next_stage_gets_the_edited_text_and_only_the_last_one_answers(sayso, cast):
    sayso.start("pipeline")
    alice = sayso.telegram("alice")

    alice.say("Write a notice")
    card = alice.sees("writer 1", button="Approve")
    sayso.restart()
    edit_and_approve(alice, card, "We close at noon.")

    alice.sees("polisher 1")
    sayso.settle()
    assert cast.roles == ["writer", "corrector", "polisher"]
    assert "We close at noon." in cast.tasks("corrector")[0]
    assert "writer 1" not in cast.tasks("corrector")[0]
    assert not any("corrector 1" in message.text for message in alice.messages)


def test_an_earlier_stage_shows_as_progress_and_never_as_text(sayso, cast):
    cast(writer=["Rough words here"], polisher=["Fine words here"])
    sayso.start("pipeline", toml=options('stages = ["writer", "polisher"]\nstop_after = []'))
    alice = sayso.slack("alice")
    sayso.model.hold(after_words=2)

    alice.say("Write a notice")
    sayso.until(lambda: sayso.model.held)
    alice.sees("Asking writer")
    sayso.model.release()

    alice.sees("Fine words here")
    assert not any("Rough" in str(call.args) for call in sayso.slack.calls)


def test_a_person_goes_back_to_an_earlier_stage_until_the_limit(sayso, cast):
    sayso.start("pipeline", toml=options('stop_after = ["polisher"]\nmax_returns = 1'))
    alice = sayso.slack("alice")

    alice.say("Write a notice")
    alice.fill(alice.sees("polisher 1", button="Approve"), "Keep the date", button="Reject with reason")
    question = alice.sees("Which stage", button="corrector")
    sayso.restart()
    alice.press("corrector", question)
    card = alice.sees("polisher 2", button="Approve")
    assert cast.roles[3:] == ["corrector", "polisher"]
    assert all(part in cast.tasks("corrector")[1] for part in ("writer 1", "corrector 1", "Keep the date"))
    alice.fill(card, "Again", button="Reject with reason")

    alice.sees("sent back 2 times")
    assert len(cast.roles) == 5


def test_the_request_can_be_corrected_before_the_first_stage_and_a_rejection_ends_it(sayso, cast):
    sayso.start("pipeline", toml=options('stop_before = ["writer", "corrector"]'))
    alice = sayso.slack("alice")

    alice.say("Write a notice")
    edit_and_approve(alice, alice.sees("before_writer", button="Approve"), {"text": "Write a poem"})
    alice.press("Reject", alice.sees("after_writer", button="Approve"))

    sayso.settle()
    assert answers(alice) == ["The text was not approved, so I stopped there."]
    assert cast.roles == ["writer"] and "Write a poem" in cast.tasks("writer")[0]


class Signing(TypedDict):
    text: str
    signer: str


def test_a_stage_can_be_a_subgraph_that_keeps_its_own_state_and_pauses(sayso, cast):
    signing = StateGraph(Signing).add_edge(START, "who")
    signing.add_sequence(
        [
            ("who", lambda state: {"signer": ask("Who signs?")}),
            ("sign", lambda state: {"text": f"{state['text']}, signed {state['signer']}"}),
        ]
    )
    sayso.start(
        partial(create_pipeline, subgraphs={"sign": signing}, stages=["writer", "sign"], stop_after=[])
    )
    alice = sayso.telegram("alice")

    alice.say("Write a notice")
    alice.sees("Who signs?")
    sayso.restart()
    alice.say("Dana")

    sayso.settle()
    assert answers(alice) == ["writer 1, signed Dana"]
