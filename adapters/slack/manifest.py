"""The description from which Slack creates the app."""

import json
import re
from typing import Any
from urllib.parse import quote

SLASH_COMMAND = "/sayso"
NAME_LENGTH = 35

BASE_SCOPES = (
    "app_mentions:read",
    "channels:history",
    "chat:write",
    "commands",
    "files:read",
    "files:write",
    "groups:history",
    "im:history",
    "mpim:history",
    "users:read",
)
_BASE_EVENTS = (
    "app_home_opened",
    "app_mention",
    "message.channels",
    "message.groups",
    "message.im",
    "message.mpim",
)


def scopes(*, user_groups: bool, direct_messages: bool, streaming: bool) -> list[str]:
    """`direct_messages` is for writing to people first, as `send_to = "dm"` does."""
    optional = {"usergroups:read": user_groups, "im:write": direct_messages, "assistant:write": streaming}
    return sorted([*BASE_SCOPES, *(scope for scope, needed in optional.items() if needed)])


def manifest(
    name: str, *, request_url: str | None, user_groups: bool, direct_messages: bool, streaming: bool
) -> dict[str, Any]:
    """`request_url` is the public address of `/slack/events`. Without one, the app uses Socket Mode."""
    name = name.strip()
    if not 1 <= len(name) <= NAME_LENGTH:
        raise ValueError(f"A Slack app's name has 1 to {NAME_LENGTH} characters, not {len(name)}.")
    if request_url and not request_url.startswith("https://"):
        raise ValueError(f"Slack calls only https:// addresses, which {request_url!r} is not.")
    delivery = {"request_url": request_url} if request_url else {}
    command = {
        "command": SLASH_COMMAND,
        "description": "Give the bot a command",
        "usage_hint": "help",
        "should_escape": True,
        **({"url": request_url} if request_url else {}),
    }
    features: dict[str, Any] = {
        "app_home": {
            "home_tab_enabled": True,
            "messages_tab_enabled": True,
            "messages_tab_read_only_enabled": False,
        },
        "bot_user": {"display_name": _handle(name), "always_online": True},
        "slash_commands": [command],
    }
    events: list[str] = [*_BASE_EVENTS]
    if streaming:
        features["agent_view"] = {"agent_description": "An agent that asks before it acts."}
        events.append("agent_session_stopped")
    needed = scopes(user_groups=user_groups, direct_messages=direct_messages, streaming=streaming)
    return {
        "display_information": {"name": name},
        "features": features,
        "oauth_config": {"scopes": {"bot": needed}},
        "settings": {
            "event_subscriptions": {"bot_events": events, **delivery},
            "interactivity": {"is_enabled": True, **delivery},
            "socket_mode_enabled": not request_url,
            "token_rotation_enabled": False,
        },
    }


def creation_link(manifest: dict[str, Any]) -> str:
    compact = json.dumps(manifest, separators=(",", ":"))
    return f"https://api.slack.com/apps?new_app=1&manifest_json={quote(compact, safe='')}"


def _handle(name: str) -> str:
    """A bot user's name allows fewer characters than an app's."""
    return re.sub(r"[^a-z0-9._]+", "-", name.lower()).strip("-") or "sayso"
