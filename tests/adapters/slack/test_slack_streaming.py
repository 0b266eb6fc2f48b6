import asyncio

import pytest

from sayso.adapters.content import Markdown
from tests.adapters.rig import address_of, connected


class Watched:
    def __init__(self, rig, place):
        self.place, self.ids = place, []
        self.preview = rig.adapter.preview(address_of(place), rig.alice.account, self.opened)
        self.show, self.close = self.preview.show, self.preview.close

    async def opened(self, message_id):
        self.ids.append(message_id)

    @property
    def message(self):
        (message_id,) = self.ids
        return self.place.chat.messages[message_id]


@pytest.fixture
async def thread(rig):
    return (await rig.alice.say("hi", rig.room)).thread


async def test_a_thread_streams_with_one_line_of_progress(rig, thread):
    watched = Watched(rig, thread)
    await watched.show("", "Searching")
    await watched.show("Tell <", "Reading")
    assert [(task["title"], task["status"]) for task in watched.message.raw["tasks"].values()] == [
        ("Reading", "in_progress")
    ]
    await watched.show("Tell <!channel> now", "")
    assert (watched.message.text, watched.message.streaming) == ("Tell <\u200b!channel> now", True)
    await watched.close()
    assert (watched.message.streaming, rig.platform.counts["chat.update"]) == (False, 0)


async def test_a_dms_top_level_is_edited(rig):
    watched = Watched(rig, rig.alice.dm)
    await watched.show("One", "Searching <!here>")
    assert watched.message.text == "One\nSearching <!here>"
    await watched.show("One two", "")
    assert (watched.message.text, rig.platform.counts["chat.startStream"]) == ("One two", 0)


async def test_replaced_text_takes_the_place_of_what_was_streamed(rig, thread):
    watched = Watched(rig, thread)
    await watched.show("Let me look.", "")
    await watched.show("It is 42.", "")
    assert watched.message.text == "It is 42."


async def test_a_stream_that_slack_closed_goes_on_as_edits(rig, thread):
    watched = Watched(rig, thread)
    await watched.show("One", "")
    rig.sandbox.clock.advance(301)
    await rig.alice.until(lambda: not watched.message.streaming)
    await watched.show("One two", "")
    assert watched.message.text == "One two"


@pytest.mark.parametrize("fault", ["429", "500", "lost", "msg_too_long"])
async def test_a_failed_append_neither_loses_nor_doubles_words(rig, thread, fault):
    rig.platform.retry_after = 0
    watched = Watched(rig, thread)
    await watched.show("One", "")
    rig.platform.fail("chat.appendStream", fault)
    await watched.show("One two", "")
    await watched.show("One two three", "")
    assert watched.message.text == "One two three"


async def test_a_preview_longer_than_a_message_shows_its_start(rig, thread):
    watched = Watched(rig, thread)
    await watched.show("word " * 6000, "")
    assert 1500 < watched.message.text.count("word") < 6000
    assert {call.error for call in rig.platform.calls} == {""}


async def test_nothing_more_is_shown_after_the_reader_stops_it(rig, thread):
    watched = Watched(rig, thread)
    await watched.show("One", "")
    await rig.alice.stop(thread)
    await watched.show("One two", "")
    await watched.close()
    assert watched.message.text == "One"


async def test_a_stream_left_open_by_a_crash_can_be_edited(rig, thread):
    watched = Watched(rig, thread)
    await watched.show("Half", "")
    await rig.adapter.edit(address_of(thread), watched.message.id, rig.adapter.render(Markdown("Whole"))[0])
    assert (watched.message.text, watched.message.streaming) == ("Whole", False)


async def test_close_waits_for_a_call_whose_caller_was_cancelled(rig):
    watched = Watched(rig, rig.alice.dm)
    showing = asyncio.create_task(watched.show("Half", ""))
    rig.platform.on_call.append(lambda call: showing.cancel())
    await asyncio.wait([showing])
    await watched.close()
    assert watched.message.text == "Half"


async def test_no_text_is_shown_if_the_id_could_not_be_recorded(rig, thread):
    async def opened(message_id):
        raise ConnectionError

    preview = rig.adapter.preview(address_of(thread), rig.alice.account, opened)
    with pytest.raises(ConnectionError):
        await preview.show("One", "")
    await preview.show("One two", "")
    await preview.close()
    assert [(message.text, message.streaming) for message in rig.alice.messages] == [("", False)]


async def test_without_streams_threads_are_edited_and_slack_is_asked_once(rig, thread):
    rig.platform.fail("chat.startStream", "feature_disabled")
    for _ in range(2):
        watched = Watched(rig, thread)
        await watched.show("One", "")
        assert (watched.message.text, watched.message.place) == ("One", thread)
    assert rig.platform.counts["chat.startStream"] == 1


async def test_previews_leave_edits_for_answers_and_cards():
    async with connected("slack-socket", pace=True) as rig:
        rig.platform.rate_limits = True
        previews = [Watched(rig, rig.platform.person(f"p{number}").dm) for number in range(60)]
        await asyncio.gather(*(watched.show("One", "") for watched in previews))
        assert 0 < sum(len(watched.ids) for watched in previews) < 20
        assert {call.error for call in rig.platform.calls} == {""}


async def test_the_status_follows_the_turn(rig, thread):
    for status, shown in {"working": "processing", "waiting": "suspended", "idle": "active"}.items():
        await rig.adapter.set_status(address_of(thread), status)
        assert rig.platform.status(thread) == shown


async def test_statuses_turn_off_only_when_the_feature_is_missing(rig, thread):
    rig.platform.fail("agents.sessions.setStatus", "channel_not_found")
    rig.platform.agent_features = False
    for _ in range(4):
        await rig.adapter.set_status(address_of(thread), "working")
    errors = [call.error for call in rig.platform.calls_to("agents.sessions.setStatus")]
    assert errors == ["channel_not_found", "feature_disabled"]


async def test_a_preview_or_status_that_hangs_does_not_hold_up_the_answer(rig, thread, monkeypatch):
    watched = Watched(rig, thread)
    await watched.show("One", "")
    monkeypatch.setattr("sayso.adapters.slack.calls._BRIEF_SECONDS", 0.05)
    rig.platform.fail_randomly(1, ["hang"])
    await rig.adapter.set_status(address_of(thread), "working")
    await watched.show("One two", "")
    await watched.close()
    monkeypatch.undo()
    rig.platform.heal()
    await rig.adapter.edit(address_of(thread), watched.message.id, rig.adapter.render(Markdown("Whole"))[0])
    assert watched.message.text == "Whole"
