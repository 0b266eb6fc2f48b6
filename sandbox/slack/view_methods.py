"""The Web API's methods for modals and the Home tab."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..chats import Message
from ..person import Person
from ..service import ApiError, Json
from . import blocks, reading
from .delivery import APP, BOT, TEAM
from .modals import Modal

if TYPE_CHECKING:
    from .workspace import Workspace


def accept(slack: Workspace, view: Any, kind: str, view_id: str = "") -> Json:
    """Check a view, and add what Slack adds."""
    blocks.check_view(view, kind)
    shown = [{"block_id": slack.new_id("b"), **block} for block in view["blocks"]]
    for block in shown:
        if block["type"] == "input":
            block["element"] = {"action_id": slack.new_id("a"), **block["element"]}
    slack.leaks.extend(leak for leak in reading.leaks(view, unfurls=False) if leak.kind == "fetch")
    added = {"id": view_id or slack.new_id("V"), "hash": slack.new_ts(), "state": {"values": {}}}
    owner = {"team_id": TEAM, "app_id": APP, "bot_id": BOT}
    return {"private_metadata": "", "callback_id": "", **view, **added, **owner, "blocks": shown}


def as_message(reader: Person, view: Json) -> Message:
    text, buttons = reading.plain_text(view), reading.buttons(view["blocks"])
    return Message(
        reader.dm, view["id"], text, float(view["hash"]), buttons=buttons, raw=view, only_for=reader
    )


def open_view(slack: Workspace, args: Json, *, push: bool = False) -> Json:
    trigger_id = args.get("trigger_id", "")
    if trigger_id not in slack.triggers:
        raise ApiError("invalid_trigger_id")
    if not (trigger := slack.triggers[trigger_id]):
        raise ApiError("exchanged_trigger_id")
    person, since = trigger
    if slack.clock() - since > slack.ack_seconds:
        raise ApiError("expired_trigger_id")
    below = person.modal if push else None
    if push and not below:
        raise ApiError("not_found")
    if below and below.below and below.below.below:
        raise ApiError("push_limit_reached")
    view = accept(slack, args.get("view"), "modal")
    slack.triggers[trigger_id] = None
    person.show_modal(Modal(view, below=below))
    return {"view": view}


def update_view(slack: Workspace, args: Json) -> Json:
    for person in slack.people.values():
        if person.modal and (shown := person.modal.view)["id"] == args.get("view_id"):
            if args.get("hash", shown["hash"]) != shown["hash"]:
                raise ApiError("hash_conflict")
            view = accept(slack, args.get("view"), "modal", shown["id"])
            person.show_modal(Modal(view, below=person.modal.below))
            return {"view": view}
    raise ApiError("not_found")


def publish_view(slack: Workspace, args: Json) -> Json:
    if not slack.home_tab:
        raise ApiError("not_enabled")
    person = slack.user(args.get("user_id"))
    view = accept(slack, args.get("view"), "home")
    person.home = as_message(person, view)
    person.changed.notify()
    return {"view": view}
