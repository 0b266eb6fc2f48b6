"""The graph that every replica runs. Its tools write what they do to the journal."""

import os
import time

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_model_call
from langchain_openai import ChatOpenAI
from langgraph.config import get_config

from sayso.approvals import approve, idempotency_key
from tests.trials.crash import probe

TOOL_SECONDS = 0.05

probe.watch_commits()


def _note_work():
    probe.note("work", place=get_config()["configurable"]["thread_id"])


def _act(tool, order, amount):
    _note_work()
    # A kill around an idempotent tool asks nobody anything, so the traps are kept for the others.
    reach = probe.reach if tool != "reserve" else lambda _boundary: None
    reach("tool:before")
    probe.note("effect", tool=tool, order=order, amount=amount, key=idempotency_key())
    reach("tool:after")
    time.sleep(TOOL_SECONDS)
    return f"did:{order}"


def pay(order: str, amount: int) -> str:
    """The requester approves it."""
    return _act("pay", order, amount)


def reserve(order: str, amount: int) -> str:
    """The requester approves it, and it is declared idempotent."""
    return _act("reserve", order, amount)


def wire(order: str, amount: int) -> str:
    """Two approvers on Slack approve it."""
    return _act("wire", order, amount)


def refund(order: str, amount: int) -> str:
    """One approver on Telegram approves it. Unlike the others, it asks for itself."""
    approval = approve("refund", {"order": order, "amount": amount})
    return _act("refund", **approval.args) if approval else "Rejected."


@wrap_model_call
async def noted(request, handler):
    _note_work()
    return await handler(request)


model = ChatOpenAI(
    model="scripted",
    base_url=os.environ["OPENAI_BASE_URL"],
    use_responses_api=False,
    max_retries=0,
    timeout=5,
)
gate = HumanInTheLoopMiddleware({"pay": True, "reserve": True, "wire": True})
graph = create_agent(model, [pay, reserve, wire, refund], middleware=[gate, noted])
