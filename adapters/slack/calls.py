"""Slack's Web API: one session, paced calls, and failures in the protocol's terms."""

import asyncio
import logging
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit
from urllib.request import proxy_bypass

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from ...approvals.question import Json
from ..pacing import Pacer, Rate
from ..protocol import PlatformError, Refused, TryLater

_TIMEOUT = aiohttp.ClientTimeout(total=30, sock_connect=10)
_BRIEF_SECONDS = 8
"""For previews and statuses, which the answer may be waiting behind."""
_LONGEST_WAIT = 3
"""Seconds that a call waits out a 429 itself. A longer hold goes back to the caller."""

_PER_CHANNEL = "chat.postMessage"
_RATES = {
    _PER_CHANNEL: Rate(1, burst=4),
    "chat.update": Rate(50 / 60, burst=20),
    "chat.delete": Rate(50 / 60, burst=20),
    "chat.startStream": Rate(20 / 60, burst=10),
    "chat.appendStream": Rate(100 / 60, burst=20),
    "conversations.history": Rate(50 / 60, burst=20),
    "conversations.replies": Rate(50 / 60, burst=20),
}
_KEPT_FROM_PREVIEWS = {_PER_CHANNEL: 1, "chat.update": 10}
_BRIEF = {"agents.sessions.setStatus", "chat.stopStream"}
_TAKING_JSON = ("chat.", "views.", "agents.")

_RATE_LIMITS = {"ratelimited", "rate_limited"}
_PASSING_FAULTS = {"internal_error", "fatal_error", "service_unavailable", "request_timeout"}
_FIXES = {
    "not_in_channel": "invite the bot to the channel",
    "channel_not_found": "check the channel's id, and invite the bot if it is private",
    "is_archived": "unarchive the channel",
    "messages_tab_disabled": "turn on the Messages tab under App Home",
    "not_enabled": "turn on the Home tab under App Home",
    "plan_upgrade_required": "this needs a paid Slack plan",
}

# Below WARNING the libraries log whole payloads, and with them what people wrote.
library_log = logging.getLogger(f"{__package__}.library")
library_log.setLevel(logging.ERROR)


class SlackRefused(Refused):
    def __init__(self, method: str, answer: Mapping[str, Any]) -> None:
        self.code = str(answer["error"])
        fix = _FIXES.get(self.code)
        if self.code == "missing_scope":
            fix = f"add the scope {answer.get('needed', 'that it needs')} and reinstall the app"
        super().__init__(f"Slack refused {method}: {self.code}" + (f" ({fix})" if fix else ""))


class Api:
    def __init__(self, token: str, url: str | None, *, pace: bool) -> None:
        self.token = token.strip()
        self.url = url or AsyncWebClient.BASE_URL
        self.paced = pace
        self._pacer = Pacer(enabled=pace)
        self._closed = False

    @cached_property
    def session(self) -> aiohttp.ClientSession:
        # With no cap on connections, calls that hang in one chat cannot queue those of another.
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), timeout=_TIMEOUT, cookie_jar=aiohttp.DummyCookieJar()
        )

    @cached_property
    def client(self) -> AsyncWebClient:
        # The SDK's default handler resends after a dropped connection, which can post twice.
        client = AsyncWebClient(
            self.token, self.url, session=self.session, retry_handlers=[], logger=library_log
        )
        if _is_direct(self.url):
            client.proxy = None
        return client

    def open(self) -> None:
        self._closed = False

    async def aclose(self) -> None:
        self._closed = True
        vars(self).pop("client", None)
        if session := vars(self).pop("session", None):
            await session.close()

    async def call(self, method: str, **arguments: Any) -> Json:
        quota = _quota(method, arguments)
        held = self._pacer.held_for(quota)
        rate = _RATES.get(method)
        if held > (_LONGEST_WAIT if rate else 0):
            raise TryLater(f"Slack is rate limiting {method}", after=held)
        if rate:
            await self._pacer.wait(quota, rate)
        return await self._request(method, arguments, _BRIEF_SECONDS if method in _BRIEF else None)

    async def call_if_free(self, method: str, **arguments: Any) -> Json | None:
        if not self.take_spare_turn(method, **arguments):
            return None
        return await self._request(method, arguments, _BRIEF_SECONDS)

    def take_spare_turn(self, method: str, **arguments: Any) -> bool:
        """For previews: never waits, and leaves part of each quota to answers and cards."""
        spare = _KEPT_FROM_PREVIEWS.get(method, 0)
        return self._pacer.try_now(_quota(method, arguments), _RATES[method], spare=spare)

    async def granted_scopes(self) -> set[str] | None:
        with translated_errors("auth.test"):
            header = (await self.client.auth_test()).headers.get("x-oauth-scopes")
        return None if header is None else {scope.strip() for scope in header.split(",")}

    async def _request(self, method: str, arguments: Json, timeout: float | None) -> Json:
        if self._closed:
            raise TryLater("the Slack adapter is closed")
        arguments = {name: value for name, value in arguments.items() if value is not None}
        try:
            with translated_errors(method):
                async with asyncio.timeout(timeout):
                    if method.startswith(_TAKING_JSON):
                        response = await self.client.api_call(method, json=arguments)
                    else:
                        response = await self.client.api_call(method, params=arguments)
        except TryLater as error:
            if error.after:
                self._pacer.hold(_quota(method, arguments), error.after)
            raise
        if not isinstance(response.data, dict):
            raise TryLater(f"Slack's answer to {method} was not JSON", maybe_done=True)
        return response.data


@contextmanager
def translated_errors(what: str) -> Iterator[None]:
    # The libraries' own texts can quote a request or its address, so none is passed on.
    try:
        yield
    except SlackApiError as error:
        raise _failure(what, error.response) from None
    except aiohttp.ClientResponseError as error:
        raise _failure(what, error) from None
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
        raise TryLater(f"Slack could not be reached for {what} ({type(error).__name__})") from None
    except (aiohttp.ClientError, TimeoutError) as error:
        raise TryLater(f"Slack did not answer {what} ({type(error).__name__})", maybe_done=True) from None
    except ValueError as error:
        raise Refused(f"{what} could not be made into a request ({type(error).__name__})") from None


def _failure(method: str, response: Any) -> PlatformError:
    """`response` is the SDK's or, where the body was unreadable, aiohttp's."""
    status = getattr(response, "status_code", None) or response.status
    data = getattr(response, "data", None)
    answer = data if isinstance(data, dict) else {}
    code = answer.get("error")
    if status == 429 or code in _RATE_LIMITS:
        after = (response.headers or {}).get("Retry-After", "")
        return TryLater(f"Slack is rate limiting {method}", after=_seconds(after))
    if status >= 500 or code in _PASSING_FAULTS or (not code and status < 400):
        return TryLater(f"Slack failed at {method}: {code or f'HTTP {status}'}", maybe_done=True)
    return SlackRefused(method, {**answer, "error": code or f"HTTP {status}"})


def _seconds(retry_after: str) -> float:
    try:
        return float(retry_after)
    except ValueError:
        return 1


def _quota(method: str, arguments: Json) -> Hashable:
    return (method, arguments["channel"]) if method == _PER_CHANNEL else method


def _is_direct(url: str) -> bool:
    """The SDK adopts a proxy from the environment for every address, and ignores NO_PROXY."""
    host = urlsplit(url).hostname or ""
    try:
        loopback = ip_address(host).is_loopback
    except ValueError:
        loopback = host == "localhost"
    return loopback or bool(proxy_bypass(host))
