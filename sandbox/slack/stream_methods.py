"""The Web API's methods for streaming and agent sessions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..chats import Message, Place
from ..service import ApiError, Json
from . import blocks, reading
from .chat_methods import check_blocks, metadata_of, own_message, place_of, receipt

if TYPE_CHECKING:
    from .workspace import Workspace

STREAM_SECONDS = 300
TASK_CHARS = 256
TASK_STATES = ("pending", "in_progress", "complete", "error")
SESSION_STATES = ("processing", "suspended", "active", "closed")


def start(slack: Workspace, args: Json) -> Json:
    place = place_of(slack, args.get("channel"), args.get("thread_ts"))
    if not place.thread:
        raise ApiError("invalid_thread_ts")
    for recipient in () if place.chat.private else ("recipient_team_id", "recipient_user_id"):
        if not args.get(recipient):
            raise ApiError(f"missing_{recipient}")
    message = slack.post(place, _grown(slack, {}, args), streaming=True)
    slack.streams.setdefault(place, {})[message.id] = not args.get("markdown_text")
    slack.spawn(_close_in_time(slack, message))
    return receipt(message)


def append(slack: Workspace, args: Json) -> Json:
    message = _open_stream(slack, args)
    if not args.get("chunks") and not args.get("markdown_text"):
        raise ApiError("no_text")
    return receipt(slack.revise(message, _grown(slack, message.raw, args)))


def stop(slack: Workspace, args: Json) -> Json:
    message = _open_stream(slack, args)
    closed = _close(slack, message, _grown(slack, message.raw, args) | metadata_of(args))
    if status := args.get("session_status"):
        _set_status(slack, message.place, status)
    return receipt(closed)


def set_status(slack: Workspace, args: Json) -> Json:
    if not slack.agent_features:
        raise ApiError("feature_disabled")
    place = place_of(slack, args.get("channel_id"), args.get("thread_ts"))
    if not place.thread:
        raise ApiError("thread_ts_required")
    _set_status(slack, place, args.get("status", ""))
    return {}


def _set_status(slack: Workspace, place: Place, status: str) -> None:
    if status not in SESSION_STATES:
        raise ApiError("invalid_arguments")
    slack.sessions[place] = (status, slack.clock())
    for member in place.chat.members:
        member.changed.notify()


def _open_stream(slack: Workspace, args: Json) -> Message:
    message = own_message(slack, args, "message_not_owned_by_app")
    if message.id in slack.stopped:
        raise ApiError("stopped_by_user")
    if not message.streaming:
        raise ApiError("message_not_in_streaming_state")
    in_chunks = slack.streams[message.place][message.id]
    started = message.edits or message.raw["blocks"] or message.raw["tasks"]
    if not started:
        slack.streams[message.place][message.id] = not args.get("markdown_text")
    elif args.get("markdown_text" if in_chunks else "chunks"):
        raise ApiError("streaming_mode_mismatch")
    return message


def _close(slack: Workspace, message: Message, content: Json) -> Message:
    del slack.streams[message.place][message.id]
    if not slack.streams[message.place]:
        del slack.streams[message.place]
    return slack.revise(message, content, streaming=False)


async def _close_in_time(slack: Workspace, message: Message) -> None:
    await slack.clock.sleep(message.at + STREAM_SECONDS - slack.clock())
    if message.now.streaming:
        _close(slack, message.now, {})


def _grown(slack: Workspace, raw: Json, args: Json) -> Json:
    shown, tasks, plan = list(raw.get("blocks", ())), dict(raw.get("tasks", ())), raw.get("plan", "")
    chunks = list(args.get("chunks") or ())
    if args.get("markdown_text"):
        if chunks:
            raise ApiError("streaming_mode_mismatch")
        chunks = [{"type": "markdown_text", "text": args["markdown_text"]}]
    for chunk in chunks:
        match chunk:
            case {"type": "markdown_text", "text": str(text)}:
                text = (shown.pop()["text"] if shown and shown[-1]["type"] == "markdown" else "") + text
                if blocks.length(text) > blocks.MARKDOWN_CHARS:
                    raise ApiError("msg_too_long")
                shown += [{"type": "markdown", "text": text}] if text else []
            case {"type": "task_update", "id": str(task), "title": str(title), "status": status} if (
                status in TASK_STATES and 0 < blocks.length(title) <= TASK_CHARS
            ):
                tasks[task] = chunk
            case {"type": "plan_update", "title": str(title)} if blocks.length(title) <= TASK_CHARS:
                plan = title
            case {"type": "blocks", "blocks": list(more)}:
                shown += more
            case _:
                raise ApiError("invalid_chunks")
    shown += args.get("blocks") or ()
    check_blocks(shown)
    content = {"blocks": shown, "tasks": tasks, "plan": plan}
    slack.leaks.extend(reading.leaks(content, unfurls=False))
    return content
