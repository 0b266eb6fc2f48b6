"""What a graph shows while it works. These are custom stream events, so they are harmless without a bot."""

import logging
import mimetypes
from base64 import b64encode
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, Literal, get_args

Status = Literal["pending", "running", "done", "failed", "skipped"]

log = logging.getLogger(__name__)

receiver: ContextVar[Callable[[dict[str, Any]], None] | None] = ContextVar("sayso_receiver", default=None)
"""A bot takes messages and files here: the stream would bring them too late to outlast a crash."""


def progress(text: str) -> None:
    """Say what is going on. The answer replaces it."""
    _write("progress", text=text)


def checklist(statuses: Mapping[str, Status]) -> None:
    """Mark the approved plan's steps, by id, on its card."""
    if unknown := set(statuses.values()) - set(get_args(Status)):
        raise ValueError(f"{unknown.pop()!r} is not a step's status: use one of {get_args(Status)}")
    _write("checklist", statuses=dict(statuses))


def tell(markdown: str) -> None:
    """Send a message now, ahead of the answer."""
    _write("tell", markdown=markdown)


def send_file(name: str, data: bytes | str, media_type: str | None = None) -> None:
    """Send a file to the conversation. Text is written as UTF-8."""
    _write(
        "file",
        name=name,
        media_type=media_type or mimetypes.guess_type(name)[0] or "application/octet-stream",
        base64=b64encode(data.encode() if isinstance(data, str) else data).decode(),
    )


def _write(kind: str, **fields: Any) -> None:
    from langgraph.config import get_config, get_stream_writer

    try:
        write = get_stream_writer()
    except RuntimeError, KeyError:
        # Raising would fail a background action that has already done its work.
        level = logging.WARNING if kind in ("tell", "file") else logging.DEBUG
        log.log(level, "A %r report was made outside a running graph, so nobody receives it", kind)
    else:
        if kind in ("tell", "file"):
            write = receiver.get() or write
        write({"sayso": kind, "task": get_config().get("configurable", {}).get("checkpoint_ns"), **fields})
