import csv
from collections import Counter

import pytest

from sayso.bots.testing import File, call
from sayso.graphs import create_batch
from sayso.graphs.jobs import as_csv, read_job
from tests.shapes.cast import Latch, answers, edit_and_approve, options

WORDS = ["ant", "bee", "cat", "dog", "eel", "fox"]
JOB = "Shout each word\n" + "\n".join(WORDS)
SHOUTED = [[word, "done", word.upper()] for word in WORDS]


def item_of(task):
    return task.rpartition("\n")[2]


def rows(data):
    return list(csv.reader(data.decode("utf-8-sig").splitlines()))[1:]


def results(person):
    (file,) = [file for message in person.messages for file in message.files]
    return rows(file.data)


@pytest.fixture
def latch(cast):
    """The worker shouts, and waits before the second chunk of two."""
    latch = Latch()

    async def shout(request):
        if item_of(request.last) in ("cat", "dog"):
            await latch.wait()
        return item_of(request.last).upper()

    cast(worker=shout)
    yield latch
    latch.open()


def assert_only_the_second_chunk_was_redone(cast):
    assert Counter(map(item_of, cast.tasks("worker"))) == Counter([*WORDS, "cat", "dog"])


def test_a_large_job_from_a_file_is_confirmed_first_and_may_outlast_the_usual_step_limit(sayso, cast):
    cast(worker=lambda request: item_of(request.last).upper())
    sayso.start("batch", toml=options("chunk_size = 1"))
    alice = sayso.slack("alice")
    words = [f"word {number}" for number in range(101)]

    alice.say("Whisper each word", files=[File("words.txt", "\r\n".join(words).encode())])
    card = alice.sees("101", button="Approve")
    assert cast.roles == []
    sayso.restart()
    edit_and_approve(alice, card, {"instruction": "Shout each word"})

    alice.sees("101 of 101 items are done")
    assert results(alice) == [[word, "done", word.upper()] for word in words]
    assert cast.tasks("worker")[0] == "Instruction:\nShout each word\n\nItem:\nword 0"


def test_a_job_shows_its_progress_stops_and_continues(sayso, cast, latch):
    sayso.start("batch", toml=options("chunk_size = 2"))
    alice = sayso.slack("alice")

    alice.say(JOB)
    alice.sees("▓▓▓▓▓▓░░░░░░░░░░░░░░ 2/6")
    sayso.until(lambda: latch.waiting == 2)
    alice.say("stop")
    stopped = alice.sees("Stopped", button="Continue")
    latch.open()
    sayso.restart()
    alice.press("Continue", stopped)

    alice.sees("6 of 6 items are done")
    assert results(alice) == SHOUTED
    assert_only_the_second_chunk_was_redone(cast)


def test_a_message_after_a_stop_offers_what_is_finished(sayso, cast, latch):
    sayso.start("batch", toml=options("chunk_size = 2"))
    alice = sayso.telegram("alice")

    alice.say(JOB)
    sayso.until(lambda: latch.waiting == 2)
    alice.command("stop")
    alice.sees("Stopped")
    alice.say("How far did you get?")
    alice.press("Send what is finished", alice.sees("2 of 6", button="Continue"))

    sayso.settle()
    assert results(alice) == SHOUTED[:2] + [[word, "not run", ""] for word in WORDS[2:]]


def test_a_job_that_is_replaced_first_gives_its_results(sayso, cast, latch):
    sayso.start("batch", toml=options("chunk_size = 2"))
    alice = sayso.telegram("alice")

    alice.say(JOB)
    sayso.until(lambda: latch.waiting == 2)
    alice.command("stop")
    alice.say("Shout\ngnu", reply_to=alice.sees("Stopped"))

    alice.sees("1 of 1 items are done")
    old, new = [rows(file.data) for message in alice.messages for file in message.files]
    assert (old[:2], new) == (SHOUTED[:2], [["gnu", "done", "GNU"]])


def test_a_killed_bot_redoes_no_finished_chunk(sayso, cast, latch):
    alice = sayso.telegram("alice")
    bot = sayso.start("batch", toml=options("chunk_size = 2"), slack=None, process=True)

    alice.say(JOB)
    sayso.until(lambda: latch.waiting == 2)
    bot.kill()
    latch.open()
    bot.start()

    alice.sees("6 of 6 items are done")
    assert results(alice) == SHOUTED
    assert_only_the_second_chunk_was_redone(cast)


def test_failures_in_a_row_stop_the_job_until_the_person_decides(sayso, cast):
    broken = {"bee", "cat", "dog"}
    cast(worker=lambda request: "" if broken & {*request.text.split()} else item_of(request.last).upper())
    sayso.start("batch", toml=options("chunk_size = 2"))
    alice = sayso.telegram("alice")

    alice.say(JOB)
    card = alice.sees("1 of 6 items are done, and 3 failed", button="Continue")
    broken -= {"cat", "dog"}
    alice.press("Retry the failed, and continue", card)

    alice.sees("5 of 6 items are done, and 1 failed")
    assert [row[1] for row in results(alice)] == ["done", "failed", "done", "done", "done", "done"]
    assert [item_of(task) for task in cast.tasks("worker")].count("ant") == 1


def test_each_item_can_wait_for_its_own_approval(sayso, cast):
    def pay(to: str) -> str:
        """Pay someone."""
        paid.append(to)
        return "Paid."

    paid = []
    cast(worker=lambda request: request.last if request.after_tool else call("pay", to=item_of(request.last)))
    sayso.start(lambda: create_batch(tools=[pay], approve=["pay"]))
    alice = sayso.slack("alice")

    alice.say("Pay each\nant\nbee")
    alice.press("Reject", alice.sees("ant", button="Approve"))
    alice.press("Approve", alice.sees("bee", button="Approve"))

    alice.sees("1 of 2 items are done, and 1 failed")
    assert paid == ["bee"]


def test_a_job_that_is_empty_too_large_or_rejected_calls_no_model(sayso, cast):
    sayso.start("batch", toml=options("max_items = 5\nconfirm_above = 1"))
    alice = sayso.telegram("alice")

    for message in ("Hello", JOB, "Shout\nant\nbee"):
        alice.say(message)
        sayso.settle()
    alice.press("Reject", alice.sees("ant", button="Approve"))

    sayso.settle()
    how, too_many, rejected = answers(alice)
    assert "one a line" in how and "6 items, and the limit is 5" in too_many and "none of it" in rejected
    assert cast.roles == []


@pytest.mark.parametrize(
    ("message", "job"),
    [
        ("Do\n\n- a\n• b\n\n-5\n", ("Do", ["a", "b", "-5"])),
        ("Do\nit\n\n[File: a.txt]\na\r\nb\n\n[File: b.txt]\nc", ("Do\nit", ["a", "b", "c"])),
        ("[File: a.txt]\na", ("", ["a"])),
        ("Ana: > Stopped.\n> \n> Sorry.\n\ngo on", ("go on", [])),
        ("Keep: > 5\n4\n6", ("Keep: > 5", ["4", "6"])),
        ("[Earlier in this thread]\nBen: hi\n[End of earlier messages]\n\nAna: Do\na", ("Ana: Do", ["a"])),
    ],
)
def test_a_job_is_read_as_people_write_it(message, job):
    assert read_job(message) == job


def test_no_cell_of_the_results_is_a_formula():
    table = as_csv(["=1+1", "-5"], [{"at": 0, "failed": False, "text": "@SUM(A1)"}])
    assert rows(table) == [["'=1+1", "done", "'@SUM(A1)"], ["-5", "not run", ""]]
