"""Starts bots as real processes, each with a sandbox and a database to itself."""

import asyncio
import os
import secrets
import socket
import sys
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
import psycopg
import sqlalchemy as sa

from sayso.bots.testing.isolation import (
    model_variables,
    platform_variables,
    without_deployment,
    without_services,
)
from sayso.sandbox import ModelRequest, Person, Sandbox, call
from sayso.sandbox.model import Scripted

HERE = Path(__file__).parent
SAYSO = (str(Path(sys.executable).with_name("sayso")),)
CLERK = f"{HERE}/agents/clerk.py:graph"
ANSWER = "Thank you, that is all in order."
PATIENCE = 120


def clerk_model(request: ModelRequest) -> Scripted:
    if request.after_tool:
        return request.last
    return call("refund", order="A1", amount=900) if "Refund" in request.last else ANSWER


@dataclass
class Running:
    name: str
    command: Sequence[str]
    sandbox: Sandbox
    folder: Path
    variables: dict[str, str]
    process: asyncio.subprocess.Process = field(init=False)
    start_seconds: float = 0
    _numbers: Iterator[int] = field(default_factory=count)

    def new_person(self) -> Person:
        person = self.sandbox.slack.person(f"person{next(self._numbers)}")
        person.patience = PATIENCE
        return person

    def cpu_seconds(self) -> float:
        # Linux's CPU clock of another process, which is far finer than the ticks in /proc.
        return time.clock_gettime(~self.process.pid << 3 | 2)

    def memory_bytes(self) -> int:
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")

    def database(self) -> sa.Engine:
        if url := self.variables.get("DATABASE_URL"):
            return sa.create_engine(
                sa.make_url(url).set(drivername="postgresql+psycopg"),
                connect_args={"options": "-c search_path=sayso,public"},
                isolation_level="AUTOCOMMIT",
                poolclass=sa.NullPool,
            )
        return sa.create_engine(f"sqlite:///{self.folder}/.sayso/sayso.db", poolclass=sa.NullPool)

    async def spawn(self, *command: str) -> asyncio.subprocess.Process:
        with (self.folder / "output").open("ab") as output:
            return await asyncio.create_subprocess_exec(
                *command, cwd=self.folder, env=self.variables, stdout=output, stderr=output
            )

    async def start(self) -> None:
        began = time.perf_counter()
        self.process = await self.spawn(*self.command)
        async with asyncio.timeout(PATIENCE):
            while not await self._is_ready():
                if self.process.returncode is not None:
                    raise RuntimeError(f"{self.name} has ended.")
                await asyncio.sleep(0.02)
        self.start_seconds = time.perf_counter() - began

    async def stop(self) -> None:
        self.process.terminate()
        await self.process.wait()

    async def kill(self) -> None:
        with suppress(ProcessLookupError):
            self.process.kill()
        await self.process.wait()

    async def _is_ready(self) -> bool:
        """A baseline has no such page, and is ready once it says so."""
        with suppress(aiohttp.ClientError):
            async with self.sandbox.slack.http.get(
                f"http://127.0.0.1:{self.variables['PORT']}/readyz"
            ) as page:
                return page.status != 503
        return False


@dataclass
class Lab:
    """Whatever it starts is stopped when `exits` closes."""

    postgres_url: str
    agno_python: Path
    exits: AsyncExitStack

    async def sayso(self, graph: str = CLERK, *, toml: str = "", postgres: bool = True) -> Running:
        return await self._start("Sayso", (*SAYSO, "run", graph), toml, postgres)

    async def replica_of(self, bot: Running) -> Running:
        """A second process, which gets its share of the events."""
        variables = bot.variables | {"PORT": _free_port()}
        return await self._serve(replace(bot, variables=variables))

    async def agno(self) -> Running:
        return await self._start("Agno", (str(self.agno_python), f"{HERE}/baselines/on_agno.py"))

    async def langgraph(self, graph: str = CLERK, saver: str = "postgres") -> Running:
        command = (sys.executable, f"{HERE}/baselines/on_langgraph.py", graph, saver)
        return await self._start("LangGraph", command)

    async def _start(
        self, name: str, command: Sequence[str], toml: str = "", postgres: bool = True
    ) -> Running:
        sandbox = await self.exits.enter_async_context(Sandbox())
        sandbox.model.respond = clerk_model
        sandbox.slack.ack_seconds = PATIENCE
        for service in (sandbox.slack, sandbox.telegram, sandbox.model):
            service.keep_calls = False
        variables = {
            **without_services(without_deployment(os.environ)),
            **model_variables(sandbox),
            **platform_variables(sandbox, "http", "polling"),
            **({"DATABASE_URL": self.exits.enter_context(self._new_database())} if postgres else {}),
            "PORT": _free_port(),
            "SAYSO_HOST": "127.0.0.1",
            "SAYSO_PACE": "false",
            "AGNO_TELEMETRY": "false",
        }
        folder = Path(self.exits.enter_context(TemporaryDirectory(prefix="sayso-benchmark-")))
        (folder / "sayso.toml").write_text(toml)
        return await self._serve(Running(name, command, sandbox, folder, variables))

    async def _serve(self, bot: Running) -> Running:
        await self.exits.enter_async_context(_alive(bot))
        bot.sandbox.slack.request_urls.append(f"http://127.0.0.1:{bot.variables['PORT']}/slack/events")
        return bot

    @contextmanager
    def _new_database(self) -> Iterator[str]:
        name = f"benchmark_{secrets.token_hex(4)}"
        with psycopg.connect(self.postgres_url, autocommit=True) as server:
            server.execute(f"CREATE DATABASE {name}".encode())
            try:
                yield sa.make_url(self.postgres_url).set(database=name).render_as_string(hide_password=False)
            finally:
                server.execute(f"DROP DATABASE {name} WITH (FORCE)".encode())


def _free_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])


@asynccontextmanager
async def _alive(bot: Running) -> AsyncIterator[Running]:
    try:
        await bot.start()
        yield bot
    except Exception as fault:
        fault.add_note(f"{bot.name} last wrote:\n{(bot.folder / 'output').read_text()[-800:]}")
        raise
    finally:
        await bot.kill()
