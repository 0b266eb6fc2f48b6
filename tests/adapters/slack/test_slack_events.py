import asyncio
import json
import time

import aiohttp
import pytest
from slack_bolt.adapter.starlette.async_handler import AsyncSlackRequestHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.signature import SignatureVerifier
from slack_sdk.web.async_client import AsyncWebClient
from starlette.routing import Route

from sayso.adapters.content import Button, Card, Markdown
from sayso.adapters.events import Message, Press, Response, Stop
from sayso.adapters.slack import SlackAdapter
from sayso.adapters.slack.events import as_typed
from sayso.sandbox import File, Sandbox
from tests.adapters.rig import Rig, address_of, build_adapter, connected, loopback, serving


async def test_both_events_of_a_mention_are_the_same_message(rig):
    (root,) = await rig.send(Markdown("hello"), rig.room)
    await rig.alice.say("see this", reply_to=root, files=[File("a.txt", b"a")])
    first, second = await rig.next(), await rig.next()
    assert first == second
    assert (first.address, first.reply_to, first.joins_thread) == (address_of(root.thread), root.id, True)


async def test_a_reply_in_a_thread_without_a_mention_is_a_follow_up(rig):
    root = await rig.alice.say("lunch?", rig.room, mention=False)
    await rig.next()
    await rig.alice.say("!stop", reply_to=root, mention=False)
    message = await rig.next()
    assert (message.reach, message.address, message.text) == ("follow_up", address_of(root.thread), "!stop")


async def test_a_thread_in_a_dm_is_its_own_conversation_except_under_the_bot(rig):
    mine = await rig.alice.say("topic")
    await rig.next()
    await rig.alice.say("more", reply_to=mine)
    own = await rig.next()
    assert (own.address, own.answer_in) == (address_of(mine.thread), None)
    (answer,) = await rig.send(Markdown("answer"))
    await rig.alice.say("more", reply_to=answer)
    continued = await rig.next()
    assert (continued.address, continued.answer_in) == (rig.dm, address_of(answer.thread))


async def test_stop_names_the_conversation(rig):
    (answer,) = await rig.send(Markdown("answer"))
    mine, mention = await rig.alice.say("topic"), await rig.alice.say("hi", rig.room)
    for place, conversation in [(answer.thread, rig.alice.dm), (mine.thread,) * 2, (mention.thread,) * 2]:
        await rig.adapter.set_status(address_of(place), "working")
        await rig.alice.stop(place)
        stop = await rig.next(Stop)
        assert (stop.address, stop.sender.account) == (address_of(conversation), rig.alice.account)


async def test_edited_mentions_other_bots_and_system_messages_are_acknowledged_and_ignored(rig):
    said = {"type": "message", "channel": "C1", "ts": "1.1", "user": "U1", "text": "hi"}
    changes = [
        {"type": "app_mention", "edited": {"ts": "1.2"}},
        {"bot_id": "B2"},
        {"subtype": "channel_join"},
        {"user": "USLACKBOT"},
        {"type": "app_home_opened", "tab": "messages"},
        {"type": "reaction_added"},
    ]
    deliveries = [rig.platform.emit(said | change) for change in changes]
    await rig.platform.delivered()
    assert (rig.events, {delivery.acked for delivery in deliveries}) == ([], {True})


@pytest.mark.parametrize(
    ("sent", "typed"),
    [
        ("<https://a.com/?x=1&amp;y=2>", "https://a.com/?x=1&y=2"),
        ("<http://a.com|a.com>", "a.com"),
        ("<mailto:a@b.co|a@b.co>", "a@b.co"),
        ("<https://a.com|the docs>", "the docs (https://a.com)"),
        ("<@U2> in <#C1|ops> <!here> <!subteam^S1|@fin>", "@U2 in #ops @here @fin"),
        ("&amp;lt; &lt;@U2&gt;", "&lt; <@U2>"),
    ],
)
def test_slacks_markup_is_undone(sent, typed):
    assert as_typed(sent) == typed


async def test_a_shared_message_is_quoted(rig):
    shared = [{"is_share": True, "text": "a &amp; b"}, {"text": "a link's preview"}]
    event = {"type": "message", "channel": "D1", "ts": "1.1", "user": "U1", "text": "?"}
    rig.platform.emit({**event, "attachments": shared})
    assert (await rig.next()).quoted == "a & b"


async def test_an_outsiders_file_is_looked_up(rig):
    await rig.platform.person("eve", outsider=True).say("", rig.room, files=[File("a.png", b"png")])
    (attachment,) = (await rig.next()).attachments
    assert (attachment.name, attachment.media_type, attachment.size) == ("a.png", "image/png", 3)


@pytest.mark.parametrize("rig", ["slack-socket", "slack-http"], indirect=True)
async def test_a_bare_slash_command_asks_for_help_and_is_answered_where_the_bot_is_not(rig):
    rig.platform.remove_bot(rig.room)
    rig.respond = lambda event: Response(text="<!channel> no")
    await rig.alice.command("", rig.room)
    message = await rig.next()
    assert (message.text, message.address) == ("!help", address_of(rig.room))
    assert [notice.text for notice in rig.alice.notices] == ["<!channel> no"]


async def test_a_response_to_a_top_level_mention_is_not_hidden_in_an_empty_thread(rig):
    rig.respond = lambda event: Response(text="Guests may not.")
    await rig.alice.say("hi", rig.room)
    assert (await rig.alice.sees("Guests may not.")).place == rig.room


@pytest.mark.parametrize("how", ["drop_sockets", "refresh_sockets"])
async def test_socket_mode_reconnects(rig, how):
    rig.platform.retry_delays = (0, 0, 0)
    await getattr(rig.platform, how)()
    await rig.alice.say("still there?")
    assert (await rig.next()).text == "still there?"


@pytest.mark.parametrize("transport", ["slack-socket", "slack-http"])
async def test_oauth_and_proxy_variables_change_nothing(monkeypatch, transport):
    closed, proxy = loopback()
    closed.close()
    for name, value in {"SLACK_CLIENT_ID": "1.1", "SLACK_CLIENT_SECRET": "s", "HTTPS_PROXY": proxy}.items():
        monkeypatch.setenv(name, value)
    async with connected(transport) as rig:
        await rig.alice.say("hi", files=[File("a.txt", b"abc")])
        assert await rig.adapter.download((await rig.next()).attachments[0], 9) == b"abc"


async def test_http_needs_a_fresh_signature_and_a_connected_adapter():
    listener, origin = loopback()
    async with Sandbox() as sandbox, aiohttp.ClientSession() as http:
        adapter, rig = build_adapter(sandbox, "slack-http"), Rig(sandbox, "slack")

        async def post(body, secret=sandbox.slack.signing_secret, age=0):
            at = str(int(time.time()) - age)
            signature = SignatureVerifier(secret).generate_signature(timestamp=at, body=body)
            headers = {"X-Slack-Request-Timestamp": at, "X-Slack-Signature": signature}
            async with http.post(f"{origin}/slack/events", data=body, headers=headers) as response:
                return response.status, await response.text()

        event = {"type": "message", "channel": "D1", "ts": "1.1", "user": "U1", "text": "hi"}
        body = json.dumps({"type": "event_callback", "event": event})
        async with serving(adapter.routes(), listener):
            assert await post(body) == (503, "")
            await adapter.connect(rig.receive, [])
            assert await post(body, secret="wrong") == await post(body, age=600) == (401, "")
            assert await post("ssl_check=1&command=/sayso", secret="wrong") == (401, "")
            assert await post("{broken") == (400, "")
            assert rig.events == []
            assert await post('{"type": "url_verification", "challenge": "c"}') == (200, '{"challenge": "c"}')
            assert (await post(body), len(rig.events)) == ((200, ""), 1)
        await adapter.close()


@pytest.fixture
async def hosted():
    """An app with listeners of its own, some added after the adapter, which its owner serves."""
    listener, origin = loopback()
    async with Sandbox() as sandbox:
        slack, rig = sandbox.slack, Rig(sandbox, "slack")
        client = AsyncWebClient(slack.bot_token, slack.api_url)
        client.proxy = None
        app = AsyncApp(name="host", client=client, signing_secret=slack.signing_secret)
        rig.adapter, rig.heard = SlackAdapter(None, bolt_app=app, pace=False), asyncio.Queue()

        @app.event("app_mention")
        async def mention(event):
            rig.heard.put_nowait(event["type"])

        @app.action("theirs")
        @app.command("/theirs")
        async def interaction(ack, body):
            await ack()
            rig.heard.put_nowait(body.get("command") or "press")

        slack.request_urls, slack.retry_delays = [f"{origin}/events"], ()
        route = Route("/events", AsyncSlackRequestHandler(app).handle, methods=["POST"])
        async with serving([route], listener):
            yield rig
        await rig.adapter.close()


async def test_a_hosts_listeners_go_on_working(hosted):
    await hosted.adapter.connect(hosted.receive, [])
    assert hosted.adapter.routes() == []
    said = await hosted.alice.say("hi", hosted.room)
    await hosted.platform.delivered()
    assert [delivery.acked for delivery in said.deliveries] == [True, True]
    assert await hosted.heard.get() == "app_mention"

    (card,) = await hosted.send(Card("Refund", buttons=(Button("Approve", "yes"),)))
    await hosted.alice.press("Approve", card)
    await hosted.alice.command("status")
    button = card.button("Approve")
    await hosted.alice.press(type(button)("Theirs", "x", raw={**button.raw, "action_id": "theirs"}), card)
    hosted.platform.slash_command = "/theirs"
    await hosted.alice.command("status")
    assert [await hosted.heard.get(), await hosted.heard.get()] == ["press", "/theirs"]
    assert [type(event) for event in hosted.events] == [Message, Message, Press, Message]


async def test_a_host_acknowledges_nothing_that_is_not_stored(hosted):
    early = await hosted.alice.say("before connect", hosted.room)
    await hosted.platform.delivered()
    await hosted.adapter.connect(hosted.receive, [])
    hosted.respond = lambda event: 1 / 0
    failed = await hosted.alice.say("database away", hosted.room)
    await hosted.platform.delivered()
    assert (early.acked, failed.acked, hosted.heard.empty()) == (False, False, True)
