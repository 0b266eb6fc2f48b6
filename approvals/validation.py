"""What a schema finds wrong with some values, in words for the person who typed them."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

from .language import _
from .numbers import decimal_in
from .question import Json

if TYPE_CHECKING:
    from jsonschema import ValidationError

Path = tuple[str | int, ...]


def problems(schema: Json | None, values: Json) -> dict[Path, str]:
    if not schema:
        return {}
    from jsonschema import Draft202012Validator, FormatChecker
    from jsonschema.validators import validator_for
    from referencing import Registry

    validator = _validator(validator_for(schema, Draft202012Validator))
    # Left in, `$schema` would bring the stock validator back at a `$ref` to the root.
    schema = {key: value for key, value in schema.items() if key != "$schema"}
    # Unlike the default one, an empty registry fetches nothing.
    checker = validator(schema, registry=Registry(), format_checker=FormatChecker(["date", "email", "uuid"]))
    return dict(problem for error in checker.iter_errors(values) for problem in _explained(error))


def problems_added(schema: Json | None, before: Json, after: Json) -> dict[Path, str]:
    """Tools accept more than their schemas say, so what an edit left alone is not held against it."""
    found = problems(schema, after)
    known = problems(schema, before) if found else {}
    return {
        path: text
        for path, text in found.items()
        if known.get(path) != text or value_at(before, path) != value_at(after, path)
    }


def value_at(value: Any, path: Path) -> Any:
    try:
        for step in path:
            value = value[step]
    except LookupError, TypeError:
        return None
    return value


@cache
def _validator(stock: Any) -> Any:
    from jsonschema import ValidationError
    from jsonschema.validators import extend
    from referencing.exceptions import Unresolvable

    def where_possible(keyword: str) -> Any:
        def check(*arguments: Any) -> Iterator[ValidationError]:
            try:
                yield from stock.VALIDATORS[keyword](*arguments)
            except Unresolvable, re.error:
                return  # A remote schema, or a pattern in another dialect: the tool is the judge.

        return check

    def multiple_of(_validator: Any, step: Any, value: Any, _schema: Json) -> Iterator[ValidationError]:
        from fractions import Fraction

        # In floating point, 19.99 is no multiple of 0.01.
        if type(value) in (int, float) and (Fraction(str(value)) / Fraction(str(step))).denominator != 1:
            yield ValidationError("multipleOf")

    def any_of(validator: Any, variants: Any, value: Any, schema: Json) -> Iterator[ValidationError]:
        # Pydantic puts a Decimal's bounds on its number variant only, and writes it as a string.
        by_type = {str(v.get("type")): v for v in variants if isinstance(v, dict)}
        if by_type.keys() >= {"number", "string"} and (number := decimal_in(value)) is not None:
            yield from validator.descend(float(number), by_type["number"])
        yield from stock.VALIDATORS["anyOf"](validator, variants, value, schema)

    lenient = {keyword: where_possible(keyword) for keyword in ("$ref", "pattern")}
    return extend(stock, {**lenient, "multipleOf": multiple_of, "anyOf": any_of})


def _explained(error: ValidationError) -> Iterator[tuple[Path, str]]:
    path = tuple(error.absolute_path)
    limit: Any = error.validator_value
    if error.context:
        by_variant: dict[Any, list[ValidationError]] = {}
        for inner in error.context:
            by_variant.setdefault(inner.relative_schema_path[0], []).append(inner)
        for inner in min(by_variant.values(), key=_distance):
            yield from _explained(inner)
    elif error.validator == "required":
        present: Any = error.instance
        yield from (((*path, key), _("This is required.")) for key in limit if key not in present)
    else:
        yield path, _words(str(error.validator), limit)


def _distance(errors: list[ValidationError]) -> tuple[bool, int]:
    """How far the values are from one alternative of a union."""
    other_kind = any(
        e.validator == "const" or (e.validator == "type" and not e.relative_path) for e in errors
    )
    return other_kind, len(errors)


def _words(keyword: str, limit: Any) -> str:
    words = {
        "minimum": _("Must be at least {limit}."),
        "maximum": _("Must be at most {limit}."),
        "exclusiveMinimum": _("Must be more than {limit}."),
        "exclusiveMaximum": _("Must be less than {limit}."),
        "multipleOf": _("Must be a multiple of {limit}."),
        "minLength": _("Must have at least {limit} characters."),
        "maxLength": _("Must have at most {limit} characters."),
        "minItems": _("Must have at least {limit} items."),
        "maxItems": _("Must have at most {limit} items."),
        "uniqueItems": _("Must not list an item twice."),
        "pattern": _("Must match the pattern {limit}."),
        "format": _("Must be a valid {limit}."),
    }.get(keyword, _("This value is not allowed here."))
    return words.format(limit=str(limit).removesuffix(".0"))
