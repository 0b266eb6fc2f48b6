"""Everything that the page shows, as JSON."""

from dataclasses import asdict, dataclass
from itertools import count
from typing import Protocol

from ..chats import Chat, Message, Place
from ..person import Person
from ..server import Sandbox
from ..service import Json
from ..slack import Modal, Slack, SlackPerson
from ..slack.blocks import initial_options
from ..slack.reading import text_of
from ..telegram import Telegram
from . import drawing

SHOWN_MESSAGES = 300


@dataclass(frozen=True)
class Starter:
    """A first message to click."""

    title: str
    text: str
    person: Person
    place: Place
    hint: str = ""
    """What to do next."""
    watch: Place | None = None
    """Where the story goes on, to be opened beside it."""


class BotControls(Protocol):
    """What the page needs from whoever runs the bot."""

    starters: list[Starter]
    roles: dict[Person, str]

    def describe(self) -> Json:
        """`state`, `problem`, `graph` and `model`, which is empty for the stand-in."""
        ...

    async def position(self, address: str) -> Json | None:
        """`mermaid`, and the `next` nodes of the conversation there."""
        ...

    async def clock_moved(self) -> None: ...

    async def kill(self) -> None: ...

    async def restart(self) -> None: ...


def snapshot(sandbox: Sandbox, bot: BotControls) -> Json:
    return {
        "offset": sandbox.clock.offset,
        "bot": bot.describe(),
        "starters": [_starter(starter) for starter in bot.starters],
        "slack": _slack(sandbox.slack, bot.roles),
        "telegram": _telegram(sandbox.telegram, bot.roles),
    }


def _starter(starter: Starter) -> Json:
    def where(place: Place) -> Json:
        return {"platform": place.chat.platform.name, "chat": place.chat.id}

    words = {"title": starter.title, "text": starter.text, "hint": starter.hint}
    watch = starter.watch and where(starter.watch)
    return {**words, **where(starter.place), "person": starter.person.id, "watch": watch}


def _slack(slack: Slack, roles: dict[Person, str]) -> Json:
    names = {slack.bot_user: "Sayso"} | {id: person.name.title() for id, person in slack.people.items()}

    def message(shown: Message) -> Json:
        return _message(shown) | {"body": drawing.slack_message(shown.raw, names)}

    def chat(shown: Chat) -> Json:
        statuses = {place.thread: slack.status(place) for place in slack.sessions if place.chat is shown}
        return _chat(shown) | {"messages": [message(each) for each in _recent(shown)], "statuses": statuses}

    def person(shown: SlackPerson) -> Json:
        home = message(shown.home) if shown.home else None
        return _person(shown, roles) | {"home": home, "modal": shown.modal and _modal(shown.modal, names)}

    people = [person(each) for each in slack.people.values()]
    return {"people": people, "chats": [chat(each) for each in slack.chats.values()]}


def _telegram(telegram: Telegram, roles: dict[Person, str]) -> Json:
    def message(shown: Message) -> Json:
        rows, numbers = shown.raw.get("reply_markup", {}).get("inline_keyboard", ()), count()
        quoted = shown.raw.get("reply_to_message", {})
        return _message(shown) | {
            "body": drawing.telegram_message(shown.raw),
            "keyboard": [[{**button, "index": next(numbers)} for button in row] for row in rows],
            "quote": quoted.get("text", ""),
        }

    def chat(shown: Chat) -> Json:
        draft = telegram.draft(Place(shown))
        activity = {"draft": draft and asdict(draft), "action": telegram.status(Place(shown))}
        return _chat(shown) | activity | {"messages": [message(each) for each in _recent(shown)]}

    return {
        "people": [_person(each, roles) for each in telegram.people.values()],
        "chats": [chat(each) for each in telegram.chats.values()],
        "commands": telegram.commands.get(("default", ""), []),
    }


def _person(person: Person, roles: dict[Person, str]) -> Json:
    return {
        "id": person.id,
        "name": person.name.title(),
        "role": roles.get(person, ""),
        "dm": person.dm.chat.id,
    }


def _chat(chat: Chat) -> Json:
    members = sorted(member.id for member in chat.members)
    return {"id": chat.id, "name": chat.name, "private": chat.private, "members": members}


def _recent(chat: Chat) -> list[Message]:
    return Place(chat).messages[-SHOWN_MESSAGES:]


def _message(message: Message) -> Json:
    return {
        "id": message.id,
        "thread": message.place.thread,
        "author": message.author and message.author.id,
        "only_for": message.only_for and message.only_for.id,
        "at": message.at,
        "text": message.text,
        "streaming": message.streaming,
        "wants_reply": message.wants_reply,
        "buttons": [button.data for button in message.buttons],
        "files": [
            {"name": file.name, "type": file.media_type, "voice": file.voice} for file in message.files
        ],
    }


def _modal(modal: Modal, names: dict[str, str]) -> Json:
    numbers, inputs = count(), {each.block["block_id"]: each for each in modal.inputs}

    def draw(block: Json) -> drawing.Node:
        if not (shown := inputs.get(block["block_id"])):
            return drawing.slack_block(block, names, numbers)
        element = block["element"]
        return {
            "input": block["block_id"],
            "label": shown.label,
            "type": "textarea" if element.get("multiline") else element["type"],
            "value": shown.value,
            "options": shown.options,
            "chosen": [text_of(option["text"]) for option in initial_options(element)],
            "hint": text_of(block["hint"]) if "hint" in block else "",
            "optional": block.get("optional", False),
        }

    return {
        "version": modal.view["hash"],
        "title": modal.title,
        "submit": text_of(modal.view["submit"]) if "submit" in modal.view else "",
        "body": [draw(block) for block in modal.view["blocks"]],
        "errors": modal.errors,
    }
