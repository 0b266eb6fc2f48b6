"""The people in a test."""

import asyncio
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ...sandbox import Button, Delivery, File, Message, Person, Place
from ...sandbox.slack.modals import Entry
from . import forms
from .loops import Blocking, in_sandbox
from .runners import Runner

ACK_SECONDS = 10


class Actor(Blocking):
    """One account. Whatever is not listed here is passed on to the sandbox's `Person`."""

    target: Person
    account: str
    """As sayso.toml spells it: `slack:U0ALICE`."""
    dm: Place
    messages: list[Message]
    notices: list[Message]

    def __init__(self, person: Person, is_served: Callable[[], bool]) -> None:
        super().__init__(person)
        vars(self)["_is_served"] = is_served

    def say(
        self,
        text: str,
        place: Place | None = None,
        *,
        mention: bool = True,
        reply_to: Message | None = None,
        files: Sequence[File] = (),
        wait: bool = True,
    ) -> Message:
        """Write in the DM or in `place`. If the bot is up, wait until it has taken the message in."""

        async def say() -> Message:
            message = await self.target.say(text, place, mention=mention, reply_to=reply_to, files=files)
            if wait and self._is_served():
                with suppress(TimeoutError):
                    async with asyncio.timeout(ACK_SECONDS):
                        for delivery in message.deliveries:
                            await delivery.over.wait()
            return message

        return in_sandbox(say)

    def sees(
        self,
        text: str | re.Pattern[str] = "",
        place: Place | None = None,
        *,
        button: str | None = None,
        timeout: float | None = None,
    ) -> Message:
        """Wait for a message or private notice with this text. Asking again waits for another."""
        __tracebackhide__ = True
        try:
            return in_sandbox(self.target.sees, text, place, button=button, timeout=timeout)
        except AssertionError as failure:
            raise AssertionError(*failure.args) from None  # Without the frames of two event loops.

    def press(
        self, button: str | Button, message: Message | None = None, *, wait: bool = True
    ) -> Delivery | None:
        """Press a button as `message` showed it, and wait until the bot has taken the press in."""
        __tracebackhide__ = True
        if wait:
            return in_sandbox(self.target.press, button, message)

        async def press() -> None:
            await self.target.press(button, message)

        return in_sandbox(lambda: self.target.dm.chat.platform.spawn(press()))

    def fill(
        self, card: Message, values: Mapping[str, Entry] | str, *, button: str = ""
    ) -> Mapping[str, str]:
        """Open the card's form, fill it by label and save it. A form of one field takes a bare value.

        Returns what the bot objected to, by field. With any objection the form stays open.
        """
        __tracebackhide__ = True
        return in_sandbox(forms.fill, self.target, card, values, button)


class Messenger(Blocking):
    """A platform. Call it for a person: `sayso.slack("alice")`. The rest is the sandbox's `Platform`."""

    name: str
    room: Callable[..., Place]

    def __init__(self, platform: Any, bots: list[Runner]) -> None:
        super().__init__(platform)
        vars(self)["_bots"] = bots

    def __call__(self, name: str, **traits: Any) -> Actor:
        person = in_sandbox(self.target.person, name, **traits)
        # On Slack the default access admits them already.
        for bot in self._bots if self.name == "telegram" else ():
            bot.admit(person.account)
        return Actor(person, self._is_served)

    def _is_served(self) -> bool:
        token = f"{self.name.upper()}_BOT_TOKEN"
        return self.target.connected or any(
            bot.running and token in bot.launch.variables for bot in self._bots
        )
