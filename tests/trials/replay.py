"""Replays recorded conversations against the installed wheel: `make trial-replay RECORDINGS=FILE.jsonl`.

Each recording is played on Slack and on Telegram, all at once, to a real `sayso run` whose model gives
the recorded replies. Changes to a booking need approval. On each database there are two runs: in one every
call is approved; in the other some are rejected or edited, and the bot is killed while cards are open.
"""

import argparse
import asyncio
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path

from sayso.bots.testing import Kit
from sayso.bots.testing.loops import in_sandbox
from tests.postgres import find_programs, throwaway_postgres
from tests.test_wheel import PACKAGES, ROOT
from tests.trials.replay_customer import Customer
from tests.trials.replay_recordings import agent_setup, read_recordings

KILLS = 3


def install_wheel(folder):
    """Gives the `sayso` of a new environment."""
    source, environment = folder / "source", folder / "environment"
    for package in PACKAGES:
        shutil.copytree(ROOT / package, source / package, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    _run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, source)
    (wheel,) = folder.glob("*.whl")
    if shutil.which("uv"):
        _run("uv", "venv", "--quiet", "--python", sys.executable, environment)
        _run("uv", "pip", "install", "--quiet", "--compile-bytecode", "--python", environment, wheel)
    else:
        _run(sys.executable, "-m", "venv", environment)
        _run(environment / "bin/pip", "install", wheel)
    return environment / "bin/sayso"


def _run(*command):
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


class Killer:
    """Holds each customer at an open card, and kills the bot once nobody else is still talking."""

    def __init__(self, sayso, talking, kills):
        self.sayso, self.talking, self.kills = sayso, talking, kills
        self.counts = Counter()
        self._waiting = []

    async def hold(self):
        if self.counts["kills"] < self.kills:
            self._waiting.append(restarted := asyncio.Event())
            await self.leave()
            await restarted.wait()

    async def leave(self):
        self.talking -= 1
        if self.talking or not self._waiting:
            return
        await asyncio.to_thread(self._kill_and_restart)
        waiting, self._waiting = self._waiting, []
        self.counts.update({"kills": 1, "cards open at a kill": len(waiting)})
        self.talking = len(waiting)
        for restarted in waiting:
            restarted.set()

    def _kill_and_restart(self):
        self.sayso.settle()
        self.sayso.bots[0].kill()
        self.sayso.restart()


async def talk_at_once(customers, killer):
    async def talk(customer):
        try:
            await customer.talk(killer.hold)
        finally:
            await killer.leave()

    results = await asyncio.gather(*map(talk, customers), return_exceptions=True)
    if failures := [result for result in results if result]:
        raise ExceptionGroup(f"{len(failures)} of {len(customers)} conversations failed", failures)


def replay(recordings, executable, folder, database_url, *, rough):
    project, ledger = folder / "project", folder / "ledger.jsonl"
    project.mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("replay_agent.py"), project / "agent.py")
    (project / "setup.json").write_text(json.dumps(agent_setup(recordings)), encoding="utf-8")
    with Kit(folder) as sayso:
        customers = {}
        for platform in (sayso.slack, sayso.telegram):
            platform.keep_calls = False
            for number, steps in enumerate(recordings):
                name = f"{platform.name}-{number}"
                chance = random.Random(name) if rough else None
                customers[name] = Customer(platform(name).target, name, steps, chance)

        def respond(request):
            return customers[re.search(r"\[(\w+-\d+)]", request.messages[0]["content"])[1]].answer(request)

        sayso.model.keep_calls, sayso.model.respond = False, respond
        bot = sayso.start(
            "agent.py:graph",
            executable=executable,
            folder=project,
            database_url=database_url,
            env={"LEDGER": str(ledger)},
            **({"slack": "http", "telegram": "webhook"} if database_url else {}),
        )
        killer = Killer(sayso, len(customers), KILLS if rough else 0)
        try:
            in_sandbox(talk_at_once, list(customers.values()), killer)
            sayso.settle()
        finally:
            print(*re.findall(r".*\b(?:warning|error)\b.*\n", bot.log, re.IGNORECASE)[:20], sep="", end="")
        assert not sayso.slack.leaks and not sayso.telegram.leaks

    ran = defaultdict(list)
    for name, *call in map(json.loads, ledger.read_text(encoding="utf-8").splitlines()):
        ran[name].append(call)
    counts = Counter({"conversations": len(customers), "tool calls run": sum(map(len, ran.values()))})
    for name, customer in customers.items():
        customer.check(ran[name])
        counts += customer.counts
    return counts + killer.counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("--sayso", type=Path, help="an installed `sayso` to use, instead of a new one")
    arguments = parser.parse_args()
    recordings = read_recordings(arguments.recordings)
    programs = find_programs() or sys.exit("The replay needs Postgres to be installed.")
    os.environ.pop("PYTHONPATH", None)
    with tempfile.TemporaryDirectory(prefix="sayso-replay-") as scratch:
        executable = arguments.sayso or install_wheel(Path(scratch))
        for database in ("SQLite", "Postgres"):
            for rough in (False, True):
                name = f"{database}, {'with rejections, edits and kills' if rough else 'all approved'}"
                with ExitStack() as stack:
                    server = database == "Postgres" and stack.enter_context(throwaway_postgres(programs))
                    began, folder = time.monotonic(), Path(tempfile.mkdtemp(dir=scratch))
                    counts = replay(recordings, executable, folder, server and server.url, rough=rough)
                print(f"{name}: passed in {time.monotonic() - began:.0f} s")
                print(*(f"{count:>8} {what}" for what, count in counts.items()), sep="\n", flush=True)


if __name__ == "__main__":
    main()
