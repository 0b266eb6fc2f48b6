"""The adapter against a Telegram emulator that somebody else wrote."""

import asyncio
from pathlib import Path

import httpx
import pytest

from sayso.adapters.content import Button, Card, Markdown
from sayso.adapters.telegram import TelegramAdapter
from tests.adapters.telegram.kit import Inbox

HERE = Path(__file__).parent
TOKEN = "123:emulated"
CHAT = {"id": 7, "type": "private"}

pytestmark = pytest.mark.skipif(
    not (HERE / "node_modules/telegram-test-api").exists(),
    reason="telegram-test-api is not installed; `make test` installs it",
)


@pytest.fixture
async def emulator():
    node = await asyncio.create_subprocess_exec(
        "node", HERE / "telegram_server.cjs", stdout=asyncio.subprocess.PIPE
    )
    try:
        port = int(await node.stdout.readline())
        async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
            yield client
    finally:
        node.terminate()
        await node.wait()


async def test_a_message_leads_to_a_card_that_is_pressed_and_edited(emulator):
    async def as_person(route, **fields):
        person = {"botToken": TOKEN, "date": 1, "from": {"id": 7, "first_name": "Al"}}
        (await emulator.post(route, json=person | fields)).raise_for_status()

    async def bot_messages():
        history = (await emulator.post("/getUpdatesHistory", json={"token": TOKEN})).json()["result"]
        return [entry["message"] for entry in history if "chat_id" in entry.get("message", {})]

    inbox = Inbox()
    adapter = TelegramAdapter(TOKEN, api_url=str(emulator.base_url), pace=False)
    await adapter.connect(inbox.receive, [])
    listening = asyncio.create_task(adapter.listen())
    try:
        await as_person("/sendMessage", chat=CHAT, text="Refund me")
        message = await inbox.next()
        assert (message.text, message.sender.account) == ("Refund me", "telegram:7")

        await adapter.send(message.address, *adapter.render(Markdown("**One** moment")), "answer")
        card = Card("Refund", facts=(("amount", "900"),), buttons=(Button("Approve", "approve:1"),))
        card_id = await adapter.send(message.address, *adapter.render(card), "card")
        answer, shown = await bot_messages()
        assert (answer["text"], shown["text"]) == ("One moment", "Refund\n\namount: 900")

        data = shown["reply_markup"]["inline_keyboard"][0][0]["callback_data"]
        await as_person("/sendCallback", data=data, message={"message_id": int(card_id), "chat": CHAT})
        press = await inbox.next()
        assert (press.data, press.address) == ("approve:1", message.address)

        await adapter.edit(press.address, card_id, *adapter.render(Card("Approved")))
        assert [each["text"] for each in await bot_messages()] == ["One moment", "Approved"]
    finally:
        listening.cancel()
        await adapter.close()
