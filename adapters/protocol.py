"""What the bot needs from a platform."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from starlette.routing import Route

from ..approvals.identity import Account
from .content import Content
from .events import Address, Attachment, Receiver, Sender

Part = dict[str, Any]
"""One platform message, as JSON that only its adapter reads."""

Status = Literal["working", "waiting", "idle"]


class PlatformError(Exception):
    """A call failed. The text names the cause and holds no token."""


class TryLater(PlatformError):
    """A rate limit or a passing fault."""

    def __init__(self, cause: str, *, after: float = 0, maybe_done: bool = False) -> None:
        super().__init__(cause)
        self.after = after
        self.maybe_done = maybe_done


class Refused(PlatformError):
    """The same call will fail until somebody changes something: unblocks the bot, say."""


class MessageGone(PlatformError):
    """The message can no longer be edited, so send a new one."""


class Moved(PlatformError):
    def __init__(self, new_chat: str) -> None:
        super().__init__(f"the chat is now {new_chat}")
        self.new_chat = new_chat


@dataclass(frozen=True)
class Profile:
    name: str
    locale: str = "en"
    member: bool = False
    """A full member of the bot's own workspace, where the platform has such a thing."""


@dataclass(frozen=True)
class Finding:
    """The result of one of `sayso doctor`'s checks."""

    subject: str
    ok: bool
    detail: str = ""
    fix: str = ""


class Preview(Protocol):
    """An answer while it is being written. Best effort: no method raises `PlatformError`."""

    async def show(self, text: str, progress: str) -> None:
        """Show all the Markdown so far and one plain line of progress. May wait, to keep its pace."""
        ...

    async def close(self) -> None:
        """Stop updating. The bot then edits the answer into the preview's message, if it has one."""
        ...


class Adapter(Protocol):
    """Calls raise only `PlatformError`. They are paced, and never retried: that is the outbox's job."""

    platform: str
    command_prefix: str
    modal_fields: int
    """How many fields fit in a modal. With 0, the bot leads through forms with buttons and replies."""
    one_listener: bool
    """Whether only one process at a time may `listen`."""

    async def connect(self, receive: Receiver, commands: Sequence[tuple[str, str]]) -> None:
        """Check the tokens, raising `SetupError`, and publish the commands' names and descriptions."""
        ...

    def routes(self) -> list[Route]:
        """The HTTP endpoints that the platform calls. Available before `connect`."""
        ...

    async def listen(self) -> None:
        """Fetch events, reconnecting as needed, until cancelled. Returns at once if they come by HTTP."""
        ...

    async def close(self) -> None: ...

    def render(self, content: Content) -> list[Part]:
        """Split into messages that fit, losing nothing. Buttons go on the last. Deterministic."""
        ...

    async def send(self, address: Address, part: Part, key: str) -> str:
        """Returns the message's id. `find` knows it by `key`."""
        ...

    async def find(self, address: Address, key: str) -> str | None:
        """The id of a message whose `send` got no answer, where the platform can tell."""
        ...

    async def edit(self, address: Address, message_id: str, part: Part) -> None: ...

    async def delete(self, address: Address, message_id: str) -> None: ...

    def preview(self, address: Address, reader: Account, opened: Callable[[str], Awaitable[None]]) -> Preview:
        """A preview that needs a lasting message awaits `opened(id)` before it puts any answer there."""
        ...

    async def set_status(self, address: Address, status: Status) -> None:
        """Best effort, like a preview."""
        ...

    def thread_under(self, address: Address, message_id: str) -> Address:
        """Where talk about that message takes place."""
        ...

    async def direct_address(self, account: Account) -> Address: ...

    async def profile(self, sender: Sender) -> Profile: ...

    async def group_members(self, group: str) -> frozenset[Account]:
        """The present members of a group that the platform keeps, such as `slack-group:S0FIN`."""
        ...

    async def earlier_messages(self, address: Address, before: str) -> list[tuple[str, str]]:
        """Authors' names and texts in a thread, oldest first, up to the message with that id."""
        ...

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        """Raises `Refused` past `limit` bytes."""
        ...

    async def diagnose(self, chats: Sequence[Address]) -> list[Finding]:
        """Check the set-up and that these chats can be written to. Needs no `connect`; changes nothing."""
        ...
