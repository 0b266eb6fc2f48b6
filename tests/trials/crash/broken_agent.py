"""The same graph in a build that breaks four promises on purpose, for the checker to find."""

from dataclasses import replace

from sayso.bots import inbox
from sayso.bots.hosting.shape import Shape
from sayso.bots.requests import store
from sayso.bots.requests.model import Request
from tests.trials.crash.agent import graph

__all__ = ["graph"]

LOST = "m3"

_add, _save, _decision = inbox.add_messages, store.save, Request.decision


def _lose_a_message(connection, arrivals):
    return _add(connection, [(message, at) for message, at in arrivals if LOST not in message.text.split()])


def _leave_rejected_cards_open(change, request, *, redraw=True):
    return _save(change, request, redraw=redraw and request.state != "rejected")


inbox.add_messages = _lose_a_message
store.save = _leave_rejected_cards_open
Request.decision = lambda request: _decision(replace(request, state="approved"))
Shape.is_idempotent = lambda _shape, _name: True
