"""Styled text as Telegram messages: within its limits, and with nothing live but web links."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from telegram.constants import MessageLimit

from ..splitting import first_piece, utf16_length
from .calls import Json

TEXT_LIMIT = int(MessageLimit.MAX_TEXT_LENGTH)
_ENTITY_LIMIT = int(MessageLimit.MESSAGE_ENTITIES)

_CODE = ("code", "pre")
_UNSENDABLE = re.compile("[\0\ud800-\udfff]")
_VISIBLE = re.compile("[^\\s\0-\x1f\u200b-\u200f\u202a-\u202e\u2060\u2800\u3164\ufeff]")
_WEB_ADDRESS = re.compile(
    r"https?://(?:(?:[^\W_][\w-]{0,62}\.){1,10}[^\W\d_][\w-]{1,62}|\d{1,3}(?:\.\d{1,3}){3})"
    r"(?::[1-5]?\d{1,4})?(?:[/?#][^\s\0-\x1f]{0,2000})?",
    re.IGNORECASE,
)
# What Telegram brings to life by itself, except inside code or a link.
_LIVE = re.compile(
    r"(?<!\w)@\w{2,}|(?<![\w/])/\w++(?:@\w+)?(?!/)|(?:tg|ton|tonsite)://[!-~]*",
    re.ASCII | re.IGNORECASE,
)
_URL = r"https?://[!#-;=?-~]*[\w/=#]"
_LIVE_OR_URL = re.compile(f"(?P<url>{_URL})|{_LIVE.pattern}", _LIVE.flags)
_DOMAIN = r"(?:(?u:[\w-]{0,63}+\.[^\W\d])|\d{1,3}(?:\.\d{1,3}){3})[!-~]*"
_LIVE_OR_DOMAIN = re.compile(f"{_URL}|{_LIVE.pattern}|{_DOMAIN}", _LIVE.flags)
_LOOKALIKES = str.maketrans("@/", "＠∕")


@dataclass(frozen=True)
class Span:
    """A Telegram entity, but counted in characters."""

    type: str
    start: int
    end: int
    url: str | None = None
    language: str | None = None


def sendable(text: str) -> str:
    return _UNSENDABLE.sub("\ufffd", text)


def is_blank(text: str) -> bool:
    return not _VISIBLE.search(text)


def is_web_address(url: str) -> bool:
    return bool(_WEB_ADDRESS.fullmatch(url))


def utf16_offsets(text: str) -> Sequence[int]:
    """Where Telegram counts each character to begin, and the text to end."""
    if utf16_length(text) == len(text):
        return range(len(text) + 1)
    return [0, *accumulate(2 if character > "\uffff" else 1 for character in text)]


def shortened(text: str, limit: int) -> str:
    text = sendable(text)
    return text if utf16_length(text) <= limit else first_piece(text, limit - 1, utf16_length).rstrip() + "…"


def without_formatting(message: Json) -> Json:
    """For when Telegram refuses the entities. With no code to hold them, live words get look-alike signs."""
    text = _LIVE.sub(lambda live: live[0].translate(_LOOKALIKES), message["text"])
    return {**message, "text": text, "entities": None}


def with_last_line(message: Json, line: str) -> Json:
    """Add a line in italics, for which `room_for` has left room."""
    if not line:
        return message
    above = message["text"] + "\n\n" if message["text"] else ""
    added = _entities(line, _nested(line, [Span("italic", 0, len(line))], links=False))
    if len(message["entities"]) + len(added) > _ENTITY_LIMIT:
        added = [{"type": "code", "offset": 0, "length": utf16_length(line)}]
    shifted = [{**entity, "offset": entity["offset"] + utf16_length(above)} for entity in added]
    return {**message, "text": above + line, "entities": message["entities"] + shifted}


def room_for(line: str) -> int:
    return utf16_length(line) + 2 if line else 0


def messages(text: str, spans: Iterable[Span], *, room: int = 0, links: bool = True) -> list[Json]:
    """Each has `text` and `entities`. With `room`, that many units and one entity stay free in each."""
    entity_limit = _ENTITY_LIMIT - bool(room)
    ahead = sorted(spans, key=lambda span: (span.start, -span.end))[::-1]
    near: list[Span] = []
    found: list[Json] = []
    start = 0
    while start < len(text):
        piece = first_piece(text[start : start + TEXT_LIMIT + 1], TEXT_LIMIT - room, utf16_length)
        near = [span for span in near if span.end > start]
        while ahead and ahead[-1].start < start + len(piece):
            near.append(ahead.pop())
        while True:
            # A cut can make a word live, so each piece is judged by itself.
            shown = piece.strip("\n").rstrip()
            offset = start + len(piece) - len(piece.lstrip("\n"))
            nested = _nested(shown, _clipped(near, offset, len(shown)), links=links)
            if len(nested) <= entity_limit:
                break
            piece = first_piece(piece, offset - start + nested[entity_limit].start)
        if not is_blank(shown):
            found.append({"text": shown, "entities": _entities(shown, nested)})
        start += len(piece)
    return found


def _clipped(spans: Iterable[Span], offset: int, length: int) -> list[Span]:
    return [
        Span(span.type, max(span.start - offset, 0), min(span.end - offset, length), span.url, span.language)
        for span in spans
        if max(span.start, offset) < min(span.end, offset + length)
    ]


def _nested(text: str, spans: list[Span], *, links: bool) -> list[Span]:
    """Keep to Telegram's rules of nesting, and put what would be live into code. Outer spans come first."""
    kept: list[Span] = []
    styles: list[Span] = []
    taken = bytearray(len(text))
    reach: dict[str, int] = {}
    for span in spans:
        exclusive = span.type in (*_CODE, "text_link")
        kind = "exclusive" if exclusive else span.type
        if span.start < reach.get(kind, 0) or (span.type == "text_link" and not links):
            continue
        reach[kind] = span.end
        (kept if exclusive or span.type == "blockquote" else styles).append(span)
        if exclusive:
            _mark(taken, span)
    kept += [part for guard in _guards(text, links=links) for part in _unmarked(taken, guard)]
    code = bytearray(len(text))
    for span in kept:
        # Only a guard's link can cross the border of a style.
        if span.type in _CODE or (span.url and not taken[span.start]):
            _mark(code, span)
    kept += [part for span in styles for part in _unmarked(code, span)]
    return sorted(kept, key=lambda span: (span.start, -span.end, span.type != "blockquote"))


def _guards(text: str, *, links: bool) -> Iterator[Span]:
    for found in (_LIVE_OR_URL if links else _LIVE_OR_DOMAIN).finditer(text):
        if found.lastgroup != "url":
            yield Span("code", *found.span())
        elif _LIVE.search(text, found.start(), found.end() + 2):
            # Such as https://example.com/@dana, which should stay a link and never become a mention.
            url = found[0] if is_web_address(found[0]) else None
            yield Span("text_link" if url else "code", *found.span(), url)


def _mark(marks: bytearray, span: Span) -> None:
    marks[span.start : span.end] = b"\1" * (span.end - span.start)


_UNMARKED = re.compile(b"\0+")


def _unmarked(marks: bytearray, span: Span) -> list[Span]:
    runs = _UNMARKED.finditer(marks, span.start, span.end)
    return [replace(span, start=run.start(), end=run.end()) for run in runs]


def _entities(text: str, spans: list[Span]) -> list[Json]:
    at = utf16_offsets(text) if spans else ()
    return [
        {"type": span.type, "offset": at[span.start], "length": at[span.end] - at[span.start]}
        | ({"url": span.url} if span.url else {})
        | ({"language": span.language} if span.language else {})
        for span in spans
    ]
