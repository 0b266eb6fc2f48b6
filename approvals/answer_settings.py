"""`[agent.answers]` and `[agent.interrupts.NAME]`: resume values that override those read from the code."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Self

from pydantic import BaseModel, ConfigDict, JsonValue, model_validator

from .question import ResumeValues
from .templates import find_placeholders

_VALUE_KEYS = {"approve", "reject", "edit", "reply", "revise"}


class AnswerSettings(BaseModel):
    """The values are templates: see `templates`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    approve: JsonValue = None
    reject: JsonValue = None
    """If unset, Reject abandons the step, since the node might read any value as consent."""
    edit: JsonValue = None
    """If unset, Edit is not offered."""
    revise: JsonValue = None
    """If unset, Request changes is not offered."""
    reply: JsonValue = None
    """If set, the pause is a typed question and not an approval."""
    volatile: tuple[str, ...] = ()
    """Payload keys, at any depth, whose values may differ on resume."""

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        if self.reject is not None and self.reject in (self.approve, self.edit):
            raise ValueError("reject must differ from approve and edit, or a rejection would read as consent")
        if self.edit is not None and not find_placeholders(self.edit):
            raise ValueError('edit must pass the edited values on: put "{args}" or "{args.NAME}" in it')
        for key, template in (("reply", self.reply), ("revise", self.revise)):
            if template is not None and "{text}" not in str(template):
                raise ValueError(f'{key} must pass the typed text on: put "{{text}}" in it')
        return self


def apply_overrides(
    inferred: ResumeValues | None, tables: Mapping[str, AnswerSettings]
) -> ResumeValues | None:
    """`tables` are keyed by heading, most specific first. None if nothing says how to resume the pause.

    The first table with `approve` or `reply` chooses the card, and tables for the other card are ignored.
    """
    cards = {
        heading: "text" if table.reply is not None else "approval" if table.approve is not None else None
        for heading, table in tables.items()
    }
    card = next(filter(None, cards.values()), None)
    overrides = {
        heading: values
        for heading, table in tables.items()
        if cards[heading] in (card, None)
        and (values := table.model_dump(include=_VALUE_KEYS, exclude_none=True))
    }
    if not overrides:
        return inferred
    base = inferred if card is None else ResumeValues("text" if card == "text" else "approval")
    if base is None:
        return None
    merged = {key: value for values in reversed(overrides.values()) for key, value in values.items()}
    result = replace(base, **merged, source=" and ".join([*overrides, *([] if card else ["code"])]))
    if "edit" in merged and card is None:
        result = replace(result, inputs={}, required=())
    return replace(result, reject=None) if result.reject == result.approve else result
