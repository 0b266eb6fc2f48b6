"""A model's Markdown as styled text, with no word lost.

telegramify-markdown lays the text out. Its `convert` drops whatever looks like HTML and reads `||` and `$` as
markup, so we parse with its own parser, mend the events and hand it those.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

import pyromark
from telegramify_markdown.config import RenderConfig
from telegramify_markdown.converter import EventWalker

from .text import Span, is_blank, is_web_address, sendable, utf16_offsets

_Event = Any

_OPTIONS = (
    pyromark.Options.ENABLE_TABLES | pyromark.Options.ENABLE_STRIKETHROUGH | pyromark.Options.ENABLE_TASKLISTS
)
_DEEPEST_NESTING = 32
_WIDEST_ALIGNED_ROW = 200
_BLOCKS = {"Paragraph", "HtmlBlock", "Heading", "CodeBlock", "BlockQuote", "Table"}
_WORD = re.compile(r"[^\W_]")
_OPERAND = re.compile(rb"[A-Za-z0-9)\]/]")
_DUNDER = re.compile(rb"__[a-z_]+__")
_ITEM_NUMBER = re.compile(rb"[\s>]*(\d+)[.)]")
_FENCE_AND_LANGUAGE = re.compile(rb"[`~]+ *([\w+#.-]{1,32}) *\r?\n(?=[\s>]*[^\s>`~])")
_LINE_BREAK_TAG = re.compile(r"<br ?/?>", re.IGNORECASE)

_STYLE = RenderConfig.isolated()
_STYLE.cite_expandable = False
_STYLE.markdown_symbol.unordered_list_item = "•"
for _level in range(1, 5):
    setattr(_STYLE.markdown_symbol, f"heading_level_{_level}", "")


class _TooDeep(Exception):
    """Indenting it would make the text many times longer."""


def styled(markdown: str) -> tuple[str, list[Span]]:
    markdown = sendable(markdown)
    try:
        text, entities, _ = EventWalker(_STYLE, markdown).walk(tuple(_Mender(markdown).events()))
    except _TooDeep:
        return markdown, []
    if is_blank(text):
        return markdown, []
    at = utf16_offsets(text)
    # The walker lists an entity when it closes. Of two that are equally long, the outer should come first.
    return text, [
        Span(e.type, bisect_left(at, e.offset), bisect_left(at, e.offset + e.length), e.url, e.language)
        for e in reversed(entities)
    ]


def _named(value: Any) -> tuple[str, Any]:
    """The parser writes a variant as its name, or as `{name: details}`."""
    return (value, None) if isinstance(value, str) else next(iter(value.items()))


class _Mender:
    def __init__(self, markdown: str) -> None:
        self._markdown = markdown
        self._source = markdown.encode()
        self._shown_to = 0
        """The byte up to which the source is accounted for."""
        self._closers: list[list[_Event]] = []
        self._numbers: list[int] = []
        """For each open list, the number written on its latest item."""
        self._table: str | None = None
        self._mid_line = False

    def events(self) -> Iterator[_Event]:
        for event, where in pyromark.events_with_range(self._markdown, options=_OPTIONS):
            kind, value = _named(event)
            start, end = where["start"], where["end"]
            if kind == "End":
                mended = self._close(_named(value)[0], end)
            elif kind == "Start":
                mended = [*self._skipped_line(start), *self._open(value, start, end)]
            else:
                mended = [*self._skipped_line(start), *self._leaf(event, kind, value)]
                self._shown_to = max(self._shown_to, end)
            yield from ((each, where) for each in mended)
        if rest := self._skipped(len(self._source)):
            yield from ("SoftBreak", {"Text": rest})

    def _skipped(self, to: int) -> str:
        """Words that the parser passed over: `[label]: definitions`, surplus cells, a fence's caption."""
        skipped = self._source[self._shown_to : to].decode(errors="ignore")
        self._shown_to = max(self._shown_to, to)
        return skipped.strip(" \t\r\n|>`~") if _WORD.search(skipped) else ""

    def _skipped_line(self, to: int) -> list[_Event]:
        skipped = self._skipped(to)
        return [*self._new_line(), {"Text": skipped}, "SoftBreak"] if skipped else []

    def _new_line(self) -> list[_Event]:
        mid_line, self._mid_line = self._mid_line, False
        return ["SoftBreak"] if mid_line else []

    def _leaf(self, event: _Event, kind: str, value: Any) -> list[_Event]:
        if kind == "Rule":
            return [*self._new_line(), event, "SoftBreak"]
        self._mid_line = kind != "TaskListMarker"
        if kind == "InlineHtml" and self._table and _LINE_BREAK_TAG.fullmatch(value):
            return [{"Text": " "}]
        return [{"Text": value} if kind in ("Html", "InlineHtml") else event]

    def _open(self, tag: Any, start: int, end: int) -> list[_Event]:
        if len(self._closers) >= _DEEPEST_NESTING:
            raise _TooDeep
        name, details = _named(tag)
        opener: list[_Event] = [{"Start": tag}]
        closer: list[_Event] = [{"End": tag if name in ("Heading", "BlockQuote", "List") else name}]
        match name:
            case "HtmlBlock":
                opener, closer = [{"Start": "Paragraph"}], [{"End": "Paragraph"}]
            case "Emphasis" | "Strong" | "Strikethrough" if sign := self._literal_sign(name, start, end):
                opener = closer = [{"Text": sign}]
            case "Link" | "Image":
                opener, closer = self._link(details, start)
            case "CodeBlock":
                fence = _FENCE_AND_LANGUAGE.match(self._source, start, end)
                self._shown_to = fence.end() if fence else self._shown_to
                opener = [{"Start": {name: {"Fenced": fence[1].decode() if fence else ""}}}]
            case "List":
                self._numbers.append(details or 0)
            case "Item":
                opener = [*self._renumbering(start), *opener]
                self._mid_line = False
            case "Table":
                # Aligning pads every row to the longest, which no screen could show.
                wide = max(map(len, self._source[start:end].splitlines())) > _WIDEST_ALIGNED_ROW
                self._table = "wide" if wide else "aligned"
                if wide:
                    opener, closer = [{"Start": "Paragraph"}], [{"End": "Paragraph"}]
            case "TableHead" | "TableRow" if self._table == "wide":
                opener, closer = [{"Text": "| "}], ["SoftBreak"]
            case "TableCell" if self._table == "wide":
                opener, closer = [], [{"Text": " | "}]
        if name in _BLOCKS:
            # In a list the walker would run a block and its neighbours together.
            opener = [*self._new_line(), *opener]
            closer += ["SoftBreak"] if self._numbers and name in ("Heading", "CodeBlock", "Table") else []
        self._closers.append(closer)
        return opener

    def _close(self, name: str, end: int) -> list[_Event]:
        closer = self._closers.pop()
        if name in ("Link", "Image"):
            self._shown_to = max(self._shown_to, end)
        elif name in ("TableHead", "TableRow") and (surplus := self._skipped(end)):
            cell = [{"Start": "TableCell"}, {"Text": surplus}, {"End": "TableCell"}]
            closer = [*(cell if self._table == "aligned" else cell[1:2]), *closer]
        elif name == "CodeBlock" and (caption := self._skipped(end)):
            closer = [{"Text": caption}, *closer]
        elif name == "List":
            self._numbers.pop()
        elif name == "Table":
            self._table = None
        if name in _BLOCKS or name == "Item":
            self._mid_line = False
        return closer

    def _literal_sign(self, name: str, start: int, end: int) -> str:
        """The signs in `2*3*4`, `__init__` and `~5 or ~6` are not markup."""
        sign = self._source[start : start + (2 if name == "Strong" else 1)].decode()
        if name == "Strikethrough":
            return "" if self._source.startswith(b"~~", start) else sign
        follows_operand = start > 0 and _OPERAND.match(self._source, start - 1)
        return sign if follows_operand or _DUNDER.fullmatch(self._source, start, end) else ""

    def _link(self, link: dict[str, str], start: int) -> tuple[list[_Event], list[_Event]]:
        """An image is never fetched: it becomes a link. An address that cannot be a link is written out."""
        url = link["dest_url"]
        title = [{"Text": f" ({link['title']})"}] if link["title"] else []
        self._mid_line = True
        if link["link_type"] in ("Autolink", "Email"):
            return [], []
        if self._source.startswith((b"[]", b"![]"), start):
            return [{"Text": url}], title
        if is_web_address(url) and self._table != "aligned":
            return [{"Start": {"Link": link}}], [{"End": "Link"}, *title]
        return [], [{"Text": f" ({url})" if url else ""}, *title]

    def _renumbering(self, start: int) -> list[_Event]:
        """Keep the numbers as written, unless they are all the same."""
        marker = _ITEM_NUMBER.match(self._source, start)
        if not marker:
            return []
        self._shown_to = max(self._shown_to, marker.end())
        previous, self._numbers[-1] = self._numbers[-1], int(marker[1])
        if self._numbers[-1] in (previous, previous + 1):
            return []
        return [{"End": {"List": True}}, {"Start": {"List": self._numbers[-1]}}]
