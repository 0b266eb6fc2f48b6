"""The adapter protocol, for Telegram."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from telegram.constants import BotCommandLimit

from ...approvals.errors import SetupError
from ...approvals.identity import Account
from ...approvals.language import TRANSLATED, _, in_language
from ..content import Card, Content, File, Markdown
from ..events import Address, Attachment, Receiver, Sender
from ..protocol import Finding, Part, PlatformError, Preview, Profile, Refused, Status, TryLater
from . import diagnosis, sending
from .calls import Api, Json
from .cards import card_parts, ellipsis
from .intake import Intake
from .markdown import styled
from .polling import poll
from .preview import TelegramPreview, keep_typing
from .text import messages, shortened
from .updates import PLATFORM, UPDATE_KINDS, full_name
from .webhook import WEBHOOK_PATH, take_update, webhook_address

logger = logging.getLogger(__name__)

_PAUSES_AT_START = (0.2, 1)
_LONGEST_PAUSE_AT_START = 30


class TelegramAdapter:
    platform = PLATFORM
    command_prefix = "/"
    modal_fields = 0

    def __init__(
        self,
        token: str,
        *,
        webhook_url: str | None = None,
        webhook_secret: str | None = None,
        api_url: str | None = None,
        pace: bool = True,
    ) -> None:
        token = token.strip()
        self._api = Api(token, (api_url or "https://api.telegram.org").rstrip("/"), pace=pace)
        self._webhook_url = webhook_address(webhook_url) if webhook_url else ""
        self._webhook_secret = webhook_secret or ""
        self._bad_setting = diagnosis.bad_setting(
            token, self._api.url, self._webhook_url, self._webhook_secret
        )
        self._intake: Intake | None = None
        self._typing: dict[Address, asyncio.Task[None]] = {}
        self.one_listener = not webhook_url

    async def connect(self, receive: Receiver, commands: Sequence[tuple[str, str]]) -> None:
        if self._bad_setting:
            raise _setup_error(self._bad_setting)
        try:
            bot = await self._call_patiently("getMe")
        except PlatformError as error:
            await self.close()
            raise _setup_error(diagnosis.failed_greeting(error)) from None
        self._intake = Intake(self._api, bot, receive)
        for language in ("", *TRANSLATED):
            await self._publish(commands, language)
        if self._webhook_url:
            await self._set_webhook()

    def routes(self) -> list[Route]:
        async def webhook(request: Request) -> Response:
            return Response(status_code=await take_update(request, self._webhook_secret, self._intake))

        return [Route(WEBHOOK_PATH, webhook, methods=["POST"])] if self._webhook_url else []

    async def listen(self) -> None:
        if self._intake is None:
            raise RuntimeError("Call connect() before listen().")
        if not self._webhook_url:
            await poll(self._api, self._intake)

    async def close(self) -> None:
        """The webhook stays: other replicas use it, and Telegram keeps the updates while none is up."""
        intake, self._intake = self._intake, None
        while self._typing:
            self._typing.popitem()[1].cancel()
        if intake:
            await intake.close()
        await self._api.close()

    def render(self, content: Content) -> list[Part]:
        match content:
            case Markdown():
                return messages(*styled(content.text)) or [ellipsis()]
            case Card():
                return card_parts(content)
            case File():
                return [
                    {
                        "file": {
                            "name": content.name,
                            "media_type": content.media_type,
                            "base64": content.base64,
                        }
                    }
                ]

    async def send(self, address: Address, part: Part, key: str) -> str:
        return await sending.send(self._api, address, part)

    async def find(self, address: Address, key: str) -> str | None:
        """A bot cannot read a chat's history."""
        return None

    async def edit(self, address: Address, message_id: str, part: Part) -> None:
        await sending.edit(self._api, address, message_id, part)

    async def delete(self, address: Address, message_id: str) -> None:
        await sending.delete(self._api, address, message_id)

    def preview(self, address: Address, reader: Account, opened: Callable[[str], Awaitable[None]]) -> Preview:
        return TelegramPreview(self._api, address, opened)

    async def set_status(self, address: Address, status: Status) -> None:
        if typing := self._typing.pop(address, None):
            typing.cancel()
        if status == "working":
            self._typing[address] = asyncio.create_task(keep_typing(self._api, address))

    def thread_under(self, address: Address, message_id: str) -> Address:
        """Replies stay in the chat or topic."""
        return address

    async def direct_address(self, account: Account) -> Address:
        return Address.parse(account)

    async def profile(self, sender: Sender) -> Profile:
        name, locale = sender.name, sender.locale
        if not name:
            # Unlike getChat, this can tell the person's language.
            own_chat = Address.parse(sender.account).chat
            with suppress(PlatformError):
                member = await self._api.call("getChatMember", {"chat_id": own_chat, "user_id": own_chat})
                name, locale = full_name(member["user"]), member["user"].get("language_code")
        return Profile(name or sender.account, locale or "en")

    async def group_members(self, group: str) -> frozenset[Account]:
        """Telegram lists no group's members for a bot."""
        return frozenset()

    async def earlier_messages(self, address: Address, before: str) -> list[tuple[str, str]]:
        return []

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        if not attachment.id:
            raise Refused(f"a Telegram {attachment.name} is not a file")
        if attachment.size > limit:
            raise Refused(f"the file is larger than {limit:,} bytes")
        return await self._api.download(attachment.id, limit)

    async def diagnose(self, chats: Sequence[Address]) -> list[Finding]:
        if self._bad_setting:
            return [self._bad_setting]
        try:
            return await diagnosis.diagnose(self._api, self._webhook_url, chats)
        finally:
            if self._intake is None:
                await self._api.close()

    async def _publish(self, commands: Sequence[tuple[str, str]], language: str) -> None:
        """The menu for the language "" is for everyone whose own has none."""
        with in_language(language):
            menu = [
                {"command": name, "description": shortened(_(description), BotCommandLimit.MAX_DESCRIPTION)}
                for name, description in commands
            ]
        try:
            await self._api.call("setMyCommands", {"commands": menu, "language_code": language})
        except PlatformError as error:
            logger.warning("The commands work, but Telegram's menu of them was not updated: %s", error)

    async def _set_webhook(self) -> None:
        webhook = {
            "url": self._webhook_url,
            "secret_token": self._webhook_secret,
            "allowed_updates": UPDATE_KINDS,
        }
        try:
            await self._call_patiently("setWebhook", webhook)
        except PlatformError as error:
            await self.close()
            fix = "TELEGRAM_WEBHOOK_URL must be a public HTTPS address on port 443, 80, 88 or 8443."
            raise SetupError(f"{error}. {fix}") from None

    async def _call_patiently(self, method: str, parameters: Json | None = None) -> Any:
        """A passing fault, or replicas that start together and meet a 429, should not stop the start."""
        for pause in _PAUSES_AT_START:
            try:
                return await self._api.call(method, parameters)
            except TryLater as error:
                await asyncio.sleep(min(error.after + pause, _LONGEST_PAUSE_AT_START))
        return await self._api.call(method, parameters)


def _setup_error(finding: Finding) -> SetupError:
    return SetupError(f"{finding.detail}. {finding.fix}")
