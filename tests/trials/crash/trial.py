"""One run of the crash trial, from the first process to the checker's verdict."""

import asyncio
import json
import signal
import statistics
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import count

from sayso.sandbox import Sandbox
from tests.postgres import find_programs, throwaway_postgres
from tests.trials.crash import chaos, checker
from tests.trials.crash.evidence import Effect, Said, Shown
from tests.trials.crash.fleet import GRAPH, Fleet, until
from tests.trials.crash.people import Crowd
from tests.trials.crash.world import World

QUIET_SECONDS = 2
REPORT_SECONDS = 60


@dataclass(frozen=True)
class Plan:
    """People talk until all three counts are reached. One replica means SQLite, by HTTP and webhook."""

    turns: int
    approvals: int
    kills: int
    replicas: int = 3
    people: int = 80
    mishap_every: int = 8
    """After how many kills something else goes wrong."""
    seed: int = 1
    patience: float = 300
    """Seconds after which a person gives up on an answer."""
    graph: str = GRAPH
    spoiled: bool = True


@dataclass(frozen=True)
class Result:
    breaches: list[checker.Breach]
    figures: dict[str, object]


async def run_trial(plan, folder, report=lambda _line: None):
    with ExitStack() as stack:
        postgres = stack.enter_context(throwaway_postgres(find_programs())) if plan.replicas > 1 else None
        async with Sandbox() as sandbox:
            world = World(sandbox)
            url = postgres and postgres.url
            transports = ("socket", "polling") if postgres else ("http", "webhook")
            with Fleet(sandbox, folder, world.toml, url, transports, plan.graph) as fleet:
                return await _Trial(plan, world, fleet, postgres).run(report)


class _Trial:
    def __init__(self, plan, world, fleet, postgres):
        self._plan, self._fleet, self._sandbox = plan, fleet, world.sandbox
        self._crowd = Crowd(world, plan.patience)
        self._chaos = chaos.Chaos(fleet, postgres, plan.seed)
        self._began = time.monotonic()
        self._calm = self._cut_short = False

    async def run(self, report):
        plan, fleet = self._plan, self._fleet
        self._sandbox.model.keep_calls = False
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self._wind_down)
        async with asyncio.TaskGroup() as group:
            duties = [group.create_task(self._chaos.keep_up(fleet.add())) for _ in range(plan.replicas)]
            duties.append(group.create_task(self._report(report)))
            await self._until_all_serve()
            if plan.spoiled:
                chaos.spoil(self._sandbox, plan.seed)
            seats = [group.create_task(self._seat(number)) for number in range(plan.people)]
            await self._chaos.run(plan.kills, plan.mishap_every, self._progress)
            self._calm = True
            await until(lambda: self._pause() is None, "people", None)
            chaos.heal(self._sandbox)
            await asyncio.gather(*seats)
            await self._until_all_serve()
            await self._until_settled()
            twins = await self._press_twins()
            await self._until_settled()
            for duty in duties:
                duty.cancel()
        evidence = self._evidence()
        figures = checker.figures(evidence) | {"duplicate cards left open until pressed": twins}
        return Result(checker.breaches(evidence), figures | self._harm_done())

    def _wind_down(self):
        """End early, with a verdict on what has happened so far."""
        self._cut_short = True
        self._chaos.relent()

    async def _seat(self, number):
        for visit in count():
            if self._pause() is None:
                return
            await self._crowd.visit(f"{self._plan.seed}/{number}/{visit}", self._pause)

    def _progress(self):
        if self._cut_short:
            return 1
        return min(self._crowd.turns / self._plan.turns, self._crowd.approvals / self._plan.approvals)

    def _pause(self):
        """People slow down when they are ahead of the kills, so that those are spread over the whole run."""
        plan, done = self._plan, self._progress()
        if self._calm and done >= 1:
            return None
        return 0.3 if done < (self._chaos.kills.total() + 1) / plan.kills else 3

    async def _until_all_serve(self):
        await until(lambda: len(self._fleet.serving) == self._plan.replicas, "the replicas to start")

    async def _until_settled(self):
        """Until nothing on any screen has changed for a while: a longer one if a card still looks open."""
        changed = time.monotonic()

        def note_change(_message):
            nonlocal changed
            changed = time.monotonic()

        def quiet_for(seconds):
            return time.monotonic() > changed + seconds

        for platform in self._sandbox.platforms.values():
            platform.on_message.append(note_change)
        await until(lambda: quiet_for(QUIET_SECONDS), "quiet")
        twins = self._twins()
        await until(
            lambda: quiet_for(self._plan.patience / 10) or all(card in twins for card in self._open_cards()),
            "the cards",
        )

    def _messages(self):
        chats = [chat for platform in self._sandbox.platforms.values() for chat in platform.chats.values()]
        messages = [message for chat in chats for message in chat.messages.values()]
        return [
            message for message in messages if not (message.author or message.only_for or message.deleted)
        ]

    def _open_cards(self):
        return [message for message in self._messages() if message.buttons and Shown.of(message).state]

    def _twins(self):
        """Telegram cards that were sent twice: the bot never learned the id of the one still open."""

        def is_twin(card):
            shown = Shown.of(card)
            return card.place.chat.platform is self._sandbox.telegram and any(
                other.place == card.place and not other.buttons for other in self._crowd.at(shown.orders[0])
            )

        return [card for card in self._open_cards() if not card.edits and is_twin(card)]

    async def _press_twins(self):
        """That must run nothing, and bring the card up to date."""
        twins = self._twins()
        with suppress(TimeoutError):
            async with asyncio.timeout(self._plan.patience):
                for card in twins:
                    person = min(card.place.chat.members, key=lambda person: person.name == "bob")
                    await person.press(card.labels[0], card)
        return len(twins)

    def _evidence(self):
        evidence = self._crowd.evidence
        evidence.said = [Said(tag, place.address, message.acked) for tag, place, message in self._crowd.said]
        evidence.screens = [Shown.of(message) for message in self._messages()]
        evidence.effects = [
            Effect(note["order"], note["amount"], note["key"], note["at"])
            for note in self._fleet.notes("effect")
        ]
        evidence.leaks = [leak.detail for each in self._sandbox.platforms.values() for leak in each.leaks]
        (self._fleet.folder / "evidence.json").write_text(json.dumps(evidence, default=vars))
        return evidence

    def _harm_done(self):
        takeovers = self._chaos.takeovers() or [0]
        platforms = self._sandbox.platforms.values()
        return {
            "kills": self._chaos.kills.total(),
            "kills by moment": dict(self._chaos.kills),
            **self._chaos.mishaps,
            "platform calls spoiled": sum(bool(call.fault) for each in platforms for call in each.calls),
            "turns taken over": len(self._chaos.takeovers()),
            "seconds to take over, median": round(statistics.median(takeovers), 1),
            "seconds to take over, longest": round(takeovers[-1], 1),
            "takeovers of more than 10 seconds": sum(seconds > 10 for seconds in takeovers),
            "seconds in all": round(time.monotonic() - self._began),
        }

    async def _report(self, report):
        """Also of breaches that have stood since the last report, which may yet heal."""
        standing = set()
        while True:
            await asyncio.sleep(REPORT_SECONDS)
            counts = f"{self._crowd.turns} turns, {self._crowd.approvals} approvals"
            report(f"{time.monotonic() - self._began:.0f} s: {counts}, {self._chaos.kills.total()} kills")
            found = set(checker.breaches(self._evidence()))
            for breach in found & standing:
                report(f"  so far, {breach.kind}: {breach.detail}")
            standing = found
