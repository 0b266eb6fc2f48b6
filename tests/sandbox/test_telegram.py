import asyncio

import pytest
from aiohttp import web
from telegram import (
    Bot,
    ForceReply,
    InlineKeyboardButton,
    InlineKeyboardMarkup,
    LinkPreviewOptions,
    MessageEntity,
)
from telegram.error import BadRequest, ChatMigrated, Conflict, Forbidden, RetryAfter
from telegram.request import HTTPXRequest

from sayso.sandbox import File


@pytest.fixture
def telegram(sandbox):
    return sandbox.telegram


@pytest.fixture
async def bot(telegram):
    # Loading the certificates would take longer than the test.
    request = HTTPXRequest(read_timeout=30, httpx_kwargs={"verify": False})
    urls = {"base_url": f"{telegram.api_url}/bot", "base_file_url": f"{telegram.api_url}/file/bot"}
    async with Bot(telegram.token, **urls, request=request, get_updates_request=request) as bot:
        yield bot


@pytest.fixture
def bob(telegram):
    return telegram.person("bob")


def keyboard(data="go"):
    return InlineKeyboardMarkup([[InlineKeyboardButton("Go", callback_data=data)]])


async def test_an_update_stays_until_a_higher_offset_confirms_it(telegram, bot, bob):
    sent = await bob.say("hi")
    (first,) = await bot.get_updates(timeout=5)
    assert await bot.get_updates() == (first,)
    assert not sent.acked

    assert await bot.get_updates(offset=first.update_id + 1) == ()
    assert sent.acked
    await telegram.redeliver(sent)
    assert await bot.get_updates(offset=first.update_id + 1) == (first,)


async def test_a_second_poller_or_a_webhook_is_a_conflict(telegram, bot):
    first = asyncio.create_task(bot.get_updates(timeout=20))
    await telegram.until_connected()
    await bot.get_updates()
    with pytest.raises(Conflict, match="other getUpdates"):
        await first
    await bot.set_webhook(f"{telegram.origin}/nowhere")
    with pytest.raises(Conflict, match="webhook is active"):
        await bot.get_updates()


async def test_a_failing_webhook_is_retried_and_blocks_its_chat(telegram, bot, bob, endpoint):
    got = []

    async def take(request):
        got.append(
            ((await request.json())["message"]["text"], request.headers["X-Telegram-Bot-Api-Secret-Token"])
        )
        return web.Response(status=500 if len(got) < 3 else 200)

    telegram.retry_seconds = 0.001
    await bot.set_webhook(await endpoint(take), secret_token="s")
    await bob.say("one")
    await bob.say("two")
    await telegram.delivered()
    assert got == [("one", "s")] * 3 + [("two", "s")]
    assert "500" in (await bot.get_webhook_info()).last_error_message


async def test_a_press_waits_for_its_answer_and_expires_long_before_a_message(sandbox, telegram, bot, bob):
    await bot.send_message(bob.id, "card", reply_markup=keyboard())
    pressing = asyncio.create_task(bob.press("Go"))
    (update,) = await bot.get_updates(timeout=5)
    await update.callback_query.answer("Not yours")
    await bot.get_updates(offset=update.update_id + 1)
    assert (await pressing).acked
    assert [notice.text for notice in bob.notices] == ["Not yours"]
    with pytest.raises(BadRequest, match="too old"):
        await update.callback_query.answer()

    telegram.answer_seconds = 0.01
    await bob.say("hi")
    await bob.press("Go")
    sandbox.clock.advance(151)
    assert [update.message.text for update in await bot.get_updates()] == ["hi"]


async def test_what_telegram_refuses_is_refused(bot, bob):
    await bot.send_message(bob.id, "😀" * 2048, reply_markup=keyboard("x" * 64))
    for problem, message in {
        "too long": {"text": "😀" * 2048 + "x"},
        "text is empty": {"text": " \n"},
        "data_invalid": {"text": "x", "reply_markup": keyboard("é" * 33)},
        "url.*is invalid": {"text": "x", "entities": [MessageEntity("text_link", 0, 1, url="./a.md")]},
        "middle of a utf-16": {"text": "😀", "entities": [MessageEntity("bold", 0, 1)]},
        "thread not found": {"text": "x", "message_thread_id": 1},
        "to be replied not found": {"text": "x", "reply_to_message_id": 99},
    }.items():
        with pytest.raises(BadRequest, match=f"(?i){problem}"):
            await bot.send_message(bob.id, **message)
    assert len(bob.messages) == 1


async def test_an_edit_must_change_something_and_drops_the_keyboard(sandbox, bot, bob):
    sent = await bot.send_message(bob.id, "card", reply_markup=keyboard())
    with pytest.raises(BadRequest, match="not modified"):
        await sent.edit_text("card", reply_markup=keyboard())
    await sent.edit_text("card")
    assert bob.messages[0].buttons == ()

    prompt = await bot.send_message(bob.id, "How much?", reply_markup=ForceReply())
    with pytest.raises(BadRequest, match="can't be edited"):
        await prompt.edit_text("Never mind")
    sandbox.clock.advance(49 * 3600)
    with pytest.raises(BadRequest, match="can't be deleted"):
        await sent.delete()


async def test_mentions_and_previews_are_recorded_unless_they_are_defused(telegram, bot, bob):
    await bot.send_message(bob.id, "😀 @alice", entities=[MessageEntity("code", 3, 6)])
    await bot.send_message(
        bob.id, "https://example.com", link_preview_options=LinkPreviewOptions(is_disabled=True)
    )
    assert telegram.leaks == []
    sent = await bot.send_message(bob.id, "😀 @alice")
    await sent.edit_text("see example.com")
    assert [(leak.kind, leak.detail) for leak in telegram.leaks] == [
        ("ping", "@alice"),
        ("unfurl", "example.com"),
    ]


async def test_privacy_mode_passes_only_commands_and_replies(telegram, bot, bob):
    telegram.privacy_mode = True
    topic = telegram.topic(telegram.room("team", bob), "Refunds")
    await bot.send_message(topic.chat.id, "question", message_thread_id=int(topic.thread))
    await bob.say("mention", topic)
    await bob.say("/new@other_bot", topic)
    await bob.command("new", topic)
    await bob.say("answer", reply_to=await bob.sees("question", topic))

    messages = [update.message for update in await bot.get_updates(timeout=5)]
    assert [message.text for message in messages] == ["/new@sayso_bot", "answer"]
    assert messages[0].is_topic_message
    assert messages[0].reply_to_message.forum_topic_created.name == "Refunds"


async def test_chats_that_cannot_be_written_to_say_why(telegram, bot, bob):
    telegram.remove_bot(bob.dm)
    with pytest.raises(Forbidden, match="blocked"):
        await bot.send_message(bob.id, "x")
    with pytest.raises(Forbidden, match="initiate"):
        await bot.send_message(telegram.person("eve", started=False).id, "x")
    group = telegram.room("team", bob, basic=True)
    supergroup = telegram.migrate(group)
    with pytest.raises(ChatMigrated) as moved:
        await bot.send_message(group.chat.id, "x")
    assert str(moved.value.new_chat_id) == supergroup.chat.id


async def test_a_draft_can_be_stopped_and_vanishes(sandbox, telegram, bot, bob):
    await bot.send_message_draft(int(bob.id), 7, "Hel", api_kwargs={"can_stop": True})
    await bob.stop()
    (update,) = await bot.get_updates(timeout=5)
    assert update.api_kwargs["stopped_message_generation"]["draft_id"] == 7

    await bot.send_message_draft(int(bob.id), 8, "Hel")
    assert (telegram.draft(bob.dm).text, bob.can_stop()) == ("Hel", False)
    sandbox.clock.advance(30)
    assert telegram.draft(bob.dm) is None


async def test_an_album_arrives_in_pieces_and_a_big_file_cannot_be_fetched(bot, bob):
    await bob.say("look", files=[File("a.jpg", b"jpeg"), File("b.pdf", bytes(20 * 2**20 + 1))])
    photo, document = (update.message for update in await bot.get_updates(timeout=5))

    assert photo.media_group_id == document.media_group_id
    assert (photo.caption, document.caption) == ("look", None)
    assert await (await photo.photo[-1].get_file()).download_as_bytearray() == b"jpeg"
    with pytest.raises(BadRequest, match="too big"):
        await document.document.get_file()


async def test_edits_count_towards_a_groups_twenty_a_minute(sandbox, telegram, bot):
    telegram.rate_limits = True
    sent = await bot.send_message(telegram.room("team").chat.id, "0")
    for number in range(1, 20):
        sandbox.clock.advance(1)
        await sent.edit_text(str(number))
    with pytest.raises(RetryAfter):
        await sent.edit_text("20")
