"""What must not grow with the length of a conversation, or with the number of waiting requests."""

import asyncio
from collections.abc import AsyncIterator
from itertools import count, cycle
from statistics import mean, median

import sqlalchemy as sa

from .copies import copy_conversation
from .lab import Lab, Running
from .report import Target, figure
from .talk import Talk, after_a_rest, open_cards, timed, warm_up

IDLE_SECONDS = 10

_STORED = sa.text(
    "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables WHERE schemaname <> 'sayso_jobs'"
)


async def _one_conversation(bot: Running) -> AsyncIterator[float]:
    """The wait for each answer. People take turns in a thread, so that none meets the limit on messages."""
    people = [bot.new_person() for _ in range(50)]
    talk = Talk(people[0], bot.sandbox.slack.room(people[0].name, *people))
    for number, talk.person in zip(count(1), cycle(people)):
        yield await timed(talk.turn(f"Question {number}: what has become of order {number * 7919}?"))


async def long_conversation(lab: Lab) -> None:
    """A young conversation is timed between the old one's turns, so that both meet the same machine."""
    bot = await lab.sayso("assistant")
    old = _one_conversation(bot)
    for _ in range(959):
        await anext(old)
    early: list[float] = []
    late: list[float] = []
    for _ in range(8):
        young = _one_conversation(bot)
        for _ in range(5):
            await anext(young)
        for _ in range(10):
            early.append(1000 * await anext(young))
            late.append(1000 * await anext(old))
    for name, middle in (("median", median), ("mean", mean)):
        what = f"Turns 960 to 1,039 on `assistant`: {name}, ms"
        figure(what, middle(late), ("turns 6 to 15", middle(early)), Target(most=1.25))


async def storage(lab: Lab) -> None:
    async def kilobytes(bot: Running) -> dict[int, float]:
        turns, sizes = _one_conversation(bot), {}
        for number in range(301):
            if number % 150 == 0:
                with bot.database().connect() as connection:
                    sizes[number] = float(connection.execute(_STORED).scalar_one()) / 1000
            await anext(turns)
        return {number: size - sizes[0] for number, size in sizes.items()}

    ours, bare = await asyncio.gather(kilobytes(await lab.sayso()), kilobytes(await lab.langgraph()))
    figure("Stored after 300 turns, kB", ours[300], ("LangGraph", bare[300]), Target(most=0.2))
    figure("Added by turns 151 to 300, kB", ours[300] - ours[150], ("1 to 150", ours[150]), Target(most=1.1))


async def waiting(lab: Lab) -> None:
    """A hundred requests are made through chat. For the second bot, one's rows are copied 99,900 times."""
    bots = many, _few = await lab.sayso(), await lab.sayso()
    cards = await asyncio.gather(*(open_cards(bot, 100) for bot in bots))
    for bot in bots:
        await bot.stop()
    await asyncio.to_thread(copy_conversation, many, cards[0][-1][1].place, 99_900)
    for bot in bots:
        await bot.start()
        await warm_up(bot)
    await asyncio.sleep(2)
    before = [bot.cpu_seconds() for bot in bots]
    await asyncio.sleep(IDLE_SECONDS)
    idle = [1000 * (bot.cpu_seconds() - cpu) / IDLE_SECONDS for bot, cpu in zip(bots, before, strict=True)]
    presses = [
        [1000 * await after_a_rest(talk.seconds_to_tool(card)) for talk, card in pair]
        for pair in zip(cards[0][:50], cards[1], strict=False)
    ]
    for what, (with_many, with_few) in {
        "memory, MB": [bot.memory_bytes() / 1e6 for bot in bots],
        "idle CPU, ms a second": idle,
        "press to tool start, ms": [median(of_bot) for of_bot in zip(*presses, strict=True)],
    }.items():
        figure(f"100,000 requests waiting: {what}", with_many, ("100 waiting", with_few), Target(most=1.1))
