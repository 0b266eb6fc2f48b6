"""Calls to the Bot API: paced, and failing only with the protocol's errors."""

from typing import Any

from telegram import Bot
from telegram.error import BadRequest, ChatMigrated, Conflict, Forbidden, InvalidToken, TelegramError

from ..events import Address
from ..pacing import Pacer, Rate
from ..protocol import Moved, PlatformError, Refused, TryLater
from .transport import TOKEN_PLACEHOLDER, RateLimited, Transport, Unreachable

Json = dict[str, Any]

# A full burst and the steady rate together stay within Telegram's windows.
_PRIVATE_CHAT = Rate(1, burst=3)
_GROUP = Rate(15 / 60, burst=5)
_ALL_CHATS = Rate(25, burst=4)
_SIGNALS = Rate(1.1, burst=5)
_LONGEST_HOLD_TO_SIT_OUT = 3


class BadToken(Refused):
    pass


class BadCall(Refused):
    """Telegram's 400."""

    def says(self, *phrases: str) -> bool:
        cause = str(self).lower()
        return any(phrase in cause for phrase in phrases)


class OtherListener(TryLater):
    """Telegram's 409: another poller, or a webhook."""


def is_private(address: Address) -> bool:
    return address.chat.isdigit()


def destination(address: Address) -> Json:
    return {"chat_id": address.chat, "message_thread_id": address.thread or None}


class _JsonBot(Bot):
    """Leaves answers as JSON. The typed methods fail a whole batch of updates over one that is malformed."""

    async def call(self, method: str, parameters: Json, timeout: float | None) -> Any:
        return await self._post(method, parameters, read_timeout=timeout)


class Api:
    def __init__(self, token: str, url: str, *, pace: bool) -> None:
        self.url = url
        self._pacer = Pacer(enabled=pace)
        self._transport = Transport(token, url)
        self._bot = _JsonBot(
            TOKEN_PLACEHOLDER, f"{url}/bot", request=self._transport, get_updates_request=self._transport
        )

    async def call(
        self, method: str, parameters: Json | None = None, *, quota: str = "", timeout: float | None = None
    ) -> Any:
        """Call at once. A 429 holds `quota`, which is the method unless one is given."""
        quota = quota or method
        if held := self._pacer.held_for(quota):
            raise TryLater(f"Telegram {method}: too many requests", after=held)
        try:
            return await self._bot.call(method, dict(parameters or {}), timeout)
        except TelegramError as error:
            if isinstance(error, RateLimited):
                self._pacer.hold(quota, error.seconds)
            raise _translated(method, error) from None
        except KeyError, TypeError, AttributeError:
            raise TryLater(f"Telegram {method}: not a Bot API answer", maybe_done=True) from None

    async def write(
        self, method: str, address: Address, parameters: Json, timeout: float | None = None
    ) -> Any:
        """Send or edit a message when its turn comes. The two share a quota."""
        if self._pacer.held_for(address.chat) <= _LONGEST_HOLD_TO_SIT_OUT:
            await self._pacer.wait(address.chat, _PRIVATE_CHAT if is_private(address) else _GROUP)
            await self._pacer.wait("all chats", _ALL_CHATS)
        return await self.call(method, parameters, quota=address.chat, timeout=timeout)

    def take_spare_turn(self, group: Address) -> bool:
        """Whether a preview may write to the group now, leaving room for the answer and a card."""
        return self._pacer.try_now(group.chat, _GROUP, spare=2) and self._pacer.try_now(
            "all chats", _ALL_CHATS
        )

    def take_signal_turn(self, address: Address) -> bool:
        """Whether a draft or a typing status may go now. They have a quota of their own."""
        return not self._pacer.held_for(address.chat) and self._pacer.try_now(
            signals(address), _SIGNALS, spare=0
        )

    async def download(self, file_id: str, limit: int) -> bytes:
        file = await self.call("getFile", {"file_id": file_id})
        if file.get("file_size", 0) > limit:
            raise Refused(f"the file is larger than {limit:,} bytes")
        if not file.get("file_path"):
            raise Refused("Telegram offers no download of this file")
        try:
            url = f"{self.url}/file/bot{TOKEN_PLACEHOLDER}/{file['file_path']}"
            return await self._transport.download(url, limit)
        except TelegramError as error:
            raise _translated("download", error) from None

    async def close(self) -> None:
        await self._transport.shutdown()


def signals(address: Address) -> str:
    return f"signals to {address.chat}"


def _translated(method: str, error: TelegramError) -> PlatformError:
    cause = f"Telegram {method}: {error.message[:300]}"
    match error:
        case RateLimited():
            return TryLater(cause, after=error.seconds)
        case ChatMigrated():
            return Moved(str(error.new_chat_id))
        case BadRequest():
            return BadCall(cause)
        case Forbidden():
            return Refused(cause)
        case InvalidToken():
            return BadToken(cause)
        case Conflict():
            return OtherListener(cause)
        case _:
            return TryLater(cause, maybe_done=not isinstance(error, Unreachable))
