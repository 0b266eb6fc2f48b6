"""Prometheus metrics, served at /metrics."""

from collections.abc import Sequence

import sqlalchemy as sa
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from .services import Services
from .storage.tables import inbox, outbox, requests

_registry = CollectorRegistry()
ProcessCollector(registry=_registry)

TURN_SECONDS = Histogram(
    "sayso_turn_seconds",
    "How long turns take",
    ["ending"],
    buckets=(0.05, 0.25, 1, 2.5, 5, 10, 30, 60, 300, 1800),
    registry=_registry,
)
TOKENS = Counter("sayso_tokens", "Tokens that models reported", registry=_registry)
FAILED_SENDS = Counter("sayso_failed_sends", "Undelivered messages", ["platform"], registry=_registry)


def _backlog(
    name: str, age: str, what: str, query: sa.Select[int, float]
) -> tuple[Gauge, Gauge, sa.Select[int, float]]:
    return (
        Gauge(f"sayso_{name}", f"Number of {what}", registry=_registry),
        Gauge(f"sayso_{age}_seconds", f"Age of the oldest of the {what}", registry=_registry),
        query,
    )


def _count_and_oldest(since: sa.Column[float]) -> sa.Select[int, float]:
    return sa.select(sa.func.count(), sa.func.min(since))


_BACKLOGS: Sequence[tuple[Gauge, Gauge, sa.Select[int, float]]] = (
    _backlog(
        "queue_depth",
        "queue_age",
        "events not yet handled",
        _count_and_oldest(inbox.c.received_at).where(inbox.c.state == "new"),
    ),
    _backlog(
        "open_requests",
        "open_request_age",
        "open requests",
        _count_and_oldest(requests.c.created_at).where(requests.c.state == "open"),
    ),
    _backlog(
        "unsent_messages",
        "unsent_age",
        "messages not yet delivered",
        _count_and_oldest(outbox.c.created_at).where(outbox.c.due_at.is_not(None)),
    ),
)


async def exposition(services: Services) -> bytes:
    for size, age, query in _BACKLOGS:
        [(count, oldest)] = await services.db.read(query)
        size.set(count)
        age.set(0 if oldest is None else services.clock() - oldest)
    return generate_latest(_registry)
