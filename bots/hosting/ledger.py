"""What checkpoints cannot tell of an unfinished run: what was asked, decided and started."""

import json
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import TypeAdapter

from ...approvals.question import Decision, Json, Pause, Question
from ..storage.database import autocommitting, upserts
from .contract import Say
from .tables import ledgers

RECENT_ANSWERS = 20
"""How many answers are kept from before the step that was answered last."""

Gate = Literal["node", "tool", "call", "batch", "breakpoint"]
"""What paused: a node's own code, a tool's own code, middleware around one tool call, middleware
ahead of all of a message's calls, or LangGraph itself."""


@dataclass(frozen=True)
class Spot:
    """A task in one step of one graph. A breakpoint's spot has no task."""

    graph: str
    step: int
    task: str = ""

    @property
    def task_id(self) -> str:
        return self.task.rpartition(":")[2]


Spots = tuple[Spot, ...]
"""A task and those that it runs within, innermost first."""


@dataclass(frozen=True)
class Waiting:
    pause: Pause
    gate: Gate
    spots: Spots
    path: tuple[str, ...]
    interrupt: str = ""
    earlier_answers: int = 0
    """How many questions the same task had answered before this one."""
    is_tool_call: bool = False
    """Whether the task is one call of a ToolNode, so that a message can stand in for its result."""
    call_id: str | None = None
    """Of the tool that paused."""
    is_last: bool = False
    """Whether its caller, and not a later node of its own graph, may be the one to act on the answer."""
    started: tuple[str, ...] = ()
    """The tools and tasks that its task had started by then."""
    operation_counts: dict[str, int] | None = None
    """How often its task had made each call or assignment by then. None in format 1."""
    call_id_in_source: str = ""
    """Tells its `interrupt()` call from others of the same task."""
    is_in_source: bool = False
    """Whether the code of its node or tool visibly leads to `interrupt()`."""
    shown_variables: dict[str, dict[str, str]] = field(default_factory=dict)
    """By function, a digest of each local variable whose value is in the payload."""
    earlier_item_operations: dict[str, dict[str, str]] = field(default_factory=dict)
    """In a loop, the operations that last ran for an earlier item, each with the item that it asks about."""
    secret_digests: dict[str, str] = field(default_factory=dict)
    clocks: tuple[tuple[float, float], ...] = ()
    """The system's and the bot's clock, from the start of its run to its `interrupt()` call."""
    revision_count: int = 0
    """How many times in a row it was asked again on resume."""

    @property
    def task(self) -> str:
        return self.spots[0].task


@dataclass
class Answer:
    waiting: Waiting
    questions: tuple[Question, ...]
    decisions: tuple[Decision, ...]
    state: Literal["unchecked", "given", "dropped", "skipped"]
    """`dropped`: no resume value would say no, so the task never runs again. `skipped`: dropped, and
    the rest of its step goes on."""
    failures: int = 0
    is_spent: bool = False
    """Whether its task has finished, while callers of that task may still run again."""
    scope: list[Spot] = field(default_factory=list)
    """The tasks that have started in its `approval_scope`."""
    scope_exits: list[str] = field(default_factory=list)
    """Those of them that have called a model or paused."""
    has_acted: bool = False

    @property
    def approval(self) -> tuple[Question, Decision] | None:
        """Its first question that permits an action, if that was approved."""
        approved = self.decided("approve")
        return next(
            (pair for pair in approved if pair[0].kind in ("approval", "plan") or pair[0].is_unreadable), None
        )

    @property
    def refuses(self) -> bool:
        """Whether what was proposed must not run as it was."""
        return any(
            question.kind in ("approval", "plan") and (decision.verdict != "approve" or decision.edited)
            for question, decision in zip(self.questions, self.decisions, strict=True)
        )

    def decided(self, *verdicts: str) -> list[tuple[Question, Decision]]:
        return [
            pair for pair in zip(self.questions, self.decisions, strict=True) if pair[1].verdict in verdicts
        ]


@dataclass(frozen=True)
class Start:
    """An approved action that began. Its outcome is unknown for as long as its task is unfinished."""

    key: str
    name: str
    args: Json
    spots: Spots
    turn: str
    idempotent: bool
    call_id: str | None = None


@dataclass(frozen=True)
class ModelCallRecord:
    options: str
    """A digest of the tools, the response format and so on."""
    request: str
    """A digest of the messages."""
    call_site: str
    responses: tuple[Json, ...]


@dataclass(frozen=True)
class TaskRecord:
    """What a paused task, or a caller of one, did in its last run."""

    spots: Spots
    operation_counts: dict[str, int]
    model_calls: list[ModelCallRecord]
    completed_actions: dict[str, tuple[str, Json]]
    """By pause id, the name and arguments of each approved action that a resumed run would repeat."""


@dataclass
class Ledger:
    opened: str = ""
    """The turn whose message began the run."""
    waiting: list[Waiting] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    starts: list[Start] = field(default_factory=list)
    said: list[str] = field(default_factory=list)
    """Keys of what must not be said again."""
    unsent: Say | None = None
    """A message that failed before the graph had it."""
    forked: bool = False
    """Whether the run may have had parallel branches."""
    records: dict[str, TaskRecord] = field(default_factory=dict)
    """By task."""
    lost_results: dict[str, str] = field(default_factory=dict)
    """What tools returned in a task that then failed or paused: by call id, else by name and arguments."""

    @property
    def unknown_starts(self) -> list[Start]:
        """The actions that people must decide about. One within another stands for both."""
        starts = [start for start in self.starts if not start.idempotent]
        callers = {spot for start in starts for spot in start.spots[1:]}
        return [start for start in starts if start.spots[0] not in callers]

    def dump(self) -> str:
        # A graph that loops on a question never finishes its run.
        old, recent = self.answers[:-RECENT_ANSWERS], self.answers[-RECENT_ANSWERS:]
        step = recent[-1].waiting.spots[-1].step if recent else 0
        kept = [answer for answer in old if answer.waiting.spots[-1].step == step]
        return json.dumps(replace(self, answers=kept + recent), default=_fields_of)


_LEDGER = TypeAdapter(Ledger)


def _fields_of(item: Any) -> Json:
    """Unlike `asdict`, this copies nothing, which a press would wait for."""
    return {each.name: getattr(item, each.name) for each in fields(item)}


_READ = sa.select(ledgers.c.entries).where(ledgers.c.thread == sa.bindparam("of"))
_WRITE = upserts(
    ledgers,
    lambda insert: insert.on_conflict_do_update(
        index_elements=["thread"], set_={"entries": insert.excluded.entries}
    ),
)


def read_ledger(connection: sa.Connection, thread: str) -> Ledger | None:
    entries = autocommitting(connection).scalar(_READ, {"of": thread})
    return None if entries is None else _LEDGER.validate_python(json.loads(entries))


def write_ledger(connection: sa.Connection, thread: str, entries: str | None) -> None:
    if entries is None:
        connection.execute(ledgers.delete().where(ledgers.c.thread == thread))
        return
    connection.execute(_WRITE[connection.dialect.name], {"thread": thread, "entries": entries})
