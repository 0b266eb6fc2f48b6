"""Specialists work side by side, and one step merges what they found."""

import operator
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

from langgraph.graph import END
from langgraph.types import Overwrite
from pydantic import Field

from ..approvals import progress
from ..approvals.durations import Duration
from ..approvals.errors import SetupError
from ..approvals.language import _
from .cache import cache_entry
from .critique import sections
from .history import this_turn
from .options import Name, Options, Specialist, check_names, read_options
from .shape import Node, Shape, Update, answer
from .state import Conversation, Stop
from .team import Graph, Team

SPECIALISTS = {
    "researcher": Specialist(prompt="Gather the facts that bear on the request. Say what is uncertain."),
    "analyst": Specialist(prompt="Work out what follows from the findings that you are given."),
    "skeptic": Specialist(prompt="Name the risks, and the strongest objections."),
    "practitioner": Specialist(prompt="Say how it would be done, and what that would take."),
}
BRANCHES = (("researcher", "analyst"), ("skeptic",), ("practitioner",))
MERGER = Specialist(
    prompt="Answer the person from the panel's findings, in their language. "
    "Say where the findings disagree, and add no facts."
)


class PanelOptions(Options):
    branches: tuple[Annotated[tuple[Name, ...], Field(min_length=1)], ...] = ()
    """Each is some specialists, one after another. A specialist who is in none is a branch alone."""
    cache: dict[Name, Duration] = {}  # noqa: RUF012
    merger: Specialist = MERGER


class State(Conversation):
    findings: Annotated[dict[str, str], operator.or_]
    """By specialist. Those who failed are missing."""


def create_panel(*, folder: Path | None = None, **options: Any) -> Graph:
    settings = read_options(PanelOptions, options, folder)
    team = Team(settings, settings.specialists or SPECIALISTS)
    listed = settings.branches or (() if settings.specialists else BRANCHES)
    placed = check_names([name for branch in listed for name in branch], team.specialists, "branches")
    branches = [*listed, *((name,) for name in team.specialists if name not in placed)]
    check_names([*settings.cache], team.specialists, "cache")
    if settings.merger.tools:
        raise SetupError("The merger uses no tools. Give them to a specialist.")
    prompted = settings.merger.model_copy(update={"prompt": settings.merger.prompt or MERGER.prompt})
    merger = team.worker("merger", prompted, answers=True)

    async def convene(_state: State) -> Update:
        progress(_("Asking {specialist}…").format(specialist=", ".join(team.specialists)))
        return {"findings": Overwrite({})}

    async def merge(state: State) -> Update:
        found = state["findings"]
        if not found:
            return {"stop": Stop(text=_("I failed, because nobody on the panel answered."), kind="failed")}
        parts = {f"Findings of {name}": found.get(name, "") for name in team.specialists}
        report = await merger.run(state, sections(parts, "Merge them into one answer."))
        if report.stop:
            return report.update
        missing = ", ".join(name for name in team.specialists if name not in found)
        caveat = _("Missing, because of a failure: {specialists}.").format(specialists=missing)
        return report.update | answer(f"{report.text}\n\n{caveat}" if missing else report.text)

    shape = Shape(team, State, first="convene")
    firsts = [branch[0] for branch in branches]
    shape.node("convene", convene, then=lambda _state: firsts, to=firsts, acts=False)
    for branch in branches:
        for before, name, after in zip((None, *branch), branch, (*branch[1:], None), strict=False):
            shape.branch(name, _member(name, before, team, settings.cache.get(name)), join=after)
    shape.node("merge", merge, then=END)
    shape.wait_for([branch[-1] for branch in branches], then="merge")
    return shape.compile()


def _member(name: str, before: str | None, team: Team, lifetime: timedelta | None) -> Node:
    worker = team.worker(name)
    role = team.role(name, answers=False)
    if lifetime and any((tool.metadata or {}).get("sayso_pauses") for tool in role.tools):
        raise SetupError(
            f'"{name}" cannot be in cache: an earlier result would skip a tool that needs approval.'
        )

    async def run(state: State) -> Update:
        if before and before not in state["findings"]:
            return {}
        task = (
            sections({f"Findings of {before}": state["findings"][before]}, "Go on from them.")
            if before
            else ""
        )
        # A result that depends on no earlier message is right for the same question in any conversation.
        sees = this_turn(state["messages"]) if lifetime else None
        entry = cache_entry(name, lifetime, role.prompt, task, sees[0].content) if lifetime and sees else None
        if entry and (text := await entry.read()):
            return {"findings": {name: text}}
        report = await worker.run(state, task, sees=sees)
        if report.stop or report.tool_failed:
            return report.update_if_halted
        if entry and not report.rejected:
            await entry.write(report.text)
        return report.update | {"findings": {name: report.text}}

    return run
