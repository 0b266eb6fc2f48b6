import logging
import socket
import traceback

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from sayso.adapters.content import Markdown
from sayso.adapters.events import Address, Attachment, Sender
from sayso.adapters.protocol import Refused, TryLater
from sayso.approvals.errors import SetupError
from tests.adapters.telegram.kit import address, post


async def test_connecting_outlasts_a_fault_and_publishes_the_menu(telegram, make_adapter, inbox):
    telegram.fail("getMe")
    await make_adapter().connect(inbox.receive, [("new", "Start afresh")])
    assert telegram.commands["default", ""] == [{"command": "new", "description": "Start afresh"}]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"token": "123:hunter2"}, "refused the bot token.*@BotFather"),
        ({"token": "xoxb-hunter2"}, "TELEGRAM_BOT_TOKEN does not look like"),
        ({"api_url": "127.0.0.1:1"}, "TELEGRAM_API_URL"),
        ({"webhook_url": "https://bot.example"}, "TELEGRAM_WEBHOOK_SECRET"),
        ({"webhook_url": "https://bot.example", "webhook_secret": "hunter2!"}, "TELEGRAM_WEBHOOK_SECRET"),
        ({"webhook_url": "http://bot.example", "webhook_secret": "hunter2"}, "public HTTPS address"),
    ],
)
async def test_a_bad_setting_stops_the_start_with_one_line(make_adapter, inbox, options, named):
    with pytest.raises(SetupError, match=named) as failure:
        await make_adapter(**options).connect(inbox.receive, [])
    assert "\n" not in str(failure.value)
    assert "hunter2" not in str(failure.value)


@pytest.mark.parametrize("status", [200, 502])
async def test_the_token_stays_out_of_logs_and_errors(telegram, make_adapter, alice, caplog, status):
    async def echo_the_url(request):
        return web.Response(status=status, text=f"Cannot POST {request.path}")

    caplog.set_level(logging.DEBUG)
    async with RawTestServer(echo_the_url, host="127.0.0.1") as proxy:
        with pytest.raises(TryLater) as failure:
            await post(make_adapter(api_url=str(proxy.make_url(""))), alice.dm, Markdown("hi"))
    ours = [record.getMessage() for record in caplog.records if record.name != "aiohttp.access"]
    written = "".join([*ours, *traceback.format_exception(failure.value)])
    assert "Cannot POST" in written
    assert telegram.token.split(":")[1] not in written


async def test_a_send_that_found_no_server_is_known_not_to_have_happened(make_adapter, alice):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        adapter = make_adapter(api_url=f"http://127.0.0.1:{unanswered.getsockname()[1]}")
        with pytest.raises(TryLater) as failure:
            await post(adapter, alice.dm, Markdown("hi"))
    assert not failure.value.maybe_done


async def test_a_download_of_unstated_size_stops_at_the_limit(make_adapter):
    async def serve(request):
        found = {"ok": True, "result": {"file_path": "a"}}
        return web.json_response(found) if request.method == "POST" else web.Response(body=b"x" * 1000)

    async with RawTestServer(serve, host="127.0.0.1") as server:
        with pytest.raises(Refused, match="larger than 999 bytes"):
            await make_adapter(api_url=str(server.make_url(""))).download(
                Attachment("f", "a", "text/plain"), 999
            )


async def test_a_name_that_the_event_lacks_is_looked_up(adapter, alice):
    assert (await adapter.profile(Sender(alice.account))).name == "Alice"
    assert (await adapter.profile(Sender("telegram:404"))).name == "telegram:404"


async def test_diagnosis_passes_a_sound_set_up_and_changes_nothing(telegram, make_adapter, alice, group):
    findings = await make_adapter().diagnose([address(alice.dm), address(group)])
    assert [(finding.ok, finding.fix) for finding in findings] == [(True, "")] * 5
    assert all(method.startswith("get") for method in telegram.counts)


async def test_diagnosis_gives_each_fault_its_fix(telegram, make_adapter, alice, group):
    telegram.privacy_mode = True
    telegram.set_webhook({"url": f"https://other.example/{telegram.token}"})
    telegram.remove_bot(group)
    old = telegram.room("team", basic=True)
    telegram.moved[old.chat] = group.chat
    chats = [address(group), Address("telegram", "404"), address(old)]
    _, *findings = await make_adapter().diagnose(chats)
    fixes = ["/setprivacy", "deleteWebhook", "Add @sayso_bot", "press Start", f"Write {group.address}"]
    assert all(fix in finding.fix for fix, finding in zip(fixes, findings, strict=True))
    assert [finding.ok for finding in findings] == [True, False, False, False, False]
    assert telegram.token not in str(findings)


async def test_diagnosis_stops_at_a_refused_token(make_adapter):
    (finding,) = await make_adapter("123:wrong").diagnose([])
    assert (finding.ok, finding.detail) == (False, "Telegram refused the bot token")
