"""One question that waits, or waited, for people."""

from dataclasses import dataclass, field
from typing import Literal

from ...approvals.identity import Account, Speaker
from ...approvals.question import EXPIRED, WITHDRAWN, Decision, Json, Pause, Question
from ...approvals.response_schemas import describe_breakpoint
from ...approvals.rules import Terms
from ..work import Conversation

State = Literal["open", "approved", "rejected", "revised", "withdrawn", "expired", "closed"]
Timer = Literal["invite", "remind", "escalate", "expire"]


@dataclass(frozen=True)
class Actor:
    """Whoever did something to a request."""

    account: Account
    name: str

    def __str__(self) -> str:
        return self.name or self.account


@dataclass(frozen=True)
class Edit:
    by: Actor
    before: Json
    after: Json


@dataclass(frozen=True)
class Remark:
    """A line between an approver, or the staff, and the requester."""

    by: Actor
    text: str


@dataclass(frozen=True)
class Request:
    id: str
    conversation: Conversation
    address: str
    """The conversation's place."""
    turn: int
    requester: Speaker
    pause: Pause | None
    """None when the request asks whether to run again an action whose outcome is unknown."""
    position: int
    """Among its pause's questions."""
    question: Question
    args: Json
    terms: Terms
    rules: str
    """A digest of the rules that `terms` came from."""
    created_at: float
    context: tuple[tuple[str, str], ...] = ()
    """Who said what last, for approvers who cannot see the conversation. The agent's name is ""."""
    repeats: bool = False
    """The same action was approved earlier in this conversation. For a recheck: it is known to have run."""
    repeats_rejected: bool = False
    previous: tuple[Json, str] | None = None
    """The arguments and description that were decided, if the graph then asked about these instead."""

    state: State = "open"
    revision: int = 1
    votes: tuple[Actor, ...] = ()
    edits: tuple[Edit, ...] = ()
    remarks: tuple[Remark, ...] = ()
    decided_by: tuple[Actor, ...] = ()
    note: str = ""
    """The reason for a rejection, or the changes that were requested."""

    blocking: bool = True
    """The graph still stands at this pause."""
    background: bool = False
    run: Literal["", "started", "done", "failed", "interrupted", "unknown", "skipped", "unasked"] = ""
    """What became of the approved action, where that is worth showing."""
    checklist: dict[str, str] = field(default_factory=dict)

    invitees: tuple[str, ...] = ()
    """Approvers whose direct messages are still to get a card."""
    invite_at: float = 0
    fired: tuple[Timer, ...] = ()

    @property
    def is_recheck(self) -> bool:
        return self.pause is None

    @property
    def is_private(self) -> bool:
        """Whether its values are the graph's internal state, which only those who decide may see."""
        return self.question.is_private or bool(self.pause and self.pause.breakpoint)

    @property
    def description(self) -> str:
        """At a breakpoint the words are Sayso's own, so each reader gets them in their language."""
        pause = self.pause
        return describe_breakpoint(pause) if pause and pause.breakpoint else self.question.description

    @property
    def is_answered(self) -> bool:
        """Whether `args` hold an answer that further approvers can agree to."""
        return self.question.kind in ("approval", "plan") or bool(self.edits)

    @property
    def can_be_approved(self) -> bool:
        return self.is_answered and (self.question.can_approve or bool(self.edits))

    def is_overdue(self, now: float) -> bool:
        """Expired, though no sweep may have said so yet."""
        expiry = self.deadline("expire")
        return self.state == "open" and expiry is not None and expiry <= now

    def deadline(self, timer: Timer) -> float | None:
        if timer == "invite":
            return self.invite_at if self.invitees else None
        delay = getattr(self.terms, f"{timer}_after")
        return None if delay is None or timer in self.fired else self.created_at + delay

    def next_timer(self) -> tuple[float, Timer] | None:
        timers: tuple[Timer, ...] = ("invite", "remind", "escalate", "expire") if self.state == "open" else ()
        due: list[tuple[float, Timer]] = [
            (at, timer) for timer in timers if (at := self.deadline(timer)) is not None
        ]
        return min(due, key=lambda each: each[0], default=None)

    def decision(self) -> Decision:
        """What the graph is told."""
        by = tuple(actor.account for actor in self.decided_by)
        if self.question.kind == "handover":
            transcript = "\n".join(f"{remark.by}: {remark.text}" for remark in self.remarks)
            reached = self.state == "approved" or bool(self.remarks)
            return Decision("approve" if reached else "reject", note=transcript, by=by)
        match self.state:
            case "approved":
                return Decision("approve", self.args, edited=self.args != self.question.args, by=by)
            case "revised":
                return Decision("revise", self.args, note=self.note, by=by)
            case "withdrawn":
                return Decision("reject", self.args, note=WITHDRAWN, by=by)
            case "expired":
                return Decision("reject", self.args, note=EXPIRED)
            case _:
                return Decision("reject", self.args, note=self.note, by=by)
