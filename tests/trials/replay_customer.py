"""One person who goes through one recording, and checks what they were shown and what was done."""

import re
from collections import Counter
from copy import deepcopy
from functools import reduce
from operator import getitem

from sayso.bots.testing.forms import fill

PATIENCE = 300
REASON = "The customer has changed their mind."
SAVED = "Saved. The card above still needs Approve."
OUTCOMES = {"approve": "Approved", "edit": "Approved", "reject": "Rejected"}
TITLE = re.compile(r"(Approval needed|Approved|Rejected): \w+\n")


def words(text):
    """All but spacing, and the marks of emphasis, headings and bullets, which each platform draws its way."""
    return re.findall(r"[^\W_]+|[$%&+=/?!,.;:()'\"]", text)


def leaves(value, path=()):
    if value and isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, (*path, key))
    else:
        yield path, value


def label(path):
    return " › ".join(f"#{step + 1}" if isinstance(step, int) else step for step in path)


def arguments_on(card):
    """Each value by its label, read as docs/approvals.md tells a person to read it."""
    lines = filter(None, card.text.partition("\nAsked by ")[0].splitlines()[1:])
    return {name: _value(shown) for name, _, shown in (line.partition(": ") for line in lines)}


def _value(shown):
    if re.fullmatch(r"-?\d+(\.\d+)?", shown):
        return float(shown) if "." in shown else int(shown)
    named = {"(empty list)": [], "(empty)": {}, "(none)": None, "Yes": True, "No": False}
    return named.get(shown, shown.removeprefix('"').removesuffix('"'))


def by_label(args):
    return {label(path): value for path, value in leaves(args)}


class Customer:
    def __init__(self, person, name, steps, chance=None):
        """With `chance`, some calls are rejected and some edited."""
        self.person, self.name, self.steps, self.chance = person, name, steps, chance
        self.counts = Counter()
        self.calls = []
        """What should have run. For a gated call, the arguments are those read from its card."""
        self._screen = []
        self._model_must_hear = {}
        person.patience = PATIENCE

    def answer(self, request):
        """The recorded reply, provided that the model has been told all that happened."""
        position = sum(message["role"] == "assistant" for message in request.messages)
        step = self.steps[position]
        heard = self._model_must_hear.get(position) or step.prompt or self.steps[position - 1].result
        if heard.strip() not in request.last:
            return f"The model missed {heard!r}, and got {request.last!r}."
        return step.reply

    async def talk(self, while_card_is_open):
        for position, step in enumerate(self.steps):
            if step.prompt:
                await self.person.say(step.prompt if position else f"{step.prompt} [{self.name}]")
                self.counts["messages"] += 1
            if step.text:
                await self._next(words(step.text))
                self.counts["texts before a call" if step.call else "answers"] += 1
            if step.is_gated:
                card = await self._next(words(f"Approval needed: {step.call.name}"), button="Approve")
                assert arguments_on(card) == by_label(step.call.args), card
                await while_card_is_open()
                await self._decide(card, step.call, position)
            elif step.call:
                self.calls.append((step.call.name, by_label(step.call.args)))

    def check(self, ledger):
        """Once all is quiet: nothing is on the screen twice or out of order, and nothing else has run."""
        assert list(map(_gist, self._shown())) == self._screen, self.person.transcript()
        assert not any(message.buttons for message in self.person.messages), self.person.transcript()
        ran = [(name, by_label(args)) for name, args in ledger]
        assert ran == self.calls, f"{self.name} expected {self.calls}, but these ran: {ran}"

    async def _next(self, gist, button=None):
        def look():
            message = next(iter(self._shown()[len(self._screen) :]), None)
            arrived = message and not message.streaming and _gist(message) == gist
            return message if arrived and (not button or button in message.labels) else None

        message = await self.person.until(look, repr(" ".join(gist)))
        self._screen.append(gist)
        return message

    def _shown(self):
        """Without what Telegram's forms leave behind."""
        return [each for each in self.person.messages if not (each.wants_reply or each.text == SAVED)]

    async def _decide(self, card, call, position):
        decision = self.chance.choice(list(OUTCOMES)) if self.chance else "approve"
        self._screen[-1] = words(f"{OUTCOMES[decision]}: {call.name}")
        if decision == "reject":
            self._model_must_hear[position + 1] = REASON
            await self._fill(card, REASON, "Reject with reason")
            self.counts["rejected"] += 1
            return
        if decision == "edit":
            card = await self._edit(card, call.args)
        self.calls.append((call.name, arguments_on(card)))
        await self.person.press("Approve", card)
        self.counts["approved"] += 1

    async def _edit(self, card, args):
        """Changes the deepest value, and then one other."""
        found = {path: value for path, value in leaves(args) if type(value) in (str, int)}
        edited = deepcopy(args)
        for path in dict.fromkeys([max(found, key=len), self.chance.choice(list(found))]):
            old = found[path]
            new = reduce(getitem, path[:-1], edited)[path[-1]] = old + (1000 if type(old) is int else "-b")
            card = await self._change(card, label(path), old, f" {new:,} " if type(old) is int else new)
            assert arguments_on(card) == by_label(edited), card
            self.counts["nested values edited"] += len(path) > 1
        self.counts["edited"] += 1
        return card

    async def _change(self, card, field, old, typed):
        await self._fill(card, {field: typed}, "Edit")
        change = re.compile(rf'^{re.escape(field)}: "?{re.escape(str(old))}"? → ', re.MULTILINE)
        return await self.person.until(lambda: change.search(card.now.text) and card.now, "the edited card")

    async def _fill(self, card, values, button):
        errors = await fill(self.person, card, values, button)
        assert not errors, errors


def _gist(message):
    title = TITLE.match(message.text)
    return words(title[0] if title else message.text)
