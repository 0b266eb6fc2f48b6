"""Tells apart the tool calls of a node that invokes its tools itself, which LangGraph does not."""

from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler


class ToolCalls(BaseCallbackHandler):
    """Among a run's callbacks, this gives each such call its own `idempotency_key()`. The bot adds it."""

    run_inline = True

    def __init__(self) -> None:
        self.by_run: dict[UUID, str] = {}

    @property
    def ignore_llm(self) -> bool:
        return True  # Spares a call for every token.

    def on_tool_start(
        self, serialized: dict[str, Any], input_str: str, *, run_id: UUID, **kwargs: Any
    ) -> None:
        self.by_run[run_id] = kwargs.get("tool_call_id") or f"{serialized.get('name')}({input_str})"
