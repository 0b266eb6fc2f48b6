"""Who has the conversation, and so which prompt, model, tools and history a model call gets."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AnyMessage, SystemMessage, ToolCall, ToolMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.types import Command

from .guards import CallModel
from .history import ASK_FOR_HUMAN, keeping_calls, rounds, this_turn
from .memory import MEMORY_TOOLS, facts_namespace, recall, time_briefing
from .state import Reply, SpecialistState, note_of, noted
from .toolbox import by_name

CallTool = Callable[[ToolCallRequest], Awaitable[ToolMessage | Command[Any]]]
Briefing = Callable[[], Awaitable[str]]

TRANSFERS_TO = "sayso_transfers_to"
"""In the metadata of a tool that gives the conversation to another role."""
CONSULTS = "sayso_consults"
"""In the metadata of a tool whose result is a specialist's finished work, which every role may read."""


@dataclass(frozen=True)
class Role:
    name: str
    prompt: str
    model: BaseChatModel
    tools: tuple[BaseTool, ...]


class Roles(AgentMiddleware[SpecialistState, Any, Any]):
    """The first role begins. The messages tell who has the conversation, so `undo` rewinds that too."""

    state_schema = SpecialistState

    def __init__(self, roles: Sequence[Role], *, remembers: bool, briefing: Briefing | None = None) -> None:
        self._roles = {role.name: role for role in roles}
        self._memory_tools = MEMORY_TOOLS if remembers else ()
        self._briefing = briefing
        self.all_tools = by_name([*(each for role in roles for each in role.tools), *self._memory_tools])
        # Building a definition costs more than the rest of a model call, so it is done once.
        self._definitions = {name: convert_to_openai_tool(each) for name, each in self.all_tools.items()}
        marks = {name: each.metadata or {} for name, each in self.all_tools.items()}
        self._targets = {name: mark[TRANSFERS_TO] for name, mark in marks.items() if TRANSFERS_TO in mark}
        self._shared = {ASK_FOR_HUMAN, *(name for name, mark in marks.items() if CONSULTS in mark)}

    async def awrap_model_call(self, request: ModelRequest[Any], handler: CallModel) -> ModelResponse[Any]:
        messages = request.messages
        role = self._holder(messages)
        tools = self._offered(role, messages)
        prompt = [f'You are "{role.name}".\n{role.prompt}']
        if self._memory_tools and (store := request.runtime.store) and (namespace := facts_namespace()):
            tools += [each.name for each in self._memory_tools]
            if facts := await recall(store, namespace):
                prompt.append(
                    "What you remember about this person:" + "".join(f"\n- {fact}" for fact in facts)
                )
        if summary := cast(SpecialistState, request.state).get("summary"):
            prompt.append(f"The conversation so far, in summary:\n{summary}")
        if self._briefing:
            prompt.append(await self._briefing())
        notes = (call["args"].get("note") for call in self._transfers(messages))
        prompt += [f"A colleague's note on passing the conversation: {note}" for note in notes if note]
        prompt.append(time_briefing())

        def is_visible(message: AIMessage, call: ToolCall) -> bool:
            is_own = note_of(message).get("author", role.name) == role.name
            return call["name"] in self._shared or (is_own and call["name"] not in self._targets)

        response = await handler(
            request.override(
                model=role.model,
                system_message=SystemMessage("\n\n".join(filter(None, prompt))),
                tools=[self._definitions[name] for name in tools],
                messages=list(keeping_calls(messages, is_visible)),
            )
        )
        reply = cast(AIMessage, response.result[-1])
        reply.response_metadata |= noted({**note_of(reply), "author": role.name})
        return response

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: CallTool
    ) -> ToolMessage | Command[Any]:
        """All roles share one tool node, so a model could otherwise call a colleague's tool."""
        call, messages = request.tool_call, request.state["messages"]
        offered = self._offered(self._holder(messages), messages)
        if call["name"] in [*offered, *(each.name for each in self._memory_tools)]:
            return await handler(request)
        if call["name"] == ASK_FOR_HUMAN and request.tool:
            return await handler(request)
        problem = f"You have no tool {call['name']}. Yours are: {', '.join(offered) or 'none'}."
        return Reply(problem, failed=True).to(call["id"], call["name"])

    def _holder(self, messages: Sequence[AnyMessage]) -> Role:
        for message in reversed(messages):
            if (
                isinstance(message, ToolMessage)
                and message.status == "success"
                and message.name in self._targets
            ):
                return self._roles[self._targets[message.name]]
            if isinstance(message, AIMessage) and (
                role := self._roles.get(note_of(message).get("author", ""))
            ):
                return role
        return next(iter(self._roles.values()))

    def _offered(self, role: Role, messages: Sequence[AnyMessage]) -> list[str]:
        # Each role is given the conversation once a turn, so two can never pass it back and forth.
        used = {call["name"] for call in self._transfers(messages)}
        return [each.name for each in role.tools if each.name not in used]

    def _transfers(self, messages: Sequence[AnyMessage]) -> list[ToolCall]:
        made = (pair for each in rounds(this_turn(messages)) for pair in each)
        return [call for call, result in made if call["name"] in self._targets and result.status == "success"]
