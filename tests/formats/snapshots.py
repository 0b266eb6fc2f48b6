"""A bot's SQLite database and the chats that go with it, as files."""

import json
import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

from sayso.bots.testing.loops import in_sandbox
from sayso.sandbox import Button, Message, Place

FOLDER = Path(__file__).parent
DAY = 24 * 3600


def cast(sayso):
    return {
        "alice": sayso.slack("alice"),
        "dana": sayso.slack("dana", id="U0DANA"),
        "carla": sayso.telegram("carla"),
        "tom": sayso.telegram("tom"),
    }


def save(sayso, stem="format", create_people=cast):
    """Jobs are left out, since a bot queues them again from its inbox."""
    with closing(sqlite3.connect(sayso.data_folder / "sayso.db")) as db:
        (version,) = db.execute("SELECT version_num FROM format_version").fetchone()
        dump = FOLDER / f"{stem}_{version}.sql"
        dump.write_text("\n".join(db.iterdump()) + "\n", encoding="utf-8")
    chats = {
        name: [_as_json(message) for message in person.dm.chat.messages.values() if not message.only_for]
        for name, person in create_people(sayso).items()
    }
    saved = json.dumps({"at": sayso.sandbox.clock(), "chats": chats}, ensure_ascii=False)
    dump.with_suffix(".json").write_text(saved + "\n", encoding="utf-8")
    return dump


def restore(sayso, dump, create_people=cast):
    """It is then one day later. Gives the people by name."""
    sayso.data_folder.mkdir()
    with closing(sqlite3.connect(sayso.data_folder / "sayso.db")) as db:
        db.executescript(dump.read_text(encoding="utf-8"))
    saved = json.loads(dump.with_suffix(".json").read_text(encoding="utf-8"))
    sayso.sandbox.clock.offset += saved["at"] + DAY - sayso.sandbox.clock()
    # New events must not pass for redeliveries of those in the inbox.
    sayso.telegram._update_ids, sayso.slack._ids = count(800_000_001), count(1_000_001)
    people = create_people(sayso)
    for name, person in people.items():
        for message in saved["chats"][name]:
            in_sandbox(person.dm.chat.put, _from_json(person.target, **message))
    return people


def _as_json(message):
    return {
        **{name: getattr(message, name) for name in ("id", "text", "at", "raw", "wants_reply", "deleted")},
        "thread": message.place.thread,
        "theirs": bool(message.author),
        "buttons": [vars(button) for button in message.buttons],
    }


def _from_json(person, thread, theirs, buttons, **fields):
    return Message(
        Place(person.dm.chat, thread),
        author=person if theirs else None,
        buttons=tuple(Button(**button) for button in buttons),
        **fields,
    )
