"""Turns state into small msgpack fragments that point at pieces, each stored once under its digest.

A piece is a message, a large value, or a run of list items. Objects are still written and rebuilt
by LangGraph's serializer, so what comes back is what its own savers would give.
"""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any, NamedTuple
from zlib import crc32

import ormsgpack
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.types import Send

from .checkpoint_msgpack import ARRAY, MAP, extension, pack, sequence, unpack

DIGEST_BYTES = 16
LARGE_BYTES = 1024
RUN_BYTES = 192
LONGEST_RUN = 128

# Our msgpack extension types. LangGraph's count up from zero.
_PIECE, _RUN, _LIST, _SEND, _OPENED, _BYTEARRAY = range(100, 106)

_COMMON_MESSAGES = frozenset({HumanMessage, AIMessage, ToolMessage, SystemMessage})
_PLAIN_DATA_ONLY = (
    ormsgpack.OPT_PASSTHROUGH_DATACLASS
    | ormsgpack.OPT_PASSTHROUGH_DATETIME
    | ormsgpack.OPT_PASSTHROUGH_ENUM
    | ormsgpack.OPT_PASSTHROUGH_SUBCLASS
    | ormsgpack.OPT_PASSTHROUGH_TUPLE
    | ormsgpack.OPT_PASSTHROUGH_UUID
)


class Piece(NamedTuple):
    needs: tuple[bytes, ...]
    data: bytes


class _Object(NamedTuple):
    """An object as LangGraph serialized it."""

    code: int
    data: bytes


class _Likeness(NamedTuple):
    """A message's exact fields. Taking and copying them is far cheaper than going through pydantic."""

    kind: type[BaseMessage]
    fields: bytes
    pointer: bytes


class _Run(list[Any]):
    """Items that belong to the enclosing list."""


@dataclass
class Values:
    """The pieces of one thread that are in memory. Entries are only ever added, from any thread."""

    pieces: dict[bytes, Piece] = field(default_factory=dict)
    size: int = 0
    _by_message_id: dict[str | None, _Likeness] = field(default_factory=dict)
    _by_digest: dict[bytes, _Likeness] = field(default_factory=dict)

    def add(self, pieces: dict[bytes, Piece]) -> None:
        """Takes pieces together with all that they need, so that no reader meets a gap."""
        self.pieces.update(pieces)
        self.size += sum(len(piece.data) for piece in pieces.values())

    def only(self, digests: set[bytes]) -> Values:
        pieces = {digest: self.pieces[digest] for digest in digests}
        by_digest = {digest: seen for digest, seen in self._by_digest.copy().items() if digest in digests}
        by_id = {
            key: seen
            for key, seen in self._by_message_id.copy().items()
            if seen.pointer[-DIGEST_BYTES:] in digests
        }
        return Values(pieces, sum(len(piece.data) for piece in pieces.values()), by_id, by_digest)

    def dump(self, value: Any) -> bytes:
        if isinstance(value, bytearray):
            return extension(_BYTEARRAY, self._dump(bytes(value)))
        return self._dump(value)

    def load(self, fragment: bytes, serde: SerializerProtocol) -> Any:
        """A new copy each time, because nodes may change what they are given."""

        def revive(code: int, data: bytes) -> Any:
            if code == _PIECE:
                if seen := self._by_digest.get(data):
                    return _copy_of(seen)
                value = unpack(self.pieces[data].data, revive)
                if type(value) in _COMMON_MESSAGES:
                    self._remember(data, value)
                return value
            if code in (_RUN, _LIST):
                return _joined(code, unpack(data, revive))
            if code == _SEND:
                return Send(*unpack(data, revive))
            if code == _BYTEARRAY:
                return bytearray(unpack(data, revive))
            return serde.loads_typed(("msgpack", pack(self._reassemble(code, data))))

        return unpack(fragment, revive)

    def _dump(self, value: Any) -> bytes:
        kind = type(value)
        if kind in _COMMON_MESSAGES:
            return self._dump_message(value)
        if kind is list or kind is tuple:
            fragment = self._dump_list([self._dump(item) for item in value])
        elif kind is dict:
            entries = [pack({key: None})[1:-1] + self._dump(item) for key, item in value.items()]
            fragment = sequence(MAP, entries)
        elif kind is Send and value.timeout is None:
            fragment = extension(_SEND, self._dump((value.node, value.arg)))
        elif kind is _Object:
            return self._dump_object(value)
        elif kind is str or kind is bytes:
            fragment = pack(value)
        else:
            fragment = pack(value)
            if len(fragment) >= LARGE_BYTES or isinstance(value, BaseMessage):
                return self._dump(unpack(fragment, _Object))
        return fragment if len(fragment) < LARGE_BYTES else self._share(fragment)

    def _dump_message(self, message: BaseMessage) -> bytes:
        # Compared by content, never by identity: a node may have changed the message in place.
        fields = _fields_of(message)
        seen = self._by_message_id.get(message.id)
        if seen and seen.fields == fields and seen.kind is type(message):
            return seen.pointer
        pointer = self._dump_object(unpack(pack(message), _Object))
        if fields:
            self._by_message_id[message.id] = _Likeness(type(message), fields, pointer)
        return pointer

    def _dump_object(self, serialized: _Object) -> bytes:
        code, data = serialized
        if len(data) < LARGE_BYTES:
            fragment = extension(code, data)
        else:
            fragment = extension(_OPENED, self._dump((code, unpack(data, _Object))))
        is_message = b"langchain_core.messages" in data[:32]
        return self._share(fragment) if is_message or len(fragment) >= LARGE_BYTES else fragment

    def _dump_list(self, items: list[bytes]) -> bytes:
        """Folds items into runs, and runs into runs of runs, leaving each level's open end in place.

        Where a run ends depends on its items alone, so adding, changing or removing an item
        anywhere leaves the other runs as they were.
        """
        open_ends: list[bytes] = []
        while items:
            runs: list[bytes] = []
            start = 0
            for end, item in enumerate(items, 1):
                if (crc32(item) % RUN_BYTES < len(item) and end - start > 3) or end - start == LONGEST_RUN:
                    runs.append(self._share(extension(_RUN, sequence(ARRAY, items[start:end]))))
                    start = end
            open_ends = items[start:] + open_ends
            items = runs
        return extension(_LIST, sequence(ARRAY, open_ends))

    def _share(self, fragment: bytes) -> bytes:
        digest = blake2b(fragment, digest_size=DIGEST_BYTES).digest()
        if digest not in self.pieces:
            self.add({digest: Piece(tuple(mentioned([fragment])), fragment)})
        return extension(_PIECE, digest)

    def _reassemble(self, code: int, data: bytes) -> Any:
        """Undoes `_dump_object`, without yet building any object."""
        if code == _PIECE:
            return unpack(self.pieces[data].data, self._reassemble)
        if code in (_RUN, _LIST):
            return _joined(code, unpack(data, self._reassemble))
        if code == _OPENED:
            code, contents = unpack(data, self._reassemble)
            data = pack(contents)
        return ormsgpack.Ext(code, data)

    def _remember(self, digest: bytes, message: BaseMessage) -> None:
        fields = _fields_of(message)
        # An object inside may have come back as plain data only because this allowlist lacks it.
        if fields and not self._holds_objects(digest):
            seen = _Likeness(type(message), fields, extension(_PIECE, digest))
            self._by_digest[digest] = self._by_message_id[message.id] = seen

    def _holds_objects(self, digest: bytes) -> bool:
        inner: list[int] = []
        serialized = unpack(pack(self._reassemble(_PIECE, digest)), _Object)
        unpack(serialized.data, lambda code, _data: inner.append(code))
        return bool(inner)


def mentioned(fragments: Iterable[bytes]) -> set[bytes]:
    """The digests that these fragments point at."""
    found: set[bytes] = set()

    def visit(code: int, data: bytes) -> None:
        if code == _PIECE:
            found.add(data)
        elif code > _PIECE:
            unpack(data, visit)

    for fragment in fragments:
        unpack(fragment, visit)
    return found


def reachable(
    fragments: Iterable[bytes], pieces: Mapping[bytes, Piece], known: Container[bytes] = ()
) -> set[bytes]:
    """Every digest that these fragments need, short of the `known` ones and what those need."""
    found: set[bytes] = set()
    waiting = list(mentioned(fragments))
    while waiting:
        digest = waiting.pop()
        if digest not in found and digest not in known:
            found.add(digest)
            waiting += pieces[digest].needs
    return found


def _fields_of(message: BaseMessage) -> bytes | None:
    try:
        return ormsgpack.packb([message.__dict__, message.__pydantic_extra__], option=_PLAIN_DATA_ONLY)
    except ormsgpack.MsgpackEncodeError:
        return None


def _copy_of(seen: _Likeness) -> BaseMessage:
    fields, extra = ormsgpack.unpackb(seen.fields)
    message = seen.kind.__new__(seen.kind)
    message.__setstate__(
        {
            "__dict__": fields,
            "__pydantic_extra__": extra,
            "__pydantic_fields_set__": {*fields, *extra},
            "__pydantic_private__": None,
        }
    )
    return message


def _joined(code: int, entries: list[Any]) -> list[Any]:
    items = _Run() if code == _RUN else []
    for entry in entries:
        if type(entry) is _Run:
            items += entry
        else:
            items.append(entry)
    return items
