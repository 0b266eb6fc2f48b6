"""What is done to the replicas, the database and the network while people talk."""

import asyncio
import random
import signal
import time
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import cycle, pairwise

import psycopg

from tests.trials.crash.fleet import until
from tests.trials.crash.probe import BOUNDARIES

TRAP_SECONDS = 15
LEAD = 3
FREEZE_SECONDS = 9
FAULT_RATE = 0.02
HANG_SECONDS = 6
"""Longer than the model's time-out."""

KILLS = [*BOUNDARIES, "tool:after", "tool:before", *["random"] * 6]
MISHAPS = ("restart Postgres", "freeze", "drop connections", "freeze at a boundary", "SIGTERM")

SPOILED = {
    "slack": (
        *("chat.postMessage", "chat.update", "chat.delete", "views.open", "users.info"),
        *("chat.startStream", "chat.appendStream", "chat.stopStream"),
        *("conversations.history", "conversations.replies"),
    ),
    "telegram": (
        *("getUpdates", "sendMessage", "editMessageText", "deleteMessage"),
        *("sendMessageDraft", "answerCallbackQuery"),
    ),
}


def spoil(sandbox, seed):
    """429s, 500s, hangs and lost answers; events twice and out of order."""
    for name, platform in sandbox.platforms.items():
        platform.fail_randomly(FAULT_RATE, seed=seed, methods=SPOILED[name])
        platform.disturb(duplicates=0.1, delay=0.2, seed=seed)
    sandbox.model.fail_randomly(FAULT_RATE, seed=seed)
    for service in (sandbox.slack, sandbox.telegram, sandbox.model):
        service.hang_seconds = HANG_SECONDS


def heal(sandbox):
    for service in (sandbox.slack, sandbox.telegram, sandbox.model):
        service.heal()


class Chaos:
    def __init__(self, fleet, postgres, seed):
        self._fleet, self._postgres, self._chance = fleet, postgres, random.Random(seed)
        self.kills, self.mishaps = Counter(), Counter()
        self._deaths, self._outages = [], []
        self._relented = False

    async def keep_up(self, replica):
        """As a service manager would."""
        while True:
            await replica.start()
            while replica.running:  # noqa: ASYNC110
                await asyncio.sleep(0.05)
            if replica.process.returncode > 0:
                self.mishaps["exits with an error"] += 1

    def relent(self):
        self._relented = True

    async def run(self, kills, mishap_every, progress):
        """`progress` is the share of the talking that is done. Kills keep in step with it."""
        moments, mishaps = cycle(KILLS), cycle(MISHAPS if self._postgres else ["SIGTERM"])
        while self.kills.total() < kills and not self._relented:
            await until(lambda: self.kills.total() <= kills * progress() + LEAD, "people to catch up", None)
            await self._until_calm()
            if await self._kill(next(moments)) and self.kills.total() % mishap_every == 0:
                await self._until_calm()
                await self._cause(next(mishaps))

    def takeovers(self):
        """Seconds from a kill in mid-turn until another replica has the conversation, with Postgres up."""
        histories = defaultdict(list)
        for note in self._fleet.notes("work", "claim", "turn"):
            histories[note["place"]].append(note)
        deaths = dict(self._deaths)
        spans = [
            (deaths[last["pid"]], following["at"])
            for notes in histories.values()
            for last, following in pairwise(notes)
            if last["what"] == "work" and following["pid"] != last["pid"]
            if last["at"] <= deaths.get(last["pid"], 0) < following["at"]
        ]
        return sorted(
            end - start
            for start, end in spans
            if not any(down < end and start < up for down, up in self._outages)
        )

    async def _until_calm(self):
        """Until the victim will not be the last one standing."""
        while True:
            await asyncio.sleep(self._chance.uniform(0.3, 1.5))
            if len(self._fleet.serving) >= min(2, len(self._fleet.replicas)):
                return

    async def _strike(self, moment, number):
        """Returns the victim's pid and the time, or None if nobody came by."""
        if moment == "random":
            victim = self._chance.choice(self._fleet.serving)
            victim.send(number)
            return victim.process.pid, time.time()
        self._fleet.set_trap(moment, number)
        with suppress(TimeoutError):
            note = await self._fleet.caught(moment, TRAP_SECONDS)
            return note["pid"], note["at"]

    async def _kill(self, moment):
        if death := await self._strike(moment, signal.SIGKILL):
            self._deaths.append(death)
            self.kills[moment] += 1
        return death

    async def _cause(self, mishap):
        match mishap:
            case "restart Postgres":
                down = time.time()
                await asyncio.to_thread(self._postgres.stop)
                await asyncio.sleep(self._chance.choice((0, 2, 7)))
                await asyncio.to_thread(self._postgres.start)
                self._outages.append((down, time.time()))
            case "drop connections":
                await asyncio.to_thread(drop_connections, self._postgres.url)
                await self._fleet.sandbox.slack.drop_sockets()
            case "SIGTERM":
                self._chance.choice(self._fleet.serving).send(signal.SIGTERM)
            case _:
                moment = "random" if mishap == "freeze" else self._chance.choice(BOUNDARIES[::-2])
                if not (frozen := await self._strike(moment, signal.SIGSTOP)):
                    return
                await asyncio.sleep(FREEZE_SECONDS)
                self._fleet.with_pid(frozen[0]).send(signal.SIGCONT)
        self.mishaps[mishap] += 1


def drop_connections(url):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
            " WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
