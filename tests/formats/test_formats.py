"""Every version must open the database of each released format, and go on with what waits in it."""

import os
import subprocess
import sys
from importlib import import_module

import pytest
import sqlalchemy as sa
from alembic.script import ScriptDirectory

from sayso.bots.settings import Settings
from sayso.bots.storage.database import SCHEMA, metadata
from sayso.bots.storage.opening import alembic_config, open_database
from sayso.bots.testing import call
from tests.formats import gates, shop, snapshots

DUMPS = sorted(snapshots.FOLDER.glob("format_*.sql"))


@pytest.mark.parametrize("dump", DUMPS, ids=lambda path: path.stem)
def test_what_waits_in_a_saved_database_is_resumed(database_url, sayso, dump):
    alice, dana, carla, tom = snapshots.restore(sayso, dump).values()
    paid = []
    if database_url:
        variables = os.environ | {"DATABASE_URL": database_url, "SAYSO_DATA_FOLDER": str(sayso.data_folder)}
        command = [sys.executable, "-m", "sayso.bots.cli", "migrate"]
        subprocess.run(command, cwd=sayso.data_folder, env=variables, check=True)
    sayso.start(shop.graph(paid), toml=shop.TOML, database_url=database_url)
    sayso.settle()
    assert paid == [] and sayso.model.requests == []

    # An open card, a message held behind it, the conversation so far, and memory.
    card = alice.sees("A1", button="Approve")
    sayso.model.script("A1 is refunded.", call("recall"))
    sayso.model.respond = lambda request: request.last
    alice.press("Approve", card)
    alice.sees("A1 is refunded.")
    alice.sees("Alice lives in Köln.")
    assert all(said in sayso.model.requests[-1].text for said in ("I have moved", "And where do I live?"))
    assert card.now.text.startswith("Approved") and not card.now.buttons
    alice.command("history")
    alice.sees("I have moved")

    # A half-filled form.
    sayso.model.script("B2 is refunded.")
    carla.press("Save")
    carla.press("Approve", carla.sees("500 → 40", button="Approve"))
    carla.sees("B2 is refunded.")

    # A filed request.
    sayso.model.script("C3 is credited.")
    dana.press("Approve")
    tom.sees("C3 is credited.")

    sayso.settle()
    assert paid == [("A1", 900), ("B2", 40), ("C3", 70)]


@pytest.mark.parametrize(
    "dump", sorted(snapshots.FOLDER.glob("interrupts_*.sql")), ids=lambda path: path.stem
)
def test_hand_written_pauses_in_a_saved_database_are_resumed(sayso, dump):
    people, results, shop = snapshots.restore(sayso, dump, gates.create_people), [], {"limit": 500}
    sayso.start(gates.build_graph(results, shop))

    def take_results():
        sayso.settle()
        return [results.pop() for _ in results]

    people["compared"].press("Approve")
    assert take_results() == [True]
    people["question"].say("Oslo")
    assert take_results() == ["Oslo"]
    people["second"].say("Lovelace")
    assert take_results() == [["Ada", "Lovelace"]]
    people["breakpoint"].press("Approve")
    assert take_results() == ["passed"]
    people["edited"].fill(people["edited"].sees(button="Edit"), "40")
    people["edited"].press("Approve", people["edited"].sees("900 → 40", button="Approve"))
    assert take_results() == [40]

    # Format 1 asked this as a typed question.
    people["boolean"].say("no")
    assert take_results() == []
    people["boolean"].press("Reject", people["boolean"].sees(button="Approve"))
    assert take_results() == ["kept"]

    shop["limit"] = 1000
    people["conditional"].press("Reject")
    assert take_results() == []


@pytest.fixture
def migrated(database_url, tmp_path):
    settings = Settings(folder=tmp_path, database_url=database_url)
    with open_database(settings) as db, db.engine.connect() as connection:
        yield connection


def test_every_format_has_a_saved_database():
    formats = ScriptDirectory.from_config(alembic_config(None)).walk_revisions()
    assert {f"format_{script.revision}" for script in formats} == {dump.stem for dump in DUMPS}


def test_the_migrations_produce_exactly_the_tables(migrated):
    import_module("sayso.bots.bot")  # Tables are defined beside the code that uses them.
    produced = describe(migrated)
    metadata.drop_all(migrated)
    assert describe(migrated) == {}
    metadata.create_all(migrated)
    assert produced.keys() == metadata.tables.keys()
    assert produced == describe(migrated)


def describe(connection):
    """In the database's own words. Alembic's comparison would miss keys and the conditions of indexes."""
    inspector = sa.inspect(connection)
    schema = SCHEMA if connection.dialect.name == "postgresql" else None

    def table(name):
        columns = [{**each, "type": repr(each["type"])} for each in inspector.get_columns(name, schema)]
        indexes = [
            {**each, "dialect_options": {k: str(v) for k, v in each.get("dialect_options", {}).items()}}
            for each in inspector.get_indexes(name, schema)
        ]
        keys = (inspector.get_pk_constraint, inspector.get_unique_constraints, inspector.get_foreign_keys)
        made_with = sa.text("SELECT sql LIKE '%AUTOINCREMENT%' FROM sqlite_master WHERE name = :name")
        never_reuses_ids = bool(schema) or connection.scalar(made_with, {"name": name})
        return columns, indexes, [read(name, schema) for read in keys], never_reuses_ids

    return {name: table(name) for name in inspector.get_table_names(schema) if name != "format_version"}
