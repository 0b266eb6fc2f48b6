"""Parts into Telegram messages."""

import re
from base64 import b64decode
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from telegram import InputFile
from telegram.constants import FileSizeLimit

from ..events import Address
from ..protocol import MessageGone, Part, Refused
from .calls import Api, BadCall, Json, destination, is_private
from .text import sendable, with_last_line, without_formatting

NO_LINK_PREVIEW = {"link_preview_options": {"is_disabled": True}}

_PHOTO_TYPES = ("image/jpeg", "image/png")
_UPLOAD_SECONDS = 120
_UNFIT_FOR_A_FILE_NAME = re.compile(r'[\0-\x1f\x7f"\\/]')


async def send(api: Api, address: Address, part: Part, *, reply_to: str = "") -> str:
    if "file" in part:
        return str((await _upload(api, address, **part["file"]))["message_id"])
    parameters = destination(address) | _message(address, part)
    # A message with ForceReply can have no buttons, and in a group it would prompt everyone.
    if "reply_hint" in part and "keyboard" not in part and is_private(address):
        parameters["reply_markup"] = {"force_reply": True}
    if reply_to:
        parameters["reply_parameters"] = {"message_id": int(reply_to), "allow_sending_without_reply": True}
    sent = await _formatted_or_not(lambda message: api.write("sendMessage", address, message), parameters)
    return str(sent["message_id"])


async def edit(api: Api, address: Address, message_id: str, part: Part) -> None:
    if "file" in part:
        raise MessageGone("a Telegram message cannot be edited into a file")
    parameters = {"chat_id": address.chat, "message_id": message_id} | _message(address, part)
    try:
        await _formatted_or_not(lambda message: api.write("editMessageText", address, message), parameters)
    except BadCall as error:
        if error.says("to edit not found", "can't be edited", "message_id_invalid", "no text in the message"):
            raise MessageGone(str(error)) from None
        if not error.says("not modified"):
            raise


async def delete(api: Api, address: Address, message_id: str) -> None:
    try:
        await api.call(
            "deleteMessage", {"chat_id": address.chat, "message_id": message_id}, quota=address.chat
        )
    except BadCall as error:
        if not error.says("to delete not found"):
            raise


def _message(address: Address, part: Part) -> Json:
    # Under privacy mode, only a reply reaches the bot from a group.
    shown = with_last_line(part, "" if is_private(address) else part.get("reply_hint", ""))
    return {
        "text": shown["text"],
        "entities": shown["entities"] or None,
        "reply_markup": {"inline_keyboard": part["keyboard"]} if "keyboard" in part else None,
        **NO_LINK_PREVIEW,
    }


async def _formatted_or_not(write: Callable[[Json], Awaitable[Any]], message: Json) -> Any:
    try:
        return await write(message)
    except BadCall as error:
        if not (message["entities"] and error.says("entit", "url")):
            raise
    return await write(without_formatting(message))


async def _upload(api: Api, address: Address, name: str, media_type: str, base64: str) -> Json:
    data = b64decode(base64)
    if len(data) > FileSizeLimit.FILESIZE_UPLOAD:
        raise Refused(f"the file has {len(data):,} bytes, and Telegram takes 50 MB at most")
    file = InputFile(data, filename=_UNFIT_FOR_A_FILE_NAME.sub("_", sendable(name)) or "file")
    if re.fullmatch(r"[\w.+-]+/[\w.+-]+", media_type, re.ASCII):
        file.mimetype = media_type
    if media_type in _PHOTO_TYPES and len(data) <= FileSizeLimit.PHOTOSIZE_UPLOAD:
        # A picture that is too long or too large for a photo still goes as a document.
        with suppress(BadCall):
            return await api.write(
                "sendPhoto", address, destination(address) | {"photo": file}, _UPLOAD_SECONDS
            )
    return await api.write(
        "sendDocument", address, destination(address) | {"document": file}, _UPLOAD_SECONDS
    )
