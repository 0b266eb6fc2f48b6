"""A specialist's earlier results, kept for one person: tools may answer differently to the next."""

from dataclasses import dataclass
from datetime import timedelta

from langgraph.runtime import get_runtime
from langgraph.store.base import BaseStore

from ..approvals import Speaker, speaker
from ..approvals.keys import digest

SLOT_DIGITS = 2
"""A result is stored under the start of its key, so a person's cache never holds more than 256."""


@dataclass(frozen=True)
class CacheEntry:
    store: BaseStore
    who: Speaker
    key: str
    lifetime: timedelta

    async def read(self) -> str | None:
        item = await self.store.aget(*self._slot)
        if item is None or item.value["key"] != self.key:
            return None
        age = self.who.now.timestamp() - item.value["at"]
        return item.value["text"] if age < self.lifetime.total_seconds() else None

    async def write(self, text: str) -> None:
        value = {"key": self.key, "text": text, "at": self.who.now.timestamp()}
        await self.store.aput(*self._slot, value, index=False)

    @property
    def _slot(self) -> tuple[tuple[str, ...], str]:
        return (*self.who.store_namespace, "results"), self.key[:SLOT_DIGITS]


def cache_entry(specialist: str, lifetime: timedelta, *inputs: object) -> CacheEntry | None:
    """None if the graph has no store."""
    store, who = get_runtime().store, speaker() or Speaker("anyone")
    return CacheEntry(store, who, digest(specialist, who.private, *inputs), lifetime) if store else None
