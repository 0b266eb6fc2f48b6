"""Mistakes in the settings, each told in one line with its fix and without the value of any secret."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError

from ..approvals.errors import SetupError
from .environment import VARIABLES
from .redaction import looks_secret, redact

Place = tuple[str | int, ...]
"""Where a value stands in `sayso.toml`, such as `("rules", 0, "quorum")`."""

ANY = "*"

_EXPECTED = {
    "missing": "is missing. Add it",
    "model_type": "must be a table. Write it as a [heading] with its keys below",
    "dict_type": "must be a table. Write it as a [heading] with its keys below",
    "string_type": "must be text. Put it in quotes",
    "int_parsing": "must be a whole number, such as 8000",
    "bool_parsing": "must be true or false",
}


def known_keys(annotation: Any, place: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """The place of every key below a type, with `ANY` for a list's index or a name that the user chooses."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            key = (*place, field.alias or name)
            yield key
            yield from known_keys(field.annotation, key)
        return
    origin = get_origin(annotation)
    is_container = isinstance(origin, type) and issubclass(origin, Mapping | list | tuple)
    for argument in get_args(annotation):
        yield from known_keys(argument, (*place, ANY) if is_container else place)


def refuse_misplaced(value: Any, place: Place = ()) -> None:
    """Refuse what would be accepted in `sayso.toml` and does not belong where it stands."""
    match place:
        case [str(key)] if key.lower() in VARIABLES or key in VARIABLES.values():
            variable = VARIABLES.get(key.lower(), key)
            raise SetupError(f"sayso.toml: {key} does not belong in this file. Set {variable} in .env.")
        case ["folder"]:
            raise SetupError("sayso.toml: folder is always the one that holds this file. Remove the line.")
        case [_, *_, "default_approvers"]:
            # Under [groups] it would make a group of that name, and leave requesters to approve themselves.
            raise SetupError(f"sayso.toml: {_name(place)} {_move_to(('default_approvers',))}.")
    if isinstance(value, str) and looks_secret(value):
        raise SetupError(
            f"sayso.toml: {_name(place)} holds a secret, and this file gets committed. Move it to .env."
        )
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            refuse_misplaced(item, (*place, key))


def explain(error: ValidationError, model: type[BaseModel]) -> SetupError:
    # A misspelt key also makes the right one missing, and the misspelling is the cause.
    problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    place, kind = problem["loc"], problem["type"]
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if not place:
        line = message
    elif kind == "extra_forbidden":
        line = f"{_name(place)} {_suggest(place, model)}"
    elif place == ("rules",) and isinstance(problem["input"], dict):
        line = "[rules] needs double brackets. Start each rule with [[rules]]"
    elif kind in _EXPECTED:
        line = f"{_name(place)} {_EXPECTED[kind]}"
    elif message.startswith("Input should"):
        line = f"{_name(place)} {message.removeprefix('Input ').replace('valid tuple', 'list in [brackets]')}"
    else:
        line = f"{_name(place)}: {message}"
    source = "" if place and place[0] in VARIABLES else "sayso.toml: "
    return SetupError(redact(" ".join(f"{source}{line}{'' if line.endswith('?') else '.'}".split())))


def _name(place: Place) -> str:
    if place[0] in VARIABLES:
        return VARIABLES[str(place[0])]
    return "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in place)[1:]


def _suggest(place: Place, model: type[BaseModel]) -> str:
    keys = [key for key in known_keys(model) if key[0] not in VARIABLES and key != ("folder",)]
    beside = [
        key[-1]
        for key in keys
        if len(key) == len(place) and all(a in (b, ANY) for a, b in zip(key[:-1], place, strict=False))
    ]
    typed = str(place[-1]).lower()
    if elsewhere := [key for key in keys if key[-1] == typed and typed not in beside]:
        return _move_to(min(elsewhere, key=len))
    if nearest := get_close_matches(typed, beside, n=1):
        return f"is not a setting. Did you mean {nearest[0]}?"
    return f"is not a setting. Use one of: {', '.join(beside)}"


def _move_to(key: tuple[str, ...]) -> str:
    match key[:-1]:
        case []:
            where = "above the first [heading]"
        case ["rules", _]:
            where = "under [[rules]]"
        case table:
            where = f"under [{'.'.join(table).replace(ANY, 'NAME')}]"
    return f"is in the wrong place. Move it {where}"
