"""Giving a decision to the graph, once it is sure that today's code still asks the same question."""

from dataclasses import replace
from typing import Literal

from ...approvals.pauses import ABANDON, answer_to, is_hand_written, questions_of
from ...approvals.question import Pause, ResumeValues
from .approval_scope import open_scope
from .branches import nodes_started_by
from .breakpoints import UNSEEN
from .contract import Resume
from .internals import NO_WRITES, read_task_statuses
from .ledger import Answer, Ledger, Waiting
from .pausing import note_pauses
from .running import Run
from .scene import Scene
from .settings import AgentSettings
from .shape import downstream
from .speech import Speech
from .steps import ROOT

Check = Literal["same", "asks_anew", "gone"]


def add_missing_resume_values(ledger: Ledger, settings: AgentSettings) -> None:
    """Format 1 stored none. These reproduce a hand-written pause's card until the resumed code is read."""

    def upgrade(waiting: Waiting) -> Waiting:
        pause, answers = waiting.pause, settings.answers
        if waiting.operation_counts is not None or pause.resume_values or not is_hand_written(pause):
            return waiting
        if isinstance(pause.value, str) or answers.reply is not None:
            values = ResumeValues("text", reply="{text}", reject=answers.reject)
        else:
            values = ResumeValues("approval", approve=True, reject=answers.reject, edit=answers.edit)
        return replace(waiting, pause=replace(pause, resume_values=values))

    ledger.waiting = list(map(upgrade, ledger.waiting))
    for answer in ledger.answers:
        answer.waiting = upgrade(answer.waiting)


def take(scene: Scene, resume: Resume) -> Answer | None:
    """Enter the decision in the ledger. None if its pause is not one that waits."""
    ledger = scene.ledger
    earlier = next((a for a in ledger.answers if a.waiting.pause.id == resume.pause.id), None)
    if earlier and earlier.decisions == resume.decisions:
        return earlier
    waiting = next((each for each in ledger.waiting if each.pause.id == resume.pause.id), None)
    if waiting is None:
        return None
    is_dropped = answer_to(waiting.pause, resume.decisions) is ABANDON
    ledger.waiting.remove(waiting)
    # Answering a question that was asked afresh is a person's word to run its task again.
    ledger.starts = [start for start in ledger.starts if start.spots[0].task != waiting.task]
    answer = Answer(
        waiting, questions_of(waiting.pause), resume.decisions, "dropped" if is_dropped else "unchecked"
    )
    if not is_dropped:
        open_scope(answer)
    ledger.answers.append(answer)
    return answer


async def check(scene: Scene, speech: Speech, answer: Answer) -> Check | Run:
    """A run, if trying the pause again failed or was stopped."""
    waiting = answer.waiting
    pause = waiting.pause
    if pause.breakpoint:
        return (
            "same"
            if pause.version == UNSEEN or scene.shape.breakpoints_at(waiting.path, pause.breakpoint)
            else "gone"
        )
    if waiting.gate in ("node", "tool"):
        # The resumed run compares the payload, at the `interrupt()` call.
        is_removed = waiting.is_in_source and not scene.shape.has_interrupt(
            waiting.gate, waiting.path, pause.node
        )
        return "gone" if is_removed else "same"
    version = scene.shape.version(waiting.gate, waiting.path, pause.node)
    if version == pause.version or (version is None and answer.state == "given"):
        return "same"
    return await _try_again(scene, speech, answer)


async def give(scene: Scene, answer: Answer) -> None:
    waiting = answer.waiting
    value = answer_to(waiting.pause, answer.decisions)
    if waiting.gate != "breakpoint":
        await scene.steps.answer(waiting, value)
    elif edits := scene.breakpoints.edits(waiting, value):
        await scene.steps.update(waiting.spots[0].graph, edits)
        # Whoever decides on another breakpoint of this step must see the new values.
        scene.ledger.waiting = [other for other in scene.ledger.waiting if other.spots != waiting.spots]
    answer.state = "given"


async def skip(scene: Scene, dropped: list[Answer]) -> bool:
    """Let approved siblings go on without the dropped tasks, if nothing ahead depends on those."""
    step = dropped[0].waiting.spots[-1].step
    if not any(a.state == "given" and a.waiting.spots[-1].step == step for a in scene.ledger.answers):
        return False
    nodes = [answer.waiting for answer in dropped if not answer.waiting.is_tool_call]
    if nodes and not await _can_end_branches(scene, nodes):
        return False
    for answer in dropped:
        answer.state = "skipped"
    await scene.persist()
    return True


async def end_branch(scene: Scene, waiting: Waiting) -> None:
    await scene.steps.write(ROOT, waiting.spots[0].task_id, [(NO_WRITES, None)])


async def _can_end_branches(scene: Scene, nodes: list[Waiting]) -> bool:
    saved, graph = await scene.steps.latest(), scene.shape.root
    if not saved or any(len(waiting.spots) > 1 or waiting.gate == "breakpoint" for waiting in nodes):
        return False
    writes = [w for status in read_task_statuses(saved.pending_writes or ()).values() for w in status.output]
    coming = nodes_started_by(writes)
    lost = downstream(graph, {waiting.path[0] for waiting in nodes})
    return bool(coming) and lost.isdisjoint(coming | downstream(graph, coming))


async def _try_again(scene: Scene, speech: Speech, answer: Answer) -> Check | Run:
    waiting = answer.waiting
    answer.state = "unchecked"
    await scene.persist()
    await scene.steps.answer(waiting)
    run = await Run(scene, speech, probed=answer).finish()
    if run.error or run.stopped:
        return run
    fresh = await note_pauses(scene, run)
    for each in fresh:
        if each.interrupt == waiting.interrupt and _describe_questions(waiting.pause) == _describe_questions(
            each.pause
        ):
            scene.ledger.waiting.remove(each)
            answer.waiting = replace(
                waiting,
                pause=replace(waiting.pause, version=each.pause.version),
                call_id_in_source=each.call_id_in_source,
            )
            return "same"
    if not fresh or waiting.earlier_answers or not _asks_all_that_was_refused(answer, fresh):
        return "gone"
    scene.ledger.answers.remove(answer)
    return "asks_anew"


def _describe_questions(pause: Pause) -> list[object]:
    """The resumed run compares the values of a hand-written pause."""
    if pause.resume_values:
        return []
    return [(q.kind, q.action, q.args, q.can_approve, q.can_edit) for q in questions_of(pause)]


def _asks_all_that_was_refused(answer: Answer, fresh: list[Waiting]) -> bool:
    """Otherwise answering the new question would let a rejected or edited call through as it was."""
    asked = [(q.action, q.args) for each in fresh for q in questions_of(each.pause)]
    return all(
        (question.action, question.args) in asked
        for question, decision in answer.decided("approve", "reject")
        if decision.verdict == "reject" or decision.edited
    )
