"""Showing the bot's immediate response to the one person whom it concerns."""

from dataclasses import dataclass

from ...approvals.question import Json
from ..content import Card
from ..events import Address, Event, Message, Press, Response, Stop, Submission
from .cards import card_parts, home_view
from .modals import data_and_origin, errors_ack, form_view, notice_view

Call = tuple[str, Json]


@dataclass(frozen=True)
class Reaction:
    ack: Json | None
    """The body of the acknowledgement."""
    calls: list[Call]


def reaction_to(body: Json, event: Event, response: Response) -> Reaction:
    sender = getattr(event, "sender", None)
    user = sender.account.partition(":")[2] if sender else ""
    view: Json = body.get("view") or {}
    in_modal = view.get("type") == "modal"
    place = data_and_origin(view)[1] if in_modal else _place(event)
    trigger = body.get("trigger_id")
    text, home = response.text, response.home
    ack, calls = None, []

    if isinstance(event, Submission):
        if response.errors:
            ack = errors_ack(view, response.errors)
        elif response.form:
            ack, text = {"response_action": "update", "view": form_view(response.form, place, text)}, ""
        elif text and not place and home is None:
            ack, text = {"response_action": "update", "view": notice_view(text)}, ""
    elif response.form and trigger:
        modal, text = form_view(response.form, place, text), ""
        target = {"view_id": view["id"]} if in_modal else {"trigger_id": trigger}
        calls.append(("views.update" if in_modal else "views.open", {**target, "view": modal}))
    elif text and "command" in body:
        # Unlike an ephemeral message, this also reaches a channel that the bot is not in.
        parts = card_parts(Card(text=text))
        if len(parts) == 1:
            ack, text = {"response_type": "ephemeral", **parts[0]}, ""
    elif text and trigger and (in_modal or (not place and home is None)):
        modal, text = notice_view(text), ""
        calls.append(("views.push" if in_modal else "views.open", {"trigger_id": trigger, "view": modal}))

    if text and place:
        where = {"channel": place.chat, "thread_ts": place.thread or None, "user": user}
        calls += [("chat.postEphemeral", where | part) for part in card_parts(Card(text=text))]
    elif text:
        home = (Card(text=text), *(home or ()))
    if home is not None:
        calls.append(("views.publish", {"user_id": user, "view": home_view(home)}))
    return Reaction(ack, calls)


def _place(event: Event) -> Address | None:
    if isinstance(event, Message):
        place = event.answer_in or event.address
        # Slack hides an ephemeral message in a thread that has no replies yet.
        return Address(place.platform, place.chat) if place.thread == event.id else place
    return event.address if isinstance(event, Press | Stop) else None
