"""Chats and messages as people see them, in the same terms on every platform."""

from __future__ import annotations

import asyncio
import mimetypes
from collections import defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from .service import Json

if TYPE_CHECKING:
    from .person import Person
    from .platform import Platform


@dataclass(frozen=True)
class Button:
    label: str
    data: str
    style: str = ""
    raw: Json = field(default_factory=dict, repr=False, compare=False)


@dataclass(frozen=True)
class File:
    name: str
    data: bytes = field(repr=False)
    media_type: str = ""
    """Guessed from the name if left out."""
    voice: bool = False

    def __post_init__(self) -> None:
        if not self.media_type:
            guess = mimetypes.guess_type(self.name)[0]
            object.__setattr__(self, "media_type", guess or "application/octet-stream")


@dataclass(frozen=True)
class Leak:
    """Something that a message of the bot's would have set off on the real platform."""

    kind: Literal["ping", "unfurl", "fetch"]
    detail: str


@dataclass(eq=False)
class Delivery:
    """An event on its way to the bot."""

    kind: str
    payload: Json = field(repr=False)
    attempts: int = 0
    acked: bool = False
    response: Any = None
    over: asyncio.Event = field(default_factory=asyncio.Event, repr=False)
    """Set once it is acknowledged, or the platform has given up."""


@dataclass(eq=False)
class Chat:
    platform: Platform[Any] = field(repr=False)
    id: str
    name: str
    private: bool
    members: set[Person] = field(default_factory=set, repr=False)
    messages: dict[str, Message] = field(default_factory=dict, repr=False)
    threads: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list), repr=False)
    """Ids of messages in order, by thread. The top level is under the empty string."""
    refusal: str = ""
    """The error that the bot gets when it writes here."""

    def put(self, message: Message) -> Message:
        """Add a message, or a new state of one."""
        if message.id not in self.messages and not message.only_for:
            self.threads[message.place.thread].append(message.id)
        self.messages[message.id] = message
        for reader in [message.only_for] if message.only_for else self.members:
            reader.receive(message)
        for watch in self.platform.on_message:
            watch(message)
        return message

    def find(self, message_id: object) -> Message | None:
        """A message that the API can refer to."""
        message = self.messages.get(str(message_id))
        return message if message and not message.deleted and not message.only_for else None

    def admit(self, person: Person) -> None:
        if person not in self.members:
            self.members.add(person)
            for message in self.messages.values():
                if not message.only_for:
                    person.receive(message)


@dataclass(frozen=True)
class Place:
    """A chat, or a thread or topic in one."""

    chat: Chat
    thread: str = ""

    @property
    def address(self) -> str:
        """As sayso.toml spells it."""
        return ":".join(filter(None, (self.chat.platform.name, self.chat.id, self.thread)))

    @property
    def messages(self) -> list[Message]:
        """Everything here, by anyone, oldest first."""
        return [message for message in list(self.chat.messages.values()) if self.shows(message)]

    def shows(self, message: Message) -> bool:
        """A whole chat includes its threads."""
        inside = message.place.chat is self.chat and self.thread in ("", message.place.thread)
        return inside and not message.deleted

    def __repr__(self) -> str:
        return f"Place({self.address})"


@dataclass(frozen=True, repr=False)
class Message:
    """A message as it looked at one moment. `now` is how it looks at present."""

    place: Place
    id: str
    text: str
    """Plain, without markup."""
    at: float
    author: Person | None = None
    """None for the bot."""
    buttons: tuple[Button, ...] = ()
    files: tuple[File, ...] = ()
    raw: Json = field(default_factory=dict, compare=False)
    """As the platform's API gives it."""
    only_for: Person | None = None
    """Set on a private notice: an ephemeral message or a toast."""
    wants_reply: bool = False
    streaming: bool = False
    deleted: bool = False
    edits: int = 0
    deliveries: list[Delivery] = field(default_factory=list, compare=False)
    """The events that a person's message caused."""

    @property
    def now(self) -> Message:
        return self.place.chat.messages.get(self.id, self)

    @property
    def labels(self) -> list[str]:
        return [button.label for button in self.buttons]

    @property
    def acked(self) -> bool:
        return any(delivery.acked for delivery in self.deliveries)

    @property
    def thread(self) -> Place:
        """Where talk about this message goes on."""
        return self.place.chat.platform.thread_under(self)

    def button(self, label: str) -> Button:
        for button in self.buttons:
            if button.label == label:
                return button
        raise AssertionError(f"There is no {label!r} button on {self!r}")

    def __repr__(self) -> str:
        who = self.author.name if self.author else "bot"
        private = f" (to {self.only_for.name} only)" if self.only_for else ""
        extras = [f"<{file.name}>" for file in self.files] + [f"[{label}]" for label in self.labels]
        return " ".join([f"{self.place.address} {who}{private}: {self.text}", *extras])
