"""A request's values as labelled lines, such that two different requests never look the same."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .keys import digest
from .language import _
from .numbers import decimal_in
from .plans import PlanStep, steps_in
from .question import Json, Question
from .schemas import Shape
from .validation import Path

Fact = tuple[str, str]

_STATUS_MARKS = {"pending": "⬜", "running": "⏳", "done": "✅", "failed": "❌", "skipped": "⏭"}
_UNUSUAL = re.compile(r"[^\n -~]")
_HIDDEN_CATEGORIES = ("Cc", "Cf", "Cs", "Co", "Cn", "Zl", "Zp", "Zs")
# Letters and marks by category, yet blank; and the bracket of our own escapes, so that none is forged.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef⟨]"
)
_KEYWORDS = ("true", "false", "null", "none", "yes", "no", "nan", "inf", "-inf")


def facts_of(question: Question, args: Json, statuses: Mapping[str, str] | None = None) -> tuple[Fact, ...]:
    """Every value. `statuses`, by step id, turns a plan into its checklist."""
    if question.kind == "plan":
        return tuple(_plan_facts(args, statuses))
    return tuple((label_of(path), text) for path, text in _leaves(Shape.of(question.schema), args, ()))


def changes(question: Question, before: Json, after: Json) -> tuple[tuple[str, str, str], ...]:
    """The label, old value and new value of all that an edit changed."""
    if question.kind == "plan":
        return tuple(_plan_changes(steps_in(before), steps_in(after)))
    return tuple(_changes(Shape.of(question.schema), before, after, ()))


def label_of(path: Path) -> str:
    def part(step: str | int) -> str:
        if isinstance(step, int):
            return f"#{step + 1}"
        is_plain = re.fullmatch(r"[\w.$@/-]+( [\w.$@/-]+)*", step)
        return visible(step) if is_plain else _quoted(step).replace("\n", "⟨U+000A⟩")

    return " › ".join(map(part, path))


def visible(text: str) -> str:
    """With each character that hides, or reorders its neighbours, written out as ⟨U+202E⟩."""

    def shown(found: re.Match[str]) -> str:
        character, at = found[0], found.start()
        is_hidden = unicodedata.category(character) in _HIDDEN_CATEGORIES or _BLANK.match(character)
        if not is_hidden or character == "\u3000" or _joins_emoji(text, at):
            return character
        return f"⟨U+{ord(character):04X}⟩"

    return _UNUSUAL.sub(shown, text)


def _joins_emoji(text: str, at: int) -> bool:
    def is_emoji(character: str) -> bool:
        return character > "\u2000" and unicodedata.category(character) in ("So", "Sk")

    if text[at] == "\ufe0f":
        return is_emoji(text[at - 1 : at])
    before = text[max(at - 2, 0) : at].removesuffix("\ufe0f")[-1:]
    return text[at] == "\u200d" and is_emoji(before) and is_emoji(text[at + 1 : at + 2])


def _leaves(shape: Shape, value: Any, path: Path) -> Iterator[tuple[Path, str]]:
    if isinstance(value, dict) and (value or not path):
        shape = shape.fitting(value)
        for key, inner in value.items():
            yield from _leaves(shape.child(key), inner, (*path, key))
    elif isinstance(value, list) and value:
        for index, inner in enumerate(value):
            yield from _leaves(shape.item(index), inner, (*path, index))
    else:
        yield path, _shown(shape, value)


def _shown(shape: Shape, value: Any) -> str:
    if value is None:
        return _("(none)")
    if isinstance(value, bool):
        return _("Yes") if value else _("No")
    if isinstance(value, dict | list):
        return _("(empty list)") if isinstance(value, list) else _("(empty)")
    if not isinstance(value, str):
        return str(value).removesuffix(".0")
    is_number = decimal_in(value) is not None
    is_mistakable = (
        (is_number and not shape.is_decimal)
        or value.lower() in (*_KEYWORDS, _("Yes"), _("No"), "")
        or value != value.strip()
        or value.startswith(('"', "(", "（"))
        or "\n" in value
    )
    return _marked_lines(_quoted(value) if is_mistakable else visible(value))


def _quoted(text: str) -> str:
    return f'"{visible(text)}"'


def _marked_lines(text: str) -> str:
    """A value's further lines must not pass for further arguments."""
    return text.replace("\n", "\n│ ")


def _changes(shape: Shape, before: Any, after: Any, path: Path) -> Iterator[tuple[str, str, str]]:
    if isinstance(before, dict) and isinstance(after, dict):
        shape = shape.fitting(after)
        for key in {**before, **after}:
            yield from _changes(shape.child(key), before.get(key, ...), after.get(key, ...), (*path, key))
    elif isinstance(before, list) and isinstance(after, list):
        for index, old, new in _aligned(before, after):
            yield from _changes(shape.item(index), old, new, (*path, index))
    else:
        old, new = ({} if side is ... else dict(_leaves(shape, side, path)) for side in (before, after))
        for leaf in {**old, **new}:
            if old.get(leaf) != new.get(leaf):
                yield label_of(leaf), old.get(leaf, _("(not set)")), new.get(leaf, _("(removed)"))


def _aligned(before: list[Any], after: list[Any]) -> Iterator[tuple[int, Any, Any]]:
    """Pairs of items, with `...` for a missing side, so that one removal does not change all that follow."""
    old_keys, new_keys = list(map(digest, before)), list(map(digest, after))
    in_old, in_new = set(old_keys), set(new_keys)
    old = new = 0
    while old < len(before) or new < len(after):
        has_old, has_new = old < len(before), new < len(after)
        old_stays, new_was_there = has_old and old_keys[old] in in_new, has_new and new_keys[new] in in_old
        if not has_new or (has_old and not old_stays and new_was_there):
            yield old, before[old], ...
            old += 1
        elif not has_old or (old_stays and not new_was_there):
            yield new, ..., after[new]
            new += 1
        else:
            yield new, before[old], after[new]
            old, new = old + 1, new + 1


def _plan_facts(args: Json, statuses: Mapping[str, str] | None) -> Iterator[Fact]:
    steps, done = steps_in(args), steps_in(args, "done")
    finished = {step.text for step in done}
    previous = [step for step in steps_in(args, "previous") if step.text not in finished]
    # Once the plan runs, what it used to be no longer matters.
    origins = _origins(previous, steps) if previous and statuses is None else None
    numbers = {step.id: number for number, step in enumerate(steps, 1)}
    if args.get("goal"):
        yield _("Goal"), _marked_lines(visible(args["goal"]))
    yield from ((_("Done"), _text(step)) for step in done)
    for step in steps:
        remarks = []
        if needs := sorted(numbers[need] for need in step.needs if need in numbers):
            remarks.append(_("after {steps}").format(steps=", ".join(map(str, needs))))
        if origins is not None and step.id not in origins:
            remarks.append(_("new"))
        elif origins and origins[step.id].text != step.text:
            remarks.append(_("was: {text}").format(text=_text(origins[step.id])))
        mark = "" if statuses is None else f"{_STATUS_MARKS[statuses.get(step.id, 'pending')]} "
        yield f"{mark}{numbers[step.id]}", _text(step) + (f" ({'; '.join(remarks)})" if remarks else "")
    if origins is not None:
        kept = set(origins.values())
        yield from ((_("Removed"), _text(step)) for step in previous if step not in kept)


def _origins(previous: Sequence[PlanStep], steps: Sequence[PlanStep]) -> dict[str, PlanStep]:
    """By text before id, since a model that revises a plan often numbers it afresh."""
    by_text = {step.text: step for step in previous}
    origins = {step.id: by_text.pop(step.text) for step in steps if step.text in by_text}
    by_id = {step.id: step for step in by_text.values()}
    return {step.id: by_id[step.id] for step in steps if step.id in by_id} | origins


def _plan_changes(before: Sequence[PlanStep], after: Sequence[PlanStep]) -> Iterator[tuple[str, str, str]]:
    old = {step.id: step for step in before}
    new = {step.id: step for step in after}
    for number, step in enumerate(before, 1):
        if step.id not in new:
            yield _("Step {number}").format(number=number), _text(step), _("(removed)")
    for number, step in enumerate(after, 1):
        was = _text(old[step.id]) if step.id in old else _("(not set)")
        if was != _text(step):
            yield _("Step {number}").format(number=number), was, _text(step)
    numbers = {step.id: number for number, step in enumerate(before, 1)}
    order = [numbers[step.id] for step in after if step.id in old]
    if order != sorted(order):
        yield _("Order"), ", ".join(map(str, sorted(order))), ", ".join(map(str, order))


def _text(step: PlanStep) -> str:
    return _marked_lines(visible(step.text))
