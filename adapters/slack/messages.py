"""Posting, editing and reading messages."""

from collections.abc import AsyncIterator
from contextlib import suppress

from ...approvals.question import Json
from ..events import Address
from ..protocol import MessageGone, Part
from .blocks import OURS
from .calls import Api, SlackRefused
from .events import Installation
from .markdown import unformatted

LITERAL = {"parse": "none", "link_names": False}
UNEXPANDED = {**LITERAL, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}

_METADATA_TYPE = f"{OURS}_message"
_PAGE = 200
_THREAD_PAGES = 50
_HISTORY_PAGES = 3
_GONE = {"message_not_found", "cant_update_message", "edit_window_closed"}
_TOO_INTRICATE = {"invalid_blocks", "msg_too_long", "msg_blocks_too_long", "msg_blocks_too_many"}


def destination(address: Address) -> Json:
    return {"channel": address.chat, "thread_ts": address.thread or None}


async def post(api: Api, address: Address, part: Part, key: str) -> str:
    metadata = {"event_type": _METADATA_TYPE, "event_payload": {"key": key}}
    arguments = {**destination(address), **UNEXPANDED, "metadata": metadata}
    return (await _write(api, "chat.postMessage", arguments, part))["ts"]


async def update(api: Api, address: Address, ts: str, part: Part) -> None:
    arguments = {"channel": address.chat, "ts": ts, **LITERAL}
    try:
        try:
            await _write(api, "chat.update", arguments, part)
        except SlackRefused as refusal:
            if refusal.code != "streaming_state_conflict":
                raise
            await stop_stream(api, address, ts)
            await _write(api, "chat.update", arguments, part)
    except SlackRefused as refusal:
        if refusal.code in _GONE:
            raise MessageGone(str(refusal)) from None
        raise


async def delete(api: Api, address: Address, ts: str) -> None:
    try:
        await api.call("chat.delete", channel=address.chat, ts=ts)
    except SlackRefused as refusal:
        if refusal.code == "streaming_state_conflict":
            await stop_stream(api, address, ts)
            await api.call("chat.delete", channel=address.chat, ts=ts)
        elif refusal.code != "message_not_found":
            raise


async def stop_stream(api: Api, address: Address, ts: str) -> None:
    # Slack or the reader may have stopped it first.
    with suppress(SlackRefused):
        await api.call("chat.stopStream", channel=address.chat, ts=ts)


async def find(api: Api, address: Address, key: str, me: Installation) -> str | None:
    # Where we may not read, we cannot tell.
    with suppress(SlackRefused):
        async for message in read(api, address, include_all_metadata=True):
            metadata = message.get("metadata") or {}
            ours = metadata.get("event_type") == _METADATA_TYPE and me.wrote(message)
            if ours and metadata["event_payload"].get("key") == key:
                return message["ts"]
    return None


async def read(api: Api, address: Address, **filters: object) -> AsyncIterator[Json]:
    """A thread from its start, or the latest of a chat's top level."""
    method, pages = "conversations.history", _HISTORY_PAGES
    if address.thread:
        method, pages, filters = "conversations.replies", _THREAD_PAGES, {**filters, "ts": address.thread}
    cursor = None
    for _ in range(pages):
        page = await api.call(method, channel=address.chat, limit=_PAGE, cursor=cursor, **filters)
        for message in page["messages"]:
            yield message
        cursor = (page.get("response_metadata") or {}).get("next_cursor")
        if not cursor:
            return


async def _write(api: Api, method: str, arguments: Json, part: Part) -> Json:
    try:
        return await api.call(method, **arguments, **part)
    except SlackRefused as refusal:
        # Slack does not publish how it expands Markdown, nor all the limits on the result.
        simpler = unformatted(part) if refusal.code in _TOO_INTRICATE else None
        if simpler is None:
            raise
        return await api.call(method, **arguments, **simpler)
