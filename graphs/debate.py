"""Two sides argue to agreement or a round limit. A judge sums up, and a person decides a deadlock."""

from operator import itemgetter
from pathlib import Path
from typing import Annotated, Any, Literal

from langgraph.graph import END
from pydantic import BaseModel, Field

from ..approvals import choose, progress
from ..approvals.language import _
from .critique import sections
from .options import Options, Rounds, Specialist, read_options
from .shape import Node, Shape, Update, answer
from .state import Conversation
from .team import Graph, Team

_RULES = "Be brief, and answer the other side's last argument. If it has convinced you, call agree."

SPECIALISTS = {
    "proponent": Specialist(prompt=f"Argue for the person's proposal, or their first option. {_RULES}"),
    "opponent": Specialist(prompt=f"Argue against the proponent, and for the best alternative. {_RULES}"),
    "judge": Specialist(prompt="Weigh the debate fairly, in the person's language. Add no facts."),
}


class Agree(BaseModel):
    """End the debate, because you accept the other side's position."""

    position: Annotated[str, Field(description="What both sides now hold.")]


class DebateOptions(Options):
    max_rounds: Rounds = 3


class State(Conversation):
    next: Literal["proponent", "opponent", "sum_up", "conclude", "__end__"]
    speeches: list[str]
    summing_up: str
    outcome: str


def create_debate(*, folder: Path | None = None, **options: Any) -> Graph:
    settings = read_options(DebateOptions, options, folder)
    team = Team(settings, settings.specialists_for(SPECIALISTS))
    judge, answering_judge = team.worker("judge"), team.worker("judge", answers=True)

    def side(name: str, other: str) -> Node:
        worker = team.worker(name, result=Agree)

        async def speak(state: State) -> Update:
            so_far = state["speeches"]
            progress(_("Round {number}: {side}…").format(number=len(so_far) // 2 + 1, side=name))
            report = await worker.run(state, _task(state, "It is your turn."))
            speech = report.result.position if report.result else report.text
            update = report.update | {"speeches": [*so_far, f"{name}: {speech}"]}
            # Before the other side has spoken, there is nothing to agree with.
            if report.result and so_far:
                return update | {"next": "conclude", "outcome": f"Both sides agree: {speech}"}
            return update | {"next": other if len(so_far) + 1 < 2 * settings.max_rounds else "sum_up"}

        return speak

    async def sum_up(state: State) -> Update:
        task = _task(state, "Sum up each side's best case in under 200 words. Take no side.")
        report = await judge.run(state, task)
        return report.update | {"summing_up": report.text}

    async def decide(state: State) -> Update:
        sides = {_("The proponent"): "proponent", _("The opponent"): "opponent"}
        question = _("The limit of {rounds} rounds is reached, with no agreement. Who is right?")
        chosen = choose(f"{state['summing_up']}\n\n{question.format(rounds=settings.max_rounds)}", [*sides])
        if chosen is None:
            undecided = _("The debate ends undecided.")
            return {"next": END} | answer(f"{undecided}\n\n{state['summing_up']}")
        return {"next": "conclude", "outcome": f"The person decided for the {sides[chosen]}."}

    async def conclude(state: State) -> Update:
        task = _task(state, "Tell the person the outcome, its main reasons, and the risks that remain.")
        report = await answering_judge.run(state, task)
        return report.update if report.stop else report.update | answer(report.text)

    shape = Shape(team, State, first="proponent", fresh=lambda _state: {"speeches": [], "outcome": ""})
    following = itemgetter("next")
    shape.node("proponent", side("proponent", "opponent"), then=following, to=["opponent", "conclude"])
    shape.node(
        "opponent", side("opponent", "proponent"), then=following, to=["proponent", "conclude", "sum_up"]
    )
    shape.node("sum_up", sum_up, then="decide")
    shape.node("decide", decide, then=following, to=["conclude", END], acts=False)
    shape.node("conclude", conclude, then=END)
    return shape.compile()


def _task(state: State, instruction: str) -> str:
    return sections({"Debate": "\n\n".join(state["speeches"]), "Outcome": state["outcome"]}, instruction)
