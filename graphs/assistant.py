"""The plain personal bot: a supervisor with one specialist, who therefore always has the conversation."""

from pathlib import Path
from typing import Any

from .options import Options, Specialist, read_options
from .supervisor import supervised
from .team import Graph, Team

GENERAL = Specialist(
    description="Helps with anything that no other specialist covers.",
    prompt="You are a helpful assistant in a chat app. Be brief, and answer in the person's language. "
    "Never claim to have done what no tool confirmed.",
)


def create_assistant(*, folder: Path | None = None, **options: Any) -> Graph:
    settings = read_options(Options, options, folder)
    return supervised(Team(settings, settings.specialists_over({"general": GENERAL})))
