"""What a person can do in Telegram."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..chats import Button, Chat, Delivery, File, Message, Place
from ..person import Person
from ..service import Json
from .content import with_detected

if TYPE_CHECKING:
    from .network import Network

BOT: Json = {"id": 7000000001, "is_bot": True, "first_name": "Sayso", "username": "sayso_bot"}
ANONYMOUS_ADMIN = {"id": 1087968824, "is_bot": True, "first_name": "Group", "username": "GroupAnonymousBot"}


@dataclass(frozen=True)
class Query:
    """A press that the bot has yet to answer."""

    presser: Person
    place: Place
    at: float
    answered: asyncio.Event


class TelegramPerson(Person):
    def __init__(self, telegram: Network, name: str, id: str, locale: str, direct: Chat) -> None:
        super().__init__(name, id, locale, direct)
        self.telegram = telegram
        self.anonymous = False
        """Whether they write in groups as an anonymous admin."""

    def describe(self) -> Json:
        language = {"zh": "zh-hans", "zh-cn": "zh-hans"}.get(self.locale.lower(), self.locale.lower())
        return {
            "id": int(self.id),
            "is_bot": False,
            "first_name": self.name.title(),
            "language_code": language,
        }

    async def say(
        self,
        text: str,
        place: Place | None = None,
        *,
        mention: bool = True,
        reply_to: Message | None = None,
        files: Sequence[File] = (),
    ) -> Message:
        place = self._enter(reply_to.place if reply_to else place)
        chat = place.chat
        if chat.private:
            chat.refusal = ""
        elif mention and not reply_to and not text.startswith("/"):
            text = f"@{BOT['username']} {text}".strip()
        contents = [self.telegram.attach(file, _kind_of(file)) for file in files] or [{}]
        contents[0] |= _written(text, captioned=bool(files))
        shared: Json = {"media_group_id": str(next(self.telegram.ids))} if len(files) > 1 else {}
        if self.anonymous and not chat.private:
            shared |= {"from": ANONYMOUS_ADMIN, "sender_chat": self.telegram.describe(chat)}
        sent = [
            self.telegram.post(place, content | shared, self, reply_to, files=tuple(files[index : index + 1]))
            for index, content in enumerate(contents)
        ]
        for message in sent:
            self._announce("message", message)
        return sent[0]

    async def edit(self, message: Message, text: str) -> Message:
        raw = {key: value for key, value in message.raw.items() if not key.endswith("entities")}
        raw |= {**_written(text, captioned=bool(message.files)), "edit_date": int(self.telegram.clock())}
        edited = message.place.chat.put(replace(message, text=text, raw=raw, edits=message.now.edits + 1))
        self._announce("edited_message", edited)
        return edited

    async def command(self, text: str, place: Place | None = None) -> None:
        name, space, rest = text.partition(" ")
        target = f"@{BOT['username']}" if place and not place.chat.private else ""
        await self.say(f"/{name}{target}{space}{rest}", place)

    def can_stop(self, place: Place | None = None) -> bool:
        draft = self.telegram.draft(place or self.dm)
        return bool(draft and draft.can_stop)

    async def stop(self, place: Place | None = None) -> Delivery:
        place = self._enter(place)
        if not self.can_stop(place):
            raise AssertionError("Telegram shows Stop only on a draft that was sent with can_stop.")
        body = {"chat": self.telegram.describe(place.chat), "draft_id": self.telegram.drafts.pop(place).id}
        return self.telegram.emit("stopped_message_generation", body)

    async def _press(self, button: Button, message: Message) -> Delivery:
        telegram, chat = self.telegram, message.place.chat
        query_id = str(next(telegram.ids))
        query = telegram.queries[query_id] = Query(self, message.place, telegram.clock(), asyncio.Event())
        inaccessible = {"message_id": int(message.id), "chat": telegram.describe(chat), "date": 0}
        body = {"id": query_id, "from": self.describe(), "chat_instance": chat.id, "data": button.data}
        body["message"] = inaccessible if message.now.deleted else message.now.raw
        delivery = telegram.emit("callback_query", body)
        with suppress(TimeoutError):
            async with asyncio.timeout(telegram.answer_seconds):
                await query.answered.wait()
                delivery.response = True
                await delivery.over.wait()
        return delivery

    def _announce(self, kind: str, message: Message) -> None:
        if not message.place.chat.refusal and self._reaches_bot(message):
            message.deliveries.append(self.telegram.emit(kind, message.raw))

    def _reaches_bot(self, message: Message) -> bool:
        chat = message.place.chat
        if chat.private or not self.telegram.privacy_mode or chat in self.telegram.administered:
            return True
        if message.text.startswith("/"):
            return message.text.split()[0].partition("@")[2] in ("", BOT["username"])
        replied = message.raw.get("reply_to_message", {})
        return replied.get("from") == BOT and "forum_topic_created" not in replied


def _kind_of(file: File) -> str:
    if file.voice:
        return "voice"
    return "photo" if file.media_type == "image/jpeg" else "document"


def _written(text: str, *, captioned: bool) -> Json:
    keys = ("caption", "caption_entities") if captioned else ("text", "entities")
    return {key: value for key, value in zip(keys, (text, with_detected(text, [])), strict=True) if value}
