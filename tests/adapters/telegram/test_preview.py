import asyncio

import pytest

from sayso.adapters.content import Markdown
from sayso.adapters.events import Stop
from sayso.adapters.telegram import preview as previews
from sayso.sandbox.telegram.content import with_detected
from tests.adapters.telegram.kit import address, eventually, post


@pytest.fixture(autouse=True)
def hurry(monkeypatch):
    for name in ("LOOK_AGAIN", "DRAFT_REFRESH", "TYPING_DELAY", "TYPING_REFRESH"):
        monkeypatch.setattr(previews, f"_{name}_SECONDS", 0.01)


@pytest.fixture
async def start(adapter, alice):
    started = []

    def start(place, adapter=adapter):
        async def opened(message_id):
            start.opened.append(place.chat.messages[message_id])

        started.append(adapter.preview(address(place), alice.account, opened))
        return started[-1]

    start.opened = []
    yield start
    for preview in started:
        await preview.close()


async def test_a_private_chat_gets_a_draft_that_is_kept_alive(telegram, alice, start):
    await start(alice.dm).show("**So** far", "Searching\norders")
    first = telegram.draft(alice.dm)
    assert (first.text, start.opened, alice.messages) == ("So far\n\nSearching orders", [], [])
    telegram.clock.advance(31)
    assert (await eventually(lambda: telegram.draft(alice.dm))).id == first.id


async def test_a_drafts_stop_button_reaches_the_bot(alice, inbox, listening, start):
    await start(alice.dm).show("", "")
    await alice.stop()
    stop = await inbox.next()
    assert isinstance(stop, Stop)
    assert (stop.sender.account, stop.address) == (alice.account, address(alice.dm))


async def test_a_draft_has_no_link_that_could_be_previewed(telegram, alice, start):
    await start(alice.dm).show("[a](https://example.com) example.org/x @admin", "Reading https://example.net")
    draft = telegram.calls_to("sendMessageDraft")[0].args
    assert {entity["type"] for entity in with_detected(draft["text"], draft["entities"])} == {
        "code",
        "italic",
    }


@pytest.mark.parametrize("domain", ["пример.рф", "10.0.0.1/x"])
async def test_a_draft_puts_unusual_addresses_into_code_too(telegram, alice, start, domain):
    await start(alice.dm).show(f"9.99 at {domain}", "")
    (entity,) = telegram.calls_to("sendMessageDraft")[0].args["entities"]
    assert (entity["type"], entity["offset"]) == ("code", 8)


async def test_a_long_draft_shows_the_newest_words(telegram, alice, start):
    await start(alice.dm).show("word " * 2000 + "end", "p" * 5000)
    assert "word end\n\nppp" in telegram.draft(alice.dm).text


async def test_a_group_sees_no_answer_before_the_bot_knows_the_message(telegram, group, start):
    preview = start(group)
    await preview.show("Ask @admin", "")
    await preview.show("Ask @admin at https://example.com", "")
    (placeholder,) = start.opened
    assert (placeholder.text, placeholder.now.text) == ("…", "Ask @admin at https://example.com")
    assert not telegram.leaks


async def test_a_group_preview_leaves_quota_for_the_answer(telegram, make_adapter, group, start):
    adapter = make_adapter(pace=True)
    preview = start(group, adapter)
    for n in range(50):
        await preview.show(f"word {n}", "")
    await preview.close()
    assert telegram.counts["editMessageText"] < 10
    assert (await post(adapter, group, Markdown("answer")))[0].text == "answer"


async def test_closing_waits_for_an_edit_under_way_and_allows_no_more(telegram, group, start):
    preview = start(group)
    await preview.show("one", "")
    telegram.latency = 0.05
    showing = asyncio.create_task(preview.show("two", ""))
    await eventually(lambda: telegram.counts["editMessageText"] == 2)
    showing.cancel()
    await preview.close()
    assert start.opened[0].now.text == "two"
    await preview.show("three", "")
    assert start.opened[0].now.text == "two"


async def test_a_frame_that_failed_is_shown_later(telegram, group, start):
    telegram.fail("editMessageText")
    await start(group).show("one", "")
    await eventually(lambda: start.opened[0].now.text == "one")


async def test_a_lost_placeholder_is_not_sent_twice(telegram, group, start):
    telegram.fail("sendMessage", "lost")
    preview = start(group)
    await preview.show("one", "")
    await preview.show("two", "")
    assert [message.text for message in group.messages] == ["…"]


async def test_typing_is_renewed_until_the_work_ends(telegram, adapter, alice, group):
    await adapter.set_status(address(alice.dm), "working")
    await adapter.set_status(address(alice.dm), "waiting")
    await adapter.set_status(address(group), "working")
    await eventually(lambda: telegram.counts["sendChatAction"] > 2)
    assert (telegram.status(group), telegram.status(alice.dm)) == ("typing", "")
