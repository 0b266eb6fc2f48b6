"""The variables that Sayso reads: from the process, from `.env`, and from the `env` of `langgraph.json`."""

import json
import logging
import os
from collections.abc import Mapping
from difflib import get_close_matches
from io import StringIO
from pathlib import Path

from dotenv import dotenv_values
from dotenv.parser import parse_stream

from ..approvals.errors import SetupError

log = logging.getLogger(__name__)

VARIABLES = {
    "slack_bot_token": "SLACK_BOT_TOKEN",
    "slack_app_token": "SLACK_APP_TOKEN",
    "slack_signing_secret": "SLACK_SIGNING_SECRET",
    "slack_api_url": "SLACK_API_URL",
    "telegram_bot_token": "TELEGRAM_BOT_TOKEN",
    "telegram_webhook_url": "TELEGRAM_WEBHOOK_URL",
    "telegram_webhook_secret": "TELEGRAM_WEBHOOK_SECRET",
    "telegram_api_url": "TELEGRAM_API_URL",
    "database_url": "DATABASE_URL",
    "port": "PORT",
    "host": "SAYSO_HOST",
    "data_folder": "SAYSO_DATA_FOLDER",
    "pace": "SAYSO_PACE",
    "transcription_model": "SAYSO_TRANSCRIPTION_MODEL",
    "log_level": "SAYSO_LOG_LEVEL",
    "log_format": "SAYSO_LOG_FORMAT",
}
"""The settings that differ from one deployment to the next, each with its variable."""


def read_text(path: Path) -> str:
    """A settings file's text, or nothing if there is no such file."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError:
        raise SetupError(f"{path.name} is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise SetupError(f"{path} cannot be read ({error.strerror}). Make it a readable file.") from None


def export_variables(folder: Path) -> None:
    """Add the project's variables to the process, for the graph too. The first value that is set wins."""
    _export(_read_env_file(folder / ".env"))
    _export(_langgraph_variables(folder))


def settings_from_variables() -> dict[str, str]:
    # `docker run --env-file` keeps the quotes and the spaces that a shell would remove.
    values = {field: os.environ.get(name, "").strip().strip("\"'") for field, name in VARIABLES.items()}
    return {field: value for field, value in values.items() if value}


def _export(variables: Mapping[str, object]) -> None:
    for name, value in variables.items():
        text = "" if value is None else str(value).strip()
        if text and not os.environ.get(name):
            os.environ[name] = text


def _read_env_file(path: Path) -> Mapping[str, str | None]:
    if path.is_dir():  # Some people call their virtual environment .env.
        return {}
    text = read_text(path)
    if "\0" in text:
        raise SetupError(f"{path.name} is not UTF-8 text. Save it again as UTF-8.")
    for binding in parse_stream(StringIO(text)):
        if binding.error or (binding.key and binding.value is None and not binding.key.isidentifier()):
            source = binding.original.string
            line = binding.original.line + source[: -len(source.lstrip())].count("\n")
            raise SetupError(f"{path.name}, line {line}: write it as NAME=value, and close any quotes.")
    variables = dotenv_values(stream=StringIO(text))
    _warn_of_misspellings(path, variables)
    return variables


def _warn_of_misspellings(path: Path, variables: Mapping[str, str | None]) -> None:
    # Only a warning, since the graph may have variables of its own with similar names.
    unset = [name for name in VARIABLES.values() if name not in variables and name not in os.environ]
    for name in variables.keys() - VARIABLES.values():
        for meant in get_close_matches(name.upper(), unset, n=1, cutoff=0.87):
            log.warning("%s sets %s, which Sayso does not read. Did you mean %s?", path.name, name, meant)


def _langgraph_variables(folder: Path) -> Mapping[str, object]:
    try:
        project = json.loads(read_text(folder / "langgraph.json") or "{}")
    except json.JSONDecodeError as error:
        raise SetupError(f"langgraph.json, line {error.lineno}: {error.msg}. Make it valid JSON.") from None
    match project:
        case {"env": str(file)}:
            return _read_env_file(folder / file)
        case {"env": dict(variables)}:
            return variables
        case _:
            return {}
