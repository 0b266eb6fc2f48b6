"""Real `sayso run` processes in one folder, on the sandbox."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import aiohttp

from sayso.bots.testing.isolation import (
    model_variables,
    platform_variables,
    without_deployment,
    without_services,
)
from tests.trials.crash.probe import JOURNAL

ROOT = Path(__file__).parents[3]
GRAPH = "tests.trials.crash.agent:graph"
PATIENCE = 90


async def until(look, what, seconds=PATIENCE):
    try:
        async with asyncio.timeout(seconds):
            while not (found := look()):  # noqa: ASYNC110 (other processes give no signal)
                await asyncio.sleep(0.1)
            return found
    except TimeoutError:
        raise TimeoutError(f"Waited {seconds} s for {what}.") from None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Replica:
    def __init__(self, fleet):
        self._fleet = fleet
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.events_url = f"{self.url}/slack/events"
        self.log = fleet.folder / f"replica-{len(fleet.replicas)}.log"
        self.process = None
        self._served = False

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    @property
    def serving(self):
        return self._served and self.running

    async def start(self):
        """Returns once it is ready, or has ended."""
        self._served = False
        self._launch()
        async with asyncio.timeout(PATIENCE), aiohttp.ClientSession() as http:
            while self.running and not await self._is_ready(http):  # noqa: ASYNC110
                await asyncio.sleep(0.1)
        self._served = True

    def send(self, number):
        self._served = number == signal.SIGCONT
        self.process.send_signal(number)

    async def ended(self):
        await until(lambda: not self.running, "a replica to end")
        return self.process.returncode

    def _launch(self):
        command = [sys.executable, "-m", "sayso.bots.cli", "run", self._fleet.graph]
        variables = self._fleet.variables(self.url) | {"PORT": str(self.port)}
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                command, cwd=self._fleet.folder, env=variables, stdout=log, stderr=log
            )

    async def _is_ready(self, http):
        try:
            async with http.get(f"{self.url}/readyz") as response:
                return response.ok
        except aiohttp.ClientError:
            return False


class Fleet:
    """Use as `with Fleet(...) as fleet`. `transports` are Slack's and Telegram's."""

    def __init__(self, sandbox, folder, toml, database_url, transports, graph=GRAPH):
        self.sandbox, self.folder, self.database_url = sandbox, folder, database_url
        self.graph, self._transports = graph, transports
        self.replicas = []
        self._notes, self._read, self._sprung = [], 0, 0
        (folder / "sayso.toml").write_text(toml)
        (folder / JOURNAL).touch()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for replica in self.replicas:
            if replica.process:
                replica.process.kill()
                replica.process.wait()

    def add(self):
        self.replicas.append(replica := Replica(self))
        if "http" in self._transports:
            self.sandbox.slack.request_urls.append(replica.events_url)
        return replica

    def variables(self, url):
        return {
            **without_services(without_deployment(os.environ)),
            **model_variables(self.sandbox),
            **platform_variables(self.sandbox, *self._transports, url),
            **({"DATABASE_URL": self.database_url} if self.database_url else {}),
            "SAYSO_HOST": "127.0.0.1",
            "SAYSO_PACE": "false",
            "PYTHONDONTWRITEBYTECODE": "",  # Without cached bytecode, each start takes far longer.
            "PYTHONPATH": os.pathsep.join(filter(None, (os.environ.get("PYTHONPATH"), str(ROOT)))),
        }

    @property
    def serving(self):
        return [replica for replica in self.replicas if replica.serving]

    def notes(self, *kinds):
        """What the replicas wrote to the journal, oldest first."""
        with (self.folder / JOURNAL).open("rb") as journal:
            journal.seek(self._read)
            lines, newline, _unfinished = journal.read().rpartition(b"\n")
        self._read += len(lines + newline)
        self._notes += map(json.loads, lines.splitlines())
        return [note for note in self._notes if note["what"] in kinds]

    def with_pid(self, pid):
        return next(replica for replica in self.replicas if replica.process.pid == pid)

    def set_trap(self, boundary, number):
        self._sprung = len(self.notes("trap"))
        (self.folder / boundary).symlink_to(number.name)

    async def caught(self, boundary, seconds=PATIENCE):
        """The note of the replica that ran into the trap. If none does, the trap is taken away."""
        trap = self.folder / boundary
        try:
            await until(lambda: not trap.is_symlink(), f"a replica to reach {boundary}", seconds)
        except TimeoutError:
            trap.unlink(missing_ok=True)
            raise
        return (await until(lambda: self.notes("trap")[self._sprung :], "the trap's note"))[0]
