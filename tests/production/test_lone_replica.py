"""A replica that is alone holds one job for every place, and must not lose a turn to a second one."""

import asyncio
import signal

import pytest
import sqlalchemy as sa

from sayso.sandbox import Sandbox
from tests.production.pgbouncer import pgbouncer_before
from tests.production.test_replicas import answers_to, newcomer, route_to
from tests.trials.crash.fleet import Fleet, until
from tests.trials.crash.world import World


@pytest.fixture
def pooler(postgres_url):
    with pgbouncer_before(postgres_url) as pooler:
        yield pooler


@pytest.fixture
async def fleet(pooler, tmp_path):
    async with Sandbox() as sandbox:
        with Fleet(sandbox, tmp_path, World(sandbox).toml, pooler.url, ("http", "polling")) as fleet:
            await fleet.add().start()
            yield fleet
            sandbox.model.release()


@pytest.fixture
def running_jobs(postgres_url):
    url = sa.make_url(postgres_url).set(drivername="postgresql+psycopg")
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    keys = sa.text("SELECT queue_partition_key FROM sayso_jobs.workflow_status WHERE status = 'PENDING'")

    def running_jobs():
        with engine.connect() as connection:
            return connection.scalars(keys).all()

    return running_jobs


async def test_a_turn_stays_with_its_replica_when_a_second_one_starts(fleet, running_jobs):
    model, [first], person = fleet.sandbox.model, fleet.replicas, newcomer(fleet.sandbox.slack)
    await until(lambda: running_jobs() == ["*"], "the job for everywhere")
    model.hold()
    await person.say("m1 take your time")
    await until(lambda: model.held, "the turn to reach the model")
    assert running_jobs() == ["*"]

    await (second := fleet.add()).start()
    assert running_jobs() == [fleet.notes("work")[-1]["place"]]
    route_to(fleet, second)
    await person.say("m2 and then this")
    model.release()
    await person.sees("m2 END")
    assert answers_to(person) == ["m1 END", "m2 END"]
    assert sum("take your time" in request.last for request in model.requests) == 1

    first.send(signal.SIGTERM)
    assert await first.ended() == 0
    await until(lambda: running_jobs() == ["*"], "the other to be alone")
    await person.say("m3 once more")
    await person.sees("m3 END")


async def test_sigterm_ends_a_replica_whose_database_is_away(fleet, pooler, running_jobs):
    [replica] = fleet.replicas
    await until(lambda: running_jobs() == ["*"], "the job for everywhere")
    await asyncio.to_thread(pooler.kill)
    await until(lambda: "The database is away" in replica.log.read_text(), "it to notice")
    replica.send(signal.SIGTERM)
    assert await replica.ended() == 0


async def test_the_successor_of_a_killed_replica_finishes_its_turn(fleet, running_jobs):
    model, [replica], person = fleet.sandbox.model, fleet.replicas, newcomer(fleet.sandbox.slack)
    await until(lambda: running_jobs() == ["*"], "the job for everywhere")
    model.hold()
    await person.say("m1 take your time")
    await until(lambda: model.held, "the turn to reach the model")
    replica.send(signal.SIGKILL)
    await replica.ended()
    model.release()

    await replica.start()
    await person.sees("m1 END")
    await until(lambda: "*" in running_jobs(), "the successor to have that job")
    assert answers_to(person) == ["m1 END"]
