"""A graph's values as plain JSON."""

import hashlib
import json
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages
from pydantic_core import to_jsonable_python


def plain(value: Any) -> Any:
    try:
        return to_jsonable_python(value, fallback=str, bytes_mode="base64", inf_nan_mode="strings")
    except UnicodeError:
        return json.loads(json.dumps(value, default=str))


def digest(*parts: Any) -> str:
    return hashlib.blake2b(json.dumps(parts, default=str).encode(), digest_size=12).hexdigest()


def read_key(state: Any, key: str) -> Any:
    return state.get(key) if isinstance(state, dict) else getattr(state, key, None)


def as_message(item: Any) -> BaseMessage | None:
    """Without `add_messages`, a state holds whatever its nodes returned."""
    try:
        return item if isinstance(item, BaseMessage) else convert_to_messages([item])[0]
    except ValueError, NotImplementedError:
        return None


def messages_in(state: Any) -> list[Any]:
    messages = state if isinstance(state, list | BaseMessage) else read_key(state, "messages")
    return messages if isinstance(messages, list) else [messages] if isinstance(messages, BaseMessage) else []
