"""A pause, the questions that it puts to people, and their decisions."""

from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]

# The notes of rejections that no approver made.
WITHDRAWN = "The request was withdrawn."
EXPIRED = "The request expired: nobody decided in time."


@dataclass(frozen=True)
class ResumeValues:
    """The card of a hand-written `interrupt()`, and the template that each decision resumes it with.

    A decision whose template is None has no resume value. For Reject, the step is then abandoned.
    """

    card: Literal["approval", "choice", "text", "form", "unreadable"]
    """`unreadable` is a typed question whose answer the code may take for a decision."""
    approve: Any = None
    reject: Any = None
    edit: Any = None
    revise: Any = None
    reply: Any = None
    options: Json = field(default_factory=dict)
    """The resume value for each label of a choice."""
    inputs: Json = field(default_factory=dict)
    """JSON Schemas, by key, of the inputs that the payload does not describe."""
    required: tuple[str, ...] = ()
    literals: tuple[str, ...] = ()
    """Strings that the code compares the value with."""
    substrings: tuple[str, ...] = ()
    """Strings that the code searches the value for."""
    source: str = "code"


@dataclass(frozen=True)
class Pause:
    """One `interrupt()` or static breakpoint, as plain JSON."""

    id: str
    node: str
    value: Any = None
    """The payload. At a breakpoint, the state keys that are shown."""
    schema: Json | None = None
    """The `response_schema`. At a breakpoint, the schema of the state keys that may be edited."""
    breakpoint: Literal["before", "after"] | None = None
    tool_schemas: dict[str, Json] = field(default_factory=dict)
    """Argument schemas, by name, of the tools that the payload names, where the graph shows them."""
    version: str = ""
    """Changes when a deploy changes the gate that paused."""
    resume_values: ResumeValues | None = None
    """Set for a hand-written `interrupt()`."""
    tool_args: Json = field(default_factory=dict)
    """For a hand-written `interrupt()` in a tool, the call's arguments that the payload does not have."""
    preceding_message: str = ""
    """The agent's message that a string payload refers to."""
    enclosing_names: tuple[str, ...] = ()
    """The tools and nodes that the pause is within."""
    omitted_keys: tuple[str, ...] = ()
    """At a breakpoint, the state keys that are too large to show."""
    replaces: str = ""
    """The id of the pause that was decided, if this one was raised in its place on resume."""


@dataclass(frozen=True)
class Question:
    """What one card asks. A pause that gates several tool calls puts one question for each."""

    kind: Literal["approval", "plan", "choice", "text", "form", "handover"]
    action: str
    """What rules match on: a tool's or action's name, else the node's."""
    args: Json = field(default_factory=dict)
    """All that the card shows and a form edits. An answer to a choice or a text is `{"answer": …}`."""
    description: str = ""
    schema: Json | None = None
    """Of `args`."""
    options: tuple[str, ...] = ()
    can_approve: bool = True
    can_edit: bool = False
    idempotent: bool = False
    background: Json | None = None
    """Set when the conversation may go on meanwhile: what `run_action` needs later."""
    aliases: tuple[str, ...] = ()
    """Names that rules match besides `action`: those of the enclosing tools and nodes."""
    feedback: Literal["", "declared", "inferred"] = ""
    """Whether the graph accepts a request for changes, and how that is known."""
    is_unreadable: bool = False
    """Whether the code may take this typed answer for a decision."""
    is_private: bool = False
    """Whether `args` are the graph's internal state, which only approvers may see."""
    omitted_keys: tuple[str, ...] = ()
    """Arguments that are too large for `args`."""
    extra_keys: tuple[str, ...] = ()
    """Keys that an edit may add, with an effect on the other arguments that is not known."""


@dataclass(frozen=True)
class Decision:
    verdict: Literal["approve", "reject", "revise", "filed"]
    """`approve` also stands for an answer, `revise` for a request for changes, and `filed` tells a
    background action that its request now waits elsewhere."""
    args: Json = field(default_factory=dict)
    """The last revision."""
    edited: bool = False
    note: str = ""
    """The reason for a rejection, or the changes that were requested."""
    by: tuple[str, ...] = ()
    """Accounts of those who decided. Not names, which people choose themselves."""


@dataclass(frozen=True)
class Field:
    """One input of a form. Values travel as the text that a person would type."""

    key: str
    """Short and unique in its form: at most 16 ASCII letters, digits and underscores."""
    label: str
    kind: Literal["text", "long_text", "number", "date", "choice", "choices"]
    value: str = ""
    """For `choices`, one option a line."""
    options: tuple[str, ...] = ()
    required: bool = False
    hint: str = ""
