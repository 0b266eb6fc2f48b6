"""The breakpoints of subgraphs as they start, which for one built at run time nothing else can tell."""

import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langgraph.constants import START
from langgraph.pregel import Pregel

_STARTS = (Pregel.stream.__code__, Pregel.astream.__code__)


@dataclass(frozen=True)
class Stops:
    """Each is the names of nodes, or `*`."""

    before: Sequence[str]
    after: Sequence[str]

    def __call__(self, node: str, side: str) -> bool:
        names = self.before if side == "before" else self.after
        return node != START and (names == "*" or node in names)


class Lookout(BaseCallbackHandler):
    """No callback is given the graph that starts, so this one runs inline and looks at its caller."""

    run_inline = True

    def __init__(self) -> None:
        self.stops: dict[UUID, Stops] = {}

    @property
    def ignore_llm(self) -> bool:
        return True

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        frames = (frame for frame, _ in traceback.walk_stack(None))
        frame = next((frame for frame in frames if frame.f_code in _STARTS), None)
        # A graph that has its run manager has started already, and this is one of its nodes.
        if frame and (given := frame.f_locals)["run_manager"] is None:
            before, after = given["interrupt_before_"], given["interrupt_after_"]
            if before or after:
                self.stops[run_id] = Stops(before, after)
