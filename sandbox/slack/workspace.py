"""The workspace's state: people, channels, messages and files."""

import re
import zlib
from dataclasses import replace
from itertools import count
from typing import Any

from ..chats import Chat, File, Message, Place
from ..clock import Clock
from ..person import Person
from ..service import ApiError, Json
from . import reading
from .delivery import APP, BOT, BOT_USER, TEAM, Connection
from .person import SlackPerson

SCOPES = frozenset(
    {
        *("app_mentions:read", "assistant:write", "chat:write", "commands", "files:read", "files:write"),
        *("channels:history", "groups:history", "im:history", "mpim:history", "im:write"),
        *("channels:read", "groups:read", "im:read", "mpim:read", "usergroups:read", "users:read"),
    }
)


def make_id(prefix: str, name: str) -> str:
    """`U0ALICE` for alice."""
    simple = re.fullmatch(r"[a-z0-9]+", name)
    return f"{prefix}0{name.upper()}" if simple else f"{prefix}1{zlib.crc32(name.encode()):08X}"


class Workspace(Connection[SlackPerson]):
    name = "slack"
    bot_token = "xoxb-sandbox"

    def __init__(self, clock: Clock) -> None:
        super().__init__(clock)
        self.scopes = set(SCOPES)
        self.agent_features = True
        self.home_tab = True
        self.paid_plan = True
        self.slash_command = "/sayso"
        self.usergroups: dict[str, list[Person]] = {}
        self.files: dict[str, File] = {}
        self.shares: dict[str, Message] = {}
        """The message that shows each file of the bot's."""
        self.sessions: dict[Place, tuple[str, float]] = {}
        """Each thread's agent status, and when it was set."""
        self.streams: dict[Place, dict[str, bool]] = {}
        """Each thread's open streams, and whether they come in chunks."""
        self.stopped: set[str] = set()
        self.triggers: dict[str, tuple[SlackPerson, float] | None] = {}
        """Who caused each and when. None once it is used."""
        self.response_urls: dict[str, tuple[SlackPerson, Place, Message | None, float, list[Json]]] = {}
        self._ids = count(1)
        self._last_ts = 0

    @property
    def api_url(self) -> str:
        return f"{self.origin}/api/"

    def person(
        self, name: str, *, id: str = "", locale: str = "en", guest: bool = False, outsider: bool = False
    ) -> SlackPerson:
        """An outsider belongs to another organisation, and is here through Slack Connect."""
        user = id or make_id("U", name)
        if user not in self.people:
            direct = Chat(self, f"D{user[1:]}", name, private=True)
            self.people[user] = SlackPerson(self, name, user, locale, direct, guest=guest, outsider=outsider)
        return self.people[user]

    def room(self, name: str, *members: Person, id: str = "") -> Place:
        channel = id or make_id("C", name)
        chat = self.chats.setdefault(channel, Chat(self, channel, name, private=False))
        for member in members:
            chat.admit(member)
        return Place(chat)

    def usergroup(self, name: str, *members: Person, id: str = "") -> str:
        """Set a user group's members. Returns its name in sayso.toml."""
        group = id or make_id("S", name)
        self.usergroups[group] = list(members)
        return f"slack-group:{group}"

    def remove_bot(self, place: Place) -> None:
        place.chat.refusal = "not_in_channel"

    def add_bot(self, place: Place) -> None:
        place.chat.refusal = ""

    def status(self, place: Place) -> str:
        status, since = self.sessions.get(place, ("", 0))
        return "active" if status == "processing" and self.clock() - since > 3600 else status

    def thread_under(self, message: Message) -> Place:
        return Place(message.place.chat, message.place.thread or message.id)

    def new_id(self, prefix: str) -> str:
        return f"{prefix}{next(self._ids):08d}"

    def new_ts(self) -> str:
        self._last_ts = max(self._last_ts + 1, int(self.clock() * 1e6))
        return f"{self._last_ts // 10**6}.{self._last_ts % 10**6:06d}"

    def chat(self, channel: object, *, writing: bool = True) -> Chat:
        person = self.people.get(str(channel))
        chat = person.dm.chat if person else self.chats.get(str(channel))
        if not chat:
            raise ApiError("channel_not_found")
        if writing and chat.refusal:
            raise ApiError(chat.refusal)
        return chat

    def user(self, user: object) -> SlackPerson:
        if user not in self.people:
            raise ApiError("user_not_found")
        return self.people[str(user)]

    def post(self, place: Place, content: Json, author: Person | None = None, **state: Any) -> Message:
        ts = self.new_ts()
        sender = {"user": author.id} if author else {"user": BOT_USER, "bot_id": BOT, "app_id": APP}
        raw = {"type": "message", "ts": ts, "team": TEAM, "text": "", **sender, **content}
        if root := place.chat.find(place.thread):
            raw |= {"thread_ts": root.id, "parent_user_id": root.raw["user"]}
        message = place.chat.put(_read(Message(place, ts, "", self.clock(), author, raw=raw, **state)))
        if self.echoes and not author and not message.only_for:
            self.announce(message)
        return message

    def revise(self, message: Message, content: Json, **state: Any) -> Message:
        revised = replace(message, raw={**message.raw, **content}, edits=message.edits + 1, **state)
        return message.place.chat.put(_read(revised))

    def describe_file(self, file_id: str) -> Json:
        file = self.files[file_id]
        url = f"{self.origin}/slack/files/{file_id}"
        return {
            "id": file_id,
            "name": file.name,
            "title": file.name,
            "mimetype": file.media_type,
            "size": len(file.data),
            "url_private": url,
            "url_private_download": url,
            **({"subtype": "slack_audio"} if file.voice else {}),
        }


def _read(message: Message) -> Message:
    raw = message.raw
    return replace(message, text=reading.plain_text(raw), buttons=reading.buttons(raw.get("blocks", [])))
