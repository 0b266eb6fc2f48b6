"""Files, to and from Slack."""

import json
from base64 import b64decode

import aiohttp
from yarl import URL

from ...approvals.question import Json
from ..events import Address, Attachment
from ..protocol import Refused
from .calls import Api, SlackRefused, translated_errors

_SLACK_DOMAINS = (".slack.com", ".slack-gov.com")
_TRANSFER_TIMEOUT = aiohttp.ClientTimeout(total=300, sock_connect=10, sock_read=30)


def is_file_id(message_id: str) -> bool:
    """Slack does not say which message shares an upload, so the file's id stands for it."""
    return message_id.startswith("F")


async def upload(api: Api, address: Address, file: Json) -> str:
    data = b64decode(file["base64"])
    slot = await api.call("files.getUploadURLExternal", filename=file["name"], length=len(data))
    with translated_errors("the upload"):
        async with api.session.post(
            slot["upload_url"], data=data, proxy=api.client.proxy, timeout=_TRANSFER_TIMEOUT
        ) as response:
            response.raise_for_status()
    await api.call(
        "files.completeUploadExternal",
        files=json.dumps([{"id": slot["file_id"], "title": file["name"]}]),
        channel_id=address.chat,
        thread_ts=address.thread or None,
    )
    return slot["file_id"]


async def delete(api: Api, file_id: str) -> None:
    try:
        await api.call("files.delete", file=file_id)
    except SlackRefused as refusal:
        if refusal.code not in ("file_not_found", "file_deleted"):
            raise


async def download(api: Api, attachment: Attachment, limit: int) -> bytes:
    too_large = Refused(f"the file is larger than {limit:,} bytes")
    if attachment.size > limit:
        raise too_large
    file = (await api.call("files.info", file=attachment.id))["file"]
    url = URL(file.get("url_private") or "")
    if not may_see_token(url, URL(api.url)):
        raise Refused("the file is kept outside Slack")
    data = bytearray()
    with translated_errors("the download"):
        # aiohttp drops the header on a redirect to another origin.
        async with api.session.get(
            url,
            headers={"Authorization": f"Bearer {api.token}"},
            proxy=api.client.proxy,
            timeout=_TRANSFER_TIMEOUT,
            raise_for_status=True,
        ) as response:
            async for chunk in response.content.iter_any():
                data += chunk
                if len(data) > limit:
                    raise too_large
    if response.content_type == "text/html" and len(data) != file.get("size"):
        raise Refused(
            "Slack sent its login page for the file (add the scope files:read and reinstall the app)"
        )
    return bytes(data)


def may_see_token(url: URL, api_url: URL) -> bool:
    if (url.scheme, url.host, url.port) == (api_url.scheme, api_url.host, api_url.port):
        return True
    return url.scheme == "https" and f".{url.host}".endswith(_SLACK_DOMAINS)
