"""A rule's `when`: a CEL expression that is true, false, or cannot be told."""

import math
import re
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from .identity import Speaker
from .numbers import decimal_in, exactly, read_number
from .question import Json, Question
from .schemas import Shape, map_leaves

if TYPE_CHECKING:
    from cel.cel import Program

_VARIABLES = ("args", "action", "requester")
_TYPE_NAMES = ("bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint")
_FUNCTIONS = re.compile(
    r"[^a-zA-Z].*|size|contains|startsWith|endsWith|matches|duration|timestamp|dyn|bytes|double|int|string|type"
    r"|uint|get(FullYear|Month|Date|DayOf(Year|Month|Week)|Hours|Minutes|Seconds|Milliseconds)"
)
_BOUND_BY_MACRO = re.compile(r"\.\s*(?:all|exists|exists_one|filter|map)\s*\(\s*(\w+)")
_ARITHMETIC = frozenset(["_+_", "_-_", "_*_", "_/_"])
_STRING_OR_INTEGER = re.compile(r""""(?:\\.|[^"])*"|'(?:\\.|[^'])*'|\[\d+\]|(?<![\w.])(\d+)(?![\w.])""")
_ARGUMENT_OR_STRING = re.compile(
    r"""
    (?<![\w.]) args \s* (?: \. \s* (\w+) \b (?!\s*\() | \[ \s* ["']([^"']*)["'] )
    | ["']([^"']*)["'] \s* in \s+ args \b (?!\s*[.\[])
    | "(?:\\.|[^"])*" | '(?:\\.|[^'])*'
    """,
    re.VERBOSE,
)
_BOUND = re.compile(r"\s*(args(?:\.\w+)+)\s*([<>])=?\s*[\d.]+\s*")


class Undecidable(Exception):
    """The condition is neither true nor false of these arguments. The text says why."""


def check_condition(source: str) -> str:
    try:
        program = _compile(source)
    except ValueError as error:
        raise ValueError(f"not valid CEL: {str(error).splitlines()[0]}") from None
    if unknown := set(program.variables()) - {*_VARIABLES, *_TYPE_NAMES, *_BOUND_BY_MACRO.findall(source)}:
        name = min(unknown)
        raise ValueError(f"{source!r} uses the unknown name {name!r}: for an argument, write args.{name}")
    if unknown := [name for name in program.functions() if not _FUNCTIONS.fullmatch(name)]:
        raise ValueError(f"{source!r} calls {unknown[0]}(), which CEL does not have")
    return source


def find_argument_names(source: str) -> set[str]:
    """The arguments that a condition reads as `args.NAME`, `args["NAME"]` or `"NAME" in args`."""
    return {match[match.lastindex] for match in _ARGUMENT_OR_STRING.finditer(source) if match.lastindex}


def is_tier_above(source: str | None, other: str | None) -> bool:
    """Whether this reads like `args.amount > 500`, and the other is no condition or a bound on the same."""
    upper, lower = _BOUND.fullmatch(source or ""), _BOUND.fullmatch(other or "")
    if not upper or upper[2] != ">":
        return False
    return other is None or bool(lower and lower[1] == upper[1])


def bounds_amount(source: str | None) -> bool:
    bound = _BOUND.fullmatch(source or "")
    return bool(bound and bound[1].endswith(".amount"))


def holds(source: str, question: Question, args: Json, requester: Speaker) -> bool:
    """Raises `Undecidable` rather than guess."""
    if omitted := find_argument_names(source).intersection(question.omitted_keys):
        raise Undecidable(f"{min(omitted)} is too large to examine")
    if (added := args.keys() & question.extra_keys) and "args" in _compile(source).variables():
        raise Undecidable(f"an edit added {min(added)}, which may take the place of another argument")
    who = {"account": requester.account, "person": requester.person, "trusted": requester.trusted}
    shape = Shape.of(question.schema)

    def evaluate(reading: Callable[[Shape, Any], Any]) -> bool:
        return _evaluate(
            source, map_leaves(shape, args, reading), {"action": question.action, "requester": who}
        )

    def as_a_tool_might(place: Shape, value: Any) -> Any:
        is_text = place.types - {"null"} == {"string"} or f'"{value}"' in source or f"'{value}'" in source
        return _as_typed(place, value) if is_text else _coerced(value)

    verdict = evaluate(_as_typed)
    # In CEL "600" == 600 is plainly false, yet a tool would go on to read that text as the number.
    try:
        coerced = evaluate(as_a_tool_might)
    except Undecidable:
        return verdict
    if coerced != verdict:
        raise Undecidable("a number or a yes/no value is given as text")
    return verdict


def _evaluate(source: str, args: Json, variables: Json) -> bool:
    try:
        result = _in_doubles(source, args, variables)
        if result is None:
            result = _compile(source).execute({**variables, "args": args})
    except KeyError as error:
        raise Undecidable(f"{error} is missing") from None
    except Exception as error:
        raise Undecidable(re.split(r"\. |\n", str(error))[0]) from None
    if not isinstance(result, bool):
        raise Undecidable("it gives neither true nor false")
    return result


def _in_doubles(source: str, args: Json, variables: Json) -> Any:
    """JSON has one kind of number, but CEL multiplies no int by a double, and rounds 550 / 100 down."""
    if _ARITHMETIC.isdisjoint(_compile(source).functions()):
        return None
    promoted = _STRING_OR_INTEGER.sub(lambda found: f"{found[1]}.0" if found[1] else found[0], source)
    doubles = map_leaves(Shape.of(None), args, lambda _place, v: float(v) if type(v) is int else v)
    try:
        return _compile(promoted).execute({**variables, "args": doubles})
    except TypeError, ValueError:
        return None  # Such as `%`, which only integers have.


def _as_typed(place: Shape, value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        raise Undecidable(f"an argument is {value}")
    return _as_number(value) if place.is_decimal else value


def _coerced(value: Any) -> Any:
    if isinstance(value, str) and value.lower() in ("true", "false", "yes", "no"):
        return value.lower() in ("true", "yes")
    try:
        return _as_number(str(read_number(value))) if isinstance(value, str) else value
    except ValueError:
        return _as_number(value)


def _as_number(value: Any) -> Any:
    number = decimal_in(value) if isinstance(value, str) else None
    exact = None if number is None else exactly(number)
    return value if exact is None else exact


@cache
def _compile(source: str) -> Program:
    import cel

    return cel.compile(source)
