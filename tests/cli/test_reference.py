"""The reference pages and the deployment files keep up with the code."""

import re
from pathlib import Path

import typer
import yaml

from sayso.bots import metrics, runtime
from sayso.bots.cli import app
from sayso.bots.environment import VARIABLES
from sayso.bots.mistakes import ANY, known_keys
from sayso.bots.settings import Settings

ROOT = Path(__file__).parents[2]
REFERENCE = (ROOT / "docs/settings.md").read_text(encoding="utf-8")
ROWS = [line for line in REFERENCE.splitlines() if line.startswith("| `")]
FIRST_CELLS = {name for row in ROWS for name in re.findall(r"`([^`]+)`", row.split("|")[1])}


def commands(group, words="sayso"):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{words} {name}")
        else:
            yield f"{words} {name}", command


def test_exactly_the_keys_that_exist_are_documented():
    keys = {".".join(part for part in key if part != ANY) for key in known_keys(Settings)}
    leaves = {key for key in keys if not any(other.startswith(f"{key}.") for other in keys)}
    expected = {key for key in leaves - {*VARIABLES, "folder"} if not key.startswith("agents.")}
    assert {name for name in FIRST_CELLS if re.fullmatch(r"[a-z_.]+", name)} == expected


def test_every_variable_is_documented():
    assert set(VARIABLES.values()) <= FIRST_CELLS


def test_every_command_and_option_is_documented():
    for words, command in commands(typer.main.get_command(app)):
        [row] = [row for row in ROWS if row.startswith(f"| `{words}")]
        for parameter in command.params:
            names = [name for name in (*parameter.opts, *parameter.secondary_opts) if name.startswith("--")]
            assert not names or any(f"`{name}`" in row for name in names), (words, names)


def test_every_metric_is_documented():
    page = (ROOT / "docs/deploy.md").read_text(encoding="utf-8")
    names = [family.name for family in metrics._registry.collect() if family.name.startswith("sayso")]
    assert names
    assert [name for name in names if f"`{name}" not in page] == []


def test_every_deployment_outwaits_the_bots_drain():
    deployment = next(yaml.safe_load_all((ROOT / "deploy/kubernetes.yaml").read_text()))
    compose = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())
    waits = (
        deployment["spec"]["template"]["spec"]["terminationGracePeriodSeconds"],
        compose["services"]["bot"]["stop_grace_period"].removesuffix("s"),
        re.search(r"TimeoutStopSec=(\d+)", (ROOT / "deploy/sayso.service").read_text())[1],
    )
    assert min(map(int, waits)) > runtime.DRAIN_TURNS_SECONDS + runtime.DRAIN_SENDS_SECONDS
