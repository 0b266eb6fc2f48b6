"""The state that all built-in graphs share, and the notes that they leave on messages."""

import operator
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from langchain.agents.middleware import AgentState
from langchain_core.messages import AnyMessage, ToolMessage
from langgraph.graph import add_messages


class Stop(TypedDict):
    """A guard ended the work."""

    text: str
    """What happened, for the person."""
    kind: Literal["halted", "stuck", "failed"]
    """`halted` ends the turn from any depth. Whoever delegated the work may try another way after the
    other two. `failed` asks for a human when nobody is left to do so."""


class Note(TypedDict, total=False):
    """Travels in a message's metadata, which no model reads or writes."""

    author: str
    tokens: int
    """Spent by a specialist that a tool consulted."""
    outcome: Literal["rejected", "filed"]
    stop: Stop
    closing: str
    """Ends the work with this text, without another model call."""
    answer: str
    """The model's own words for just this outcome. If each call of a round has some, they end the work."""
    result: dict[str, Any]


def note_of(message: AnyMessage) -> Note:
    return message.response_metadata.get("sayso", {})


def noted(note: Note) -> dict[str, Any]:
    """A message's `response_metadata`."""
    return {"sayso": note}


@dataclass(frozen=True)
class Reply:
    """A tool's result, before it is addressed to a call."""

    text: str
    note: Note | None = None
    failed: bool = False

    def to(self, call_id: str | None, name: str | None = None) -> ToolMessage:
        return ToolMessage(
            f"Error: {self.text}" if self.failed else self.text,
            tool_call_id=call_id,
            name=name,
            status="error" if self.failed else "success",
            response_metadata=noted(self.note) if self.note else {},
        )


Tokens = Annotated[int, operator.add]
"""Renewing the budget subtracts what was spent."""


class Branch(TypedDict):
    """Where a worker stands among those that may run beside it, and spend the same budget."""

    fork: str
    """The checkpoint at which the outermost of them parted."""
    path: str
    """Begins with the path of the worker that consulted this one."""
    began: int
    """Its `tokens` at the start, without `beside`."""
    beside: int
    """The part of its `tokens` that other branches spent."""


class Conversation(TypedDict):
    """A graph's own state extends this."""

    messages: Annotated[list[AnyMessage], add_messages]
    summary: str
    """Of the turns that have left `messages`."""
    tokens: Tokens
    """Spent of this turn's budget."""
    stop: Annotated[Stop | None, lambda _, latest: latest]


class SpecialistState(AgentState[Any]):
    summary: NotRequired[str]
    tokens: NotRequired[Tokens]
    branch: NotRequired[Branch]
