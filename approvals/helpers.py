"""Ask a person from inside a node or a tool. Each call pauses the graph, as `interrupt()` does.

On resume the node starts again from its top, so act after asking, not before.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from .asking import not_understood, put
from .keys import digest_secrets
from .plans import PlanStep, check_plan, plan_args, steps_in
from .question import EXPIRED, WITHDRAWN, Decision, Question

if TYPE_CHECKING:
    from pydantic import BaseModel

    from .arguments import Schema


@dataclass(frozen=True)
class Approval:
    approved: bool
    args: dict[str, Any]
    """What the approvers saw last. Act on these, not on the values that were asked about."""
    edited: bool = False
    reason: str = ""
    by: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.approved

    @property
    def feedback(self) -> str:
        """What an approver wrote on rejecting. Unlike `reason`, empty after an expiry or a withdrawal."""
        return "" if self.approved or self.reason in (EXPIRED, WITHDRAWN) else self.reason


@dataclass(frozen=True)
class PlanReview:
    verdict: Literal["approve", "reject", "revise"]
    steps: tuple[PlanStep, ...]
    """With the person's edits."""
    note: str = ""
    """The reason for a rejection, or what to revise."""

    def __bool__(self) -> bool:
        return self.verdict == "approve"


@dataclass(frozen=True)
class HandBack:
    reached: bool
    """Whether a person took the conversation."""
    transcript: str = ""


def approve(
    action: str,
    args: Mapping[str, Any] | BaseModel,
    *,
    description: str = "",
    schema: Schema = None,
    idempotent: bool = False,
) -> Approval:
    """Ask whether `action` may run. `schema`, a pydantic model or a JSON Schema, shapes and checks edits."""
    from .arguments import Arguments

    given = Arguments.of(args, schema)

    def understand(decision: Decision) -> Approval:
        if not _is_yes(decision):
            return Approval(False, given.values, reason=decision.note, by=decision.by)
        return Approval(True, given.after(decision.args), decision.edited, decision.note, decision.by)

    return put(given.question(action, description, idempotent), understand, digest_secrets(given.values))


def choose(prompt: str, options: Sequence[str]) -> str | None:
    """One of `options`, or None if the person declines."""
    if isinstance(options, str) or not options or not all(isinstance(o, str) and o.strip() for o in options):
        raise ValueError("choose() needs a list of options, each with some text")
    return _answer(Question("choice", "", description=prompt, options=tuple(dict.fromkeys(options))))


def ask(prompt: str) -> str | None:
    """What the person types, or None if they decline."""
    return _answer(Question("text", "", description=prompt))


def fill[Model: "BaseModel"](prompt: str, model: type[Model]) -> Model | None:
    """A form made from a pydantic model, or None if the person declines."""
    from .arguments import validated

    schema = model.model_json_schema(by_alias=False)
    question = Question("form", "", description=prompt, schema=schema, can_approve=False, can_edit=True)
    return put(question, lambda decision: validated(model, decision.args) if _is_yes(decision) else None)


def review_plan(
    goal: str, steps: Sequence[PlanStep], *, previous: Sequence[PlanStep] = (), done: Sequence[PlanStep] = ()
) -> PlanReview:
    """Show the steps still to do. Changes against `previous` are marked; `done` steps cannot be edited."""
    check_plan(steps, done)

    def understand(decision: Decision) -> PlanReview:
        if decision.verdict == "filed":
            raise not_understood()
        decided = steps_in(decision.args)
        check_plan(decided, done)
        return PlanReview(decision.verdict, decided, decision.note)

    return put(Question("plan", "plan", plan_args(goal, steps, previous, done), can_edit=True), understand)


def hand_over(reason: str) -> HandBack:
    """Pass the conversation to a member of staff, and wait until they hand it back."""

    def understand(decision: Decision) -> HandBack:
        return HandBack(True, decision.note) if _is_yes(decision) else HandBack(False)

    return put(Question("handover", "hand_over", description=reason), understand)


def _answer(question: Question) -> str | None:
    def understand(decision: Decision) -> str | None:
        if not _is_yes(decision):
            return None
        answer = decision.args.get("answer")
        if not isinstance(answer, str) or (question.options and answer not in question.options):
            raise not_understood()
        return answer

    return put(question, understand)


def _is_yes(decision: Decision) -> bool:
    if decision.verdict not in ("approve", "reject"):
        raise not_understood()
    return decision.verdict == "approve"
