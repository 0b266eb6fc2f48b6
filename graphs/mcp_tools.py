"""The tools of an MCP server."""

import asyncio
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fastmcp.client.transports import ClientTransport, StdioTransport
from fastmcp.mcp_config import RemoteMCPServer
from langchain_core._api import suppress_langchain_beta_warning
from langchain_core.tools import BaseTool

from ..approvals.errors import SetupError
from .options import McpServer

with suppress_langchain_beta_warning():
    from langchain.mcp import MCPAdapter, as_langchain_tool

LISTING_SECONDS = 60


def list_mcp_tools(name: str, server: McpServer, folder: Path) -> list[BaseTool]:
    async def list_tools() -> list[BaseTool]:
        # This event loop ends with the listing, so the tools get a client that has not yet connected.
        for_listing = MCPAdapter(_transport(server, folder, keep_alive=False)).client
        for_calls = MCPAdapter(_transport(server, folder, keep_alive=True)).client
        async with asyncio.timeout(LISTING_SECONDS), for_listing:
            return [await as_langchain_tool(tool, for_calls) for tool in await for_listing.list_tools()]

    try:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, list_tools()).result()
    except SetupError:
        raise
    except Exception as error:
        # The error's own text can hold the address, and so a secret.
        cause = type(error.__cause__ or error).__name__
        setting = "command" if server.command else "url"
        raise SetupError(f'The MCP server "{name}" did not answer ({cause}). Check its {setting}.') from error


def _transport(server: McpServer, folder: Path, *, keep_alive: bool) -> ClientTransport:
    if server.command:
        env = {name: _expanded(value) for name, value in server.env.items()}
        return StdioTransport(server.command, list(server.args), env, str(folder), keep_alive)
    headers = {name: _expanded(value) for name, value in server.headers.items()}
    return RemoteMCPServer(url=_expanded(server.url or ""), headers=headers).to_transport()


def _expanded(text: str) -> str:
    try:
        return re.sub(r"\$\{(\w+)\}", lambda variable: os.environ[variable[1]], text)
    except KeyError as missing:
        raise SetupError(f"An MCP server's settings use {missing.args[0]}, which is not set.") from None
