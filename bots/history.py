"""Going back: `undo`, and `history` with its earlier points."""

import secrets
from dataclasses import replace
from datetime import UTC, datetime

from ..adapters.content import Button, Card
from ..adapters.events import Sender
from ..approvals.display import facts_of, visible
from ..approvals.language import _
from ..approvals.plans import steps_in
from ..approvals.question import Json, Question
from . import inbox, turn_log
from .desk import Desk
from .forms import Sheet, text_field, text_sheet
from .hosting import tool_log
from .hosting.mapping import INPUT_ID
from .hosting.plain import messages_in, read_key
from .people import Person, attributed
from .requests import background, opening, store
from .requests.deciding import Refusal
from .requests.masking import mask_request
from .requests.model import Request
from .services import Change, Services
from .storage.tables import requests
from .text import excerpt
from .turn_log import Logged
from .work import Attempt, Command, Conversation, Entry, Prompt

HISTORY_FORMS = ("reword", "state")
POINTS_SHOWN = 10
_STARTED = ("running", "done", "failed")


async def run(desk: Desk, entry: Entry, command: Command, person: Person) -> None:
    db = desk.services.db
    if command.name in ("history", "undo"):
        points = await db.run(turn_log.messages, desk.conversation.id, POINTS_SHOWN)
        if not points:
            return await desk.reply(entry, _("There is nothing to go back to."))
        if command.name == "undo":
            return await _go_back(desk, entry, command, person, points[0])
        return await desk.reply(entry, _points(points[::-1]))
    point = await _turn_here(desk, command.argument)
    if point is None or point.undone or point.conversation != desk.conversation.id:
        return await desk.reply(entry, _("That point is no longer part of this conversation."))
    if command.name == "point":
        return await desk.reply(entry, _point(point, person))
    first = point if command.name == "redo" else await db.run(turn_log.next_message, point)
    if first is None:
        return await desk.reply(entry, _("The conversation already stands there."))
    return await _go_back(desk, entry, command, person, first)


async def conversation_of(desk: Desk, turn_id: str) -> Conversation | None:
    turn = await _turn_here(desk, turn_id)
    return Conversation(turn.conversation, turn.agent) if turn else None


async def history_sheet(services: Services, person: Person, verb: str, turn_id: int) -> Sheet:
    """Say an earlier message again: in other words, or with other state."""
    turn = await services.db.run(turn_log.find, turn_id)
    own = turn is not None and person.admitted and person.speaker.trusted and person.is_same_as(turn.speaker)
    if turn is None or not (person.is_operator or (own and verb == "reword")):
        raise Refusal(
            _("Only an operator can do that.")
            if verb == "state"
            else _("You can change only your own messages.")
        )

    async def redo(text: str, state: Json | None = None) -> str:
        prompt = Prompt(attributed(turn.speaker, text), turn.speaker, state, text, turn.id)
        sender = Sender(person.account, person.speaker.name, person.speaker.locale)
        command = Command("redo", str(turn.id), sender, turn.speaker.private, turn.address, prompt)
        await services.change(
            inbox.add, turn.address, f"redo:{secrets.token_hex(8)}", person.account, command
        )
        return ""

    subject = f"{verb}:{turn.id}"
    if verb == "reword":
        return text_sheet(subject, _("Change the message"), text_field(_("Message"), value=turn.text), redo)
    state = await services.agents[turn.agent].state(turn.conversation, turn.head_before or turn.head)
    state = {key: value for key, value in state.items() if key != "messages" and not key.startswith("_")}
    if not state:
        raise Refusal(_("This agent keeps no state besides the messages."))
    return Sheet(
        subject,
        _("Edit state"),
        Question("approval", "state", state, can_edit=True),
        state,
        lambda args: redo(turn.text, {key: value for key, value in args.items() if value != state.get(key)}),
    )


async def files_of(services: Services, turn_id: int) -> tuple[Json, ...]:
    """The images and documents of a turn's message. Their bytes are kept only in the graph's state."""
    turn = await services.db.run(turn_log.find, turn_id)
    if turn is None or turn.head is None:
        return ()
    for message in messages_in(await services.agents[turn.agent].state(turn.conversation, turn.head)):
        content = read_key(message, "content")
        if read_key(message, "id") == f"{INPUT_ID}{turn.id}" and isinstance(content, list):
            return tuple(block for block in content if read_key(block, "type") not in ("text", None))
    return ()


async def _turn_here(desk: Desk, turn_id: str) -> Logged | None:
    turn = await desk.services.db.run(turn_log.find, int(turn_id)) if turn_id.isdigit() else None
    return turn if turn and turn.address == desk.address else None


def _points(points: list[Logged]) -> Card:
    return Card(
        _("History"),
        _("Pick a point to go back to."),
        facts=tuple(
            (
                f"{number}. {datetime.fromtimestamp(point.at, UTC):%Y-%m-%d %H:%M} UTC",
                excerpt(point.text or point.answer, 100),
            )
            for number, point in enumerate(points, 1)
        ),
        buttons=tuple(Button(str(number), f"do:point:{point.id}") for number, point in enumerate(points, 1)),
    )


def _point(point: Logged, person: Person) -> Card:
    buttons = [
        Button(_("Continue from here"), f"do:rewind:{point.id}", "primary"),
        Button(_("Change the message"), f"reword:{point.id}"),
        *([Button(_("Edit state"), f"state:{point.id}")] if person.is_operator else []),
    ]
    facts = ((point.speaker.name or point.account, excerpt(point.text, 500)), (_("Agent"), point.answer))
    return Card(facts=tuple(fact for fact in facts if fact[1]), buttons=tuple(buttons))


async def _go_back(desk: Desk, entry: Entry, command: Command, person: Person, first: Logged) -> None:
    """To just before `first`."""
    conversation = Conversation(first.conversation, first.agent)
    undone = await desk.services.db.run(turn_log.since, first)
    waiting = [
        each for each in await desk.services.db.run(store.open_at, desk.address) if each.turn in undone
    ]
    if any(each.is_recheck for each in waiting):
        return await desk.reply(entry, _("I am waiting for a decision."))
    if not person.is_operator and not all(person.is_same_as(each.requester) for each in waiting):
        return await desk.reply(
            entry, _("Someone else's request is open here. Only they or an operator can abandon it.")
        )
    last = await desk.last_turn(conversation) or first
    # From the first write on, a crash repeats this command before any decision can reach the graph.
    head = await desk.services.agents[first.agent].rewind(
        conversation.id,
        first.head_before,
        lambda connection: desk.place.fence(connection, attempt=Attempt((entry.id,))),
    )

    def record(change: Change) -> None:
        desk.place.fence(change.connection, attempt=None)
        turn_log.take_back(change.connection, undone)
        rewind = replace(
            last, id=entry.id, number=last.number + 1, kind="rewind", text="", answer="", ending="done"
        )
        turn_log.append(
            change.connection, replace(rewind, head_before=last.head, head=head, undone=False, at=change.now)
        )
        concluded = background.concluded_in(change.connection, undone)
        branch = [
            each
            for each in store.lock_all(change, requests.c.conversation == conversation.id)
            if each.turn in undone or each.id in concluded
        ]
        for request in branch:
            if request.state == "open" or request.blocking:
                opening.take_back(change, request)
        tool_calls = tool_log.read_entries(change.connection, conversation.id, undone)
        desk.answer(change, entry, _went_back(first, branch, tool_calls))
        if command.then:
            inbox.add(change, desk.address, f"then:{entry.id}", first.account, command.then, conversation)
        inbox.release(change, desk.address)

    await desk.finish(entry, record)
    desk.last_turns.clear()
    return None


def _went_back(first: Logged, branch: list[Request], tool_calls: list[tuple[str, str]]) -> Card:
    approved = (
        each
        for each in sorted(branch, key=lambda each: each.created_at)
        if each.state == "approved" and not each.blocking and each.run not in ("skipped", "failed")
    )
    facts = [fact for request in approved for fact in _describe_action(mask_request(request))]
    facts += [(visible(name), visible(args)) for name, args in tool_calls]
    text = _("I went back to before “{message}”.").format(message=excerpt(first.text or first.answer, 100))
    if facts:
        text += "\n" + _("These actions already happened, and going back does not undo them:")
    return Card(text=text, facts=tuple(facts))


def _describe_action(request: Request) -> list[tuple[str, str]]:
    if request.question.kind == "plan":
        # A graph that reports no progress may have carried out any step.
        steps = steps_in(request.args)
        started = (
            step for step in steps if not request.checklist or request.checklist.get(step.id) in _STARTED
        )
        return [
            (_("Step {number}").format(number=steps.index(step) + 1), visible(step.text)) for step in started
        ]
    if request.question.kind != "approval" and not request.question.is_unreadable:
        return []
    facts = () if request.is_private else facts_of(request.question, request.args)
    values = ", ".join(f"{label}: {value}" for label, value in facts)
    return [(visible(request.question.action), values or visible(excerpt(request.description, 200)))]
