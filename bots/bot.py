"""`Bot`: what `sayso run` runs."""

import asyncio
import gc
import logging
import signal
import sys
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import uvicorn
from starlette.applications import Starlette

from ..approvals.errors import SetupError
from . import metrics, places
from .pause_report import describe_pauses
from .platforms import adapters_for
from .runtime import Runtime, start_runtime
from .server import create_app, serving
from .settings import Settings, load_settings

if TYPE_CHECKING:
    from slack_bolt.async_app import AsyncApp

log = logging.getLogger(__name__)


class Bot:
    """A graph in Slack and Telegram.

    `graph` is a compiled graph, a builder, a factory, or a name as `sayso run` takes it. Without `settings`,
    they are read from the working directory and the environment. With `bolt_app`, Slack's events come
    through that app, which its owner serves.
    """

    def __init__(
        self,
        graph: Any = None,
        *,
        settings: Settings | None = None,
        clock: Callable[[], float] = time.time,
        bolt_app: AsyncApp | None = None,
    ) -> None:
        self.settings = settings or (load_settings(slack_bot_token=None) if bolt_app else load_settings())
        self._graph, self._clock = graph, clock
        self._adapters = adapters_for(self.settings, bolt_app)
        self._runtime: Runtime | None = None

    @cached_property
    def app(self) -> Starlette:
        """An ASGI app. Served alone it starts the bot; when it is mounted, wrap the host in `running()`."""
        return create_app(self, [route for adapter in self._adapters.values() for route in adapter.routes()])

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Bot]:
        """Take events until the block ends. Turns that are running then get time to finish."""
        if not self._adapters:
            raise SetupError("No platform is set up. Set SLACK_BOT_TOKEN or TELEGRAM_BOT_TOKEN.")
        async with start_runtime(self.settings, self._graph, self._adapters, self._clock) as runtime:
            self._runtime = runtime
            log.info("Serving %s", " and ".join(self._adapters), extra={"action": "start"})
            try:
                yield self
            finally:
                self._runtime = None

    async def serve(self, stop: asyncio.Event | None = None) -> None:
        """Run, with HTTP on `settings.port` if that is set, until `stop` is set."""
        async with self._serving():
            await (stop or asyncio.Event()).wait()

    def run(self) -> None:
        """Serve until SIGINT or SIGTERM. For a process that does nothing else."""

        async def main() -> None:
            stop = asyncio.Event()
            async with self._serving():
                for number in (signal.SIGINT, signal.SIGTERM):
                    with suppress(NotImplementedError):  # Windows
                        asyncio.get_running_loop().add_signal_handler(number, stop.set)
                _tune_interpreter()
                await stop.wait()

        with asyncio.Runner(
            loop_factory=uvicorn.Config(self.app, log_config=None).get_loop_factory()
        ) as runner:
            runner.run(main())

    async def is_ready(self) -> bool:
        return self._runtime is not None and self._runtime.pulse.is_alive()

    async def is_idle(self) -> bool:
        """Whether nothing is due, running or unsent."""
        return await self._running.is_idle()

    async def metrics(self) -> bytes:
        return await metrics.exposition(self._running.services)

    async def graph_position(self, address: str) -> dict[str, Any]:
        """The graph of the conversation at this address, as Mermaid, with its next nodes and its pauses."""
        services = self._running.services
        conversation = (await services.db.run(places.look_up, address)).conversation(self.settings)
        agent = services.agents[conversation.agent]
        pauses = [
            {"name": pause.name, "fields": pause.fields} for pause in describe_pauses(self.settings, agent)
        ]
        return await agent.position(conversation.id) | {"pauses": pauses}

    @property
    def _running(self) -> Runtime:
        if self._runtime is None:
            raise RuntimeError("The bot is not running. Use `async with bot.running():`.")
        return self._runtime

    @asynccontextmanager
    async def _serving(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            if self.settings.port is not None:
                await stack.enter_async_context(serving(self.app, self.settings.host, self.settings.port))
            await stack.enter_async_context(self.running())
            yield


def _tune_interpreter() -> None:
    gc.freeze()  # What is loaded by now lives as long as the process, so the collector can skip it.
    gc.set_threshold(10_000, 20, 20)  # Rarer collections would be long enough to delay acknowledgements.
    sys.setswitchinterval(0.001)  # On a busy bot, each database statement waits this long for the CPU.
