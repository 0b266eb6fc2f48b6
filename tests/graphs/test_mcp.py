import asyncio
import socket
import sys
from pathlib import Path

import pytest
import uvicorn

from sayso.approvals.errors import SetupError
from sayso.graphs import create_assistant, create_supervisor
from sayso.sandbox import call
from tests.graphs import mcp_server
from tests.graphs.chat import Chat, tool_results


@pytest.fixture
async def url(model):
    config = uvicorn.Config(
        mcp_server.server.streamable_http_app(), log_config=None, timeout_graceful_shutdown=1
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(config)
        serving = asyncio.create_task(server.serve([listener]))
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        server.should_exit = True
        await serving


async def test_an_mcp_tool_needs_approval_unless_it_is_exempt(model, monkeypatch):
    monkeypatch.setenv("HOME_REGION", "north")
    server = {"command": sys.executable, "args": ["mcp_server.py"], "env": {"REGION": "${HOME_REGION}"}}
    chat = Chat(create_assistant(folder=Path(__file__).parent, mcp={"ops": server | {"exempt": ["get_*"]}}))
    model.script(call("get_status"), call("restart", service="db"), call("get_status"), "Done.")
    await chat.say("restart the database")
    assert (chat.question["action"], tool_results(chat)) == ("restart", ["north: []"])
    await chat.decide("approve", service="cache")
    assert tool_results(chat)[-1] == "north: ['cache']"


async def test_a_server_over_http_serves_only_the_specialist_that_lists_it(model, url):
    specialists = {"ops": {"tools": ["mcp:infra"]}, "writer": {}}
    chat = Chat(
        await asyncio.to_thread(create_supervisor, specialists=specialists, mcp={"infra": {"url": url}})
    )
    model.script(call("transfer_to_writer"), call("transfer_to_ops"), call("restart", service="db"), "Done.")
    await chat.say("restart")
    assert ["restart" in request.tools for request in model.requests] == [False, False, True]
    await chat.decide("approve")
    assert tool_results(chat)[-1] == "db is up"


async def test_an_exemption_that_names_no_tool_stops_start_up(url):
    with pytest.raises(SetupError, match=r'"status" in mcp\.ops\.exempt names no tool.*get_status, restart'):
        await asyncio.to_thread(create_assistant, mcp={"ops": {"url": url, "exempt": ["status"]}})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"mcp": {"ops": {"command": sys.executable, "args": ["-c", "pass"]}}}, '"ops" did not answer'),
        (
            {"mcp": {"ops": {"command": sys.executable, "env": {"A": "${NOT_SET}"}}}},
            "NOT_SET, which is not set",
        ),
        ({"tools": ["mcp:ops"]}, "names no MCP server"),
    ],
)
def test_a_server_that_cannot_be_used_is_named(model, options, cause):
    with pytest.raises(SetupError, match=cause):
        create_assistant(**options)
