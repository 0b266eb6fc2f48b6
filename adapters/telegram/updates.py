"""Telegram's updates as events."""

import mimetypes
import re
from collections import deque

from ..events import Address, Attachment, ChatMoved, Event, Message, Press, Sender, Stop
from .calls import Json

PLATFORM = "telegram"
UPDATE_KINDS = ["message", "callback_query", "stopped_message_generation"]

_COMMAND = re.compile(r"/(\w+)(?:@(\w+))?(?!\S)", re.ASCII)
_TELEGRAM_ITSELF = 777000
# An animation also comes as a document, and a venue as a location, so the first match counts.
_FILES = {
    "photo": "image/jpeg",
    "animation": "video/mp4",
    "document": "application/octet-stream",
    "voice": "audio/ogg",
    "audio": "audio/mpeg",
    "video": "video/mp4",
    "video_note": "video/mp4",
    "sticker": "image/webp",
}
_NOT_FILES = ("venue", "location", "contact", "poll", "dice", "story", "game", "checklist", "paid_media")


class UpdateReader:
    def __init__(self, bot: Json) -> None:
        """`bot` is what `getMe` says."""
        self._bot_id = bot["id"]
        self._username = bot["username"].lower()
        self._mention = re.compile(rf"(?<![\w/])@{re.escape(self._username)}\b[,:]? ?", re.ASCII | re.I)
        self._albums_for_us: deque[str] = deque(maxlen=256)

    def event(self, update: Json) -> Event | None:
        """None for what the bot has no use for: edits, service messages, and anything not from a person."""
        key = f"{PLATFORM}:{self._bot_id}:{update['update_id']}"
        if message := update.get("message"):
            return _move(message) or self._message(key, message)
        if (press := update.get("callback_query")) and _is_person(press["from"]) and "data" in press:
            address = _address(press["message"]) if "message" in press else None
            return Press(key, _sender(press["from"]), press["data"], address, _pressed_message(press))
        if stop := update.get("stopped_message_generation"):
            # Drafts exist only in private chats, where the chat is the person.
            chat = stop["chat"]
            return Stop(
                key,
                _sender(chat),
                Address(PLATFORM, str(chat["id"]), str(stop.get("message_thread_id") or "")),
            )
        return None

    def _message(self, key: str, message: Json) -> Message | None:
        # Anonymous admins and channels all share a few ids, so none of them is anybody.
        if "sender_chat" in message or not _is_person(message.get("from")):
            return None
        text, attachments = _text(message), _attachments(message)
        if not text and not attachments:
            return None
        text, mentions = self._mention.subn("", text)
        text = text.strip() if mentions else text
        command = _COMMAND.match(text)
        for_another_bot = bool(command and command[2] and command[2].lower() != self._username)
        if command and not for_another_bot:
            mentions += bool(command[2])
            text = f"/{command[1]}{text[command.end() :]}"
        replied = message.get("reply_to_message", {})
        if "forum_topic_created" in replied:
            replied = {}
        to_us = replied.get("from", {}).get("id") == self._bot_id
        private = message["chat"]["type"] == "private"
        album = str(message.get("media_group_id", ""))
        # Only one item of an album has the caption that names the bot.
        addressed = bool(mentions or command or to_us or (album and album in self._albums_for_us))
        if album and addressed:
            self._albums_for_us.append(album)
        return Message(
            key=key,
            sender=_sender(message["from"]),
            address=_address(message),
            text=text,
            id=str(int(message["message_id"])),
            private=private,
            reach="direct" if private or (addressed and not for_another_bot) else "overheard",
            mentioned=bool(mentions),
            reply_to=str(replied["message_id"]) if to_us else "",
            quoted=_text(message.get("quote") or replied),
            attachments=attachments,
            album=album,
        )


def full_name(user: Json) -> str:
    return " ".join(filter(None, (user.get("first_name"), user.get("last_name"))))


def _pressed_message(press: Json) -> str:
    """A client can send any data from any message, so it counts only if it has such a button."""
    message = press.get("message", {})
    rows = message.get("reply_markup", {}).get("inline_keyboard", ())
    genuine = any(button.get("callback_data") == press["data"] for row in rows for button in row)
    return str(message["message_id"]) if genuine else ""


def _is_person(user: Json | None) -> bool:
    return user is not None and not user.get("is_bot") and user["id"] != _TELEGRAM_ITSELF


def _sender(user: Json) -> Sender:
    return Sender(f"{PLATFORM}:{int(user['id'])}", full_name(user), user.get("language_code", ""))


def _address(message: Json) -> Address:
    # Ordinary chains of replies have a thread id too.
    topic = message.get("message_thread_id", "") if message.get("is_topic_message") else ""
    return Address(PLATFORM, str(int(message["chat"]["id"])), str(topic))


def _move(message: Json) -> ChatMoved | None:
    chat = message["chat"]["id"]
    old, new = message.get("migrate_from_chat_id", chat), message.get("migrate_to_chat_id", chat)
    return ChatMoved(PLATFORM, str(old), str(new)) if old != new else None


def _text(message: Json) -> str:
    """The text or caption, with each hidden link's address after its label."""
    text = message.get("text") or message.get("caption") or ""
    entities = message.get("entities") or message.get("caption_entities") or ()
    links = [(e["offset"] + e["length"], e["url"]) for e in entities if e["type"] == "text_link"]
    if not links:
        return text
    units = bytearray(text.encode("utf-16-le", "surrogatepass"))
    for end, url in sorted(links, reverse=True):
        units[2 * end : 2 * end] = f" ({url})".encode("utf-16-le", "surrogatepass")
    return units.decode("utf-16-le", "replace")


def _attachments(message: Json) -> tuple[Attachment, ...]:
    for kind, usual_type in _FILES.items():
        if file := message.get(kind):
            if kind == "photo":
                file = max(file, key=lambda size: size["width"] * size["height"])
            if file.get("is_video") or file.get("is_animated"):
                usual_type = "video/webm" if file.get("is_video") else "application/x-tgsticker"
            media_type = file.get("mime_type") or usual_type
            name = file.get("file_name") or kind + _extension(media_type)
            return (Attachment(file["file_id"], name, media_type, file.get("file_size", 0)),)
    return tuple(
        Attachment("", kind, f"application/x-telegram-{kind}") for kind in _NOT_FILES if kind in message
    )[:1]


def _extension(media_type: str) -> str:
    # Transcription services go by the name, and not all of them know `.oga`.
    return ".ogg" if media_type == "audio/ogg" else mimetypes.guess_extension(media_type) or ""
