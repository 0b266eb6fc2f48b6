"""Any pause as questions for people, and their decisions as the value that resumes it."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from .asking import read_helper
from .bare import read_bare
from .keys import digest
from .question import Decision, Json, Pause, Question
from .reading import ABANDON, Reading
from .response_schemas import read_breakpoint, read_response_schema
from .schemas import Shape, fill_defaults
from .tool_reviews import read_agent_inbox, read_elicitation, read_middleware

_FORMATS = (
    read_breakpoint,
    read_helper,
    read_middleware,
    read_elicitation,
    read_agent_inbox,
    read_response_schema,
)


class TooLarge(ValueError):
    """Nobody could review this payload on a card."""


def is_hand_written(pause: Pause) -> bool:
    """Whether `pause` is in no known format, so that only `resume_values` can say how to resume it."""
    return not any(read(pause) for read in _FORMATS)


def questions_of(pause: Pause) -> tuple[Question, ...]:
    return tuple(add_aliases(question, pause) for question in _read(pause).questions)


def add_aliases(question: Question, pause: Pause) -> Question:
    names = pause.enclosing_names or (pause.node,)
    return replace(question, aliases=tuple(name for name in names if name != question.action))


def answer_to(
    pause: Pause, decisions: Sequence[Decision], restore_types: Callable[[Json], Json] | None = None
) -> Any:
    """The resume value, or `ABANDON`. At a breakpoint, the state keys that were edited.

    `restore_types` converts the decided JSON back to the objects of the payload.
    """
    reading = _read(pause)
    if len(decisions) != len(reading.questions):
        raise ValueError(f"the pause puts {len(reading.questions)} questions, not {len(decisions)}")
    decisions = list(map(_against, reading.questions, decisions, strict=True))
    if any(map(_cannot_be_honoured, reading.questions, decisions, strict=True)):
        return ABANDON
    if restore_types:
        decisions = [replace(decision, args=restore_types(decision.args)) for decision in decisions]
    return reading.answer(decisions)


def edit_notice(question: Question, decision: Decision) -> str:
    """What the agent must hear so that it does not try its own values again. Empty if nothing was edited."""
    decision = _against(question, decision)
    if question.kind != "approval" or decision.verdict != "approve" or not decision.edited:
        return ""
    return (
        f"Note: a person edited `{question.action}` before approving it, so its arguments were "
        f"{json.dumps(decision.args, ensure_ascii=False)}. That was intended. Do not retry the original."
    )


def tells_of_edits(pause: Pause) -> bool:
    """Whether the agent hears of an edit without `edit_notice`, as it does from LangChain's middleware."""
    return read_middleware(pause) is not None


def check_size(pause: Pause, max_bytes: int, max_depth: int) -> None:
    # A schema spends several levels on each level of what it describes.
    if is_deeper(pause.value, max_depth) or is_deeper(pause.schema, 4 * max_depth):
        raise TooLarge(f"the request from {pause.node!r} is nested more than {max_depth} levels deep")
    size = measure_json([pause.value, pause.schema, *filter(None, [pause.tool_args])])
    if size > max_bytes:
        raise TooLarge(f"the request from {pause.node!r} has {size:,} bytes, and the limit is {max_bytes:,}")


def measure_json(value: Any) -> int:
    """In bytes."""
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def _read(pause: Pause) -> Reading:
    return next(filter(None, (read(pause) for read in _FORMATS)), None) or read_bare(pause)


def _against(question: Question, decision: Decision) -> Decision:
    """The values say whether there was an edit: one that was undone, or that omits a default, is none."""
    args, shape = (
        decision.args if decision.args or decision.edited else question.args,
        Shape.of(question.schema),
    )
    is_edited = digest(args) != digest(question.args)
    if is_edited and question.kind == "approval":
        is_edited = digest(fill_defaults(shape, args)) != digest(fill_defaults(shape, question.args))
    return replace(decision, args=args, edited=is_edited)


def _cannot_be_honoured(question: Question, decision: Decision) -> bool:
    """Resuming would run the original values, which are not those that were approved."""
    is_consent = question.kind == "approval" and decision.verdict == "approve"
    return is_consent and not question.can_edit and (decision.edited or not question.can_approve)


def is_deeper(value: Any, limit: int) -> bool:
    level = [value]
    for _depth in range(limit + 1):
        containers = [part for part in level if isinstance(part, dict | list | tuple)]
        if not containers:
            return False
        level = [
            inner for part in containers for inner in (part.values() if isinstance(part, dict) else part)
        ]
    return True
