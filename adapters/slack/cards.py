"""Cards as messages and as the Home tab."""

import json
from collections.abc import Sequence

from ...approvals.language import _
from ...approvals.question import Json
from ..content import Card
from ..protocol import Part
from ..splitting import utf16_length
from .blocks import (
    MESSAGE_BLOCKS,
    MESSAGE_LENGTH,
    VIEW_BLOCKS,
    VIEW_BYTES,
    button_rows,
    fallback,
    paragraphs,
    small_print,
    text_of,
)


def card_parts(card: Card) -> list[Part]:
    blocks = _card_blocks(card)
    rows = [block for block in blocks if block["type"] == "actions"]
    # The rows of buttons count as one, so that they all stay on the last message.
    units = [[block] for block in blocks if block["type"] != "actions"]
    together = bool(rows) and _length(rows) <= MESSAGE_LENGTH and len(rows) <= MESSAGE_BLOCKS
    units += [rows] if together else [[row] for row in rows]
    messages: list[list[Json]] = []
    room = -1
    for unit in units:
        length = _length(unit)
        if length > room or len(messages[-1]) + len(unit) > MESSAGE_BLOCKS:
            messages.append([])
            room = MESSAGE_LENGTH
        messages[-1] += unit
        room -= length
    return [{"text": fallback(text_of(message[0])), "blocks": message} for message in messages]


def home_view(cards: Sequence[Card]) -> Json:
    """A card appears whole or not at all, since its buttons must not stand beside half of its facts."""
    blocks: list[Json] = []
    size = left_out = 0
    for card in cards:
        addition = [{"type": "divider"}] * bool(blocks) + _card_blocks(card)
        added = len(json.dumps(addition))
        if len(blocks) + len(addition) >= VIEW_BLOCKS or size + added > VIEW_BYTES:
            left_out += 1
        else:
            blocks += addition
            size += added
    if left_out:
        blocks += small_print(_("{count} more did not fit on this page.").format(count=left_out))
    return {"type": "home", "blocks": blocks}


def _card_blocks(card: Card) -> list[Json]:
    facts = [[(f"{label}: " if label else "", True), (value, False)] for label, value in card.facts]
    return [
        *paragraphs([[(card.title, True)], [(card.text, False)]]),
        *paragraphs(facts),
        *(block for note in card.notes for block in small_print(note)),
        *button_rows(card.buttons),
    ]


def _length(blocks: list[Json]) -> int:
    return sum(utf16_length(text_of(block)) for block in blocks)
