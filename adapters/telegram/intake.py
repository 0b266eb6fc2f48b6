"""Handing an update to the bot, and showing its response."""

import asyncio
import logging
from collections import Counter
from collections.abc import Coroutine
from typing import Any

from telegram.constants import CallbackQueryLimit

from ..content import Card
from ..events import Event, Message, Receiver
from ..protocol import PlatformError
from .calls import Api, Json
from .cards import card_parts
from .sending import send
from .text import shortened
from .updates import UpdateReader

logger = logging.getLogger(__name__)

_WAITING_REPLIES_PER_CHAT = 10


class Intake:
    """Responses go out on the side, so that a chat that is slow to take them holds up no other."""

    def __init__(self, api: Api, bot: Json, receive: Receiver) -> None:
        self._api = api
        self._reader = UpdateReader(bot)
        self._receive = receive
        self._responses: set[asyncio.Task[None]] = set()
        self._waiting_replies: Counter[str] = Counter()

    def read(self, update: Json) -> Event | None:
        try:
            return self._reader.event(update)
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            logger.warning(
                "Skipped Telegram update %s, which is malformed: %r", update.get("update_id"), error
            )
            return None

    async def deliver(self, update: Json, event: Event | None) -> bool:
        """Whether Telegram may forget the update."""
        try:
            text = (await self._receive(event)).text if event else ""
        except Exception:
            logger.exception("Could not store Telegram update %s; it will come again", update["update_id"])
            return False
        if isinstance(press := update.get("callback_query"), dict) and "id" in press:
            self._respond(self._answer(press["id"], text))
        elif text and isinstance(event, Message):
            self._queue_reply(event, text)
        return True

    async def let_responses_out(self, seconds: float = 0.25) -> None:
        if self._responses:
            await asyncio.wait(self._responses, timeout=seconds)

    async def close(self) -> None:
        await self.let_responses_out(2)
        for response in self._responses:
            response.cancel()
        await asyncio.gather(*self._responses, return_exceptions=True)

    def _queue_reply(self, message: Message, text: str) -> None:
        # Someone who floods a chat must not use up its quota on refusals.
        if self._waiting_replies[message.address.chat] < _WAITING_REPLIES_PER_CHAT:
            self._waiting_replies[message.address.chat] += 1
            self._respond(self._reply(message, text))

    def _respond(self, response: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(response)
        self._responses.add(task)
        task.add_done_callback(self._responses.discard)

    async def _answer(self, press_id: str, text: str) -> None:
        alert = {
            "text": shortened(text, CallbackQueryLimit.ANSWER_CALLBACK_QUERY_TEXT_LENGTH),
            "show_alert": True,
        }
        try:
            await self._api.call(
                "answerCallbackQuery", {"callback_query_id": press_id, **(alert if text else {})}
            )
        except PlatformError as error:
            logger.info("A press was stored but could not be answered: %s", error)

    async def _reply(self, message: Message, text: str) -> None:
        chat = message.address.chat
        try:
            for part in card_parts(Card(text=text)):
                await send(self._api, message.address, part, reply_to=message.id)
        except PlatformError as error:
            logger.warning("Could not reply in %s: %s", message.address, error)
        finally:
            self._waiting_replies[chat] -= 1
            if not self._waiting_replies[chat]:
                del self._waiting_replies[chat]
