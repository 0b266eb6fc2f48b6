"""Telegram's state: people, chats, messages and files."""

import zlib
from dataclasses import dataclass
from itertools import count
from typing import Any

from ..chats import Chat, Delivery, File, Message, Place
from ..clock import Clock
from ..person import Person
from ..service import ApiError, Json
from .content import bad_request
from .delivery import Connection
from .person import BOT, Query, TelegramPerson

DRAFT_SECONDS = 30
ACTION_SECONDS = 5
NOT_STARTED = "Forbidden: bot can't initiate conversation with a user"


@dataclass(frozen=True)
class Draft:
    id: int
    text: str
    can_stop: bool
    at: float


class Network(Connection[TelegramPerson]):
    name = "telegram"
    token = f"{BOT['id']}:sandbox-token-0123456789abcdefghijklm"
    username = BOT["username"]

    def __init__(self, clock: Clock) -> None:
        super().__init__(clock)
        self.privacy_mode = False
        """On, as a new bot has it, a group's plain mentions do not reach the bot."""
        self.answer_seconds = 15.0
        self.commands: dict[tuple[str, str], list[Json]] = {}
        """The menu, by scope and language."""
        self.files: dict[str, File] = {}
        self.queries: dict[str, Query] = {}
        self.drafts: dict[Place, Draft] = {}
        self.actions: dict[Place, tuple[str, float]] = {}
        self.forums: set[Chat] = set()
        self.administered: set[Chat] = set()
        """The groups in which the bot is an admin."""
        self.moved: dict[Chat, Chat] = {}
        self.ids = count(1)

    @property
    def api_url(self) -> str:
        return self.origin

    def person(self, name: str, *, id: str = "", locale: str = "en", started: bool = True) -> TelegramPerson:
        """The bot cannot write first to someone who has not `started` it."""
        user = id or str(10**9 + zlib.crc32(name.encode()))
        if user not in self.people:
            direct = Chat(self, user, name, private=True, refusal="" if started else NOT_STARTED)
            self.people[user] = TelegramPerson(self, name, user, locale, direct)
        return self.people[user]

    def room(self, name: str, *members: Person, id: str = "", basic: bool = False) -> Place:
        """A supergroup, or a `basic` group, which can `migrate`."""
        group = id or f"{'-4' if basic else '-100'}{zlib.crc32(name.encode()):010d}"
        chat = self.chats.setdefault(group, Chat(self, group, name, private=False))
        for member in members:
            chat.admit(member)
        return Place(chat)

    def topic(self, room: Place, name: str) -> Place:
        """Make the group a forum, and open a topic in it."""
        self.forums.add(room.chat)
        place = Place(room.chat, str(len(room.chat.messages) + 1))
        self.post(place, {"forum_topic_created": {"name": name, "icon_color": 7322096}}, deleted=True)
        return place

    def migrate(self, room: Place) -> Place:
        """Turn a basic group into a supergroup, which has another id."""
        old = room.chat
        new = self.moved[old] = self.room(old.name, *old.members).chat
        author = next(iter(self.people[member.id] for member in old.members), None)
        for chat, content in (
            (old, {"migrate_to_chat_id": int(new.id)}),
            (new, {"migrate_from_chat_id": int(old.id)}),
        ):
            self.emit("message", self.post(Place(chat), content, author, deleted=True).raw)
        return Place(new)

    def remove_bot(self, place: Place) -> None:
        """Block the bot in a private chat, or kick it from a group."""
        how = "blocked by the user" if place.chat.private else "kicked from the supergroup chat"
        place.chat.refusal = f"Forbidden: bot was {how}"

    def add_bot(self, place: Place) -> None:
        place.chat.refusal = ""

    def draft(self, place: Place) -> Draft | None:
        draft = self.drafts.get(place)
        return draft if draft and self.clock() - draft.at < DRAFT_SECONDS else None

    def status(self, place: Place) -> str:
        action, since = self.actions.get(place, ("", 0))
        return action if self.clock() - since < ACTION_SECONDS else ""

    def thread_under(self, message: Message) -> Place:
        return message.place

    def emit(self, kind: str, body: Json) -> Delivery:
        return self.deliver(kind, {kind: body})

    def chat(self, chat_id: object) -> Chat:
        if not (chat := self.chats.get(str(chat_id))):
            raise bad_request("chat not found")
        if chat in self.moved:
            problem = "group chat was upgraded to a supergroup chat"
            raise bad_request(problem, migrate_to_chat_id=int(self.moved[chat].id))
        if chat.refusal:
            raise ApiError(chat.refusal)
        return chat

    def describe(self, chat: Chat) -> Json:
        if chat.private:
            return {"id": int(chat.id), "type": "private", "first_name": chat.name.title()}
        kind = "supergroup" if chat.id.startswith("-100") else "group"
        forum = {"is_forum": True} if chat in self.forums else {}
        return {"id": int(chat.id), "type": kind, "title": chat.name, **forum}

    def post(
        self,
        place: Place,
        content: Json,
        author: TelegramPerson | None = None,
        reply_to: Message | None = None,
        **state: Any,
    ) -> Message:
        chat, now = place.chat, self.clock()
        number = len(chat.messages) + 1
        raw = {"message_id": number, "date": int(now), "chat": self.describe(chat)}
        raw |= {"from": author.describe() if author else BOT, **content}
        if place.thread:
            raw |= {"message_thread_id": int(place.thread), "is_topic_message": True}
            reply_to = reply_to or chat.messages.get(place.thread)
        elif reply_to and not chat.private:
            raw["message_thread_id"] = reply_to.raw.get("message_thread_id", int(reply_to.id))
        if reply_to:
            raw["reply_to_message"] = {k: v for k, v in reply_to.now.raw.items() if k != "reply_to_message"}
        if not author:
            self.drafts.pop(place, None)
            self.actions.pop(place, None)
        text = (content.get("text") or content.get("caption", "")).strip()
        return chat.put(Message(place, str(number), text, now, author, raw=raw, **state))

    def attach(self, file: File, kind: str) -> Json:
        """Keep a file, and return the part of a message that stands for it."""
        file_id = f"file{next(self.ids)}"
        self.files[file_id] = file
        about = {"file_id": file_id, "file_unique_id": f"u{file_id}", "file_size": len(file.data)}
        if kind == "photo":
            return {kind: [{**about, "width": 800, "height": 600}]}
        extra = {"duration": 2} if kind == "voice" else {"file_name": file.name}
        return {kind: {**about, "mime_type": file.media_type, **extra}}
