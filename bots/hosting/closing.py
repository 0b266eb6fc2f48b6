"""What the agent is told of its tool calls and approved actions when an unfinished run is closed."""

from langchain_core.messages import ToolCall, ToolMessage

from ...approvals.question import Json
from . import notes
from .history import close_run, is_at_rest, unanswered_calls, unsaved_messages
from .plain import digest, messages_in, plain
from .scene import Scene
from .trace import Trace


def find_lost_results(trace: Trace) -> dict[str, str]:
    """The entries of `Ledger.lost_results` for one run."""
    tools = (tool for task in trace.tasks.values() if task.error for tool in task.tools)
    return {
        tool.call_id or digest(tool.name, plain(tool.args)): str(getattr(tool.output, "text", tool.output))
        for tool in tools
        if not tool.running and not tool.error
    }


async def close_with_notes(
    scene: Scene, metadata: Json, ending: str | None, reason: str, other_notes: list[str], *, is_paused: bool
) -> None:
    ledger, starts = scene.ledger, scene.ledger.unknown_starts
    state, unsaved = await unsaved_messages(scene.shape.root, scene.steps)
    call_ids = {call["id"] for call in unanswered_calls([*messages_in(state), *unsaved])}
    completed = (name for record in ledger.records.values() for name, _ in record.completed_actions.values())
    lines = [
        *other_notes,
        *(f"{start.name}: {notes.UNKNOWN}" for start in starts if start.call_id not in call_ids),
        *map(notes.describe_completed, dict.fromkeys(completed)),
    ]
    if ending and not call_ids and not is_at_rest(await scene.steps.latest()):
        lines.append(reason if ending == "unasked" else f"The last step was not carried out. {reason}")

    def build_result(call: ToolCall) -> ToolMessage:
        keys = (call["id"] or "", digest(call["name"], plain(call["args"])))
        if key := next((key for key in keys if key in ledger.lost_results), None):
            return ToolMessage(ledger.lost_results[key], tool_call_id=call["id"], name=call["name"])
        if any(start.call_id == call["id"] for start in starts):
            text = notes.UNKNOWN
        else:
            # After a failure or a crash, a node may have made the call in a way that no callback reports.
            text = notes.unfinished(reason) if is_paused else f"{notes.NO_RESULT} {reason}".strip()
        return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error")

    await close_run(scene.shape.root, scene.steps, metadata, build_result, [*map(notes.note, lines)])
