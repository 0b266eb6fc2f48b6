"""The script for the team shapes. It goes once round each loop, so that there is something to see."""

import re

from ....sandbox import call
from ....sandbox.model import Scripted
from .scene import Scene

HEADING = re.compile(r"^([A-Z][\w ,'-]{2,50}):\n", re.MULTILINE)
PANELISTS = ("researcher", "analyst", "skeptic", "practitioner")


def respond(scene: Scene) -> Scripted | None:
    if "You lead a team. " in scene.instructions:
        return _lead(scene)
    task = _sections(scene.said)
    request = scene.asked[-2 if task and scene.asked[1:] else -1].strip()[:300]
    if "give_verdict" in scene.tools:
        passes = "Revised" in scene.said and "impossible" not in request.lower()
        return call("give_verdict", passes=passes, problems="" if passes else "It is too vague.")
    if "agree" in scene.tools:
        if "Debate" in task and "agree" in request.lower():
            return call("agree", position="Go ahead, in small steps.")
        return f"A scripted argument from the {scene.role}."
    return None if scene.tools.keys() - {"remember", "forget_fact"} else _line(scene.role, request, task)


def _line(role: str, request: str, task: dict[str, str]) -> str | None:
    match role:
        case "author" | "solver" | "writer":
            notes = task.get("The person's notes", "")
            draft = f"{'Revised' if task else 'First'} scripted text for “{request}”."
            return f"{draft} Notes taken: {notes}" if notes else draft
        case "corrector" | "polisher":
            return f"{task.get('Text', request)} (Seen by the {role}.)"
        case "reflector":
            return "Be more specific."
        case "judge":
            return f"{task.get('Outcome', 'Each side has a point.')} A real model would give its reasons."
        case "merger":
            return "\n".join(["A real model would merge these:\n", *(f"- {each}" for each in task.values())])
        case "worker":
            return f"A scripted result for {task.get('Item', request)}"
    return f"A scripted view from the {role}." if role in (*PANELISTS, "checker", "editor") else None


def _lead(scene: Scene) -> Scripted:
    """Asks each member in turn."""
    waiting = [name for name in scene.tools if name.startswith("ask_") and name not in scene.called]
    return call(waiting[0], task=scene.said) if waiting else "\n\n".join(scene.results)


def _sections(text: str) -> dict[str, str]:
    """Each one's first paragraph, by heading."""
    _before, *parts = HEADING.split(text)
    return {heading: body.partition("\n\n")[0] for heading, body in zip(parts[::2], parts[1::2], strict=True)}
