"""Tokens: a budget for each turn, and a daily cap for people admitted only by `"everyone"`."""

import asyncio
from collections.abc import Sequence
from datetime import UTC
from typing import Any
from weakref import WeakValueDictionary

from langchain_core.messages import AIMessage, AnyMessage
from langgraph.runtime import Runtime, get_runtime
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore

from ..approvals import choose
from ..approvals.identity import Speaker, speaker
from ..approvals.language import _
from .history import size
from .options import Options
from .state import Branch

USAGE = ("sayso", "daily_tokens")
"""Outside the person's own namespace, or `forget` would lift the cap."""
THRIFTY_BELOW = 0.2


class Budget:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._own_store = InMemoryStore()
        self._charging: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def is_low(self, spent: int) -> bool:
        return self._options.turn_tokens - spent <= self._options.turn_tokens * THRIFTY_BELOW

    def is_spent(self, spent: int) -> bool:
        return spent >= self._options.turn_tokens

    def ask_to_renew(self) -> bool:
        go_on = _("Go on")
        question = _("This has used up its budget of {tokens:,} tokens. Shall I go on?")
        return choose(question.format(tokens=self._options.turn_tokens), [go_on, _("Stop here")]) == go_on

    async def is_capped(self, store: BaseStore | None) -> bool:
        who = speaker()
        if who is None or who.trusted:
            return False
        return await _used_today(store or self._own_store, who) >= self._options.daily_tokens

    async def charge(self, store: BaseStore | None, sent: Sequence[AnyMessage], reply: AIMessage) -> int:
        """Count one model call, by estimate if the server reports no usage."""
        reported = reply.usage_metadata["total_tokens"] if reply.usage_metadata else 0
        tokens = reported or sum(map(size, [*sent, reply]))
        who = speaker()
        if who and not who.trusted:
            store = store or self._own_store
            async with self._charging.setdefault(who.person, asyncio.Lock()):
                used = await _used_today(store, who) + tokens
                await store.aput(USAGE, who.person, {"day": _day(who), "tokens": used}, index=False)
        return tokens

    async def compare(self, runtime: Runtime[Any], branch: Branch, spent: int) -> int:
        """Note what this branch has spent, and give what those beside it have.

        The tally is in the store, since a branch can outwait both its siblings and this process.
        """
        store, path = runtime.store or self._own_store, branch["path"]
        namespace = (*(speaker() or Speaker("anyone")).store_namespace, "branches")
        key = (runtime.execution_info and runtime.execution_info.thread_id) or "-"
        async with self._charging.setdefault(branch["fork"], asyncio.Lock()):
            item = await store.aget(namespace, key)
            tally: dict[str, int] = item.value.get(branch["fork"], {}) if item else {}
            # Those whom it consulted have reported back, so they are in its own figure by now.
            tally = {other: tokens for other, tokens in tally.items() if not other.startswith(path)}
            own = {path: spent - branch["beside"] - branch["began"]}
            await store.aput(namespace, key, {branch["fork"]: tally | own}, index=False)
        return sum(tokens for other, tokens in tally.items() if not path.startswith(other))


def branch_off(spent: int, parent: Branch | None) -> Branch:
    """For a worker that starts in the running node or tool."""
    here = get_runtime().execution_info
    assert here
    fork, beside = (parent["fork"], parent["beside"]) if parent else (here.checkpoint_id, 0)
    return Branch(fork=fork, path=here.checkpoint_ns, began=spent - beside, beside=beside)


async def _used_today(store: BaseStore, who: Speaker) -> int:
    usage = await store.aget(USAGE, who.person)
    return usage.value["tokens"] if usage and usage.value["day"] >= _day(who) else 0


def _day(who: Speaker) -> str:
    return who.now.astimezone(UTC).date().isoformat()
