"""Holds a task's end until what it has told is stored. Once saved as finished, it never tells again."""

import asyncio
import threading
from concurrent.futures import Future, wait
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler

from ...approvals.question import Json
from .speech import Speech

LONGEST_WAIT = 5
"""Seconds. A graph that blocks the event loop while its threads report would otherwise never end."""


class Reports(BaseCallbackHandler):
    def __init__(self, speech: Speech) -> None:
        self._speech = speech
        self._loop = asyncio.get_running_loop()
        self._thread = threading.get_ident()
        self._last: Future[None] | None = None
        self._is_closed = False

    def receive(self, event: Json) -> None:
        """From any thread. Events are sent in order, so the last one stands for all."""
        if not self._is_closed:
            self._last = asyncio.run_coroutine_threadsafe(self._speech.event((), event), self._loop)

    def close(self) -> None:
        self._is_closed = True

    @property
    def ignore_chain(self) -> bool:
        return self._last is None or self._last.done()

    @property
    def run_inline(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.ignore_chain

    @property
    def ignore_llm(self) -> bool:
        return True

    @property
    def ignore_chat_model(self) -> bool:
        return True

    def on_chain_end(self, outputs: Any, **kwargs: Any) -> None:
        if self._last and threading.get_ident() != self._thread:
            wait([self._last], LONGEST_WAIT)
