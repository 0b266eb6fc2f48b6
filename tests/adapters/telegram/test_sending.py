import asyncio
from base64 import b64encode

import pytest

from sayso.adapters.content import Button, Card, File, Markdown
from sayso.adapters.protocol import MessageGone, Moved, Refused, TryLater
from tests.adapters.telegram.kit import address, eventually, post

RISKY = "Ask @admin to /forget https://example.com/?secret=1"


async def test_neither_a_send_nor_an_edit_pings_or_previews(telegram, adapter, group):
    topic = telegram.topic(group, "Refunds")
    (sent,) = await post(adapter, topic, Markdown(RISKY))
    await adapter.edit(address(topic), sent.id, *adapter.render(Card(text=f"{RISKY}!")))
    assert (sent.place, sent.text, sent.now.text) == (topic, RISKY, f"{RISKY}!")
    assert not telegram.leaks


async def test_refused_entities_are_dropped_and_the_text_stays_inert(telegram, adapter, alice):
    telegram.fail("sendMessage", "Bad Request: can't parse entities")
    (sent,) = await post(adapter, alice.dm, Markdown("**Ask** @admin"))
    assert (sent.text, sent.raw.get("entities"), telegram.leaks) == ("Ask ＠admin", None, [])


async def test_an_edit_removes_the_buttons_and_may_be_repeated(adapter, alice):
    buttons = (Button("Approve", "a", "primary"), Button("Reject", "r", "danger"), Button("Edit", "e"))
    (card,) = await post(adapter, alice.dm, Card("Refund", buttons=buttons, wants_reply=True))
    assert [button.style for button in card.buttons] == ["success", "danger", ""]
    for _ in range(2):
        await adapter.edit(address(alice.dm), card.id, *adapter.render(Card("Approved")))
    assert (card.now.text, card.now.buttons) == ("Approved", ())


async def test_a_private_prompt_forces_a_reply_and_can_be_deleted_but_not_edited(adapter, alice):
    (prompt,) = await post(adapter, alice.dm, Card(text="Amount?", wants_reply=True))
    assert (prompt.text, prompt.wants_reply) == ("Amount?", True)
    with pytest.raises(MessageGone):
        await adapter.edit(address(alice.dm), prompt.id, *adapter.render(Card("Done")))
    for _ in range(2):
        await adapter.delete(address(alice.dm), prompt.id)
    assert prompt.now.deleted


async def test_a_prompt_in_a_group_asks_for_a_reply_without_forcing_everyone(adapter, group):
    *_, last = sent = await post(adapter, group, Card(text="x" * 4096, wants_reply=True))
    assert last.text.endswith("x\n\nReply to this message to answer.")
    assert not any(message.wants_reply for message in sent)


@pytest.mark.parametrize(
    ("name", "media_type", "data", "kind"),
    [
        ("chart.png", "image/png", b"\x89PNG...", "photo"),
        ("broken.png", "image/png", b"not a picture", "document"),
        ("报告 1.csv", "text/csv", b"a,b", "document"),
    ],
)
async def test_a_file_goes_as_a_photo_or_else_a_document(adapter, alice, name, media_type, data, kind):
    (sent,) = await post(adapter, alice.dm, File(name, media_type, b64encode(data).decode()))
    assert kind in sent.raw
    assert [(file.name, file.media_type, file.data) for file in sent.files] == [(name, media_type, data)]


async def test_a_files_name_and_type_cannot_break_the_upload(adapter, alice):
    (sent,) = await post(adapter, alice.dm, File('a"\r\n/b.txt', "text\r\nX: y", "YQ=="))
    assert [(file.name, file.media_type) for file in sent.files] == [("a____b.txt", "text/plain")]


async def test_a_blocked_bot_is_refused(telegram, adapter, alice):
    telegram.remove_bot(alice.dm)
    with pytest.raises(Refused, match="blocked by the user"):
        await post(adapter, alice.dm, Markdown("hi"))


async def test_a_send_to_a_moved_group_names_the_new_one(telegram, adapter, alice):
    old = telegram.room("team", alice, basic=True)
    new = telegram.migrate(old)
    with pytest.raises(Moved) as moved:
        await post(adapter, old, Markdown("hi"))
    assert moved.value.new_chat == new.chat.id


async def test_a_send_whose_answer_was_lost_is_not_repeated(telegram, adapter, alice):
    telegram.fail("sendMessage", "lost")
    with pytest.raises(TryLater) as failure:
        await post(adapter, alice.dm, Markdown("hi"))
    assert (failure.value.maybe_done, len(alice.messages)) == (True, 1)


async def test_a_429_holds_that_chat_alone_even_with_pacing_off(telegram, adapter, alice, group):
    telegram.retry_after = 600
    telegram.fail("sendMessage", "429")
    for _ in range(2):
        with pytest.raises(TryLater) as failure:
            await post(adapter, group, Markdown("hi"))
        assert failure.value.after > 500
        assert not failure.value.maybe_done
    await post(adapter, alice.dm, Markdown("hi"))
    assert [call.args["chat_id"] for call in telegram.calls_to("sendMessage")] == [group.chat.id, alice.id]


async def test_paced_sends_meet_no_rate_limit(telegram, make_adapter, alice):
    telegram.rate_limits = True
    adapter = make_adapter(pace=True)
    await asyncio.gather(*(post(adapter, alice.dm, Markdown(f"n{n}")) for n in range(5)))
    assert len(alice.messages) == 5


async def test_hundreds_of_chats_can_have_a_send_under_way(telegram, adapter):
    telegram.fail("sendMessage", "hang", times=200)
    chats = [telegram.person(f"p{n}").dm for n in range(200)]
    sends = asyncio.gather(*(post(adapter, chat, Markdown("hi")) for chat in chats))
    await eventually(lambda: telegram.counts["sendMessage"] == 200)
    sends.cancel()
    with pytest.raises(asyncio.CancelledError):
        await sends
