"""What the `sayso` fixture gives."""

import os
import socket
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self, cast
from unittest.mock import patch

from pydantic import TypeAdapter

from ...approvals.durations import Duration
from ...sandbox import Sandbox
from ...sandbox.model import Model
from ..environment import read_text
from .actors import Messenger
from .isolation import model_variables, platform_variables, without_deployment, without_services
from .loops import Blocking, in_sandbox
from .runners import InProcess, Launch, Process, Runner, wait_until

PATIENCE = 30


@cache
def _listener() -> socket.socket:
    """One port for all tests, since a graph's module keeps the model's address from its first import."""
    return socket.create_server(("127.0.0.1", 0))


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Kit:
    """Use as `with Kit(scratch_folder) as sayso`, one at a time."""

    def __init__(self, scratch: Path) -> None:
        self.sandbox = Sandbox(_listener().dup())
        self.bots: list[Runner] = []
        self.slack = Messenger(self.sandbox.slack, self.bots)
        self.telegram = Messenger(self.sandbox.telegram, self.bots)
        self.model = cast(Model, Blocking(self.sandbox.model))
        self.data_folder = scratch / "data"
        self._scratch = scratch
        self._exits = ExitStack()
        # A busy test machine must not look like a slow bot, and a retry must not take a minute.
        self.slack.ack_seconds = 10
        self.slack.retry_delays = (0, 0.2, 0.5, 1, 2, 4, 8, 16, 32)
        self.telegram.retry_seconds = 0.05

    def __enter__(self) -> Self:
        in_sandbox(self.sandbox.__aenter__)
        self._exits.callback(in_sandbox, self.sandbox.__aexit__)
        variables = without_services(without_deployment(os.environ)) | model_variables(self.sandbox)
        self._exits.enter_context(patch.dict(os.environ, variables, clear=True))
        return self

    def __exit__(self, *exception: object) -> None:
        self.model.release()
        self._exits.close()

    def start(
        self,
        graph: Any = None,
        *,
        toml: str | Path = "",
        database_url: str | None = None,
        slack: Literal["socket", "http"] | None = "socket",
        telegram: Literal["polling", "webhook"] | None = "polling",
        folder: Path | None = None,
        env: Mapping[str, str] | None = None,
        serve: bool = False,
        process: bool = False,
        executable: str | Path | None = None,
    ) -> Any:
        """Start the real bot, and return its `InProcess` or `Process` once it is ready.

        `folder` is the project, by default the working directory. `serve` opens the bot's HTTP port even if
        no platform needs it. With `process`, or another environment's `sayso` as `executable`, it is a real
        `sayso run`, and each further call adds a replica.
        """
        process = process or executable is not None
        port = _free_port() if process or serve or slack == "http" or telegram == "webhook" else 0
        variables = {
            **platform_variables(self.sandbox, slack, telegram, f"http://127.0.0.1:{port}"),
            **({"PORT": str(port), "SAYSO_HOST": "127.0.0.1"} if port else {}),
            **({"DATABASE_URL": database_url} if database_url else {}),
            "SAYSO_DATA_FOLDER": str(self.data_folder),
            "SAYSO_PACE": "false",
            **(env or {}),
        }
        if isinstance(toml, Path):
            toml = read_text(toml.resolve(strict=True))
        launch = Launch(graph, toml, (folder or Path.cwd()).absolute(), variables, self._scratch)
        if executable:
            launch = replace(launch, command=[str(Path(executable).absolute())])
        if not process:
            os.environ.update(env or {})
        bot = (Process if process else InProcess)(self.sandbox, launch)
        self._exits.callback(bot.stop)
        bot.start()
        self.bots.append(bot)
        return bot

    def stop(self) -> None:
        for bot in self.bots:
            bot.stop()

    def restart(self, graph: Any = None, *, toml: str | None = None) -> None:
        """Stop if need be, and start on the same data. A new graph or toml makes it a deploy."""
        for bot in self.bots:
            bot.restart(graph, toml=toml)

    def settle(self, timeout: float = PATIENCE) -> None:
        """Wait until every event has reached the bot and it has nothing more to do."""
        __tracebackhide__ = True
        running = [bot for bot in self.bots if bot.running]

        def settled() -> bool:
            on_the_way = any(platform.pending for platform in self.sandbox.platforms.values())
            return not on_the_way and all(bot.is_idle() for bot in running)

        if running:
            wait_until(settled, timeout, "the bot to have nothing more to do")

    def advance(self, duration: str | timedelta, *, settle: bool = True) -> None:
        """Move the clock on, by `"3d"` say, and let the bot do what has come due."""
        if any(isinstance(bot, Process) for bot in self.bots):
            raise RuntimeError("A real `sayso run` keeps real time. Start the bot without process=True.")
        in_sandbox(
            self.sandbox.clock.advance, TypeAdapter(Duration).validate_python(duration).total_seconds()
        )
        if settle and not self.model.held:
            self.settle()

    def until(
        self, holds: Callable[[], object], what: str = "the condition", timeout: float = PATIENCE
    ) -> None:
        """Wait for anything else, such as a tool having run."""
        __tracebackhide__ = True
        wait_until(holds, timeout, what)
