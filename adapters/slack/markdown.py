"""A model's Markdown as Slack's `markdown` blocks: made harmless, and divided where it must be."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..protocol import Part
from ..splitting import split_text, utf16_length
from .blocks import MESSAGE_BLOCKS, MESSAGE_LENGTH, fallback, paragraphs, text_of

_INVISIBLE = "\u200b"
_PIECE_LENGTH = 1_500
"""Of a long line. Escaping can make it four times as long, and a table's head may precede it."""
_HEAD_LENGTH = 2_000
_TABLE_ROWS = 98
_TABLE_COLUMNS = 20

_MENTION = re.compile(r"<(?=[@#][a-z]|!(?:channel|here|everyone|group|subteam|date))|\]\((?=[@!])", re.I)
_LIVE_IN_STREAM = re.compile(r"(?<=<)|(?<=!)(?=\[)|(?<=\]\()(?=[@!])")
_PROSE = re.compile(
    r"(?P<kept>(?<!`)(?P<ticks>`++).+?(?<!`)(?P=ticks)(?!`)|<https?://[^\s<>|]+>|\\[^<])"
    rf"|(?P<angle>\\?<(?![\s=]){_INVISIBLE}?)|(?P<image>(?<!\S)!(?=\[[^\[\]]*+\]\())|!(?=\[)"
)
_FENCE = re.compile(
    r"(?P<indent>[ \t]{0,40}(?:(?:[-*+]|\d{1,9}[.)]) {1,4})?)"
    r"(?P<marker>`{3,40}+(?!.*`)|~{3,40}+(?!~))[ \t]*(?P<language>[\w+#.-]{0,40})"
)
_OWN_BLOCK = re.compile(r"[ \t>]*+(?:#{1,6}(?:\s|$)|[-*_=][-*_= \t]*+$)")
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[-|: \t]++$")


@dataclass(frozen=True)
class _Line:
    """A line with its line break, or a piece of a long one."""

    text: str
    blocks: int = 0
    """How many blocks it adds, once Slack has expanded the Markdown."""
    closing: str = ""
    """What ends the previous message, if a new one starts here."""
    opening: str = ""
    """What that new message starts with."""
    table_row: int | None = None
    """0 for a table's head."""
    attached: bool = False
    """Whether it makes no sense at the start of a message."""


def markdown_parts(text: str) -> list[Part]:
    lines = list(_scan(text))
    parts: list[Part] = []
    start = 0
    while start < len(lines):
        end = _message_end(lines, start)
        body = "".join(line.text for line in lines[start:end])
        if body.strip():
            closing = lines[end].closing if end < len(lines) else ""
            body = lines[start].opening + body.lstrip("\n").rstrip() + closing
            notification = fallback(body.replace("&lt;", "<"))
            parts.append({"text": notification, "blocks": [{"type": "markdown", "text": body}]})
        start = end
    return parts


def unformatted(part: Part) -> Part | None:
    """The same words as plain text, for Markdown that Slack turns down. None for other parts."""
    if part["blocks"][0]["type"] != "markdown":
        return None
    source = text_of(part["blocks"][0]).replace("&lt;", "<")
    return {**part, "blocks": paragraphs([[(source, False)]])}


def escape_for_stream(text: str) -> str:
    """More text never changes what was already sent, so the escapes hold wherever a chunk ends."""
    return _LIVE_IN_STREAM.sub(_INVISIBLE, text)


def _scan(text: str) -> Iterator[_Line]:
    # Mentions are broken everywhere, so that safety does not rest on our agreeing with Slack about
    # what is code. Prose then gets an entity instead, which code would show literally.
    text = _MENTION.sub(rf"\g<0>{_INVISIBLE}", text)
    source = re.split(r"\r\n|\r|\n", text)
    at = 0
    while at < len(source):
        if fence := _FENCE.match(source[at]):
            lines, at = _code(source, at, fence)
        elif "|" in source[at] and at + 1 < len(source) and _TABLE_RULE.match(source[at + 1]):
            lines, at = _table(source, at)
        else:
            lines, at = _prose(source[at]), at + 1
        yield from lines


def _prose(line: str) -> list[_Line]:
    # A heading or a rule is a block, and so is the text after it.
    blocks = 2 if _OWN_BLOCK.match(line) else 0
    pieces = _pieces(line)
    maybe_code = (
        line.startswith(("    ", "\t", ">")) or line.count("`") % 2 == 1 or (len(pieces) > 1 and "`" in line)
    )
    return [_Line(_escape(piece, maybe_code=maybe_code), blocks) for piece in pieces]


def _code(source: list[str], start: int, fence: re.Match[str]) -> tuple[list[_Line], int]:
    marker = fence["marker"]
    indent = " " * len(fence["indent"].expandtabs(4))
    closing, opening = f"\n{indent}{marker}", f"{marker}{fence['language']}\n"
    first, *rest = _pieces(source[start])
    lines = [_Line(first, blocks=2), *(_Line(piece, closing=closing, opening=opening) for piece in rest)]
    end = start + 1
    while end < len(source) and not _closes(source[end], marker, len(indent)):
        lines += [_Line(piece, closing=closing, opening=opening) for piece in _pieces(source[end])]
        end += 1
    lines.append(_Line(f"{indent}{marker}\n", attached=True))
    return lines, end + 1


def _closes(line: str, marker: str, indent: int) -> bool:
    bare = line.strip()
    return bare.startswith(marker) and not bare.strip(marker[0]) and line.index(marker) < indent + 4


def _table(source: list[str], start: int) -> tuple[list[_Line], int]:
    names, rule = source[start : start + 2]
    columns = rule.strip().strip("|").count("|") + 1
    head = f"{_escape(names[:_HEAD_LENGTH])}\n{rule}\n"
    if columns > _TABLE_COLUMNS or len(names) > _HEAD_LENGTH or utf16_length(head) > _HEAD_LENGTH:
        # Too wide for Slack. Without its rule, a table is ordinary text.
        return _prose(names), start + 2
    lines = [_Line(head, blocks=2, table_row=0)]
    end = start + 2
    while end < len(source) and "|" in source[end] and not _FENCE.match(source[end]):
        row = end - start - 1
        lines += [_Line(_escape(piece), opening=head, table_row=row) for piece in _pieces(source[end])]
        end += 1
    return lines, end


def _pieces(line: str) -> list[str]:
    return split_text(line + "\n", _PIECE_LENGTH, utf16_length)


def _escape(prose: str, *, maybe_code: bool = False) -> str:
    """Outside code spans, angle brackets become entities and images become links.

    In a line that Slack may read as code, they get an invisible character, which looks right either way.
    """

    def replacement(found: re.Match[str]) -> str:
        if found["kept"]:
            return found["kept"]
        if maybe_code or not (found["angle"] or found["image"]):
            return found[0].removesuffix(_INVISIBLE) + _INVISIBLE
        return "&lt;" if found["angle"] else ""

    return _PROSE.sub(replacement, prose)


def _message_end(lines: list[_Line], start: int) -> int:
    length, blocks = utf16_length(lines[start].opening), 3
    first_row = lines[start].table_row
    paragraph = 0
    for at in range(start, len(lines)):
        line = lines[at]
        if length > MESSAGE_LENGTH // 2 and not line.opening and lines[at - 1].text == "\n":
            paragraph = paragraph if line.attached else at
        length += utf16_length(line.text)
        blocks += line.blocks
        if at == start or line.attached:
            continue
        if line.table_row is not None:
            # A message holds one table.
            if first_row is not None and (line.table_row == 0 or line.table_row - first_row >= _TABLE_ROWS):
                return at
            first_row = first_row or 0
        if length > MESSAGE_LENGTH or blocks > MESSAGE_BLOCKS:
            return paragraph or at
    return len(lines)
