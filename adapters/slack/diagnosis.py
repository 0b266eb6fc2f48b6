"""What can be wrong with a Slack set-up, and how to fix it."""

import asyncio
from collections.abc import Sequence

from ...approvals.errors import SetupError
from ...approvals.question import Json
from ..events import Address
from ..protocol import Finding, PlatformError, Refused, TryLater
from .calls import Api
from .events import Installation

_BOT_TOKEN_FIX = "Set SLACK_BOT_TOKEN to the Bot User OAuth Token (xoxb-…) under OAuth & Permissions."
_APP_TOKEN_FIX = (
    "Set SLACK_APP_TOKEN to an app-level token (xapp-…) with the scope connections:write, "
    "from Basic Information, and turn on Socket Mode."
)
_NETWORK_FIX = "Check the network, any proxy and SLACK_API_URL."
_PAUSES = (0.2, 1)
_LONGEST_PAUSE = 60
NO_DELIVERY = Finding(
    "Slack events",
    False,
    "Slack has no way to deliver events",
    "Set SLACK_APP_TOKEN for Socket Mode, or SLACK_SIGNING_SECRET for HTTP.",
)


def require(finding: Finding) -> None:
    if not finding.ok:
        raise SetupError(f"{finding.subject}: {finding.detail}. {finding.fix}")


async def check_bot_token(api: Api) -> tuple[Finding, Installation | None]:
    subject = "Slack bot token"
    try:
        me = await _call_patiently(api, "auth.test")
    except PlatformError as error:
        return _failed(subject, error, _BOT_TOKEN_FIX), None
    if api.token.startswith(("xoxp-", "xapp-")) or "user_id" not in me:
        return Finding(subject, False, "this is not a bot's token", _BOT_TOKEN_FIX), None
    finding = Finding(subject, True, f"@{me.get('user')} in {me.get('team')}")
    return finding, Installation.described_by(me)


async def check_app_token(api: Api, app_token: str) -> Finding:
    subject = "Slack app token"
    try:
        await _call_patiently(api, "apps.connections.open", token=app_token)
    except PlatformError as error:
        return _failed(subject, error, _APP_TOKEN_FIX)
    return Finding(subject, True, "Socket Mode")


async def check_scopes(api: Api, needed: Sequence[str]) -> Finding:
    subject = "Slack scopes"
    try:
        granted = await api.granted_scopes()
    except PlatformError as error:
        return _failed(subject, error, _BOT_TOKEN_FIX)
    if granted is None:
        return Finding(subject, True, "not checked, because the server does not list them")
    if missing := ", ".join(sorted(set(needed) - granted)):
        fix = (
            "Add them under OAuth & Permissions, or paste in `sayso slack-manifest`, then reinstall the app."
        )
        return Finding(subject, False, f"missing {missing}", fix)
    return Finding(subject, True, f"all {len(needed)} granted")


async def check_channel(api: Api, chat: Address) -> Finding:
    """Only a member may read a channel, and reading needs no further scope."""
    subject = f"Slack channel {chat.chat}"
    try:
        await api.call("conversations.history", channel=chat.chat, limit=1)
    except PlatformError as error:
        fix = "Use the id from the channel's details (C…), and /invite the bot there."
        return _failed(subject, error, fix)
    return Finding(subject, True, "the bot is a member")


async def _call_patiently(api: Api, method: str, **arguments: str) -> Json:
    """Replicas that start together can meet a 429, which says nothing about the set-up."""
    for pause in _PAUSES:
        try:
            return await api.call(method, **arguments)
        except TryLater as error:
            await asyncio.sleep(min(error.after + pause, _LONGEST_PAUSE))
    return await api.call(method, **arguments)


def _failed(subject: str, error: PlatformError, fix: str) -> Finding:
    return Finding(subject, False, str(error), fix if isinstance(error, Refused) else _NETWORK_FIX)
