"""A batch job: its items as a person writes them, and its results as a bar and a table."""

import csv
import re
from collections.abc import Iterable, Sequence
from io import StringIO
from typing import TypedDict

from ..approvals.language import _

BAR_LENGTH = 20

# What the bot puts ahead of a person's own words.
_THREAD = re.compile(
    r"\A\[(Earlier in this thread.*\n\[End of earlier messages|The earlier [^]]*)\]\n\n", re.DOTALL
)
_QUOTATION = re.compile(r"\A([^\n:]*: )?(> .*\n)+\n")
_FILE_HEADING = re.compile(r"^\[File: .*\]$", re.MULTILINE)
_BULLET = re.compile(r"[-*•]\s+")
_NUMBER = re.compile(r"[-+]\d[\d.,]*")


class Result(TypedDict):
    at: int
    """The item's position."""
    failed: bool
    text: str


def read_job(message: str) -> tuple[str, list[str]]:
    """The instruction comes before the files, or else is the first line. Each other line is an item."""
    own_words = _QUOTATION.sub("", _THREAD.sub("", message))
    instruction, *lists = _FILE_HEADING.split(own_words.strip())
    if not lists:
        instruction, *lists = instruction.split("\n", 1)
    lines = (line.strip() for each in lists for line in each.split("\n"))
    return instruction.strip(), [_without_bullet(line) for line in lines if line]


def bar(done: int, total: int) -> str:
    filled = BAR_LENGTH * done // total
    return f"{'▓' * filled}{'░' * (BAR_LENGTH - filled)} {done}/{total}"


def as_csv(items: Sequence[str], results: Iterable[Result]) -> bytes:
    by_position = {result["at"]: result for result in results}
    table = StringIO()
    writer = csv.writer(table)
    writer.writerow([_("Item"), _("Status"), _("Result")])
    for at, item in enumerate(items):
        result = by_position.get(at)
        status = _("not run") if result is None else _("failed") if result["failed"] else _("done")
        writer.writerow([_inert(item), status, _inert(result["text"] if result else "")])
    # Excel needs the byte order mark to read UTF-8.
    return table.getvalue().encode("utf-8-sig", errors="replace")


def _without_bullet(line: str) -> str:
    return line[bullet.end() :] if (bullet := _BULLET.match(line)) else line


def _inert(cell: str) -> str:
    """A spreadsheet would run it as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@")) and not _NUMBER.fullmatch(cell) else cell
