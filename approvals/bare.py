"""Pauses in no library's format: a hand-written `interrupt()`, answered with its `ResumeValues`."""

from dataclasses import replace
from typing import Any

from .decision_words import PROMPT_KEYS, starts_with_refusal
from .question import Decision, Json, Pause, Question, ResumeValues
from .reading import ABANDON, Reading, payload_args
from .templates import fill_template, find_placeholders

_NAMING_KEYS = ("action", "type")
_READ_ONLY: Json = {"readOnly": True}


def read_bare(pause: Pause) -> Reading:
    values = pause.resume_values
    if values is None:
        raise ValueError(f"the pause in {pause.node!r} has no resume_values")
    action, payload = payload_args(pause)
    description = pause.value if isinstance(pause.value, str) else ""

    def fill(template: Any, decision: Decision) -> Any:
        if template is None:
            return ABANDON
        args = {key: value for key, value in decision.args.items() if key not in pause.tool_args}
        return fill_template(template, decision, args)

    def reject(decision: Decision) -> Any:
        return fill(values.reject, decision)

    if values.card == "approval":
        question = _build_approval(action, pause.tool_args | payload, values)
        text = "\n\n".join(filter(None, (pause.preceding_message, description)))
        return Reading.single(
            replace(question, description=text),
            lambda decision: fill(values.edit if decision.edited else values.approve, decision),
            reject,
            lambda decision: (
                reject(decision) if _matches_literal(decision.note, values) else fill(values.revise, decision)
            ),
        )

    if prompt_key := _find_prompt_key(payload):
        description = payload[prompt_key]
        payload = {key: value for key, value in payload.items() if key != prompt_key}
    if values.card == "choice":
        question = Question("choice", action, payload, description, options=tuple(values.options))
        return Reading.single(question, lambda decision: values.options[decision.args["answer"]], reject)

    if values.card == "form":
        context = {key: _READ_ONLY for key in payload if key not in values.inputs}
        schema = {"properties": values.inputs | context, "required": [*values.required]}
        question = Question("form", action, payload, description, schema, can_approve=False, can_edit=True)
        return Reading.single(question, lambda decision: fill(values.reply, decision), reject)

    is_unreadable = values.card == "unreadable"
    question = Question(
        "text",
        action,
        (pause.tool_args if is_unreadable else {}) | payload,
        description,
        {"properties": values.inputs, "required": ["answer"]} if values.inputs else None,
        is_unreadable=is_unreadable,
    )

    def reply(decision: Decision) -> Any:
        is_refusal = is_unreadable and starts_with_refusal(decision.args["answer"])
        return reject(decision) if is_refusal else fill(values.reply, decision)

    return Reading.single(question, reply, reject)


def _build_approval(action: str, args: Json, values: ResumeValues) -> Question:
    paths = find_placeholders(values.edit)
    # A value that the resume value would not carry must not look editable.
    fields = {
        key: _READ_ONLY if key in _NAMING_KEYS else _build_field(value, f"args.{key}", paths)
        for key, value in args.items()
    }
    fields |= values.inputs
    return Question(
        "approval",
        action,
        args,
        schema={"properties": fields, "required": [*values.required]},
        can_approve=values.approve is not None,
        can_edit=any(field != _READ_ONLY for field in fields.values()),
        feedback="" if values.revise is None else "inferred" if values.source == "code" else "declared",
        extra_keys=tuple(key for key in values.inputs if key not in args),
    )


def _build_field(value: Any, path: str, editable_paths: set[str]) -> Json:
    if "args" in editable_paths or path in editable_paths:
        return {}
    if isinstance(value, dict) and any(other.startswith(f"{path}.") for other in editable_paths):
        children = {key: _build_field(child, f"{path}.{key}", editable_paths) for key, child in value.items()}
        return {"properties": children}
    if isinstance(value, list) and any(other.startswith(f"{path}.") for other in editable_paths):
        items = [_build_field(item, f"{path}.{index}", editable_paths) for index, item in enumerate(value)]
        return {"type": "array", "prefixItems": items, "minItems": len(items), "maxItems": len(items)}
    return _READ_ONLY


def _find_prompt_key(payload: Json) -> str | None:
    keys = list(payload) if len(payload) == 1 else PROMPT_KEYS
    return next((key for key in keys if isinstance(payload.get(key), str)), None)


def _matches_literal(feedback: str, values: ResumeValues) -> bool:
    """Whether the code would read `feedback` as one of its own decisions."""
    text = feedback.strip().casefold()
    return any(text == literal.casefold() for literal in values.literals) or any(
        literal.casefold() in text for literal in values.substrings
    )
