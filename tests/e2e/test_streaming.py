import threading

from langchain.agents import create_agent

from sayso.approvals import progress
from sayso.bots.testing import call
from tests.e2e.bank import model, texts

ANSWER = "one two three four five six"


def shown(platform, person, place):
    """What is on screen of an answer that is still being written."""
    draft = platform.draft(place) if platform.name == "telegram" else None
    return draft.text if draft else " ".join(texts(person))


def test_the_answer_appears_as_it_is_written_and_ends_up_once(sayso, messenger, bank):
    sayso.start(bank.graph())
    for name, in_room in (("alice", False), ("bob", True)):
        person = messenger(name)
        place = messenger.room("ops", person) if in_room else person.dm
        sayso.model.script(ANSWER)
        sayso.model.hold(after_words=3)
        person.say("count", place)
        sayso.until(lambda p=person, at=place: "one two" in shown(messenger, p, at))
        assert "six" not in shown(messenger, person, place)
        sayso.model.release()
        sayso.settle()
        assert texts(person) == [ANSWER] and not person.messages[0].streaming


def test_a_stream_that_slack_closes_loses_nothing(sayso, bank):
    alice = sayso.slack("alice")
    room = sayso.slack.room("ops", alice)
    sayso.start(bank.graph())
    sayso.model.script(ANSWER)
    sayso.model.hold(after_words=3)
    thread = alice.say("count", room).thread
    sayso.until(lambda: "one two" in " ".join(texts(alice)))
    assert sayso.slack.status(thread) == "processing"
    sayso.advance("6m", settle=False)
    sayso.slack.fail("chat.update", "429")
    sayso.model.release()
    sayso.settle()
    assert texts(alice) == [ANSWER] and sayso.slack.status(thread) == "active"

    alice.say("refund 900", thread)
    sayso.settle()
    assert sayso.slack.status(thread) == "suspended"


def test_progress_shows_as_one_line_that_the_answer_replaces(sayso, messenger, bank):
    go_on = threading.Event()

    def dig() -> str:
        """Dig."""
        progress("Reading page 3")
        go_on.wait(20)
        return "gold"

    alice = messenger("alice")
    sayso.start(create_agent(model(), [dig]))
    sayso.model.script(call("dig"))
    alice.say("dig")
    sayso.until(lambda: "Reading page 3" in shown(messenger, alice, alice.dm))
    go_on.set()
    sayso.settle()
    assert texts(alice) == ["Heard: gold"]


def test_stop_ends_the_turn_and_leaves_a_valid_history(sayso, messenger, bank):
    alice = messenger("alice")
    place = (
        alice.dm
        if messenger.name == "telegram"
        else alice.say("hello", messenger.room("ops", alice), wait=False).thread
    )
    sayso.start(bank.graph())
    sayso.settle()
    for stop in (lambda: alice.say("stop", place, mention=False), lambda: alice.stop(place)):
        sayso.model.script(ANSWER)
        sayso.model.hold(after_words=3)
        alice.say("count", place)
        sayso.until(lambda: alice.can_stop(place) and "one two" in shown(messenger, alice, place))
        stop()
        alice.sees("Stopped.", button="Continue")
        sayso.model.release()
        sayso.settle()
        assert not any("six" in text for text in texts(alice))
    alice.say("something else", place)
    alice.sees("something else")


def said_during_a_turn(sayso, messenger, bank, toml):
    alice = messenger("alice")
    sayso.start(bank.graph(), toml=toml)
    sayso.model.hold()
    alice.say("one")
    sayso.until(lambda: sayso.model.held)
    alice.say("two")
    alice.say("three")
    return alice


def test_messages_that_arrive_during_a_turn_are_handled_together(sayso, messenger, bank):
    alice = said_during_a_turn(sayso, messenger, bank, "")
    sayso.model.release()
    sayso.settle()
    assert [text.split() for text in texts(alice)] == [["Heard:", "one"], ["Heard:", "two", "three"]]


def test_they_can_be_handled_one_by_one(sayso, messenger, bank):
    alice = said_during_a_turn(sayso, messenger, bank, 'when_busy = "one_by_one"')
    sayso.model.release()
    sayso.settle()
    assert texts(alice) == ["Heard: one", "Heard: two", "Heard: three"]


def test_they_can_interrupt_the_turn(sayso, messenger, bank):
    alice = said_during_a_turn(sayso, messenger, bank, 'when_busy = "interrupt"')
    sayso.until(lambda: "three" in sayso.model.requests[-1].last)
    sayso.model.release()
    sayso.settle()
    assert len(texts(alice)) == 1
    assert all(word in sayso.model.requests[-1].text for word in ("one", "two", "three"))


def test_different_people_get_turns_of_their_own(sayso, messenger, bank):
    alice, bob = messenger("alice"), messenger("bob")
    sayso.start(bank.graph())
    sayso.model.hold()
    thread = alice.say("one", messenger.room("ops", alice, bob)).thread
    sayso.until(lambda: sayso.model.held)
    alice.say("two", thread)
    bob.say("three", thread)
    sayso.model.release()
    sayso.settle()
    assert [request.last.lower() for request in sayso.model.requests] == [
        "alice: one",
        "alice: two",
        "bob: three",
    ]


def test_a_streamed_answer_does_not_overtake_a_message_that_is_being_retried(sayso, bank):
    def slowly(request):
        sayso.sandbox.model.word_seconds = 0.2
        return ANSWER

    alice = sayso.slack("alice")
    sayso.start(bank.graph())
    alice.say("hello")  # A bot's first turn is slow enough for "First." to get a preview of its own.
    sayso.settle()
    sayso.slack.fail("chat.postMessage", "500", times=2)
    sayso.model.script(["First.", call("look_up", order="A1")])
    sayso.model.respond = slowly
    alice.say("count", sayso.slack.room("ops", alice))
    sayso.settle()
    assert texts(alice)[1:] == ["First.", ANSWER]
