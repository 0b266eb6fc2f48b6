"""A supervisor and its specialists.

Whoever has the conversation answers the person directly and keeps it for the next turn, so routing costs
a model call only when the subject changes.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from langchain_core.tools import BaseTool

from ..approvals.errors import SetupError
from .delegation import consult_tool, conversation_among, peers, transfer_tool, transfer_tools
from .options import Options, Specialist, read_options
from .team import Graph, Middleware, Team

SUPERVISOR = Specialist(
    prompt="You lead a team of specialists. Answer greetings and simple questions yourself. "
    "When one specialist can handle the request, transfer the conversation at once, without comment. "
    "When it takes several, ask them: together if their tasks are independent, else one after another, "
    "with the earlier results in the task. Send back work that falls short, then answer from the results."
)

SPECIALISTS = {
    "researcher": Specialist(
        description="Finds and checks facts.",
        prompt="Find the facts that were asked for, with your tools if you have any. Say what is uncertain.",
    ),
    "writer": Specialist(
        description="Writes and edits text.",
        prompt="Write clear, concise text from the material that you are given. Invent no facts.",
    ),
}


def create_supervisor(*, folder: Path | None = None, **options: Any) -> Graph:
    settings = read_options(Options, options, folder)
    return supervised(Team(settings, settings.specialists or SPECIALISTS))


def supervised(team: Team, *, tools: Sequence[BaseTool] = (), outer: Sequence[Middleware] = ()) -> Graph:
    """`tools` are for whoever has the conversation."""
    if "supervisor" in team.specialists:
        raise SetupError('A specialist cannot be named "supervisor". Give the team instructions in prompt.')
    transfers = transfer_tools(team)
    if len(team.specialists) == 1:
        return conversation_among(team, peers(team, transfers, tools=tools), outer=outer)

    hand_back = transfer_tool("supervisor", "For work that takes several specialists.", called="hand_back")
    specialists = peers(team, transfers, tools=[hand_back, *tools])
    consults = [
        consult_tool(name, each.description, team.worker(name)) for name, each in team.specialists.items()
    ]
    supervisor = team.role(
        "supervisor", SUPERVISOR, tools=[*transfers.values(), *consults, *tools], answers=True
    )
    return conversation_among(team, [supervisor, *specialists], outer=outer)
