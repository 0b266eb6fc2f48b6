"""What comes in from a platform, and the bot's immediate response."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from ..approvals.identity import Account
from .content import Card, Form


@dataclass(frozen=True)
class Address:
    """Somewhere to write: a chat, or a thread or topic in one."""

    platform: str
    chat: str
    thread: str = ""

    @classmethod
    def parse(cls, text: str) -> Address:
        return cls(*text.split(":", 2))

    def __str__(self) -> str:
        return f"{self.whole_chat}:{self.thread}" if self.thread else self.whole_chat

    @property
    def whole_chat(self) -> str:
        return f"{self.platform}:{self.chat}"


@dataclass(frozen=True)
class Sender:
    """What the event itself says of its author. `Adapter.profile` completes it."""

    account: Account
    name: str = ""
    locale: str = ""


@dataclass(frozen=True)
class Attachment:
    id: str
    """Whatever the adapter needs to download it. It is stored, so it holds no token."""
    name: str
    media_type: str
    size: int = 0


@dataclass(frozen=True)
class Message:
    key: str
    """The same for every delivery of this message, and unique across platforms."""
    sender: Sender
    address: Address
    """The conversation that it belongs to."""
    text: str
    """As typed: the platform's escapes undone, the bot's own mention removed."""
    id: str = ""
    private: bool = False
    reach: Literal["direct", "follow_up", "overheard"] = "direct"
    """`direct`: private, a mention, a command or a reply to the bot. `follow_up`: in a thread, for the
    bot only if it has joined. `overheard`: other talk in a group."""
    mentioned: bool = False
    answer_in: Address | None = None
    """Where to answer, if not at `address`."""
    reply_to: str = ""
    """The id of the bot's message that this replies to, or whose thread it is in."""
    quoted: str = ""
    attachments: tuple[Attachment, ...] = ()
    album: str = ""
    """Shared by messages that were sent as one."""
    joins_thread: bool = False
    """Whether earlier messages may precede it, which `Adapter.earlier_messages` can read."""


@dataclass(frozen=True)
class Press:
    key: str
    sender: Sender
    data: str
    """`Button.data`, as the client claims it."""
    address: Address | None = None
    """Where the button was. None on a home page or in a modal."""
    message_id: str = ""
    """The message that has the button. Only needed from an adapter that cannot `find` what it sent."""


@dataclass(frozen=True)
class Submission:
    """A filled modal."""

    key: str
    sender: Sender
    data: str
    """`Form.data`."""
    values: Mapping[str, str]
    """By `Field.key`. A field that is missing stays as it was."""


@dataclass(frozen=True)
class Stop:
    """The platform's own Stop button."""

    key: str
    sender: Sender
    address: Address


@dataclass(frozen=True)
class HomeOpened:
    sender: Sender


@dataclass(frozen=True)
class ChatMoved:
    platform: str
    old_chat: str
    new_chat: str


Event = Message | Press | Submission | Stop | HomeOpened | ChatMoved


@dataclass(frozen=True)
class Response:
    """What cannot wait for the outbox. The adapter shows it to the event's sender alone."""

    text: str = ""
    form: Form | None = None
    errors: Mapping[str, str] = field(default_factory=dict)
    """By `Field.key`. The modal stays open."""
    home: tuple[Card, ...] | None = None
    locale: str = "en"
    """For the words that the adapter adds."""


Receiver = Callable[[Event], Awaitable[Response]]
"""Returns once the event is stored. Only then may the platform be told that it arrived."""
