import asyncio
import time

import sqlalchemy as sa

from sayso.adapters.events import Address, Message, Sender
from sayso.bots import intake
from sayso.bots.services import Services
from sayso.bots.settings import Settings
from sayso.bots.storage.opening import open_database
from sayso.bots.storage.tables import inbox


def said(key, thread, reach):
    return Message(key, Sender("slack:U1"), Address("slack", "C1", thread), key, reach=reach)


async def test_messages_that_arrive_together_are_judged_and_stored_in_their_order(database_url, tmp_path):
    settings, woken = Settings(folder=tmp_path, database_url=database_url), []
    messages = [
        said("before the mention", "1", "follow_up"),
        said("mention", "1", "direct"),
        said("in another thread", "2", "follow_up"),
        said("follow-up", "1", "follow_up"),
        said("mention", "1", "direct"),
        said("again", "1", "direct"),
    ]
    with open_database(settings) as db:
        services = Services(settings, db, time.time, wake_inbox=woken.append)
        await asyncio.gather(*(intake.receive(services, message) for message in messages))
        assert set(woken) == {"slack:C1:1"}

        woken.clear()
        await intake.receive(services, messages[1])
        stored = await db.read(sa.select(inbox.c.key).order_by(inbox.c.id))

    assert [key for (key,) in stored] == ["mention", "follow-up", "again"]
    assert woken == []
