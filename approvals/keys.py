"""Keys that let a provider tell a repeated call from a new one."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import is_dataclass
from hashlib import sha256

_saved_key: ContextVar[str | None] = ContextVar("sayso_saved_key", default=None)


def idempotency_key(*parts: str | int) -> str:
    """32 characters that name this tool call, or this run of a node, across retries, resumes and restarts.

    A call that has several effects tells them apart with `parts`, such as an order's id.
    """
    key = _saved_key.get() or _key_of_task()
    return digest(key, *parts) if parts else key


@contextmanager
def using_key(key: str) -> Iterator[None]:
    token = _saved_key.set(key)
    try:
        yield
    finally:
        _saved_key.reset(token)


def digest(*values: object) -> str:
    return sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:32]


def digest_secrets(value: object, path: str = "") -> dict[str, str]:
    """A digest, by path, of each `SecretStr` or similar within `value`. Their JSON is only a mask."""
    if reveal := getattr(value, "get_secret_value", None):
        return {path: digest(path, repr(reveal()))}
    if isinstance(value, Mapping):
        children = value.items()
    elif isinstance(value, list | tuple):
        children = enumerate(value)
    elif hasattr(type(value), "model_fields") or is_dataclass(type(value)):
        names = getattr(type(value), "model_fields", None) or getattr(value, "__dataclass_fields__", ())
        children = ((name, getattr(value, name, None)) for name in names)
    else:
        return {}
    digests: dict[str, str] = {}
    for key, child in children:
        digests |= digest_secrets(child, f"{path}.{key}".removeprefix("."))
    return digests


def _key_of_task() -> str:
    from langchain_core.callbacks import BaseCallbackManager
    from langgraph.config import get_config

    from .tool_calls import ToolCalls

    try:
        config = get_config()
        # This ends in the task's id, which is new for each step even if the model reuses a call's id.
        task = config.get("configurable", {})["checkpoint_ns"]
    except RuntimeError, KeyError:
        raise RuntimeError("idempotency_key() works only in a tool or node of a running graph") from None
    call = config.get("metadata", {}).get("lc_tool_call_id")
    if isinstance(manager := config.get("callbacks"), BaseCallbackManager) and manager.parent_run_id:
        for handler in manager.handlers:
            if isinstance(handler, ToolCalls) and handler.by_run.get(manager.parent_run_id, call) != call:
                return digest(task, call, handler.by_run[manager.parent_run_id])
    return digest(task, call)
