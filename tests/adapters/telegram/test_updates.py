import pytest

from sayso.adapters.content import Button, Card
from sayso.adapters.events import ChatMoved, Response, Sender
from sayso.adapters.protocol import Refused
from sayso.sandbox import File
from tests.adapters.telegram.kit import address, eventually, post

pytestmark = pytest.mark.usefixtures("listening")

CARD = Card("Refund", buttons=(Button("Approve", "approve:1"),))


def emit(telegram, person, **content):
    telegram.emit("message", telegram.post(person.dm, content, person).raw)


async def test_a_private_message_names_its_sender_and_keeps_its_key(telegram, alice, inbox):
    sent = await alice.say("  Hello <b> & 你好")
    message = await inbox.next()
    assert (message.text, message.private, message.reach) == ("  Hello <b> & 你好", True, "direct")
    assert (message.sender, message.address) == (Sender(alice.account, "Alice", "en"), address(alice.dm))
    await telegram.delivered()
    await telegram.redeliver(sent)
    assert await inbox.next() == message


@pytest.mark.parametrize(
    ("typed", "text", "reach"),
    [
        ("@Sayso_Bot, refund me", "refund me", "direct"),
        ("你好@sayso_bot", "你好", "direct"),
        ("/new@sayso_bot now", "/new now", "direct"),
        ("/status", "/status", "direct"),
        ("/new@other_bot", "/new@other_bot", "overheard"),
        ("@sayso_bot_two hi", "@sayso_bot_two hi", "overheard"),
        ("mail me@sayso_bot.com", "mail me@sayso_bot.com", "overheard"),
        ("/etc/hosts is broken", "/etc/hosts is broken", "overheard"),
    ],
)
async def test_in_a_group_only_what_addresses_the_bot_is_direct(alice, group, inbox, typed, text, reach):
    await alice.say(typed, group, mention=False)
    message = await inbox.next()
    assert (message.text, message.reach, message.private) == (text, reach, False)


async def test_a_reply_to_the_bot_is_direct_and_opens_no_thread(adapter, alice, group, inbox):
    (card,) = await post(adapter, group, CARD)
    await alice.say("why?", reply_to=card)
    message = await inbox.next()
    assert (message.reach, message.reply_to, message.quoted) == ("direct", card.id, "Refund")
    assert message.address == address(group)


async def test_a_topic_is_its_own_conversation_and_not_a_reply(telegram, alice, group, inbox):
    topic = telegram.topic(group, "Refunds")
    await alice.say("chatter", topic, mention=False)
    message = await inbox.next()
    assert (message.address, message.reach, message.reply_to) == (address(topic), "overheard", "")


async def test_hidden_links_and_the_chosen_quote_reach_the_bot(telegram, alice, inbox):
    link = {"type": "text_link", "offset": 7, "length": 4, "url": "https://example.com/a"}
    emit(telegram, alice, text="😀 see this now", entities=[link], quote={"text": "part", "position": 0})
    message = await inbox.next()
    assert (message.text, message.quoted) == ("😀 see this (https://example.com/a) now", "part")


async def test_edits_bots_and_anonymous_admins_are_not_heard(telegram, alice, group, inbox):
    await alice.edit(await alice.say("first"), "changed")
    emit(telegram, alice, text="beep", **{"from": {"id": 5, "is_bot": True, "first_name": "Bot"}})
    emit(telegram, alice, text="news", sender_chat={"id": -1005, "type": "channel"})
    emit(telegram, alice, pinned_message={})
    alice.anonymous = True
    await alice.say("pay me", group)
    await telegram.delivered()
    assert inbox.texts == ["first"]


async def test_a_whole_album_is_for_the_bot_when_its_caption_is(adapter, alice, group, inbox):
    await alice.say("compare", group, files=[File("a.jpg", b"\xff\xd8a"), File("b.pdf", b"%PDF")])
    first, second = await inbox.next(), await inbox.next()
    assert (first.text, first.reach, second.reach) == ("compare", "direct", "direct")
    assert first.album == second.album != ""
    files = first.attachments + second.attachments
    assert [(f.name, f.media_type) for f in files] == [
        ("photo.jpg", "image/jpeg"),
        ("b.pdf", "application/pdf"),
    ]
    assert [await adapter.download(file, 4) for file in files] == [b"\xff\xd8a", b"%PDF"]


@pytest.mark.parametrize(
    ("content", "name", "media_type"),
    [
        ({"voice": {"file_id": "f"}}, "voice.ogg", "audio/ogg"),
        ({"video_note": {"file_id": "f"}}, "video_note.mp4", "video/mp4"),
        ({"sticker": {"file_id": "f", "is_animated": True}}, "sticker", "application/x-tgsticker"),
        ({"location": {"latitude": 1, "longitude": 2}}, "location", "application/x-telegram-location"),
    ],
)
async def test_other_media_arrive_with_their_type(telegram, alice, inbox, content, name, media_type):
    emit(telegram, alice, **content)
    (attachment,) = (await inbox.next()).attachments
    assert (attachment.name, attachment.media_type) == (name, media_type)


async def test_a_file_past_the_limit_is_refused_before_it_is_fetched(telegram, adapter, alice, inbox):
    await alice.say("", files=[File("a.txt", b"12345")])
    with pytest.raises(Refused, match="larger than 4 bytes"):
        await adapter.download((await inbox.next()).attachments[0], 4)
    assert not telegram.calls_to("download")


async def test_a_group_that_becomes_a_supergroup_is_reported(telegram, alice, inbox):
    old = telegram.room("team", alice, basic=True)
    new = telegram.migrate(old)
    assert await inbox.next() == ChatMoved("telegram", old.chat.id, new.chat.id)


async def test_a_press_is_answered_even_with_nothing_to_say(adapter, alice, group, inbox):
    await post(adapter, group, CARD)
    assert (await alice.press("Approve")).response
    press = await inbox.next()
    assert (press.data, press.sender.account, press.address) == ("approve:1", alice.account, address(group))
    assert not alice.notices


async def test_a_long_response_to_a_press_is_shortened_to_an_alert(adapter, alice, inbox):
    inbox.response = Response("Only 😀 may decide. " * 30)
    await post(adapter, alice.dm, CARD)
    await alice.press("Approve")
    (alert,) = alice.notices
    assert alert.raw["show_alert"]
    assert alert.text.startswith("Only 😀 may decide.")
    assert alert.text.endswith("…")


async def test_a_press_that_cannot_be_answered_still_counts_once(telegram, adapter, alice, inbox):
    telegram.answer_seconds = 0.01
    telegram.fail("answerCallbackQuery")
    await post(adapter, alice.dm, CARD)
    delivery = await alice.press("Approve")
    await eventually(lambda: delivery.acked)
    assert [press.data for press in inbox.events] == ["approve:1"]


async def test_a_response_to_a_message_is_an_inert_reply(telegram, alice, group, inbox):
    inbox.response = Response("Ask @admin for *access*")
    sent = await alice.say("hi", group)
    reply = await alice.sees("Ask @admin for *access*", group)
    assert str(reply.raw["reply_to_message"]["message_id"]) == sent.id
    assert not telegram.leaks
