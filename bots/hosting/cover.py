"""Which tasks and tool calls act on a person's word."""

from dataclasses import dataclass

from ...approvals.question import Decision, Json, Question
from .ledger import Answer, Ledger, Waiting
from .plain import plain
from .shape import Shape
from .trace import Task, ToolRun

Word = tuple[Question, Decision]


@dataclass(frozen=True)
class Cover:
    shape: Shape
    ledger: Ledger

    def of_task(self, task: Task) -> Word | None:
        """The node that asked may act on the answer, and so may the step after an approval."""
        for answer in reversed(self.ledger.answers):
            word = next((w for w in answer.decided("approve") if w[0].kind not in ("plan", "handover")), None)
            if word and answer.state in ("unchecked", "given") and _covers(answer.waiting, word[0], task):
                return word
        return None

    def of_tool(self, tool: ToolRun) -> Word | None:
        words = [word for answer in self._gates_of(tool) for word in answer.decided("approve")]
        named = [word for word in words if word[0].action == tool.name]
        exact = [word for word in named if self._has_args(tool, word[1].args)]
        return next(iter(exact or named), None) or self.of_task(tool.task)

    def rejects(self, tool: ToolRun) -> bool:
        """Whether middleware is letting through a call that people refused, or changed."""
        answers = self._gates_of(tool)
        if any(
            a.waiting.gate == "call" and not a.decided("approve", "revise", "filed") for a in answers[-1:]
        ):
            return tool in tool.task.tools
        approved = (pair for answer in answers for pair in answer.decided("approve"))
        if any(q.action == tool.name and self._has_args(tool, d.args) for q, d in approved):
            return False
        return any(
            question.action == tool.name
            and self._has_args(tool, question.args)
            and (decision.verdict == "reject" or decision.edited)
            for answer in answers
            for question, decision in answer.decided("approve", "reject")
        )

    def could_take_answer(self, tool: ToolRun) -> bool:
        """Whether it starts in a task whose answer is meant for another call that has not yet had it."""
        task = tool.task
        if task.is_tool_call or tool.call_id is None or tool not in task.tools:
            return False
        ended = {other.call_id for other in task.tools if not other.running}
        return not self.shape.is_idempotent(tool.name) and any(
            answer.waiting.task == task.spot.task
            and answer.waiting.call_id not in (None, tool.call_id, *ended)
            for answer in self.ledger.answers
        )

    def _has_args(self, tool: ToolRun, args: Json) -> bool:
        """An omitted argument equals its default."""
        fill_defaults = self.shape.fill_tool_defaults
        return fill_defaults(tool.name, args) == fill_defaults(tool.name, plain(tool.args))

    def _gates_of(self, tool: ToolRun) -> list[Answer]:
        spot = tool.task.spot
        return [
            answer
            for answer in self.ledger.answers
            if (answer.waiting.gate == "call" and answer.waiting.task == spot.task)
            or (answer.waiting.gate == "batch" and answer.waiting.spots[0].graph == spot.graph)
        ]


def _covers(waiting: Waiting, question: Question, task: Task) -> bool:
    if waiting.gate in ("batch", "call", "tool"):
        return waiting.gate != "batch" and task.spot.task == waiting.task
    gate, *callers = waiting.spots
    tasks, steps = {gate.task}, set()
    # A subgraph built at run time that stops after its last node is asked about as "before" its end.
    if waiting.pause.breakpoint == "before" and not waiting.is_last:
        return any(
            (t.spot.graph, t.spot.step, t.path) == (gate.graph, gate.step, waiting.path) for t in task.lineage
        )
    if waiting.pause.breakpoint or question.kind == "approval":
        steps.add((gate.graph, gate.step + (not waiting.pause.breakpoint)))
        if waiting.is_last and callers:
            tasks.add(callers[0].task)
            steps.add((callers[0].graph, callers[0].step + 1))
    return any(t.spot.task in tasks or (t.spot.graph, t.spot.step) in steps for t in task.lineage)
