"""Turns a second, waits on an idle bot, and acknowledgements from a busy one."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import count
from statistics import median

from sayso.bots.jobs import LINGER_SECONDS
from sayso.sandbox import Message

from .lab import Lab, Running
from .report import Target, figure, p99
from .talk import Talk, after_a_rest, new_talks, open_cards, timed, warm_up

AT_ONCE = 50
ROUNDS = 3
SAMPLES = 30
BUSY = 1000


async def throughput(lab: Lab) -> None:
    async def all_new(bot: Running) -> int:
        for talk in new_talks(bot, 5):
            await talk.turn()
        return 5

    bots = await _warm(
        await lab.sayso(), await lab.agno(), await lab.langgraph(), await lab.langgraph(saver="memory")
    )
    for kind, work in (("ten-turn conversations", _goes_on), ("every turn a new person", all_new)):
        rounds = [[await _load(bot, work) for bot in bots] for _ in range(ROUNDS)]
        ours, agno, bare, unstored = (
            [median(values) for values in zip(*of_bot, strict=True)] for of_bot in zip(*rounds, strict=True)
        )
        figure(f"Turns a second, {kind}", ours[0], ("Agno", agno[0]), Target(least=2))
        figure("", ours[0], ("LangGraph", bare[0]), Target(least=1))
        figure("", ours[0], ("LangGraph, no database", unstored[0]))
        figure("The bot's CPU for each, ms", ours[1], ("Agno", agno[1]))
        figure("", ours[1], ("LangGraph", bare[1]))
        figure("", ours[1], ("LangGraph, no database", unstored[1]))


async def elsewhere(lab: Lab) -> None:
    """The same turns in other kinds of chat, and on SQLite."""
    ids = map(str, count(1000))
    toml = 'access.telegram = "everyone"\ndefault_approvers = ["requester"]'

    def in_channel(bot: Running) -> Talk:
        person = bot.new_person()
        return Talk(person, bot.sandbox.slack.room(f"room{next(ids)}", person), mentions_in_thread=False)

    def on_telegram(bot: Running) -> Talk:
        return Talk(bot.sandbox.telegram.person(id := next(ids), id=id))

    postgres, sqlite = await _warm(await lab.sayso(toml=toml), await lab.sayso(postgres=False))
    loads = {
        "": (postgres, _goes_on),
        "in Slack channel threads": (postgres, partial(_goes_on, begin=in_channel)),
        "on Telegram": (postgres, partial(_goes_on, begin=on_telegram)),
        "on SQLite": (sqlite, _goes_on),
    }
    rounds = [[(await _load(*load))[0] for load in loads.values()] for _ in range(ROUNDS)]
    rates = dict(zip(loads, map(median, zip(*rounds, strict=True)), strict=True))
    usual = rates.pop("")
    for where, rate in rates.items():
        figure(f"Turns a second {where}", rate, ("Slack DMs on Postgres", usual))


async def _goes_on(
    bot: Running, begin: Callable[[Running], Talk] = lambda bot: Talk(bot.new_person())
) -> int:
    talk = begin(bot)
    for _ in range(10):
        await talk.turn()
    return 10


async def _load(bot: Running, work: Callable[[Running], Awaitable[int]]) -> tuple[float, float]:
    """Turns a second, and milliseconds of CPU for each, including what the bot does afterwards."""
    cpu = bot.cpu_seconds()
    turns = asyncio.gather(*(work(bot) for _ in range(AT_ONCE)))
    seconds = await timed(turns)
    await asyncio.sleep(0.3)
    done = sum(turns.result())
    return done / seconds, 1000 * (bot.cpu_seconds() - cpu) / done


async def latency(lab: Lab) -> None:
    bots = await _warm(await lab.sayso(), await lab.agno(), await lab.langgraph())
    waits: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    async def sample(what: str, bot: Running, work: Awaitable[float]) -> None:
        waits[what][bot.name].append(1000 * await after_a_rest(work))

    later: list[tuple[Running, Talk, Talk, Message]] = []
    for bot in bots * SAMPLES:
        talk, asking = new_talks(bot, 2)
        await sample("Message to answer, a new person", bot, timed(talk.turn()))
        await sample("Message to answer, conversation going on", bot, timed(talk.turn()))
        await sample(
            "Press to tool start, conversation going on", bot, talk.seconds_to_tool(await talk.card())
        )
        later.append((bot, talk, asking, await asking.card()))
    await asyncio.sleep(LINGER_SECONDS + 2)
    for bot, talk, asking, card in later:
        await sample("Message to answer, after a silence", bot, timed(talk.turn()))
        await sample("Press to tool start, after a silence", bot, asking.seconds_to_tool(card))
    for what, samples in sorted(waits.items()):
        ours = median(samples["Sayso"])
        figure(f"{what}, ms", ours, ("Agno", median(samples["Agno"])), Target(most=1))
        figure("", ours, ("LangGraph", median(samples["LangGraph"])))


async def replicas(lab: Lab) -> None:
    """A conversation's messages reach two replicas in turn."""
    lone, pair = await lab.sayso(), await lab.sayso()
    await lab.replica_of(pair)
    await _warm(lone, pair, pair)
    pair.sandbox.slack.echoes = False  # They would take every second turn at the load balancer.
    talks = Talk(pair.new_person()), Talk(lone.new_person())
    waits = [1000 * await after_a_rest(timed(talk.turn())) for talk in talks * SAMPLES]
    figure("Two replicas: message to answer, ms", median(waits[::2]), ("one replica", median(waits[1::2])))
    figure("The slowest, ms", max(waits[::2]), ("one replica", max(waits[1::2])))


async def acknowledgements(lab: Lab) -> None:
    """Conversations join over five seconds, and each writes again as soon as it is answered."""
    bot = await lab.sayso()
    await warm_up(bot)
    cards = await open_cards(bot, 100)
    bot.sandbox.model.latency = 0.4
    events: list[float] = []

    async def keep_busy(talk: Talk, delay: float) -> None:
        await asyncio.sleep(delay)
        while True:
            await talk.turn()

    async def watch_events() -> None:
        while True:
            message = await bot.new_person().say("Hello")
            events.append(await timed(message.deliveries[0].over.wait()))
            await asyncio.sleep(0.03)

    load = [asyncio.create_task(keep_busy(talk, 5 * n / BUSY)) for n, talk in enumerate(new_talks(bot, BUSY))]
    await asyncio.sleep(5)
    load.append(asyncio.create_task(watch_events()))
    presses = [await after_a_rest(timed(talk.person.press("Approve", card))) for talk, card in cards]
    for task in load:
        task.cancel()
    await asyncio.wait(load)
    if not all(each.acked for each in bot.sandbox.slack.deliveries if each.over.is_set()):
        raise RuntimeError("An event was not acknowledged.")
    for what, samples in (("an event", events), ("a press", presses)):
        label = f"Acknowledging {what}, {BUSY:,} conversations busy: p99, ms"
        figure(label, 1000 * p99(samples), target=Target(most=300))


async def _warm(*bots: Running) -> tuple[Running, ...]:
    for bot in bots:
        await warm_up(bot)
    return bots
