"""A tool that hands off to the parent graph ends its subgraph, and with it the results of parallel calls.

The parent's history would lack those results, which a model's API refuses, and a call that was still running
would be cancelled. So a hand-off waits for the other calls, and takes their results along.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import ToolMessage
from langgraph.types import Command

from . import notes
from .history import unanswered_calls
from .plain import messages_in
from .trace import Trace


class Handoffs:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._waiting_tasks: set[str] = set()

    def has_running_siblings(self, namespace: str) -> bool:
        """Of the task with this namespace. Other hand-offs do not count, or two would wait for each other."""
        self._waiting_tasks.add(namespace)
        if (task := self._trace.tasks.get(namespace)) is None:
            return False
        return any(
            (other.spot.graph, other.spot.step, other.path) == (task.spot.graph, task.spot.step, task.path)
            and other.spot.task not in self._waiting_tasks
            and other not in task.lineage
            for other in list(self._trace.running.values())
        )

    def add_sibling_results(self, items: Sequence[Any], namespace: str) -> list[Any]:
        task = self._trace.tasks.get(namespace)
        siblings = (
            other
            for other in list(self._trace.tasks.values())
            if task and (other.spot.graph, other.spot.step) == (task.spot.graph, task.spot.step)
        )
        outputs = [*(tool.output for other in siblings for tool in other.tools), *items]
        results = {each.tool_call_id: each for each in outputs if isinstance(each, ToolMessage)}

        def complete(command: Any) -> Command[Any]:
            messages = messages_in(command.update)
            missing = [
                results.get(call["id"] or "")
                or ToolMessage(notes.NO_RESULT, tool_call_id=call["id"], name=call["name"], status="error")
                for call in unanswered_calls(messages)
            ]
            return (
                replace(command, update={**command.update, "messages": [*messages, *missing]})
                if missing
                else command
            )

        return [complete(item) if is_handoff_command(item) else item for item in items]


def is_handoff_command(item: Any) -> bool:
    return isinstance(item, Command) and item.graph == Command.PARENT and isinstance(item.update, dict)
