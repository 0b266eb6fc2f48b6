"""The script for the `planner` graph."""

import re

from ....approvals.question import Json
from ....sandbox import call
from ....sandbox.model import Scripted
from .scene import Scene

STEP = re.compile(r"^\d+\. \[id=(.+?), needs=(.*?)\] (.+)$", re.MULTILINE)
RESULT = re.compile(r"^- \[id=.+?\] (.+)$", re.MULTILINE)
SKIP = re.compile(
    r"\b(?:skip|drop|remove|without)\s+(?:steps?\s+)?((?:\d+(?:\s*(?:,|and)\s*(?=\d))?)+)", re.IGNORECASE
)
FIRST_STEPS = (
    ("List the requirements and the budget", []),
    ("Find three suitable options", ["1"]),
    ("Check dates and availability", ["1"]),
    ("Compare the options and recommend one", ["2", "3"]),
)


def respond(scene: Scene) -> Scripted | None:
    if "propose_plan" in scene.tools:
        return _plan(scene)
    if "report_problem" in scene.tools:
        step = scene.said.rpartition("Your step: ")[2]
        if re.search(r"\bfail", step, re.IGNORECASE):
            return call("report_problem", problem="The stand-in fails any step that has the word “fail”.")
        return f"Done: {step}"
    if scene.role == "composer":
        done = "\n".join(f"- {step}" for step in RESULT.findall(scene.said))
        return f"These steps have run:\n\n{done}\n\nA real model would sum up what they found."
    return None


def _plan(scene: Scene) -> Scripted:
    goal = next((text for text in reversed(scene.asked) if len(text.split()) > 3 and "[id=" not in text), "")
    goal = re.sub(r"^\w+: ", "", goal.strip().rpartition("\n")[2])[:300]
    steps = [{"id": id, "needs": needs.split(), "text": text} for id, needs, text in STEP.findall(scene.said)]
    if "The person replied: " in scene.said:
        steps = _revised(steps, scene.said.rpartition("The person replied: ")[2])
    elif "Plan what remains" in scene.said:
        steps = [
            step | {"text": "Try another way"} if "fail" in step["text"].lower() else step for step in steps
        ]
    elif len(scene.said.split()) <= 3 or scene.said.rstrip().endswith("?"):
        return "Give me a task, such as “Plan a team offsite”, and I will propose steps for you to approve."
    else:
        steps = [
            {"id": str(at), "text": text, "needs": needs} for at, (text, needs) in enumerate(FIRST_STEPS, 1)
        ]
    return (
        call("propose_plan", goal=goal or "Your task", steps=steps) if steps else "That would leave no step."
    )


def _revised(steps: list[Json], reply: str) -> list[Json]:
    """Understands “skip 3”. Whatever else the reply says becomes a new step."""
    numbers = {int(number) for skip in SKIP.findall(reply) for number in re.findall(r"\d+", skip)}
    skipped = {step["id"] for at, step in enumerate(steps, 1) if at in numbers}
    kept = [
        step | {"needs": [need for need in step["needs"] if need not in skipped]}
        for step in steps
        if step["id"] not in skipped
    ]
    rest = re.sub(
        r"^(?:\W|and\b|also\b|add\b|please\b)+|(?:\W|\btoo)+$", "", SKIP.sub("", reply)[:400], flags=re.I
    )
    new_id = max((step["id"] for step in steps), key=len, default="") + "+"
    return [*kept, {"id": new_id, "text": rest[0].upper() + rest[1:], "needs": []}] if rest else kept
