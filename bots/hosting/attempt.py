"""One attempt at a turn. Any earlier attempt may have been cut short anywhere."""

from dataclasses import replace
from typing import Any, Literal

import sqlalchemy as sa
from langgraph.errors import GraphInterrupt, is_invalid_resume

from ...approvals.question import Json
from . import deciding, notes, tool_log
from .analysis.graph_code import UnreadablePauseError
from .answers import Opening, value_answer
from .branches import has_forked
from .closing import close_with_notes, find_lost_results
from .contract import Abandon, Outcome, Resume, Say
from .history import is_at_rest
from .ledger import Answer, Ledger, Waiting, read_ledger, write_ledger
from .pausing import UnsafePause, find_notices, note_pauses, note_root_breakpoints
from .plain import digest, messages_in
from .replay.answer_check import GateChangedError
from .replay.divergence import DivergedReplayError
from .reply import Reply
from .routing import mark_nodes_finished
from .running import ENDING, TURN, Run, is_ours, opening_of, stamp
from .scene import Scene
from .speech import Speech

Ending = Literal["done", "paused", "abandoned", "stopped", "failed", "unknown", "changed", "unasked"]


class Attempt:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._steps = scene.steps
        self._speech = Speech(
            scene.turn, scene.shape, scene.settings.stream_nodes, not callable(scene.mapping.output)
        )
        self._reply = Reply(scene, self._speech)
        self._error: BaseException | None = None
        self._may_have_ledger = True
        self._is_finished = False
        self._paused_tool_keys: list[str] = []
        self._repeats: list[tuple[str, Json]] = []

    async def outcome(self) -> Outcome:
        try:
            ending = await self._work()
        except Exception as error:
            if is_ours(error):
                raise
            ending, self._error = "failed", error
        finally:
            self._speech.close()
        scene, ledger = self._scene, self._scene.ledger
        await self._drop_settled()
        ledger.said += self._speech.said
        entries = None if self._is_finished else ledger.dump()

        def save(connection: sa.Connection) -> None:
            scene.saver.save(connection)
            if entries or self._may_have_ledger:
                write_ledger(connection, scene.turn.thread, entries)
            if self._paused_tool_keys:
                tool_log.delete_entries(connection, scene.turn.thread, self._paused_tool_keys)

        unknown = [(start.name, start.args) for start in ledger.unknown_starts]

        return Outcome(
            ending,
            save,
            checkpoint=scene.saver.head,
            said=tuple(self._speech.said.values()),
            pauses=tuple(waiting.pause for waiting in ledger.waiting),
            error=self._error,
            unknown=tuple(unknown or self._repeats),
            would_repeat=bool(self._repeats) and not unknown,
            decisions=tuple(decision for answer in ledger.answers for decision in answer.decisions),
            tokens=self._speech.tokens,
        )

    async def _work(self) -> Ending:
        scene, work = self._scene, self._scene.turn.work
        saved = await self._steps.latest()
        metadata: Any = saved.metadata if saved else {}
        has_written = metadata.get(TURN) == scene.turn.id
        self._speech.opening = opening_of(metadata)
        if has_written and ENDING in metadata:
            self._is_finished = True
            self._error = UnsafePause(notes.UNSAFE) if metadata[ENDING] == "failed" else None
            return metadata[ENDING]
        if isinstance(work, Say) and not has_written and is_at_rest(saved):
            self._may_have_ledger = False
            return await self._say(work)
        stored = await scene.db.run(read_ledger, scene.turn.thread)
        is_current = stored is not None and stored.opened == self._speech.opening.turn
        scene.ledger = stored if stored and is_current else Ledger(self._speech.opening.turn)
        deciding.add_missing_resume_values(scene.ledger, scene.settings)
        self._speech.old = frozenset(scene.ledger.said)
        # What an attempt that crashed saw of the run is lost.
        scene.ledger.forked |= has_written
        if not is_current and not has_written and is_at_rest(saved):
            self._is_finished = True
            return (
                "changed"
                if isinstance(work, Resume)
                else "abandoned"
                if isinstance(work, Abandon)
                else "done"
            )
        await self._drop_settled()
        if isinstance(work, Abandon):
            return await self._close("abandoned", work.reason)
        if isinstance(work, Resume):
            return await self._resume(work)
        if isinstance(work, Say) and not has_written:
            await self._close(None, notes.NEW_MESSAGE)
            return await self._say(work)
        if scene.ledger.unsent:
            return await self._say(scene.ledger.unsent)
        return await self._go_on()

    async def _say(self, say: Say) -> Ending:
        scene, speech = self._scene, self._speech
        saved = await self._steps.latest()
        values = saved.checkpoint["channel_values"] if saved else {}
        scene.ledger = Ledger(speech.opening.turn, unsent=say)
        input = await scene.mapping.input(say, scene.turn.id, scene.turn.speaker, values)
        last = next((getattr(message, "id", None) for message in messages_in(values)[-1:]), None)
        speech.opening = Opening(scene.turn.id, last or "", self._reply.version_in(saved))
        run = await Run(scene, speech, input).finish()
        if scene.saver.checkpoint_id != (saved and saved.checkpoint["id"]):
            scene.ledger = Ledger(scene.turn.id)
        return await self._after(run)

    async def _resume(self, resume: Resume) -> Ending:
        answer = deciding.take(self._scene, resume)
        if answer is None:
            return "changed"
        if answer.decided("reject", "revise") and answer.state in ("unchecked", "dropped"):
            await self._reply.withhold_draft(answer.waiting)
        return await self._go_on()

    async def _go_on(self) -> Ending:
        scene, ledger, turn = self._scene, self._scene.ledger, self._scene.turn
        if any(not s.idempotent and (s.turn == turn.id or not turn.rerun_allowed) for s in ledger.starts):
            await self._reply.say_unfinished([])
            return "unknown"
        answers = await self._open_answers()
        paused_nodes = {each.path[0] for each in (*ledger.waiting, *(a.waiting for a in answers))}
        if not paused_nodes <= scene.shape.root.nodes.keys() or self._was_lost_in_probe(answers):
            return await self._close("changed", notes.CHANGED)
        live = [answer for answer in answers if answer.state in ("unchecked", "given")]
        if not turn.rerun_allowed and (live or not answers or any(a.state == "skipped" for a in answers)):
            self._repeats = self._find_repeats(answers)
            if self._repeats:
                return "unknown"
        given: list[Answer] = []
        for answer in live:
            match await deciding.check(scene, self._speech, answer):
                case Run() as run:
                    return await self._after(run)
                case "gone":
                    return await self._close("changed", notes.CHANGED)
                case "asks_anew":
                    return "changed"
            if await self._steps.still_waits(answer.waiting):
                await deciding.give(scene, answer)
                given.append(answer)
            answer.state = "given"
        for answer in answers:
            if answer.state == "skipped" and not answer.waiting.is_tool_call:
                await deciding.end_branch(scene, answer.waiting)
        if answers:
            await scene.persist()
        await note_root_breakpoints(scene)
        unanswered = [*ledger.waiting, *(a.waiting for a in answers if a.state == "dropped")]
        at_root_breakpoint = any(each.gate == "breakpoint" and len(each.spots) == 1 for each in unanswered)
        only_drops = (
            unanswered and answers and not live and not any(a.state == "given" for a in ledger.answers)
        )
        if at_root_breakpoint or only_drops:
            return await self._when_waiting([])
        run = await Run(scene, self._speech).finish()
        # Today's graph has no such task if a node around it was renamed or rewired.
        missed = [a for a in given if a.waiting.task and a.waiting.task not in run.trace.tasks]
        if missed and not (run.error or run.stopped):
            ledger.answers = [answer for answer in ledger.answers if answer not in missed]
            return "changed" if await note_pauses(scene, run) else await self._close("changed", notes.CHANGED)
        return await self._after(run)

    async def _after(self, run: Run) -> Ending:
        self._scene.ledger.forked |= has_forked(self._scene, run.trace)
        self._paused_tool_keys += [
            key for key, tool in run.guard.logged_tools.items() if isinstance(tool.error, GraphInterrupt)
        ]
        self._scene.ledger.lost_results |= find_lost_results(run.trace)
        try:
            if isinstance(run.error, UnreadablePauseError):
                raise run.error
            fresh = await note_pauses(self._scene, run)
        except (UnsafePause, UnreadablePauseError) as error:
            self._error = error
            return await self._close("failed", notes.UNSAFE)
        if isinstance(run.error, GateChangedError):
            return await self._close("changed", notes.CHANGED)
        if isinstance(run.error, DivergedReplayError):
            self._error = run.error
            rejections = [
                notes.rejection(a)
                for a in await self._open_answers()
                if any(d.note for _, d in a.decided("reject"))
            ]
            return await self._close("unasked", " ".join([notes.UNASKED, *rejections]))
        if run.error:
            self._error = run.error
            await mark_nodes_finished(self._scene, run.trace)
            return await self._after_failure(run)
        if run.stopped:
            return "stopped"
        notices = find_notices(run)
        self._speech.add(
            said for notice in notices for said in value_answer(notice, self._speech.opening.turn)
        )
        if self._scene.ledger.waiting or any(a.state == "dropped" for a in await self._open_answers()):
            ending = await self._when_waiting(fresh)
            return "changed" if ending == "paused" and run.guard.observer.superseded else ending
        if notices:
            return await self._close("abandoned", " ".join(map(str, notices)))
        await self._reply.say_answer(run.trace.state)
        if told := self._reply.untold(run.trace.state):
            await self._close(None, "", told)
        self._is_finished = True
        return "done"

    async def _after_failure(self, run: Run) -> Ending:
        """An answer that its node cannot take would fail for ever, so the question is asked afresh."""
        ledger = self._scene.ledger
        for answer in await self._open_answers():
            task = run.trace.tasks.get(answer.waiting.task)
            if answer.state != "given" or task is None or task.error is not run.error:
                continue
            answer.failures += 1
            is_invalid = run.error is not None and is_invalid_resume(run.error)
            # A tool that fails took its answer well, and is for people to run again or not.
            if is_invalid or (answer.failures > 1 and not task.tools):
                waiting = answer.waiting
                await self._steps.answer(waiting)
                ledger.answers.remove(answer)
                ledger.starts = [
                    start for start in ledger.starts if start.spots[0].task != waiting.task or not is_invalid
                ]
                pause = replace(waiting.pause, id=digest(self._scene.turn.id, waiting.pause.id))
                ledger.waiting.append(replace(waiting, pause=pause))
                if is_invalid:
                    return "changed"
        return "failed"

    async def _when_waiting(self, fresh: list[Waiting]) -> Ending:
        if self._scene.ledger.waiting:
            await self._reply.say_unfinished(fresh)
            return "paused"
        dropped = [answer for answer in await self._open_answers() if answer.state == "dropped"]
        await self._drop_settled()
        if await deciding.skip(self._scene, dropped):
            return await self._go_on()
        return await self._close("abandoned", " ".join(map(notes.rejection, dropped)))

    async def _close(self, ending: Ending | None, reason: str, told: list[str] | None = None) -> Any:
        """Drop what is unfinished. With an ending, a repeat of this turn finds it and does no more."""
        scene = self._scene
        await self._drop_settled()
        # Before a new message, the turn's id is left out: it would say that the message was sent.
        metadata = stamp(scene.turn.id if ending or not reason else "", self._speech.opening)
        metadata |= {ENDING: ending} if ending else {}
        is_paused = bool(scene.ledger.waiting or await self._open_answers())
        await close_with_notes(scene, metadata, ending, reason, told or [], is_paused=is_paused)
        scene.ledger, self._is_finished = Ledger(self._speech.opening.turn), ending is not None
        return ending

    async def _drop_settled(self) -> None:
        ledger = self._scene.ledger
        ledger.waiting = [each for each in ledger.waiting if await self._steps.still_waits(each)]
        ledger.starts = [each for each in ledger.starts if await self._steps.is_open(each.spots)]
        ledger.records = {
            name: each for name, each in ledger.records.items() if await self._steps.is_open(each.spots)
        }
        for answer in ledger.answers:
            answer.is_spent = answer.is_spent or not await self._steps.is_open(answer.waiting.spots)

    async def _open_answers(self) -> list[Answer]:
        return [each for each in self._scene.ledger.answers if await self._steps.still_waits(each.waiting)]

    def _was_lost_in_probe(self, open_answers: list[Answer]) -> bool:
        """Whether a crash hid that a task, tried again, finished without asking."""
        return any(a.state == "unchecked" and a not in open_answers for a in self._scene.ledger.answers)

    def _find_repeats(self, open_answers: list[Answer]) -> list[tuple[str, Json]]:
        """The approved actions that a run would carry out again. A task that is held does not run."""
        ledger = self._scene.ledger
        unanswered = [
            *ledger.waiting,
            *(a.waiting for a in open_answers if a.state in ("dropped", "skipped")),
        ]
        held = {waiting.task for waiting in unanswered}
        records = (record for name, record in ledger.records.items() if name not in held)
        return list(
            {key: action for record in records for key, action in record.completed_actions.items()}.values()
        )
