"""Cutting long text into pieces that fit, where a reader minds least."""

from bisect import bisect_right
from collections.abc import Callable

import regex

_GRAPHEME = regex.compile(r"\X")
_LAST_BREAKS = [regex.compile(f"(?r){pattern}") for pattern in (r"\n\n", r"\n", r"[ \t]", r"[。！？，；、]")]


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def split_text(text: str, limit: int, length: Callable[[str], int] = len) -> list[str]:
    """Pieces that join up to `text`, none longer than `limit`. Every character must count at least 1."""
    pieces: list[str] = []
    start = 0
    while start < len(text):
        pieces.append(first_piece(text[start : start + limit + 1], limit, length))
        start += len(pieces[-1])
    return pieces


def first_piece(text: str, limit: int, length: Callable[[str], int] = len) -> str:
    """The start of `text` that fits, ending at a line, else a word, else a character as people see it."""
    if len(text) <= limit and length(text) <= limit:
        return text
    room = bisect_right(range(1, min(len(text), limit) + 1), limit, key=lambda end: length(text[:end]))
    # A break in the first half would leave a stub of a message, so it is only the second choice.
    for earliest in (room // 2, 0):
        for pattern in _LAST_BREAKS:
            if found := pattern.search(text, earliest, room):
                return text[: found.end()]
    borders = [found.start() for found in _GRAPHEME.finditer(text, 0, room + 1)]
    return text[: borders[-1] or room or 1]
