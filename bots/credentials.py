"""Checks on tokens and addresses that need no call to anyone."""

import re
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, SecretStr

from ..approvals.errors import SetupError
from .environment import VARIABLES

if TYPE_CHECKING:
    from .settings import Settings

_SHAPES = {
    "slack_bot_token": (r"(xoxe\.)?xoxb-.*", "a Slack bot token (xoxb-…)"),
    "slack_app_token": (r"xapp-.*", "a Slack app-level token (xapp-…)"),
    "telegram_bot_token": (r"\d+:[\w-]{30,}", "a Telegram bot token"),
}


def _one_word(secret: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]+", secret.get_secret_value()):
        raise ValueError("holds a space or a character that no token has. Copy it again, whole")
    return secret


Token = Annotated[SecretStr, AfterValidator(_one_word)]


def web_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("is not a web address. Start it with https://")
    return url


def postgres_url(secret: SecretStr) -> SecretStr:
    """Any host's or driver's spelling of the address, as `postgresql://…`."""
    # Slow to import, and most commands can do without it.
    from sqlalchemy import make_url
    from sqlalchemy.exc import ArgumentError

    try:
        url = make_url(secret.get_secret_value())
    except ArgumentError, ValueError:
        raise ValueError("is not a database address. Write it as postgresql://user@host:5432/name") from None
    if url.get_backend_name() not in ("postgres", "postgresql"):
        raise ValueError("must start with postgresql://. For SQLite, leave it unset")
    if "@" in f"{url.host}{url.database}":
        raise ValueError("has an @ in its password. Write that one as %40")
    return SecretStr(url.set(drivername="postgresql").render_as_string(hide_password=False))


def check_platforms(settings: Settings) -> None:
    """Refuse platform variables that do not fit together."""
    _check_shapes(settings)
    if settings.slack_bot_token and not (settings.slack_app_token or settings.slack_signing_secret):
        raise SetupError(
            "SLACK_BOT_TOKEN alone cannot receive messages. "
            "Also set SLACK_APP_TOKEN for Socket Mode, or SLACK_SIGNING_SECRET for HTTP."
        )
    for field, token in (
        ("slack_app_token", "slack_bot_token"),
        ("slack_signing_secret", "slack_bot_token"),
        ("telegram_webhook_url", "telegram_bot_token"),
    ):
        if getattr(settings, field) and not getattr(settings, token):
            raise SetupError(
                f"{VARIABLES[field]} is set without {VARIABLES[token]}. Set both, or neither of them."
            )
    secret = settings.telegram_webhook_secret
    if settings.telegram_webhook_url and not secret:
        raise SetupError(
            "TELEGRAM_WEBHOOK_URL needs TELEGRAM_WEBHOOK_SECRET, or anyone could post to it. "
            "Set that to the output of `openssl rand -hex 32`."
        )
    if secret and not re.fullmatch(r"[\w-]{1,256}", secret.get_secret_value()):
        raise SetupError(
            "Telegram would refuse TELEGRAM_WEBHOOK_SECRET. Use at most 256 letters, digits, _ and -."
        )


def check_serving(settings: Settings) -> None:
    """Refuse settings under which a bot that serves itself would never receive an event."""
    if not (settings.slack_bot_token or settings.telegram_bot_token):
        raise SetupError(
            "No platform is set up. Set SLACK_BOT_TOKEN or TELEGRAM_BOT_TOKEN in .env, or try `sayso dev`."
        )
    slack_calls = settings.slack_signing_secret and not settings.slack_app_token
    if settings.port is None and (slack_calls or settings.telegram_webhook_url):
        variable = "SLACK_SIGNING_SECRET" if slack_calls else "TELEGRAM_WEBHOOK_URL"
        raise SetupError(f"With {variable}, events arrive by HTTP. Set PORT, such as PORT=8000.")


def _check_shapes(settings: Settings) -> None:
    """Only a token that is plainly of another kind is refused: the platform judges the rest."""
    for field in (*_SHAPES, "slack_signing_secret"):
        secret: SecretStr | None = getattr(settings, field)
        token = secret.get_secret_value() if secret else ""
        for owner, (shape, kind) in _SHAPES.items():
            if owner != field and re.fullmatch(shape, token):
                raise SetupError(f"{VARIABLES[field]} holds {kind}. Move it to {VARIABLES[owner]}.")
        if token.startswith("xoxp-"):
            raise SetupError(
                f"{VARIABLES[field]} holds a Slack user token (xoxp-…). "
                "Sayso needs the Bot User OAuth Token (xoxb-…), in SLACK_BOT_TOKEN."
            )
