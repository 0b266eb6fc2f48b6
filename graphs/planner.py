"""Plan and execute: a strong model plans, the person approves, and a cheaper model runs the steps."""

import operator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

from langchain_core.messages import AnyMessage
from langgraph.graph import END
from langgraph.types import Overwrite, Send
from pydantic import PositiveInt

from ..approvals import PlanStep, checklist, review_plan, tell
from ..approvals.errors import SetupError
from ..approvals.language import _
from ..approvals.plans import as_json
from ..approvals.question import Json
from ..approvals.reports import Status
from .history import attachments
from .options import Options, Specialist, read_options
from .plans import Outcome, ProposePlan, ReportProblem, finished_steps, numbered, results, steps_to_do
from .shape import Shape, Update, answer
from .state import Conversation
from .stops import too_many_failures
from .team import Graph, Team, Worker

SPECIALISTS = {
    "planner": Specialist(
        prompt="If the request needs no tool and no more than one step, just answer it. Otherwise call "
        "propose_plan with as few steps as will do. An executor sees only its own step and the results that "
        "the step needs. The answer is written afterwards, so plan no step for that."
    ),
    "executor": Specialist(
        prompt="Carry out your one step of an approved plan, and nothing else. Reply with its result. "
        "If it cannot be done, or what you find changes the rest of the plan, call report_problem."
    ),
    "composer": Specialist(
        prompt="Answer the person's request from the results of the plan, in their language. "
        "Say plainly what was left undone, and add no facts."
    ),
}


class PlannerOptions(Options):
    max_parallel: PositiveInt = 8


class State(Conversation):
    next: Literal["review", "plan", "schedule", "compose", "__end__"]
    goal: str
    steps: list[Json]
    previous: list[Json]
    outcomes: Annotated[list[Outcome], operator.add]
    reply: str
    """What the person wants changed."""
    failures: int
    left_over: str
    """Results of a plan that the turn before did not finish."""


class Assignment(TypedDict):
    step: Json
    task: str
    files: list[AnyMessage]
    tokens: int


def create_planner(*, folder: Path | None = None, **options: Any) -> Graph:
    settings = read_options(PlannerOptions, options, folder)
    roles = settings.specialists_for(SPECIALISTS)
    if roles["planner"].tools or roles["composer"].tools:
        raise SetupError("Only an approved plan may use tools. Give them to the executor.")
    executor = roles["executor"]
    team = Team(
        settings, {"executor": executor.model_copy(update={"model": executor.model or settings.cheap_model})}
    )
    nodes = _Nodes(
        settings,
        executor=team.worker("executor", result=ReportProblem),
        planner=team.worker(
            "planner", _knowing_tools(roles["planner"], team), result=ProposePlan, answers=True
        ),
        composer=team.worker("composer", roles["composer"], answers=True),
    )
    shape = Shape(team, State, first="plan", fresh=_fresh)
    shape.node("plan", nodes.plan, then=operator.itemgetter("next"), to=["review", "compose", END])
    shape.node("review", _review, then=operator.itemgetter("next"), to=["plan", "schedule", "compose", END])
    shape.node("schedule", nodes.schedule, then=nodes.after_schedule, to=["step", "plan", "compose"])
    shape.branch("step", nodes.step, join="schedule")
    shape.node("compose", nodes.compose, then=END)
    return shape.compile()


@dataclass(frozen=True)
class _Nodes:
    options: PlannerOptions
    executor: Worker[ReportProblem]
    planner: Worker[ProposePlan]
    composer: Worker[Any]

    async def plan(self, state: State) -> Update:
        report = await self.planner.run(state, _planning_task(state))
        if report.stop:
            return report.update
        if report.result:
            steps = steps_to_do(report.result, finished_steps(state["outcomes"]))
            plan = {
                "goal": report.result.goal,
                "steps": as_json(steps),
                "previous": as_json(_remaining(state)),
            }
            return report.update | plan | {"next": "review" if steps else "compose"}
        if state["reply"]:
            # The reply was a question, so the plan still waits for its decision.
            tell(report.text)
            return report.update | {"next": "review"}
        return report.update | answer(report.text) | {"next": END, "outcomes": Overwrite([])}

    async def schedule(self, state: State) -> Update:
        """Runs before each wave of steps, and after the last."""
        statuses = {outcome["status"] for outcome in state["outcomes"]}
        remaining = _remaining(state)
        if not remaining:
            return {"next": "compose"}
        if statuses <= {"done"}:
            # One change of the card for the whole wave, as a step waits until its report is stored.
            checklist({step.id: "running" for step in self._wave(state)})
            return {"next": "schedule"}
        tried = {outcome["step"]["id"] for outcome in state["outcomes"]}
        checklist({step.id: "skipped" for step in remaining if step.id not in tried})
        failures = state["failures"] + ("failed" in statuses)
        if failures >= self.options.max_failures:
            return {"stop": too_many_failures(failures)}
        return {"next": "plan", "failures": failures}

    def after_schedule(self, state: State) -> str | list[Send]:
        if state["next"] != "schedule":
            return state["next"]
        return [Send("step", _assignment(state, step)) for step in self._wave(state)]

    def _wave(self, state: State) -> list[PlanStep]:
        finished = {step.id for step in finished_steps(state["outcomes"])}
        ready = [step for step in _remaining(state) if finished.issuperset(step.needs)]
        return ready[: self.options.max_parallel]

    async def step(self, assignment: Assignment) -> Update:
        step = assignment["step"]
        report = await self.executor.run(assignment, assignment["task"], sees=assignment["files"])
        if report.result:
            status = "surprising" if report.result.finished else "failed"
            outcome = Outcome(step=step, status=status, text=report.result.problem)
        else:
            failed = report.stop or report.tool_failed or report.rejected
            outcome = Outcome(step=step, status="failed" if failed else "done", text=report.text)
        shown: Status = "failed" if outcome["status"] == "failed" else "done"
        checklist({step["id"]: shown})
        return report.update_if_halted | {"outcomes": [outcome]}

    async def compose(self, state: State) -> Update:
        task = f"Goal: {state['goal']}\n\nResults:\n{results(state['outcomes'])}"
        if undone := _remaining(state):
            task += f"\n\nNot done, because the person rejected the new plan:\n{numbered(undone)}"
        report = await self.composer.run(state, task)
        return (
            report.update
            if report.stop
            else report.update | answer(report.text) | {"outcomes": Overwrite([])}
        )


async def _review(state: State) -> Update:
    review = review_plan(
        state["goal"],
        _steps(state["steps"]),
        previous=_steps(state["previous"]),
        done=finished_steps(state["outcomes"]),
    )
    update = {"steps": as_json(review.steps), "reply": ""}
    if review.verdict == "revise":
        return update | {"next": "plan", "reply": review.note}
    if review.verdict == "approve":
        kept = [{**each, "status": "done"} for each in state["outcomes"] if each["status"] != "failed"]
        return update | {"next": "schedule", "outcomes": Overwrite(kept)}
    if state["outcomes"]:
        return update | {"next": "compose"}
    return update | {"next": END} | answer(_("The plan was rejected, so I did none of it."))


def _fresh(state: State) -> Update:
    left_over = results(each for each in state.get("outcomes", ()) if each["status"] != "failed")
    return {"steps": [], "outcomes": Overwrite([]), "reply": "", "failures": 0, "left_over": left_over}


def _steps(steps: list[Json]) -> list[PlanStep]:
    return [PlanStep(**step) for step in steps]


def _remaining(state: State) -> list[PlanStep]:
    finished = {step.id for step in finished_steps(state["outcomes"])}
    return [step for step in _steps(state["steps"]) if step.id not in finished]


def _planning_task(state: State) -> str:
    """Empty for a first plan, which the conversation itself asks for."""
    parts = {
        "An earlier plan was cut short. Its finished steps, which need not run again": state["left_over"],
        "Current plan": numbered(_remaining(state)),
        "Finished steps": results(each for each in state["outcomes"] if each["status"] != "failed"),
        "Problems": results(each for each in state["outcomes"] if each["status"] != "done"),
    }
    task = [f"{heading}:\n{text}" for heading, text in parts.items() if text]
    if state["reply"]:
        task.append(
            f"Propose the whole plan again, changed only as asked. The person replied: {state['reply']}"
        )
    elif state["outcomes"]:
        task.append("Finished steps never run again, but new steps may need them. Plan what remains.")
    elif task:
        task.append("Now respond to the person's last message.")
    return "\n\n".join(task)


def _assignment(state: State, step: PlanStep) -> Assignment:
    needed = results(each for each in state["outcomes"] if each["step"]["id"] in step.needs)
    given = f"Results that your step needs:\n{needed}\n\n" if needed else ""
    task = f"The plan's goal: {state['goal']}\n\n{given}Your step: {step.text}"
    return Assignment(
        step=as_json([step])[0], task=task, files=attachments(state["messages"]), tokens=state["tokens"]
    )


def _knowing_tools(planner: Specialist, team: Team) -> Specialist:
    tools = team.role("executor", answers=False).tools
    lines = "".join(f"\n- {each.name}: {each.description.partition(chr(10))[0]}" for each in tools)
    return planner.model_copy(
        update={"prompt": f"{planner.prompt}\n\nThe executor's tools:{lines or ' none.'}"}
    )
