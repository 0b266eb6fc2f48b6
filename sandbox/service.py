"""What the three simulated APIs share: a record of calls, injected faults and rate limits."""

import asyncio
import math
import random
from abc import ABC, abstractmethod
from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from aiohttp import web

from .clock import Clock

Json = dict[str, Any]
Quota = tuple[str, int, float]
"""What is counted, how many are allowed, and in how many seconds."""

FAULTS = ("429", "500", "hang", "lost")


class ApiError(Exception):
    """An error that the real service gives, in its words."""

    def __init__(self, error: str, status: int = 400, **details: Any) -> None:
        super().__init__(error)
        self.error = error
        self.status = status
        self.details = details


@dataclass
class Call:
    method: str
    args: Json
    at: float
    error: str = ""
    fault: str = ""


def about_one_a_second(key: str) -> list[Quota]:
    """Both platforms put it this way, and tolerate a short burst."""
    return [(key, 4, 1), (key, 14, 10), (key, 65, 60)]


class Service(ABC):
    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.origin = ""
        self.latency = 0.0
        self.rate_limits = False
        self.retry_after = 1
        """What an injected 429 asks for, in seconds."""
        self.hang_seconds = 60.0
        self.keep_calls = True
        self.calls: list[Call] = []
        self.counts: Counter[str] = Counter()
        self.on_call: list[Callable[[Call], None]] = []
        """Run once a call has had its effect. If it sends no stream, its answer has not yet left."""
        self._planned: defaultdict[str, deque[str]] = defaultdict(deque)
        self._random_fault: Callable[[str], str] = lambda method: ""
        self._used: defaultdict[Quota, deque[float]] = defaultdict(deque)

    def calls_to(self, method: str) -> list[Call]:
        return [call for call in self.calls if call.method == method]

    def fail(self, method: str, fault: str = "500", *, times: int = 1) -> None:
        """Spoil the next calls to a method.

        `hang` neither acts nor answers, and `lost` acts and then drops the connection. Anything other than
        these, `429` and `500` is given as the service's own error.
        """
        self._planned[method].extend([fault] * times)

    def fail_randomly(
        self, rate: float, faults: Sequence[str] = FAULTS, *, seed: int = 0, methods: Iterable[str] = ()
    ) -> None:
        chance, chosen = random.Random(seed), frozenset(methods)
        self._random_fault = lambda method: (
            chance.choice(faults) if (not chosen or method in chosen) and chance.random() < rate else ""
        )

    def heal(self) -> None:
        self._planned.clear()
        self.fail_randomly(0)

    @abstractmethod
    def routes(self) -> list[web.RouteDef]: ...

    @abstractmethod
    def refusal(self, error: ApiError) -> web.Response: ...

    def spend(self, quotas: Sequence[Quota]) -> None:
        if not self.rate_limits:
            return
        now = self.clock()
        for quota in quotas:
            _, count, seconds = quota
            used = self._used[quota]
            while used and used[0] <= now - seconds:
                used.popleft()
            if len(used) >= count:
                raise _rate_limited(math.ceil(used[0] + seconds - now))
        for quota in quotas:
            self._used[quota].append(now)

    async def answer(
        self,
        request: web.Request,
        method: str,
        args: Json,
        perform: Callable[[], Awaitable[web.StreamResponse]],
    ) -> web.StreamResponse:
        planned = self._planned.get(method)
        call = Call(
            method, args, self.clock(), fault=planned.popleft() if planned else self._random_fault(method)
        )
        self.counts[method] += 1
        if self.keep_calls:
            self.calls.append(call)
        if call.fault == "hang":
            await asyncio.sleep(self.hang_seconds)
            return _drop(request)
        if self.latency:
            await asyncio.sleep(self.latency)
        if call.fault == "lost":
            request[LOST] = True
        try:
            self._raise_injected(call.fault)
            response = await perform()
        except ApiError as error:
            call.error = error.error
            response = self.refusal(error)
        for observe in self.on_call:
            observe(call)
        return _drop(request) if call.fault == "lost" else response

    def _raise_injected(self, fault: str) -> None:
        if fault == "429":
            raise _rate_limited(self.retry_after)
        if fault == "500":
            raise ApiError("internal_error", 500)
        if fault not in ("", "lost"):
            raise ApiError(fault)


LOST = web.RequestKey("lost", bool)


def _rate_limited(seconds: int) -> ApiError:
    return ApiError("ratelimited", 429, retry_after=seconds)


def _drop(request: web.Request) -> web.Response:
    if request.transport:
        request.transport.abort()
    return web.Response()
