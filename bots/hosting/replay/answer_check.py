"""Gives a resumed `interrupt()` its answer only if it asks what was decided.

LangGraph hands out answers by their order alone.
"""

from dataclasses import dataclass, replace
from typing import Any

from ....approvals.arguments import restore_payload_types
from ....approvals.decision_words import PROMPT_KEYS
from ....approvals.keys import digest, digest_secrets
from ....approvals.pauses import ABANDON, answer_to, questions_of
from ....approvals.question import Pause
from ..analysis.graph_code import identify_stack, is_in_loop
from ..ledger import Answer
from ..scene import Scene
from .divergence import DivergedReplayError
from .payload_changes import ClockChange, find_changed_keys
from .recorder import InterruptCall


class GateChangedError(RuntimeError):
    """What people refused or changed was about to run as it was first proposed."""


@dataclass(frozen=True)
class Superseded:
    """An answer that was withheld, so that its `interrupt()` pauses again."""

    answer: Answer
    changed_keys: list[str]


def resolve_answer(scene: Scene, answer: Answer, call: InterruptCall, pause: Pause, payload: Any) -> Any:
    """The resume value, `ABANDON` or a `Superseded`. `pause` is what `call` asks now, with `payload`."""
    waiting = answer.waiting
    if waiting.operation_counts is None:
        pause = replace(pause, tool_args=waiting.pause.tool_args)
    questions = questions_of(pause)
    changed_keys = _find_changes(scene, answer, call, pause, payload)
    is_same_code = pause.version == waiting.pause.version
    is_same_call = waiting.call_id_in_source in ("", identify_stack(call.stack))
    # In a loop, the same call may be asking about the next item.
    is_same_subject = is_same_call and not is_in_loop(call.stack)
    is_same_card = [(q.kind, q.options) for q in questions] == [(q.kind, q.options) for q in answer.questions]
    is_rejection = all(decision.verdict in ("reject", "revise") for decision in answer.decisions)
    is_plain_question = all(q.kind == "text" and not q.is_unreadable for q in questions)
    is_reworded = is_plain_question and set(changed_keys) <= {"value", *PROMPT_KEYS}

    is_same_question = is_same_subject if changed_keys else is_same_call or not is_same_code
    if not is_same_question:
        later = (
            a
            for a in scene.ledger.answers
            if a.waiting.task == waiting.task and a.waiting.earlier_answers >= call.index
        )
        # Asking afresh would let the task pass over what was refused.
        if refused := next((each for each in later if each.refuses), None):
            if is_same_code:
                raise DivergedReplayError(refused.waiting)
            raise GateChangedError(f"{pause.node!r} no longer asks the question that was rejected or edited.")
        return Superseded(answer, changed_keys)
    applies = is_rejection or (is_same_card and (is_reworded or not changed_keys))
    if not applies or len(questions) != len(answer.decisions):
        return Superseded(answer, changed_keys)

    decisions = [
        replace(decision, args=new.args, edited=False)
        if digest(decision.args) == digest(old.args)
        else decision
        for old, new, decision in zip(answer.questions, questions, answer.decisions, strict=True)
    ]
    restore = (
        (lambda args: restore_payload_types(payload, pause.value, args)) if pause.resume_values else None
    )
    value = answer_to(pause, decisions, restore)
    return Superseded(answer, changed_keys) if value is ABANDON and not is_rejection else value


def _find_changes(scene: Scene, answer: Answer, call: InterruptCall, pause: Pause, payload: Any) -> list[str]:
    waiting, volatile_keys = answer.waiting, scene.pause_reader.get_volatile_keys(pause)
    clocks = [ClockChange(*runs) for runs in zip(waiting.clocks, call.clocks, strict=False)]
    pairs = [*zip(_get_shown_values(waiting.pause), _get_shown_values(pause), strict=True)]
    if waiting.operation_counts is not None:
        pairs.append((waiting.secret_digests, get_secret_digests(payload)))
    if pause.version != waiting.pause.version and waiting.gate in ("node", "tool"):
        pairs.append(
            ({"response_schema": digest(waiting.pause.schema)}, {"response_schema": digest(pause.schema)})
        )
    changed = (
        key for before, after in pairs for key in find_changed_keys(before, after, volatile_keys, clocks)
    )
    return list(dict.fromkeys(changed))


def get_secret_digests(payload: Any) -> dict[str, str]:
    is_helper = isinstance(payload, dict) and "sayso" in payload
    return payload.get("secrets", {}) if is_helper else digest_secrets(payload)


def _get_shown_values(pause: Pause) -> tuple[Any, Any]:
    """A library's payload has more than its cards show, such as ids and digests."""
    if pause.resume_values:
        return pause.value, pause.tool_args
    questions = questions_of(pause)
    return [question.args for question in questions], [
        {
            "action": each.action,
            "description": each.description,
            "on_top_of": (each.background or {}).get("on_top_of"),
        }
        for each in questions
    ]
