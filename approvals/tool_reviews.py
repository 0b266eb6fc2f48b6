"""The pauses that libraries put around a tool call: LangChain's middleware, Agent Inbox and MCP."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from .language import _
from .question import Decision, Json, Pause, Question
from .reading import ABANDON, Reading
from .response_schemas import read_response_schema
from .schemas import Shape, fill_defaults, omit_defaults

_STOCK_DESCRIPTION = "Tool execution requires approval"


def read_middleware(pause: Pause) -> Reading | None:
    """Both modes of `HumanInTheLoopMiddleware`."""
    match pause.value:
        case {"type": "tool_approval", "name": str(name), "args": dict()} if pause.schema:
            decision = Shape.of(pause.schema)
            allowed = [value for value, _title in decision.child("type").options]
            edited = decision.child("edited_action").child("args")
            schema = pause.tool_schemas.get(name) or decision.with_definitions(edited.as_schema())
            return _middleware_call(pause.value, allowed, schema)
        case {"action_requests": [*requests], "review_configs": [*configs]}:
            by_name = {
                str(config.get("action_name")): config for config in configs if isinstance(config, dict)
            }
            parts = []
            for request in requests:
                match request:
                    case {"name": str(name), "args": dict()} if name in by_name:
                        schema = by_name[name].get("args_schema") or pause.tool_schemas.get(name)
                        parts.append(
                            _middleware_call(request, by_name[name].get("allowed_decisions", ()), schema)
                        )
                    case _:
                        return None
            return Reading.joined(parts, lambda answers: {"decisions": answers}) if parts else None
    return None


def _middleware_call(request: Json, allowed: Collection[str], schema: Json | None) -> Reading:
    name = request["name"]
    # The stock description repeats the arguments, and would still show the old ones after an edit.
    description = str(request.get("description") or "").partition(f"\n\nTool: {name}\nArgs: ")[0]
    question = _question(
        name, request["args"], "" if description == _STOCK_DESCRIPTION else description, schema, allowed
    )

    def yes(decision: Decision) -> Json:
        if question.kind == "text":
            return {"type": "respond", "message": decision.args["answer"]}
        if decision.edited or not question.can_approve:
            return {
                "type": "edit",
                "edited_action": {
                    "name": name,
                    "args": omit_defaults(Shape.of(schema), decision.args, request["args"]),
                },
            }
        return {"type": "approve"}

    def no(decision: Decision) -> Any:
        reason = {"message": decision.note} if decision.note else {}
        return {"type": "reject", **reason} if "reject" in allowed else ABANDON

    return Reading.single(question, yes, no)


def read_agent_inbox(pause: Pause) -> Reading | None:
    parts = []
    for request in pause.value if isinstance(pause.value, list) else [pause.value]:
        match request:
            case {"action_request": {"action": str(name), "args": dict(args)}, "config": dict(config)}:
                description = str(request.get("description") or "")
                parts.append(_inbox_call(name, args, description, config, pause.tool_schemas.get(name)))
            case _:
                return None
    return Reading.joined(parts, list) if parts else None


def _inbox_call(name: str, args: Json, description: str, config: Json, schema: Json | None) -> Reading:
    flags = {"approve": "allow_accept", "edit": "allow_edit", "respond": "allow_respond"}
    allowed = [decision for decision, flag in flags.items() if config.get(flag)]
    question = _question(name, args, description, schema, allowed)

    def yes(decision: Decision) -> Json:
        if question.kind == "text":
            return {"type": "response", "args": decision.args["answer"]}
        kind = "edit" if decision.edited or not question.can_approve else "accept"
        return {
            "type": kind,
            "args": {"action": name, "args": omit_defaults(Shape.of(schema), decision.args, args)},
        }

    def no(decision: Decision) -> Any:
        # Only a response can carry the reason to the agent.
        if "respond" in allowed and (decision.note or not config.get("allow_ignore")):
            reason = f" Reason: {decision.note}" if decision.note else ""
            return {"type": "response", "args": f"A person rejected this, so do not do it.{reason}"}
        return {"type": "ignore", "args": None} if config.get("allow_ignore") else ABANDON

    def revise(decision: Decision) -> Json:
        return {"type": "response", "args": decision.note}

    if question.kind == "approval" and "respond" in allowed:
        question = replace(question, feedback="declared")
    return Reading.single(question, yes, no, revise)


def _question(
    name: str, args: Json, description: str, schema: Json | None, allowed: Collection[str]
) -> Question:
    can_approve, can_edit = "approve" in allowed, "edit" in allowed
    args = fill_defaults(Shape.of(schema), args)
    if "respond" in allowed and not (can_approve or can_edit):
        return Question("text", name, args, description)
    return Question("approval", name, args, description, schema, can_approve=can_approve, can_edit=can_edit)


def read_elicitation(pause: Pause) -> Reading | None:
    match pause.value:
        case {"type": "mcp_elicitation", "tool_name": str(tool), "requests": [*requests]} if requests and all(
            isinstance(request, dict) and "key" in request for request in requests
        ):
            keys = [request["key"] for request in requests]
            return Reading.joined(
                [_elicitation(tool, request) for request in requests],
                lambda answers: {"responses": dict(zip(keys, answers, strict=True))},
            )
    return None


def _elicitation(tool: str, request: Json) -> Reading:
    def decline(_decision: Decision) -> Json:
        return {"action": "decline"}

    message, schema = str(request.get("message", "")), request.get("requested_schema") or {}
    if request.get("mode") == "url":
        # Only the requester can visit the address, so this is a question and no approval.
        visit = Question("choice", tool, {"url": request.get("url")}, message, options=(_("Done"),))
        return Reading.single(visit, lambda _decision: {"action": "accept"}, decline)
    form = read_response_schema(Pause("", tool, message, schema)) if schema.get("properties") else None
    return Reading.single(
        form.questions[0] if form else Question("approval", tool, description=message),
        lambda decision: {"action": "accept", "content": form.answer([decision]) if form else {}},
        decline,
    )
