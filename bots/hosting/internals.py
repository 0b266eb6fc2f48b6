"""Every name of LangGraph's that hosting uses and that is not public. Tests pin how each behaves."""

from langgraph._internal._constants import (
    CONFIG_KEY_CALL,
    CONFIG_KEY_CHECKPOINTER,
    CONFIG_KEY_RUNTIME,
    CONFIG_KEY_SCRATCHPAD,
    ERROR_SOURCE_NODE,
    INTERRUPT,
    NO_WRITES,
    NULL_TASK_ID,
    PULL,
    RESUME,
    RETURN,
    TASKS,
)
from langgraph._internal._serde import build_serde_allowlist
from langgraph._internal._typing import MISSING
from langgraph.func import _TaskFunction as TaskFunction
from langgraph.graph._branch import BranchSpec
from langgraph.pregel._algo import prepare_next_tasks
from langgraph.pregel._call import call as call_as_task
from langgraph.pregel._checkpoint import achannels_from_checkpoint, create_checkpoint
from langgraph.pregel._loop import PregelLoop, SyncPregelLoop
from langgraph.pregel._messages import StreamMessagesHandler
from langgraph.pregel._read import PregelNode
from langgraph.pregel._task_status import TaskStatus, read_task_statuses
from langgraph.pregel._write import ChannelWrite
from langgraph.pregel.main import _coerce_context as coerce_context

__all__ = [
    "CONFIG_KEY_CALL",
    "CONFIG_KEY_CHECKPOINTER",
    "CONFIG_KEY_RUNTIME",
    "CONFIG_KEY_SCRATCHPAD",
    "ERROR_SOURCE_NODE",
    "INTERRUPT",
    "MISSING",
    "NO_WRITES",
    "NULL_TASK_ID",
    "PULL",
    "RESUME",
    "RETURN",
    "TASKS",
    "BranchSpec",
    "ChannelWrite",
    "PregelLoop",
    "PregelNode",
    "StreamMessagesHandler",
    "SyncPregelLoop",
    "TaskFunction",
    "TaskStatus",
    "achannels_from_checkpoint",
    "build_serde_allowlist",
    "call_as_task",
    "coerce_context",
    "create_checkpoint",
    "prepare_next_tasks",
    "read_task_statuses",
]
