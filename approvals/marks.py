"""What a tool's author knows and the bot cannot see. Put these above `@tool`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool


def idempotent[Tool: "BaseTool"](tool: Tool) -> Tool:
    """Running one call twice does no harm, so after a crash it may run again unasked."""
    return _marked(tool, "idempotent")


def pauses[Tool: "BaseTool"](tool: Tool) -> Tool:
    """The tool itself asks for approval, so rules may name it."""
    return _marked(tool, "pauses")


def _marked[Tool: "BaseTool"](tool: Tool, mark: str) -> Tool:
    if not hasattr(tool, "metadata"):
        raise TypeError(f"{mark}() takes a LangChain tool: put @{mark} above @tool")
    tool.metadata = {**(tool.metadata or {}), f"sayso_{mark}": True}
    return tool
