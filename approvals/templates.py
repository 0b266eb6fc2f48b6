"""Resume values with placeholders for what was decided.

`{args}` and `{args.NAME}` stand for the decided values, `{reason}` for a rejection's reason, and `{text}` for
a typed answer or feedback. A table's entry with `{args.NAME?}` is left out if NAME has no value.
"""

import re
from typing import Any

from .question import Decision, Json

_ARGUMENT = re.compile(r"\{(args(?:\..+?)?)(\?)?\}", re.DOTALL)
_TEXT = re.compile(r"\{(reason|text)\}")
_MISSING = object()


def find_placeholders(template: Any) -> set[str]:
    """The argument paths in `template`, such as `args` and `args.amount`."""
    if isinstance(template, dict | list):
        children = template.values() if isinstance(template, dict) else template
        return set().union(*map(find_placeholders, children))
    match = _ARGUMENT.fullmatch(template) if isinstance(template, str) else None
    return {match[1]} if match else set()


def fill_template(template: Any, decision: Decision, whole_args: Json) -> Any:
    """`whole_args` replaces `{args}`. Text that is filled in is never scanned for placeholders."""
    texts = {"reason": decision.note, "text": decision.args.get("answer", decision.note)}
    if decision.verdict == "revise":
        texts["text"] = decision.note

    def fill(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: value for key, child in part.items() if (value := fill(child)) is not _MISSING}
        if isinstance(part, list):
            return [value for child in part if (value := fill(child)) is not _MISSING]
        if not isinstance(part, str):
            return part
        if part == "{args}":
            return whole_args
        if match := _ARGUMENT.fullmatch(part):
            value = _get_value(decision.args, match[1].removeprefix("args."))
            return None if value is _MISSING and not match[2] else value
        # A number that was asked for keeps its type.
        return texts["text"] if part == "{text}" else _TEXT.sub(lambda found: str(texts[found[1]]), part)

    return fill(template)


def _get_value(values: Any, path: str) -> Any:
    if isinstance(values, list):
        values = {str(index): item for index, item in enumerate(values)}
    if not isinstance(values, dict):
        return _MISSING
    key, _, remainder = path.partition(".")
    return values[path] if path in values else _get_value(values.get(key), remainder)
