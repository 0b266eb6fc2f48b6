"""Two real processes on one Postgres, behind PgBouncer. The crash trial does without the pooler."""

import asyncio
import signal
from itertools import count

import pytest
import pytest_asyncio

from sayso.sandbox import Sandbox
from tests.production.pgbouncer import pgbouncer_before
from tests.trials.crash.chaos import drop_connections
from tests.trials.crash.fleet import PATIENCE, Fleet, until
from tests.trials.crash.world import World

pytestmark = pytest.mark.asyncio(loop_scope="module")

_numbers = count(1)


@pytest.fixture(scope="module")
def postgres_url(new_postgres_database):
    return new_postgres_database()


@pytest.fixture(scope="module")
def pooler(postgres_url):
    with pgbouncer_before(postgres_url) as pooler:
        yield pooler


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def shared_fleet(pooler, tmp_path_factory):
    async with Sandbox() as sandbox:
        folder = tmp_path_factory.mktemp("replicas")
        with Fleet(sandbox, folder, World(sandbox).toml, pooler.url, ("http", "polling")) as fleet:
            fleet.add()
            fleet.add()
            yield fleet


@pytest_asyncio.fixture(loop_scope="module")
async def fleet(shared_fleet):
    fleet = shared_fleet
    await asyncio.gather(*(replica.start() for replica in fleet.replicas if not replica.running))
    assert fleet.serving == fleet.replicas
    route_to(fleet, *fleet.replicas)
    yield fleet
    fleet.sandbox.model.release()
    for replica in fleet.replicas:
        replica.send(signal.SIGCONT)


def route_to(fleet, *replicas):
    fleet.sandbox.slack.request_urls = [replica.events_url for replica in replicas]


def newcomer(platform):
    person = platform.person(f"guest{next(_numbers)}")
    person.patience = PATIENCE
    return person


async def ask_to_pay(fleet):
    """Returns the requester, the order and its card."""
    person, order = newcomer(fleet.sandbox.slack), f"o{next(_numbers)}a"
    await person.say(f"m1 pay:{order}:40")
    return person, order, await person.sees(order, button="Approve")


async def strike_after_approval(fleet, person, card, boundary, number):
    """Returns the victim, which the load balancer then leaves out."""
    fleet.set_trap(boundary, number)
    await person.press("Approve", card)
    victim = fleet.with_pid((await fleet.caught(boundary))["pid"])
    route_to(fleet, *(replica for replica in fleet.replicas if replica is not victim))
    return victim


async def wake(fleet, replica):
    """Returns once it has found that it was replaced."""
    before = replica.log.read_text().count("Another replica took over")
    replica.send(signal.SIGCONT)
    await until(lambda: replica.log.read_text().count("Another replica took over") > before, "it to notice")
    route_to(fleet, replica)


def runs_of(fleet, order):
    return [note["pid"] for note in fleet.notes("effect") if note["order"] == order]


def answers_to(person):
    return [message.text.partition(" to ")[2] for message in person.messages if "END" in message.text]


async def test_any_replica_takes_any_event_and_two_presses_at_once_pay_once(fleet):
    first, second = fleet.replicas
    route_to(fleet, first)
    person, order, card = await ask_to_pay(fleet)
    route_to(fleet, second)
    await person.say("m2 and then this")
    await person.sees("still waiting")

    route_to(fleet, first, second)
    presses = await asyncio.gather(person.press("Approve", card), person.press("Approve", card))
    await person.sees("m2 END")

    assert [press.acked for press in presses] == [True, True]
    assert len(runs_of(fleet, order)) == 1
    assert answers_to(person) == [f"m1 did:{order} END", "m2 END"]


async def test_a_dead_replicas_work_moves_and_its_action_waits_for_a_person(fleet):
    person, order, card = await ask_to_pay(fleet)
    dead = await strike_after_approval(fleet, person, card, "tool:after", signal.SIGKILL)

    recheck = await person.sees("Outcome unknown: pay", button="Run again")
    assert runs_of(fleet, order) == [dead.process.pid]
    await person.press("Run again", recheck)
    await person.sees(f"did:{order}")
    assert len(runs_of(fleet, order)) == 2


async def test_a_replica_frozen_in_a_transaction_blocks_nobody_and_starts_nothing_on_waking(fleet):
    person, order, card = await ask_to_pay(fleet)
    frozen = await strike_after_approval(fleet, person, card, "start:before", signal.SIGSTOP)
    await person.sees(f"did:{order}")

    await wake(fleet, frozen)
    await person.say("m2 still there?")
    await person.sees("m2 END")
    assert len(runs_of(fleet, order)) == 1 and frozen.process.pid not in runs_of(fleet, order)
    assert answers_to(person) == [f"m1 did:{order} END", "m2 END"]


async def test_the_action_of_a_frozen_replica_is_unknown_and_its_late_result_is_not_written(fleet):
    person, order, card = await ask_to_pay(fleet)
    frozen = await strike_after_approval(fleet, person, card, "tool:after", signal.SIGSTOP)
    recheck = await person.sees("Outcome unknown: pay", button="Stop here")

    await wake(fleet, frozen)
    await person.press("Stop here", recheck)
    await person.sees("I have stopped there")
    await person.say("m2 what happened?")
    await person.sees("m2 END")
    history = fleet.sandbox.model.requests[-1].text
    assert "outcome is unknown" in history and f"did:{order}" not in history
    assert runs_of(fleet, order) == [frozen.process.pid]


async def test_one_replica_polls_telegram_and_another_goes_on_when_it_dies(fleet):
    telegram = fleet.sandbox.telegram
    person = newcomer(telegram)
    await person.say("m1 hello")
    await person.sees("m1 END")
    earlier = len(telegram.calls)

    fleet.set_trap("store:after", signal.SIGKILL)
    message = await person.say("m2 stored, and never confirmed")
    await person.sees("m2 END")
    await until(lambda: message.acked, "the other replica to poll")
    await person.say("m3 hello again")
    await person.sees("m3 END")

    assert len(fleet.serving) == 1
    assert answers_to(person) == ["m1 END", "m2 END", "m3 END"]
    assert not [call for call in telegram.calls[earlier:] if call.error.startswith("Conflict")]


async def test_sigterm_finishes_the_running_turn_while_another_replica_polls(fleet):
    model, telegram = fleet.sandbox.model, fleet.sandbox.telegram
    person = newcomer(telegram)
    model.hold()
    await person.say("m1 take your time")
    await until(lambda: model.held, "the turn to reach the model")
    leaving = fleet.with_pid(fleet.notes("work")[-1]["pid"])

    leaving.send(signal.SIGTERM)
    for text in ("m1 hello", "m2 anybody there?"):
        message = await newcomer(telegram).say(text)
        await until(lambda message=message: message.acked, "somebody to poll")
    assert leaving.running
    model.release()

    await person.sees("m1 END")
    assert await leaving.ended() == 0
    assert sum("take your time" in request.last for request in model.requests) == 1


async def test_dropped_connections_in_mid_turn_lose_and_repeat_nothing(fleet, pooler, postgres_url):
    model = fleet.sandbox.model
    person, order, card = await ask_to_pay(fleet)
    await asyncio.to_thread(drop_connections, postgres_url)
    model.hold()
    await person.press("Approve", card)
    await until(lambda: model.held, "the tool to have run")

    pooler.kill()
    model.release()
    await person.say("m2 sent while the database is away")
    await until(lambda: any("Starting over" in each.log.read_text() for each in fleet.replicas), "a failure")
    await asyncio.to_thread(pooler.start)

    await person.sees("m2 END")
    assert len(runs_of(fleet, order)) == 1
    assert answers_to(person) == [f"m1 did:{order} END", "m2 END"]
