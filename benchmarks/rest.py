"""Everything else that people wait for, at a usual size and at ten times that."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Awaitable, Callable
from itertools import count
from statistics import median

from sayso.sandbox import File, Person
from sayso.sandbox.slack import SlackPerson

from .browser import time_page
from .copies import copy_conversation
from .lab import HERE, SAYSO, Lab, Running
from .report import heading, number, row
from .talk import Talk, after_a_rest, shown, timed

REPEATS = 3
FIRST_TELEGRAM_ID = 1000
SETTINGS = f"""
access.telegram = {json.dumps([f"telegram:{FIRST_TELEGRAM_ID + n}" for n in range(100)])}
limits.messages_per_minute = 1000  # One person fills a long history.
"""

Chore = Callable[[Running, Talk, int], Awaitable[list[float]]]


async def _repeated(work: Callable[[], Awaitable[object]]) -> list[float]:
    return [await after_a_rest(timed(work())) for _ in range(REPEATS)]


async def _finished(talk: Talk, text: str) -> None:
    await talk.say(text, lambda reply: "Finished." in reply.text)


async def _command(person: Person, name: str, is_last: str) -> None:
    since = len(person.feed)
    await person.command(name)
    await shown(person, since, lambda reply: is_last in reply.text)


async def _markdown(_bot: Running, talk: Talk, size: int) -> list[float]:
    return await _repeated(lambda: _finished(talk, f"markdown {size}"))


async def _form(_bot: Running, talk: Talk, size: int) -> list[float]:
    async def open_form() -> None:
        person, card = talk.person, await talk.card(f"form {size}")
        since = len(person.feed)
        await person.press("Edit", card)
        if isinstance(person, SlackPerson):
            await person.sees_modal()
        else:
            await shown(person, since, lambda reply: "Save" in reply.labels)

    return [await timed(open_form())]


async def _file_out(_bot: Running, talk: Talk, size: int) -> list[float]:
    return await _repeated(lambda: _finished(talk, f"file {size * 10**6}"))


async def _file_in(_bot: Running, talk: Talk, size: int) -> list[float]:
    since = len(talk.person.feed)
    await talk.person.say("read", files=[File("paper.pdf", b"%PDF-1.7\n" + bytes(size * 10**6))])
    return [await timed(shown(talk.person, since, lambda reply: "Finished." in reply.text))]


async def _history(_bot: Running, talk: Talk, size: int) -> list[float]:
    for _ in range(size):
        await _finished(talk, "hello")
    return await _repeated(lambda: _command(talk.person, "history", "Pick a point"))


async def _pending(bot: Running, talk: Talk, size: int) -> list[float]:
    card = await talk.card("form 2")
    await asyncio.sleep(0.2)
    await asyncio.to_thread(copy_conversation, bot, card.place, size)
    return await _repeated(lambda: _command(talk.person, "pending", "More requests wait"))


IN_CHAT: dict[str, tuple[Chore, int]] = {
    "Markdown of {} characters": (_markdown, 10_000),
    "A card and its form, {} fields": (_form, 10),
    "Sending a file of {} MB": (_file_out, 1),
    "Receiving a file of {} MB": (_file_in, 1),
    "`history` after {} turns": (_history, 20),
    "`pending` with {} waiting for that person": (_pending, 1000),
}


async def in_chat(lab: Lab) -> None:
    cells: dict[str, list[str]] = defaultdict(list)
    ids = map(str, count(FIRST_TELEGRAM_ID))
    for postgres in (True, False):
        bot = await lab.sayso(f"{HERE}/agents/chores.py:graph", toml=SETTINGS, postgres=postgres)
        for platform in bot.sandbox.platforms.values():

            def new_talk(bot: Running = bot, name: str = platform.name) -> Talk:
                id = next(ids)
                return Talk(bot.new_person() if name == "slack" else bot.sandbox.telegram.person(id, id=id))

            await _form(bot, new_talk(), 2)
            for what, (chore, size) in IN_CHAT.items():
                times = [median(await chore(bot, new_talk(), each)) for each in (size, 10 * size)]
                cells[what.format(f"{size:,} / {10 * size:,}")].append(_milliseconds(times))
    heading("Milliseconds", "Postgres, Slack", "Postgres, Telegram", "SQLite, Slack", "SQLite, Telegram")
    for what, times in cells.items():
        row(what, *times)


async def in_terminal(lab: Lab) -> None:
    columns = [await _operate(await lab.sayso(postgres=postgres)) for postgres in (True, False)]
    heading("Milliseconds", "Postgres", "SQLite")
    for what in columns[0]:
        row(what, *(_milliseconds(column[what]) for column in columns))


async def _operate(bot: Running) -> dict[str, list[float]]:
    async def run(*arguments: str) -> None:
        if await (await bot.spawn(*SAYSO, *arguments)).wait():
            raise RuntimeError(f"sayso {' '.join(arguments)} failed.")

    first_start, starts, exports, lists = bot.start_seconds, [], [], []
    card = await Talk(bot.new_person()).card()
    for copies in (999, 9000):
        await asyncio.sleep(0.2)
        await asyncio.to_thread(copy_conversation, bot, card.place, copies)
        await bot.stop()
        await bot.start()
        starts.append(bot.start_seconds)
        exports.append(await timed(run("audit", "--format", "csv")))
        lists.append(await timed(run("requests", "list")))
    return {
        "`sayso --help`": [median(await _repeated(lambda: run("--help")))],
        "`sayso run` until ready, the first time": [first_start],
        "`sayso run` until ready, 1,000 / 10,000 waiting": starts,
        "`sayso audit --format csv`, 1,000 / 10,000 requests": exports,
        "`sayso requests list`, 1,000 / 10,000 waiting": lists,
    }


async def page(_lab: Lab) -> None:
    figures = await time_page()
    heading("Milliseconds, 20 / 200 messages on each platform", "In Chromium")
    for what, times in figures.items():
        row(what, _milliseconds(times))


def _milliseconds(times: list[float]) -> str:
    return " / ".join(number(1000 * seconds) for seconds in times)
