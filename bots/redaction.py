"""Keeps tokens and passwords out of whatever Sayso prints."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

HIDDEN = "[redacted]"
MIN_SECRET_LENGTH = 8
"""Hiding a shorter one wherever it occurs would garble ordinary words."""

_SECRET_SUFFIXES = ("KEY", "TOKEN", "SECRET", "PASSWORD")
_URL_PASSWORD = re.compile(r"://[^:/]*:([^@/]+)@")

# Every repeat is bounded or starts at a literal, so that a long line cannot make a search quadratic.
_SECRET = re.compile(
    r"""
    \b(?:xox[abeprs]|xapp)-[\w.-]+                   # Slack
    | (?<!\d)\d{5,16}(?::|%3A)[\w-]{30,}             # Telegram, where it is also part of every URL
    | \b(?:sk-|tvly-|lsv2_)[\w-]{20,}                # model providers, Tavily, LangSmith
    | (?P<user>://[^\s/:@]{0,200}:)[^\s@/$]{1,500}(?=@)  # a password in a URL
    """,
    re.VERBOSE | re.ASCII,
)


def find_environment_secrets() -> dict[str, str]:
    """Each secret in a variable of this process, longest first, with the variable's name."""
    secrets = {os.environ[name]: name for name in os.environ if name.endswith(_SECRET_SUFFIXES)}
    for name in os.environ:
        if name.endswith(("URL", "URI", "DSN")) and (found := _URL_PASSWORD.search(os.environ[name])):
            secrets[found[1]] = name
    long_enough = (secret for secret in secrets.keys() - {"postgres"} if len(secret) >= MIN_SECRET_LENGTH)
    return {secret: secrets[secret] for secret in sorted(long_enough, key=len, reverse=True)}


def build_masks() -> dict[str, str]:
    """For each secret of the environment, the text that people see in its place."""
    return {secret: f"[redacted: {name}]" for secret, name in find_environment_secrets().items()}


def mask_secrets[T](value: T) -> T:
    """In a string or a JSON value. Call it before truncating or quoting, which would disguise a secret."""
    return substitute_text(value, build_masks())


def substitute_text(value: Any, replacements: Mapping[str, str]) -> Any:
    if isinstance(value, str):
        for old, new in replacements.items():
            value = value.replace(old, new)
    elif isinstance(value, dict):
        return {
            substitute_text(key, replacements): substitute_text(item, replacements)
            for key, item in value.items()
        }
    elif isinstance(value, list):
        return [substitute_text(item, replacements) for item in value]
    return value


def looks_secret(text: str) -> bool:
    return _SECRET.search(text) is not None


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """Hide these secrets, and anything that has the shape of one."""
    for secret in secrets:
        text = text.replace(secret, HIDDEN)
    return _SECRET.sub(rf"\g<user>{HIDDEN}", text)
