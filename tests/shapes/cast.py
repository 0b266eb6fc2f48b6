"""The model's part in a test, role by role, and a tool that needs approval."""

import asyncio
import inspect
import re
import threading

from langchain_core.tools import tool

from sayso.bots.testing import call

PASSES = call("give_verdict", passes=True)


def objects(problems):
    return call("give_verdict", passes=False, problems=problems)


def role_of(request):
    return re.match(r'You are "([\w-]+)"', request.text)[1]


def options(text):
    return f"[agent.options]\n{text}"


def paying():
    """A tool, and the list of what it has paid."""
    paid = []

    @tool
    def pay(amount: int) -> str:
        """Pay an invoice."""
        paid.append(amount)
        return f"Paid {amount}."

    return pay, paid


def pays_then_reports(request):
    return request.last if request.after_tool else call("pay", amount=70)


class Cast:
    """A role's lines are a list, whose last one repeats, or a function of the request.

    A role with none says its name and how often it has spoken: `writer 2`.
    """

    def __init__(self, sayso):
        self._sayso = sayso
        self._lines = {}

    def __call__(self, **lines):
        self._lines |= lines

    async def respond(self, request):
        role = role_of(request)
        lines = self._lines.get(role)
        if callable(lines):
            reply = lines(request)
            return await reply if inspect.isawaitable(reply) else reply
        if lines:
            return lines.pop(0) if lines[1:] else lines[0]
        return f"{role} {sum(role_of(each) == role for each in self._sayso.sandbox.model.requests)}"

    @property
    def roles(self):
        return [role_of(request) for request in self._sayso.model.requests]

    def tasks(self, role):
        return [request.last for request in self._sayso.model.requests if role_of(request) == role]


class Latch:
    """Keeps some of the model's replies back."""

    def __init__(self):
        self._open = threading.Event()
        self.waiting = 0

    async def wait(self):
        self.waiting += 1
        await asyncio.to_thread(self._open.wait, 30)

    def open(self):
        self._open.set()


def answers(person):
    """What stays in the chat, apart from cards."""
    return [message.text for message in person.messages if "Asked by" not in message.text]


def edit_and_approve(person, card, values):
    assert not person.fill(card, values)
    person.press("Approve", person.sees("Edited by", button="Approve"))
