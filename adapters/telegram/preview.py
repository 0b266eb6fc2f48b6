"""Signs of work: the answer so far, and the typing status."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from ..events import Address
from ..protocol import PlatformError, TryLater
from ..rendering import laid_out
from .calls import Api, BadCall, Json, destination, is_private, signals
from .markdown import styled
from .sending import NO_LINK_PREVIEW
from .text import messages, room_for, shortened, with_last_line

logger = logging.getLogger(__name__)

_CALL_SECONDS = 5
"""Short, because the answer waits for a call that is under way."""
_LOOK_AGAIN_SECONDS = 0.5
_DRAFT_REFRESH_SECONDS = 20
"""A draft vanishes after 30."""
_TYPING_DELAY_SECONDS = 0.3
_TYPING_REFRESH_SECONDS = 4.5
_PROGRESS_LIMIT = 200


class TelegramPreview:
    """A draft in a private chat. Groups have no drafts, so there it is a message that gets edited."""

    def __init__(self, api: Api, address: Address, opened: Callable[[str], Awaitable[None]]) -> None:
        self._api = api
        self._address = address
        self._opened = opened
        self._draft_id = random.randrange(1, 2**31)
        self._message_id = ""
        self._wanted = ("", "")
        self._shown: tuple[str, str] | None = None
        self._fresh_until = 0.0
        self._ended = False
        self._writing = asyncio.Lock()
        self._keeper: asyncio.Task[None] | None = None

    async def show(self, text: str, progress: str) -> None:
        if self._ended:
            return
        self._wanted = (text, progress)
        self._keeper = self._keeper or asyncio.create_task(self._keep_up())
        await asyncio.shield(self._update())

    async def close(self) -> None:
        self._ended = True
        if self._keeper:
            self._keeper.cancel()
        # An update that is under way must not land on top of the answer.
        async with self._writing:
            pass

    async def _keep_up(self) -> None:
        """Show what had to wait for its turn, and keep a draft from vanishing."""
        while not self._ended:
            await asyncio.sleep(_LOOK_AGAIN_SECONDS)
            await asyncio.shield(self._update())

    async def _update(self) -> None:
        async with self._writing:
            try:
                if not self._ended:
                    await (self._update_draft() if is_private(self._address) else self._update_message())
            except PlatformError as error:
                logger.debug("A preview in %s failed: %s", self._address, error)
                self._ended |= not isinstance(error, TryLater)

    async def _update_draft(self) -> None:
        wanted = self._wanted
        if wanted == self._shown and time.monotonic() < self._fresh_until:
            return
        if self._api.take_signal_turn(self._address):
            # Nothing switches off a draft's link preview, so a draft has no links.
            draft = {"draft_id": self._draft_id, "can_stop": True, **await _frame(*wanted, links=False)}
            await self._call("sendMessageDraft", destination(self._address) | draft, signals(self._address))
            self._shown, self._fresh_until = wanted, time.monotonic() + _DRAFT_REFRESH_SECONDS

    async def _update_message(self) -> None:
        if self._wanted in (self._shown, ("", "")):
            return
        if not self._message_id and self._api.take_spare_turn(self._address):
            await self._open()
        if self._message_id and not self._ended and self._api.take_spare_turn(self._address):
            wanted = self._wanted
            frame = await _frame(*wanted, links=True)
            if frame["text"]:
                message = {"chat_id": self._address.chat, "message_id": self._message_id}
                try:
                    await self._call("editMessageText", message | frame | NO_LINK_PREVIEW, self._address.chat)
                except BadCall as error:
                    if not error.says("not modified"):
                        raise
            self._shown = wanted

    async def _open(self) -> None:
        placeholder = destination(self._address) | {"text": "…", "disable_notification": True}
        try:
            sent = await self._call("sendMessage", placeholder | NO_LINK_PREVIEW, self._address.chat)
        except TryLater as error:
            # A second try could leave two placeholders.
            self._ended |= error.maybe_done
            raise
        try:
            await self._opened(str(sent["message_id"]))
        except BaseException:
            self._ended = True
            raise
        self._message_id = str(sent["message_id"])

    async def _call(self, method: str, parameters: Json, quota: str) -> Json:
        return await self._api.call(method, parameters, quota=quota, timeout=_CALL_SECONDS)


async def _frame(markdown: str, progress: str, *, links: bool) -> Json:
    """The newest message's worth of the answer, above the line of progress."""
    line = shortened(" ".join(progress.split()), _PROGRESS_LIMIT)
    parts = await laid_out(markdown, lambda: messages(*styled(markdown), room=room_for(line), links=links))
    return with_last_line(parts[-1] if parts else {"text": "", "entities": []}, line)


async def keep_typing(api: Api, address: Address) -> None:
    """Until cancelled. It starts late, so that a quick answer costs no call and is not followed by typing."""
    await asyncio.sleep(_TYPING_DELAY_SECONDS)
    while True:
        if api.take_signal_turn(address):
            with suppress(PlatformError):
                typing = destination(address) | {"action": "typing"}
                await api.call("sendChatAction", typing, quota=signals(address), timeout=_CALL_SECONDS)
        await asyncio.sleep(_TYPING_REFRESH_SECONDS)
