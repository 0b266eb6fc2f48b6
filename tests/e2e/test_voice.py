"""A voice note counts as its words would, typed."""

from langgraph.graph import START, MessagesState, StateGraph

from sayso.approvals import ask, choose
from sayso.bots.testing import File


def speak(person, words, **where):
    person.say("", files=[File("note.ogg", words.encode(), voice=True)], **where)


def interview():
    def questions(state):
        answers = ask("Which city?"), choose("How?", ["By train", "By air"])
        return {"messages": [("ai", f"Booked: {answers}")]}

    return StateGraph(MessagesState).add_node(questions).add_edge(START, "questions")


def test_a_voice_note_answers_a_question_and_names_a_choice(sayso, messenger):
    alice = messenger("alice")
    sayso.start(interview())
    alice.say("Book a trip")
    alice.sees("Which city?")
    speak(alice, "Lisbon")
    alice.sees("How?")
    speak(alice, "By train.")
    alice.sees("Booked: ('Lisbon', 'By train')")


def test_a_voice_note_fills_a_prompt_but_approves_nothing(sayso, bank):
    alice = sayso.telegram("alice")
    sayso.start(bank.graph())
    alice.say("refund 900")
    card = alice.sees("900", button="Approve")
    speak(alice, "Approve")
    alice.sees("still waiting")
    alice.press("Reject with reason", card)
    speak(alice, "It was dropped", reply_to=alice.sees("cancel with /stop"))
    alice.sees("Heard: Approve")
    assert bank.paid == [] and "It was dropped" in card.now.text
    assert len(sayso.model.calls_to("audio.transcriptions")) == 2


def test_a_transcription_shows_in_status_and_can_be_stopped(sayso, messenger, bank):
    alice = messenger("alice")
    sayso.start(bank.graph())
    sayso.model.fail("audio.transcriptions", "hang")
    speak(alice, "refund 900")
    sayso.until(lambda: sayso.model.calls_to("audio.transcriptions"))
    alice.command("status")
    assert "working on it" in alice.sees("Conversation").text
    alice.say("stop")
    alice.sees("Stopped.")
    alice.say("hello")
    alice.sees("Heard: hello")
    assert len(sayso.model.requests) == 1
