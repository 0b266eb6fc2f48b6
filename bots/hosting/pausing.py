"""What a run that has ended is waiting for."""

import asyncio
import json
import logging
from dataclasses import replace

from langgraph.errors import GraphInterrupt
from langgraph.types import Interrupt

from ...approvals.question import Pause
from ...approvals.templates import find_placeholders
from . import notes
from .analysis.graph_code import identify_stack
from .approval_scope import leave_scopes
from .ledger import Waiting
from .pause_builder import build_pause, classify_gate
from .plain import digest, plain
from .replay.answer_check import Superseded, get_secret_digests
from .running import Run
from .scene import Scene
from .shape import has_breakpoints
from .trace import Task, ToolRun

log = logging.getLogger(__name__)

MAX_REVISIONS = 2
"""How many times in a row a question is asked again because its payload changed."""

_DEFAULT_INTERRUPT_ID = Interrupt(None).id


class UnsafePause(RuntimeError):
    """Resuming this pause would repeat an action or misplace an answer."""


async def note_pauses(scene: Scene, run: Run) -> list[Waiting]:
    """Add the new ones to the ledger, and give them. Raises `UnsafePause` or `UnreadablePauseError`."""
    ledger, observer, found = scene.ledger, run.guard.observer, []
    for record in observer.recorder.save_paused_tasks():
        log.warning(
            notes.describe_repeat(record), extra={"action": "repeat", "conversation": scene.turn.thread}
        )
    for superseded in reversed(observer.superseded):
        await scene.steps.answer(superseded.answer.waiting)
        ledger.answers = [answer for answer in ledger.answers if answer is not superseded.answer]
    for interrupt, task, tool in run.trace.interrupts.values():
        # A node that swallowed the interrupt has finished.
        if (
            not _is_notice(interrupt)
            and isinstance(task.error, GraphInterrupt)
            and await scene.steps.is_open(task.spots)
        ):
            await _check_safety(scene, task, tool)
            waiting = await _build_waiting(scene, run, interrupt, task, tool)
            earlier = next(
                (each for each in observer.superseded if each.answer.waiting.task == waiting.task), None
            )
            found.append(_supersede(scene, earlier, waiting) if earlier else waiting)
            leave_scopes(ledger, task)
    for task in (*run.trace.at_breakpoints, *run.guard.held_at_breakpoints):
        stopped = task in run.trace.at_breakpoints
        found += await asyncio.to_thread(scene.breakpoints.under, task, ledger, stopped=stopped)
    # What a task did before it asked something else is in its record, and is not in doubt.
    asking = {name for name, task in run.trace.tasks.items() if isinstance(task.error, GraphInterrupt)}
    ledger.starts = [start for start in ledger.starts if start.spots[0].task not in asking]
    return _add(scene, found) + await note_root_breakpoints(scene)


async def note_root_breakpoints(scene: Scene) -> list[Waiting]:
    if not has_breakpoints(scene.shape.root):
        return []
    return _add(scene, await asyncio.to_thread(scene.breakpoints.under, None, scene.ledger))


def find_notices(run: Run) -> list[object]:
    """The payloads of `NodeInterrupt`, which no resume value can answer."""
    return [interrupt.value for interrupt, _, _ in run.trace.interrupts.values() if _is_notice(interrupt)]


def _is_notice(interrupt: Interrupt) -> bool:
    return interrupt.id == _DEFAULT_INTERRUPT_ID


def _add(scene: Scene, found: list[Waiting]) -> list[Waiting]:
    dropped = (answer.waiting for answer in scene.ledger.answers if answer.state == "dropped")
    known = {_identity(waiting) for waiting in (*scene.ledger.waiting, *dropped)}
    new = [waiting for waiting in found if _identity(waiting) not in known]
    for waiting in new:
        _check_storable(waiting.pause)
    scene.ledger.waiting += new
    return new


def _identity(waiting: Waiting) -> object:
    return waiting.spots, waiting.path, waiting.interrupt, waiting.pause.breakpoint


def _check_storable(pause: Pause) -> None:
    """Values that pass through a checkpoint ahead of the pause need no check: they are compared on resume."""
    if not (pause.breakpoint or (pause.resume_values and find_placeholders(pause.resume_values.approve))):
        return
    try:
        json.dumps([pause.value, pause.tool_args], ensure_ascii=False).encode()
    except UnicodeEncodeError as error:
        raise UnsafePause(
            f"The payload of {pause.node!r} has the lone surrogate {error.object[error.start]!a}. "
            "A checkpoint would store it as '?', so the value that runs would not be the approved one."
        ) from None


async def _check_safety(scene: Scene, task: Task, tool: ToolRun | None) -> None:
    node = task.path[-1]
    if await scene.steps.latest(task.spot.graph) is None:
        raise UnsafePause(
            f"{node!r} paused in a subgraph that keeps no checkpoints: drop `checkpointer=False`."
        )
    others = [
        other for other in task.tools if other is not tool and not scene.shape.is_idempotent(other.name)
    ]
    approved = {start.name for start in scene.ledger.starts if start.spots[0].task == task.spot.task}
    if tool in task.tools and any(o.overlaps or o.call_id or o.name in approved for o in others):
        raise UnsafePause(notes.shared_task(tool.name, node))


async def _build_waiting(
    scene: Scene, run: Run, interrupt: Interrupt, task: Task, tool: ToolRun | None
) -> Waiting:
    call = run.guard.observer.recorder.get_activity(task).last_interrupt
    stack, pause_id = call.stack if call else [None], digest(scene.turn.id, interrupt.id)
    pause = build_pause(scene, pause_id, interrupt.value, interrupt.response_schema, task, tool, stack)
    gate = classify_gate(plain(interrupt.value), task, tool)
    return Waiting(
        pause,
        gate,
        task.spots,
        task.path,
        interrupt.id,
        earlier_answers=len(await scene.steps.answers(task.spot)),
        is_tool_call=task.is_tool_call,
        call_id=tool.call_id if tool else None,
        is_last=task.is_function or scene.shape.may_end_graph(task.path),
        started=tuple(sorted(task.started)),
        operation_counts=call.operation_counts if call else {},
        call_id_in_source=identify_stack(stack),
        is_in_source=scene.shape.has_interrupt(gate, task.path, pause.node),
        shown_variables=call.shown_variables if call else {},
        earlier_item_operations=call.earlier_item_operations if call else {},
        secret_digests=get_secret_digests(interrupt.value),
        clocks=call.clocks if call else (),
    )


def _supersede(scene: Scene, earlier: Superseded, waiting: Waiting) -> Waiting:
    old = earlier.answer.waiting
    if earlier.changed_keys:
        text = notes.describe_changed_keys(
            waiting.pause.node, earlier.changed_keys, scene.pause_reader.heading
        )
        if old.revision_count >= MAX_REVISIONS:
            raise UnsafePause(text)
        log.warning(text, extra={"action": "payload_changed", "conversation": scene.turn.thread})
    return replace(
        waiting, pause=replace(waiting.pause, replaces=old.pause.id), revision_count=old.revision_count + 1
    )
