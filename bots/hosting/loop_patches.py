"""Corrections to LangGraph's execution loop."""

from concurrent.futures import Future
from functools import cache, wraps

from .internals import PregelLoop, SyncPregelLoop
from .replay.monitor import listener


@cache
def keep_handler_results() -> None:
    """LangGraph runs a finished `error_handler` again on resume. Restore its writes instead."""
    schedule_handlers = PregelLoop._resume_error_handlers_if_applicable

    @wraps(schedule_handlers)
    def schedule_unfinished_handlers(loop: PregelLoop) -> None:
        earlier_ids = set(loop.tasks)
        schedule_handlers(loop)
        handlers = {task_id: task for task_id, task in loop.tasks.items() if task_id not in earlier_ids}
        if handlers and listener.get():
            loop._reapply_writes_to_succeeded_nodes(handlers)

    PregelLoop._resume_error_handlers_if_applicable = schedule_unfinished_handlers  # pyright: ignore[reportAttributeAccessIssue]


@cache
def allow_subgraphs_without_checkpointer() -> None:
    """With `durability="sync"`, a sync subgraph waits for a checkpoint write even if it makes none."""
    finished: Future[None] = Future()
    finished.set_result(None)
    SyncPregelLoop._put_checkpoint_fut = finished  # pyright: ignore[reportAttributeAccessIssue]
