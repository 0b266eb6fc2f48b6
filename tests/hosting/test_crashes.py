"""The process dies at every write in turn. Every action needs a person's word, each time it runs."""

import itertools

import pytest

from sayso.bots.hosting.contract import Abandon, Continue
from tests.hosting import graphs
from tests.hosting.harness import Chat, refunds


async def crashing_everywhere(db, build, story):
    paid = []
    agent = (await Chat(db).host(build(paid.append))).agent
    for writes in itertools.count():
        paid.clear()
        chat = Chat(db)
        chat.agent, chat.writes_left = agent, writes
        await story(chat, paid)
        if not chat.crashes:
            assert writes > 2
            return


async def approving(chat, paid):
    outcome = await chat.say(refunds(5))
    assert (outcome.ending, paid) == ("paused", []), outcome.error
    outcome = await chat.answer("approve")
    if outcome.ending == "unknown":
        assert len(outcome.unknown) == 1
        assert paid in ([], [5])
        earlier = len(paid)
        outcome = await chat.turn(Continue(), rerun_allowed=True)
        del paid[1 : 1 + earlier]
    assert (outcome.ending, outcome.unknown, paid) == ("done", (), [5]), outcome.error
    assert chat.heard == ["Results: paid 5"]


@pytest.mark.parametrize("build", graphs.ALL)
async def test_an_approved_action_runs_once_or_is_reported_unknown(db, build):
    await crashing_everywhere(db, build, approving)


@pytest.mark.parametrize("build", [graphs.gated, graphs.subgraph, graphs.before, graphs.same_node])
async def test_a_rejected_action_never_runs(db, build):
    async def rejecting(chat, paid):
        await chat.say(refunds(5))
        outcome = await chat.answer("reject", note="too much")
        assert outcome.ending in ("done", "abandoned"), outcome.error
        assert (paid, outcome.pauses) == ([], ())
        assert sum("too much" in text for text in await chat.history() if not text.startswith("Results")) == 1

    await crashing_everywhere(db, build, rejecting)


async def test_a_whole_conversation_survives_on_both_databases(either_db):
    async def story(chat, paid):
        await chat.say("hello")
        await chat.say(refunds(5, 6, text="One moment."))
        outcome = await chat.answer({"amount": 4}, "reject")
        if outcome.ending == "unknown":
            assert outcome.unknown == (("refund", {"amount": 4}),)
            await chat.turn(Abandon("Stopped."))
        await chat.say("bye")
        assert paid in ([4], []) if outcome.unknown else paid == [4]
        assert [text for text in chat.heard if "Results" not in text] == [
            "You said hello",
            "One moment.",
            "You said bye",
        ]
        history = await chat.history()
        assert (history.count("hello"), history.count("bye")) == (1, 1)

    await crashing_everywhere(either_db, graphs.gated, story)


async def test_parallel_calls_survive_on_both_databases(either_db):
    async def story(chat, paid):
        await chat.say(refunds(5, 6))
        first, second = chat.pause_for(amount=6), chat.pause_for(amount=5)
        for pause in (first, second):
            if (await chat.decide(pause, "approve")).ending == "unknown":
                return
        assert (paid, chat.heard) == ([6, 5], ["Results: paid 5; paid 6"])

    await crashing_everywhere(either_db, graphs.in_tool, story)


async def test_the_first_answer_never_answers_the_second_question(db):
    def build(pay):
        def ask(state):
            return {"messages": [("ai", f"{graphs.interrupt('First?')} {graphs.interrupt('Second?')}")]}

        return graphs.chain(("inner", graphs.chain(ask)))

    async def story(chat, paid):
        await chat.say("go")
        for question, answer in (("First?", "one"), ("Second?", "two")):
            assert [pause.value for pause in chat.last.pauses] == [question]
            if (await chat.answer({"answer": answer})).ending == "unknown":
                await chat.turn(Continue(), rerun_allowed=True)
        assert chat.heard == ["one two"]

    await crashing_everywhere(db, build, story)


def built_and_invoked(pay):
    return graphs.chain(("outer", lambda state: graphs.before(pay).invoke(state)))


def built_and_awaited(pay):
    async def outer(state):
        await graphs.chain(("draft", lambda state: {}), interrupt_after=["draft"]).ainvoke(state)
        pay(5)
        return {"messages": [("ai", "Results: paid 5")]}

    return graphs.chain(outer)


def given_its_breakpoint_when_called(pay):
    inner = graphs.react([graphs.plain_refund(pay)])
    return graphs.chain(("outer", lambda state: inner.invoke(state, interrupt_before=["tools"])))


@pytest.mark.parametrize("build", [built_and_invoked, built_and_awaited, given_its_breakpoint_when_called])
async def test_a_breakpoint_that_shows_only_at_run_time_is_asked_about_once(db, build):
    await crashing_everywhere(db, build, approving)


async def test_the_answer_to_a_skipped_question_never_answers_the_next(db):
    optional = []

    def build(pay):
        def ask(state):
            pay([graphs.interrupt(question) for question in (*optional, "Name?")])

        return graphs.chain(ask)

    async def story(chat, paid):
        optional[:] = ["Title?"]
        await chat.say("go")
        optional.clear()
        for question, answer in (("Title?", "Dr"), ("Name?", "Dana")):
            assert [pause.value for pause in chat.last.pauses] == [question]
            if (await chat.answer({"answer": answer})).ending == "unknown":
                await chat.turn(Continue(), rerun_allowed=True)
        assert paid in ([["Dana"]], [["Dana"]] * 2)

    await crashing_everywhere(db, build, story)
