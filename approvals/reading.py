"""What each format of pause is read into: its questions, and how decisions become its resume value."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

from .question import Decision, Json, Pause, Question


class _Abandon(Enum):
    ABANDON = "abandon"


ABANDON = _Abandon.ABANDON
"""No resume value safely says no, so the paused step is dropped without being resumed."""

Answer = Callable[[Decision], Any]


@dataclass(frozen=True)
class Reading:
    questions: tuple[Question, ...]
    answer: Callable[[Sequence[Decision]], Any]

    @classmethod
    def single(cls, question: Question, yes: Answer, no: Answer, revise: Answer | None = None) -> Reading:
        def answer(decisions: Sequence[Decision]) -> Any:
            (decision,) = decisions
            return {"approve": yes, "revise": revise or no}.get(decision.verdict, no)(decision)

        return cls((question,), answer)

    @classmethod
    def joined(cls, parts: Sequence[Reading], wrap: Callable[[list[Any]], Any]) -> Reading:
        """Several single questions that one resume value answers together."""

        def answer(decisions: Sequence[Decision]) -> Any:
            answers = [part.answer([decision]) for part, decision in zip(parts, decisions, strict=True)]
            return ABANDON if any(one is ABANDON for one in answers) else wrap(answers)

        return cls(tuple(part.questions[0] for part in parts), answer)


def payload_args(pause: Pause) -> tuple[str, Json]:
    """The action that a free-form payload names, and its values."""
    if not isinstance(pause.value, dict):
        return pause.node, {} if pause.value is None or isinstance(pause.value, str) else {
            "value": pause.value
        }
    action = pause.value.get("action")
    return action if action and isinstance(action, str) else pause.node, pause.value
