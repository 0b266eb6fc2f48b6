"""What the agent and the operator are told of steps that did not run. Nobody reads these in chat."""

import json

from .ledger import Answer, TaskRecord

NEW_MESSAGE = "The conversation moved on first."
CHANGED = "The agent's code changed while this waited for a decision. Ask again if it is still wanted."
UNSAFE = "It was stopped because it could not pause safely."
UNASKED = (
    "People rejected or changed this step, but it went on without asking again, so the run was stopped. "
    "It may have taken effect as first proposed. Do not repeat it unless the person asks."
)
NO_RESULT = "No result of this call was saved. It may or may not have taken effect."
UNKNOWN = (
    "This was approved and started, but its outcome is unknown: it may have taken effect. "
    "Do not repeat it unless the person asks."
)


def unfinished(reason: str) -> str:
    return f"This call did not finish. {reason}".strip()


def rejection(answer: Answer) -> str:
    reasons = "".join(f" Reason: {decision.note}" for decision in answer.decisions if decision.note)
    return f"A reviewer rejected {answer.questions[0].action}, so it was not carried out.{reasons}"


def describe_completed(action: str) -> str:
    return f"{action} was approved and has been carried out. Do not repeat it unless the person asks."


def describe_repeat(record: TaskRecord) -> str:
    task = record.spots[0].task.rpartition("|")[2].partition(":")[0]
    actions = ", ".join(dict.fromkeys(repr(name) for name, _ in record.completed_actions.values()))
    return (
        f"{task!r} acted on the approval of {actions} and then paused. Resuming runs it again from its top, "
        "so an approver must allow the repeat. Put the action in a @task, which runs once."
    )


def describe_changed_keys(name: str, keys: list[str], heading: str) -> str:
    return (
        f"On resume, the payload of {name!r} had another value for {', '.join(map(repr, keys))}. "
        "Compute it in a @task or, if approvers need not see its final value, add "
        f"volatile = {json.dumps(keys)} under [{heading}.interrupts.{name}] in sayso.toml."
    )


def shared_task(tool: str, node: str) -> str:
    return (
        f"The tool {tool!r} shares the node {node!r} with other tools, and one of them pauses. Resuming "
        "would repeat or confuse them: build a ToolNode with the graph, or use one Send for each call."
    )


def note(text: str) -> str:
    return f"[Note from the approval system, not from the user] {text}"
