"""What every adapter must do. A new platform is done when it passes this."""

import asyncio
import base64
import json
import re

import pytest

from sayso.adapters.content import BUTTON_DATA_BYTES, Button, Card, File, Markdown
from sayso.adapters.events import Message, Press, Response
from sayso.adapters.protocol import MessageGone, Refused, TryLater
from sayso.approvals.errors import SetupError
from sayso.sandbox import File as SharedFile
from sayso.sandbox import Sandbox
from tests.adapters.rig import TRANSPORTS, address_of, build_adapter, connected

ONE_A_PLATFORM = ("slack-socket", "telegram-polling")
SEND = {"slack": "chat.postMessage", "telegram": "sendMessage"}
HOSTILE = (
    "<!channel> <@U0ALICE> @alice_smith ![x](https://example.com/x.png) https://example.com/a <b>b</b> "
    "*a* _b_ `c` 2*3*4 a || b :smile: &amp; &lt;!here&gt;"
)
APPROVAL = Card("Refund", facts=(("amount", "900"),), buttons=(Button("Approve", "yes", "primary"),))


@pytest.fixture(params=TRANSPORTS)
async def rig(request):
    async with connected(request.param) as rig:
        yield rig
        assert rig.platform.leaks == []


@pytest.fixture(params=ONE_A_PLATFORM)
async def unconnected(request):
    async with Sandbox() as sandbox:
        yield sandbox, request.param, sandbox.platforms[request.param.partition("-")[0]]


outgoing = pytest.mark.parametrize("rig", ONE_A_PLATFORM, indirect=True)
"""Calls to a platform are the same whichever way its events come."""


def words(text):
    return re.findall(r"w\d+x", text)


def long_answer():
    numbers = iter(range(10**6))

    def some(count):
        return " ".join(f"w{next(numbers)}x" for _ in range(count))

    return "\n\n".join(
        [
            *(
                f"## {some(2)}\n\n**{some(3)}** 退款已批准 👨‍👩‍👧 [{some(1)}](https://example.com/)"
                for _ in range(60)
            ),
            "\n".join(f"- {some(3)}" for _ in range(150)),
            "| a | b |\n|---|---|\n" + "\n".join(f"| {some(1)} | {some(1)} |" for _ in range(150)),
            "```python\n" + "\n".join(f"if a < b: {some(8)}" for _ in range(200)) + "\n```",
            some(2000),
        ]
    )


async def test_a_private_message_arrives_as_typed(rig):
    typed = "is 1 < 2 && <b> &amp; 退款 👍?\nsecond line"
    said = await rig.alice.say(typed)
    message = await rig.next(Message)
    assert (message.text, message.id, message.sender.account) == (typed, said.id, rig.alice.account)
    assert (message.address, message.private, message.reach) == (rig.dm, True, "direct")


async def test_a_mention_is_direct_and_loses_the_bots_name(rig):
    said = await rig.alice.say("refund me", rig.room)
    message = await rig.next(Message)
    assert (message.text, message.reach, message.mentioned) == ("refund me", "direct", True)
    assert (message.address, message.private) == (address_of(said.thread), False)
    assert rig.adapter.thread_under(address_of(rig.room), said.id) == message.address


async def test_other_talk_in_a_group_is_overheard(rig):
    await rig.alice.say("lunch?", rig.room, mention=False)
    assert (await rig.next(Message)).reach == "overheard"


async def test_a_command_starts_with_the_adapters_prefix(rig):
    await rig.alice.command("agent support", rig.room)
    message = await rig.next(Message)
    assert (message.text, message.reach) == (f"{rig.adapter.command_prefix}agent support", "direct")


async def test_a_reply_names_the_bots_message(rig):
    (prompt,) = await rig.send(Card(text="Why?", wants_reply=True))
    await rig.alice.say("because", reply_to=prompt)
    message = await rig.next(Message)
    assert (message.reply_to, message.address) == (prompt.id, rig.dm)


async def test_a_redelivery_has_the_same_key_and_another_message_does_not(rig):
    said = await rig.alice.say("hi")
    first = await rig.next()
    await rig.platform.delivered()
    await rig.platform.redeliver(said)
    assert await rig.next() == first
    await rig.alice.say("hi")
    assert (await rig.next()).key != first.key


async def test_edits_and_the_bots_own_messages_are_not_events(rig):
    said = await rig.alice.say("one")
    await rig.alice.edit(said, "changed")
    await rig.send(Markdown("answer"))
    await rig.alice.say("two")
    await rig.platform.delivered()
    assert sorted(event.text for event in rig.events) == ["one", "two"]


async def test_an_event_is_acknowledged_only_once_it_is_stored(rig):
    rig.may_store.clear()
    said = await rig.alice.say("hi")
    await rig.storing.wait()
    await rig.send(Markdown("a round trip, in which an early acknowledgement would arrive"))
    assert not said.acked
    rig.may_store.set()
    await rig.platform.delivered()
    assert said.acked


async def test_an_event_that_could_not_be_stored_comes_again(rig):
    rig.sandbox.slack.ack_seconds = 0.3
    rig.sandbox.slack.retry_delays = (0,) * 20
    rig.sandbox.telegram.retry_seconds = 0.01
    faults = [ConnectionError("the database is away")]

    def respond(event):
        if faults:
            raise faults.pop()
        return Response()

    rig.respond = respond
    await rig.alice.say("hi")
    assert (await rig.next()).text == "hi"


async def test_a_press_carries_its_data_and_is_answered_privately(rig):
    data = "r" * BUTTON_DATA_BYTES
    (card,) = await rig.send(Card("Refund", buttons=(Button("Approve", data),)), rig.room)
    bob = rig.platform.person("bob")
    rig.room.chat.admit(bob)
    rig.respond = lambda event: Response(text="Only finance may decide.")
    await bob.press("Approve", card)
    await bob.press("Approve", card)
    first, second = await rig.next(Press), await rig.next(Press)
    assert (first.data, first.sender.account, first.address) == (data, bob.account, address_of(rig.room))
    assert first.key != second.key
    assert (await bob.sees("Only finance may decide.")).only_for is bob
    assert rig.alice.notices == []


@outgoing
async def test_a_long_answer_loses_no_word_and_each_part_can_be_edited_in(rig):
    answer = long_answer()
    assert len(answer) > 30_000
    shown = await rig.send(Markdown(answer))
    assert words("\n".join(message.text for message in shown)) == words(answer)
    parts = rig.adapter.render(Markdown(answer))
    assert json.loads(json.dumps(parts)) == parts
    (target,) = await rig.send(Markdown("…"))
    for part, message in zip(parts, shown, strict=True):
        await rig.adapter.edit(rig.dm, target.id, part)
        assert target.now.text == message.text


@outgoing
async def test_a_models_text_sets_nothing_off(rig):
    (shown,) = await rig.send(Markdown(f"List<int>\n\n{HOSTILE}\n\n```\n{HOSTILE}\n```"), rig.room)
    assert "List<int>" in shown.text
    assert (rig.platform.leaks, shown.buttons) == ([], ())


@outgoing
async def test_a_card_is_verbatim(rig):
    card = Card("T *1*", HOSTILE, (("a_b_", HOSTILE),), (HOSTILE,), (Button("A &amp; *B* :x:", "a"),))
    (shown,) = await rig.send(card, rig.room)
    assert shown.text.count(HOSTILE) == 3
    assert "T *1*" in shown.text
    assert shown.labels == ["A &amp; *B* :x:"]


@outgoing
async def test_a_large_card_is_continued_with_its_buttons_last(rig):
    facts = [(f"w{number}x", "😀" * 20) for number in range(300)]
    facts.append(("body", " ".join(f"w{number}x" for number in range(300, 4000))))
    shown = await rig.send(Card("Send", facts=tuple(facts), buttons=APPROVAL.buttons))
    assert words("\n".join(message.text for message in shown)) == [f"w{number}x" for number in range(4000)]
    assert [message.labels for message in shown] == [[]] * (len(shown) - 1) + [["Approve"]]


@outgoing
async def test_an_edit_removes_buttons_and_can_be_repeated(rig):
    (card,) = await rig.send(APPROVAL)
    (decided,) = rig.adapter.render(Card("Refund", notes=("Approved by Dana",)))
    await rig.adapter.edit(rig.dm, card.id, decided)
    await rig.adapter.edit(rig.dm, card.id, decided)
    assert card.now.labels == []
    assert "Approved by Dana" in card.now.text


@outgoing
async def test_a_deleted_message_can_be_deleted_again_but_not_edited(rig):
    (card,) = await rig.send(APPROVAL)
    await rig.adapter.delete(rig.dm, card.id)
    await rig.adapter.delete(rig.dm, card.id)
    assert rig.alice.messages == []
    with pytest.raises(MessageGone):
        await rig.adapter.edit(rig.dm, card.id, rig.adapter.render(APPROVAL)[0])


@outgoing
async def test_files_go_both_ways_within_a_limit(rig):
    data = bytes(range(256))
    (shown,) = await rig.send(File("报告.pdf", "application/pdf", base64.b64encode(data).decode()))
    assert [(file.name, file.data) for file in shown.files] == [("报告.pdf", data)]
    await rig.alice.say("look", files=[SharedFile("a.pdf", data)])
    (attachment,) = (await rig.next(Message)).attachments
    assert (attachment.name, attachment.media_type) == ("a.pdf", "application/pdf")
    assert await rig.adapter.download(attachment, len(data)) == data
    with pytest.raises(Refused, match="255 bytes"):
        await rig.adapter.download(attachment, len(data) - 1)


@outgoing
async def test_a_lost_answer_is_reported_and_not_resent(rig):
    rig.platform.fail(SEND[rig.adapter.platform], "lost")
    with pytest.raises(TryLater) as failure:
        await rig.send(Markdown("once"))
    assert failure.value.maybe_done
    (message,) = rig.alice.messages
    assert await rig.adapter.find(rig.dm, "key-1") in (message.id, None)
    assert await rig.adapter.find(rig.dm, "another") is None


@outgoing
async def test_a_429_is_obeyed_in_its_own_chat_alone(rig):
    method = SEND[rig.adapter.platform]
    rig.platform.retry_after = 600
    rig.platform.fail(method, "429")
    for _ in range(2):
        with pytest.raises(TryLater) as failure:
            await rig.send(Markdown("held"))
        assert failure.value.after > 500
        assert not failure.value.maybe_done
    assert rig.platform.counts[method] == 1
    assert [message.text for message in await rig.send(Markdown("free"), rig.room)] == ["free"]


@outgoing
async def test_a_call_that_hangs_delays_no_other_chat(rig):
    method = SEND[rig.adapter.platform]
    rig.platform.fail(method, "hang")
    hanging = asyncio.create_task(rig.send(Markdown("stuck")))
    while not rig.platform.counts[method]:
        await rig.adapter.diagnose([])
    assert [message.text for message in await rig.send(Markdown("free"), rig.room)] == ["free"]
    assert not hanging.done()
    hanging.cancel()


@outgoing
async def test_a_chat_that_the_bot_left_refuses_and_is_diagnosed(rig):
    chats = [address_of(rig.room)]
    assert all(finding.ok for finding in await rig.adapter.diagnose(chats))
    rig.platform.remove_bot(rig.room)
    with pytest.raises(Refused):
        await rig.send(APPROVAL, rig.room)
    (problem,) = [finding for finding in await rig.adapter.diagnose(chats) if not finding.ok]
    assert rig.room.chat.id in problem.subject
    assert problem.fix


@outgoing
async def test_a_preview_is_empty_until_its_id_is_known_and_becomes_the_answer(rig):
    place = (await rig.alice.say("hi", rig.room)).thread
    seen = []

    async def opened(message_id):
        seen.append(place.chat.messages[message_id])

    preview = rig.adapter.preview(address_of(place), rig.alice.account, opened)
    await preview.show("The first words", "Looking it up")
    await rig.alice.until(lambda: seen and "The first words" in seen[0].now.text)
    await preview.close()
    await preview.show("too late", "")
    (message,) = seen
    assert "first" not in message.text
    await rig.adapter.edit(address_of(place), message.id, rig.adapter.render(Markdown("The answer"))[0])
    assert [(each.text, each.streaming) for each in rig.alice.messages] == [("The answer", False)]


@outgoing
@pytest.mark.parametrize("fault", ["429", "500", "lost"])
async def test_previews_and_statuses_never_raise(rig, fault):
    address = address_of((await rig.alice.say("hi", rig.room)).thread)
    rig.platform.fail_randomly(1, [fault], methods=[*SEND.values(), "chat.startStream"])
    opened = []
    preview = rig.adapter.preview(address, rig.alice.account, opened.append)
    await rig.adapter.set_status(address, "working")
    await preview.show("words", "")
    await preview.close()
    await rig.adapter.set_status(address, "idle")
    assert opened == []


@outgoing
async def test_a_person_has_a_name_a_locale_and_a_direct_address(rig):
    mei = rig.platform.person("mei", locale="zh")
    await mei.say("你好")
    profile = await rig.adapter.profile((await rig.next()).sender)
    assert (profile.name, profile.locale[:2]) == ("Mei", "zh")
    assert await rig.adapter.direct_address(mei.account) == address_of(mei.dm)


async def test_a_bad_token_stops_the_start_in_one_line_that_does_not_hold_it(unconnected):
    sandbox, transport, _ = unconnected
    token = "7000000001:wrong-token-0123456789abcdefghijklmno"
    adapter = build_adapter(sandbox, transport, **{"bot_token" if "slack" in transport else "token": token})
    with pytest.raises(SetupError, match="_BOT_TOKEN") as failure:
        await adapter.connect(None, [])
    assert "wrong-token" not in str(failure.value)
    assert "\n" not in str(failure.value)


async def test_diagnosis_needs_no_connection_and_sends_nothing(unconnected):
    sandbox, transport, platform = unconnected
    room = platform.room("finance")
    findings = await build_adapter(sandbox, transport).diagnose([address_of(room)])
    assert {finding.ok for finding in findings} == {True}
    assert room.messages == []
