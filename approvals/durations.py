"""Lengths of time as people write them in settings: `30s`, `4h`, `1h30m`, `2 days`."""

import re
from datetime import timedelta
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

_SECONDS = {
    name: seconds
    for seconds, names in {
        0.001: "ms",
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86_400: "d day days",
        604_800: "w week weeks",
    }.items()
    for name in names.split()
}
_PART = re.compile(r"([0-9]{1,7}(?:\.[0-9]+)?)\s*([a-z]+)\s*")
_WHOLE = re.compile(f"(?:{_PART.pattern})+")
_LONGEST = timedelta(days=36_500)


def _read(written: object) -> object:
    text = str(written).strip()
    # ISO 8601 is how pydantic writes a timedelta, so dumped settings load again.
    if isinstance(written, timedelta) or text.startswith("P"):
        return written
    parts = _PART.findall(text.lower()) if _WHOLE.fullmatch(text.lower()) else []
    if not parts or any(unit not in _SECONDS for _amount, unit in parts):
        raise ValueError(
            f'{written!r} is not a duration: give a number and a unit, such as "30m", "4h" or "1d"'
        )
    if re.search(r"\d\s*M\b", text):
        raise ValueError(f'{written!r} could be minutes or months: write "m" for minutes, or count the days')
    return timedelta(seconds=sum(float(amount) * _SECONDS[unit] for amount, unit in parts))


def _in_range(duration: timedelta) -> timedelta:
    if not timedelta(0) < duration <= _LONGEST:
        raise ValueError("a duration must be longer than zero and at most a hundred years")
    return duration


Duration = Annotated[timedelta, BeforeValidator(_read), AfterValidator(_in_range)]
