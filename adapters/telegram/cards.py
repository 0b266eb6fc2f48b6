"""Cards as messages with inline keyboards. Their text never meets a Markdown parser."""

from collections.abc import Iterator, Sequence

from telegram.constants import InlineKeyboardMarkupLimit

from ...approvals.language import _
from ..content import Button, Card
from ..protocol import Part
from ..splitting import utf16_length
from .calls import Json
from .text import Span, is_blank, messages, room_for, sendable

_BUTTON_LIMIT = int(InlineKeyboardMarkupLimit.TOTAL_BUTTON_NUMBER)
_BUTTONS_IN_A_ROW = 3
_ROW_WIDTH = 36
"""Roughly the letters that a phone shows across. It cuts labels that do not fit their share."""
_STYLES = {"primary": {"style": "success"}, "danger": {"style": "danger"}}


def card_parts(card: Card) -> list[Part]:
    hint = _("Reply to this message to answer.") if card.wants_reply else ""
    text, spans = "", []
    for words, style in _runs(card):
        if style:
            spans.append(Span(style, len(text), len(text) + len(words)))
        text += sendable(words)
    parts = messages(text, spans, room=room_for(hint)) or [ellipsis()]
    for first in range(0, len(card.buttons), _BUTTON_LIMIT):
        if first:
            parts.append(ellipsis())
        parts[-1]["keyboard"] = _rows(card.buttons[first : first + _BUTTON_LIMIT])
    if hint:
        parts[-1]["reply_hint"] = hint
    return parts


def ellipsis() -> Part:
    """Telegram takes no message without text."""
    return {"text": "…", "entities": []}


def _runs(card: Card) -> Iterator[tuple[str, str]]:
    """The card's words in order, each run with its style."""
    sections = [
        [[(card.title, "bold")]] if card.title else [],
        [[(card.text, "")]] if card.text else [],
        [_fact(label, value) for label, value in card.facts],
        [[(note, "italic")] for note in card.notes],
    ]
    for lines in filter(None, sections):
        for line in lines:
            yield from line
            yield "\n", ""
        yield "\n", ""


def _fact(label: str, value: str) -> list[tuple[str, str]]:
    # Quoted, a value's further lines cannot pass for facts of their own.
    if len(value.splitlines()) > 1:
        return [(f"{label}:", "bold"), ("\n", ""), (value, "blockquote")]
    return [(f"{label}:", "bold"), (f" {value}", "")]


def _rows(buttons: Sequence[Button]) -> list[list[Json]]:
    rows: list[list[Button]] = []
    for button in buttons:
        if rows and _fit_one_row([*rows[-1], button]):
            rows[-1].append(button)
        else:
            rows.append([button])
    return [[_key(button) for button in row] for row in rows]


def _fit_one_row(row: list[Button]) -> bool:
    widest = max(utf16_length(b.label) + sum(letter >= "\u2e80" for letter in b.label) for b in row)
    return len(row) <= _BUTTONS_IN_A_ROW and widest * len(row) <= _ROW_WIDTH


def _key(button: Button) -> Json:
    label = "…" if is_blank(button.label) else sendable(button.label)
    return {"text": label, "callback_data": button.data, **_STYLES.get(button.style, {})}
