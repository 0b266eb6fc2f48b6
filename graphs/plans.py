"""A plan as the model proposes it, and what has become of its steps."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, Self, TypedDict

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from ..approvals import PlanStep
from ..approvals.question import Json

MAX_STEPS = 30

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]


class ProposedStep(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: Annotated[str, Field(min_length=1, max_length=40, description="Keep the id of a step that stays.")]
    text: Annotated[Text, Field(description="What to do, in one sentence that stands by itself.")]
    needs: Annotated[list[str], Field(description="Ids of earlier steps whose results this one needs.")] = []


class ProposePlan(BaseModel):
    """Show the person a plan to approve. Steps that do not need each other run at the same time."""

    goal: Text
    steps: Annotated[list[ProposedStep], Field(min_length=1, max_length=MAX_STEPS)]

    @model_validator(mode="after")
    def _needs_come_first(self) -> Self:
        later = {step.id for step in self.steps}
        if len(later) < len(self.steps):
            raise ValueError("each step needs an id of its own")
        for step in self.steps:
            if ahead := later.intersection(step.needs):
                raise ValueError(f"step {step.id} must come after step {min(ahead)}, which it needs")
            later.remove(step.id)
        return self


class ReportProblem(BaseModel):
    """End this step because it cannot be done, or because what you found changes the rest of the plan."""

    problem: str
    finished: Annotated[bool, Field(description="True if the step itself is done. Give its result too.")] = (
        False
    )


class Outcome(TypedDict):
    step: Json
    status: Literal["done", "surprising", "failed"]
    text: str


def finished_steps(outcomes: Iterable[Outcome]) -> list[PlanStep]:
    return [PlanStep(**outcome["step"]) for outcome in outcomes if outcome["status"] != "failed"]


def steps_to_do(proposal: ProposePlan, finished: Sequence[PlanStep]) -> list[PlanStep]:
    """The proposal without whatever is finished, under ids that no finished step has."""
    finished_by_text = {_words(step.text): step.id for step in finished}
    taken = {step.id for step in finished}
    ids = {id_: id_ for id_ in taken}
    steps: list[PlanStep] = []
    for proposed in proposal.steps:
        if same := finished_by_text.get(_words(proposed.text)):
            ids[proposed.id] = same
            continue
        if all(need in ids for need in proposed.needs):
            needs = tuple(dict.fromkeys(ids[need] for need in proposed.needs))
        else:
            # It needs something, and we cannot tell what: running it early would be the worse guess.
            needs = tuple(step.id for step in (*finished, *steps))
        id_ = proposed.id
        while id_ in taken:
            id_ += "+"
        taken.add(id_)
        ids[proposed.id] = id_
        steps.append(PlanStep(id_, proposed.text, needs))
    return steps


def numbered(steps: Iterable[PlanStep], *, start: int = 1) -> str:
    return "\n".join(
        f"{number}. [id={step.id}, needs={' '.join(step.needs)}] {step.text}"
        for number, step in enumerate(steps, start)
    )


def results(outcomes: Iterable[Outcome]) -> str:
    return "\n".join(
        f"- [id={each['step']['id']}] {each['step']['text']}\n  {each['text']}" for each in outcomes
    )


def _words(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".。")
