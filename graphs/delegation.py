"""The two ways to delegate: consult a specialist for a result, or give them the conversation."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.runtime import Runtime

from ..approvals import idempotent, progress
from ..approvals.language import _
from .roles import CONSULTS, TRANSFERS_TO, Role
from .state import Note, Reply, SpecialistState
from .summary import Summarizer
from .team import EFFECT_FREE, Graph, Middleware, Team, Worker


def consult_tool(name: str, description: str, worker: Worker[Any]) -> BaseTool:
    @tool(f"ask_{name}", description=f"Give {name} a task and get the result back. {description}")
    async def consult(task: str, runtime: ToolRuntime) -> ToolMessage:
        progress(_("Asking {specialist}…").format(specialist=name))
        report = await worker.run(runtime.state, task)
        note: Note = {"tokens": report.tokens}
        if report.stop and report.stop["kind"] == "halted":
            note["stop"] = report.stop
        if report.rejected:
            note["outcome"] = "rejected"
        return Reply(report.text, note, failed=bool(report.stop)).to(runtime.tool_call_id, f"ask_{name}")

    consult.metadata = {CONSULTS: name}
    # After a crash the specialist goes on from its own checkpoint, where each of its tools is judged alone.
    return idempotent(consult)


def transfer_tool(name: str, description: str, *, called: str = "") -> BaseTool:
    @tool(
        called or f"transfer_to_{name}",
        description=f"Let {name} answer the person from here on. {description} "
        "In the note, say what is done already, if anything.",
    )
    async def transfer(note: str = "") -> str:
        return f"{name} has the conversation."

    transfer.metadata = {TRANSFERS_TO: name}
    return idempotent(transfer)


def transfer_tools(team: Team) -> dict[str, BaseTool]:
    return {name: transfer_tool(name, each.description) for name, each in team.specialists.items()}


def peers(team: Team, transfers: Mapping[str, BaseTool], *, tools: Sequence[BaseTool] = ()) -> list[Role]:
    """The team's specialists, each with `tools` and able to give the conversation to any other."""
    return [
        team.role(
            name, tools=[*(transfers[other] for other in transfers if other != name), *tools], answers=True
        )
        for name in team.specialists
    ]


def conversation_among(team: Team, roles: Sequence[Role], *, outer: Sequence[Middleware] = ()) -> Graph:
    """A whole graph in which one role at a time talks to the person, beginning with the first."""
    graph = team.agent(roles, answers=True, is_root=True, outer=[Begin(team.summarizer), *outer])
    graph.nodes["Begin.before_agent"].metadata = EFFECT_FREE
    return team.with_tools_listed(graph)


class Begin(AgentMiddleware[SpecialistState, Any, Any]):
    state_schema = SpecialistState

    def __init__(self, summarizer: Summarizer) -> None:
        self._summarizer = summarizer

    async def abefore_agent(self, state: SpecialistState, runtime: Runtime[Any]) -> dict[str, Any]:
        return await self._summarizer.begin_turn(state, runtime.store)
