"""The audit record, retention, erasing a person, metrics and logs."""

import logging
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import urlopen

import pytest
import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError

from sayso.bots import operator, retention
from sayso.bots.storage.database import metadata
from sayso.bots.storage.tables import audit


def everything_stored(services):
    tables = [table for table in metadata.tables.values() if table is not audit]
    return services.db.run_here(
        lambda connection: str([connection.execute(table.select()).all() for table in tables])
    )


def test_the_audit_record_tells_the_whole_story_and_cannot_be_changed(sayso, database_url, bank):
    alice, dana, eve = (sayso.slack(name) for name in ("alice", "dana", "eve"))
    room = sayso.slack.room("ops", alice, dana, eve)
    rule = f'[[rules]]\naction = "refund"\napprovers = ["{dana.account}"]\nremind_after = "1h"'
    bot = sayso.start(bank.graph(), toml=rule, database_url=database_url)
    alice.say("refund 900", room)
    card = dana.sees("900", button="Approve")
    eve.press("Approve", card)
    sayso.advance("2h")
    dana.fill(card, {"amount": "40"})
    dana.press("Approve", dana.sees("900 → 40", button="Approve"))
    sayso.settle()

    with operator.connected(bot.settings) as services:
        trail = list(operator.audit_trail(services))
        for statement in (audit.delete(), audit.update().values(actor="nobody")):
            with pytest.raises(DBAPIError, match="append-only"):
                services.db.run_here(sa.Connection.execute, statement)
    assert [(row.event, row.actor) for row in trail] == [
        ("asked", alice.account),
        ("rule_matched", ""),
        ("refused", eve.account),
        ("reminded", ""),
        ("edited", dana.account),
        ("rule_matched", ""),
        ("vote", dana.account),
        ("approved", dana.account),
        ("outcome", ""),
    ]
    assert (trail[4].detail["before"]["amount"], trail[4].detail["after"]["amount"]) == (900, 40)


def test_retention_deletes_the_old_and_spares_open_requests_and_the_latest_state(sayso, database_url, bank):
    alice, bob = sayso.slack("alice"), sayso.slack("bob")
    bot = sayso.start(bank.graph(), database_url=database_url)
    alice.say("refund 900")
    card = alice.sees("900", button="Approve")
    alice.say("held for a year")
    bob.say("refund 70")
    bob.press("Reject")
    for word in ("one", "two", "three"):
        bob.say(word)
        bob.sees(f"Heard: {word}")
    sayso.advance("365d")

    with operator.connected(bot.settings) as services:
        services.clock = sayso.sandbox.clock
        bot.call(retention.apply, services)

        def count(table):
            return services.db.run_here(
                sa.Connection.scalar, sa.select(sa.func.count()).select_from(metadata.tables[table])
            )

        assert [count(table) for table in ("inbox", "turns", "requests", "outbox")] == [1, 2, 2, 3]
        bot.call(retention.apply, services)
        assert [count(table) for table in ("requests", "outbox")] == [1, 2]  # A card and its notice.
        assert count("checkpoints") <= 5

    sayso.restart()
    alice.press("Approve", card)
    alice.sees("Heard: held for a year")
    bob.say("four")
    bob.sees("Heard: four")
    assert bank.paid == [("A1", 900)] and "one" in sayso.model.requests[-1].text


def test_erasing_a_person_leaves_nothing_of_theirs_and_spares_others(sayso, messenger, database_url, bank):
    alice, bob = messenger("alice"), messenger("bob")
    bot = sayso.start(bank.graph(), database_url=database_url)
    bob.say("bobs-secret")
    alice.say("alices-secret, refund 900")
    card = alice.sees("900", button="Approve")
    with operator.connected(bot.settings) as services:
        with pytest.raises(operator.NotPossible, match="still wait"):
            bot.call(operator.erase, services, alice.account)
        alice.press("Reject", card)
        sayso.settle()
        bot.call(operator.erase, services, alice.account)
        stored = everything_stored(services)
    assert "alices-secret" not in stored and "Alice" not in stored and "bobs-secret" in stored

    alice.say("hello again")
    alice.sees("Heard: hello again")
    assert len(sayso.model.requests[-1].messages) == 1


def test_metrics_and_logs_show_the_work_but_no_text_or_token(sayso, bank, caplog):
    caplog.set_level(logging.INFO, logger="sayso")
    alice = sayso.telegram("alice")
    bot = sayso.start(bank.graph(), serve=True)
    alice.say("private words, refund 900")
    alice.sees("900", button="Approve")
    sayso.advance("1h")

    with urlopen(f"{bot.url}/metrics") as response:
        figures = dict(line.rsplit(" ", 1) for line in response.read().decode().splitlines())
    assert float(figures["sayso_open_requests"]) == 1 and float(figures["sayso_queue_depth"]) == 0
    assert float(figures["sayso_open_request_age_seconds"]) >= 3600
    assert float(figures['sayso_turn_seconds_count{ending="paused"}']) >= 1
    assert any(
        getattr(record, "request", None) and record.conversation == alice.dm.address
        for record in caplog.records
    )
    with operator.connected(bot.settings) as services:
        stored = everything_stored(services)
    for secret in (sayso.telegram.token, sayso.slack.bot_token, sayso.model.api_key):
        assert secret not in caplog.text and secret not in stored
    assert "private words" not in caplog.text


class Traces(BaseHTTPRequestHandler):
    """As much of LangSmith as its client needs."""

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"{}")

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.received.append((self.headers["x-api-key"], body))
        self.do_GET()


def test_langsmiths_usual_variables_send_traces(sayso, bank):
    alice = sayso.telegram("alice")
    with ThreadingHTTPServer(("127.0.0.1", 0), Traces) as server:
        server.received = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        variables = {
            "LANGSMITH_TRACING": "true",
            "LANGSMITH_API_KEY": "a-key",
            "LANGSMITH_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "LANGSMITH_DISABLE_RUN_COMPRESSION": "true",
        }
        # A process of its own, since LangSmith reads its variables once.
        bot = sayso.start("assistant", env=variables, process=True, slack=None)
        alice.say("trace this")
        alice.sees("Heard: trace this")
        sayso.until(lambda: any(b"Heard: trace this" in body for _key, body in server.received))
        bot.stop()
        server.shutdown()
    traces = b"".join(body for _key, body in server.received).decode()
    assert {key for key, _body in server.received} == {"a-key"}
    assert alice.dm.address in traces and sayso.telegram.token not in traces
