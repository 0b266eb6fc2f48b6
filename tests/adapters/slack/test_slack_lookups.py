import asyncio
from dataclasses import replace

import pytest
from starlette.responses import Response
from starlette.routing import Route
from yarl import URL

from sayso.adapters import content
from sayso.adapters.content import Card, Markdown
from sayso.adapters.events import Sender
from sayso.adapters.protocol import MessageGone, Refused, TryLater
from sayso.adapters.slack.events import Installation
from sayso.adapters.slack.files import may_see_token
from sayso.adapters.slack.people import profile_of
from sayso.sandbox import File
from tests.adapters.rig import address_of, loopback, serving


async def shared(rig, name="a.txt", data=b"abc"):
    await rig.alice.say("", files=[File(name, data)])
    return (await rig.next()).attachments[0]


def keep_files_at(rig, url):
    describe = rig.platform.describe_file
    rig.platform.describe_file = lambda file_id: {**describe(file_id), "url_private": url}


async def test_a_lost_post_is_found_at_the_top_level_and_deep_in_a_thread(rig):
    thread = (await rig.alice.say("hi", rig.room)).thread
    for _ in range(250):
        rig.platform.post(thread, {"text": "chatter"}, rig.alice)
    for key, place in {"key-1": rig.alice.dm, "key-2": thread}.items():
        rig.platform.fail("chat.postMessage", "lost")
        with pytest.raises(TryLater):
            await rig.send(Markdown("once"), place)
        assert await rig.adapter.find(address_of(place), key) == place.messages[-1].id


async def test_somebody_elses_metadata_is_not_taken_for_ours(rig):
    (ours,) = await rig.send(Markdown("once"))
    rig.platform.post(rig.alice.dm, {"text": "copy", "metadata": ours.raw["metadata"]}, rig.alice)
    assert await rig.adapter.find(rig.dm, "key-1") == ours.id


async def test_earlier_messages_are_those_before_the_mention(rig):
    root = await rig.alice.say("a < b", rig.room, mention=False)
    await rig.send(Card("Refund", facts=(("amount", "9"),)), root.thread)
    for number in range(210):
        rig.platform.post(root.thread, {"text": str(number)}, rig.platform.person("bob"))
    mention = await rig.alice.say("sum up", reply_to=root)
    await rig.alice.say("later", reply_to=root, mention=False)
    earlier = await rig.adapter.earlier_messages(address_of(root.thread), mention.id)
    assert earlier == [
        ("Alice", "a < b"),
        ("Sayso", "Refund\namount: 9"),
        *(("Bob", str(n)) for n in range(210)),
    ]


async def test_only_full_members_are_members(rig):
    people = [rig.alice, rig.platform.person("gus", guest=True), rig.platform.person("eve", outsider=True)]
    assert [(await rig.adapter.profile(Sender(each.account))).member for each in people] == [
        True,
        False,
        False,
    ]


@pytest.mark.parametrize(("teams", "member"), [(["T2", "T1"], True), (["T2"], False)])
def test_on_a_grid_membership_of_this_workspace_counts(teams, member):
    user = {"id": "W1", "team_id": "T2", "enterprise_user": {"enterprise_id": "E1", "teams": teams}}
    assert profile_of(user, Installation("U0", "B0", "T1")).member is member


async def test_lookups_of_a_person_are_shared_and_a_failure_is_not_kept(rig):
    sender = Sender(rig.alice.account)
    rig.platform.fail("users.info", "500")
    with pytest.raises(TryLater):
        await rig.adapter.profile(sender)
    profiles = await asyncio.gather(*(rig.adapter.profile(sender) for _ in range(20)))
    assert set(profiles) == {await rig.adapter.profile(sender)}
    assert rig.platform.counts["users.info"] == 2


async def test_a_user_group_is_read_afresh(rig):
    group = rig.platform.usergroup("fin", rig.alice)
    assert await rig.adapter.group_members(group) == {rig.alice.account}
    rig.platform.usergroup("fin")
    assert await rig.adapter.group_members(group) == set()
    rig.platform.scopes.remove("usergroups:read")
    with pytest.raises(Refused, match="add the scope usergroups:read"):
        await rig.adapter.group_members(group)


async def test_the_login_page_is_not_taken_for_a_file(rig):
    page = await shared(rig, "page.html", b"<html>mine</html>")
    assert await rig.adapter.download(page, 999) == b"<html>mine</html>"
    rig.platform.on_call.append(lambda call: rig.platform.scopes.discard("files:read"))
    with pytest.raises(Refused, match="login page"):
        await rig.adapter.download(page, 999)


async def test_a_file_that_understates_its_size_is_refused(rig):
    with pytest.raises(Refused, match="larger than 2 bytes"):
        await rig.adapter.download(replace(await shared(rig), size=0), 2)


async def test_a_file_kept_on_another_server_is_not_fetched(rig):
    attachment, requests = await shared(rig), []
    listener, origin = loopback()
    keep_files_at(rig, f"{origin}/file")
    async with serving([Route("/file", lambda request: Response(requests.append(request)))], listener):
        with pytest.raises(Refused, match="outside Slack"):
            await rig.adapter.download(attachment, 9)
    assert requests == []


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://files.slack.com/f", True),
        ("http://files.slack.com/f", False),
        ("https://files.slack.com.example.com/f", False),
        ("https://notslack.com/f", False),
        ("https://files.slack.com@example.com/f", False),
        ("", False),
    ],
)
def test_only_slacks_hosts_may_see_the_token(url, allowed):
    assert may_see_token(URL(url), URL("https://slack.com/api/")) is allowed


async def test_an_upload_can_be_deleted_but_not_edited(rig):
    (part,) = rig.adapter.render(content.File("a.txt", "text/plain", "YWJj"))
    file_id = await rig.adapter.send(rig.dm, part, "key")
    with pytest.raises(MessageGone):
        await rig.adapter.edit(rig.dm, file_id, rig.adapter.render(Markdown("text"))[0])
    await rig.adapter.delete(rig.dm, file_id)
    assert file_id not in rig.platform.files


async def test_an_empty_file_is_announced(rig):
    (message,) = await rig.send(content.File("a.txt", "text/plain", ""))
    assert message.text == "The file a.txt is empty."
