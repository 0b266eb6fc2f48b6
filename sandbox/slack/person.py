"""What a person can do in Slack."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ..chats import Button, Chat, Delivery, File, Message, Place
from ..person import Person
from ..service import Json
from . import chat_methods, reading, view_methods
from .delivery import APP, BOT_USER, TEAM
from .modals import Entry, Modal

if TYPE_CHECKING:
    from .workspace import Workspace

OTHER_TEAM = "T0OUTSIDE"


class SlackPerson(Person):
    def __init__(
        self, slack: Workspace, name: str, id: str, locale: str, direct: Chat, *, guest: bool, outsider: bool
    ) -> None:
        super().__init__(name, id, locale, direct)
        self.slack = slack
        self.guest = guest
        self.team = OTHER_TEAM if outsider else TEAM
        self.deactivated = False
        self.modal: Modal | None = None
        self.home: Message | None = None

    def describe(self, *, with_locale: bool) -> Json:
        shown = self.name.title()
        locale = {"en": "en-US", "zh": "zh-CN", "zh-hans": "zh-CN"}.get(self.locale.lower(), self.locale)
        return {
            "id": self.id,
            "team_id": self.team,
            "name": self.name,
            "real_name": shown,
            "profile": {"real_name": shown, "display_name": shown},
            "deleted": self.deactivated,
            "is_bot": False,
            "is_restricted": self.guest,
            "is_ultra_restricted": False,
            **({"locale": locale} if with_locale else {}),
        }

    async def say(
        self,
        text: str,
        place: Place | None = None,
        *,
        mention: bool = True,
        reply_to: Message | None = None,
        files: Sequence[File] = (),
    ) -> Message:
        place = self._enter(reply_to.thread if reply_to else place)
        prefix = f"<@{BOT_USER}> " if mention and not place.chat.private else ""
        content: Json = {"text": prefix + reading.escape(text), "team": self.team}
        if self.team != TEAM:
            content["user_team"] = self.team
        if files:
            content |= {"subtype": "file_share", "files": [self._share(file) for file in files]}
        return self.slack.announce(self.slack.post(place, content, self, files=tuple(files)))

    async def edit(self, message: Message, text: str) -> Message:
        prefix = f"<@{BOT_USER}> " if message.raw["text"].startswith(f"<@{BOT_USER}>") else ""
        content = {
            "text": prefix + reading.escape(text),
            "edited": {"user": self.id, "ts": self.slack.new_ts()},
        }
        return self.slack.announce(self.slack.revise(message.now, content))

    async def command(self, text: str, place: Place | None = None) -> None:
        place = self._enter(place)
        if place.thread or self.team != TEAM:
            raise AssertionError("Slack runs no slash command in a thread, or for an outsider.")
        payload = {
            "command": self.slack.slash_command,
            "text": reading.escape(text),
            "team_id": TEAM,
            "api_app_id": APP,
            "channel_id": place.chat.id,
            "channel_name": "directmessage" if place.chat.private else place.chat.name,
            "user_id": self.id,
            "user_name": self.name,
            "trigger_id": self._trigger(),
            "response_url": self._response_url(place, None),
        }
        delivery = self.slack.deliver("slash_commands", payload)
        await delivery.over.wait()
        if delivery.response and (delivery.response.get("text") or delivery.response.get("blocks")):
            chat_methods.respond(self.slack, self, place, None, delivery.response)

    def can_stop(self, place: Place | None = None) -> bool:
        return self._stoppable(place or self.dm) is not None

    async def stop(self, place: Place | None = None) -> Delivery:
        place = self._stoppable(self._enter(place))
        if not place:
            raise AssertionError(
                "Slack shows Stop only in a thread where the agent is processing or streaming."
            )
        streams = list(self.slack.streams.pop(place, ()))
        self.slack.stopped.update(streams)
        for ts in streams:
            self.slack.revise(place.chat.messages[ts], {}, streaming=False)
        event = {"type": "agent_session_stopped", "channel": place.chat.id, "thread_ts": place.thread}
        return self.slack.emit(
            {**event, "user": self.id, "streaming_message_ts": streams, "event_ts": self.slack.new_ts()}
        )

    async def open_home(self) -> Message:
        """Open the Home tab, and wait for the bot to fill it."""
        before = self.home
        event = {"type": "app_home_opened", "user": self.id, "channel": self.dm.chat.id, "tab": "home"}
        self.slack.emit({**event, "event_ts": self.slack.new_ts()})
        return await self.until(lambda: self.home if self.home is not before else None, "the Home tab")

    async def sees_modal(self) -> Modal:
        return await self.until(lambda: self.modal, "a modal")

    def modal_message(self) -> Message | None:
        """The open modal, as something whose buttons can be pressed."""
        return self.modal and view_methods.as_message(self, self.modal.view)

    async def press_in_modal(self, label: str) -> Delivery:
        return await self.press(label, await self.until(self.modal_message, "a modal"))

    async def submit(self, entries: Mapping[str, Entry]) -> Mapping[str, str]:
        """Fill the open modal by label and submit it. Returns the errors shown; with none, it has closed."""
        modal = await self.sees_modal()
        filled: dict[str, Entry] = {}
        for name, entry in entries.items():
            if not (found := modal.input(name)):
                raise AssertionError(
                    f"The modal has no {name!r}, only {[each.label for each in modal.inputs]}"
                )
            filled[found.block["block_id"]] = entry
        values, errors = {}, {}
        for each in modal.inputs:
            block_id = each.block["block_id"]
            try:
                values[block_id] = {each.block["element"]["action_id"]: each.state(filled.get(block_id))}
            except ValueError as error:
                errors[each.label] = str(error)
        if not errors:
            view = {**modal.view, "state": {"values": values}}
            errors = self._after_submission(modal, await self._interact("view_submission", {"view": view}))
        if errors:
            self.show_modal(replace(modal, errors=errors))
        return errors

    def close_modal(self) -> None:
        self.show_modal(self.modal and self.modal.below)

    def show_modal(self, modal: Modal | None) -> None:
        self.modal = modal
        self.changed.notify()

    def _after_submission(self, modal: Modal, delivery: Delivery) -> dict[str, str]:
        if not delivery.acked:
            return {"": "We had some trouble connecting. Try again?"}
        response = delivery.response or {}
        match response.get("response_action"):
            case "errors":
                labels = {each.block["block_id"]: each.label for each in modal.inputs}
                if not response["errors"].keys() <= labels.keys():
                    raise AssertionError(f"Slack shows errors on input blocks only, not {response['errors']}")
                return {labels[block_id]: error for block_id, error in response["errors"].items()}
            case "update":
                view = view_methods.accept(self.slack, response["view"], "modal", modal.view["id"])
                self.show_modal(Modal(view, below=modal.below))
            case "push":
                self.show_modal(
                    Modal(view_methods.accept(self.slack, response["view"], "modal"), below=modal)
                )
            case action:
                self.show_modal(None if action == "clear" else modal.below)
        return {}

    async def _press(self, button: Button, message: Message) -> Delivery:
        action = {"type": "button", "action_id": "", **button.raw, "value": button.data}
        payload: Json = {"actions": [{**action, "action_ts": self.slack.new_ts()}]}
        chat = message.place.chat
        if message.raw["type"] != "message":
            payload |= {"container": {"type": "view", "view_id": message.id}, "view": message.raw}
        else:
            container = {"type": "message", "message_ts": message.id, "channel_id": chat.id}
            container |= {"thread_ts": message.place.thread} if message.place.thread else {}
            payload |= {
                "container": {**container, "is_ephemeral": bool(message.only_for)},
                "channel": {"id": chat.id, "name": "directmessage" if chat.private else chat.name},
                "response_url": self._response_url(message.place, message),
                **({} if message.only_for else {"message": message.raw}),
            }
        return await self._interact("block_actions", payload)

    async def _interact(self, kind: str, payload: Json) -> Delivery:
        user = {"id": self.id, "username": self.name, "name": self.name, "team_id": self.team}
        common = {"type": kind, "user": user, "team": {"id": TEAM, "domain": "sandbox"}, "api_app_id": APP}
        delivery = self.slack.deliver("interactive", {**common, "trigger_id": self._trigger(), **payload})
        await delivery.over.wait()
        return delivery

    def _stoppable(self, place: Place) -> Place | None:
        threads = [place] if place.thread else [*self.slack.streams, *reversed(self.slack.sessions)]
        for thread in threads:
            busy = self.slack.streams.get(thread) or self.slack.status(thread) == "processing"
            if busy and thread.chat is place.chat and thread.thread:
                return thread
        return None

    def _share(self, file: File) -> Json:
        file_id = self.slack.new_id("F")
        self.slack.files[file_id] = file
        if self.team != TEAM:
            return {"id": file_id, "mode": "file_access", "file_access": "check_file_info"}
        return self.slack.describe_file(file_id)

    def _trigger(self) -> str:
        trigger = self.slack.new_id("trigger.")
        self.slack.triggers[trigger] = (self, self.slack.clock())
        return trigger

    def _response_url(self, place: Place, message: Message | None) -> str:
        key = self.slack.new_id("R")
        self.slack.response_urls[key] = (self, place, message, self.slack.clock(), [])
        return f"{self.slack.origin}/slack/respond/{key}"
