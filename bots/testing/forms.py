"""Filling a form: a modal on Slack, and on Telegram the bot's field picker and prompts."""

from collections.abc import Mapping

from ...approvals.language import _, in_language
from ...sandbox import Button, Message, Person
from ...sandbox.slack import Modal, SlackPerson
from ...sandbox.slack.modals import Entry, fold

Entries = Mapping[str, Entry]
Errors = Mapping[str, str]

TICK = "✓ "


async def fill(person: Person, card: Message, values: Entries | str, button: str) -> Errors:
    opener = card.button(button) if button else _opener(card)
    if isinstance(person, SlackPerson):
        return await _fill_modal(person, card, opener, values)
    return await _Picker(person).fill(card, opener, values)


def _opener(card: Message) -> Button:
    return _find(card, "Edit") or _find(card, "Answer") or card.button("Edit")


def _find(shown: Message, label: str) -> Button | None:
    """A button by its English label, in whichever language it is shown."""
    with in_language("zh"):
        labels = (label, _(label))
    return next((button for button in shown.buttons if button.label in labels), None)


async def _fill_modal(person: SlackPerson, card: Message, opener: Button, values: Entries | str) -> Errors:
    person.show_modal(None)
    before = len(person.feed)
    await person.press(opener, card)

    def opened() -> Modal | None:
        _check_not_refused(person, before)
        return person.modal

    modal = await person.until(opened, "a modal")
    if isinstance(values, str):
        values = {modal.inputs[0].label: values}
    for page in modal.buttons:
        if not any(map(modal.input, values)):
            await person.press_in_modal(page.label)
            modal = await person.until(lambda last=modal: person.modal if person.modal is not last else None)
    return await person.submit(values)


def _check_not_refused(person: Person, since: int) -> None:
    if notices := [message.text for message in person.feed[since:] if message.only_for]:
        raise AssertionError(f"{person!r} got no form, and was told: {notices[-1]}")


class _Picker:
    def __init__(self, person: Person) -> None:
        self._person = person
        self._read = 0

    async def fill(self, card: Message, opener: Button, values: Entries | str) -> Errors:
        shown = await self._press(opener, card)
        if isinstance(values, str):
            values = {
                shown.labels[0].partition(":")[0] if shown.buttons else shown.text.partition("\n")[0]: values
            }
        if not shown.buttons:
            ((name, value),) = values.items()
            await self._reply(shown, value)
            return {name: again.text} if (again := await self._sequel(shown)) else {}
        for name, value in values.items():
            asking = await self._press(*await self._turn_to(name, shown))
            shown = await (self._choose(asking, value) if asking.buttons else self._type(asking, value))
            if not shown.buttons:
                return {name: shown.text}
        self._read = len(self._person.feed)
        await self._person.press(_find(shown, "Save") or "Save", shown)
        return {"": again.text} if (again := await self._sequel(shown)) else {}

    async def _turn_to(self, name: str, picker: Message) -> tuple[Button, Message]:
        for direction in ("Next ›", "‹ Back"):
            while not (button := _named(picker, name)) and (turn := _find(picker, direction)):
                picker = await self._press(turn, picker)
            if button:
                return button, picker
        raise AssertionError(f"The form has no {name!r}, only {picker.labels}")

    async def _choose(self, options: Message, value: Entry) -> Message:
        """Of several options, those that are ticked already are unticked unless they are wanted."""
        if isinstance(value, str):
            return await self._press(*await self._turn_to(value, options))
        ticked = {label.removeprefix(TICK) for label in options.labels if label.startswith(TICK)}
        for label in sorted(ticked ^ set(value)):
            options = await self._press(*await self._turn_to(label, options))
        return await self._press(_find(options, "Done") or options.button("Done"), options)

    async def _type(self, prompt: Message, value: Entry) -> Message:
        await self._reply(prompt, value)
        return await self._person.until(self._asking, "the form's next step")

    async def _reply(self, prompt: Message, value: Entry) -> None:
        self._read = len(self._person.feed)
        await self._person.say(
            (value if isinstance(value, str) else "\n".join(value)) or "-", reply_to=prompt
        )

    async def _press(self, button: Button, message: Message) -> Message:
        self._read = len(self._person.feed)
        await self._person.press(button, message)
        _check_not_refused(self._person, self._read)
        return await self._person.until(self._asking, "the form's next step")

    async def _sequel(self, step: Message) -> Message | None:
        """The same step again, if the bot did not take a last answer."""
        title = step.text.partition("\n")[0]

        def again() -> Message | None:
            asking = self._asking()
            return asking if asking and asking.text.partition("\n")[0] == title else None

        def taken() -> bool:
            # A picker is removed. A prompt stays, so anything else from the bot has to do as a sign.
            fresh = self._person.feed[self._read :]
            return step.now.deleted if step.buttons else any(not message.author for message in fresh)

        await self._person.until(lambda: again() or taken(), "the form being taken")
        return again()

    def _asking(self) -> Message | None:
        fresh = (message for message in reversed(self._person.feed[self._read :]) if not message.author)
        return next((message for message in fresh if not message.deleted and _is_step(message)), None)


def _is_step(message: Message) -> bool:
    if message.buttons:
        return message.buttons[-1].data.startswith("draft:")
    return message.wants_reply or "/stop" in message.text


def _named(picker: Message, name: str) -> Button | None:
    exact = [
        button
        for button in picker.buttons
        if fold(name) in (fold(button.label.partition(":")[0]), fold(button.label))
    ]
    starting = [button for button in picker.buttons if fold(button.label).startswith(f"{fold(name)} ")]
    return next(iter(exact or starting), None)
