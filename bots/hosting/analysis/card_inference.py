"""Chooses the card and the resume values of a hand-written `interrupt()` from the uses of its result."""

import ast
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ....approvals.decision_words import (
    EDIT_WORDS,
    FEEDBACK_WORDS,
    NO_WORDS,
    PROMPT_KEYS,
    REASON_WORDS,
    YES_WORDS,
    split_words,
)
from ....approvals.question import Json, Pause, ResumeValues
from ....approvals.reading import payload_args
from .uses import KeyPath, Use

_ACTION_WORDS = frozenset(["go", "apply", "execute", "run", "send", "pay", "publish"])
_INACTION_WORDS = frozenset(["skip", "discard", "hold", "veto", "block", "blocked", "rejection"])
_CONSENT_KEY_WORDS = YES_WORDS | _ACTION_WORDS | {"answer", "decision"}
_REFUSAL_KEY_WORDS = NO_WORDS | _INACTION_WORDS
_OPEN_QUESTION_WORDS = frozenset(
    [
        "what",
        "which",
        "who",
        "where",
        "when",
        "why",
        "how",
        "your",
        "any",
        "enter",
        "provide",
        "describe",
        "tell",
    ]
)
_DRAFT_KEY_WORDS = frozenset(["content", "text", "body", "summary", "proposal", "proposed", "generated"])
_CALL_ARGS_WORDS = frozenset(["args", "arguments", "data"])
_FILLER_WORDS = frozenset(["is", "user", "human", "should", "was"])


@dataclass(frozen=True)
class Payload:
    value: Any
    tool_args: Json
    expressions: Mapping[str, ast.expr]
    """The source of each of its keys, where that is known."""

    @property
    def args(self) -> Json:
        return self.tool_args | payload_args(Pause("", "", self.value))[1]


def infer_resume_values(uses: Sequence[Use], payload: Payload) -> ResumeValues | None:
    """None if the uses do not tell which values the code expects, and the payload is not a string."""
    fields = _group_by_path(uses)
    # Text that is stored, and tested only for being empty, looks like a recorded flag.
    is_optional_text = (
        fields[()].is_flag and fields[()].select("data", "format") and _is_open_question(payload)
    )
    values = None if is_optional_text else _infer(fields, payload)
    if values is None and isinstance(payload.value, str):
        return ResumeValues("unreadable", reply="{text}")
    return values


class _Field:
    """The uses of the result itself, or of one of its keys."""

    def __init__(self, path: KeyPath, uses: list[Use]) -> None:
        self.path, self.uses = path, uses
        self.name = next((key for key in reversed(path) if isinstance(key, str)), "")
        self.words = set(split_words(self.name)) - _FILLER_WORDS
        self.comparisons = self.select("equals", "contains")
        self.literals = list(dict.fromkeys(each for use in self.comparisons for each in use.literals))
        self.yes, self.no = self.find_literal(YES_WORDS, True), self.find_literal(NO_WORDS, False)
        if self.yes is None and self.no is None and len(self.comparisons) == 1 and len(self.literals) == 1:
            # With nothing to choose from, `== "pay"` is a gate.
            self.yes, self.no = self.find_literal(_ACTION_WORDS), self.find_literal(_INACTION_WORDS)
        self.is_required = any(use.is_required for use in uses)

    def select(self, *kinds: str) -> list[Use]:
        return [use for use in self.uses if use.kind in kinds]

    def find_literal(self, words: frozenset[str], boolean: bool | None = None) -> Any:
        """A literal such as "approve" or "[APPROVED]", else one such as "approve_all" or "Yes, send it"."""
        texts = {each: split_words(each) for each in self.literals if isinstance(each, str)}
        excluded = set() if words is NO_WORDS else NO_WORDS | (EDIT_WORDS - words)
        exact = (text for text, parts in texts.items() if len(parts) == 1 and parts[0] in words)
        prefixed = [
            text
            for text, parts in texts.items()
            if words.intersection(parts[:1]) and excluded.isdisjoint(parts)
        ]
        fallback = boolean if any(each is boolean for each in self.literals) else None
        return next(exact, prefixed[0] if len(prefixed) == 1 else fallback)

    @property
    def is_flag(self) -> bool:
        """Whether it is tested for truth, and does not also serve as an optional piece of text."""
        tests = self.select("truth")
        is_guarded_data = any(
            use.is_within(test.branches.matched) for use in self.select("data", "format") for test in tests
        )
        has_other_type = self.select("text", "integer", "number", "structure", "opaque")
        return bool(tests) and not (self.literals or is_guarded_data or has_other_type)

    @property
    def is_decision(self) -> bool:
        return self.is_flag or self.yes is not None or self.no is not None

    def find_branch(self, use: Use) -> Any:
        """The value of this field that leads to `use`: a literal, `_OTHER`, or `_ANY`."""
        tests = [*self.comparisons, *(self.select("truth") if self.is_flag else ())]
        for test in tests:
            if use.is_within(test.branches.matched):
                preferred = (each for each in test.literals if each in (self.yes, self.no))
                return next(preferred, test.literals[0]) if test.literals else True
        return _OTHER if any(use.is_within(test.branches.unmatched) for test in tests) else _ANY

    def build_other_value(self, *candidates: str) -> Any:
        """A value that matches none of the literals."""
        texts = [each.casefold() for each in self.literals if isinstance(each, str)]
        is_searched = bool(self.select("contains"))
        matching = (
            word for word in candidates if not any(t == word or (is_searched and t in word) for t in texts)
        )
        return next(matching, None)


_ANY, _OTHER = object(), object()


def _is_open_question(payload: Payload) -> bool:
    entries = payload.value if isinstance(payload.value, dict) else {"question": payload.value}
    prompts = (entries[key] for key in PROMPT_KEYS if isinstance(entries.get(key), str))
    return any(_OPEN_QUESTION_WORDS.intersection(split_words(prompt[:100])[:1]) for prompt in prompts)


def _group_by_path(uses: Sequence[Use]) -> dict[KeyPath, _Field]:
    paths = dict.fromkeys([(), *(use.path for use in uses)])
    return {path: _Field(path, [use for use in uses if use.path == path]) for path in paths}


def _infer(fields: dict[KeyPath, _Field], payload: Payload) -> ResumeValues | None:
    parents = {path[:length] for path in fields for length in range(len(path))}
    if any(_is_string_and_table(fields[path]) for path in parents & fields.keys()):
        return None
    leaves = [field for path, field in fields.items() if path not in parents]
    decisions = [field for field in leaves if field.is_decision]
    if len(decisions) > 1:
        named = [field for field in decisions if field.words & (_CONSENT_KEY_WORDS | _REFUSAL_KEY_WORDS)]
        decisions = [field for field in decisions if field.literals and field.yes is not True] or named
        if len(decisions) != 1:
            return None
    if decisions:
        others = [field for field in leaves if field is not decisions[0]]
        values = _infer_approval(decisions[0], others, payload)
        return values and replace(
            values, revise=_infer_feedback(decisions[0], fields.values()) or values.revise
        )
    if len(leaves) == 1:
        return _infer_single_value(leaves[0], payload)
    return _infer_table(leaves, payload)


def _is_string_and_table(field: _Field) -> bool:
    return bool(field.select("text", "equals")) and not field.select("type")


def _infer_approval(decision: _Field, others: list[_Field], payload: Payload) -> ResumeValues | None:
    yes, no = _choose_verdicts(decision)
    free_text = [use for use in decision.select("data", "format") if decision.find_branch(use) is _OTHER]
    if (
        yes is None
        or (free_text and decision.yes is None and not decision.is_flag)
        or not _is_consistent(decision, yes, no)
    ):
        return None
    is_boolean = decision.is_flag or (yes is True and decision.no is False)
    # The graph would publish or store an invented value.
    if decision.no is None and not is_boolean and any(use.kind == "data" for use in free_text):
        no = None

    branches = {field: {decision.find_branch(use) for use in field.uses} for field in others}
    edit_word = decision.find_literal(EDIT_WORDS)
    keys = {field: _find_payload_key(field, payload) for field in others}

    def select_fields(*values: Any) -> list[_Field]:
        return [field for field in others if not branches[field].isdisjoint((*values, _ANY))]

    notes = [
        field
        for field in others
        if not (keys[field] and field in select_fields(yes, edit_word))
        and (field.words & REASON_WORDS or not (keys[field] or field in select_fields(yes, edit_word)))
    ]
    edit, editable = yes, [field for field in select_fields(yes) if field not in notes]
    if edit_word is not None and (fields := [f for f in select_fields(edit_word) if f not in notes]):
        edit, editable = edit_word, fields
    elif fields := [field for field in others if branches[field] == {_OTHER} and field not in notes]:
        # The other branch acts on replacement values, so it must not receive a rejection.
        no = decision.no if not is_boolean else None
        if not editable:
            edit, editable = False if is_boolean else decision.build_other_value("edit", "other"), fields
    if len(unmatched := [field for field in editable if not keys[field]]) == 1:
        words = unmatched[0].words
        call_args = _find_call_args(payload.args) if words & _CALL_ARGS_WORDS else []
        draft = _find_draft(payload, []) if words & (_DRAFT_KEY_WORDS | EDIT_WORDS | {"data"}) else None
        keys[unmatched[0]] = call_args[0] if len(call_args) == 1 else draft

    def build(verdict: Any, fields: Iterable[_Field], note: str) -> Any:
        if verdict is None:
            return None
        entries = {field.path: f"{{args.{keys[field] or field.name}?}}" for field in fields}
        entries |= {
            field.path: note
            for field in notes
            if note or (field.is_required and field in select_fields(verdict))
        }
        return _build_template({decision.path: verdict} | entries)

    approved = [field for field in select_fields(yes) if field not in notes]
    revise = _build_template({decision.path: "{text}"}) if free_text and not is_boolean else None
    lacks_input = any(field.is_required and not keys[field] for field in approved)
    return ResumeValues(
        "approval",
        approve=None if lacks_input else build(yes, approved, ""),
        reject=build(
            no, [field for field in select_fields(no) if field not in notes and field.is_required], "{reason}"
        ),
        edit=build(edit, editable, "") if editable else None,
        revise=revise,
        inputs={field.name: _build_schema(field) for field in editable if not keys[field]},
        required=tuple(field.name for field in editable if field.is_required and not keys[field]),
        literals=tuple(each for each in decision.literals if isinstance(each, str)),
        substrings=tuple(str(each) for use in decision.select("contains") for each in use.literals),
    )


def _infer_feedback(decision: _Field, fields: Iterable[_Field]) -> Any:
    """The value for Request changes, where the code has a word for that."""
    if word := decision.find_literal(FEEDBACK_WORDS):
        for field in fields:
            uses = field.select("data", "format") if field.path and field is not decision else ()
            if any(decision.find_branch(use) in (word, _ANY) for use in uses):
                return _build_template({decision.path: word, field.path: "{text}"})
    # As in `answer.startswith("[EDIT]")`, the word leads the text.
    word = decision.find_literal(EDIT_WORDS)
    is_prefix = (
        word and not decision.path and any(word in use.literals for use in decision.select("contains"))
    )
    return f"{word} {{text}}" if is_prefix else None


def _choose_verdicts(field: _Field) -> tuple[Any, Any]:
    """The values for Approve and Reject. None where no value is known to have that meaning."""
    if not any(isinstance(each, str) for each in (field.yes, field.no)):
        if field.words & _REFUSAL_KEY_WORDS:
            return False, True
        # For a key such as `dry_run`, false may not mean no, and true means yes only if it leads to a call.
        is_consent = not field.path or field.words & _CONSENT_KEY_WORDS
        branches = [use.branches for use in field.uses if use.branches.matched or use.branches.unmatched]
        if not is_consent and not all(_has_call(each.matched) for each in branches):
            return None, None
        is_safe = field.no is False or not (field.select("opaque") or _raises_otherwise(field))
        return True, False if is_consent and is_safe and not field.select("falsy_update") else None
    yes, no = field.yes, field.no
    if yes is None and not (
        field.select("opaque")
        or _raises_otherwise(field)
        or (len(field.literals) > 1 and _has_other_option(field))
    ):
        yes = field.build_other_value("yes", "approved", "accept")
    if no is None and not (field.select("opaque") or _raises_otherwise(field) or _acts_regardless(field)):
        no = "" if field.select("truth") else field.build_other_value("no", "rejected", "deny")
    return yes, no


def _is_consistent(field: _Field, yes: Any, no: Any) -> bool:
    """Whether each function that names a yes word, or only a no word, knows the value for that decision."""
    for function in {use.function for use in field.comparisons}:
        own = _Field(field.path, [use for use in field.comparisons if use.function is function])
        word, value = (own.no, no) if own.yes is None else (own.yes, yes)
        if isinstance(word, str) and value is not None and value not in own.literals:
            return False
    return True


def _has_other_option(field: _Field) -> bool:
    """Whether a branch other than the refusal's has a literal of its own, which may be the consent."""
    return any(field.no not in use.literals for use in field.comparisons)


def _acts_regardless(field: _Field) -> bool:
    """Whether the branches only prepare an action that follows them, which any other value reaches too."""
    edit_word = field.find_literal(EDIT_WORDS)
    return any(
        use.branches.falls_through
        and not _has_call(use.branches.matched)
        and (edit_word in use.literals or all(isinstance(node, ast.Pass) for node in use.branches.matched))
        for use in field.comparisons
    )


def _has_call(statements: Iterable[ast.AST]) -> bool:
    """Apart from reading a key."""
    nodes = (node for statement in statements for node in ast.walk(statement))
    return any(isinstance(node, ast.Call) and getattr(node.func, "attr", "") != "get" for node in nodes)


def _raises_otherwise(field: _Field) -> bool:
    return any(
        isinstance(node, ast.Raise) for use in field.comparisons for node in use.branches.unmatched[:1]
    )


def _infer_single_value(field: _Field, payload: Payload) -> ResumeValues | None:
    if not field.uses:
        return ResumeValues("approval", approve=True)
    if all(use.kind == "type" for use in field.uses) and not field.path:
        return None
    draft = _find_payload_key(field, payload) or _find_draft(payload, field.uses)
    is_stored = draft and any(use.state_key and use.kind in ("text", "structure") for use in field.uses)
    if field.select("opaque") and not is_stored:
        return None
    free_branches = (_OTHER, _ANY) if len(field.literals) == 1 else (_OTHER,)
    is_data = any(field.find_branch(use) in free_branches for use in field.select("data", "format"))
    if field.select("contains"):
        # A search for "@" validates text. One for a word may be a decision.
        if any(map(split_words, map(str, field.literals))):
            return None
    elif field.literals and not is_data:
        options = {str(each): _build_template({field.path: each}) for each in field.literals}
        return None if field.select("truth") else ResumeValues("choice", options=options)
    if draft:
        template = _build_template({field.path: f"{{args.{draft}}}"})
        return ResumeValues("approval", approve=template, edit=template)
    match payload.args.get("fields"):
        case [str(), *_] as names if not field.select("truth", "text", "integer", "number"):
            reply = _build_template({(*field.path, str(name)): f"{{args.{name}?}}" for name in names})
            return ResumeValues("form", reply=reply, inputs={str(name): {"type": "string"} for name in names})
    if field.select("truth", "structure"):
        return None
    schema = _build_schema(field)
    inputs = {} if schema["type"] == "string" else {"answer": schema}
    return ResumeValues("text", reply=_build_template({field.path: "{text}"}), inputs=inputs)


def _infer_table(fields: list[_Field], payload: Payload) -> ResumeValues | None:
    if any(field.select("opaque", "structure") and not _find_payload_key(field, payload) for field in fields):
        return None
    keys = {field: _find_payload_key(field, payload) for field in fields}
    template = _build_template({field.path: f"{{args.{keys[field] or field.name}?}}" for field in fields})
    if all(keys.values()):
        return ResumeValues("approval", approve=template, edit=template)
    inputs = {keys[field] or field.name: {} if keys[field] else _build_schema(field) for field in fields}
    required = tuple(keys[field] or field.name for field in fields if field.is_required)
    return ResumeValues("form", reply=template, inputs=inputs, required=required)


def _find_payload_key(field: _Field, payload: Payload) -> str | None:
    """The dotted path of the shown value that has the field's name."""
    value: Any = payload.args
    for key in field.path:
        value = value.get(key, ...) if isinstance(value, dict) else ...
    if field.path and value is not ...:
        return ".".join(map(str, field.path))
    return field.name if field.name in payload.args and field.name not in ("action", "type") else None


def _find_call_args(value: Any, path: str = "") -> list[str]:
    """The dotted path of each tool call's `args` within a payload."""
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    if isinstance(value, dict) and isinstance(value.get("args"), dict):
        return [f"{path}args"]
    return [found for key, child in children for found in _find_call_args(child, f"{path}{key}.")]


def _find_draft(payload: Payload, uses: Sequence[Use]) -> str | None:
    """The key whose value the result replaces: by where it comes from, else by its name."""
    entries = payload.value if isinstance(payload.value, dict) else {}
    keys = [
        key for key, value in entries.items() if value not in (None, "", {}, []) and key not in PROMPT_KEYS
    ]
    state_keys = {use.state_key for use in uses} - {"", "messages"}
    has_prompt = any(key in entries for key in PROMPT_KEYS)
    candidates = (
        [
            key
            for key in keys
            if key in state_keys or _get_read_key(payload.expressions.get(key)) in state_keys
        ]
        or [key for key in keys if "draft" in split_words(key)]
        or [key for key in keys if has_prompt and _DRAFT_KEY_WORDS.intersection(split_words(key))]
    )
    return candidates[0] if len(candidates) == 1 else None


def _get_read_key(expression: ast.expr | None) -> object:
    match expression:
        case ast.Subscript(_, ast.Constant(key)) | ast.Call(ast.Attribute(_, "get"), [ast.Constant(key), *_]):
            return key
    return getattr(expression, "attr", None)


def _build_schema(field: _Field) -> Json:
    if field.is_flag:
        return {"type": "boolean"}
    kind = "integer" if field.select("integer") else "number" if field.select("number") else "string"
    return {"type": "string" if field.select("text") else kind}


def _build_template(entries: Mapping[KeyPath, Any]) -> Any:
    if () in entries:
        return entries[()]
    keys = dict.fromkeys(path[0] for path in entries)
    children = {
        key: _build_template({path[1:]: value for path, value in entries.items() if path[0] == key})
        for key in keys
    }
    return [children[0]] if 0 in children else children
