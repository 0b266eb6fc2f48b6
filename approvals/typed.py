"""Single values as the text that a person types, and back. Readers raise `ValueError` with words for them."""

import json
import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from .language import _
from .numbers import decimal_in, exactly, read_number
from .schemas import Shape, json_type

_YES = ("yes", "y", "true", "on", "1", "是", "是的", "对", "对的", "好", "好的", "要")
_NO = ("no", "n", "false", "off", "0", "否", "不", "不是", "不对", "不要")
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)


def kind_of(shape: Shape, example: Any) -> str:
    """How text is read at this place: by its schema, and where that leaves a choice, by the value there."""
    types = shape.types - {"null"}
    if shape.options:
        return "option"
    if shape.is_decimal and (example is None or decimal_in(example) is not None):
        return "decimal"
    kind = json_type(example)
    if kind == "integer" and "integer" not in types:
        kind = "number"
    if kind == "null" or (types and kind not in types):
        preferred = ("string", "number", "integer", "boolean", "object", "array")
        kind = next((name for name in preferred if name in types), "string")
    is_moment = kind == "string" and shape.get("format") in ("date", "date-time", "time")
    return shape.get("format") if is_moment else kind


def as_text(shape: Shape, value: Any) -> str:
    if value is None:
        return ""
    for label, option in option_labels(shape).items():
        if option == value and isinstance(option, bool) == isinstance(value, bool):
            return label
    if isinstance(value, bool):
        return _("Yes") if value else _("No")
    return format(Decimal(repr(value)), "f") if isinstance(value, float) else str(value)


def option_labels(shape: Shape) -> dict[str, Any]:
    labels: dict[str, Any] = {}
    for value, title in shape.options:
        label = title or (value if isinstance(value, str) else json.dumps(value))
        if label in labels and labels[label] == value:
            continue
        is_unfit = label in labels or not label.strip() or "\n" in label
        labels[json.dumps(value) + " " * (json.dumps(value) in labels) if is_unfit else label] = value
    return labels


def read_value(shape: Shape, example: Any, typed: str) -> Any:
    """`example` is the value that stands here, or one like it."""
    match kind := kind_of(shape, example):
        case "option":
            return read_option(option_labels(shape), typed)
        case "boolean":
            return _read_yes_or_no(typed)
        case "decimal" | "number" | "integer":
            return _read_json_number(kind, example, typed)
        case "date":
            return _read_date(typed).isoformat()
        case "date-time" | "time":
            return _read_moment(datetime if kind == "date-time" else time, example, typed)
    return typed.strip()


def read_option(labels: Mapping[str, Any], typed: str) -> Any:
    if typed in labels:
        return labels[typed]
    wanted = _folded(typed)
    found = [value for label, value in labels.items() if wanted in (_folded(label), _folded(str(value)))]
    if len(found) != 1:
        raise ValueError(_("Choose one of: {options}.").format(options=", ".join(labels)))
    return found[0]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()


def _read_yes_or_no(typed: str) -> bool:
    word = _folded(typed).rstrip(".!。")
    if word in (*_YES, _folded(_("Yes"))):
        return True
    if word in (*_NO, _folded(_("No"))):
        return False
    raise ValueError(_("Answer yes or no."))


def _read_json_number(kind: str, example: Any, typed: str) -> int | float | str:
    number = read_number(typed)
    exact = exactly(number)
    if kind == "decimal" and (exact is None or json_type(example) not in ("integer", "number")):
        return format(number, "f")
    if kind == "integer" and not isinstance(exact, int):
        raise ValueError(_("Type a whole number."))
    if exact is None:
        raise ValueError(_("That has more digits than this field can hold exactly."))
    return (
        float(exact) if isinstance(example, float) and kind != "integer" and float(exact) == exact else exact
    )


def _read_date(typed: str) -> date:
    parts = re.findall(r"[0-9]+|[a-z]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", _folded(typed)))
    months = [
        n for part in parts for n, name in enumerate(_MONTHS, 1) if len(part) > 2 and name.startswith(part)
    ]
    years = [int(part) for part in parts if part.isdigit() and len(part) == 4]
    small = [int(part) for part in parts if part.isdigit() and len(part) <= 2]
    readings: set[date] = set()
    if len(parts) == 3 and len(years) == 1 and len(months + small) == 2:
        first, second = months + small
        is_month_first = bool(months) or parts[0] == str(years[0])
        for month, day in [(first, second)] if is_month_first else [(first, second), (second, first)]:
            with suppress(ValueError):
                readings.add(date(years[0], month, day))
    if len(readings) > 1:
        one, other = sorted(readings)
        raise ValueError(
            _("That can be read in two ways. Type {one} or {other}.").format(one=one, other=other)
        )
    if not readings:
        raise ValueError(_("Type a date, such as 2027-01-31."))
    return readings.pop()


def _read_moment(kind: type[datetime] | type[time], example: Any, typed: str) -> str:
    sample = "2027-01-31 14:30+01:00" if kind is datetime else "14:30"
    text = re.sub(r"(?<![\d:+-])(\d:\d\d)", r"0\1", _folded(typed).upper())
    try:
        moment = kind.fromisoformat(text if ":" in text else "")
    except ValueError:
        raise ValueError(_("Type a time, such as {sample}.").format(sample=sample)) from None
    if moment.tzinfo is None and re.search(r"(Z|[+-]\d\d:\d\d)$", str(example)):
        raise ValueError(_("Add the time zone, such as +01:00, or Z for UTC."))
    return moment.isoformat()
