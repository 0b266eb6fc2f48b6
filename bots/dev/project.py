"""What `sayso dev` runs: the folder's own project, or else the demo."""

import os
from dataclasses import dataclass
from pathlib import Path

from ...graphs import BUILT_IN
from ...sandbox import Sandbox
from ..environment import export_variables, read_text
from ..hosting.loading import default_graph
from ..settings import Settings, settings_from_toml
from ..testing.isolation import model_variables, platform_variables, without_deployment, without_services

DEMO = Path(__file__).with_name("demo.toml")


@dataclass(frozen=True)
class Project:
    graph: str
    toml: str
    settings: Settings
    variables: dict[str, str]
    """The whole environment of the bot's process."""
    model: str
    """Empty for the stand-in."""
    is_demo: bool


def read_project(graph: str | None, folder: Path, sandbox: Sandbox) -> Project:
    toml = read_text(folder / "sayso.toml")
    settings = settings_from_toml(toml, folder=folder)
    graph = graph or settings.graph or settings.agent.graph or default_graph(folder, "support")
    if is_demo := graph == "support" and not toml.strip():
        toml = read_text(DEMO)
        settings = settings_from_toml(toml, folder=folder)

    variables = _variables_of(folder)
    logging = {"SAYSO_LOG_LEVEL": variables.get("SAYSO_LOG_LEVEL", "warning"), "SAYSO_LOG_FORMAT": "text"}
    pace = {"SAYSO_PACE": variables.get("SAYSO_PACE", "true")}
    variables = without_deployment(variables) | logging | pace
    model = _real_model(graph, settings, variables)
    if not model:
        variables = without_services(variables) | model_variables(sandbox)
    variables |= platform_variables(sandbox, "socket", "polling")
    variables["no_proxy"] = variables["NO_PROXY"] = f"127.0.0.1,{variables.get('NO_PROXY', '')}"
    return Project(graph, toml, settings, variables, model, is_demo)


def _variables_of(folder: Path) -> dict[str, str]:
    """Read afresh each time, so that a change to .env takes effect."""
    before = dict(os.environ)
    try:
        export_variables(folder)
        return dict(os.environ)
    finally:
        os.environ.clear()
        os.environ.update(before)


def _real_model(graph: str, settings: Settings, variables: dict[str, str]) -> str:
    if not variables.get("OPENAI_API_KEY"):
        return ""
    named = settings.agent.options.get("model") or variables.get("SAYSO_MODEL", "")
    return named or ("" if graph in BUILT_IN else "the one that your graph names")
