"""The latest state of recent threads, so that a conversation's next turn need not load it."""

import threading
from collections import OrderedDict
from dataclasses import dataclass

from .checkpoint_rows import Mark, Record, Write
from .checkpoint_values import Values

CACHE_BYTES = 128 * 2**20


@dataclass(frozen=True)
class Remembered:
    head: str
    writer: str
    record: Record
    writes: list[Write]
    values: Values
    mark: Mark
    stored: set[bytes]
    live_size: int
    """The size of `values` when it last held nothing but what `record` needs."""

    def weight(self) -> int:
        # A message is held as a piece and again as fields to copy, and each has Python's overhead.
        return 4096 + 2 * self.values.size + 500 * len(self.values.pieces)


class Cache:
    def __init__(self, capacity: int) -> None:
        self._room = capacity
        self._entries: OrderedDict[str, tuple[Remembered, int]] = OrderedDict()
        self._lock = threading.RLock()

    def take(self, thread: str) -> Remembered | None:
        """Removes the entry, so that a turn that never ends leaves none behind."""
        with self._lock:
            state, weight = self._entries.pop(thread, (None, 0))
            self._room += weight
            return state

    def put(self, thread: str, state: Remembered) -> None:
        weight = state.weight()
        with self._lock:
            self.take(thread)
            self._entries[thread] = (state, weight)
            self._room -= weight
            while self._room < 0:
                self.take(next(iter(self._entries)))
