"""What is wrong with the set-up, and how to put it right."""

import re
from collections.abc import Sequence

from ..events import Address
from ..protocol import Finding, Moved, PlatformError, TryLater
from .calls import Api, BadToken, Json, is_private

TOKEN_FIX = "Set TELEGRAM_BOT_TOKEN to the token that @BotFather shows under /mybots."
WEBHOOK_IN_THE_WAY_FIX = (
    "Set TELEGRAM_WEBHOOK_URL to use a webhook, or remove it so that polling works: "
    'curl "https://api.telegram.org/bot$TELEGRAM_BOT_TOKEN/deleteWebhook"'
)

_TOKEN = "Telegram token"
_WEBHOOK = "Telegram webhook"
_HTTP_URL = re.compile(r"https?://[^\s/]+\S*")


def bad_setting(token: str, api_url: str, webhook_url: str, webhook_secret: str) -> Finding | None:
    if not re.fullmatch(r"\d+:[\w-]+", token, re.ASCII):
        return Finding(_TOKEN, False, "TELEGRAM_BOT_TOKEN does not look like 123456:ABC-def", TOKEN_FIX)
    if not _HTTP_URL.fullmatch(api_url):
        fix = "Unset it, or give one such as http://127.0.0.1:8081."
        return Finding("Telegram API", False, "TELEGRAM_API_URL is not an HTTP address", fix)
    if webhook_url and not _HTTP_URL.fullmatch(webhook_url):
        fix = "Give one such as https://bot.example.com/telegram/webhook."
        return Finding(_WEBHOOK, False, "TELEGRAM_WEBHOOK_URL is not an HTTP address", fix)
    if webhook_url and not re.fullmatch(r"[\w-]{1,256}", webhook_secret, re.ASCII):
        detail = "A webhook needs a TELEGRAM_WEBHOOK_SECRET of 1 to 256 letters, digits, _ or -"
        return Finding(_WEBHOOK, False, detail, "Make one with: openssl rand -hex 32")
    return None


def failed_greeting(error: PlatformError) -> Finding:
    """Why `getMe` failed."""
    if isinstance(error, BadToken):
        return Finding(_TOKEN, False, "Telegram refused the bot token", TOKEN_FIX)
    return Finding("Telegram API", False, str(error), "Check the network, and TELEGRAM_API_URL if it is set.")


async def diagnose(api: Api, webhook_url: str, chats: Sequence[Address]) -> list[Finding]:
    try:
        bot = await api.call("getMe")
    except PlatformError as error:
        return [failed_greeting(error)]
    return [
        Finding(_TOKEN, True, f"@{bot['username']}"),
        _privacy_mode(bot),
        await _webhook(api, webhook_url),
        *[await _chat(api, bot, chat) for chat in chats],
    ]


def _privacy_mode(bot: Json) -> Finding:
    subject = "Telegram privacy mode"
    if bot.get("can_read_all_group_messages"):
        return Finding(subject, True, "off: mentions in groups arrive")
    # Telegram's default, and no fault in a bot for private chats.
    detail = "on: in groups, commands and replies arrive but @mentions do not, unless the bot is an admin"
    fix = "For mentions, send /setprivacy to @BotFather, choose Disable, and add the bot to each group again."
    return Finding(subject, True, detail, fix)


async def _webhook(api: Api, wanted: str) -> Finding:
    try:
        webhook = await api.call("getWebhookInfo")
    except PlatformError as error:
        return Finding(_WEBHOOK, False, str(error), "Try again.")
    url = webhook.get("url")
    if not url:
        return Finding(_WEBHOOK, True, "will be set at start" if wanted else "none, so polling works")
    # Only its host is shown: other programs often put the token in the path.
    host = re.sub(r"^\w+://(?:[^/]*@)?|[/?].*", "", url)
    if not wanted:
        return Finding(_WEBHOOK, False, f"one at {host} keeps polling from working", WEBHOOK_IN_THE_WAY_FIX)
    if url != wanted:
        fix = "Starting the bot replaces it. If another program needs it, give each its own bot."
        return Finding(_WEBHOOK, False, f"set to another address, at {host}", fix)
    if webhook.get("pending_update_count") and (failure := webhook.get("last_error_message")):
        fix = "Check that the bot runs, and that TELEGRAM_WEBHOOK_URL reaches it over HTTPS."
        return Finding(_WEBHOOK, False, f"Telegram cannot deliver to it: {failure}", fix)
    return Finding(_WEBHOOK, True, f"at {host}")


async def _chat(api: Api, bot: Json, address: Address) -> Finding:
    subject = f"Telegram chat {address.chat}"
    private = is_private(address)
    fix = f"That person must open @{bot['username']} and press Start."
    if not private:
        fix = f"Add @{bot['username']} to the chat, and let it send messages."
    try:
        chat = await api.call("getChat", {"chat_id": address.chat})
        if private:
            return Finding(subject, True, "known to the bot")
        member = await api.call("getChatMember", {"chat_id": address.chat, "user_id": bot["id"]})
    except Moved as moved:
        return Finding(subject, False, "it became a supergroup", f"Write telegram:{moved.new_chat} instead.")
    except PlatformError as error:
        return Finding(subject, False, str(error), "Try again." if isinstance(error, TryLater) else fix)
    if _may_write(chat, member):
        return Finding(subject, True, chat.get("title", ""))
    return Finding(subject, False, f"the bot cannot write there (its status is {member['status']})", fix)


def _may_write(chat: Json, member: Json) -> bool:
    match member["status"]:
        case "administrator" | "creator":
            return chat["type"] != "channel" or member.get("can_post_messages", False)
        case "member":
            return chat.get("permissions", {}).get("can_send_messages", True)
        case "restricted":
            return member["is_member"] and member["can_send_messages"]
        case _:
            return False
