"""What the simulated people do, timed as they would see it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from sayso.sandbox import Message, Person, Place

from .lab import ANSWER, Running


async def shown(person: Person, since: int, is_wanted: Callable[[Message], object]) -> Message:
    """Unlike `Person.sees`, this takes no longer as the screen fills."""

    def look() -> Message | None:
        fresh = (each for each in person.feed[since:] if not (each.author or each.streaming))
        return next(filter(is_wanted, fresh), None)

    return await person.until(look)


async def timed(work: Awaitable[object]) -> float:
    began = time.perf_counter()
    await work
    return time.perf_counter() - began


@dataclass
class Talk:
    """One conversation, which goes on wherever the bot answered."""

    person: Person
    place: Place | None = None
    mentions_in_thread: bool = True

    async def say(self, text: str, is_wanted: Callable[[Message], object]) -> Message:
        since = len(self.person.feed)
        mention = self.mentions_in_thread or not (self.place and self.place.thread)
        said = await self.person.say(text, self.place, mention=mention)
        # An edit of the last turn's message may still arrive.
        reply = await shown(self.person, since, lambda reply: reply.at >= said.at and is_wanted(reply))
        self.place = reply.place
        return reply

    async def turn(self, text: str = "How is my order doing?") -> None:
        await self.say(text, lambda reply: ANSWER in reply.text)

    async def card(self, text: str = "Refund order A1") -> Message:
        return await self.say(text, lambda reply: "Approve" in reply.labels)

    async def seconds_to_tool(self, card: Message) -> float:
        """The tool returns the time at which it started, and the model repeats that."""
        since, pressed = len(self.person.feed), time.time()
        await self.person.press("Approve", card)
        reply = await shown(self.person, since, lambda reply: "Started at" in reply.text)
        return float(reply.text.split()[-1]) - pressed


def new_talks(bot: Running, count: int) -> list[Talk]:
    return [Talk(bot.new_person()) for _ in range(count)]


async def open_cards(bot: Running, count: int) -> list[tuple[Talk, Message]]:
    return [(talk, await talk.card()) for talk in new_talks(bot, count)]


async def warm_up(bot: Running) -> None:
    for talk, card in await open_cards(bot, 2):
        await talk.seconds_to_tool(card)
    await asyncio.gather(*(talk.turn() for talk in new_talks(bot, 20)))


async def after_a_rest(work: Awaitable[float]) -> float:
    """Lets every bot finish what follows an answer, so that this one finds the machine idle."""
    await asyncio.sleep(0.05)
    return await work
