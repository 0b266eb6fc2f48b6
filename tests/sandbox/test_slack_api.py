import asyncio

import aiohttp
import pytest
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from sayso.sandbox import File

QUIET = {"unfurl_links": False, "unfurl_media": False}


@pytest.fixture
def slack(sandbox):
    return sandbox.slack


@pytest.fixture
def client(slack):
    return AsyncWebClient(slack.bot_token, base_url=slack.api_url, retry_handlers=[])


@pytest.fixture
def alice(slack):
    return slack.person("alice")


async def error_of(call):
    with pytest.raises(SlackApiError) as refusal:
        await call
    return refusal.value.response["error"]


def section(text, **more):
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, **more}}


def markdown(text):
    return {"type": "markdown", "text": text}


def buttons(*changes):
    plain = {"type": "button", "text": {"type": "plain_text", "text": "Go"}}
    return {"type": "actions", "elements": [plain | change for change in changes]}


@pytest.mark.parametrize(
    ("fits", "too_much", "error"),
    [
        ([section("x")] * 50, [section("x")] * 51, "invalid_blocks"),
        ([section("x" * 3000)], [section("x" * 3001)], "invalid_blocks"),
        ([section("😀" * 1500)], [section("😀" * 1501)], "invalid_blocks"),
        ([section("x")], [section("")], "invalid_blocks"),
        ([{"type": "divider"}], [{"type": "carousel"}], "invalid_blocks"),
        ([markdown("x" * 6000)] * 2, [markdown("x" * 6001)] * 2, "msg_blocks_too_long"),
        ([section("x" * 3000)] * 4, [section("x" * 3000)] * 5, "msg_blocks_too_long"),
        ([markdown("# a\n" * 49)], [markdown("# a\n" * 50)], "msg_blocks_too_many"),
        ([buttons(*[{}] * 25)], [buttons(*[{}] * 26)], "invalid_blocks"),
        ([buttons({"value": "x" * 2000})], [buttons({"value": "x" * 2001})], "invalid_blocks"),
        ([buttons({"action_id": "a"})], [buttons(*[{"action_id": "a"}] * 2)], "invalid_blocks"),
        ([buttons({"style": "danger"})], [buttons({"style": "success"})], "invalid_blocks"),
    ],
)
async def test_block_limits_hold_at_their_edge(client, alice, fits, too_much, error):
    await client.chat_postMessage(channel=alice.id, text="x", blocks=fits)
    assert await error_of(client.chat_postMessage(channel=alice.id, text="x", blocks=too_much)) == error
    assert len(alice.messages) == 1


async def test_an_update_is_shorter_than_a_post_and_drops_blocks_but_not_metadata(client, alice):
    metadata = {"event_type": "sent", "event_payload": {"key": "k"}}
    sent = await client.chat_postMessage(
        channel=alice.id, text="x" * 5000, blocks=[buttons({})], metadata=metadata
    )
    where = {"channel": sent["channel"], "ts": sent["ts"]}
    card = await alice.sees(button="Go")

    assert await error_of(client.chat_update(**where, text="x" * 4001)) == "msg_too_long"
    await client.chat_update(**where, text="*done* &lt;3")

    assert (card.labels, card.now.labels, card.now.text) == (["Go"], [], "done <3")
    asked = await client.conversations_history(channel=sent["channel"], include_all_metadata=True)
    unasked = await client.conversations_history(channel=sent["channel"])
    assert asked["messages"][0]["metadata"] == metadata
    assert "event_payload" not in unasked["messages"][0]["metadata"]


async def test_replies_come_in_pages_that_start_with_the_root(client, alice):
    root = await alice.say("root")
    for number in range(5):
        await alice.say(str(number), root.thread)
    pages = await client.conversations_replies(channel=alice.dm.chat.id, ts=root.id, limit=3)
    texts = [[message["text"] for message in page["messages"]] async for page in pages]
    assert texts == [["root", "0", "1", "2"], ["root", "3", "4"]]


@pytest.mark.parametrize(
    ("message", "leaks"),
    [
        ({"text": "<!channel>", **QUIET}, ["ping"]),
        ({"text": "&lt;!channel&gt;", **QUIET}, []),
        ({"text": "x", "blocks": [markdown("<@U0BOB>")], **QUIET}, ["ping"]),
        ({"text": "x", "blocks": [section("@here")], **QUIET}, ["ping"]),
        ({"text": "x", "blocks": [section("@here", verbatim=True)], **QUIET}, []),
        ({"text": "https://example.com", "unfurl_links": False}, ["unfurl"]),
        ({"text": "https://example.com", **QUIET}, []),
        (
            {"text": "x", "blocks": [{"type": "image", "image_url": "https://a.b/c", "alt_text": "c"}]},
            ["fetch"],
        ),
    ],
)
async def test_what_a_message_would_set_off_is_recorded(slack, client, alice, message, leaks):
    await client.chat_postMessage(channel=alice.id, **message)
    assert [leak.kind for leak in slack.leaks] == leaks


async def test_tokens_scopes_and_membership_are_checked(slack, client, alice):
    room = slack.room("finance")
    slack.remove_bot(room)
    slack.scopes.remove("users:read")

    assert "users:read" not in (await client.auth_test()).headers["x-oauth-scopes"]
    assert await error_of(client.auth_test(token="xoxb-other")) == "invalid_auth"
    assert await error_of(client.users_info(user=alice.id)) == "missing_scope"
    assert await error_of(client.chat_postMessage(channel=room.chat.id, text="x")) == "not_in_channel"
    assert await error_of(client.chat_postMessage(channel="C0NOWHERE", text="x")) == "channel_not_found"


async def test_a_stream_grows_in_one_mode_and_closes_after_five_minutes(sandbox, client, alice):
    root = await alice.say("hi")
    started = await client.chat_startStream(channel=alice.id, thread_ts=root.id, markdown_text="one ")
    stream = {"channel": started["channel"], "ts": started["ts"]}
    await client.chat_appendStream(**stream, markdown_text="two")

    chunks = [{"type": "markdown_text", "text": "x"}]
    assert await error_of(client.chat_appendStream(**stream, chunks=chunks)) == "streaming_mode_mismatch"
    assert await error_of(client.chat_update(**stream, text="x")) == "streaming_state_conflict"
    sandbox.clock.advance(300)
    await alice.sees("one two")
    assert await error_of(client.chat_stopStream(**stream)) == "message_not_in_streaming_state"


async def test_stop_ends_a_stream(client, alice):
    root = await alice.say("hi")
    assert not alice.can_stop()
    started = await client.chat_startStream(channel=alice.id, thread_ts=root.id, markdown_text="one")

    delivery = await alice.stop()

    assert delivery.payload["event"]["streaming_message_ts"] == [started["ts"]]
    more = client.chat_appendStream(channel=started["channel"], ts=started["ts"], markdown_text="two")
    assert await error_of(more) == "stopped_by_user"


async def test_files_go_both_ways_and_a_missing_token_gets_a_login_page(slack, client, alice):
    await client.files_upload_v2(channel=alice.dm.chat.id, filename="a.txt", content=b"up")
    assert alice.messages[0].files == (File("a.txt", b"up"),)

    url = (await alice.say("", files=[File("b.txt", b"down")])).raw["files"][0]["url_private"]
    async with aiohttp.ClientSession() as http:
        assert (
            await (await http.get(url, headers={"Authorization": f"Bearer {slack.bot_token}"})).read()
            == b"down"
        )
        anonymous = await http.get(url)
        assert (anonymous.status, anonymous.content_type) == (200, "text/html")


async def test_a_burst_in_one_channel_is_limited_until_the_wait_is_over(sandbox, slack, client, alice):
    slack.rate_limits = True
    posts = (client.chat_postMessage(channel=alice.id, text="x") for _ in range(20))
    refusals = [
        each.response
        for each in await asyncio.gather(*posts, return_exceptions=True)
        if isinstance(each, Exception)
    ]

    assert {refusal.status_code for refusal in refusals} == {429}
    await client.chat_postMessage(channel=slack.person("bob").id, text="another channel")
    sandbox.clock.advance(max(int(refusal.headers["Retry-After"]) for refusal in refusals))
    await client.chat_postMessage(channel=alice.id, text="again")
    assert len(alice.messages) == 21 - len(refusals)


async def test_a_lost_answer_has_had_its_effect_and_a_hang_has_not(slack, client, alice):
    slack.hang_seconds = 0
    for fault in ("lost", "hang"):
        slack.fail("chat.postMessage", fault)
        with pytest.raises(aiohttp.ClientError):
            await client.chat_postMessage(channel=alice.id, text=fault)
    assert [message.text for message in alice.messages] == ["lost"]


async def test_random_faults_repeat_with_their_seed(slack, client):
    for _ in range(2):
        slack.fail_randomly(0.5, ["429", "500"], seed=7)
        await asyncio.gather(*(client.auth_test() for _ in range(12)), return_exceptions=True)
    faults = [call.fault for call in slack.calls]
    assert faults[:12] == faults[12:]
    assert set(faults) == {"", "429", "500"}
