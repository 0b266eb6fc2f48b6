"""A question's form, and what its submission makes of the arguments."""

from collections.abc import Mapping
from copy import deepcopy
from itertools import pairwise
from typing import Any

from .display import label_of
from .language import _
from .plan_edits import edited_steps, numbered_list
from .plans import as_json, steps_in
from .question import Field, Json, Question
from .schemas import Shape
from .slots import ABSENT, Slot, slots_of
from .typed import read_option
from .validation import Path, problems, problems_added, value_at


class FormErrors(ValueError):
    def __init__(self, by_key: dict[str, str]) -> None:
        super().__init__("; ".join(f"{key}: {text}" if key else text for key, text in by_key.items()))
        self.by_key = by_key
        """What is wrong, by field. Under "", what is wrong with the form as a whole."""


def fields_of(question: Question, args: Json) -> tuple[Field, ...]:
    return tuple(slot.field for slot in _slots(question, _starting_values(question, args)))


def apply_form(question: Question, args: Json, typed: Mapping[str, str]) -> Json:
    """`args` with what was typed. A field that is left out or unchanged keeps its value exactly."""
    args = _starting_values(question, args)
    slots = {slot.field.key: slot for slot in _slots(question, args)}
    if typed.keys() - slots.keys():
        raise FormErrors({"": _("This form is out of date. Open it again.")})
    errors: dict[str, str] = {}
    changed: list[tuple[Slot, Any]] = []
    for key, slot in slots.items():
        text = typed.get(key, slot.field.value).replace("\r\n", "\n")
        # Platforms trim what is submitted, which is no edit.
        if text.strip() != slot.field.value.replace("\r\n", "\n").strip():
            try:
                changed.append((slot, slot.read(text)))
            except ValueError as error:
                errors[key] = str(error)

    result = deepcopy(args)
    for slot, value in changed:
        if not slot.removes:
            _put(result, slot.path, value)
    for key, slot in slots.items():
        if slot.completes and value_at(result, slot.path[:-1]) and value_at(result, slot.path) is None:
            errors.setdefault(key, _("This is required."))
    kept = _remove_items(result, {slot.path: positions for slot, positions in changed if slot.removes})
    keys = {slot.path: key for key, slot in reversed(slots.items())}
    for path, text in _problems(question, args, result).items():
        _blame(errors, keys, _as_before(path, kept), text)
    if errors:
        raise FormErrors(errors)
    # A filled form reads in the order in which it was asked, whichever fields had defaults.
    asked = Shape.of(question.schema).properties if question.kind == "form" else ()
    answers = {key: result[key] for key in asked if key in result}
    return {key: value for key, value in result.items() if key not in answers} | answers


def field_error(question: Question, args: Json, key: str, text: str) -> str | None:
    """What is wrong with this one field, whatever the others still lack."""
    try:
        apply_form(question, args, {key: text})
    except FormErrors as errors:
        is_known = any(field.key == key for field in fields_of(question, args))
        return errors.by_key.get(key if is_known else "")
    return None


def _slots(question: Question, args: Json) -> list[Slot]:
    if question.kind == "plan":
        hint = _("One step a line. Reword, add, remove or reorder them.")
        field = Field(
            "steps", _("Steps"), "long_text", numbered_list(steps_in(args)), required=True, hint=hint
        )
        return [Slot(field, ("steps",), lambda typed: as_json(edited_steps(args, typed)))]
    if question.kind == "choice":
        field = Field("answer", _("Answer"), "choice", options=question.options, required=True)
        labels = {option: option for option in question.options}
        return [Slot(field, ("answer",), lambda typed: read_option(labels, typed))]
    if question.kind == "text" and Shape.of(question.schema).child("answer").types & {"integer", "number"}:
        return slots_of(question.schema, {})
    if question.kind == "text":
        return [Slot(Field("answer", _("Answer"), "long_text", required=True), ("answer",), str.strip)]
    return slots_of(question.schema, args) if question.can_edit or question.kind == "form" else []


def _starting_values(question: Question, args: Json) -> Json:
    if question.kind in ("text", "choice"):
        return {key: value for key, value in args.items() if key != "answer"}
    if question.kind != "form":
        return args
    shape = Shape.of(question.schema)
    start: Json = {}
    for key in shape.properties:
        field = shape.child(key)
        if (default := field.get("default")) is not None:
            start[key] = default
        elif shape.requires(key) and "null" in field.types:
            start[key] = None
        elif shape.requires(key) and field.types == {"array"} and not field.get("prefixItems"):
            start[key] = []
    return start | args


def _problems(question: Question, before: Json, after: Json) -> dict[Path, str]:
    if question.kind in ("text", "choice") and "answer" not in after:
        return {("answer",): _("This is required.")}
    # With nothing to approve as it stands, the form has to supply all that the schema asks for.
    if question.kind == "form" or not question.can_approve:
        return problems(question.schema, after)
    return problems_added(question.schema, before, after)


def _put(values: Any, path: Path, value: Any) -> None:
    for step, following in pairwise(path):
        if value_at(values, (step,)) is None:
            _set(values, step, [] if isinstance(following, int) else {})
        values = values[step]
    present = value_at(values, path[-1:])
    if value is ABSENT:
        values.pop(path[-1], None)
    elif isinstance(value, dict) and isinstance(present, dict):
        values[path[-1]] = value | present
    elif isinstance(value, bool) or isinstance(present, bool) or value is None or present != value:
        _set(values, path[-1], value)


def _set(container: Any, step: str | int, value: Any) -> None:
    if isinstance(step, int):
        container.extend([None] * (step + 1 - len(container)))
    container[step] = value


def _remove_items(values: Json, removals: Mapping[Path, set[int]]) -> dict[Path, list[int]]:
    """Gives, for each shortened list, the former positions of what is left."""
    kept: dict[Path, list[int]] = {}
    for path in sorted(removals, key=len, reverse=True):
        if (items := value_at(values, path)) is not None:
            kept[path] = [index for index in range(len(items)) if index not in removals[path]]
            items[:] = [items[index] for index in kept[path]]
    return kept


def _as_before(path: Path, kept: Mapping[Path, list[int]]) -> Path:
    before: Path = ()
    for step in path:
        before = (*before, kept[before][step] if isinstance(step, int) and before in kept else step)
    return before


def _blame(errors: dict[str, str], keys: Mapping[Path, str], path: Path, text: str) -> None:
    """Put a problem on the nearest field that holds the value."""
    nearest = next((path[:length] for length in range(len(path), 0, -1) if path[:length] in keys), ())
    errors.setdefault(keys.get(nearest, ""), text if nearest == path else f"{label_of(path)}: {text}")
