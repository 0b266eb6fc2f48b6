"""What the bot asks of a hosted graph in one turn, and what comes of it."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import sqlalchemy as sa

from ...adapters.content import File, Markdown
from ...approvals.identity import Speaker
from ...approvals.question import Decision, Json, Pause


class Replaced(Exception):
    """Another turn holds the conversation now, so this one may do nothing more."""


@dataclass(frozen=True)
class Say:
    """New input. Whatever the last turn left unfinished is dropped, and its history made valid."""

    text: str
    blocks: tuple[Json, ...] = ()
    """LangChain content blocks: images and documents."""
    state: Json | None = None
    """State keys that an operator set."""


@dataclass(frozen=True)
class Resume:
    """Answer one pause, with a decision for each of its questions."""

    pause: Pause
    decisions: tuple[Decision, ...]


@dataclass(frozen=True)
class Continue:
    """Go on from the last checkpoint, after a failure or a stop. Never passes a pause."""


@dataclass(frozen=True)
class Abandon:
    """Drop every pause and unfinished step without running them, and leave a valid history."""

    reason: str


Work = Say | Resume | Continue | Abandon


@dataclass(frozen=True)
class Said:
    key: str
    """Unique in the conversation, and the same when a repeated turn says it again."""
    content: Markdown | File


@dataclass(frozen=True)
class Turn:
    id: str
    """The same when the turn is repeated after a crash."""
    thread: str
    speaker: Speaker
    work: Work
    fence: Callable[[sa.Connection], None]
    """Raises `Replaced`. Comes first in every transaction that writes, and before each tool starts."""
    say: Callable[[Said], Awaitable[None]]
    """For what should not wait for the end. May be called twice with one key."""
    on_text: Callable[[str], None]
    """All of the answer that has been written so far."""
    on_progress: Callable[[str], None]
    on_checklist: Callable[[Mapping[str, str]], Awaitable[None]]
    """The approved plan's step ids, each with its status."""
    stop: asyncio.Event = field(default_factory=asyncio.Event)
    """Once set, the turn ends at the next safe point: at once in a model call, never inside a tool."""
    rerun_allowed: bool = False
    """A person said that actions whose outcome is unknown may run again. Holds for one attempt."""
    head: str | None = None
    """The conversation's last `Outcome.checkpoint`, which tells whether state held in memory is current."""


@dataclass(frozen=True)
class Outcome:
    ending: Literal["done", "paused", "abandoned", "stopped", "failed", "unknown", "changed", "unasked"]
    """`unknown`: an approved action started and no result was saved, so nothing was run.
    `changed`: the pause is no longer the one that was decided, so the decision was not applied.
    `unasked`: a task went on without reading a rejection or an edit. It may have acted."""
    save: Callable[[sa.Connection], None]
    """Writes what is not yet durable. The bot calls it in the transaction that ends the turn."""
    checkpoint: str | None = None
    said: tuple[Said, ...] = ()
    pauses: tuple[Pause, ...] = ()
    """Every pause that now waits, old ones too."""
    error: BaseException | None = None
    unknown: tuple[tuple[str, dict[str, Any]], ...] = ()
    """Names and arguments of approved actions that started and have no saved result, whatever the ending."""
    would_repeat: bool = False
    """Whether the actions in `unknown` are instead known to have finished, and going on would repeat them."""
    decisions: tuple[Decision, ...] = ()
    """Those that the run has received so far."""
    tokens: int = 0
