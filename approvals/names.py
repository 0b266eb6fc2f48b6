"""Accounts, names and addresses as people write them in settings."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

REQUESTER = "requester"
EVERYONE = "everyone"
MEMBERS = "members"
"""Full members of the Slack workspace."""
KEYWORDS = (REQUESTER, EVERYONE, MEMBERS)

_ACCOUNT = re.compile(r"slack:[UW][A-Z0-9_]+|telegram:[0-9]+")
_PLATFORM_GROUP = re.compile(r"slack-group:S[A-Z0-9_]+")
_ADDRESS = re.compile(r"slack:[CGDUW][A-Z0-9_]+(:[0-9.]+)?|telegram:-?[0-9]+(:[0-9]+)?")


def is_account(name: str) -> bool:
    return bool(_ACCOUNT.fullmatch(name))


def is_platform_group(name: str) -> bool:
    return bool(_PLATFORM_GROUP.fullmatch(name))


def _tidy(written: object) -> str:
    if not isinstance(written, str | int):
        raise ValueError(f"{written!r} should be text in quotes")
    first, *ids = (part.strip() for part in str(written).split(":"))
    if ids or first.lower() in KEYWORDS:
        return ":".join([first.lower(), *(part.upper() for part in ids)])
    return first


def _name(written: object) -> str:
    name = _tidy(written)
    if ":" in name and not (is_account(name) or is_platform_group(name)):
        raise ValueError(
            f'{written!r} is not an account: use an id, as in "slack:U02DANA", "telegram:5150" or '
            '"slack-group:S0FIN". Handles can change hands, so they are not accepted'
        )
    return name


def _destination(written: object) -> str:
    destination = _tidy(written)
    if destination.lower() in ("", "dm"):
        return destination.lower()
    if not _ADDRESS.fullmatch(destination):
        raise ValueError(
            f'{written!r} is nowhere to send a card: use "dm" or a chat\'s id, as in "slack:C0FINANCE" or '
            '"telegram:-1001234"'
        )
    return destination


def _several(written: object) -> object:
    return (written,) if isinstance(written, str | int) else written


def _once_each(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))


Name = Annotated[str, BeforeValidator(_name)]
"""An account, a platform's group, a keyword, or a key of `[people]` or `[groups]`."""
Names = Annotated[tuple[Name, ...], BeforeValidator(_several), AfterValidator(_once_each)]
Destinations = Annotated[
    tuple[Annotated[str, BeforeValidator(_destination)], ...],
    BeforeValidator(_several),
    AfterValidator(_once_each),
]
