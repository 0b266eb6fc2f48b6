"""The adapter against a Slack emulator that somebody else wrote. It cannot press buttons."""

import asyncio
import json
from contextlib import AsyncExitStack
from pathlib import Path

import httpx
import pytest
from starlette.responses import Response
from starlette.routing import Route

from sayso.adapters import events
from sayso.adapters.content import Button, Card, File
from sayso.adapters.slack import SlackAdapter
from sayso.adapters.slack.manifest import BASE_SCOPES
from tests.adapters.rig import loopback, serving

HERE = Path(__file__).parent
SCOPES = [*BASE_SCOPES, "channels:read"]
BOT = {"app_id": "A1", "bot_id": "B1", "bot_user_id": "UBOT", "scopes": SCOPES}
WORKSPACE = {
    "signing_secret": "secret",
    "strict_scopes": True,
    "users": [{"name": "dana"}],
    "channels": [{"name": "finance"}],
    "oauth_apps": [
        {
            **BOT,
            "name": "Sayso",
            "bot_name": "sayso",
            "client_id": "1",
            "client_secret": "2",
            "redirect_uris": [],
        }
    ],
    "tokens": [
        {**BOT, "token": "xoxb-sayso", "type": "bot", "user_id": "UBOT"},
        {"token": "xoxp-dana", "type": "user", "user": "dana", "scopes": SCOPES},
    ],
}

pytestmark = pytest.mark.skipif(
    not (HERE / "node_modules/emulate").exists(), reason="emulate is not installed; `make test` installs it"
)


def gateway(emulator):
    """Slack takes arguments in the query string too. The emulator reads only the body."""

    async def forward(request):
        headers = {
            name: request.headers[name]
            for name in ("authorization", "content-type")
            if name in request.headers
        }
        body = await request.body() or request.url.query
        answer = await emulator.request(request.method, request.url.path, content=body, headers=headers)
        return Response(answer.content, answer.status_code, media_type=answer.headers.get("content-type"))

    return Route("/{path:path}", forward, methods=["GET", "POST"])


@pytest.fixture
async def workspace():
    (listener, origin), (reserved, emulator_url) = loopback(), loopback()
    with reserved:
        port = reserved.getsockname()[1]
    settings = {
        "port": port,
        "baseUrl": origin,
        "eventsUrl": f"{origin}/slack/events",
        "seed": {"slack": WORKSPACE},
    }
    node = await asyncio.create_subprocess_exec(
        "node",
        HERE / "slack_server.mjs",
        json.dumps(settings),
        stdout=asyncio.subprocess.PIPE,
    )
    async with AsyncExitStack() as exits:
        exits.push_async_callback(node.wait)
        exits.callback(node.terminate)
        assert await node.stdout.readline() == b"listening\n"
        emulator = await exits.enter_async_context(httpx.AsyncClient(base_url=emulator_url, trust_env=False))
        adapter = SlackAdapter("xoxb-sayso", signing_secret="secret", api_url=f"{origin}/api/", pace=False)
        await exits.enter_async_context(serving([*adapter.routes(), gateway(emulator)], listener))
        exits.push_async_callback(adapter.close)

        async def as_dana(method, **arguments):
            headers = {"Authorization": "Bearer xoxp-dana"}
            return (await emulator.post(f"/api/{method}", json=arguments, headers=headers)).json()

        yield adapter, as_dana


async def test_a_signed_mention_leads_to_a_card_that_is_found_and_edited_and_to_a_file(workspace):
    adapter, as_dana = workspace
    inbox = asyncio.Queue()

    async def receive(event):
        inbox.put_nowait(event)
        return events.Response()

    await adapter.connect(receive, [])
    (channel,) = [
        each["id"] for each in (await as_dana("conversations.list"))["channels"] if each["name"] == "finance"
    ]
    root = (await as_dana("chat.postMessage", channel=channel, text="<@UBOT> refund me"))["ts"]
    message = await inbox.get()
    assert (message.text, message.reach, str(message.address)) == (
        "refund me",
        "direct",
        f"slack:{channel}:{root}",
    )
    assert (await adapter.profile(message.sender)).member

    card = Card("Refund", facts=(("amount", "900"),), buttons=(Button("Approve", "approve:1"),))
    card_id = await adapter.send(message.address, *adapter.render(card), "card")
    assert await adapter.find(message.address, "card") == card_id
    (decided,) = adapter.render(Card("Approved"))
    await adapter.edit(message.address, card_id, decided)
    _, shown = (await as_dana("conversations.replies", channel=channel, ts=root))["messages"]
    assert (shown["ts"], shown["blocks"]) == (card_id, decided["blocks"])

    file_id = await adapter.send(
        message.address, *adapter.render(File("a.txt", "text/plain", "YWJj")), "file"
    )
    assert await adapter.download(events.Attachment(file_id, "a.txt", "text/plain"), 3) == b"abc"
    assert inbox.empty()
