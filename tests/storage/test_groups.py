"""Work that shares a visit to the database comes out as if each had gone alone."""

import asyncio

import pytest
import sqlalchemy as sa
from sqlalchemy.exc import IntegrityError

from sayso.bots.storage.database import SCHEMA, Database
from tests.storage.checkpoint_kit import statements

metadata = sa.MetaData()
doors = sa.Table("doors", metadata, sa.Column("id", sa.Integer, primary_key=True), sa.Column("key", sa.Text))
visits = sa.Table("visits", metadata, sa.Column("door", sa.Integer, primary_key=True, autoincrement=False))
UNLOCK = doors.update().where(doors.c.id == sa.bindparam("door"), doors.c.key == sa.bindparam("with"))
VISIT = visits.insert()


@pytest.fixture
def db(database_url, tmp_path):
    db = Database(database_url, tmp_path)
    with db.engine.begin() as connection:
        if database_url:
            connection.execute(sa.schema.CreateSchema(SCHEMA))
        metadata.create_all(connection)
        connection.execute(doors.insert(), [{"id": number, "key": "old"} for number in range(250)])
    yield db
    db.close()


def enter(door, key="old"):
    def work(connection):
        if not connection.execute(UNLOCK, {"door": door, "with": key, "key": "new"}).rowcount:
            return "locked out"
        connection.execute(VISIT, {"door": door})
        return door

    return work


async def together(db, *works):
    return await asyncio.gather(*map(db.run_in_group, works), return_exceptions=True)


async def visited(db):
    return sorted(door for (door,) in await db.read(sa.select(visits)))


async def test_transactions_that_come_together_share_their_statements(db):
    with statements(db) as seen:
        assert await together(db, *map(enter, range(250))) == list(range(250))
    assert await visited(db) == list(range(250))
    assert sum(each.startswith("UPDATE") for each in seen) == 3


async def test_one_whose_row_is_not_as_expected_learns_that_and_writes_nothing_more(db):
    assert await together(db, enter(1), enter(2, "wrong"), enter(3)) == [1, "locked out", 3]
    assert await visited(db) == [1, 3]


async def test_of_two_that_want_the_same_row_one_gets_it(db):
    assert set(await together(db, enter(1), enter(1))) == {1, "locked out"}


async def test_a_fault_reaches_only_the_one_that_caused_it(db):
    def fail_midway(connection):
        enter(2)(connection)
        raise ZeroDivisionError

    await db.run(lambda connection: connection.execute(VISIT, {"door": 4}))
    first, own_fault, third = await together(db, enter(1), fail_midway, enter(3))
    refused, fifth = await together(db, enter(4), enter(5))

    assert (first, type(own_fault), third) == (1, ZeroDivisionError, 3)
    assert (type(refused), fifth) == (IntegrityError, 5)
    assert await db.read(sa.select(doors.c.id).where(doors.c.key == "new").order_by("id")) == [
        (1,),
        (3,),
        (5,),
    ]


async def test_one_that_reads_gets_a_real_answer(db):
    def enter_and_look(connection):
        enter(2)(connection)
        return connection.scalar(sa.select(doors.c.key).where(doors.c.id == 2))

    assert await together(db, enter(1), enter_and_look) == [1, "new"]
    assert await visited(db) == [1, 2]


async def test_one_that_was_cancelled_while_it_waited_is_left_out(db):
    tasks = [asyncio.create_task(db.run_in_group(enter(door))) for door in (1, 2, 3)]
    await asyncio.sleep(0)
    tasks[1].cancel()
    await asyncio.wait(tasks)
    assert await visited(db) == [1, 3]


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
async def test_a_locked_row_holds_up_only_the_one_that_needs_it(db):
    with db.engine.begin() as other:
        other.execute(sa.select(doors).where(doors.c.id == 2).with_for_update())
        blocked = asyncio.create_task(db.run_in_group(enter(2)))
        assert await together(db, enter(1), enter(3)) == [1, 3]
        also_blocked = asyncio.create_task(db.run_in_group(enter(2)))
        await asyncio.sleep(0.01)
        assert await db.run_in_group(enter(4)) == 4
    assert {await blocked, await also_blocked} == {2, "locked out"}


async def test_questions_share_a_query_and_a_bad_one_fails_alone(db):
    asked = []

    def keys_of(connection, ids):
        asked.append(ids)
        if 13 in ids:
            raise ValueError
        return dict(connection.execute(sa.select(doors).where(doors.c.id.in_(ids))).all())

    async def ask(*ids):
        return await asyncio.gather(*(db.ask_in_group(keys_of, each) for each in ids), return_exceptions=True)

    assert await ask(1, 2, 999) == ["old", "old", None]
    assert asked == [[1, 2, 999]]
    good, bad = await ask(1, 13)
    assert (good, type(bad)) == ("old", ValueError)
