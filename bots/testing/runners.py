"""The bot under test: in this process, or as a real `sayso run`."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import time
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from http.client import HTTPConnection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...sandbox import Sandbox
from ..environment import VARIABLES
from ..settings import Settings, settings_from_toml
from .loops import loop_of

if TYPE_CHECKING:
    from ..bot import Bot

START_SECONDS = 90
STOP_SECONDS = 45
QUIET_SECONDS = 0.5
NOT_MIRRORED = ("sayso.toml", ".env", ".sayso")


@dataclass(frozen=True)
class Launch:
    graph: Any
    toml: str
    folder: Path
    variables: Mapping[str, str]
    scratch: Path
    command: Sequence[str] = (sys.executable, "-m", "sayso.bots.cli")


def wait_until(holds: Callable[[], object], seconds: float, what: str) -> None:
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {seconds:g} s for {what}.")
        time.sleep(0.01)


class Runner(ABC):
    def __init__(self, sandbox: Sandbox, launch: Launch) -> None:
        self.sandbox = sandbox
        self.launch = launch
        self.port = int(launch.variables.get("PORT", 0))
        self.url = f"http://127.0.0.1:{self.port}"
        self._admitted = [person.account for person in sandbox.telegram.people.values()]

    @property
    @abstractmethod
    def running(self) -> bool: ...

    @abstractmethod
    def _begin(self) -> None: ...

    @abstractmethod
    def _is_up(self) -> bool:
        """Raises if the bot has ended."""

    @abstractmethod
    def _end(self) -> None: ...

    @abstractmethod
    def is_idle(self) -> bool: ...

    def start(self) -> None:
        self._begin()
        wait_until(self._is_up, START_SECONDS, "the bot to start")
        variables = self.launch.variables
        if "SLACK_SIGNING_SECRET" in variables:
            self.sandbox.slack.request_urls.append(f"{self.url}/slack/events")
        if "SLACK_APP_TOKEN" in variables:
            wait_until(lambda: self._is_up() and self.sandbox.slack.connected, START_SECONDS, "Socket Mode")

    def stop(self) -> None:
        """Shut down in good order."""
        if (url := f"{self.url}/slack/events") in self.sandbox.slack.request_urls:
            self.sandbox.slack.request_urls.remove(url)
        self._end()

    def restart(self, graph: Any = None, *, toml: str | None = None) -> None:
        """Stop if need be, and start on the same data. A new graph or toml makes it a deploy."""
        self.stop()
        old = self.launch
        self.launch = replace(
            old, graph=old.graph if graph is None else graph, toml=old.toml if toml is None else toml
        )
        self.start()

    def admit(self, account: str) -> None:
        if account not in self._admitted:
            self._admitted.append(account)

    def cli(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Run an operator's command, such as `cli("requests", "list")`, on this bot's settings and data."""
        command = [*self.launch.command, *arguments]
        return subprocess.run(command, **self._project(), capture_output=True, text=True, check=False)

    @property
    def _has_access(self) -> bool:
        return "access" in tomllib.loads(self.launch.toml)

    def _project(self) -> dict[str, Any]:
        """A folder that mirrors the project, with the test's settings and without its .env."""
        mirror = self.launch.scratch / f"project-{self.port}"
        mirror.mkdir(exist_ok=True)
        for entry in self.launch.folder.iterdir():
            if entry.name not in NOT_MIRRORED and not (mirror / entry.name).is_symlink():
                (mirror / entry.name).symlink_to(entry)
        access = "" if self._has_access else f"\n[access]\ntelegram = {json.dumps(self._admitted)}\n"
        (mirror / "sayso.toml").write_text(self.launch.toml + access, encoding="utf-8")
        # A blank counts as unset, and yet keeps the `env` of langgraph.json from setting it.
        blanks = dict.fromkeys(VARIABLES.values(), " ")
        return {"cwd": mirror, "env": {**os.environ, **blanks, **self.launch.variables}}

    def _is_ready(self) -> bool:
        connection = HTTPConnection("127.0.0.1", self.port, timeout=5)
        try:
            connection.request("GET", "/readyz")
            return connection.getresponse().status == 200
        except OSError:
            return False
        finally:
            connection.close()


class InProcess(Runner):
    bot: Bot
    settings: Settings
    _life: Future[None] | None = None

    @property
    def running(self) -> bool:
        return self._life is not None

    def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Run a function or coroutine function on the bot's own event loop."""
        return loop_of("bot").call(function, *args, **kwargs)

    def is_idle(self) -> bool:
        return self._is_up() and self.call(self.bot.is_idle)

    def _begin(self) -> None:
        from ..bot import Bot  # Slow to import, and a test of a process can do without it.

        launch = self.launch
        values = {
            field: launch.variables[name] for field, name in VARIABLES.items() if name in launch.variables
        }
        settings = settings_from_toml(launch.toml, folder=launch.folder, **values)
        if not self._has_access:
            # The list is shared, so that people who are made later are admitted too.
            access = settings.access.model_copy(update={"telegram": self._admitted})
            settings = settings.model_copy(update={"access": access})
        self.settings = settings
        self.bot = Bot(launch.graph, settings=settings, clock=self.sandbox.clock)
        self._stop, self._entered = asyncio.Event(), False
        self._life = asyncio.run_coroutine_threadsafe(self._live(), loop_of("bot").loop)

    async def _live(self) -> None:
        if self.port:
            await self.bot.serve(self._stop)
            return
        async with self.bot.running():
            self._entered = True
            await self._stop.wait()

    def _is_up(self) -> bool:
        if self._life and self._life.done():
            self._end()
            raise AssertionError("The bot ended by itself.")
        self._entered = self._entered or bool(self.port and self._is_ready())
        return self._entered

    def _end(self) -> None:
        life, self._life = self._life, None
        if life:
            self.call(self._stop.set)
            life.result(STOP_SECONDS)


class Process(Runner):
    process: subprocess.Popen[Any] | None = None

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    @property
    def log(self) -> str:
        return self._log_path.read_text(encoding="utf-8")

    def kill(self) -> None:
        """SIGKILL."""
        if self.process:
            self.process.kill()
        self.stop()

    def admit(self, account: str) -> None:
        known = account in self._admitted
        super().admit(account)
        if self.running and not known and not self._has_access:
            self.restart()

    def is_idle(self) -> bool:
        """A process cannot be asked, so it counts as idle once it has been quiet for a moment."""
        services = (self.sandbox.slack, self.sandbox.telegram, self.sandbox.model)
        before = [service.counts.copy() for service in services]
        time.sleep(QUIET_SECONDS)
        return self._is_up() and before == [service.counts for service in services]

    @property
    def _log_path(self) -> Path:
        return self.launch.scratch / f"bot-{self.port}.log"

    def _begin(self) -> None:
        graph = self.launch.graph
        if not isinstance(graph, str | None):
            raise TypeError(
                'A process takes its graph by name, such as "agent.py:graph", and not as an object.'
            )
        with self._log_path.open("ab") as log:
            command = [*self.launch.command, "run", *([graph] if graph else [])]
            self.process = subprocess.Popen(command, **self._project(), stdout=log, stderr=log)

    def _is_up(self) -> bool:
        if not self.running:
            raise AssertionError(f"`sayso run` has ended:\n{self.log}")
        return self._is_ready()

    def _end(self) -> None:
        if self.process:
            self.process.send_signal(signal.SIGTERM)
            try:
                self.process.wait(STOP_SECONDS)
            finally:
                self.process.kill()
