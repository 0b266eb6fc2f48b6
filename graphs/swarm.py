"""Peers pass the conversation to each other. Whoever has it answers, and keeps it for the next turn."""

from itertools import permutations
from pathlib import Path
from typing import Any

from .chart import charted
from .delegation import conversation_among, peers, transfer_tools
from .options import Options, read_options
from .supervisor import SPECIALISTS
from .team import Graph, Team


def create_swarm(*, folder: Path | None = None, **options: Any) -> Graph:
    settings = read_options(Options, options, folder)
    team = Team(settings, settings.specialists or SPECIALISTS)
    roles = peers(team, transfer_tools(team))
    return charted(conversation_among(team, roles), roles[0].name, permutations(team.specialists, 2))
