"""The Web API's methods that write messages."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from ..chats import Message, Place
from ..person import Person
from ..service import ApiError, Json
from . import blocks, reading

if TYPE_CHECKING:
    from .workspace import Workspace

POSTED_CHARS = 40_000
UPDATED_CHARS = 4_000


def place_of(slack: Workspace, channel: object, thread_ts: object) -> Place:
    chat = slack.chat(channel)
    # Slack posts at the top level when the thread does not exist.
    root = chat.find(thread_ts)
    return root.thread if root else Place(chat)


def content_of(slack: Workspace, args: Json, *, unfurls: bool = False) -> Json:
    """Check what a call would show, and note what that would set off."""
    shown, text = args.get("blocks") or [], args.get("text") or ""
    if args.get("markdown_text"):
        if shown or text:
            raise ApiError("markdown_text_conflict")
        shown = [{"type": "markdown", "text": args["markdown_text"]}]
    if not shown and not text:
        raise ApiError("no_text")
    check_blocks(shown)
    content = {"text": text[:POSTED_CHARS], "blocks": shown, **metadata_of(args)}
    if args.get("mrkdwn") is False:
        content["mrkdwn"] = False
    slack.leaks.extend(reading.leaks(content, unfurls=unfurls))
    return content


def check_blocks(shown: list[Json]) -> None:
    blocks.check_message(shown)
    if reading.displayed_blocks(shown) > blocks.MESSAGE_BLOCKS:
        raise ApiError("msg_blocks_too_many")


def metadata_of(args: Json) -> Json:
    if not (metadata := args.get("metadata")):
        return {}
    if not re.fullmatch(r"[\w-]+", metadata.get("event_type", "")) or "event_payload" not in metadata:
        raise ApiError("invalid_metadata_schema")
    return {"metadata": metadata}


def own_message(slack: Workspace, args: Json, refusal: str) -> Message:
    message = slack.chat(args.get("channel")).find(args.get("ts"))
    if not message:
        raise ApiError("message_not_found")
    if message.author:
        raise ApiError(refusal)
    return message


def receipt(message: Message) -> Json:
    return {"channel": message.place.chat.id, "ts": message.id, "message": message.raw}


def post_message(slack: Workspace, args: Json) -> Json:
    place = place_of(slack, args.get("channel"), args.get("thread_ts"))
    unfurls = args.get("unfurl_links") is not False or args.get("unfurl_media") is not False
    return receipt(slack.post(place, content_of(slack, args, unfurls=unfurls)))


def post_ephemeral(slack: Workspace, args: Json) -> Json:
    place = place_of(slack, args.get("channel"), args.get("thread_ts"))
    reader = slack.user(args.get("user"))
    if reader not in place.chat.members:
        raise ApiError("user_not_in_channel")
    return {"message_ts": slack.post(place, content_of(slack, args), only_for=reader).id}


def update(slack: Workspace, args: Json) -> Json:
    message = own_message(slack, args, "cant_update_message")
    if message.streaming:
        raise ApiError("streaming_state_conflict")
    if blocks.length(args.get("text") or "") > UPDATED_CHARS:
        raise ApiError("msg_too_long")
    return receipt(slack.revise(message, content_of(slack, args)))


def delete(slack: Workspace, args: Json) -> Json:
    message = own_message(slack, args, "cant_delete_message")
    slack.streams.get(message.place, {}).pop(message.id, None)
    message.place.chat.put(replace(message, deleted=True, streaming=False))
    return {"channel": message.place.chat.id, "ts": message.id}


def respond(slack: Workspace, person: Person, place: Place, source: Message | None, args: Json) -> None:
    """What a `response_url` does. After a press it replaces the pressed message, unless told not to."""
    if source and args.get("delete_original"):
        place.chat.put(replace(source.now, deleted=True))
    elif source and args.get("replace_original") is not False:
        slack.revise(source.now, content_of(slack, args))
    else:
        reader = None if args.get("response_type") == "in_channel" else person
        thread = args.get("thread_ts") or (place.thread if reader else "")
        slack.post(Place(place.chat, thread), content_of(slack, args), only_for=reader)
