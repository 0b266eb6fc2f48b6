import csv
import io
import json
import os
import re

import pytest
import sqlalchemy as sa

from sayso.bots.storage.database import postgres_engine, sqlite_engine
from sayso.bots.testing import call

GRAPH = "tests.cli.payer:graph"
TOML = f'graph = "{GRAPH}"\n'


@pytest.fixture
def start(sayso, project):
    """Starts the bot, and makes the working directory its operator's."""

    def start(database_url=None, toml=TOML):
        (project / "sayso.toml").write_text(toml)
        os.environ.update(SAYSO_DATA_FOLDER=str(sayso.data_folder), DATABASE_URL=database_url or "")
        return sayso.start(toml=toml, database_url=database_url)

    return start


def ask(person, memo="rent"):
    person.say(memo)
    return person.sees("900", button="Approve")


def first_id(result):
    return result.stdout.splitlines()[1].split()[0]


def test_an_operator_approves_beside_a_running_bot_and_is_recorded(database_url, cli, sayso, start):
    start(database_url)
    alice = sayso.slack("alice")
    card = ask(alice)
    request = first_id(cli("requests", "list"))
    assert re.search(r"amount +900\nmemo +rent", cli("requests", "show", request).stdout)

    assert cli("requests", "approve", request, "--by", "sam").exit_code == 0

    alice.sees("Paid 900")
    sayso.until(lambda: "sam (operator)" in card.now.text)
    [record] = cli("audit", "--actor", "operator:sam", "--format", "jsonl").stdout.splitlines()
    assert json.loads(record)["event"] == "approved"
    assert "no longer open" in cli("requests", "reject", request).stderr
    assert cli("requests", "list").stdout == "No request is open.\n"
    assert request in cli("requests", "list", "--all").stdout


def test_a_rejection_while_the_bot_is_down_reaches_the_agent_later(cli, sayso, start):
    start()
    alice = sayso.telegram("alice")
    ask(alice)
    sayso.stop()
    cli("requests", "reject", first_id(cli("requests", "list")), "--reason", "over budget")
    sayso.restart()
    alice.sees("Not paid: over budget")


def test_a_script_cannot_approve_an_edit_that_it_has_not_seen(cli, sayso, start):
    alice, dana, omar = map(sayso.slack, ("alice", "dana", "omar"))
    room = sayso.slack.room("finance", dana, omar)
    rule = f'action = "pay"\napprovers = ["{dana.account}", "{omar.account}"]\nquorum = 2'
    start(toml=f'{TOML}[[rules]]\n{rule}\nsend_to = "{room.address}"\n')
    alice.say("rent")
    dana.fill(dana.sees("900", room, button="Edit"), {"amount": "9000"})
    sayso.settle()
    request = first_id(cli("requests", "list"))

    assert "add --revision 2" in cli("requests", "approve", request).stderr
    assert cli("requests", "approve", request, "--revision", "2").exit_code == 0
    alice.sees("Paid 9000")


def test_stored_text_stays_text_in_the_terminal_and_in_a_spreadsheet(cli, sayso, start):
    start()
    alice = sayso.telegram("alice")
    ask(alice, "[red]rent[/red] \x1b[2J \u202e;=1+1 房租")
    request = first_id(cli("requests", "list"))
    conversation = first_id(cli("conversations", "list"))
    cli("requests", "reject", request)
    sayso.settle()

    for command in (["requests", "show", request], ["conversations", "show", conversation], ["audit"]):
        output = cli(*command, color=True).stdout
        assert "[red]rent[/red]" in output
        assert not {"\x1b", "\u202e"} & set(output)
    exact = json.loads(cli("audit", "--event", "rejected", "--format", "jsonl").stdout)
    assert exact["detail"]["args"]["memo"].endswith("\x1b[2J \u202e;=1+1 房租")
    sheet = cli("audit", "--event", "rejected", "--format", "csv").stdout_bytes.decode("utf-8-sig")
    [row] = csv.DictReader(io.StringIO(sheet))
    assert row["request"] == request
    assert ";'=1+1 房租" in row["detail"]


def test_the_audit_is_filtered_by_time_and_action(cli, sayso, start):
    start()
    ask(sayso.slack("alice"))
    everything = cli("audit").stdout
    today = everything[:10]
    assert "asked" in everything
    assert cli("audit", "--since", today, "--until", today, "--action", "p*").stdout == everything
    assert cli("audit", "--since", "1h").stdout == everything
    assert cli("audit", "--until", "1h").stdout == cli("audit", "--action", "refund").stdout == ""
    assert "is not a time" in cli("audit", "--since", "01/02/2027").stderr


def test_a_fork_goes_on_from_the_chosen_checkpoint(cli, sayso, start):
    start()
    alice = sayso.telegram("alice")
    for memo in ("first", "second"):
        alice.press("Approve", ask(alice, memo))
        alice.sees("Paid")
    sayso.settle()
    conversation = first_id(cli("conversations", "list"))
    # The end of a turn is a checkpoint with no next node.
    ends = re.findall(r"^([\da-f-]{36})  \S+ +\d+$", cli("conversations", "show", conversation).stdout, re.M)
    state = cli("conversations", "show", conversation, "--checkpoint", ends[0]).stdout.split("State\n")[1]
    assert len(json.loads(state)["messages"]) == 2

    assert cli("conversations", "fork", conversation, "--checkpoint", ends[0]).exit_code == 0

    alice.press("Approve", ask(alice, "third"))
    alice.sees("Paid 900, after 3 messages")
    assert "no checkpoint" in cli("conversations", "show", conversation, "--checkpoint", "nope").stderr


def test_erasing_asks_first_waits_for_open_requests_and_spares_others(cli, sayso, start):
    start()
    alice, bob = sayso.slack("alice"), sayso.slack("bob")
    card = ask(alice)
    ask(bob)
    assert cli("erase", alice.account, input="n\n").exit_code == 1
    assert "Decide them first" in cli("erase", alice.account, "--yes").stderr
    alice.press("Approve", card)
    sayso.settle()

    assert "conversations 1, requests 1" in cli("erase", alice.account.lower(), "--yes").stdout

    [remaining] = cli("requests", "list", "--all").stdout.splitlines()[1:]
    assert bob.account in remaining


def test_an_open_card_works_after_the_move_to_postgres(postgres_url, cli, sayso, start):
    bot = start()
    alice = sayso.slack("alice")
    card = ask(alice)
    os.environ["DATABASE_URL"] = postgres_url
    assert "Another Sayso is using" in cli("migrate").stderr
    bot.stop()
    old = sqlite_engine(sayso.data_folder / "sayso.db")
    with old.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE notes (id INTEGER PRIMARY KEY, body BLOB, seen BOOLEAN)")
        connection.exec_driver_sql("INSERT INTO notes VALUES (7, x'00ff', 1)")
        connection.exec_driver_sql("DELETE FROM inbox")  # As retention does: the ids stay taken.
    old.dispose()

    assert cli("migrate").exit_code == 0

    assert not (sayso.data_folder / "sayso.db").exists()
    start(postgres_url)
    alice.press("Approve", card)
    alice.sees("Paid 900, after 1 messages")
    events = [json.loads(line)["event"] for line in cli("audit", "--format", "jsonl").stdout.splitlines()]
    assert (events[0], events.count("approved")) == ("asked", 1)
    new = postgres_engine(postgres_url, "test")
    with new.begin() as connection:
        connection.execute(sa.text("INSERT INTO sayso.notes DEFAULT VALUES"))
        notes = connection.execute(sa.text("SELECT * FROM sayso.notes ORDER BY id")).all()
    new.dispose()
    assert notes == [(7, b"\x00\xff", True), (8, None, None)]


def test_the_shops_refunds_move_too_and_a_used_database_is_refused(postgres_url, cli, sayso, start):
    sayso.model.script(
        call("transfer_to_refunds", note="refund"), call("refund", order_id="A1001", amount=20), "Done"
    )
    bot = start(toml='graph = "support"')
    alice = sayso.slack("alice")
    alice.say("Refund 20 on A1001")
    alice.sees("Done")
    bot.stop()
    os.environ["DATABASE_URL"] = postgres_url
    moved = cli("migrate").stdout
    for table in ("support_sample_payouts", "support_refunds", "support_order_totals"):
        assert re.search(rf"{table} +1\n", moved)

    (sayso.data_folder / "migrated-sayso.db").rename(sayso.data_folder / "sayso.db")
    assert "Move to an empty database" in cli("migrate").stderr

    sayso.model.script("Hello again")
    start(postgres_url, toml='graph = "support"')
    alice.say("What is left?")
    alice.sees("Hello again")
    assert "refunded 20.00" in str(sayso.model.requests[-1].messages[0])
