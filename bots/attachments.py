"""Files and voice notes that people send, as content for a model."""

import asyncio
import base64
import logging
import mimetypes
from dataclasses import dataclass, field, replace

from ..adapters.content import File
from ..adapters.events import Attachment, Message
from ..adapters.protocol import PlatformError, TryLater
from ..approvals.language import _
from ..approvals.question import Json
from .services import Services
from .text import sendable

log = logging.getLogger(__name__)

IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
TEXTS = ("application/json", "application/xml", "application/yaml", "application/x-yaml", "application/toml")
DOWNLOAD_TRIES = 4
TRANSCRIPTION_SECONDS = 120


class _Unusable(Exception):
    """The text tells the sender why."""


@dataclass
class Reading:
    texts: list[str] = field(default_factory=list)
    blocks: list[Json] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


async def read(services: Services, message: Message) -> Reading:
    reading = Reading()
    for attachment in message.attachments:
        try:
            await _read_one(services, message, attachment, reading)
        except _Unusable as problem:
            reading.problems.append(str(problem))
    return reading


def is_spoken(message: Message) -> bool:
    return any(map(_is_audio, message.attachments))


async def as_typed(services: Services, message: Message) -> tuple[Message, list[str]]:
    """The message with words in place of its recordings, and what went wrong."""
    texts, problems = [message.text], []
    for recording in filter(_is_audio, message.attachments):
        try:
            data = await _download(services, message, recording)
            model, name = services.settings.transcription_model, sendable(recording.name)
            texts.append(await _transcribe(model, name, _kind(recording), data))
        except _Unusable as problem:
            problems.append(str(problem))
    others = tuple(each for each in message.attachments if not _is_audio(each))
    return replace(message, text="\n\n".join(filter(None, texts)), attachments=others), problems


async def as_files(services: Services, message: Message) -> tuple[list[File], list[str]]:
    """To pass on to another person as they are."""
    files, problems = [], []
    for attachment in message.attachments:
        try:
            data = await _download(services, message, attachment)
            files.append(File(attachment.name, attachment.media_type, base64.b64encode(data).decode()))
        except _Unusable as problem:
            problems.append(str(problem))
    return files, problems


def _kind(attachment: Attachment) -> str:
    kind = attachment.media_type.partition(";")[0]
    is_unknown = kind in ("", "application/octet-stream")
    return (is_unknown and mimetypes.guess_type(sendable(attachment.name))[0]) or kind


def _is_audio(attachment: Attachment) -> bool:
    return _kind(attachment).startswith("audio/")


async def _read_one(services: Services, message: Message, attachment: Attachment, reading: Reading) -> None:
    name, kind = sendable(attachment.name), _kind(attachment)
    if kind in IMAGES or kind == "application/pdf":
        data = base64.b64encode(await _download(services, message, attachment)).decode()
        shape = {"type": "image"} if kind in IMAGES else {"type": "file", "extras": {"filename": name}}
        reading.blocks.append({**shape, "base64": data, "mime_type": kind})
    elif kind.startswith("text/") or kind in TEXTS:
        text = _decoded(
            name, await _download(services, message, attachment), services.settings.limits.message_chars
        )
        reading.texts.append(f"[File: {name}]\n{text}")
    else:
        raise _Unusable(
            _("I cannot read {name}. I read images, PDFs, text files and voice notes.").format(name=name)
        )


async def _download(services: Services, message: Message, attachment: Attachment) -> bytes:
    limit = services.settings.limits.file_bytes
    if attachment.size > limit:
        too_large = _("{name} is too large. The limit is {size}.")
        raise _Unusable(too_large.format(name=attachment.name, size=limit.human_readable(decimal=True)))
    tries = 0
    while True:
        try:
            return await services.adapters[message.address.platform].download(attachment, limit)
        except PlatformError as fault:
            if not isinstance(fault, TryLater) or (tries := tries + 1) == DOWNLOAD_TRIES:
                log.warning("A file could not be downloaded: %s", fault, extra={"action": "download"})
                failed = _("I could not download {name}: {cause}")
                raise _Unusable(failed.format(name=attachment.name, cause=fault)) from None
            await asyncio.sleep(fault.after or 0.2 * tries)


def _decoded(name: str, data: bytes, limit: int) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise _Unusable(_("{name} is not UTF-8 text. Please save it as UTF-8.").format(name=name)) from None
    if len(text) > limit:
        raise _Unusable(_("{name} is longer than {count} characters.").format(name=name, count=limit))
    return sendable(text)


async def _transcribe(model: str, name: str, media_type: str, data: bytes) -> str:
    from openai import AsyncOpenAI, OpenAIError  # Slow to import, and most bots never hear a voice.

    try:
        async with AsyncOpenAI(timeout=TRANSCRIPTION_SECONDS) as client:
            heard = await client.audio.transcriptions.create(model=model, file=(name, data, media_type))
    except OpenAIError:
        log.exception("A voice note could not be transcribed", extra={"action": "transcribe"})
        raise _Unusable(
            _("I could not transcribe {name}. Please type your message.").format(name=name)
        ) from None
    if not heard.text.strip():
        raise _Unusable(_("I heard no words in {name}.").format(name=name))
    return sendable(heard.text)
