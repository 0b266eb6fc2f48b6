"""What a JSON Schema says of each value inside a document."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from .question import Json

_JSON_TYPES = {
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
    type(None): "null",
}
_MOST_VARIANTS = 500


def json_type(value: Any) -> str:
    return _JSON_TYPES.get(type(value), "")


@dataclass(frozen=True)
class Shape:
    """The alternatives that a schema allows at one place, with references and unions resolved."""

    root: Json
    variants: tuple[Json, ...]

    @classmethod
    def of(cls, schema: Json | None) -> Shape:
        return cls(schema or {}, ())._at(schema)

    def _at(self, *schemas: Any) -> Shape:
        return Shape(self.root, tuple(v for schema in schemas for v in _flatten(schema, self.root, ())))

    def get(self, keyword: str, default: Any = None) -> Any:
        return next((variant[keyword] for variant in self.variants if keyword in variant), default)

    @cached_property
    def types(self) -> frozenset[str]:
        """Empty where the schema does not say."""
        return frozenset(filter(None, map(_type_of, self.variants)))

    @property
    def is_decimal(self) -> bool:
        """Pydantic describes a `Decimal` as a number or a string, and writes it as a string."""
        return self.get("format") == "decimal" or self.types - {"null"} == {"number", "string"}

    @cached_property
    def options(self) -> tuple[tuple[Any, str], ...]:
        """Each allowed value but null, with its title if it has one. Empty unless all are listed."""
        found: list[tuple[Any, str]] = []
        for variant in self.variants:
            if "const" in variant:
                found.append((variant["const"], variant.get("option_title", "")))
            elif "enum" in variant:
                titles = dict(enumerate(variant.get("enumNames", ())))
                found += [(value, titles.get(index, "")) for index, value in enumerate(variant["enum"])]
            elif variant.get("type") != "null":
                return ()
        return tuple(option for option in found if option[0] is not None)

    @cached_property
    def properties(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(key for variant in self.variants for key in variant.get("properties", ())))

    @property
    def alternatives(self) -> tuple[Shape, ...]:
        return tuple(Shape(self.root, (variant,)) for variant in self.variants)

    def as_schema(self) -> Json:
        """This place as a schema, which needs `with_definitions` to stand alone."""
        return {"anyOf": list(self.variants)} if len(self.variants) > 1 else next(iter(self.variants), {})

    def with_definitions(self, schema: Json) -> Json:
        return schema | {key: self.root[key] for key in ("$defs", "definitions") if key in self.root}

    def requires(self, key: str) -> bool:
        return key in self.get("required", ())

    def child(self, key: str) -> Shape:
        return self._at(
            *(v.get("properties", {}).get(key, v.get("additionalProperties")) for v in self.variants)
        )

    def item(self, index: int) -> Shape:
        def schema_in(variant: Json) -> Any:
            items = variant.get("items")
            by_position = items if isinstance(items, list) else variant.get("prefixItems", ())
            return by_position[index] if index < len(by_position) else items

        return self._at(*map(schema_in, self.variants))

    def fitting(self, value: Any) -> Shape:
        """Of a union of objects, the alternative that this one belongs to."""
        objects = [variant for variant in self.variants if "properties" in variant]
        if len(objects) < 2 or not isinstance(value, dict):
            return self

        def fit(variant: Json) -> tuple[bool, int]:
            one = Shape(self.root, (variant,))
            shared = [key for key in one.properties if key in value]
            listed = {key: [option for option, _title in one.child(key).options] for key in shared}
            return all(not listed[key] or value[key] in listed[key] for key in shared), len(shared)

        return Shape(self.root, (max(objects, key=fit),))


def map_leaves(shape: Shape, value: Any, change: Callable[[Shape, Any], Any]) -> Any:
    """A copy of `value` with `change` applied to everything that is no object or list."""
    if isinstance(value, dict):
        shape = shape.fitting(value)
        return {key: map_leaves(shape.child(key), inner, change) for key, inner in value.items()}
    if isinstance(value, list):
        return [map_leaves(shape.item(index), inner, change) for index, inner in enumerate(value)]
    return change(shape, value)


def fill_defaults(shape: Shape, value: Any) -> Any:
    """A copy of `value` in which every omitted key that has a default is present."""
    if isinstance(value, list):
        return [fill_defaults(shape.item(index), item) for index, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    shape = shape.fitting(value)
    defaults = {key: shape.child(key).get("default", ...) for key in shape.properties if key not in value}
    given = {key: fill_defaults(shape.child(key), child) for key, child in value.items()}
    return given | {key: default for key, default in defaults.items() if default is not ...}


def omit_defaults(shape: Shape, value: Any, original: Any) -> Any:
    """`value` without the defaults that `original` omits. A default may not be valid as input."""
    if isinstance(value, list) and isinstance(original, list):
        originals = dict(enumerate(original))
        return [
            omit_defaults(shape.item(index), item, originals.get(index)) for index, item in enumerate(value)
        ]
    if not (isinstance(value, dict) and isinstance(original, dict)):
        return value
    shape = shape.fitting(value)
    return {
        key: omit_defaults(shape.child(key), child, original.get(key))
        for key, child in value.items()
        if key in original or child != shape.child(key).get("default", ...)
    }


def _type_of(variant: Json) -> str:
    if "type" in variant:
        return variant["type"]
    return "object" if "properties" in variant else "array" if "items" in variant else ""


def _flatten(schema: Any, root: Json, following: tuple[str, ...]) -> Iterator[Json]:
    if not isinstance(schema, dict):
        return
    own = {key: value for key, value in schema.items() if key not in ("$ref", "allOf", "anyOf", "oneOf")}
    factors: list[list[Json]] = []
    if isinstance(reference := schema.get("$ref"), str) and reference not in following:
        factors.append(list(_flatten(_local_target(reference, root), root, (*following, reference))))
    factors += [list(_flatten(part, root, following)) for part in schema.get("allOf", ())]
    for union in ("anyOf", "oneOf"):
        factors.append(
            [_titled(v) for part in schema.get(union, ()) for v in _flatten(part, root, following)]
        )
    if isinstance(own.get("type"), list):
        factors.append([{"type": name} for name in own.pop("type")])
    variants = [own]
    for factor in filter(None, factors):
        variants = [_merge(inner, outer) for outer in variants for inner in factor][:_MOST_VARIANTS]
    yield from variants


def _titled(variant: Json) -> Json:
    # Merging lets the field's own title win, so an option's is kept under another name.
    return {**variant, "option_title": variant["title"]} if {"const", "title"} <= variant.keys() else variant


def _merge(inner: Json, outer: Json) -> Json:
    merged = inner | outer
    if "properties" in inner and "properties" in outer:
        merged["properties"] = outer["properties"] | inner["properties"]
    if "required" in inner and "required" in outer:
        merged["required"] = [*outer["required"], *inner["required"]]
    return merged


def _local_target(reference: str, root: Json) -> Any:
    """None for anything outside this document: a schema never makes us fetch."""
    document, _hash, pointer = reference.partition("#")
    target: Any = None if document or pointer[:1] not in ("", "/") else root
    for step in unquote(pointer).split("/")[1:]:
        key = step.replace("~1", "/").replace("~0", "~")
        if isinstance(target, list):
            target = {str(index): item for index, item in enumerate(target)}
        target = target.get(key) if isinstance(target, dict) else None
    return target
