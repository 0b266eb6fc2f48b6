"""Around each tool call: approval where the settings ask for it, and errors that the model may read."""

import logging
from dataclasses import dataclass
from typing import Any, cast

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.messages import ToolMessage
from langchain_core.tools import ToolException
from langgraph.types import Command
from pydantic import BaseModel, ValidationError

from ..approvals import approve, speaker
from ..approvals.question import Json
from .roles import CallTool
from .state import Reply, SpecialistState

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class Gate(AgentMiddleware[SpecialistState, Any, Any]):
    gated: frozenset[str]

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: CallTool
    ) -> ToolMessage | Command[Any]:
        call, tool = request.tool_call, request.tool
        if tool is None or tool.name not in self.gated:
            return await handler(request)
        schema = cast(type[BaseModel] | Json, tool.tool_call_schema)
        if isinstance(schema, type):
            try:
                schema.model_validate(call["args"])
            except ValidationError as error:
                # Nobody should be asked to approve a call that cannot run.
                problems = error.errors(include_url=False, include_input=False, include_context=False)
                return Reply(f"Wrong arguments: {problems}", failed=True).to(call["id"], tool.name)
        approval = approve(
            tool.name,
            call["args"],
            description=tool.description.partition("\n\n")[0],
            schema=schema,
            idempotent=bool((tool.metadata or {}).get("sayso_idempotent")),
        )
        if not approval:
            return rejected(approval.reason).to(call["id"], tool.name)
        result = await handler(request.override(tool_call={**call, "args": approval.args}))
        # A bot tells the model of edits itself.
        if approval.edited and speaker() is None and isinstance(result, ToolMessage):
            notice = f"The approver changed the arguments, and the tool ran with: {approval.args}\n"
            blocks = result.content
            result.content = (
                notice + blocks if isinstance(blocks, str) else [{"type": "text", "text": notice}, *blocks]
            )
        return result


def rejected(reason: str) -> Reply:
    why = f" The reason: {reason}" if reason else ""
    return Reply(
        f"Rejected, so nothing was done. Tell the person, and do not ask again.{why}", {"outcome": "rejected"}
    )


def describe_tool_error(error: Exception, request: ToolCallRequest) -> str:
    """Only a `ToolException` is written for the model. Any other error's text could hold a secret."""
    if isinstance(error, ToolException):
        return f"Error: {error}"
    name = request.tool_call["name"]
    logger.warning("The tool %s failed", name, exc_info=error, extra={"action": "tool_failed"})
    return f"Error: {name} failed with {type(error).__name__}."
