"""Pauses whose answer a schema describes: `interrupt(response_schema=…)` and static breakpoints."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from .decision_words import (
    APPROVAL_WORDS,
    EDIT_WORDS,
    NO_WORDS,
    PROMPT_KEYS,
    REASON_WORDS,
    YES_WORDS,
    split_words,
)
from .keys import digest
from .language import _
from .question import Decision, Json, Pause, Question
from .reading import ABANDON, Reading, payload_args
from .schemas import Shape
from .typed import kind_of, option_labels


@dataclass(frozen=True)
class _Verdict:
    """The field of an answer object that says yes or no, and its value for one of the two."""

    shape: Shape
    key: str
    value: Any


def describe_breakpoint(pause: Pause) -> str:
    if pause.breakpoint == "before":
        return _("Paused before {node}.").format(node=pause.node)
    return _("Paused after {node}, which has run. The decision is whether to go on.").format(node=pause.node)


def read_breakpoint(pause: Pause) -> Reading | None:
    if pause.breakpoint is None:
        return None
    shown = pause.value or {}
    editable = Shape.of(pause.schema)
    description = describe_breakpoint(pause)
    schema = _offering(editable, editable.properties, shown)

    def edits(decision: Decision) -> Json:
        decided = {key: decision.args[key] for key in editable.properties if key in decision.args}
        return {
            key: new for key, new in decided.items() if key not in shown or digest(new) != digest(shown[key])
        }

    question = Question(
        "approval", pause.node, shown, description, schema, can_edit=bool(editable.properties)
    )
    return Reading.single(
        replace(question, is_private=True, omitted_keys=pause.omitted_keys), edits, _abandon
    )


def read_response_schema(pause: Pause) -> Reading | None:
    if not pause.schema:
        return None
    shape = Shape.of(pause.schema)
    action, args = payload_args(pause)
    asked = Question("approval", action, args, pause.value if isinstance(pause.value, str) else "")
    if yes_no := _yes_and_no(shape):
        yes, no = yes_no
        return Reading.single(asked, lambda _decision: yes, lambda _decision: no)
    if approval := _object_approval(asked, shape):
        return approval

    prompt = next((key for key in PROMPT_KEYS if isinstance(args.get(key), str)), None)
    if prompt and prompt not in shape.properties:
        asked = replace(asked, description=args[prompt], args={k: v for k, v in args.items() if k != prompt})
    if shape.options:
        labels = option_labels(shape)
        choice = replace(asked, kind="choice", options=tuple(labels))
        return Reading.single(choice, lambda decision: labels[decision.args["answer"]], _abandon)

    form = replace(asked, kind="form", can_approve=False, can_edit=True)
    if shape.properties:
        shape = shape.fitting(form.args)
        form = replace(form, schema=_offering(shape, shape.properties, form.args))
        return Reading.single(form, lambda decision: _only(shape.properties, decision.args), _abandon)
    whole = {"properties": {"answer": shape.as_schema()}, "required": ["answer"]}
    schema = _offering(Shape.of(shape.with_definitions(whole)), ["answer"], form.args)
    if kind_of(shape, None) == "string":
        form = replace(asked, kind="text")
    return Reading.single(replace(form, schema=schema), lambda decision: decision.args["answer"], _abandon)


def _yes_and_no(shape: Shape) -> tuple[Any, Any] | None:
    if shape.types - {"null"} == {"boolean"} and len(shape.options) != 1:
        return True, False
    yes, no = _option_among(shape, YES_WORDS), _option_among(shape, NO_WORDS)
    if yes is None or (no is None and not APPROVAL_WORDS.intersection(split_words(yes))):
        return None
    return yes, ABANDON if no is None else no


def _option_among(shape: Shape, words: frozenset[str]) -> str | None:
    texts = [value for value, _title in shape.options if isinstance(value, str)]
    return next((text for text in texts if text.strip().lower() in words), None)


def _object_approval(asked: Question, shape: Shape) -> Reading | None:
    yes, no = _verdicts(shape)
    if yes is None:
        return None
    # A union may have an alternative of its own for an edit.
    edit = _verdict_among(shape, EDIT_WORDS, yes.key) or yes
    others = [key for key in edit.shape.properties if key != yes.key and not _is_reason(edit.shape, key)]
    # An answer's fields that the payload lacks are shown with their defaults, since approving sends those.
    defaults = {key: edit.shape.child(key).get("default") for key in others if key not in asked.args}
    args = asked.args | {key: value for key, value in defaults.items() if value is not None}

    def answer(verdict: _Verdict | None, decision: Decision) -> Any:
        if verdict is None:
            return ABANDON
        fields = verdict.shape
        reasons = [key for key in fields.properties if key not in others and _is_reason(fields, key)]
        said = _only(set(others) & set(fields.properties), decision.args)
        said |= {key: "" for key in reasons if fields.requires(key)}
        said |= {key: decision.note for key in reasons[:1] if decision.note}
        said[verdict.key] = verdict.value
        return said if all(key in said for key in fields.get("required", ())) else ABANDON

    question = replace(
        asked,
        args=args,
        schema=_offering(edit.shape, others, args),
        can_approve=answer(yes, Decision("approve", args)) is not ABANDON,
        can_edit=bool(others),
    )
    return Reading.single(
        question, lambda decision: answer(edit if decision.edited else yes, decision), lambda d: answer(no, d)
    )


def _verdicts(shape: Shape) -> tuple[_Verdict | None, _Verdict | None]:
    for key in shape.properties:
        field = shape.child(key)
        pair = _yes_and_no(field)
        if pair is None or not _is_verdict(shape, key, pair[0]):
            continue
        if pair[0] is not True:
            return _verdict_among(shape, YES_WORDS, key), _verdict_among(shape, NO_WORDS, key)
        holders = [one for one in shape.alternatives if key in one.properties]
        inverted = bool(NO_WORDS.intersection(split_words(key)))
        return _Verdict(holders[0], key, not inverted), _Verdict(holders[0], key, inverted)
    return None, None


def _is_verdict(shape: Shape, key: str, yes: Any) -> bool:
    """`approved` is a verdict. `vegetarian` and `dry_run` are not: there, false may well mean "go on"."""
    words = set(split_words(key)) - {"is", "user", "human", "should"}
    is_alone = all(other == key or _is_reason(shape, other) for other in shape.properties)
    if yes is not True:
        is_named = words <= YES_WORDS | {
            "action",
            "answer",
            "choice",
            "decision",
            "status",
            "type",
            "verdict",
        }
        return is_alone or is_named or yes.strip().lower() not in ("y", "yes", "是")
    if NO_WORDS & words:
        return len(words) == 1
    return bool(words & APPROVAL_WORDS or (words & YES_WORDS and (is_alone or len(words) == 1)))


def _verdict_among(shape: Shape, words: frozenset[str], key: str) -> _Verdict | None:
    found = (_Verdict(one, key, _option_among(one.child(key), words)) for one in shape.alternatives)
    return next((verdict for verdict in found if verdict.value is not None), None)


def _is_reason(shape: Shape, key: str) -> bool:
    field = shape.child(key)
    return bool(REASON_WORDS.intersection(split_words(key))) and "string" in field.types and not field.options


def _offering(shape: Shape, keys: Iterable[str], shown: Json) -> Json:
    """A schema under which only `keys` can be edited, and the rest of what is shown is context."""
    properties = {key: shape.child(key).as_schema() for key in keys}
    required = [key for key in properties if shape.requires(key)]
    context = {key: {"readOnly": True} for key in shown if key not in properties}
    return shape.with_definitions({"properties": properties | context, "required": required})


def _only(keys: Iterable[str], args: Json) -> Json:
    return {key: args[key] for key in keys if key in args}


def _abandon(_decision: Decision) -> Any:
    return ABANDON
