"""Block Kit's building blocks, for text that must appear exactly as it is."""

import re
from collections.abc import Iterable, Sequence

from ...approvals.question import Json
from ..content import Button
from ..splitting import first_piece, split_text, utf16_length

OURS = "sayso"
"""Marks our buttons, modals and metadata, in an app that has others too."""

# Slack counts "characters" in a unit that it does not name, so lengths are in UTF-16, the larger.
MESSAGE_LENGTH = 9_000
MESSAGE_BLOCKS = 45
VIEW_BLOCKS = 100
VIEW_BYTES = 230_000
LABEL_LENGTH = 75
_BLOCK_LENGTH = 2_900
_BLOCK_RUNS = 100
_NOTE_LENGTH = 2_000
_ROW_BUTTONS = 25
_FALLBACK_LENGTH = 500

_ENTITY = re.compile(r"&(?=(?:amp|lt|gt);)")

Run = tuple[str, bool]
"""Some text, and whether it is bold."""


def plain_length(text: str) -> int:
    return utf16_length(plain(text)["text"])


def clip(text: str, limit: int) -> str:
    if plain_length(text[: limit + 1]) <= limit:
        return text
    return first_piece(text, limit - 1, plain_length).rstrip() + "…"


def plain(text: str) -> Json:
    """Slack decodes three entities even in plain text."""
    return {"type": "plain_text", "text": _ENTITY.sub("&amp;", text), "emoji": False}


def fallback(text: str) -> str:
    """What notifications show. Slack reads mentions in it, whatever the blocks say."""
    start = clip(text.strip(), _FALLBACK_LENGTH) or "…"
    return start.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def rich_text(runs: Iterable[Run]) -> Json:
    elements = [
        {"type": "text", "text": text, **({"style": {"bold": True}} if bold else {})}
        for text, bold in runs
        if text
    ]
    return {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": elements}]}


def paragraphs(lines: Iterable[Sequence[Run]]) -> list[Json]:
    """Rich text blocks. A line is divided only if it is longer than a block."""
    blocks: list[list[Run]] = []
    room = 0
    for line in lines:
        length = sum(utf16_length(text) for text, _ in line)
        if not length:
            continue
        if length < room and len(blocks[-1]) < _BLOCK_RUNS:
            blocks[-1].append(("\n", False))
            room -= 1
        else:
            room = 0
        for text, bold in line:
            for piece in split_text(text, _BLOCK_LENGTH, utf16_length):
                if utf16_length(piece) > room:
                    blocks.append([])
                    room = _BLOCK_LENGTH
                blocks[-1].append((piece, bold))
                room -= utf16_length(piece)
    return [rich_text(runs) for runs in blocks]


def small_print(text: str) -> list[Json]:
    pieces = split_text(text, _NOTE_LENGTH, plain_length)
    return [{"type": "context", "elements": [plain(piece)]} for piece in pieces if piece.strip()]


def button_rows(buttons: Sequence[Button]) -> list[Json]:
    """A label that is too long for its button is numbered, and given in full above the rows."""
    legend: list[list[Run]] = []
    elements: list[Json] = []
    for number, button in enumerate(buttons, 1):
        label = button.label if button.label.strip() else str(number)
        if plain_length(label) > LABEL_LENGTH:
            legend.append([(f"{number}. ", True), (label, False)])
            label = clip(f"{number}. {label}", LABEL_LENGTH)
        element = {"type": "button", "action_id": f"{OURS}:{number}", "text": plain(label)}
        if button.data:
            element["value"] = button.data
        if button.style != "plain":
            element["style"] = button.style
        elements.append(element)
    rows = [elements[start : start + _ROW_BUTTONS] for start in range(0, len(elements), _ROW_BUTTONS)]
    return [*paragraphs(legend), *({"type": "actions", "elements": row} for row in rows)]


def text_of(node: Json) -> str:
    """The words in a block, ours or one that Slack sent."""
    text = node.get("text")
    if isinstance(text, dict):
        return text_of(text)
    return text or node.get("url") or "".join(text_of(child) for child in node.get("elements", ()))
