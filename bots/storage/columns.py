"""Column types."""

import json
from datetime import datetime
from functools import cached_property
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter

Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


class Typed(sa.TypeDecorator[Any]):
    """A typed value as ASCII JSON. Unlike JSONB and raw text, that holds NUL bytes and broken Unicode."""

    impl = sa.Text
    cache_ok = True

    def __init__(self, shape: Any) -> None:
        super().__init__()
        self.shape = shape

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.shape)

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        if value is None:
            return None
        return json.dumps(self._adapter.dump_python(value), separators=(",", ":"), default=datetime.isoformat)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        return None if value is None else self._adapter.validate_python(json.loads(value))
