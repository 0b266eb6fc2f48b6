"""Where the payload of a resumed `interrupt()` differs from the one that was decided."""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

type Interval = tuple[float, float]
"""The earliest and latest reading of a clock during a run, in seconds since the epoch."""

_TIMESTAMP = re.compile(
    r"""
    ( (?<!\d) (?:
        \d{4}-\d\d-\d\d (?: [T ] \d\d:\d\d (?: :\d\d (?:\.\d+)? )? )?
        | \d\d:\d\d (?: :\d\d (?:\.\d+)? )?
        | \d{8} [T_-] \d{6}
        | 1\d{9} (?: \d{3} | \.\d+ )?
    ) (?!\d) )
    """,
    re.VERBOSE,
)
_EPOCH_SCALES = (1, 1e3, 1e6, 1e9)
_MAX_EPOCH_DISTANCE = timedelta(days=400).total_seconds()
_DAY_SECONDS = 24 * 3600


@dataclass(frozen=True)
class ClockChange:
    """One clock, during the run that asked and during the resumed run."""

    before: Interval
    after: Interval

    def explains_number(self, old: float, new: float) -> bool:
        return any(
            abs(old / scale - self.before[0]) < _MAX_EPOCH_DISTANCE and self._explains((new - old) / scale, 1)
            for scale in _EPOCH_SCALES
        )

    def explains_text(self, old: str, new: str) -> bool:
        if old.replace(".", "").isdigit():
            return new.replace(".", "").isdigit() and self.explains_number(float(old), float(new))
        is_compact = old[:8].isdigit()
        has_date, has_time = is_compact or "-" in old, is_compact or ":" in old
        try:
            first, second = (
                datetime.fromisoformat(text if has_date else f"2000-01-01 {text}") for text in (old, new)
            )
        except ValueError:
            return False
        if not has_time:
            return any((second - first).days in self._count_days(zone) for zone in (UTC, None))
        seconds, resolution = (second - first).total_seconds(), 60 if old.count(":") == 1 else 1
        # A time of day does not tell how many days have passed.
        days = (
            [0]
            if has_date
            else range(
                int(self.after[0] - self.before[1]) // _DAY_SECONDS,
                int(self.after[1] - self.before[0]) // _DAY_SECONDS + 2,
            )
        )
        return any(self._explains(seconds + day * _DAY_SECONDS, resolution) for day in days)

    def _explains(self, seconds: float, resolution: int) -> bool:
        (first_start, first_end), (second_start, second_end) = self.before, self.after
        least = min(
            second_start // resolution - first_end // resolution, (second_start - first_end) / resolution
        )
        most = max(
            second_end // resolution - first_start // resolution, (second_end - first_start) / resolution
        )
        return least <= seconds / resolution <= most

    def _count_days(self, zone: Any) -> set[int]:
        dates = [
            [datetime.fromtimestamp(time, zone).date() for time in run] for run in (self.before, self.after)
        ]
        return {(second - first).days for first in dates[0] for second in dates[1]}


def find_changed_keys(
    old: Any, new: Any, ignored_keys: Container[str], clocks: Sequence[ClockChange]
) -> list[str]:
    """The keys whose values differ, except for timestamps that moved exactly as far as a clock did.

    A payload that is not a dict has the key `value`.
    """

    def compare(old: Any, new: Any, key: str) -> Iterator[str]:
        if key in ignored_keys:
            return
        if isinstance(old, dict) and isinstance(new, dict):
            for child in {**old, **new}:
                yield from compare(old.get(child, ...), new.get(child, ...), child)
        elif isinstance(old, list | tuple) and isinstance(new, list | tuple) and len(old) == len(new):
            for old_item, new_item in zip(old, new, strict=True):
                yield from compare(old_item, new_item, key)
        elif not _is_equal(old, new) and not any(_follows_clock(old, new, clock) for clock in clocks):
            yield key

    return list(
        dict.fromkeys(compare(old, new, "" if isinstance(old, dict) and isinstance(new, dict) else "value"))
    )


def _is_equal(old: Any, new: Any) -> bool:
    is_nan = old != old and new != new
    return is_nan or (old == new and isinstance(old, bool) == isinstance(new, bool))


def _follows_clock(old: Any, new: Any, clock: ClockChange) -> bool:
    if isinstance(old, int | float) and isinstance(new, int | float):
        return max(abs(old), abs(new)) < 1e20 and clock.explains_number(old, new)
    if not (isinstance(old, str) and isinstance(new, str)):
        return False
    old_parts, new_parts = _TIMESTAMP.split(old), _TIMESTAMP.split(new)
    return old_parts[::2] == new_parts[::2] and all(
        first == second or clock.explains_text(first, second)
        for first, second in zip(old_parts[1::2], new_parts[1::2], strict=True)
    )
