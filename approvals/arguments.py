"""Python values on their way to a card as JSON, and back again with their types."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from .keys import digest
from .question import Json, Question
from .schemas import Shape, map_leaves
from .validation import problems_added

Schema = type[BaseModel] | Json | None

# A datetime is also a date, so it comes first.
_FORMATS = {"decimal": Decimal, "date-time": datetime, "date": date, "time": time, "uuid": UUID}


@dataclass(frozen=True)
class Arguments:
    values: dict[str, Any]
    shown: Json
    schema: Json
    model: type[BaseModel] | None

    @classmethod
    def of(cls, args: Mapping[str, Any] | BaseModel, schema: Schema) -> Arguments:
        schema = type(args) if schema is None and isinstance(args, BaseModel) else schema
        if not isinstance(schema, type):
            values = dict(args)
            return cls(values, _as_json(values), schema or _schema_of(values), None)
        instance = args if isinstance(args, schema) else schema.model_validate(dict(args), by_name=True)
        shown = instance.model_dump(mode="json", by_alias=False, round_trip=True)
        described = schema.model_json_schema(by_alias=False)
        # The model drops keys that it does not know, but their author may still use them.
        known = {*dict(instance), *schema.model_json_schema().get("properties", ())}
        others = {key: value for key, value in dict(args).items() if key not in known}
        if others:
            fixed = {key: {"readOnly": True} for key in others}
            described = {**described, "properties": described.get("properties", {}) | fixed}
        return cls(dict(instance) | others, shown | _as_json(others), described, schema)

    def question(self, action: str, description: str, idempotent: bool) -> Question:
        editable = bool(self.shown)
        return Question(
            "approval", action, self.shown, description, self.schema, can_edit=editable, idempotent=idempotent
        )

    def after(self, decided: Json) -> dict[str, Any]:
        """The values to act on. Raises `ValueError` for an edit that the schema refuses."""
        if digest(decided) == digest(self.shown):
            return self.values
        if self.model is None:
            check_edit(self.schema, self.shown, decided)
        values = _restored(self.values, self.shown, decided, Shape.of(self.schema))
        if self.model is None:
            return values
        # What was left alone has been through the model's validators, and may not survive them twice.
        kept = {key: self.values[key] for key in values if values[key] is self.values.get(key, ...)}
        return dict(validated(self.model, values)) | kept


def check_edit(schema: Json | None, before: Json, after: Json) -> None:
    if problems := problems_added(schema, before, after):
        raise ValueError(" ".join(": ".join([*map(str, path), text]) for path, text in problems.items()))


def validated(model: type[BaseModel], values: Json) -> Any:
    """Raises a `ValueError` that is fit for a card."""
    try:
        return model.model_validate(values, by_name=True, strict=False)
    except ValidationError as error:
        problems = (": ".join([*map(str, problem["loc"]), problem["msg"]]) for problem in error.errors())
        raise ValueError("; ".join(problems)) from None


def revived(shape: Shape, value: Any) -> Any:
    """JSON with the decimals, dates and ids that its schema speaks of."""

    def revive(place: Shape, leaf: Any) -> Any:
        kind = Decimal if place.is_decimal else _FORMATS.get(place.get("format"))
        try:
            return TypeAdapter(kind).validate_python(leaf) if kind else leaf
        except ValidationError:
            return leaf

    return map_leaves(shape, value, revive)


def restore_payload_types(payload: Any, shown: Any, decided: Json) -> Json:
    """`decided`, with the objects of a hand-written payload wherever it left their JSON as it was."""
    if not isinstance(payload, dict):
        return decided
    return dict(_restored(payload, shown, decided, Shape.of(_schema_of(payload))))


def _restored(original: Any, shown: Any, decided: Any, shape: Shape) -> Any:
    """`decided`, built from the original objects wherever it left them alone."""
    if digest(shown) == digest(decided):
        return original
    if isinstance(original, dict | BaseModel) and isinstance(shown, dict) and isinstance(decided, dict):
        parts = dict(original)
        values = {
            key: _restored(parts[key], shown[key], inner, shape.child(key))
            if key in parts and key in shown
            else revived(shape.child(key), inner)
            for key, inner in decided.items()
        }
        return validated(type(original), values) if isinstance(original, BaseModel) else values
    if isinstance(original, list | tuple) and isinstance(decided, list):
        untouched = {digest(as_json): item for as_json, item in zip(shown, original, strict=True)}
        kinds = set(map(type, original))
        model = kinds.pop() if len(kinds) == 1 and isinstance(original[0], BaseModel) else None
        return [
            untouched[key]
            if (key := digest(item)) in untouched
            else validated(model, item)
            if model
            else revived(shape.item(index), item)
            for index, item in enumerate(decided)
        ]
    return revived(shape, decided)


def _as_json(value: Any) -> Any:
    return to_jsonable_python(value, by_alias=False)


def _schema_of(value: Any) -> Json:
    """Only what the JSON alone would not tell: where it holds a decimal, a date or an id."""
    if isinstance(value, Mapping | BaseModel):
        return {"properties": {str(key): _schema_of(inner) for key, inner in dict(value).items()}}
    if isinstance(value, list | tuple):
        distinct = {digest(schema): schema for schema in map(_schema_of, value)}
        return {"items": {"anyOf": list(distinct.values())}} if distinct else {}
    formats = (name for name, kind in _FORMATS.items() if isinstance(value, kind))
    return next(({"type": "string", "format": name} for name in formats), {})
