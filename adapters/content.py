"""What the bot says, in no platform's terms. Every string but `Markdown.text` is shown verbatim."""

from dataclasses import dataclass
from typing import Literal

from ..approvals.question import Field

BUTTON_DATA_BYTES = 64

Style = Literal["plain", "primary", "danger"]


@dataclass(frozen=True)
class Markdown:
    """A model's answer."""

    text: str
    kind: Literal["markdown"] = "markdown"


@dataclass(frozen=True)
class Button:
    label: str
    data: str
    style: Style = "plain"


@dataclass(frozen=True)
class Card:
    """The bot's own words: a request, a notice or a prompt. Its parts appear in this order."""

    title: str = ""
    text: str = ""
    facts: tuple[tuple[str, str], ...] = ()
    """Labels and values."""
    notes: tuple[str, ...] = ()
    """Small print, such as who asked and who decided."""
    buttons: tuple[Button, ...] = ()
    wants_reply: bool = False
    kind: Literal["card"] = "card"


@dataclass(frozen=True)
class File:
    name: str
    media_type: str
    base64: str
    kind: Literal["file"] = "file"


Content = Markdown | Card | File


@dataclass(frozen=True)
class Form:
    """A modal."""

    title: str
    data: str
    """Comes back as `Submission.data`."""
    fields: tuple[Field, ...]
    submit: str
    text: str = ""
    buttons: tuple[Button, ...] = ()
    """A form given in response to one of these replaces this one."""
