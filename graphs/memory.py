"""What the graphs know beyond the messages: the date, and facts about the person who is speaking."""

from datetime import UTC, datetime, timedelta
from hashlib import sha256

from babel.dates import format_timedelta
from langchain.tools import ToolRuntime, tool
from langchain_core.tools import ToolException
from langgraph.store.base import BaseStore

from ..approvals.identity import speaker

MAX_FACTS = 100
MAX_FACT_CHARS = 300
NOTICEABLE_ABSENCE = timedelta(hours=1)


def time_briefing() -> str:
    who = speaker()
    now = (who.now if who else datetime.now(UTC)).astimezone(UTC)
    lines = [f"It is {now:%A, %Y-%m-%d %H:%M} UTC."]
    if who and who.last_spoke and (away := now - who.last_spoke) >= NOTICEABLE_ABSENCE:
        lines.append(f"The previous message was {format_timedelta(away, threshold=2, locale='en')} ago.")
    if who and not who.private:
        lines.append("Several people read this conversation. Each message starts with its sender's name.")
    return " ".join(lines)


def facts_namespace() -> tuple[str, ...] | None:
    """None wherever someone else could read the answer, or could have written the question."""
    who = speaker()
    return (*who.store_namespace, "facts") if who and who.private else None


async def recall(store: BaseStore, namespace: tuple[str, ...]) -> list[str]:
    items = await store.asearch(namespace, limit=MAX_FACTS)
    return [item.value["fact"] for item in sorted(items, key=lambda item: item.created_at)]


@tool
async def remember(fact: str, runtime: ToolRuntime) -> str:
    """Keep one short, lasting fact or preference of this person for later conversations."""
    store, namespace = _memory_of(runtime)
    if not 0 < len(fact.strip()) <= MAX_FACT_CHARS:
        raise ToolException(f"A fact has 1 to {MAX_FACT_CHARS} characters.")
    if len(await recall(store, namespace)) >= MAX_FACTS:
        raise ToolException("The memory is full. Use forget_fact on an outdated fact first.")
    await store.aput(namespace, _key(fact), {"fact": " ".join(fact.split())}, index=False)
    return "Remembered."


@tool
async def forget_fact(fact: str, runtime: ToolRuntime) -> str:
    """Erase one remembered fact that is outdated or unwanted. Give its exact words."""
    store, namespace = _memory_of(runtime)
    if await store.aget(namespace, _key(fact)) is None:
        raise ToolException("No fact has these words.")
    await store.adelete(namespace, _key(fact))
    return "Forgotten."


MEMORY_TOOLS = (remember, forget_fact)


def _memory_of(runtime: ToolRuntime) -> tuple[BaseStore, tuple[str, ...]]:
    namespace = facts_namespace()
    if runtime.store is None or namespace is None:
        raise ToolException("Memory works only in a private conversation.")
    return runtime.store, namespace


def _key(fact: str) -> str:
    return sha256(" ".join(fact.casefold().split()).encode()).hexdigest()[:16]
