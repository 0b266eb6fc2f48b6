"""Getting updates to the bot, by long polling or webhook."""

import asyncio
import re
from collections import defaultdict
from contextlib import suppress
from itertools import count, islice

import aiohttp

from ..chats import Delivery
from ..clock import Clock
from ..person import Person
from ..platform import Platform
from ..service import ApiError, Json
from .content import bad_request

BATCH = 100
LONGEST_POLL = 50
PRESS_SECONDS = 150
MESSAGE_SECONDS = 24 * 3600
LONGEST_BACKOFF = 60
WEBHOOK_SECONDS = 60


class Connection[P: Person](Platform[P]):
    def __init__(self, clock: Clock) -> None:
        super().__init__(clock)
        self.webhook: Json = {}
        """The arguments of `setWebhook`."""
        self.webhook_error = ""
        self.retry_seconds = 1.0
        """A failed webhook's first delay, which then doubles."""
        self.allowed_updates: list[str] = []
        self._update_ids = count(700_000_001)
        self._queue: dict[int, tuple[Delivery, float, asyncio.Event]] = {}
        self._repeats: list[Delivery] = []
        self._lanes: defaultdict[object, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._poller: object = None

    @property
    def connected(self) -> bool:
        return bool(self.webhook or self._poller)

    async def transmit(self, delivery: Delivery) -> None:
        if self.allowed_updates and delivery.kind not in self.allowed_updates:
            return
        if delivery.acked:
            await self._repeat(delivery)
            return
        update_id = delivery.payload.setdefault("update_id", next(self._update_ids))
        if update_id not in self._queue:
            lifetime = PRESS_SECONDS if delivery.kind == "callback_query" else MESSAGE_SECONDS
            self._queue[update_id] = (delivery, self.clock() + lifetime, asyncio.Event())
            if self.webhook:
                self.spawn(self._push(update_id))
            self.changed.notify()
        await self._queue[update_id][2].wait()

    async def get_updates(self, args: Json) -> list[Json]:
        if self.webhook:
            raise ApiError(
                "Conflict: can't use getUpdates method while webhook is active; "
                "use deleteWebhook to delete the webhook first",
                409,
            )
        self.allowed_updates = args.get("allowed_updates", self.allowed_updates)
        while self._queue and (oldest := next(iter(self._queue))) < int(args.get("offset") or 0):
            self._remove(oldest, acked=True)
        poller = self._poller = object()
        self.changed.notify()
        limit = min(int(args.get("limit") or BATCH), BATCH)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(min(float(args.get("timeout") or 0), LONGEST_POLL)):
                    while not (batch := self._batch(limit)):
                        await self.changed.wait()
                        if self._poller is not poller:
                            raise ApiError(
                                "Conflict: terminated by other getUpdates request; "
                                "make sure that only one bot instance is running",
                                409,
                            )
                    return batch
            return []
        finally:
            if self._poller is poller:
                self._poller = None

    def set_webhook(self, args: Json) -> bool:
        url = args.get("url", "")
        # Telegram wants HTTPS on a public host. The sandbox calls nothing but loopback.
        if url and not re.match(r"https://|http://(127\.0\.0\.1|localhost)[:/]", url):
            raise bad_request("bad webhook: An HTTPS URL must be provided for webhook")
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,256}", args.get("secret_token", "unset")):
            raise bad_request("secret token contains unallowed characters")
        self.allowed_updates = args.get("allowed_updates", self.allowed_updates)
        self.webhook, self._poller = args if url else {}, None
        for update_id in list(self._queue):
            if args.get("drop_pending_updates"):
                self._remove(update_id, acked=False)
            elif url:
                self.spawn(self._push(update_id))
        self.changed.notify()
        return True

    def webhook_info(self) -> Json:
        info = {"url": self.webhook.get("url", ""), "has_custom_certificate": False}
        if self.webhook and self.webhook_error:
            info |= {"last_error_message": self.webhook_error, "last_error_date": int(self.clock())}
        return {**info, "pending_update_count": len(self._queue), "allowed_updates": self.allowed_updates}

    def _batch(self, limit: int) -> list[Json]:
        batch, self._repeats = self._repeats, []
        while waiting := list(islice(self._queue, limit)):
            if not [update_id for update_id in waiting if self._expire(update_id)]:
                batch += [self._queue[update_id][0] for update_id in waiting]
                break
        for delivery in batch:
            delivery.attempts += 1
        return [delivery.payload for delivery in batch]

    def _expire(self, update_id: int) -> bool:
        if expired := self.clock() > self._queue[update_id][1]:
            self._remove(update_id, acked=False)
        return expired

    def _remove(self, update_id: int, *, acked: bool) -> None:
        if entry := self._queue.pop(update_id, None):
            entry[0].acked = acked
            entry[2].set()

    async def _repeat(self, delivery: Delivery) -> None:
        if self.webhook:
            await self._post(delivery)
        else:
            self._repeats.append(delivery)
            self.changed.notify()

    async def _push(self, update_id: int) -> None:
        if update_id not in self._queue:
            return
        delivery = self._queue[update_id][0]
        body = delivery.payload[delivery.kind]
        lane = body["chat"]["id"] if "chat" in body else ("presses", body["from"]["id"])
        delay = self.retry_seconds
        # A failing update blocks those behind it.
        async with self._lanes[lane]:
            while self.webhook and update_id in self._queue and not self._expire(update_id):
                if await self._post(delivery):
                    self._remove(update_id, acked=True)
                else:
                    await self.clock.sleep(delay)
                    delay = min(delay * 2, self.retry_seconds * LONGEST_BACKOFF)

    async def _post(self, delivery: Delivery) -> bool:
        delivery.attempts += 1
        url, secret = self.webhook["url"], self.webhook.get("secret_token")
        if url.startswith("https:"):
            self.webhook_error = "The sandbox calls loopback addresses only"
            return False
        headers = {"X-Telegram-Bot-Api-Secret-Token": secret} if secret else {}
        timeout = aiohttp.ClientTimeout(WEBHOOK_SECONDS)
        try:
            async with self.http.post(
                url, json=delivery.payload, headers=headers, timeout=timeout
            ) as response:
                if response.status < 300:
                    return True
                self.webhook_error = f"Wrong response from the webhook: {response.status} {response.reason}"
        except TimeoutError, aiohttp.ClientError:
            self.webhook_error = "Connection refused"
        return False
