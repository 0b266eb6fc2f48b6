"""The commands that change a conversation, and so wait for their turn."""

from dataclasses import replace

from ..adapters.content import Button, Card
from ..approvals.language import _
from . import history, inbox, places, turns
from .desk import Desk
from .hosting.contract import Continue
from .people import Person
from .requests import store
from .services import Change
from .storage.memory import erase_namespace
from .work import MAIN_AGENT, Command, Entry


async def run(desk: Desk, entry: Entry, command: Command, person: Person) -> None:
    match command.name:
        case "new":
            text = _("This is a new conversation. Requests that are open still work.")
            await _new(desk, entry, text, desk.conversation.agent)
        case "agent":
            await _agent(desk, entry, command)
        case "retry":
            await _retry(desk, entry, command, person)
        case "forget":
            await _forget(desk, entry, command, person)
        case _:
            await history.run(desk, entry, command, person)


async def _new(desk: Desk, entry: Entry, text: str, *agents: str) -> None:
    def start(change: Change) -> places.Place:
        inbox.finish(change, [entry.id])
        desk.answer(change, entry, text)
        return places.start_afresh(change, desk.place, *agents)

    desk.place = await desk.change(start)


async def _agent(desk: Desk, entry: Entry, command: Command) -> None:
    settings = desk.services.settings
    agents = {MAIN_AGENT: settings.agent, **settings.agents}
    by_word = {
        **{f"-{number}": name for number, name in enumerate(agents)},
        **{name.casefold(): name for name in agents},
    }
    if name := by_word.get(command.argument.casefold()):
        text = _("You are now talking to {agent}.").format(agent=name)

        def choose(change: Change) -> None:
            desk.place.fence(change.connection, agent=name)
            desk.answer(change, entry, text)

        await desk.finish(entry, choose)
        desk.place = replace(desk.place, agent=name)
        return
    card = Card(
        text=_("You are talking to {agent}.").format(agent=desk.conversation.agent),
        facts=tuple((name, agent.description) for name, agent in agents.items() if agent.description),
        notes=(_("There is no agent named {agent}.").format(agent=command.argument),)
        if command.argument
        else (),
        buttons=tuple(Button(name, f"do:agent:-{number}") for number, name in enumerate(agents))
        if settings.agents
        else (),
    )
    await desk.reply(entry, card)


async def _retry(desk: Desk, entry: Entry, command: Command, person: Person) -> None:
    conversation = await history.conversation_of(desk, command.argument) or desk.conversation
    last = await desk.last_turn(conversation)
    if not last or last.ending not in ("failed", "stopped") or command.argument not in ("", str(last.id)):
        return await desk.reply(entry, _("There is nothing to retry."))
    # The turn goes on under its speaker's name, so nobody else may start it.
    if not (person.is_same_as(last.speaker) or person.is_operator):
        return await desk.reply(entry, _("Only the requester or an operator can do that."))
    blocking = await desk.services.db.run(store.blocking_at, desk.address)
    if any(request.is_recheck and request.conversation == conversation for request in blocking):
        return await desk.reply(entry, _("I am waiting for a decision."))
    return await turns.run(
        desk, turns.Order((entry,), conversation, last.speaker, Continue(), command.answer_in)
    )


async def _forget(desk: Desk, entry: Entry, command: Command, person: Person) -> None:
    for agent in desk.services.agents.values():
        await erase_namespace(agent.store, person.speaker.store_namespace)
    if command.private:
        # What was remembered is also in each agent's conversation so far.
        text = _("I have erased what I remembered about you. This is a new conversation.")
        await _new(desk, entry, text, *desk.services.agents)
    else:
        await desk.reply(entry, _("I have erased what I remembered about you."))
