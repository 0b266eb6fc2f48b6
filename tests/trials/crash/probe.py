"""Runs inside each replica, loaded by the trial's graph: keeps the journal, and springs traps at boundaries.

A trap is a symbolic link in the working directory, from a boundary's name to a signal's. The first replica
to reach the boundary removes it and sends itself that signal.
"""

import json
import os
import re
import signal
import time
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy import event

JOURNAL = "journal.jsonl"

WRITES = {
    "store": r"INSERT INTO inbox ",
    "queue": r"(INSERT INTO|UPDATE) workflow_status ",
    "claim": r"INSERT INTO places ",
    "checkpoint": r"INSERT INTO checkpoint(s|_writes) ",
    "start": r"INSERT INTO ledgers ",
    "turn": r"INSERT INTO turns ",
    "decision": r"UPDATE requests ",
    "send": r"UPDATE outbox SET sent=",
}
"""`store:after` lies between storing an event and acknowledging it, and `send:before` between the
platform taking a message and our record of that."""
BOUNDARIES = [f"{step}:{side}" for step in ("tool", *WRITES) for side in ("after", "before")]

_WRITE = re.compile("|".join(f"(?P<{step}>{pattern})" for step, pattern in WRITES.items()))
_SCHEMA = re.compile(r"\b(sayso|sayso_jobs|main)\.")


def note(what, **details):
    line = json.dumps({"what": what, "pid": os.getpid(), "at": time.time(), **details})
    with Path(JOURNAL).open("a") as journal:
        journal.write(line + "\n")


def reach(boundary):
    trap = Path(boundary)
    try:
        name = trap.readlink().name
        trap.unlink()
    except FileNotFoundError:
        return
    note("trap", boundary=boundary)
    signal.raise_signal(signal.Signals[name])


def watch_commits():
    @event.listens_for(sa.Engine, "after_cursor_execute")
    def written(connection, _cursor, statement, _parameters, context, _many):
        if write := _WRITE.match(_SCHEMA.sub("", statement[:80])):
            connection.info.setdefault("written", []).append(write.lastgroup)
            if write.lastgroup in ("claim", "turn"):
                for row in context.compiled_parameters:
                    note(write.lastgroup, place=row["address"])

    @event.listens_for(sa.Engine, "commit")
    def committing(connection):
        connection.info["committed"] = connection.info.pop("written", [])
        for step in connection.info["committed"]:
            reach(f"{step}:before")

    @event.listens_for(sa.Pool, "checkin")
    def committed(_connection, record):
        record.info.pop("written", None)
        for step in record.info.pop("committed", []):
            reach(f"{step}:after")
