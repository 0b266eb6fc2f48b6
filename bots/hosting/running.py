"""One run of the graph, until it ends, pauses, fails or is stopped."""

import asyncio
import traceback
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import asdict
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import PendingWrite
from langgraph.errors import GraphDrained
from langgraph.runtime import RunControl
from sqlalchemy.exc import SQLAlchemyError

from ...approvals.question import Json
from ...approvals.reports import receiver
from ...approvals.tool_calls import ToolCalls
from ..storage.checkpoints import StaleState
from ..storage.database import Database
from .answers import Opening
from .contract import Replaced
from .guard import Guard
from .handoffs import Handoffs
from .internals import RESUME
from .ledger import Answer
from .replay import model_calls, monitor
from .replay.observer import ReplayStopped
from .reports import Reports
from .routing import missing_routes
from .scene import Scene
from .speech import Speech
from .tool_calls import call_hook, handoffs
from .trace import StreamingTrace, Trace

TURN = "sayso_turn"
ENDING = "sayso_ending"


def stamp(turn: str, opening: Opening) -> Json:
    """The metadata of a turn's checkpoints."""
    return {TURN: turn} | {f"sayso_opening_{name}": value for name, value in asdict(opening).items()}


def opening_of(metadata: Any) -> Opening:
    return Opening(*(metadata.get(f"sayso_opening_{name}", "") for name in Opening.__dataclass_fields__))


def is_ours(error: BaseException) -> bool:
    """Whether the bot must deal with it, as opposed to a fault of the graph or of its own database."""
    frames = (frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__))
    return isinstance(error, Replaced | StaleState) or (
        isinstance(error, SQLAlchemyError) and Database.run_here.__code__ in frames
    )


class Run:
    """With `probed`, only that pause's task runs, unanswered, to show what it asks today."""

    def __init__(self, scene: Scene, speech: Speech, input: Any = None, probed: Answer | None = None) -> None:
        self._scene = scene
        self._speech = speech
        self._input = input
        self._control = RunControl()
        self._loop = asyncio.get_running_loop()
        self._task: asyncio.Task[None] | None = None
        self.trace = (StreamingTrace if scene.streaming else Trace)(speech, self._on_change)
        self.guard = Guard(scene, self.trace, is_new_run=input is not None, probed=probed)
        self._reports = Reports(speech)
        self.error: Exception | None = None
        self.stopped = False

    async def finish(self) -> Run:
        stop = self._scene.turn.stop
        waiter = asyncio.create_task(stop.wait())
        waiter.add_done_callback(lambda _: self._stop_if_safe())
        self._stop_if_safe()
        self._task = asyncio.create_task(self._stream())
        try:
            await self._task
        except GraphDrained:
            self.stopped = True
        except asyncio.CancelledError:
            if not self.stopped or cast(asyncio.Task, asyncio.current_task()).cancelling():
                raise
        except Exception as error:
            if is_ours(error):
                raise
            self.error = error
        except ReplayStopped, BaseExceptionGroup:
            if self.guard.observer.error is None:
                raise
        finally:
            # A sync node cannot be cancelled, but it can be kept from starting anything more.
            self.guard.is_over = True
            self._reports.close()
            waiter.cancel()
            self._scene.steps.forget()
        if self.guard.error and is_ours(self.guard.error):
            raise self.guard.error
        self.error = self.guard.observer.error or self.guard.error or self.error
        await self._speech.sent()
        return self

    async def _stream(self) -> None:
        scene = self._scene
        graph = scene.shape.root
        context = await scene.mapping.context(scene.turn.speaker)
        routes = await missing_routes(scene, graph) if self._input is None else []

        def amend(writes: list[PendingWrite]) -> list[PendingWrite]:
            tasks = {task for task, _, _ in writes}
            # The observer changes a task's list of answers, which the saver may have cached.
            seen = [(task, n, list(v) if n == RESUME and isinstance(v, list) else v) for task, n, v in writes]
            return [*seen, *(route for route in routes if route[0] in tasks)]

        configurable = scene.mapping.configurable(context, scene.turn.speaker)
        config: RunnableConfig = {
            **scene.steps.config_for_run(amend if self._input is None else None, configurable),
            "metadata": stamp(scene.turn.id, self._speech.opening),
            "callbacks": [self.trace, self.guard, *self.guard.lookouts, ToolCalls(), self._reports],
            "recursion_limit": scene.recursion_limit,
        }
        call_hook.set(self.guard.before_call)
        monitor.listener.set(self.guard.observer)
        model_calls.listener.set(self.guard.observer)
        handoffs.set(Handoffs(self.trace))
        receiver.set(self._reports.receive)
        parts = graph.astream(
            self._input,
            config,
            context=context,
            stream_mode="custom",
            subgraphs=True,
            durability="sync",
            control=self._control,
            version="v2",
        )
        async with aclosing(cast(AsyncGenerator[Any], parts)) as stream:
            async for part in stream:
                await self._speech.event(part["ns"], part["data"])

    def _on_change(self) -> None:
        if self._scene.turn.stop.is_set() and not self.guard.is_over:
            self._drain_if_safe()
            self._loop.call_soon_threadsafe(self._stop_if_safe)

    def _drain_if_safe(self) -> bool:
        # Draining reaches subgraphs too, and one may be running within a tool or an approved action.
        is_acting = any(task.spot.task in self.guard.acting for task in list(self.trace.running.values()))
        # The first task puts the person's message into the state.
        if self.trace.tools or is_acting or (self._input is not None and not self.trace.tasks):
            return False
        self._control.request_drain()
        return True

    def _stop_if_safe(self) -> None:
        if self.stopped or self.guard.is_over or not self._scene.turn.stop.is_set():
            return
        if self._drain_if_safe() and self._task and self.trace.waits_only_for_models:
            self.stopped = self._task.cancel()
