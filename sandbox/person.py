"""Acting as a person and reading what they see, in the same way on every platform."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import count

from .chats import Button, Chat, Delivery, File, Message, Place
from .clock import Signal

TRANSCRIPT_MESSAGES = 40


class Person(ABC):
    def __init__(self, name: str, id: str, locale: str, direct: Chat) -> None:
        self.name = name
        self.id = id
        self.locale = locale
        self.account = f"{direct.platform.name}:{id}"
        self.dm = Place(direct)
        self.patience = 15.0
        """How many seconds `sees` and `until` wait."""
        self.changed = Signal()
        self._screen: dict[tuple[Chat, str], Message] = {}
        self.feed: list[Message] = []
        """Every state of every message, in the order in which they appeared."""
        self._found: set[tuple[object, ...]] = set()
        self._notice_ids = count(1)
        direct.platform.chats[direct.id] = direct
        direct.admit(self)

    def __repr__(self) -> str:
        return f"{self.name} ({self.account})"

    @abstractmethod
    async def say(
        self,
        text: str,
        place: Place | None = None,
        *,
        mention: bool = True,
        reply_to: Message | None = None,
        files: Sequence[File] = (),
    ) -> Message:
        """Write in the DM, or in `place`, where the bot is mentioned unless `mention` is false."""

    @abstractmethod
    async def edit(self, message: Message, text: str) -> Message: ...

    @abstractmethod
    async def command(self, text: str, place: Place | None = None) -> None:
        """Give one of the platform's slash commands: `command("new")`."""

    @abstractmethod
    async def stop(self, place: Place | None = None) -> Delivery:
        """Press the platform's own Stop button."""

    @abstractmethod
    def can_stop(self, place: Place | None = None) -> bool: ...

    @abstractmethod
    async def _press(self, button: Button, message: Message) -> Delivery: ...

    async def press(self, button: str | Button, message: Message | None = None) -> Delivery:
        """Press, and wait for the bot to acknowledge it or fail to.

        The press goes by `message` as it looked when it was seen, so it can come late. With no message,
        it goes to the newest that has such a button, waiting for one if need be.
        """
        label = button if isinstance(button, str) else button.label
        message = message or await self.until(lambda: self._newest_with(label), f"a {label!r} button")
        return await self._press(message.button(button) if isinstance(button, str) else button, message)

    @property
    def messages(self) -> list[Message]:
        """The bot's messages in this person's chats, oldest first, without private notices."""
        return [message for message in self.screen if not message.author and not message.only_for]

    @property
    def notices(self) -> list[Message]:
        """What the bot told this person alone: ephemeral messages and toasts."""
        return [message for message in self.screen if message.only_for]

    @property
    def screen(self) -> list[Message]:
        return [message for message in list(self._screen.values()) if not message.deleted]

    def transcript(self) -> str:
        return "\n".join(map(repr, self.screen[-TRANSCRIPT_MESSAGES:])) or "(nothing)"

    async def sees(
        self,
        text: str | re.Pattern[str] = "",
        place: Place | None = None,
        *,
        button: str | None = None,
        timeout: float | None = None,
    ) -> Message:
        """Wait for a message or notice from the bot that has this text, in any case, and this button.

        Asking for the same thing again waits for another message.
        """
        pattern = re.compile(re.escape(text), re.IGNORECASE) if isinstance(text, str) else text
        if place:
            place.chat.admit(self)
        unread, read = list(self._screen.values()), len(self.feed)

        def look() -> Message | None:
            nonlocal unread, read
            candidates, unread, read = unread + self.feed[read:], [], len(self.feed)
            for message in candidates:
                if message.author or message.streaming or message.deleted or not pattern.search(message.text):
                    continue
                wanted = (button is None or button in message.labels) and (not place or place.shows(message))
                key = (pattern, button, message.place.chat, message.id)
                if wanted and key not in self._found:
                    self._found.add(key)
                    return message
            return None

        return await self.until(look, repr(text) + (f" with a {button!r} button" if button else ""), timeout)

    async def until[T](
        self, look: Callable[[], T | None], what: str = "it", timeout: float | None = None
    ) -> T:
        """Look again whenever this person's screen changes, until there is something."""
        try:
            async with asyncio.timeout(self.patience if timeout is None else timeout):
                while not (found := look()):
                    await self.changed.wait()
                return found
        except TimeoutError:
            raise AssertionError(f"{self!r} never saw {what}. On screen:\n{self.transcript()}") from None

    def receive(self, message: Message) -> None:
        self._screen[message.place.chat, message.id] = message
        self.feed.append(message)
        self.changed.notify()

    def notice_id(self) -> str:
        return f"notice-{self.id}-{next(self._notice_ids)}"

    def _enter(self, place: Place | None) -> Place:
        place = place or self.dm
        if place.chat.platform is not self.dm.chat.platform:
            raise ValueError(f"{self!r} cannot write in {place.address}, which is on another platform.")
        place.chat.admit(self)
        return place

    def _newest_with(self, label: str) -> Message | None:
        shown = reversed(self._screen.values())
        return next((message for message in shown if label in message.labels and not message.deleted), None)
