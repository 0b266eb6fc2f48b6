"""Receives the events of one run from the monitor and the chat models, and applies the replay checks."""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, NoReturn

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.errors import GraphInterrupt
from pydantic import TypeAdapter

from ....approvals.pauses import ABANDON
from ..analysis.graph_code import UnreadablePauseError
from ..internals import CONFIG_KEY_SCRATCHPAD
from ..ledger import Answer
from ..pause_builder import build_pause
from ..scene import Scene
from ..trace import Task, Trace
from .answer_check import GateChangedError, Superseded, resolve_answer
from .divergence import DivergedReplayError, DivergenceCheck
from .model_calls import ModelCallLog
from .monitor import Operation
from .recorder import Recorder


class ReplayStopped(BaseException):
    """Not an `Exception`, which the task's own `except Exception` would answer with its fallback."""


class Observer:
    def __init__(
        self, scene: Scene, trace: Trace, on_model_call: Callable[[Task], Callable[[], None] | None]
    ) -> None:
        self._scene, self._trace, self._on_model_call = scene, trace, on_model_call
        self._stopped_tasks: set[Task] = set()
        self.recorder = Recorder(scene, trace)
        self.divergence = DivergenceCheck(scene.shape, scene.ledger)
        self.superseded: list[Superseded] = []
        self.error: Exception | None = None

    def on_operation(
        self, operation: Operation, frame: FrameType, *, has_effect: bool, is_recorded: bool
    ) -> None:
        if (task := self.recorder.get_current_task()) is None:
            return
        handled = sys.exception()
        if task in self._stopped_tasks:
            # `finally` and `__exit__` may clean up, but no handler may go on.
            if isinstance(handled, ReplayStopped) and not operation.is_in_fallback:
                return
            raise ReplayStopped
        if isinstance(handled, GraphInterrupt | ReplayStopped) and not operation.is_in_fallback:
            return
        activity = self.recorder.get_activity(task)
        if not has_effect:
            activity.model_calls.call_site = operation.key
        if is_recorded:
            activity.operation_counts[operation.key] += 1
            activity.last_locals[operation.key] = operation.code, dict(frame.f_locals)
            try:
                count = activity.operation_counts[operation.key]
                if approval := self.divergence.check_operation(task, operation, count, frame):
                    self.divergence.check_variables(approval, frame)
                    self.recorder.note_approval(task, approval)
            except DivergedReplayError as error:
                self._stop(task, error)
        if has_effect:
            activity.note_effect()

    def on_interrupt(self, frame: FrameType) -> None:
        config = var_child_runnable_config.get() or {}
        scratchpad = config.get("configurable", {}).get(CONFIG_KEY_SCRATCHPAD)
        if (task := self.recorder.get_current_task()) is None or scratchpad is None:
            return
        call = self.recorder.note_interrupt(task, scratchpad.interrupt_counter, frame)
        answers = self._get_answers(task, call.index)
        if (
            call.index >= len(scratchpad.resume)
            or not answers
            or answers[0].waiting.earlier_answers != call.index
        ):
            return
        payload, schema = frame.f_locals["value"], frame.f_locals["response_schema"]
        schema = schema if isinstance(schema, dict | None) else TypeAdapter(schema).json_schema()
        place = self._trace.places.get(getattr(config.get("callbacks"), "parent_run_id", None))
        tool = place.tool if place and place.tool and place.tool.task is task else None
        try:
            pause = build_pause(self._scene, "", payload, schema, task, tool, call.stack)
            value = resolve_answer(self._scene, answers[0], call, pause, payload)
        except (DivergedReplayError, GateChangedError, UnreadablePauseError) as error:
            self._stop(task, error)
        self._deliver(task, answers, scratchpad.resume, value)

    def get_model_call_log(self) -> ModelCallLog | None:
        task = self.recorder.get_current_task()
        return task and self.recorder.get_activity(task).model_calls

    def on_model_call(self) -> Callable[[], None] | None:
        task = self.recorder.get_current_task()
        return self._on_model_call(task) if task and self._scene.ledger.answers else None

    def _get_answers(self, task: Task, first_index: int) -> list[Answer]:
        return [
            answer
            for answer in self._scene.ledger.answers
            if answer.state == "given"
            and answer.waiting.task == task.spot.task
            and answer.waiting.earlier_answers >= first_index
        ]

    def _deliver(self, task: Task, answers: list[Answer], resume_values: list[Any], value: Any) -> None:
        """`answers` are those from this `interrupt()` on. Without a resume value, it pauses."""
        answer, index = answers[0], answers[0].waiting.earlier_answers
        self.divergence.mark_read(answer)
        if value is ABANDON:
            answer.state = "dropped"
            del resume_values[index:]
        elif isinstance(value, Superseded):
            self.superseded += [value, *(Superseded(later, []) for later in answers[1:])]
            del resume_values[index:]
        else:
            resume_values[index] = value
            self.recorder.note_answer(task, answer)

    def _stop(self, task: Task, error: Exception) -> NoReturn:
        self.error = self.error or error
        self._stopped_tasks.update(task.lineage)
        raise ReplayStopped from error
