"""A graph that the bot hosts."""

import copy
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import cached_property
from pathlib import Path
from typing import cast

import sqlalchemy as sa
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore

from ...approvals import background
from ...approvals.background import actions_of
from ...approvals.identity import speaking_as
from ...approvals.language import in_language
from ...approvals.question import Json
from ...approvals.rules import covers
from ..storage.checkpoints import Saver, checkpoint_of
from ..storage.database import Database
from ..storage.memory import Memory
from ..work import MAIN_AGENT
from .analysis.graph_code import PauseReader
from .analysis.pause_sites import PauseSite, find_pause_sites
from .attempt import Attempt
from .breakpoints import PayloadLimits
from .contract import Outcome, Turn
from .history import return_to
from .ledger import Ledger, write_ledger
from .loading import load_graph
from .loop_patches import allow_subgraphs_without_checkpointer, keep_handler_results
from .mapping import Mapping, check_keys, state_keys
from .plain import plain
from .replay.model_calls import wrap_chat_models
from .replay.monitor import watch_functions
from .running import TURN
from .scene import Scene
from .settings import AgentSettings
from .shape import Shape, find_own_functions
from .steps import Steps, next_nodes
from .tool_calls import separate_calls


async def load_agent(
    name: str, settings: AgentSettings, graph: object, folder: Path, db: Database, saver: Saver | None = None
) -> Agent:
    """`graph` is a GRAPH string, an object, or None for `settings.graph`."""
    async with AsyncExitStack() as stack:
        with actions_of(name):
            compiled = await load_graph(graph, settings, folder, db.engine, stack)
        agent = Agent(name, settings, compiled, folder, db, saver or Saver(db))
        agent.resources = stack.pop_all()
        return agent


class Agent:
    def __init__(
        self, name: str, settings: AgentSettings, graph: Pregel, folder: Path, db: Database, saver: Saver
    ) -> None:
        self.name = name
        self.settings = settings
        self.streaming = True
        self.payload_limits = PayloadLimits()
        self.store: BaseStore = Memory(db) if graph.store is None else graph.store
        self.resources = AsyncExitStack()
        # Compiling the builder again would lose breakpoints and configuration.
        self._graph = graph = copy.copy(graph)
        graph.checkpointer, graph.store = None, self.store
        self._db = db
        self._shape = shape = Shape(graph, settings)
        self._mapping = Mapping(graph, settings, folder)
        self._saver = cast(Saver, saver.with_allowlist(shape.allowlist()))
        check_keys("editable", settings.editable, [key for each in shape.graphs for key in state_keys(each)])
        names = [*(node for each in shape.graphs for node in each.nodes), *shape.functions]
        check_keys("stream_nodes", settings.stream_nodes, names)
        for node in shape.tool_nodes:
            separate_calls(node)
        heading = "agent" if name == MAIN_AGENT else f"agents.{name}"
        check_keys(f"[{heading}.interrupts]", list(settings.interrupts), [*names, *shape.tools])
        self._pause_reader = PauseReader(shape, settings, heading)
        self.pause_sites: list[PauseSite] = find_pause_sites(shape, self._pause_reader)
        for error in filter(None, (site.error for site in self.pause_sites)):
            raise error
        pausing = [function for function in shape.own_functions if id(function) in shape.pausing_ids]
        watch_functions(pausing, can_pause=True)
        watch_functions([*find_own_functions(pausing), background.call_with_key], can_pause=False)
        wrap_chat_models()
        keep_handler_results()
        allow_subgraphs_without_checkpointer()

    async def close(self) -> None:
        await self.resources.aclose()

    async def run(self, turn: Turn) -> Outcome:
        """Raises only `Replaced`, `StaleState`, cancellation and the errors of the bot's own database."""
        saver = self._saver.for_turn(turn.thread, turn.fence, turn.head, self._shape.deferrable)
        scene = Scene(
            turn,
            self._shape,
            self._mapping,
            self._pause_reader,
            self.settings,
            self._db,
            saver,
            Ledger(),
            self.streaming,
            self.payload_limits,
        )
        with speaking_as(turn.speaker), in_language(turn.speaker.locale), actions_of(self.name):
            return await Attempt(scene).outcome()

    async def rewind(
        self, thread: str, checkpoint: str | None, fence: Callable[[sa.Connection], None]
    ) -> str | None:
        """Make the state after an earlier turn, or the empty one, the latest. Gives the new head."""
        saver = self._saver.for_turn(thread, fence, None)
        steps = Steps(saver, thread)
        earlier = None
        if checkpoint:
            earlier = await saver.aget_tuple(steps.config(checkpoint_id=_checkpoint_id(checkpoint)))
            if earlier is None:
                raise LookupError(f"The conversation has no checkpoint {checkpoint}.")
        await return_to(self._graph, steps, earlier, {})

        def finish(connection: sa.Connection) -> None:
            saver.save(connection, fenced=False)
            write_ledger(connection, thread, None)

        await self._db.run(finish)
        return saver.head

    async def state(self, thread: str, checkpoint: str | None = None) -> Json:
        where = {"checkpoint_id": _checkpoint_id(checkpoint)} if checkpoint else {}
        values = plain((await self._graph.aget_state(Steps(self._saver, thread).config(**where))).values)
        return values if isinstance(values, dict) else {"value": values}

    async def checkpoints(self, thread: str) -> list[Json]:
        """Newest first."""
        return [
            {
                "id": saved.checkpoint["id"],
                "parent": (saved.parent_config or {}).get("configurable", {}).get("checkpoint_id"),
                "time": saved.checkpoint["ts"],
                "step": saved.metadata.get("step"),
                "source": saved.metadata.get("source"),
                "turn": saved.metadata.get(TURN),
                "next": next_nodes(saved.checkpoint),
            }
            async for saved in self._saver.alist(Steps(self._saver, thread).config())
        ]

    async def position(self, thread: str) -> Json:
        snapshot = await self._graph.aget_state(Steps(self._saver, thread).config())
        return {"mermaid": (await self._graph.aget_graph()).draw_mermaid(), "next": list(snapshot.next)}

    @cached_property
    def pausing_names(self) -> set[str]:
        """The actions of its pauses, the tools, tasks and nodes that those can be within, and the tools whose
        calls they can ask about."""
        names = {name for site in self.pause_sites for name in (site.question.action, *site.question.aliases)}
        if hasattr(self._graph, "sayso_tools"):
            # The built-in graphs mark every tool that they gate.
            ungated = {name for name in self._shape.tools if not self._shape.is_declared_to_pause(name)}
            return (names | self._shape.find_pausing_names()) - ungated
        is_about_any_tool = any(site.may_carry_tool_call for site in self.pause_sites)
        return (
            names
            | self._shape.find_pausing_names()
            | (self._shape.tools.keys() if is_about_any_tool else set())
        )

    def never_pauses(self, action_pattern: str) -> list[str]:
        """The tools that the pattern names, if it names no pause."""
        if any(covers(action_pattern, name) for name in self.pausing_names):
            return []
        return sorted(name for name in self._shape.tools if covers(action_pattern, name))


def _checkpoint_id(checkpoint: str) -> str:
    """A head stands for its checkpoint."""
    return checkpoint_of(checkpoint) or checkpoint
