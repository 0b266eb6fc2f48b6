"""What the parts of one attempt at a turn share."""

from dataclasses import dataclass
from functools import cached_property

import sqlalchemy as sa

from ..storage.checkpoints import TurnSaver
from ..storage.database import Database
from . import tool_log
from .analysis.graph_code import PauseReader
from .breakpoints import Breakpoints, PayloadLimits
from .contract import Turn
from .ledger import Ledger, write_ledger
from .mapping import Mapping
from .settings import AgentSettings
from .shape import Shape
from .steps import Steps

DEFAULT_STEPS = 200
"""LangGraph's own default of about 10,000 would let a loop spend a fortune on the model."""


@dataclass
class Scene:
    turn: Turn
    shape: Shape
    mapping: Mapping
    pause_reader: PauseReader
    settings: AgentSettings
    db: Database
    saver: TurnSaver
    ledger: Ledger
    streaming: bool
    payload_limits: PayloadLimits

    @property
    def is_functional(self) -> bool:
        return self.mapping.is_functional

    @property
    def recursion_limit(self) -> int:
        own = (self.shape.root.config or {}).get("recursion_limit", 9999)
        return self.settings.recursion_limit or (own if own < 9999 else DEFAULT_STEPS)

    @cached_property
    def steps(self) -> Steps:
        return Steps(self.saver, self.turn.thread)

    @cached_property
    def breakpoints(self) -> Breakpoints:
        return Breakpoints(self.shape, self.steps, self.settings.editable, self.turn.id, self.payload_limits)

    async def persist(self) -> None:
        await self.db.run(self._write, self.ledger.dump())

    def persist_here(
        self, *, with_ledger: bool = True, tool_call: tool_log.ToolLogEntry | None = None
    ) -> None:
        """Check the fence, and make durable all that an effect may depend on. Blocks."""
        self.saver.flush_here()
        self.db.run_here(self._write, self.ledger.dump() if with_ledger else None, tool_call)

    def persist_ledger_here(self) -> None:
        """Blocks, but waits for no checkpoint, so it may be called on the event loop."""
        self.db.run_here(self._write, self.ledger.dump())

    def _write(
        self, connection: sa.Connection, entries: str | None, tool_call: tool_log.ToolLogEntry | None = None
    ) -> None:
        self.turn.fence(connection)
        if entries is not None:
            write_ledger(connection, self.turn.thread, entries)
        if tool_call:
            tool_log.append_entry(connection, self.turn.thread, self.turn.id, tool_call)
