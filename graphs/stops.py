"""When a specialist must stop, and what the person is then told."""

from collections.abc import Sequence
from uuid import uuid4

from langchain.tools import ToolRuntime, tool
from langchain_core.exceptions import (
    ModelAuthenticationError,
    ModelNotFoundError,
    ModelPermissionDeniedError,
    ModelRateLimitError,
    ModelTimeoutError,
)
from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage

from ..approvals import hand_over, idempotent, pauses
from ..approvals.language import _
from .history import ASK_FOR_HUMAN, Round, is_unprompted, rounds, this_turn
from .models import is_overflow
from .state import Reply, Stop, note_of, noted

MAX_SAME_CALLS = 2
MAX_REJECTIONS = 2
"""Of one tool in a turn. A reason may invite a changed call, but rewording is no way to go on asking."""
PREPARED_ANSWER = "answer_if_paid"
"""An argument that changes only what is said afterwards, so it makes no call a different one."""


def repetition(calls: Sequence[ToolCall], messages: Sequence[AnyMessage]) -> Stop | None:
    """A call may come again once, after an error or after other work that could change its result."""
    earlier = rounds(this_turn(messages))
    made = [pair for each in earlier for pair in each]
    # News of a rejection starts a turn of its own, in which nobody has asked for anything.
    standing = [pair for each in rounds(messages) for pair in each] if is_unprompted(messages) else made
    for call in calls:
        outcomes = [note_of(result).get("outcome") for other, result in standing if _same(call, other)]
        if "rejected" in outcomes or sum(_rejects(each, call["name"]) for each in earlier) >= MAX_REJECTIONS:
            text = _("I stopped, because I was about to ask again for {tool}, which was rejected.")
            return Stop(text=text.format(tool=_code(call)), kind="halted")
        if "filed" in outcomes:
            text = _("I stopped, because I was about to ask again for {tool}, which was already requested.")
            return Stop(text=text.format(tool=_code(call)), kind="halted")
        results = [result for other, result in made if _same(call, other)]
        successes = sum(result.status == "success" for result in results)
        just_worked = earlier and any(
            _same(call, other) and r.status == "success" for other, r in earlier[-1]
        )
        if just_worked or successes >= MAX_SAME_CALLS:
            text = _("I stopped, because I was about to repeat {tool} with the same arguments.")
            return Stop(text=text.format(tool=_code(call)), kind="stuck")
    return None


def too_many_steps(steps: int) -> Stop:
    text = _("I stopped after {steps} steps without finishing. Tell me to continue, or ask for less at once.")
    return Stop(text=text.format(steps=steps), kind="stuck")


def too_many_failures(attempts: int) -> Stop:
    return Stop(
        text=_("I could not do this: {attempts} attempts failed.").format(attempts=attempts), kind="failed"
    )


def budget_spent() -> Stop:
    return Stop(text=_("I stopped, because the token budget for this turn is spent."), kind="halted")


def daily_cap_reached() -> Stop:
    return Stop(text=_("You have reached today's usage limit. It resets at midnight UTC."), kind="halted")


def model_failed(error: Exception) -> Stop:
    # A server's own words can hold a key or an address, so the person gets only the kind of fault.
    match error:
        case Exception() if is_overflow(error):
            return Stop(
                text=_("This is too long for the model. Send less, or start a new conversation."),
                kind="halted",
            )
        case ModelTimeoutError():
            text = _("I failed, because the model did not answer in time.")
        case ModelRateLimitError():
            text = _("I failed, because the model is overloaded or out of quota.")
        case ModelAuthenticationError() | ModelPermissionDeniedError() | ModelNotFoundError():
            text = _("I failed, because the model's server does not accept this bot's key or model name.")
        case _:
            text = _("I failed, because the model gave no answer.")
    return Stop(text=text, kind="failed")


def announce(stop: Stop, *, may_ask_for_human: bool) -> AIMessage:
    calls = []
    if may_ask_for_human and stop["kind"] == "failed":
        calls.append(ToolCall(name=ASK_FOR_HUMAN, args={"reason": stop["text"]}, id=new_call_id()))
    return AIMessage(stop["text"], tool_calls=calls, response_metadata=noted({"stop": stop}))


@idempotent
@pauses
@tool(ASK_FOR_HUMAN)
async def ask_for_human(reason: str, runtime: ToolRuntime) -> ToolMessage:
    """Hand the conversation to a member of staff, when the person asks for one or you cannot help."""
    back = hand_over(reason)
    if back.reached:
        closing = _("I am back, and I know what was said. Is there anything else?")
        reply = Reply(
            f"A member of staff took over and handed back:\n{back.transcript}", {"closing": closing}
        )
    else:
        closing = _(
            "I failed to reach a person who could take over. You can try again, or ask something else."
        )
        reply = Reply("Nobody was available.", {"closing": closing})
    return reply.to(runtime.tool_call_id, ASK_FOR_HUMAN)


def new_call_id() -> str:
    return f"call_{uuid4().hex[:24]}"


def _same(call: ToolCall, other: ToolCall) -> bool:
    wording = {PREPARED_ANSWER: ""}
    return call["name"] == other["name"] and call["args"] | wording == other["args"] | wording


def _rejects(made: Round, tool_name: str) -> bool:
    return any(
        call["name"] == tool_name and note_of(result).get("outcome") == "rejected" for call, result in made
    )


def _code(call: ToolCall) -> str:
    return f"`{call['name']}`"
