"""An answer while it is being written: Slack's streams in threads, and paced edits elsewhere."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from ...approvals.question import Json
from ..events import Address
from ..protocol import Part, PlatformError, Refused, Status, TryLater
from ..splitting import first_piece, utf16_length
from .blocks import MESSAGE_LENGTH, clip, fallback, small_print
from .calls import Api, SlackRefused
from .events import is_direct
from .markdown import escape_for_stream, markdown_parts
from .messages import LITERAL, UNEXPANDED, destination, stop_stream

log = logging.getLogger(__name__)

_STREAM_SECONDS = 1
_EDIT_SECONDS = 3
_UNPACED_SECONDS = 0.1
_PROGRESS_LENGTH = 200
_STATUSES = {"working": "processing", "waiting": "suspended", "idle": "active"}
_UNAVAILABLE = {
    "feature_disabled",
    "feature_not_enabled",
    "missing_scope",
    "not_allowed_token_type",
    "not_authorized",
    "plan_upgrade_required",
    "unknown_method",
    "HTTP 404",
}


class AgentFeatures:
    """Streams and statuses, which not every app or plan has. Each turns itself off when Slack says so."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._off: set[str] = set()

    async def set_status(self, address: Address, status: Status) -> None:
        method = "agents.sessions.setStatus"
        if not address.thread or method in self._off:
            return
        try:
            await self._api.call(
                method, channel_id=address.chat, thread_ts=address.thread, status=_STATUSES[status]
            )
        except PlatformError as error:
            self._note(method, error)

    async def start_stream(self, address: Address, recipient: Callable[[], Awaitable[Json]]) -> str | None:
        method = "chat.startStream"
        if not address.thread or method in self._off:
            return None
        reader = {} if is_direct(address.chat) else await recipient()
        try:
            started = await self._api.call_if_free(method, **destination(address), **reader)
        except Refused as error:
            self._note(method, error)
            return None
        return started["ts"] if started else None

    def _note(self, method: str, error: PlatformError) -> None:
        if isinstance(error, SlackRefused) and error.code in _UNAVAILABLE:
            self._off.add(method)
            log.info("Going on without %s. %s", method, error)


class SlackPreview:
    """Shows as much as fits in one message. A stream that cannot go on continues as edits."""

    def __init__(
        self,
        api: Api,
        features: AgentFeatures,
        address: Address,
        recipient: Callable[[], Awaitable[Json]],
        opened: Callable[[str], Awaitable[None]],
    ) -> None:
        self._api = api
        self._features = features
        self._address = address
        self._recipient = recipient
        self._opened = opened
        self._ts = ""
        self._streaming = False
        self._streamed = ""
        self._shown = ("", "")
        self._next_at = 0.0
        self._ended = asyncio.Event()
        self._updating: asyncio.Task[None] | None = None

    async def show(self, text: str, progress: str) -> None:
        wanted = first_piece(text, MESSAGE_LENGTH, utf16_length), clip(progress.strip(), _PROGRESS_LENGTH)
        if wanted == self._shown:
            return
        await self._settle()
        with suppress(TimeoutError):
            async with asyncio.timeout_at(self._next_at):
                await self._ended.wait()
        if not self._ended.is_set():
            # A call that was cancelled midway could still land, on top of the final answer.
            self._updating = asyncio.create_task(self._update(*wanted))
            await asyncio.shield(self._updating)

    async def close(self) -> None:
        self._ended.set()
        await self._settle()
        if self._streaming:
            with suppress(PlatformError):
                await self._stop_stream()

    async def _settle(self) -> None:
        if self._updating and not self._updating.done():
            await asyncio.wait([self._updating])

    async def _update(self, text: str, progress: str) -> None:
        try:
            if self._ts or await self._open():
                done = self._streaming and await self._append(text, progress)
                if done or (not self._streaming and await self._edit(text, progress)):
                    self._shown = text, progress
        except TryLater as error:
            # Opening again could leave two messages, one of which nobody knows.
            if error.maybe_done and not self._ts:
                self._ended.set()
        except PlatformError as error:
            log.debug("A preview ends early: %s", error)
            self._ended.set()
        pause = _STREAM_SECONDS if self._streaming else _EDIT_SECONDS
        self._next_at = asyncio.get_running_loop().time() + (pause if self._api.paced else _UNPACED_SECONDS)

    async def _open(self) -> bool:
        # The answer will have to be edited in. While edits are scarce, it arrives sooner with no preview.
        if not self._api.take_spare_turn("chat.update"):
            return False
        ts = await self._features.start_stream(self._address, self._recipient)
        self._streaming = ts is not None
        if ts is None:
            placeholder = {**destination(self._address), **UNEXPANDED, **_snapshot("", "")}
            posted = await self._api.call_if_free("chat.postMessage", **placeholder)
            if posted is None:
                return False
            ts = posted["ts"]
        self._ts = ts
        try:
            await self._opened(ts)
        except BaseException:
            self._ended.set()
            raise
        return True

    async def _append(self, text: str, progress: str) -> bool:
        escaped = escape_for_stream(text)
        if not escaped.startswith(self._streamed) or utf16_length(escaped) > MESSAGE_LENGTH + 1_000:
            await self._stop_stream()
            return False
        chunks: list[Json] = []
        if progress != self._shown[1]:
            status = "in_progress" if progress else "complete"
            title = escape_for_stream(progress or self._shown[1])
            chunks.append(
                {"type": "task_update", "id": "progress", "title": clip(title, 250), "status": status}
            )
        if addition := escaped[len(self._streamed) :]:
            chunks.append({"type": "markdown_text", "text": addition})
        try:
            sent = await self._api.call_if_free(
                "chat.appendStream", channel=self._address.chat, ts=self._ts, chunks=chunks
            )
        except SlackRefused as refusal:
            if refusal.code == "stopped_by_user":
                raise
            # Usually because Slack closes a stream after about five minutes.
            await self._stop_stream()
            return False
        except TryLater as error:
            if not error.maybe_done:
                raise
            # Appending again could double the words.
            await self._stop_stream()
            return False
        if sent:
            self._streamed = escaped
        return bool(sent)

    async def _edit(self, text: str, progress: str) -> bool:
        message = {"channel": self._address.chat, "ts": self._ts, **LITERAL, **_snapshot(text, progress)}
        return bool(await self._api.call_if_free("chat.update", **message))

    async def _stop_stream(self) -> None:
        await stop_stream(self._api, self._address, self._ts)
        self._streaming = False


def _snapshot(text: str, progress: str) -> Part:
    parts = markdown_parts(text)
    if not parts:
        return {"text": fallback(progress), "blocks": small_print(progress or "…")}
    return {**parts[0], "blocks": parts[0]["blocks"] + small_print(progress)}
