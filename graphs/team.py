"""A team: specialists with their models, tools and guards. Every built-in graph is made from one."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    ModelFallbackMiddleware,
    ModelRetryMiddleware,
    ToolErrorMiddleware,
)
from langchain.tools import ToolRuntime
from langchain_core.messages import AnyMessage, HumanMessage, ToolMessage
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.graph.state import CompiledStateGraph
from pydantic import BaseModel

from .budget import Budget, branch_off
from .gate import Gate, describe_tool_error
from .guards import Guards
from .history import dialogue, rounds, this_turn
from .models import Models
from .options import Options, Specialist
from .roles import Briefing, Role, Roles
from .state import Reply, Stop, note_of
from .stops import ask_for_human
from .summary import Summarizer
from .toolbox import by_name, load_toolbox

Graph = CompiledStateGraph[Any, Any, Any, Any]
Middleware = AgentMiddleware[Any, Any, Any]

EFFECT_FREE = {"sayso_effect_free": True}
"""The metadata of a node that is safe to run again, so the bot need not save state around it."""


@dataclass(frozen=True)
class Report[Result: BaseModel]:
    """A specialist's finished work, without the scratch work."""

    text: str
    result: Result | None
    """Set if it ended by calling the worker's `result` tool. Models also answer in plain text instead."""
    tokens: int
    stop: Stop | None
    """Set if a guard ended the work. `text` then says why."""
    tool_failed: bool
    """Its last use of tools ended in an error, whatever its text claims."""
    rejected: bool
    """One of its tool calls was rejected."""

    @property
    def update(self) -> dict[str, Any]:
        """For the state: charges the turn's budget, and ends the turn if a guard stopped the work."""
        return {"tokens": self.tokens} | ({"stop": self.stop} if self.stop else {})

    @property
    def update_if_halted(self) -> dict[str, Any]:
        """Like `update`, for a graph that has its own way to go on after a specialist fails."""
        return self.update if self.stop and self.stop["kind"] == "halted" else {"tokens": self.tokens}


@dataclass(frozen=True)
class Worker[Result: BaseModel]:
    """One specialist, to be run inside a node or a tool. It is checkpointed, and can pause."""

    agent: Graph
    result: type[Result] | None
    may_have_company: bool
    """Other workers may run at the same time."""

    async def run(
        self, state: Mapping[str, Any], task: str = "", *, sees: Sequence[AnyMessage] | None = None
    ) -> Report[Result]:
        """Work on the task, or on the person's last message. `sees` replaces the conversation so far."""
        spent = state.get("tokens", 0)
        given = dialogue(state["messages"]) if sees is None else sees
        shares = self.may_have_company and "tokens" in state
        final = await self.agent.ainvoke(
            {
                "messages": [*given, HumanMessage(task)] if task else list(given),
                "summary": state.get("summary", "") if sees is None else "",
                "tokens": spent,
                **({"branch": branch_off(spent, state.get("branch"))} if shares else {}),
            }
        )
        last, work = final["messages"][-1], rounds(this_turn(final["messages"]))
        note, branch = note_of(last), final.get("branch")
        return Report(
            text=last.text,
            result=self.result.model_validate(note["result"]) if self.result and "result" in note else None,
            tokens=final["tokens"] - (branch["began"] + branch["beside"] if branch else spent),
            stop=note.get("stop"),
            tool_failed=any(result.status == "error" for each in work[-1:] for _call, result in each),
            rejected=any(
                note_of(result).get("outcome") == "rejected" for each in work for _call, result in each
            ),
        )


class Team:
    def __init__(
        self,
        options: Options,
        specialists: Mapping[str, Specialist],
        *,
        own_tools: Mapping[str, Sequence[BaseTool]] = {},
        briefing: Briefing | None = None,
    ) -> None:
        """`own_tools` come with the graph, so no setting replaces them or gates them a second time.
        `briefing` supplies a paragraph for the system prompt of whoever answers the person."""
        self.options = options
        self.specialists = specialists
        self._tools: list[BaseTool] = []
        self._models = Models(options)
        self._budget = Budget(options)
        self.summarizer = Summarizer(options, self._models.get(options.cheap_model), self._budget)
        self._toolbox = load_toolbox(options, specialists)
        self._own_tools = own_tools
        self._briefing = briefing

    def role(
        self,
        name: str,
        specialist: Specialist | None = None,
        *,
        tools: Sequence[BaseTool] = (),
        answers: bool,
    ) -> Role:
        """A member by name, or a `specialist` who is none and so has only the `tools` given here."""
        held = () if specialist else (*self._own_tools.get(name, ()), *self._toolbox.held_by[name])
        specialist = specialist or self.specialists[name]
        prompt = "\n\n".join(filter(None, [specialist.prompt or specialist.description, self.options.prompt]))
        return Role(name, prompt, self._models.get(specialist.model, answers=answers), (*held, *tools))

    def worker[Result: BaseModel](
        self,
        name: str,
        specialist: Specialist | None = None,
        *,
        tools: Sequence[BaseTool] = (),
        result: type[Result] | None = None,
        answers: bool = False,
    ) -> Worker[Result]:
        """`result` becomes a tool, named after the class, that ends the work with a validated value.

        A worker that `answers` writes for the person: its text is streamed, and it has their memory.
        """
        role = self.role(
            name, specialist, tools=[*tools, *([_result_tool(result)] if result else [])], answers=answers
        )
        return Worker(self.agent([role], answers=answers), result, may_have_company=not answers)

    def agent(
        self, roles: Sequence[Role], *, answers: bool, is_root: bool = False, outer: Sequence[Middleware] = ()
    ) -> Graph:
        options = self.options
        casting = Roles(
            roles, remembers=answers and options.memory, briefing=self._briefing if answers else None
        )
        cheap = self._models.get(options.cheap_model, answers=answers)
        fallback = self._models.get(options.fallback_model, answers=answers)
        has_fallback = any(model is not fallback for model in [cheap, *(role.model for role in roles)])
        tools = list(by_name([*casting.all_tools.values(), *([ask_for_human] if is_root else [])]).values())
        self._tools += tools
        return create_agent(
            roles[0].model,
            tools,
            middleware=[
                *outer,
                casting,
                Guards(options, self._budget, cheap, may_ask_for_human=is_root),
                *([ModelFallbackMiddleware(fallback)] if has_fallback else []),
                ModelRetryMiddleware(
                    max_retries=options.model_retries, initial_delay=0.5, on_failure="error"
                ),
                Gate(self._toolbox.gated),
                ToolErrorMiddleware(describe_tool_error),
            ],
        )

    def with_tools_listed(self, graph: Graph) -> Graph:
        """The bot checks its rules against this list, in which each tool that pauses is marked."""
        vars(graph)["sayso_tools"] = tuple(self._tools)
        return graph


def _result_tool(result: type[BaseModel]) -> BaseTool:
    name = re.sub(r"(?<!^)(?=[A-Z])", "_", result.__name__).lower()

    async def hand_in(runtime: ToolRuntime, **fields: Any) -> ToolMessage:
        value = result.model_validate(fields).model_dump(mode="json")
        return Reply("Received.", {"closing": "", "result": value}).to(runtime.tool_call_id, name)

    return StructuredTool(
        name=name, description=result.__doc__ or name, args_schema=result, coroutine=hand_in
    )
