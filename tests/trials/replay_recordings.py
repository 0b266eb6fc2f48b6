"""Recorded conversations: one JSON object a line, whose `messages` are in OpenAI's format."""

import json
import re
from dataclasses import dataclass, replace

from sayso.sandbox.model import Reply, ToolCall

GATED = re.compile(r"book_reservation|cancel_reservation|send_certificate|update_reservation_.*")
LAST_WORDS = "That is where the recording ends."
JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


@dataclass(frozen=True)
class Step:
    """One reply of the model."""

    prompt: str | None
    """What the customer said, unless the reply follows a tool's result."""
    text: str
    call: ToolCall | None = None
    result: str = ""

    @property
    def reply(self):
        return Reply(self.text, (self.call,) if self.call else ())

    @property
    def is_gated(self):
        return bool(self.call and GATED.fullmatch(self.call.name))


def read_recordings(path):
    return [_steps(json.loads(line)["messages"]) for line in path.read_text(encoding="utf-8").splitlines()]


def _steps(messages):
    steps, prompt = [], None
    for message in messages:
        text = message["content"] or ""
        if message["role"] == "user":
            prompt = text
        elif message["role"] == "tool":
            steps[-1] = replace(steps[-1], result=text)
        elif message["role"] == "assistant":
            steps.append(Step(prompt, text, *map(_call, message.get("tool_calls") or ())))
            prompt = None
    return [*steps, Step(prompt, LAST_WORDS)] if prompt or steps[-1].call else steps


def _call(wire):
    return ToolCall(wire["function"]["name"], json.loads(wire["function"]["arguments"]), wire["id"])


def agent_setup(recordings):
    """What replay_agent.py needs to stand in for the recorded tools."""
    examples = {}
    for step in (step for steps in recordings for step in steps if step.call):
        examples.setdefault(step.call.name, []).append(step.call.args)
    return {
        "schemas": {name: _schema(values) for name, values in examples.items()},
        "gated": list(filter(GATED.fullmatch, examples)),
        "results": [[step.result for step in steps] for steps in recordings],
    }


def _schema(values):
    if not values:
        return {}
    if isinstance(values[0], list):
        return {"type": "array", "items": _schema([item for value in values for item in value])}
    if not isinstance(values[0], dict):
        return {"type": sorted({JSON_TYPES[type(value)] for value in values})}
    keys = dict.fromkeys(key for value in values for key in value)
    return {
        "type": "object",
        "properties": {key: _schema([value[key] for value in values if key in value]) for key in keys},
        "required": [key for key in keys if all(key in value for value in values)],
    }
