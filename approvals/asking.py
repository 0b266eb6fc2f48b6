"""How the helpers put a question through `interrupt()`, and know that an answer is meant for it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from .identity import speaker
from .keys import digest
from .language import _
from .question import Decision, Json, Pause, Question
from .reading import Reading

_ECHOED = ("digest", "replaces", "action")
_PAYLOAD_FIELDS = (
    *("kind", "action", "args", "description", "schema", "options"),
    *("can_approve", "can_edit", "idempotent", "background"),
)
"""The fields of `Question` that a payload has. Stored payloads and their digests depend on this list."""
_VERDICTS = ("approve", "reject", "revise", "filed")


def put[Result](
    question: Question, understand: Callable[[Decision], Result], secrets: Json | None = None
) -> Result:
    """Ask until an answer fits. `understand` refuses one by raising `ValueError`.

    LangGraph saves every answer and replays it, so raising for a bad one would fail the node for good.
    `secrets` are the digests of the values that `question` masks.
    """
    from langgraph.types import interrupt

    asked, replaces, hidden = question, "", {"secrets": secrets} if secrets else {}
    while True:
        fingerprint = digest(_get_payload_fields(question) | hidden, replaces)
        payload = {"sayso": 1, **_get_payload_fields(asked), **hidden}
        answer = interrupt(payload | {"digest": fingerprint, "replaces": replaces})
        try:
            return understand(_decision_in(answer, question, fingerprint))
        except ValueError as problem:
            again = _("Asked again: {problem}").format(problem=problem)
            asked = replace(question, description=f"{again}\n\n{question.description}".strip())
            replaces = str(answer.get("digest", "")) if isinstance(answer, dict) else ""


def read_helper(pause: Pause) -> Reading | None:
    payload = pause.value
    if not (isinstance(payload, dict) and payload.keys() >= {"sayso", *_ECHOED, *_PAYLOAD_FIELDS}):
        return None
    question = Question(**{name: payload[name] for name in _PAYLOAD_FIELDS})

    def answer(decisions: Sequence[Decision]) -> Json:
        (decision,) = decisions
        said = {"sayso": decision.verdict, "args": decision.args, "note": decision.note, "by": [*decision.by]}
        return said | {key: payload[key] for key in _ECHOED}

    asked = replace(question, action=question.action or pause.node, options=tuple(question.options))
    return Reading((asked,), answer)


def _get_payload_fields(question: Question) -> Json:
    return {name: getattr(question, name) for name in _PAYLOAD_FIELDS}


def _decision_in(answer: Any, question: Question, fingerprint: str) -> Decision:
    # A bot's answers name their question. Under one, a bare `True` was meant for some other interrupt.
    if speaker() is None and not (isinstance(answer, dict) and "sayso" in answer):
        answer = _spelled_out(answer, question)
    match {"args": question.args, "note": "", "by": ()} | answer if isinstance(answer, dict) else None:
        case {"sayso": verdict, "args": dict(args), "note": str(note), "by": [*by]} if verdict in _VERDICTS:
            # A refusal stands although the values moved, or one that holds the time could never be ended.
            refuses_this = verdict == "reject" and answer.get("action") == question.action
            if (answer.get("digest", fingerprint) != fingerprint and not refuses_this) or _was_replaced(
                answer
            ):
                raise ValueError(_("the details changed after the last answer."))
            return Decision(verdict, args, digest(args) != digest(question.args), note, tuple(map(str, by)))
    raise not_understood()


def not_understood() -> ValueError:
    return ValueError(_("the last answer did not fit this question."))


def _spelled_out(answer: Any, question: Question) -> Json | None:
    match question.kind, answer:
        case _, False:
            return {"sayso": "reject"}
        case "approval" | "plan", True:
            return {"sayso": "approve"}
        case "choice" | "text", str():
            return {"sayso": "approve", "args": {"answer": answer}}
        case "form", dict():
            return {"sayso": "approve", "args": answer}
        case "plan", str():
            return {"sayso": "revise", "note": answer}
        case "handover", str():
            return {"sayso": "approve", "note": answer}
    return None


def _was_replaced(answer: Json) -> bool:
    """Values that change and then change back must not revive a consent that a later card replaced."""
    from langgraph.config import get_config

    scratchpad = get_config().get("configurable", {})["__pregel_scratchpad"]
    saved = (*scratchpad.resume, scratchpad.get_null_resume(False))
    return "digest" in answer and any(
        isinstance(later, dict) and later.get("replaces") == answer["digest"] for later in saved
    )
