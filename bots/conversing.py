"""Makes a turn of what someone said, or holds it behind a card."""

import logging
from collections.abc import Awaitable, Callable, Sequence

import sqlalchemy as sa

from ..adapters.events import Message
from ..adapters.protocol import PlatformError
from ..approvals.language import _
from . import attachments, history, holding, inbox, outbox, turns
from .desk import Desk, Waiting
from .hosting.contract import Say
from .people import attributed
from .requests.model import Request
from .services import Change, Services
from .storage import tables
from .text import sendable
from .turns import Order
from .work import Conversation, Entry, Incoming, Prompt

log = logging.getLogger(__name__)


_REWORD = tables.inbox.update().where(
    tables.inbox.c.id == sa.bindparam("entry"), tables.inbox.c.state == "new"
)


async def converse(desk: Desk, chosen: Sequence[Waiting], blocking: Sequence[Request]) -> None:
    entries, person = tuple(each.entry for each in chosen), chosen[0].person
    conversation = entries[0].conversation or desk.conversation
    answer_in = entries[-1].answer_in or desk.address
    messages = [entry.message for entry in entries if entry.message]
    if any(map(attachments.is_spoken, messages)):
        return await _listen(desk, entries, messages)
    if ahead := [each for each in blocking if each.conversation == conversation]:
        return await desk.change(holding.hold, desk.address, entries, conversation, ahead, person)
    if isinstance(prompt := entries[0].task, Prompt):
        files = await history.files_of(desk.services, prompt.redoes) if prompt.redoes else ()
        say = Say(prompt.text, files, prompt.state)
        return await turns.run(
            desk, Order(entries, conversation, prompt.speaker, say, answer_in, prompt.typed)
        )

    assert person
    readings = await _each(desk, entries, messages, attachments.read)
    if readings is None:
        return None
    words = [
        "\n\n".join(filter(None, (_quotation(message), message.text, *reading.texts)))
        for message, reading in zip(messages, readings, strict=True)
    ]
    text = "\n\n".join(filter(None, words))
    blocks = tuple(block for reading in readings for block in reading.blocks)
    if problems := "\n".join(problem for reading in readings for problem in reading.problems):
        await desk.change(outbox.notify, answer_in, f"files:{entries[0].id}", problems)
    earlier = await _earlier_talk(desk, conversation, messages[0])
    if not (text or blocks or earlier):
        await desk.change(inbox.finish, [entry.id for entry in entries[1:]])
        return await desk.reply(entries[0], "" if problems else _("I am here. What can I do for you?"))
    said = attributed(person.speaker, text)
    await turns.run(
        desk, Order(entries, conversation, person.speaker, Say(earlier + said, blocks), answer_in, text)
    )


async def _listen(desk: Desk, entries: Sequence[Entry], messages: Sequence[Message]) -> None:
    """Put the entries back as text, to be sorted again: their words may answer a question or a prompt."""
    heard = await _each(desk, entries, messages, attachments.as_typed)

    def put_back(change: Change) -> None:
        for entry, (message, problems) in zip(entries, heard or (), strict=True):
            if problems:
                desk.answer(change, entry, "\n".join(problems), key=f"voice:{entry.id}")
            if problems and not (message.text or message.attachments):
                inbox.finish(change, [entry.id])
            else:
                change.connection.execute(_REWORD, {"entry": entry.id, "task": Incoming(message)})
        change.inboxes.add(desk.address)

    if heard:
        await desk.change(put_back)


async def _each[T](
    desk: Desk,
    entries: Sequence[Entry],
    messages: Sequence[Message],
    read: Callable[[Services, Message], Awaitable[T]],
) -> list[T] | None:
    """None if someone said `stop` meanwhile, which drops these messages."""

    async def read_all() -> list[T]:
        return [await read(desk.services, message) for message in messages]

    if not any(message.attachments for message in messages):
        return await read_all()
    if (results := await desk.unless_stopped(messages[0].sender.account, read_all())) is None:
        await desk.change(inbox.finish, [entry.id for entry in entries[1:]])
        await desk.reply(entries[0], _("Stopped."))
    return results


def _quotation(message: Message) -> str:
    return "\n".join(f"> {line}" for line in message.quoted.splitlines())


async def _earlier_talk(desk: Desk, conversation: Conversation, message: Message) -> str:
    """What was said in a thread before the bot was called into it."""
    if not message.joins_thread or desk.place.generations or await desk.last_turn(conversation):
        return ""
    try:
        earlier = await desk.services.adapter(desk.address).earlier_messages(message.address, message.id)
    except PlatformError as fault:
        log.warning(
            "A thread could not be read: %s", fault, extra={"action": "read_thread", "address": desk.address}
        )
        return "[The earlier messages of this thread could not be read.]\n\n"
    talk = "\n".join(f"{name}: {text}" for name, text in earlier)[
        -desk.services.settings.limits.message_chars :
    ]
    return sendable(f"[Earlier in this thread]\n{talk}\n[End of earlier messages]\n\n") if talk else ""
