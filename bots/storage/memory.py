"""LangGraph's store on our database. It has no vector index, so a search's `query` is ignored."""

import json
import operator
import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from hashlib import sha256
from itertools import islice
from typing import Any

import sqlalchemy as sa
from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    validate_op_namespace,
)
from pydantic_core import to_jsonable_python

from .checkpoint_tables import memories
from .database import Database, upsert

Namespace = tuple[str, ...]

ERASE_BATCH = 200
_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


class Memory(BaseStore):
    """Values are JSON. A search gives the most recently updated first."""

    def __init__(self, db: Database, *, clock: Callable[[], float] = time.time) -> None:
        self._db = db
        self._clock = clock

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return self._db.run_here(self._apply, list(ops))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await self._db.run(self._apply, list(ops))

    def _apply(self, connection: sa.Connection, ops: list[Op]) -> list[Result]:
        results: list[Result] = []
        for op in ops:
            validate_op_namespace(op)
            match op:
                case GetOp():
                    results.append(_get(connection, op))
                case PutOp():
                    results.append(_put(connection, op, self._clock()))
                case SearchOp():
                    results.append(_search(connection, op))
                case ListNamespacesOp():
                    results.append(_list_namespaces(connection, op))
        return results


async def erase_namespace(store: BaseStore, prefix: Namespace) -> int:
    """Deletes every item at or below `prefix`, and returns how many there were."""
    if not prefix:
        raise ValueError("An empty prefix would erase the whole store. Name a namespace.")
    # Listed before anything is deleted, because not every store's search reflects a deletion at once.
    found: list[tuple[Namespace, str]] = []
    while page := await store.asearch(prefix, limit=ERASE_BATCH, offset=len(found)):
        found += [(item.namespace, item.key) for item in page]
    # A store that matches prefixes as text also finds ("people", "anna") under ("people", "ann").
    doomed = {(namespace, key) for namespace, key in found if namespace[: len(prefix)] == prefix}
    await store.abatch([PutOp(namespace, key, None) for namespace, key in doomed])
    return len(doomed)


def _get(connection: sa.Connection, op: GetOp) -> Item | None:
    row = connection.execute(sa.select(memories).filter_by(**_address(op))).first()
    return Item(**_fields(row)) if row else None


def _put(connection: sa.Connection, op: PutOp, now: float) -> None:
    if op.value is None:
        connection.execute(sa.delete(memories).filter_by(**_address(op)))
        return
    change = {"value": json.dumps(op.value, default=to_jsonable_python), "updated_at": now}
    insert = upsert(connection, memories).values(**_address(op), **change, key=op.key, created_at=now)
    connection.execute(insert.on_conflict_do_update(index_elements=memories.primary_key, set_=change))


def _search(connection: sa.Connection, op: SearchOp) -> list[SearchItem]:
    query = sa.select(memories).where(_under(op.namespace_prefix))
    query = query.order_by(memories.c.updated_at.desc(), *memories.primary_key)
    end = op.offset + op.limit
    rows = connection.execute(query if op.filter else query.limit(end)).all()
    items = (SearchItem(**_fields(row)) for row in rows)
    wanted = (op.filter or {}).items()
    matching = (item for item in items if all(_matches(item.value.get(k), value) for k, value in wanted))
    return list(islice(matching, op.offset, end))


def _list_namespaces(connection: sa.Connection, op: ListNamespacesOp) -> list[Namespace]:
    conditions = op.match_conditions or ()
    query = sa.select(memories.c.namespace).distinct()
    for kind, path in conditions:
        if kind == "prefix":
            query = query.where(_under(path[: path.index("*")] if "*" in path else path))
    namespaces = map(_labels, connection.scalars(query))
    found = {name[: op.max_depth] for name in namespaces if all(_fits(name, rule) for rule in conditions)}
    return sorted(found)[op.offset : op.offset + op.limit]


def _matches(value: Any, wanted: Any) -> bool:
    if not isinstance(wanted, dict):
        return value == (list(wanted) if isinstance(wanted, tuple) else wanted)
    if any(key.startswith("$") for key in wanted):
        return all(_compares(value, name, operand) for name, operand in wanted.items())
    return isinstance(value, dict) and all(_matches(value.get(key), part) for key, part in wanted.items())


def _compares(value: Any, name: str, operand: Any) -> bool:
    if name in ("$eq", "$ne"):
        return (value == operand) == (name == "$eq")
    if name not in _ORDERINGS:
        raise ValueError(f"Unknown filter operator {name!r}: use $eq, $ne, {', '.join(_ORDERINGS)}.")
    try:
        return _ORDERINGS[name](value, operand)
    except TypeError:
        return False


def _fits(namespace: Namespace, condition: MatchCondition) -> bool:
    kind, path = condition
    if len(namespace) < len(path):
        return False
    part = namespace[: len(path)] if kind == "prefix" else namespace[len(namespace) - len(path) :]
    return all(wanted in ("*", label) for label, wanted in zip(part, path, strict=True))


def _under(prefix: Namespace) -> sa.ColumnElement[bool]:
    start = _joined(prefix)
    return memories.c.namespace.between(start, start + b"\xff")


def _address(op: GetOp | PutOp) -> dict[str, bytes]:
    key_digest = sha256(op.key.encode(errors="surrogatepass")).digest()
    return {"namespace": _joined(op.namespace), "key_digest": key_digest}


def _joined(namespace: Namespace) -> bytes:
    return "".join(f"{label}." for label in namespace).encode(errors="surrogatepass")


def _labels(joined: bytes) -> Namespace:
    return tuple(joined.decode(errors="surrogatepass").split(".")[:-1])


def _fields(row: sa.Row[Any]) -> dict[str, Any]:
    return {
        "namespace": _labels(row.namespace),
        "key": row.key,
        "value": json.loads(row.value),
        "created_at": datetime.fromtimestamp(row.created_at, UTC),
        "updated_at": datetime.fromtimestamp(row.updated_at, UTC),
    }
