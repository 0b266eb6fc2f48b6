"""Runs one turn of a graph, and commits all that came of it in one transaction."""

import asyncio
import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import sqlalchemy as sa

from ..approvals.identity import Speaker
from ..approvals.language import in_language
from ..approvals.pauses import TooLarge, check_size
from . import endings, inbox, metrics, outbox, turn_log
from .desk import Desk, Running
from .hosting.contract import Continue, Outcome, Said, Say, Turn, Work
from .live import LiveAnswer, post_said
from .requests import opening
from .requests.model import Request
from .services import Change
from .storage.checkpoints import NO_HEAD
from .text import excerpt
from .turn_log import Logged
from .work import Attempt, Conversation, Entry

log = logging.getLogger(__name__)

MOST_ATTEMPTS = 10
"""A turn that has not ended after this many may be what kills the process, so it is stopped."""
STOP_GRACE = 30
"""Seconds that a tool gets to return once its turn is over the time limit."""
ANSWER_EXCERPT = 500


class Overran(Exception):
    """A turn ignored its time limit. A new epoch cuts off whatever is left of it."""


@dataclass(frozen=True)
class Order:
    entries: tuple[Entry, ...]
    conversation: Conversation
    speaker: Speaker
    work: Work
    answer_in: str
    text: str = ""
    applied: tuple[Request, ...] = ()
    """The requests whose decisions this turn takes to the graph."""

    @property
    def id(self) -> int:
        return self.entries[0].id


async def run(desk: Desk, order: Order) -> None:
    with in_language(order.speaker.locale):
        await _Run(desk, order).to_its_end()


class _Run:
    def __init__(self, desk: Desk, order: Order) -> None:
        self._desk, self._order, self._services = desk, order, desk.services
        entries, earlier = tuple(entry.id for entry in order.entries), desk.place.attempt
        self._repeat = earlier is not None and earlier.entries == entries
        self._attempt = (
            replace(earlier, number=earlier.number + 1) if earlier and self._repeat else Attempt(entries)
        )
        interruptible = desk.services.settings.when_busy == "interrupt" and isinstance(order.work, Say)
        self._posted: set[str] = set()
        self._running = Running(order.speaker.account, interruptible)
        self._live = LiveAnswer(desk.services, order.answer_in, order.speaker.account, self._remember_preview)

    async def to_its_end(self) -> None:
        desk, order, started = self._desk, self._order, time.monotonic()
        desk.place, desk.running = replace(desk.place, attempt=self._attempt), self._running
        status = "idle"
        try:
            if self._repeat:
                await self._services.change(self._post, ())  # Also deletes the last attempt's preview.
            last = await desk.last_turn(order.conversation)
            outcome = self._within_limits(await self._run_graph(last))
            await self._live.close()
            desk.last_turns[order.conversation.id] = await self._services.change_in_group(
                self._finish, outcome, last
            )
            status = "waiting" if outcome.pauses or outcome.unknown else "idle"
        finally:
            desk.running = None
            await self._live.close()
            self._live.end(status, was_waiting=bool(order.applied))
        metrics.TURN_SECONDS.labels(outcome.ending).observe(time.monotonic() - started)
        metrics.TOKENS.inc(outcome.tokens)
        extra = {"action": "turn", "conversation": order.conversation.id, "turn": order.id}
        log.log(
            logging.ERROR if outcome.error else logging.INFO,
            "Turn %s",
            outcome.ending,
            exc_info=outcome.error,
            extra=extra,
        )

    async def _run_graph(self, last: Logged | None) -> Outcome:
        order, running = self._order, self._running
        now = datetime.fromtimestamp(self._services.clock(), UTC)
        turn = Turn(
            id=str(order.id),
            thread=order.conversation.id,
            speaker=replace(order.speaker, now=now, last_spoke=last and datetime.fromtimestamp(last.at, UTC)),
            work=order.work,
            fence=self._fence,
            say=self._say,
            on_text=self._live.on_text,
            on_progress=self._live.on_progress,
            on_checklist=self._show_checklist,
            stop=running.stop,
            rerun_allowed=isinstance(order.work, Continue) and bool(order.applied) and not self._repeat,
            head=self._head_after(last),
        )
        if self._attempt.number > MOST_ATTEMPTS:
            running.end("limit")
        limit = self._services.settings.limits.turn_time.total_seconds()
        overdue = asyncio.get_running_loop().call_later(limit, running.end, "limit")
        try:
            async with asyncio.timeout(limit + STOP_GRACE):
                return await self._services.agents[order.conversation.agent].run(turn)
        except TimeoutError:
            self._attempt = replace(self._attempt, number=MOST_ATTEMPTS)
            await self._services.db.run(self._fence)
            raise Overran from None
        finally:
            overdue.cancel()

    def _head_after(self, last: Logged | None) -> str | None:
        if self._repeat:
            return None
        # If this is wrong, the worker starts over, which counts the epoch up.
        is_first = self._desk.place.epoch == 1 and isinstance(self._order.work, Say)
        return last.head if last else NO_HEAD if is_first else None

    def _within_limits(self, outcome: Outcome) -> Outcome:
        limits = self._services.settings.limits
        try:
            for pause in outcome.pauses:
                check_size(pause, limits.payload_bytes, limits.payload_depth)
        except TooLarge as fault:
            return replace(outcome, ending="failed", pauses=(), error=fault)
        return outcome

    def _fence(self, connection: sa.Connection) -> None:
        # Recording the attempt with the first write costs a turn that writes only at its end nothing.
        self._desk.place.fence(connection, attempt=self._attempt)

    async def _remember_preview(self, message_id: str) -> None:
        self._attempt = replace(self._attempt, preview=message_id)
        await self._services.db.run(self._fence)

    async def _say(self, said: Said) -> None:
        await self._live.close()
        await self._services.change(self._post, (said,))
        self._posted.add(said.key)
        self._live.begin()

    def _post(self, change: Change, said: tuple[Said, ...]) -> None:
        preview, attempt = self._attempt.preview, replace(self._attempt, preview="")
        self._desk.place.fence(change.connection, attempt=attempt)
        post_said(change, self._order.answer_in, self._order.conversation.id, said, preview)
        self._attempt = attempt

    async def _show_checklist(self, statuses: Mapping[str, str]) -> None:
        await self._desk.change(endings.show_checklist, self._order.conversation, dict(statuses))

    def _finish(self, change: Change, outcome: Outcome, last: Logged | None) -> Logged:
        order, address = self._order, self._desk.address
        self._desk.place.fence(change.connection, attempt=None)
        outcome.save(change.connection)
        inbox.finish(change, self._attempt.entries)
        answer = " ".join(getattr(said.content, "text", "") for said in outcome.said)
        logged = Logged(
            id=order.id,
            conversation=order.conversation.id,
            number=last.number + 1 if last else 1,
            agent=order.conversation.agent,
            address=address,
            account=order.speaker.account,
            speaker=order.speaker,
            kind=type(order.work).__name__.lower(),
            text=order.text,
            answer=excerpt(answer, ANSWER_EXCERPT),
            ending=outcome.ending,
            head_before=last.head if last else None,
            head=outcome.checkpoint,
            undone=False,
            at=change.now,
        )
        turn_log.append(change.connection, logged)
        unposted = [said for said in outcome.said if said.key not in self._posted]
        post_said(change, order.answer_in, order.conversation.id, unposted, self._attempt.preview)
        if notice := endings.notice(logged, outcome, self._running.reason):
            outbox.post(change, order.answer_in, f"ending:{order.id}", notice)
        if outcome.pauses or outcome.unknown or not isinstance(order.work, Say):
            origin = opening.Origin(order.conversation, address, order.answer_in, order.id, order.speaker)
            endings.update_requests(
                change, origin, outcome, order.applied, is_retry=isinstance(order.work, Continue)
            )
            inbox.release(change, address)
        return logged
