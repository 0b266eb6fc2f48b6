"""Shows that a turn is under way: a status, a line of progress, and the answer as it is written."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence

from ..adapters.content import Markdown
from ..adapters.events import Address
from ..adapters.protocol import Preview, Status
from . import outbox
from .hosting.contract import Said
from .services import Change, Services
from .text import sendable

log = logging.getLogger(__name__)

QUIET_SECONDS = 0.4
"""A turn that ends sooner shows nothing, and costs the platform one call."""
FRAME_SECONDS = 0.1


class LiveAnswer:
    def __init__(
        self, services: Services, address: str, reader: str, opened: Callable[[str], Awaitable[None]]
    ) -> None:
        self._services, self._reader, self._opened = services, reader, opened
        self._address = Address.parse(address)
        self._adapter = services.adapters.get(self._address.platform)
        self._changed = asyncio.Event()
        self._showing: asyncio.Task[None] | None = None
        self._preview: Preview | None = None
        self._working: asyncio.Task[None] | None = None
        self.begin()

    def begin(self) -> None:
        self._text = self._progress = ""
        self._timer = asyncio.get_running_loop().call_later(QUIET_SECONDS, self._start)

    def on_text(self, text: str) -> None:
        self._text = text
        self._changed.set()

    def on_progress(self, progress: str) -> None:
        self._progress = progress
        self._changed.set()

    async def close(self) -> None:
        """After this, nothing more is written to the preview's message."""
        self._timer.cancel()
        showing, self._showing = self._showing, None
        if showing:
            showing.cancel()
            await asyncio.gather(showing, return_exceptions=True)
        preview, self._preview = self._preview, None
        if preview:
            await preview.close()

    def end(self, status: Status, *, was_waiting: bool) -> None:
        if self._working or was_waiting or status == "waiting":
            self._set_status(status)

    def _start(self) -> None:
        self._working = self._working or self._set_status("working")
        if self._services.settings.streaming and not self._showing:
            self._showing = asyncio.create_task(self._show())

    def _set_status(self, status: Status) -> asyncio.Task[None]:
        """Beside the turn, so that it delays no answer, and after the last one set here."""
        statuses, key = self._services.statuses, str(self._address)
        earlier = statuses.get(key)

        async def in_order() -> None:
            if earlier:
                await asyncio.wait([earlier])
            if self._adapter:
                await self._adapter.set_status(self._address, status)

        task = statuses[key] = asyncio.create_task(in_order())
        task.add_done_callback(lambda done: statuses.get(key) is done and statuses.pop(key))
        return task

    async def _show(self) -> None:
        while self._adapter:
            await self._changed.wait()
            await self._services.strain.eased()  # A preview costs as much as the rest of its turn.
            self._changed.clear()
            if self._text or self._progress:
                if not self._preview:
                    await self._after_earlier_messages()
                self._preview = self._preview or self._adapter.preview(
                    self._address, self._reader, self._opened
                )
                await self._preview.show(sendable(self._text), sendable(self._progress))
                await asyncio.sleep(FRAME_SECONDS)

    async def _after_earlier_messages(self) -> None:
        """A preview bypasses the outbox and becomes the answer, which must not overtake what waits there."""
        db, address = self._services.db, str(self._address)
        while await db.run(outbox.has_unsent, address, self._services.clock()):  # noqa: ASYNC110
            await asyncio.sleep(QUIET_SECONDS)


def post_said(change: Change, address: str, conversation: str, said: Sequence[Said], preview: str) -> None:
    """The first new text takes over the preview's message. With none, that message is deleted."""
    for each in said:
        replacing = preview if isinstance(each.content, Markdown) else ""
        if (
            outbox.post(change, address, f"said:{conversation}:{each.key}", each.content, replacing=replacing)
            and replacing
        ):
            preview = ""
    if preview:
        outbox.post(change, address, f"preview:{address}:{preview}", None, replacing=preview)
