import asyncio

import httpx
import pytest
from starlette.applications import Starlette

from sayso.adapters.events import Response
from tests.adapters.telegram.kit import eventually

SECRET = {"X-Telegram-Bot-Api-Secret-Token": "s3cret"}


async def test_a_slow_chat_is_unconfirmed_and_in_order_while_another_goes_ahead(
    telegram, adapter, alice, inbox
):
    stored = asyncio.Event()

    async def stall(event):
        if event.text == "a1":
            await stored.wait()

    inbox.before_storing = stall
    first = await alice.say("a1")
    await alice.say("a2")
    await telegram.person("bob").say("b1")
    listening = asyncio.create_task(adapter.listen())
    await inbox.next()
    assert (inbox.texts, first.acked) == (["b1"], False)
    stored.set()
    await telegram.delivered()
    assert (inbox.texts, first.acked) == (["b1", "a1", "a2"], True)
    listening.cancel()


async def test_an_update_that_could_not_be_stored_comes_again_and_none_overtakes_it(
    telegram, alice, inbox, listening
):
    failures = [OSError("the database is down")]

    async def fail_once(event):
        if event.text == "a1" and failures:
            raise failures.pop()

    inbox.before_storing = fail_once
    for person, text in ((alice, "a1"), (alice, "a2"), (telegram.person("bob"), "b1")):
        await person.say(text)
    await telegram.delivered()
    assert inbox.texts == ["b1", "a1", "a2"]


async def test_a_malformed_update_blocks_no_other(telegram, alice, inbox, listening, caplog):
    telegram.emit("message", {"text": "no chat"})
    telegram.emit("callback_query", {"from": 5})
    await alice.say("hello")
    await telegram.delivered()
    assert inbox.texts == ["hello"]
    assert "malformed" in caplog.text


async def test_a_response_that_hangs_does_not_hold_up_polling(telegram, alice, inbox, listening):
    inbox.response, telegram.hang_seconds = Response("No"), 600
    telegram.fail("sendMessage", "hang")
    await alice.say("one")
    await eventually(lambda: telegram.calls_to("sendMessage"))
    bob = telegram.person("bob")
    await bob.say("two")
    await bob.sees("No")
    assert not alice.messages


@pytest.mark.parametrize("fault", ["500", "lost"])
async def test_polling_outlasts_a_fault(telegram, adapter, alice, inbox, fault):
    telegram.fail("getUpdates", fault)
    await alice.say("hello")
    listening = asyncio.create_task(adapter.listen())
    await telegram.delivered()
    assert inbox.texts == ["hello"]
    listening.cancel()


async def test_a_webhook_in_the_way_is_logged_with_its_fix_and_left_alone(telegram, adapter, caplog):
    telegram.set_webhook({"url": "https://other.example/hook"})
    listening = asyncio.create_task(adapter.listen())
    await eventually(lambda: "Set TELEGRAM_WEBHOOK_URL" in caplog.text)
    assert telegram.webhook
    listening.cancel()


async def test_another_poller_is_logged_with_its_fix(telegram, listening, caplog):
    await telegram.until_connected()
    await telegram.get_updates({})
    await eventually(lambda: "give each program its own bot" in caplog.text)


@pytest.fixture
def hooked(make_adapter):
    return make_adapter(webhook_url="https://bot.example/", webhook_secret="s3cret")


@pytest.fixture
async def call(hooked, telegram, alice):
    update = {"update_id": 1, "message": telegram.post(alice.dm, {"text": "hello"}, alice).raw}
    async with httpx.AsyncClient(transport=httpx.ASGITransport(Starlette(routes=hooked.routes()))) as client:

        async def call(headers=SECRET, **body):
            url = "http://127.0.0.1/telegram/webhook"
            return (await client.post(url, headers=headers, **(body or {"json": update}))).status_code

        yield call


async def test_a_webhook_is_registered_and_takes_updates_only_once_connected(telegram, hooked, call, inbox):
    assert await call() == 503
    await hooked.connect(inbox.receive, [])
    await hooked.listen()
    assert telegram.webhook["url"] == "https://bot.example/telegram/webhook"
    assert telegram.webhook["secret_token"] == "s3cret"
    assert (await call(), inbox.texts, hooked.one_listener) == (200, ["hello"], False)


@pytest.mark.parametrize("secret", [None, b"", b"s3cre", b"s3cret\xe9"])
async def test_a_webhook_refuses_a_wrong_secret(hooked, call, inbox, secret):
    await hooked.connect(inbox.receive, [])
    assert await call({} if secret is None else dict.fromkeys(SECRET, secret)) == 403
    assert not inbox.events


async def test_a_webhook_does_not_confirm_what_was_not_stored(hooked, call, inbox):
    async def fail(event):
        raise OSError("the database is down")

    inbox.before_storing = fail
    await hooked.connect(inbox.receive, [])
    assert await call() == 503


@pytest.mark.parametrize(
    ("body", "status"),
    [(b"{", 400), (b"[]", 400), (b"[" * 9999, 400), (b" " * 1_000_001, 413), (b'{"message": 5}', 200)],
    ids=["broken", "list", "deep", "huge", "malformed update"],
)
async def test_a_webhook_stores_nothing_from_a_bad_body(hooked, call, inbox, body, status):
    await hooked.connect(inbox.receive, [])
    assert (await call(content=body), inbox.events) == (status, [])
