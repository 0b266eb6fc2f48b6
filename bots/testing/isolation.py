"""Keeping real tokens and services away from a bot that runs on the sandbox."""

import re
from collections.abc import Mapping

from ...sandbox import Sandbox
from ..environment import VARIABLES

_PLATFORMS = re.compile(r"(SLACK|TELEGRAM)_.*")
_SERVICES = re.compile(r"(OPENAI|LANGSMITH|LANGCHAIN|TAVILY)_.*|(HTTPS?|ALL)_PROXY", re.IGNORECASE)


def without_deployment(variables: Mapping[str, str]) -> dict[str, str]:
    """Leave out what belongs to `sayso run`: platform tokens, the database, the port."""
    own = VARIABLES.values()
    return {
        name: value for name, value in variables.items() if name not in own and not _PLATFORMS.fullmatch(name)
    }


def without_services(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if not _SERVICES.fullmatch(name)}


def model_variables(sandbox: Sandbox) -> dict[str, str]:
    url = sandbox.model.api_url
    # LangChain reads OPENAI_API_BASE first, so a graph's own load_dotenv() must find that set too.
    return {
        "OPENAI_API_KEY": sandbox.model.api_key,
        "OPENAI_BASE_URL": url,
        "OPENAI_API_BASE": url,
        "SAYSO_MODEL": "sandbox",
    }


def platform_variables(
    sandbox: Sandbox, slack: str | None, telegram: str | None, url: str = ""
) -> dict[str, str]:
    """`url` is the bot's own address, to which `http` and `webhook` deliver."""
    slack_api = {"SLACK_BOT_TOKEN": sandbox.slack.bot_token, "SLACK_API_URL": sandbox.slack.api_url}
    telegram_api = {
        "TELEGRAM_BOT_TOKEN": sandbox.telegram.token,
        "TELEGRAM_API_URL": sandbox.telegram.api_url,
    }
    webhook = {"TELEGRAM_WEBHOOK_URL": f"{url}/telegram/webhook", "TELEGRAM_WEBHOOK_SECRET": "sandbox-secret"}
    slack_modes = {
        None: {},
        "socket": slack_api | {"SLACK_APP_TOKEN": sandbox.slack.app_token},
        "http": slack_api | {"SLACK_SIGNING_SECRET": sandbox.slack.signing_secret},
    }
    telegram_modes = {None: {}, "polling": telegram_api, "webhook": telegram_api | webhook}
    for name, mode, modes in (("slack", slack, slack_modes), ("telegram", telegram, telegram_modes)):
        if mode not in modes:
            raise ValueError(f"{name}={mode!r} is not one of {list(modes)}.")
    return slack_modes[slack] | telegram_modes[telegram]
