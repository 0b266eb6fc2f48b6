"""Starts, kills and restarts the bot's process for the page."""

import asyncio
import json
import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from ...approvals.errors import SetupError
from ...approvals.question import Json
from ...sandbox import Person, Sandbox
from ...sandbox.page import Starter
from . import child
from .cast import assemble
from .project import Project, read_project

State = Literal["starting", "running", "killed", "failed"]

STOP_SECONDS = 3


class Supervisor:
    def __init__(self, sandbox: Sandbox, graph: str | None, folder: Path, data: Path) -> None:
        self.starters: list[Starter] = []
        self.roles: dict[Person, str] = {}
        self.problem = ""
        self.on_change: Callable[[], None] = lambda: None
        self._sandbox, self._graph, self._folder, self._data = sandbox, graph, folder, data
        self._state: State = "starting"
        self._project: Project | None = None
        self._process: asyncio.subprocess.Process | None = None
        self._channel: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._restarting = asyncio.Lock()
        self._talking = asyncio.Lock()

    def describe(self) -> Json:
        if self._state == "running" and self._process and self._process.returncode is not None:
            self._become("failed", "The bot's process has ended. The terminal shows why.")
        project = {"graph": self._project.graph, "model": self._project.model} if self._project else {}
        return {"state": self._state, "problem": self.problem, **project}

    async def position(self, address: str) -> Json | None:
        return await self._ask({"address": address}) if self._state == "running" else None

    async def clock_moved(self) -> None:
        await self._ask({})

    async def kill(self) -> None:
        self._become("killed")
        await self._end(gently=False)

    async def restart(self) -> None:
        async with self._restarting:
            self._become("starting")
            await self._end(gently=True)
            try:
                answer = await self._launch(read_project(self._graph, self._folder, self._sandbox))
            except SetupError as error:
                answer = {"problem": str(error)}
            if self._state == "killed":
                await self._end(gently=False)
            elif answer is None:
                self._become("failed", "The bot failed to start. The terminal shows why.")
            else:
                self._become("failed" if answer else "running", answer.get("problem", ""))

    async def _launch(self, project: Project) -> Json | None:
        self._project = project
        cast = assemble(self._sandbox, project)
        self.starters, self.roles = cast.starters, cast.roles
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = await asyncio.create_subprocess_exec(
                *(
                    sys.executable,
                    "-P",
                    "-c",
                    f"from {child.__name__} import main; main()",
                    str(theirs.fileno()),
                ),
                cwd=self._folder,
                env={**project.variables, "SAYSO_DATA_FOLDER": str(self._data)},
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # So that Ctrl+C reaches only the supervisor.
            )
        async with self._talking:
            self._channel = await asyncio.open_connection(sock=ours, limit=child.LINE_BYTES)
        return await self._ask(
            {"graph": project.graph, "toml": project.toml, "overrides": {"access": cast.access}}
        )

    async def _ask(self, question: Json) -> Json | None:
        """None if the process is gone. Shielded, since an unread answer would be taken for the next one's."""

        async def ask() -> Json | None:
            async with self._talking:
                if not self._channel:
                    return None
                reader, writer = self._channel
                with suppress(ConnectionError):
                    writer.write(
                        json.dumps({**question, "offset": self._sandbox.clock.offset}).encode() + b"\n"
                    )
                    return json.loads(await reader.readline() or "null")
                return None

        return await asyncio.shield(ask())

    async def _end(self, *, gently: bool) -> None:
        process, channel, self._channel = self._process, self._channel, None
        if not process:
            return
        if not gently:
            self._kill_group(process)
        if channel:
            channel[1].close()
        with suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), STOP_SECONDS)
        self._kill_group(process)
        await process.wait()

    @staticmethod
    def _kill_group(process: asyncio.subprocess.Process) -> None:
        """With any MCP servers that it started."""
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    def _become(self, state: State, problem: str = "") -> None:
        self._state, self.problem = state, problem
        self.on_change()
