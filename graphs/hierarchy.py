"""Supervisors of supervisors. Each gives tasks to its members, and reports to the one above."""

from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Any

from langchain_core.tools import BaseTool
from pydantic import Field

from ..approvals.errors import SetupError
from .chart import charted
from .delegation import consult_tool, conversation_among
from .options import Model, Name, Options, Specialist, Strict, check_names, read_options
from .team import Graph, Team

LEADING = (
    "You lead a team. Give its members tasks: together if those are independent, else one after another, "
    "with the earlier results in the task. Send back work that falls short, then answer from the results."
)


class Department(Strict):
    members: Annotated[tuple[Name, ...], Field(min_length=1)]
    """Specialists, or other departments."""
    description: str = ""
    prompt: str = ""
    model: Model | None = None


class HierarchyOptions(Options):
    departments: dict[Name, Department] = {}  # noqa: RUF012


SPECIALISTS = {
    "researcher": Specialist(description="Finds facts, and says what is uncertain."),
    "checker": Specialist(description="Checks claims against their evidence."),
    "writer": Specialist(description="Writes clear text from the material that it is given."),
    "editor": Specialist(description="Corrects and shortens text."),
}
DEPARTMENTS = {
    "research": Department(description="Finds and checks facts.", members=("researcher", "checker")),
    "writing": Department(description="Writes and edits text.", members=("writer", "editor")),
}


def create_hierarchy(*, folder: Path | None = None, **options: Any) -> Graph:
    settings = read_options(HierarchyOptions, options, folder)
    team = Team(settings, settings.specialists or SPECIALISTS)
    departments = settings.departments or ({} if settings.specialists else DEPARTMENTS)
    links = [(name, member) for name, each in departments.items() for member in each.members]

    consults: dict[str, BaseTool] = {
        name: consult_tool(name, each.description, team.worker(name))
        for name, each in team.specialists.items()
    }
    for name in _from_the_bottom(departments, [*team.specialists]):
        department = departments[name]
        head = Specialist(prompt=f"{LEADING}\n{department.prompt}".strip(), model=department.model)
        worker = team.worker(name, head, tools=[consults[member] for member in department.members])
        consults[name] = consult_tool(name, department.description, worker)

    led = {member for _name, member in links}
    top = [name for name in consults if name not in led]
    chief = Specialist(prompt=f"{LEADING} Answer greetings and simple questions yourself.")
    role = team.role("supervisor", chief, tools=[consults[name] for name in top], answers=True)
    return charted(
        conversation_among(team, [role]), role.name, [*((role.name, name) for name in top), *links]
    )


def _from_the_bottom(departments: dict[str, Department], specialists: list[str]) -> list[str]:
    names = [*specialists, *departments]
    if taken := [name for name in names if [*names, "supervisor"].count(name) > 1]:
        raise SetupError(f'The name "{taken[0]}" is taken. Each specialist and department needs its own.')
    members = {
        name: check_names(each.members, names, f"departments.{name}.members")
        for name, each in departments.items()
    }
    try:
        return [name for name in TopologicalSorter(members).static_order() if name in departments]
    except CycleError as error:
        raise SetupError(f"A department cannot be its own member: {' in '.join(error.args[1])}.") from None
