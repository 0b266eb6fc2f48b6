"""A real MCP server. Run as a script, it speaks over stdio."""

import os

from mcp.server.mcpserver import MCPServer

server = MCPServer("ops")
restarted = []


@server.tool()
def get_status() -> str:
    """Tell what has been restarted."""
    return f"{os.environ.get('REGION')}: {restarted}"


@server.tool()
def restart(service: str) -> str:
    """Restart a service."""
    restarted.append(service)
    return f"{service} is up"


if __name__ == "__main__":
    server.run()
