"""HTTP for python-telegram-bot. The token goes no further than this file."""

import json
import re
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from telegram.error import BadRequest, NetworkError, TelegramError
from telegram.request import BaseRequest, RequestData

TOKEN_PLACEHOLDER = "<token>"
"""What the library is given, since it writes its token into logs and exceptions."""

_CONNECTIONS = 512
_CONNECT_SECONDS = 10
_DOWNLOAD_SECONDS = 120
_FORM = {"Content-Type": "application/x-www-form-urlencoded"}


class Unreachable(NetworkError):
    """No connection was made, so the call certainly had no effect."""


class RateLimited(TelegramError):
    """The library's `RetryAfter` warns when it is made, and misses a 429 that names no time."""

    def __init__(self, seconds: float) -> None:
        super().__init__(f"too many requests, retry in {seconds:g} s")
        self.seconds = seconds


class Transport(BaseRequest):
    """On aiohttp, because httpx logs each URL and its pool slows down with every open connection."""

    def __init__(self, token: str, api_url: str) -> None:
        self._token = token
        self._api_url = api_url
        self._token_pattern = re.compile("(?::|%3[Aa])".join(map(re.escape, token.split(":"))))
        self._session: aiohttp.ClientSession | None = None

    @property
    def read_timeout(self) -> float:
        return 30

    async def initialize(self) -> None:
        """The session opens on first use."""

    async def shutdown(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()

    async def do_request(
        self,
        url: str,
        method: str,
        request_data: RequestData | None = None,
        read_timeout: Any = None,
        write_timeout: Any = None,
        connect_timeout: Any = None,
        pool_timeout: Any = None,
    ) -> tuple[int, bytes]:
        seconds = read_timeout if isinstance(read_timeout, int | float) else self.read_timeout
        try:
            async with self._request(method, url, seconds, **_body(request_data)) as response:
                payload = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._without_token(error) from None
        if response.status == HTTPStatus.TOO_MANY_REQUESTS:
            raise RateLimited(_retry_after(payload))
        if response.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            raise BadRequest("the file is too big")
        if response.status != HTTPStatus.OK or not payload.startswith(b"{"):
            # A proxy's error page may repeat the URL.
            payload = self._redact(payload.decode(errors="replace")).encode()
        return response.status, payload

    async def download(self, url: str, limit: int) -> bytes:
        """Unlike `retrieve`, stops reading past `limit` bytes."""
        data = bytearray()
        try:
            async with self._request("GET", url, _DOWNLOAD_SECONDS) as response:
                if response.status != HTTPStatus.OK:
                    passing = response.status >= 500 or response.status == HTTPStatus.TOO_MANY_REQUESTS
                    raise (NetworkError if passing else BadRequest)(f"HTTP {response.status}")
                async for chunk in response.content.iter_any():
                    data += chunk
                    if len(data) > limit:
                        raise BadRequest(f"the file is larger than {limit:,} bytes")
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._without_token(error) from None
        return bytes(data)

    def _request(self, method: str, url: str, seconds: float, **body: Any) -> Any:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=_CONNECTIONS),
                cookie_jar=aiohttp.DummyCookieJar(),
                proxy=_proxy_for(self._api_url),
            )
        return self._session.request(
            method,
            url.replace(TOKEN_PLACEHOLDER, self._token, 1),
            timeout=aiohttp.ClientTimeout(total=seconds, connect=_CONNECT_SECONDS),
            allow_redirects=False,
            **body,
        )

    def _without_token(self, error: Exception) -> NetworkError:
        unsent = isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError)
        return (Unreachable if unsent else NetworkError)(self._redact(str(error)) or "no answer in time")

    def _redact(self, text: str) -> str:
        return self._token_pattern.sub(TOKEN_PLACEHOLDER, text)


def _body(request: RequestData | None) -> dict[str, Any]:
    if request is None:
        return {}
    if not request.contains_files:
        return {"data": request.url_encoded_parameters().encode(), "headers": _FORM}
    form = aiohttp.FormData(request.json_parameters, quote_fields=False)
    for field, (name, content, media_type) in request.multipart_data.items():
        form.add_field(field, content, filename=name, content_type=media_type)
    return {"data": form}


def _retry_after(payload: bytes) -> float:
    try:
        return float(json.loads(payload)["parameters"]["retry_after"])
    except ValueError, KeyError, TypeError:
        return 1


def _proxy_for(api_url: str) -> str | None:
    """Read once: aiohttp's `trust_env` would look it up in a thread for every call."""
    url = urlsplit(api_url)
    return None if url.scheme != "https" or proxy_bypass(url.netloc) else getproxies().get("https")
