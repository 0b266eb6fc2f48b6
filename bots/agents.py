"""Loads the bot's agents, and checks the rules against them."""

import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..approvals.errors import SetupError
from ..approvals.language import in_language
from .hosting.agent import Agent, load_agent
from .hosting.breakpoints import PayloadLimits
from .hosting.loading import default_graph
from .rule_validation import check_rules
from .services import Services
from .settings import Settings
from .storage.checkpoints import Saver
from .storage.database import Database
from .work import MAIN_AGENT


@asynccontextmanager
async def load_agents(services: Services, graph: Any = None) -> AsyncIterator[dict[str, Agent]]:
    settings = services.settings
    if MAIN_AGENT in settings.agents:
        raise SetupError(
            f"[agents.{MAIN_AGENT}] takes the name of the default agent. Configure that under [agent]."
        )
    if graph is None:
        graph = settings.graph or settings.agent.graph or default_graph(settings.folder, "assistant")
    wanted = {MAIN_AGENT: (settings.agent, graph)} | {
        name: (own, own.graph or name) for name, own in settings.agents.items()
    }
    saver = Saver(services.db, clock=services.clock)
    async with AsyncExitStack() as stack:
        agents: dict[str, Agent] = {}
        for name, (own, source) in wanted.items():
            with in_language(settings.language):  # For what a graph writes to approvers.
                agents[name] = await load_agent(name, own, source, settings.folder, services.db, saver)
            agents[name].streaming = settings.streaming
            agents[name].payload_limits = PayloadLimits(
                settings.limits.payload_bytes, settings.limits.payload_depth
            )
            stack.push_async_callback(agents[name].close)
        check_rules(settings, agents.values())
        yield agents


async def inspect_agents(settings: Settings, graph: str | None) -> dict[str, Agent]:
    """Load the agents on a temporary database. They are returned closed, so they cannot run."""
    with TemporaryDirectory() as directory, closing(Database(None, Path(directory))) as db:
        async with load_agents(Services(settings, db, time.time), graph) as agents:
            return agents
