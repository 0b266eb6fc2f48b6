"""Nested values as a flat form: each field, with the place that it edits and how its text is read."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

from .display import label_of
from .keys import digest
from .language import _
from .question import Field, Json
from .schemas import Shape, json_type
from .typed import as_text, kind_of, option_labels, read_option, read_value
from .validation import Path

_LONG_TEXT = 100
_MOST_UNMADE = 3
_DEEPEST = 16
_FIELD_KINDS = {"option": "choice", "boolean": "choice", "date": "date"} | dict.fromkeys(
    ("decimal", "number", "integer"), "number"
)


class _Absent(Enum):
    ABSENT = "absent"


ABSENT = _Absent.ABSENT
"""No value at all, as opposed to null."""


@dataclass(frozen=True)
class Slot:
    field: Field
    path: Path
    read: Callable[[str], Any]
    """Gives the new value, or raises `ValueError`."""
    removes: bool = False
    """Then `read` gives the positions to take out of the list at `path`."""
    completes: bool = False
    """It is part of a new object, and required once any other part is filled in."""


@dataclass(frozen=True)
class _Place:
    shape: Shape
    path: Path
    value: Any
    example: Any
    """The value, or for a new item the same part of its neighbour. It stands in for a schema."""
    required: bool = True
    unmade: tuple[tuple[str, ...], ...] = ()
    """The keys of each optional object around this place that does not exist yet."""

    @property
    def is_empty(self) -> bool:
        return self.value is None or self.value is ABSENT

    def blank(self) -> Any:
        """What a cleared field means."""
        if "null" in self.shape.types:
            return None
        if not self.required:
            return ABSENT
        if kind_of(self.shape, self.example) == "string" and self.value is not ABSENT:
            return ""
        raise ValueError(_("This is required."))

    def field(self, kind: Any, value: str = "", *, role: str = "", **more: Any) -> Field:
        name = str(self.path[0])
        is_plain = len(self.path) == 1 and not role and re.fullmatch(r"[A-Za-z]\w{0,15}", name, re.ASCII)
        key = name if is_plain else f"_{digest(self.path, role)[:15]}"
        return replace(Field(key, label_of(self.path), kind, value), **more)


def slots_of(schema: Json | None, args: Json) -> list[Slot]:
    return list(_members(_Place(Shape.of(schema), (), args, args)))


def _slots(place: _Place) -> Iterator[Slot]:
    is_fixed = len(place.shape.options) == 1 and place.shape.options[0][0] == place.value
    if place.shape.get("readOnly") or (is_fixed and place.required):
        return
    kind = (
        json_type(place.example)
        if isinstance(place.example, dict | list)
        else kind_of(place.shape, place.example)
    )
    if kind == "object":
        yield from _object(place)
    elif kind == "array":
        yield from _list(place)
    else:
        yield _single(place, kind)


def _single(place: _Place, kind: str) -> Slot:
    shape = place.shape
    text = "" if place.is_empty else as_text(shape, place.value)
    is_long = len(text) > _LONG_TEXT or "\n" in text
    options = (_("Yes"), _("No")) if kind == "boolean" else tuple(option_labels(shape))
    field_kind = _FIELD_KINDS.get(kind, "long_text" if is_long else "text")
    is_unreadable = (options and text not in options) or (
        kind == "date" and not re.fullmatch(r"\d{4}-\d\d-\d\d", text)
    )
    if text and is_unreadable:
        field_kind, options = "text", ()  # A picker could not show the value that is there.
    hint = str(shape.get("description", ""))
    if place.value is ABSENT and (default := as_text(shape, shape.get("default"))):
        hint = " ".join((hint, _("Default: {value}").format(value=default))).strip()
    can_be_blank = not place.required or "null" in shape.types or place.value is None or place.value == ""

    def read(typed: str) -> Any:
        return read_value(shape, place.example, typed) if typed.strip() else place.blank()

    required = not (can_be_blank or place.unmade)
    field = place.field(field_kind, text, options=options, required=required, hint=hint)
    return Slot(field, place.path, read, completes=bool(place.unmade) and not can_be_blank)


def _object(place: _Place) -> Iterator[Slot]:
    if place.is_empty:
        keys = place.shape.properties or tuple(place.example or ())
        # An object may contain its own kind, without end.
        if keys in place.unmade or len(place.unmade) >= _MOST_UNMADE or len(place.path) > _DEEPEST:
            return
        if place.unmade or not place.required or "null" in place.shape.types:
            place = replace(place, unmade=(*place.unmade, keys))
    yield from _members(place)
    if not place.shape.properties and place.shape.get("additionalProperties"):
        yield _new_entries(place)
    if not place.is_empty and (not place.required or "null" in place.shape.types):
        keep, remove = _("Keep"), _("Remove")

        def read(typed: str) -> Any:
            return place.blank() if read_option({keep: False, remove: True}, typed or keep) else place.value

        yield Slot(place.field("choice", keep, role="keep", options=(keep, remove)), place.path, read)


def _members(place: _Place) -> Iterator[Slot]:
    values = {} if place.is_empty else place.value
    examples = place.example if isinstance(place.example, dict) else {}
    shape = place.shape.fitting(examples)
    for key in dict.fromkeys([*examples, *shape.properties]):
        child = shape.child(key)
        # Only a schema that knows its required keys can say that one may be left out.
        required = shape.requires(key) or (key in examples and "object" not in _declared_types(shape))
        value = values.get(key, ABSENT)
        yield from _slots(_Place(child, (*place.path, key), value, examples.get(key), required, place.unmade))


def _declared_types(shape: Shape) -> list[Any]:
    return [variant.get("type") for variant in shape.variants]


def _new_entries(place: _Place) -> Slot:
    """Keys that a mapping does not have yet."""

    def read(typed: str) -> Json:
        entries: Json = {}
        for line in _lines(typed):
            name, *value = re.split(r"\s*[:：=]\s*", line, maxsplit=1)
            if not (name and value):
                raise ValueError(_("Write each entry as name: value."))
            entries[name] = read_value(place.shape.child(name), None, value[0])
        return entries

    label = _("{label}: add").format(label=label_of(place.path))
    hint = _("Write each entry as name: value.")
    return Slot(place.field("long_text", role="add", label=label, hint=hint), place.path, read)


def _list(place: _Place) -> Iterator[Slot]:
    items = [] if place.is_empty else place.value
    samples = items or place.example or []
    shape = place.shape.item(len(items))
    positions = place.shape.get("prefixItems", ())
    if not positions and _fits_on_lines(shape, samples):
        yield _lined(place, items, samples[0] if samples else None)
        return
    for index in range(max(len(items), len(positions))):
        item = items[index] if index < len(items) else ABSENT
        example = None if item is ABSENT else item
        yield from _slots(
            _Place(place.shape.item(index), (*place.path, index), item, example, True, place.unmade)
        )
    if positions:
        return
    if len(place.path) <= _DEEPEST:
        example = samples[-1] if samples else None
        new = _Place(shape, (*place.path, len(items)), ABSENT, example, False, place.unmade)
        for slot in _slots(new):
            yield replace(
                slot, field=replace(slot.field, label=_("{label} (new)").format(label=slot.field.label))
            )
    if items:
        numbers = {f"#{index + 1}": index for index in range(len(items))}

        def read(typed: str) -> set[int]:
            return {_position(numbers, part) for part in re.findall(r"[^\s,，、#]+", typed)}

        label = _("{label}: remove").format(label=label_of(place.path))
        yield Slot(
            place.field("choices", role="remove", label=label, options=tuple(numbers)), place.path, read, True
        )


def _position(numbers: dict[str, int], typed: str) -> int:
    return numbers[read_option({label: label for label in numbers}, f"#{typed}")]


def _fits_on_lines(shape: Shape, items: list[Any]) -> bool:
    """Whether one item a line loses nothing."""
    kinds = {kind_of(shape, item) for item in items} or {kind_of(shape, None)}
    if len(kinds) > 1 or kinds & {"object", "array"} or any(isinstance(item, dict | list) for item in items):
        return False
    return all(_lines(text) == [text] for text in (as_text(shape, item) for item in items))


def _lined(place: _Place, items: list[Any], example: Any) -> Slot:
    shape = place.shape.item(0)
    texts = [as_text(shape, item) for item in items]
    untouched = dict(zip(texts, items, strict=True))
    options = tuple(option_labels(shape))
    is_set = bool(options) and len(untouched) == len(texts) and untouched.keys() <= set(options)

    def read(typed: str) -> list[Any]:
        lines = _lines(typed)
        if is_set:
            lines = [
                part for line in lines for part in ([line] if line in options else re.split("[,，、]", line))
            ]
        values = [
            untouched[line] if line in untouched else read_value(shape, example, line) for line in lines
        ]
        # A picker gives its own order back, which is no edit.
        return items if is_set and sorted(map(digest, values)) == sorted(map(digest, items)) else values

    hint = str(place.shape.get("description", ""))
    if is_set:
        return Slot(place.field("choices", "\n".join(texts), options=options, hint=hint), place.path, read)
    hint = " ".join((hint, _("One item a line."))).strip()
    return Slot(place.field("long_text", "\n".join(texts), hint=hint), place.path, read)


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]
