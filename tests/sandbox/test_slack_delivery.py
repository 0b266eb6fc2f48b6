import asyncio

import pytest
from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient


def plain(text):
    return {"type": "plain_text", "text": text}


CARD = [{"type": "actions", "elements": [{"type": "button", "action_id": "edit", "text": plain("Edit")}]}]
AMOUNT = {"type": "plain_text_input", "action_id": "value", "initial_value": "900"}
FORM = {
    "type": "modal",
    "callback_id": "form",
    "title": plain("Edit"),
    "submit": plain("Save"),
    "blocks": [{"type": "input", "block_id": "amount", "label": plain("Amount"), "element": AMOUNT}],
}


@pytest.fixture(params=["socket", "http"])
async def app(request, sandbox, endpoint):
    slack = sandbox.slack
    slack.echoes, slack.ack_seconds = False, 30
    client = AsyncWebClient(slack.bot_token, base_url=slack.api_url)
    app = AsyncApp(client=client, signing_secret=slack.signing_secret, process_before_response=True)
    if request.param == "http":

        async def handle(request):
            return await to_aiohttp_response(await app.async_dispatch(await to_bolt_request(request)))

        slack.request_urls.append(await endpoint(handle))
        yield app
    else:
        handler = AsyncSocketModeHandler(app, slack.app_token)
        await handler.connect_async()
        yield app
        await handler.close_async()


async def test_a_mention_gives_both_events(sandbox, app):
    seen = []

    async def note(event):
        seen.append((event["type"], event["ts"]))

    app.event("message")(note)
    app.event("app_mention")(note)
    sent = await sandbox.slack.person("alice").say("hi", sandbox.slack.room("general"))
    await sandbox.slack.delivered()
    assert sorted(seen) == [("app_mention", sent.id), ("message", sent.id)]


async def test_a_modal_needs_a_fresh_trigger_and_shows_the_errors_in_the_ack(sandbox, app):
    triggers, alice = [], sandbox.slack.person("alice")

    @app.action("edit")
    async def edit(ack, body, client):
        triggers.append(body["trigger_id"])
        if len(triggers) == 1:
            await client.views_open(trigger_id=body["trigger_id"], view=FORM)
        await ack()

    @app.view("form")
    async def save(ack, view):
        if view["state"]["values"]["amount"]["value"]["value"] == "900":
            await ack(response_action="errors", errors={"amount": "Too much"})
        else:
            await ack()

    await app.client.chat_postMessage(channel=alice.id, text="card", blocks=CARD)
    await alice.press("Edit")
    assert await alice.submit({}) == {"Amount": "Too much"}
    assert await alice.submit({"amount": ""}) == {"Amount": "Please complete this required field."}
    assert await alice.submit({"amount": "40"}) == {}
    assert alice.modal is None

    await alice.press("Edit")
    sandbox.clock.advance(31)
    for trigger, error in zip(triggers, ("exchanged_trigger_id", "expired_trigger_id"), strict=True):
        with pytest.raises(SlackApiError, match=error):
            await app.client.views_open(trigger_id=trigger, view=FORM)


async def test_a_command_is_answered_privately_and_never_runs_in_a_thread(sandbox, app):
    alice, bob = sandbox.slack.person("alice"), sandbox.slack.person("bob")
    room = sandbox.slack.room("general", alice, bob)

    @app.command("/sayso")
    async def command(ack, respond, command):
        await respond("later")
        await ack(f"got {command['text']}")

    await alice.command("status", room)

    assert [notice.text for notice in alice.notices] == ["later", "got status"]
    assert bob.screen == []
    with pytest.raises(AssertionError, match="in a thread"):
        await alice.command("status", (await bob.say("hi", room)).thread)


async def test_an_unacknowledged_event_is_tried_four_times_and_a_click_once(sandbox, endpoint):
    retries = asyncio.Queue()

    async def refuse(request):
        retries.put_nowait(request.headers.get("X-Slack-Retry-Num"))
        return web.Response(status=500)

    sandbox.slack.request_urls.append(await endpoint(refuse))
    sandbox.slack.retry_delays = (0, 0, 0)
    sent = await sandbox.slack.person("alice").say("hi")
    await sandbox.slack.delivered()
    assert [retries.get_nowait() for _ in range(retries.qsize())] == [None, "1", "2", "3"]
    assert not sent.acked

    click = sandbox.slack.deliver("interactive", {})
    await click.over.wait()
    assert (click.attempts, click.acked) == (1, False)


async def test_disturbed_events_are_repeated_and_reordered(sandbox, endpoint):
    arrived = asyncio.Queue()

    async def take(request):
        arrived.put_nowait(int((await request.json())["event"]["text"]))
        return web.Response()

    sandbox.slack.request_urls.append(await endpoint(take))
    sandbox.slack.disturb(duplicates=1, delay=0.05, seed=1)
    for number in range(8):
        await sandbox.slack.person("alice").say(str(number))
    numbers = [await arrived.get() for _ in range(16)]
    assert sorted(numbers) == sorted([*range(8)] * 2)
    assert list(dict.fromkeys(numbers)) != [*range(8)]
