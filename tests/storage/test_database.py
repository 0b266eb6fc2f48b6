import asyncio
import threading

import pytest
import sqlalchemy as sa

from sayso.bots.storage.database import POSTGRES_THREADS, Database
from tests.production.pgbouncer import pgbouncer_before

notes = sa.Table("notes", sa.MetaData(), sa.Column("text", sa.Text), schema="public")
BACKEND = sa.select(sa.func.pg_backend_pid())


@pytest.fixture
def db(postgres_url, tmp_path):
    db = Database(postgres_url, tmp_path)
    db.run_here(notes.create)
    yield db
    db.close()


async def test_a_transaction_after_a_lone_statement_is_still_rolled_back(db):
    def fail_midway(connection):
        connection.execute(notes.insert(), {"text": "half done"})
        raise ZeroDivisionError

    await db.read(sa.select(notes))
    with pytest.raises(ZeroDivisionError):
        await db.run(fail_midway)
    assert await db.read(sa.select(notes)) == []


async def test_a_lone_write_outlives_a_dropped_connection(db, postgres_url, tmp_path):
    await db.run(lambda connection: connection.execute(notes.insert(), {"text": "old"}))
    [(backend,)] = await db.read(BACKEND)
    other = Database(postgres_url, tmp_path)
    await other.read(sa.select(sa.func.pg_terminate_backend(backend, 10_000)))
    assert await db.write(notes.update().values(text="new"))
    assert await other.read(sa.select(notes)) == [("new",)]
    other.close()


async def test_urgent_work_passes_transactions_that_take_every_thread(db):
    done = threading.Event()
    slow = asyncio.gather(*(db.run(lambda _connection: done.wait(60)) for _ in range(POSTGRES_THREADS)))
    await asyncio.sleep(0)
    assert await db.urgent.read(sa.select(1)) == [(1,)]
    done.set()
    assert all(await slow)


def test_statements_are_prepared_unless_a_pooler_is_in_between(postgres_url, tmp_path):
    def prepared_by_repeating(url):
        def repeat(connection):
            for _ in range(10):
                connection.execute(BACKEND)
            return connection.scalar(sa.text("SELECT count(*) FROM pg_prepared_statements"))

        db = Database(url, tmp_path)
        count = db.run_here(repeat)
        db.close()
        return count

    assert prepared_by_repeating(postgres_url) == 1
    with pgbouncer_before(postgres_url) as pooler:
        assert prepared_by_repeating(pooler.url) == 0
