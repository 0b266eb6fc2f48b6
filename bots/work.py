"""What can wait in a place's inbox."""

from dataclasses import dataclass
from typing import Literal

from ..adapters.events import Message, Sender
from ..approvals.identity import Speaker
from ..approvals.question import Json

MAIN_AGENT = "main"


@dataclass(frozen=True)
class Conversation:
    id: str
    """LangGraph's `thread_id`."""
    agent: str


@dataclass(frozen=True)
class Incoming:
    message: Message
    kind: Literal["incoming"] = "incoming"


@dataclass(frozen=True)
class Prompt:
    """Input that nobody typed just now: a background action's outcome, or a message taken up again."""

    text: str
    speaker: Speaker
    state: Json | None = None
    typed: str = ""
    """The person's own words in it, which are all that `history` and cards show."""
    redoes: int | None = None
    """The turn whose message this says again, with that message's files."""
    kind: Literal["prompt"] = "prompt"


@dataclass(frozen=True)
class Command:
    name: str
    argument: str
    sender: Sender
    private: bool
    answer_in: str
    then: Prompt | None = None
    """What to say once the conversation has gone back."""
    kind: Literal["command"] = "command"


@dataclass(frozen=True)
class Decided:
    request_id: str
    kind: Literal["decided"] = "decided"


@dataclass(frozen=True)
class Filed:
    """A request waits in the background, so its graph may go on."""

    request_id: str
    kind: Literal["filed"] = "filed"


Task = Incoming | Command | Prompt | Decided | Filed


@dataclass(frozen=True)
class Entry:
    """One row of the inbox."""

    id: int
    task: Task
    received_at: float
    conversation: Conversation | None
    """Set once it belongs to one conversation, whichever is current by then."""

    @property
    def message(self) -> Message | None:
        return self.task.message if isinstance(self.task, Incoming) else None

    @property
    def answer_in(self) -> str:
        """Empty where the place itself is right."""
        if isinstance(self.task, Incoming):
            return str(self.task.message.answer_in or "")
        return self.task.answer_in if isinstance(self.task, Command) else ""


@dataclass(frozen=True)
class Attempt:
    """The turn that has begun to write. After a crash it is repeated with exactly these entries."""

    entries: tuple[int, ...]
    number: int = 1
    preview: str = ""
    """The id of the message in which its answer was appearing."""
