"""msgpack in LangGraph's dialect, a fragment at a time."""

import copy
import dataclasses
from collections.abc import Callable
from typing import Any

import ormsgpack
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Send
from pydantic import BaseModel

# Loads only LangGraph's safe types, whatever LANGGRAPH_STRICT_MSGPACK says.
STRICT = JsonPlusSerializer(allowed_msgpack_modules=None)

ARRAY, MAP = b"\xdd", b"\xdf"


def pack(value: Any) -> bytes:
    # Inside a list, None and bytes are msgpack like everything else.
    try:
        return STRICT.dumps_typed([value])[1][1:]
    except ormsgpack.MsgpackEncodeError:
        return STRICT.dumps_typed([_with_valid_keys(value)])[1][1:]


def unpack(fragment: bytes, on_extension: Callable[[int, bytes], Any]) -> Any:
    return ormsgpack.unpackb(fragment, ext_hook=on_extension, option=ormsgpack.OPT_NON_STR_KEYS)


def extension(code: int, data: bytes) -> bytes:
    return ormsgpack.packb(ormsgpack.Ext(code, data))


def sequence(marker: bytes, entries: list[bytes]) -> bytes:
    return b"".join([marker, len(entries).to_bytes(4), *entries])


def _with_valid_keys(value: Any) -> Any:
    """LangGraph replaces lone surrogates in values but refuses them in keys, which a model can also write."""
    if isinstance(value, dict):
        return {
            key.encode(errors="replace").decode() if type(key) is str else key: _with_valid_keys(item)
            for key, item in value.items()
        }
    if type(value) in (list, tuple):
        return [_with_valid_keys(item) for item in value]
    if isinstance(value, Send):
        return Send(value.node, _with_valid_keys(value.arg), timeout=value.timeout)
    if isinstance(value, BaseModel):
        return value.model_copy(update=_with_valid_keys(dict(value)))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = copy.copy(value)
        for field in dataclasses.fields(value):
            object.__setattr__(value, field.name, _with_valid_keys(getattr(value, field.name)))
    return value
