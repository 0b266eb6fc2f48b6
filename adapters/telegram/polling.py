"""Long polling. Asking with a higher offset makes Telegram forget what lies below it."""

import asyncio
import logging
import time
from collections import defaultdict

from ..events import ChatMoved, Event
from ..protocol import PlatformError, TryLater
from .calls import Api, BadToken, Json, OtherListener
from .diagnosis import TOKEN_FIX, WEBHOOK_IN_THE_WAY_FIX
from .intake import Intake
from .updates import UPDATE_KINDS

logger = logging.getLogger(__name__)

_POLL_SECONDS = 25
_SHORTEST_EMPTY_POLL = 0.1
_FIRST_PAUSE = 0.2
_LONGEST_PAUSE = 5


async def poll(api: Api, intake: Intake) -> None:
    offset: int | None = None
    stored: set[int] = set()
    pause = _FIRST_PAUSE
    while True:
        began = time.monotonic()
        try:
            updates = await _fetch(api, offset)
        except PlatformError as error:
            logger.warning("%s. %s", error, _fix(error))
            pause = max(pause, error.after) if isinstance(error, TryLater) else pause
        else:
            ids = [update["update_id"] for update in updates]
            stored.intersection_update(ids)
            await _deliver(intake, updates, stored)
            failed = [each for each in ids if each not in stored]
            # No high-water mark is kept, because ids start anew after a quiet week.
            offset = min(failed) if failed else max(ids) + 1 if ids else None
            if not failed:
                pause = _FIRST_PAUSE
                stored.clear()
                if not updates:
                    await asyncio.sleep(began + _SHORTEST_EMPTY_POLL - time.monotonic())
                continue
        await asyncio.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)


async def _fetch(api: Api, offset: int | None) -> list[Json]:
    parameters = {"offset": offset, "timeout": _POLL_SECONDS, "allowed_updates": UPDATE_KINDS}
    updates = await api.call("getUpdates", parameters, timeout=_POLL_SECONDS + 10)
    if not isinstance(updates, list):
        raise TryLater("Telegram getUpdates: not a list of updates")
    return [
        update for update in updates if isinstance(update, dict) and isinstance(update.get("update_id"), int)
    ]


async def _deliver(intake: Intake, updates: list[Json], stored: set[int]) -> None:
    """Chats side by side, each in order. A chat stops at its first failure, so that nothing overtakes."""

    async def in_order(queue: list[tuple[Json, Event | None]]) -> None:
        for update, event in queue:
            if not await intake.deliver(update, event):
                return
            stored.add(update["update_id"])

    events = [(update, intake.read(update)) for update in updates if update["update_id"] not in stored]
    renamed = {event.new_chat: event.old_chat for _, event in events if isinstance(event, ChatMoved)}
    queues: defaultdict[str, list[tuple[Json, Event | None]]] = defaultdict(list)
    for update, event in events:
        chat = _chat_of(event)
        queues[renamed.get(chat, chat)].append((update, event))
    await asyncio.gather(*map(in_order, queues.values()))
    await intake.let_responses_out()


def _chat_of(event: Event | None) -> str:
    if isinstance(event, ChatMoved):
        return event.old_chat
    address = getattr(event, "address", None)
    return address.chat if address else ""


def _fix(error: PlatformError) -> str:
    if isinstance(error, BadToken):
        return TOKEN_FIX
    if not isinstance(error, OtherListener):
        return "Trying again."
    if "webhook" in str(error).lower():
        return WEBHOOK_IN_THE_WAY_FIX
    return "Another program polls with this token. Stop it, or give each program its own bot."
