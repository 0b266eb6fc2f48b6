"""The `sayso` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import gc
from importlib.metadata import version
from typing import Annotated

import typer

from . import (
    audit,
    conversations,
    data,
    doctor,
    graphs,
    init,
    interrupts,
    requests,
    rules,
    serve,
    slack_manifest,
)
from .terminal import ReportingGroup

app = typer.Typer(
    cls=ReportingGroup,
    help="Any LangGraph agent in Slack and Telegram, with human approval.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"sayso {version('sayso')}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None: ...


app.command()(serve.run)
app.command()(serve.dev)
app.command()(graphs.graphs)
app.command()(interrupts.interrupts)
app.command()(init.init)
app.command()(slack_manifest.slack_manifest)
app.command()(doctor.doctor)
app.command()(audit.audit)
app.command()(data.erase)
app.command()(data.migrate)
app.add_typer(rules.app, name="rules")
app.add_typer(requests.app, name="requests")
app.add_typer(conversations.app, name="conversations")


def main() -> None:
    gc.set_threshold(50_000)  # Imports make little garbage, and looking for it takes a tenth of their time.
    app(prog_name="sayso")
