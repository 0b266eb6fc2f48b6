"""Recognises the commands that people type, and answers those that need not wait for a turn."""

import logging
import re
from collections.abc import Sequence

from ..adapters.content import Card
from ..adapters.events import Message
from ..approvals.language import _
from . import drafts, inbox, outbox
from .desk import Desk, Waiting
from .drafts import Draft
from .people import Person
from .requests import cards, store
from .requests.model import Request
from .requests.pending import waiting_for
from .services import Change
from .storage.tables import requests
from .work import Command, Entry

log = logging.getLogger(__name__)

_TRUSTED_ONLY = ("undo", "history", "agent", "point", "rewind", "redo")
_ALIASES = {"/start": "help", "/cancel": "stop"}
_NEED_NO_CONVERSATION = ("help", "pending", "forget")
_COMMAND = re.compile(r"\s*([/!／！]?)([a-z]+)(?:\s+(\S{1,100}))?\s*", re.IGNORECASE | re.ASCII)


def menu() -> dict[str, str]:
    return {
        "new": _("Start a new conversation"),
        "status": _("What is running or waiting here"),
        "pending": _("Requests that wait for you"),
        "stop": _("Stop the running turn, or close a form"),
        "retry": _("Go on after a failure or a stop"),
        "undo": _("Take back the last turn"),
        "history": _("Go back to an earlier point"),
        "agent": _("Choose an agent"),
        "forget": _("Erase what is remembered about you"),
        "help": _("Show the commands"),
    }


def parse(desk: Desk, message: Message) -> Command | None:
    """A word alone is for the agent, since "new" may answer "new or used?". `stop` is the exception."""
    if (
        message.attachments
        or message.reach == "overheard"
        or not (found := _COMMAND.fullmatch(message.text[:200]))
    ):
        return None
    prefix, name, argument = found[1], found[2].lower(), found[3] or ""
    name = _ALIASES.get(prefix + name, name)
    meant = prefix or (message.mentioned and not message.private) or (name == "stop" and desk.running)
    if not meant or name not in menu() or (argument and name != "agent"):
        return None
    if not (message.id or message.private or name in _NEED_NO_CONVERSATION):
        name, argument = "misplaced", name  # A slash command in a channel comes without its thread.
    return Command(name, argument, message.sender, message.private, str(message.answer_in or message.address))


async def refuse_stranger(desk: Desk, entry: Entry, person: Person) -> None:
    platform = person.account.partition(":")[0]
    names = [*desk.services.settings.access_names(platform), person.account]
    line = f"{platform} = [" + ", ".join(f'"{name}"' for name in names) + "]"
    log.warning(
        "Refused %s. To admit them, put this under [access] in sayso.toml: %s",
        person.account,
        line,
        extra={"action": "refuse"},
    )
    text = _("Sorry, you have no access to this bot. To get it, give its operator your id: {account}")
    await desk.reply(entry, text.format(account=person.account))


async def sort(
    desk: Desk,
    entry: Entry,
    command: Command,
    person: Person,
    blocking: Sequence[Request],
    open_drafts: Sequence[Draft],
) -> Waiting | None:
    """Answer the command now, or give it back to wait for its turn."""
    own_drafts = [draft for draft in open_drafts if draft.account == person.account]
    if command.name == "stop" and own_drafts and command.argument != "button":
        await desk.change(drafts.discard, own_drafts[0])
        return await desk.reply(entry, _("The form is closed."))
    # An approver needs no access, and has to start the bot before it may write to them.
    if command.name == "pending" or (command.name == "help" and not person.admitted):
        return await _pending(desk, entry, command, person)
    if not person.admitted:
        return await refuse_stranger(desk, entry, person)
    if command.name in _TRUSTED_ONLY and not person.speaker.trusted:
        return await desk.reply(entry, _("That command is not available to you."))
    match command.name:
        case "help":
            await _help(desk, entry, person)
        case "status":
            await _status(desk, entry, blocking)
        case "stop":
            await _stop(desk, entry, person)
        case "misplaced":
            text = _("Here each thread is a conversation of its own. Write {command} in the thread.")
            prefix = desk.services.adapter(desk.address).command_prefix
            await desk.reply(entry, text.format(command=prefix + command.argument))
        case _:
            return Waiting(entry, person)
    return None


async def _help(desk: Desk, entry: Entry, person: Person) -> None:
    prefix = desk.services.adapter(desk.address).command_prefix
    offered = {
        name: text for name, text in menu().items() if person.speaker.trusted or name not in _TRUSTED_ONLY
    }
    card = Card(
        text=_("Write to me as you would to a colleague. When something needs a decision, I send a card."),
        facts=tuple((prefix + name, text) for name, text in offered.items()),
    )
    await desk.reply(entry, card)


async def _status(desk: Desk, entry: Entry, blocking: Sequence[Request]) -> None:
    conversation = desk.conversation
    last = await desk.last_turn(conversation)

    def report(change: Change) -> None:
        waiting = store.open_at(change.connection, desk.address)
        if desk.running:
            state = _("I am working on it.")
        elif any(request.conversation == conversation for request in blocking):
            state = _("I am waiting for a decision.")
        elif last and last.ending in ("failed", "stopped"):
            state = _("The last turn did not finish.")
        else:
            state = _("Nothing is running.")
        facts = [(_("Conversation"), conversation.id)]
        facts += [(_("Agent"), conversation.agent)] if change.settings.agents else []
        facts += [(_("Open request"), f"{cards.subject(request)} ({request.id})") for request in waiting]
        held = inbox.count_held(change.connection, desk.address)
        facts += [(_("Messages waiting"), str(held))] if held else []
        desk.answer(change, entry, Card(text=state, facts=tuple(facts)))

    await desk.finish(entry, report)


async def _stop(desk: Desk, entry: Entry, person: Person) -> None:
    running = desk.running
    if running is None:
        return await desk.reply(entry, _("Nothing is running."))
    if not (person.speaker.trusted or running.account == person.account):
        return await desk.reply(entry, _("Only the person who asked can stop this."))
    if running.action:
        text = _("I am carrying out the decision on {action}, which cannot be stopped halfway.")
        return await desk.reply(entry, text.format(action=running.action))
    running.end("asked")
    return await desk.finish(entry)


async def _pending(desk: Desk, entry: Entry, command: Command, person: Person) -> None:
    waiting, more = await waiting_for(desk.services, person)
    if not waiting:
        return await (
            desk.reply(entry, _("Nothing waits for you."))
            if person.admitted
            else refuse_stranger(desk, entry, person)
        )
    # Others in a shared chat may have no business with these requests.
    adapter = desk.services.adapter(person.account)
    address = command.answer_in if command.private else str(await adapter.direct_address(person.account))

    def post(change: Change) -> None:
        locked = store.lock_all(change, requests.c.id.in_([request.id for request, _role in waiting]))
        present = {request.id: request for request in locked}
        for request, role in waiting:
            store.post_copy(change, present[request.id], address, role, person.speaker.locale, str(entry.id))
        if more:
            outbox.notify(
                change,
                address,
                f"more:{entry.id}",
                _("More requests wait. Ask again once these are decided."),
            )
        if not command.private:
            desk.answer(change, entry, _("I have sent you what waits, in private."))

    return await desk.finish(entry, post)
