"""Work that passes from hand to hand: a task in sections, a model's verdict and a person's sign-off."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import BaseModel, Field

from ..approvals import Approval, approve
from ..approvals.language import _
from .state import Stop
from .team import Report

_SOME_TEXT = {
    "type": "object",
    "properties": {"text": {"type": "string", "minLength": 1}},
    "required": ["text"],
}


class GiveVerdict(BaseModel):
    """Say whether the work is good enough as it stands."""

    passes: bool
    problems: Annotated[str, Field(description="What must change, if it does not pass.")] = ""


def sections(parts: Mapping[str, str], instruction: str = "") -> str:
    """A task made of whichever parts are not empty."""
    given = [f"{heading}:\n{text}" for heading, text in parts.items() if text]
    return "\n\n".join([*given, instruction]).strip() if given else ""


def objection(report: Report[GiveVerdict]) -> str:
    """Empty if the work passed. Plain text counts as an objection, so nothing passes by a misreading."""
    if report.result is None:
        return report.text
    return "" if report.result.passes else report.result.problems.strip() or _("No reason was given.")


def sign_off(action: str, text: str, description: str) -> Approval:
    """Its `args["text"]` holds any edit, and its `feedback` is the note of whoever sent the text back."""
    return approve(action, {"text": text}, description=description, schema=_SOME_TEXT, idempotent=True)


def sent_back_too_often(times: int) -> Stop:
    text = _("I stopped, because this was sent back {times} times. Write to me to start afresh.")
    return Stop(text=text.format(times=times), kind="stuck")
