"""`sayso dev`: the real bot on simulated platforms, with a page to try it on."""

import asyncio
import signal
import socket
import webbrowser
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from watchfiles import Change, PythonFilter, awatch

from ...approvals.errors import SetupError
from ...sandbox import Sandbox
from ...sandbox.page import Page
from . import stand_in
from .supervisor import Supervisor

__all__ = ["run_dev"]

DEFAULT_PORT = 8000
SETTINGS_FILES = ("sayso.toml", "langgraph.json", ".env")
WORD_SECONDS = 0.03


def run_dev(graph: str | None, folder: Path, port: int | None, open_browser: bool) -> None:
    """Runs until it is interrupted. The simulated chats last that long, so the bot's data does too."""
    with (
        _listen(port) as listener,
        TemporaryDirectory(prefix="sayso-dev-") as data,
        suppress(KeyboardInterrupt, asyncio.CancelledError),
    ):
        asyncio.run(_serve(graph, folder.absolute(), Path(data), listener, open_browser))


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", DEFAULT_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        raise SetupError(
            f"Port {port} cannot be used ({error.strerror}). Choose another with --port."
        ) from None


async def _serve(
    graph: str | None, folder: Path, data: Path, listener: socket.socket, open_browser: bool
) -> None:
    sandbox = Sandbox(listener)
    sandbox.model.respond, sandbox.model.word_seconds = stand_in.respond, WORD_SECONDS
    for service in (sandbox.slack, sandbox.telegram, sandbox.model):
        service.keep_calls = False
    # Long enough to outlast a restart, and nobody wants to wait a minute for a retry.
    sandbox.slack.ack_seconds, sandbox.slack.retry_delays = 10, (0,) * 360
    bot = Supervisor(sandbox, graph, folder, data)
    bot.on_change = Page(sandbox, bot).refresh
    if task := asyncio.current_task():
        for ending in (signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(ending, task.cancel)
    async with sandbox:
        try:
            await bot.restart()
            if bot.problem:
                raise SetupError(bot.problem)
            print(f"The sandbox is at {sandbox.url} (Ctrl+C stops it)", flush=True)
            if open_browser:
                sandbox.slack.spawn(_open(sandbox.url))
            await _restart_on_change(folder, bot)
        finally:
            await bot.kill()


async def _restart_on_change(folder: Path, bot: Supervisor) -> None:
    try:
        # The watching thread outlives a cancellation until its timeout, which would delay the exit.
        watching = awatch(folder, watch_filter=_is_source, ignore_permission_denied=True, rust_timeout=300)
        async for _changes in watching:
            print("Something changed, so the bot restarts.", flush=True)
            await bot.restart()
    except OSError as error:
        print(f"This folder cannot be watched ({error}). After a change, press Restart.", flush=True)
        await asyncio.Event().wait()


async def _open(url: str) -> None:
    await asyncio.to_thread(webbrowser.open, url)


_is_python = PythonFilter()


def _is_source(change: Change, path: str) -> bool:
    return Path(path).name in SETTINGS_FILES or (_is_python(change, path) and "site-packages" not in path)
