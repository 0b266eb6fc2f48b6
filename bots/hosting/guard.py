"""Stands before every task and tool: holds what nobody has answered, and records approved starts."""

import logging
import threading
from collections.abc import Callable
from typing import Any, NoReturn
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolCall
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.errors import GraphBubbleUp, GraphInterrupt

from ...approvals.pauses import edit_notice, tells_of_edits
from . import notes
from .approval_scope import enter_scope, leave_scopes
from .cover import Cover, Word
from .ledger import Answer, Start, Waiting
from .lookout import Lookout
from .plain import digest, plain
from .replay.answer_check import GateChangedError
from .replay.divergence import DivergedReplayError
from .replay.monitor import watch_functions
from .replay.observer import Observer
from .scene import Scene
from .tool_log import ToolLogEntry
from .trace import Task, ToolRun, Trace


class Halt(GraphBubbleUp):
    """Ends the run. Retries and error handlers let it through; the cause is in `Guard.error`."""


class ActionRefused(RuntimeError):
    """Something was about to run on an answer that was not meant for it, or for a second time."""


class Guard(BaseCallbackHandler):
    """Synchronous, since LangChain swallows the errors of an async handler for a sync tool."""

    raise_error = True

    def __init__(self, scene: Scene, trace: Trace, *, is_new_run: bool, probed: Answer | None) -> None:
        self._scene = scene
        self._trace = trace
        self._cover = Cover(scene.shape, scene.ledger)
        self.observer = Observer(scene, trace, self._on_model_call)
        self._is_new_run = is_new_run
        self._probed = probed
        self._lookout = Lookout()
        self.lookouts = [] if is_new_run else [self._lookout]
        """Further callbacks for the run. A new one has no breakpoint behind it."""
        self._lock = threading.Lock()
        self._started: set[str] = set()
        self._provisional: set[str] = set()
        """Tasks that count as an approved action only until they call a model."""
        self.logged_tools: dict[str, ToolRun] = {}
        self._tasks: dict[UUID, Task] = {}
        self.acting: set[str] = set()
        """Tasks in which an approved action started."""
        self.held_at_breakpoints: list[Task] = []
        self.error: Exception | None = None
        self.is_over = False

    @property
    def run_inline(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        # It waits for the database, so it needs a thread. But a thread costs a task for every event,
        # even an ignored one, so it goes without wherever no tool can start.
        metadata = (var_child_runnable_config.get() or {}).get("metadata") or {}
        node = metadata.get("langgraph_node")
        return self._is_new_run if node is None else node in self._scene.shape.deferrable

    @property
    def ignore_chain(self) -> bool:
        return self._is_new_run and not self._scene.is_functional

    @property
    def ignore_llm(self) -> bool:
        return True

    @property
    def ignore_chat_model(self) -> bool:
        return True

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        # Handlers are called in no fixed order.
        self._trace.on_chain_start(serialized, inputs, run_id=run_id, **kwargs)
        if task := self._trace.running.get(run_id):
            self._tasks[run_id] = task
            self._admit(run_id, task, lambda: self._admit_task(task))
        elif self.lookouts:
            self._lookout.on_chain_start(serialized, inputs, run_id=run_id)
            stops, caller = self._lookout.stops.get(run_id), self._trace.places[run_id].task
            if stops and caller and self._scene.breakpoints.would_pass(caller, stops, self._scene.ledger):
                # As the subgraph itself did when it first came to the breakpoint.
                raise GraphInterrupt

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        try:
            if task := self._tasks.pop(run_id, None):
                self.observer.divergence.check_end(task)
        except DivergedReplayError as error:
            self._halt(error)

    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **kwargs: Any) -> None:
        self._trace.on_tool_start(serialized, input_str, run_id=run_id, **kwargs)
        if tool := self._trace.tools.get(run_id):
            self._admit(run_id, tool.task, lambda: self._admit_tool(tool))

    def before_call(self, namespace: str, call: ToolCall) -> tuple[str, str]:
        """The hook of `tool_calls`."""
        if (task := self._trace.tasks.get(namespace)) is None:
            return "", ""
        task.tool_call = call["name"], call["args"]
        for answer in self._scene.ledger.answers:
            if answer.waiting.task == namespace and answer.state == "skipped":
                return notes.rejection(answer), ""
            if answer.waiting.task == namespace and tells_of_edits(answer.waiting.pause):
                return "", ""
        word = self._cover.of_task(task)
        return "", edit_notice(*word) if word else ""

    def _halt(self, cause: Exception) -> NoReturn:
        self.error = self.error or cause
        raise Halt

    def _admit(self, run_id: UUID, task: Task, check: Callable[[], bool]) -> None:
        try:
            if self.error or self.observer.error or self.is_over:
                raise Halt
            if check():
                return
        except Exception as error:
            self.error = self.error or (None if isinstance(error, Halt) else error)
            self._trace.hold(run_id, task)
            raise Halt from error
        self._trace.hold(run_id, task)
        # With no interrupt in it, this leaves what the task had saved as it is.
        raise GraphInterrupt

    def _admit_task(self, task: Task) -> bool:
        scene, namespace = self._scene, task.spot.task
        if self._is_new_run:
            if task.parent is None:
                scene.saver.flush_here()
            return True
        dropped = [answer.waiting for answer in scene.ledger.answers if answer.state == "dropped"]
        if any(_holds(waiting, task) for waiting in (*scene.ledger.waiting, *dropped)):
            return False
        if self._probed and not self._is_part_of_probe(task, self._probed.waiting):
            return False
        if scene.shape.has_breakpoints and scene.breakpoints.under(task, scene.ledger):
            self.held_at_breakpoints.append(task)
            return False
        self.observer.divergence.check_start(task.path[-1], task.parent)
        word = self._enter_scope(task)
        if word and not task.is_function and not scene.shape.may_act(task.path):
            return True
        if word and not self._is_within_action(task) and not scene.shape.runs_tools(task.path):
            # The name of the node that asked would blame a step that has finished.
            is_unnamed = any(answer.waiting.path[-1] == word[0].action for answer in scene.ledger.answers)
            name = task.path[-1] if is_unnamed or namespace in self._provisional else word[0].action
            self._record(
                namespace, name, word[1].args or word[0].args, task, word, retried=task.error is not None
            )
        return True

    def _enter_scope(self, task: Task) -> Word | None:
        """The decision that `task` acts on, if any."""
        scene, word = self._scene, self._cover.of_task(task)
        with self._lock:
            answer = enter_scope(scene.ledger, task)
        if answer is None:
            return word
        if word is None:
            self._provisional.add(task.spot.task)
        if task.is_function or scene.shape.may_act(task.path):
            watch_functions(scene.shape.find_node_functions(task.path), can_pause=False)
        # A resumed task, or a caller of one, receives the approval only at its `interrupt()`.
        if all(task.spot not in each.waiting.spots for each in scene.ledger.answers):
            is_action = answer.waiting.gate != "tool" and not answer.has_acted
            self.observer.recorder.note_approval(task, answer, is_action=is_action)
            for caller in task.lineage[1:] if answer.waiting.gate == "breakpoint" else ():
                self.observer.recorder.note_approval(caller, answer)
        return word or answer.approval

    def _on_model_call(self, task: Task) -> Callable[[], None] | None:
        """Ends the approval's scope. A task without an effect so far stops counting as its action."""
        scene, get_activity = self._scene, self.observer.recorder.get_activity
        if get_activity(task).approval is None:
            return None
        leave_scopes(scene.ledger, task)
        released = {
            each.spot.task
            for each in task.lineage
            if each.spot.task in self._provisional
            and (each.is_function or scene.shape.nodes_at(each.path))
            and not get_activity(each).has_effect
            and (
                not each.tools
                or any(each.spot in answer.waiting.spots[1:] for answer in scene.ledger.answers)
            )
        }
        self._provisional -= released
        self._started -= released
        if self.acting.isdisjoint(released):
            return None

        def release_starts() -> None:
            with self._lock:
                self.acting -= released
                scene.ledger.starts = [
                    start for start in scene.ledger.starts if start.spots[0].task not in released
                ]
                scene.persist_ledger_here()

        return release_starts

    def _admit_tool(self, tool: ToolRun) -> bool:
        scene, task = self._scene, tool.task
        if self._probed and (gate := self._probed.waiting).gate in ("call", "batch"):
            return any(spot.task == task.spot.task for spot in gate.spots[1:])
        self.observer.divergence.check_start(tool.name, task)
        if self._cover.rejects(tool):
            raise GateChangedError(
                f"The graph tried to run a call of {tool.name!r} that was rejected or edited."
            )
        if self._cover.could_take_answer(tool):
            raise ActionRefused(notes.shared_task(tool.name, task.path[-1]))
        approval = self.observer.recorder.get_activity(task).approval
        word = self._cover.of_tool(tool)
        entry = None if word and word[0].action == tool.name else self._log_tool(tool)
        if word is None and task.spot.task in self._provisional:
            scopes = (answer for answer in reversed(scene.ledger.answers) if task.spot in answer.scope)
            word = next(scopes).approval
        if approval:
            approval.has_acted = True
        if word and tool in task.tools and (task.is_tool_call or not self._is_within_action(task)):
            # A tool that asks for itself acts on the decision's values, not on those it was called with.
            args = word[1].args if word[1].edited and word[0].action == tool.name else plain(tool.args)
            key = digest(task.spot.task, tool.name, tool.call_id, args)
            retried = task.error is not None or any(other.error for other in task.tools)
            self._record(key, tool.name, args, task, word, retried=retried, call_id=tool.call_id, entry=entry)
        else:
            scene.persist_here(with_ledger=False, tool_call=entry)
        return True

    def _log_tool(self, tool: ToolRun) -> ToolLogEntry | None:
        """None for a tool that asks for approval itself, since its request tells whether it ran."""
        own = (
            a
            for a in self._scene.ledger.answers
            if a.waiting.gate == "tool" and a.waiting.task == tool.task.spot.task
        )
        if any(answer.approval or answer.decided("reject", "revise", "filed") for answer in own):
            return None
        args = plain(tool.args)
        key = digest(tool.task.spot.task, tool.name, tool.call_id, args)
        self.logged_tools[key] = tool
        return ToolLogEntry(key, tool.name, args)

    def _is_within_action(self, task: Task) -> bool:
        enclosing = (each.spot.task for each in task.lineage if each is not task or not task.error)
        return any(name in self._started and name not in self._provisional for name in enclosing)

    def _is_part_of_probe(self, task: Task, gate: Waiting) -> bool:
        lineage = {each.spot.task for each in task.lineage}
        if gate.task in lineage or any(spot.task == task.spot.task for spot in gate.spots):
            return True
        # A gate that moved from before the calls to around each shows only once they are tried.
        return gate.gate == "batch" and self._scene.shape.runs_tools(task.path)

    def _record(
        self,
        key: str,
        name: str,
        args: dict[str, Any],
        task: Task,
        word: Word,
        *,
        retried: bool,
        call_id: str | None = None,
        entry: ToolLogEntry | None = None,
    ) -> None:
        scene = self._scene
        asked_here = word[0].action == name or (key == task.spot.task and key not in self._provisional)
        is_idempotent = (
            asked_here and (word[0].idempotent or scene.shape.is_idempotent(word[0].action))
        ) or any(map(scene.shape.is_idempotent, (name, task.path[-1])))
        with self._lock:
            if retried and key in self._started and not is_idempotent:
                raise ActionRefused(f"{name!r} was approved once and failed, so it is not retried unasked.")
            self._started.add(key)
            self.acting.add(task.spot.task)
            start = Start(key, name, args, task.spots, scene.turn.id, is_idempotent, call_id)
            earlier = scene.ledger.starts
            scene.ledger.starts = [*(other for other in earlier if other.key != key), start]
            try:
                scene.persist_here(tool_call=entry)
            except Exception:
                scene.ledger.starts = earlier
                raise


def _holds(waiting: Waiting, task: Task) -> bool:
    spots = waiting.spots[1:] if waiting.gate == "breakpoint" else waiting.spots
    return bool(spots) and spots[0].task == task.spot.task


def _is_not_ours(record: logging.LogRecord) -> bool:
    return not (isinstance(record.args, tuple) and record.args[:1] == (Guard.__name__,))


# LangChain logs whatever a callback raises as a warning, and here raising is the job.
logging.getLogger("langchain_core.callbacks.manager").addFilter(_is_not_ours)
