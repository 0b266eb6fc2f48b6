"""After an approval in a node, a tool or at a breakpoint, the steps up to the next model call or pause.

The scope passes from step to step. It ends only if every task that had it in one step called a model or
paused, so that a model call on one branch does not end it for another.
"""

from .ledger import Answer, Ledger, Spot
from .trace import Task


def open_scope(answer: Answer) -> None:
    waiting = answer.waiting
    if answer.approval is None or answer.approval[0].kind == "plan" or waiting.gate in ("call", "batch"):
        return
    gate, *callers = waiting.spots
    # A breakpoint stands before the tasks of its step.
    answer.scope = [Spot(gate.graph, gate.step - 1) if waiting.gate == "breakpoint" else gate, *callers]


def enter_scope(ledger: Ledger, task: Task) -> Answer | None:
    """The latest approval in whose scope `task` starts."""
    has_own_answer = any(answer.waiting.task == task.spot.task for answer in ledger.answers)
    for answer in reversed(ledger.answers):
        if task.spot in answer.scope:
            if task.spot.task not in answer.scope_exits:
                return answer
        elif not has_own_answer and _inherits_scope(answer, task):
            answer.scope.append(task.spot)
            answer.scope_exits = [
                name for name in answer.scope_exits if all(name != spot.task for spot in task.spots)
            ]
            return answer
    return None


def leave_scopes(ledger: Ledger, task: Task) -> None:
    """`task` has called a model or paused, and with it its callers."""
    for answer in ledger.answers:
        if task.spot in answer.scope:
            answer.scope_exits = list(
                dict.fromkeys([*answer.scope_exits, *(spot.task for spot in task.spots)])
            )


def _inherits_scope(answer: Answer, task: Task) -> bool:
    earlier = [spot for spot in answer.scope if spot.graph == task.spot.graph and spot.step < task.spot.step]
    if earlier and not task.is_function:
        last_step = max(spot.step for spot in earlier)
        sources = [spot for spot in earlier if spot.step == last_step]
    else:
        sources = [task.parent.spot] if task.parent and task.parent.spot in answer.scope else []
    return any(spot.task not in answer.scope_exits for spot in sources)
