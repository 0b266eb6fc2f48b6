"""A modal as a person sees and fills it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..chats import Button
from ..service import Json
from . import reading
from .blocks import OPTION_LIMITS, initial_options, length, options_of

Entry = str | Sequence[str]
"""What is typed, or the labels of what is chosen."""

PICKED = {"datepicker": "date", "timepicker": "time"}


@dataclass(frozen=True)
class Input:
    block: Json = field(repr=False)
    label: str
    value: str
    options: tuple[str, ...]

    def state(self, entry: Entry | None) -> Json:
        """What Slack sends for it. Raises `ValueError` for what Slack's own form would not let through."""
        element = self.block["element"]
        kind = element["type"]
        if kind in OPTION_LIMITS:
            value = initial_options(element) if entry is None else self._choose(entry)
            several = kind in ("checkboxes", "multi_static_select")
            state = {"selected_options": value} if several else {"selected_option": next(iter(value), None)}
        else:
            value = self.value if entry is None else str(entry)
            if length(value) > element.get("max_length", 3000):
                raise ValueError("This is too long.")
            number = r"-?\d*\.?\d+" if element.get("is_decimal_allowed") else r"-?\d+"
            if kind == "number_input" and value and not re.fullmatch(number, value):
                raise ValueError("Enter a number.")
            state = {f"selected_{PICKED[kind]}" if kind in PICKED else "value": value or None}
        if not value and not self.block.get("optional"):
            raise ValueError("Please complete this required field.")
        return {"type": kind, **state}

    def _choose(self, entry: Entry) -> list[Json]:
        offered = dict(zip(map(str.casefold, self.options), options_of(self.block["element"]), strict=True))
        labels = [label for label in ([entry] if isinstance(entry, str) else entry) if label]
        if any(label.casefold() not in offered for label in labels):
            raise ValueError(f"Choose from {', '.join(self.options)}.")
        return [offered[label.casefold()] for label in labels]


@dataclass(frozen=True)
class Modal:
    view: Json = field(repr=False)
    errors: Mapping[str, str] = field(default_factory=dict)
    """By the input's label."""
    below: Modal | None = None
    """The modal that this one was pushed onto."""

    @property
    def title(self) -> str:
        return reading.text_of(self.view["title"])

    @property
    def text(self) -> str:
        return reading.plain_text(self.view)

    @property
    def buttons(self) -> tuple[Button, ...]:
        return reading.buttons(self.view["blocks"])

    @property
    def inputs(self) -> list[Input]:
        return [_input(block) for block in self.view["blocks"] if block["type"] == "input"]

    def input(self, name: str) -> Input | None:
        """By its block id or label. Case and underscores do not matter."""
        inputs = self.inputs
        found = [each for each in inputs if each.block["block_id"] == name]
        return next(iter(found or [each for each in inputs if fold(each.label) == fold(name)]), None)


def fold(label: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", label.casefold()))


def _input(block: Json) -> Input:
    element = block["element"]
    chosen = ", ".join(reading.text_of(option["text"]) for option in initial_options(element))
    value = element.get(f"initial_{PICKED.get(element['type'], 'value')}", chosen)
    options = tuple(reading.text_of(option["text"]) for option in options_of(element))
    return Input(block, reading.text_of(block["label"]), value, options)
