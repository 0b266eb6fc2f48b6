"""`sayso slack-manifest`."""

from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer

from .terminal import as_json, fail


def slack_manifest(
    name: Annotated[str, typer.Option(help="The app's name in Slack.")] = "Sayso",
    url: Annotated[
        str | None, typer.Option(help="The bot's public https:// address. Without it: Socket Mode.")
    ] = None,
) -> None:
    """Print the Slack app's manifest and its set-up link."""
    from ...adapters.slack.manifest import creation_link, manifest
    from ...adapters.slack.transports import EVENTS_PATH
    from ..environment import read_text
    from ..settings import settings_from_toml

    # Not the variables: whoever asks for the manifest has no tokens yet.
    settings = settings_from_toml(read_text(Path("sayso.toml")))
    if url and not urlsplit(url).path.strip("/"):
        url = url.rstrip("/") + EVENTS_PATH
    try:
        described = manifest(name, request_url=url, **settings.slack_features)
    except ValueError as error:
        fail(str(error))
    typer.echo(as_json(described, indent=2))
    typer.echo(f"\nCreate the app from it here:\n{creation_link(described)}", err=True)
