"""Attempt, check, write down the lesson, and try again with it. When that fails too, ask for a person."""

from collections.abc import Callable
from operator import itemgetter
from pathlib import Path
from typing import Any, Literal

from langchain_core.runnables import RunnableLambda
from langgraph.graph import END

from ..approvals import progress
from ..approvals.errors import SetupError
from ..approvals.language import _
from .critique import GiveVerdict, objection, sections
from .importing import import_object
from .options import Options, Rounds, Specialist, read_options
from .shape import Shape, Update, answer
from .state import Conversation, Stop
from .team import Graph, Team

SPECIALISTS = {
    "solver": Specialist(prompt="Do what the person asks, and reply with the result alone."),
    "checker": Specialist(
        prompt="Check whether the attempt does all that the person asked, without error. Call give_verdict."
    ),
    "reflector": Specialist(prompt="Say in one or two sentences what the next attempt must do differently."),
}


class ReflexionOptions(Options):
    max_attempts: Rounds = 3
    check: str | Callable[[str], Any] | None = None
    """Replaces the checker. Given an attempt, it returns what is wrong with it, or None."""


class State(Conversation):
    next: Literal["check", "reflect", "__end__"]
    attempt: str
    problem: str
    lessons: list[str]


def create_reflexion(*, folder: Path | None = None, **options: Any) -> Graph:
    settings = read_options(ReflexionOptions, options, folder)
    team = Team(settings, settings.specialists_for(SPECIALISTS))
    solver, reflector = team.worker("solver"), team.worker("reflector")
    checker, own_check = team.worker("checker", result=GiveVerdict), _own_check(settings)

    async def attempt(state: State) -> Update:
        progress(_("Attempt {number}…").format(number=len(state["lessons"]) + 1))
        parts = {"Attempt": state["attempt"], "Lessons": "\n".join(state["lessons"])}
        report = await solver.run(state, sections(parts, "Try again, but repeat no action that succeeded."))
        if report.rejected and not report.stop:
            # Another attempt would only ask for the same again.
            return report.update | answer(report.text) | {"next": END}
        return report.update | {"attempt": report.text, "next": "check"}

    async def check(state: State) -> Update:
        if own_check:
            problem, update = _problem_in(await own_check.ainvoke(state["attempt"])), {}
        else:
            report = await checker.run(state, sections({"Attempt": state["attempt"]}, "Check it."))
            problem, update = objection(report), report.update
        if "stop" in update:
            return update
        if not problem:
            return update | answer(state["attempt"]) | {"next": END}
        if len(state["lessons"]) + 1 >= settings.max_attempts:
            return update | {"stop": _gave_up(settings.max_attempts, problem)}
        return update | {"problem": problem, "next": "reflect"}

    async def reflect(state: State) -> Update:
        parts = {
            "Attempt": state["attempt"],
            "Problem": state["problem"],
            "Lessons": "\n".join(state["lessons"]),
        }
        report = await reflector.run(state, sections(parts, "Write down the new lesson."))
        return report.update | {"lessons": [*state["lessons"], report.text]}

    shape = Shape(team, State, first="attempt", fresh=lambda _state: {"attempt": "", "lessons": []})
    shape.node("attempt", attempt, then=itemgetter("next"), to=["check", END])
    shape.node("check", check, then=itemgetter("next"), to=["reflect", END])
    shape.node("reflect", reflect, then="attempt")
    return shape.compile()


def _own_check(settings: ReflexionOptions) -> RunnableLambda[str, Any] | None:
    given = settings.check
    check = import_object(given, settings.folder) if isinstance(given, str) else given
    if given is not None and not callable(check):
        raise SetupError(f'"{given}" in check is not a function.')
    # A runnable awaits an async function, and keeps a blocking one off the event loop.
    return RunnableLambda(check) if check else None


def _problem_in(result: object) -> str:
    # False may well mean "it failed", and must not be read as "no problem".
    if result is not None and not isinstance(result, str):
        raise TypeError(f"The check must return the problem as text, or None. It returned {result!r}.")
    return result or ""


def _gave_up(attempts: int, problem: str) -> Stop:
    text = _("I could not do this: {attempts} attempts failed. The last problem was: {problem}")
    return Stop(text=text.format(attempts=attempts, problem=problem), kind="failed")
