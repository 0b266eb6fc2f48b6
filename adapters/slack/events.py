"""Slack's payloads as the bot's events."""

import re
from dataclasses import dataclass

from ...approvals.question import Json
from ..events import Address, Attachment, Event, HomeOpened, Message, Press, Sender, Stop, Submission
from .blocks import OURS
from .inputs import changed_values
from .modals import data_and_origin

PLATFORM = "slack"
COMMAND_PREFIX = "!"
_SPOKEN = {None, "file_share", "thread_broadcast", "me_message"}
_TOKEN = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")


@dataclass(frozen=True)
class Installation:
    """Who the bot is, and in which workspace."""

    user: str
    bot: str
    team: str

    @classmethod
    def described_by(cls, auth_test: Json) -> Installation:
        return cls(auth_test["user_id"], auth_test.get("bot_id") or "", auth_test["team_id"])

    def wrote(self, message: Json) -> bool:
        return message.get("user") == self.user or (bool(self.bot) and message.get("bot_id") == self.bot)


def is_direct(chat: str) -> bool:
    """`app_mention` events and presses do not name a channel's type, but its id does."""
    return chat.startswith("D")


def parse(body: Json, me: Installation) -> Event | None:
    """None for what is not meant for the bot."""
    if "command" in body:
        return _command(body)
    match body.get("type"):
        case "event_callback":
            return _notification(body["event"], me)
        case "block_actions":
            return _press(body)
        case "view_submission" if body["view"].get("callback_id") == OURS:
            view = body["view"]
            key = f"slack:form:{view['id']}:{body.get('trigger_id') or view.get('hash')}"
            return Submission(
                key, _sender(body["user"]["id"]), data_and_origin(view)[0], changed_values(view)
            )
    return None


def as_typed(text: str) -> str:
    text = _TOKEN.sub(_spell_out, text)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def attachment(file: Json) -> Attachment:
    media_type = file.get("mimetype") or "application/octet-stream"
    if file.get("subtype") == "slack_audio":
        media_type = media_type.replace("video/", "audio/")
    return Attachment(file["id"], file.get("name") or file["id"], media_type, file.get("size") or 0)


def _notification(event: Json, me: Installation) -> Event | None:
    user = event.get("user")
    if not isinstance(user, str) or user == "USLACKBOT":
        return None
    match event.get("type"):
        case "message" | "app_mention":
            # Editing a mention fires `app_mention` again.
            ignored = event.get("bot_id") or user == me.user or "edited" in event
            return None if ignored or event.get("subtype") not in _SPOKEN else _message(event, me)
        case "app_home_opened" if event.get("tab") == "home":
            return HomeOpened(_sender(user))
        case "agent_session_stopped":
            address = Address(PLATFORM, event["channel"], event.get("thread_ts") or "")
            return Stop(f"slack:stop:{address.chat}:{event['event_ts']}", _sender(user), address)
    return None


def _message(event: Json, me: Installation) -> Message:
    chat, ts = event["channel"], event["ts"]
    root = _thread_of(event)
    private = is_direct(chat)
    under_bot = bool(root) and event.get("parent_user_id") == me.user
    continues_chat = private and under_bot
    text, mentions = re.subn(rf"<@{re.escape(me.user)}(?:\|[^<>]*)?>[,:]? ?", "", event.get("text") or "")
    shared = (item.get("text", "") for item in event.get("attachments", ()) if item.get("is_share"))
    return Message(
        key=f"slack:{chat}:{ts}",
        sender=_sender(event["user"]),
        address=Address(PLATFORM, chat, "" if continues_chat else root if private else root or ts),
        text=as_typed(text.strip() if mentions else text),
        id=ts,
        private=private,
        reach="direct" if private or mentions else "follow_up" if root else "overheard",
        mentioned=bool(mentions),
        answer_in=Address(PLATFORM, chat, root) if continues_chat else None,
        reply_to=root if under_bot else "",
        quoted=as_typed("\n\n".join(shared)),
        attachments=tuple(attachment(file) for file in event.get("files", ())),
        joins_thread=bool(root) and not continues_chat,
    )


def _command(body: Json) -> Message:
    chat = body["channel_id"]
    command = as_typed(body.get("text") or "").strip().removeprefix(COMMAND_PREFIX) or "help"
    return Message(
        key=f"slack:command:{body['trigger_id']}",
        sender=_sender(body["user_id"]),
        address=Address(PLATFORM, chat),
        text=COMMAND_PREFIX + command,
        private=is_direct(chat),
    )


def _press(body: Json) -> Press | None:
    action = next(iter(body.get("actions", ())), {})
    if not action.get("action_id", "").startswith(f"{OURS}:"):
        return None
    user = body["user"]["id"]
    container = body.get("container", {})
    chat = container.get("channel_id") or (body.get("channel") or {}).get("id")
    address = None
    if chat and not body.get("view"):
        place = {"ts": container.get("message_ts"), "thread_ts": container.get("thread_ts")}
        address = Address(PLATFORM, chat, _thread_of(place | (body.get("message") or {})))
    key = f"slack:press:{user}:{body.get('trigger_id') or action['action_ts']}"
    return Press(key, _sender(user), action.get("value", ""), address)


def _thread_of(message: Json) -> str:
    """A message with replies names itself as their thread, without being in one."""
    root = message.get("thread_ts") or ""
    return "" if root == message.get("ts") else root


def _sender(user: str) -> Sender:
    return Sender(f"{PLATFORM}:{user}")


def _spell_out(token: re.Match[str]) -> str:
    target, label = token[1], token[2]
    if target[0] in "@#":
        return target[0] + (label or target[1:])
    if target[0] == "!":
        return label or f"@{target[1:]}"
    if not label:
        return target
    # Slack makes a link of a bare domain, address or number, and keeps what was typed as its label.
    typed = (
        target == label or target.partition(":")[2].removeprefix("//") == label or target.startswith("tel:")
    )
    return label if typed else f"{label} ({target})"
