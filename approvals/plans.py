"""A plan's steps, and how they travel in a question's arguments."""

from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from .question import Json


@dataclass(frozen=True)
class PlanStep:
    id: str
    text: str
    needs: tuple[str, ...] = ()
    """Ids of the steps that must finish first."""

    def __post_init__(self) -> None:
        # JSON and checkpoints bring a tuple back as a list.
        object.__setattr__(self, "needs", tuple(self.needs))


def plan_args(
    goal: str, steps: Sequence[PlanStep], previous: Sequence[PlanStep] = (), done: Sequence[PlanStep] = ()
) -> Json:
    return {
        "goal": goal,
        "steps": as_json(_in_order(steps)),
        "previous": as_json(previous),
        "done": as_json(done),
    }


def as_json(steps: Sequence[PlanStep]) -> list[Json]:
    return [{"id": step.id, "text": step.text, "needs": list(step.needs)} for step in steps]


def steps_in(args: Json, key: str = "steps") -> tuple[PlanStep, ...]:
    try:
        return tuple(PlanStep(**step) for step in args.get(key, ()))
    except TypeError:
        raise ValueError("each step of a plan has an id, a text and a list of needs") from None


def check_plan(steps: Sequence[PlanStep], done: Sequence[PlanStep]) -> None:
    ids = {step.id for step in (*done, *steps)}
    if not steps:
        raise ValueError("a plan needs at least one step")
    if len(ids) < len(done) + len(steps):
        raise ValueError("each step of a plan, finished or not, needs an id of its own")
    for step in steps:
        if unknown := set(step.needs) - ids:
            raise ValueError(f"step {step.id!r} needs {unknown.pop()!r}, which is not in the plan")
    try:
        TopologicalSorter({step.id: step.needs for step in steps}).prepare()
    except CycleError as cycle:
        raise ValueError(f"the steps {cycle.args[1]} wait for each other") from None


def _in_order(steps: Sequence[PlanStep]) -> list[PlanStep]:
    """As given, except that a step comes after those that it needs."""
    waiting = {step.id: step for step in steps}
    ordered: list[PlanStep] = []

    def place(step_id: str) -> None:
        if step := waiting.pop(step_id, None):
            for need in step.needs:
                place(need)
            ordered.append(step)

    for step in steps:
        place(step.id)
    return ordered
