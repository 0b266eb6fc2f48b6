"""Slack, through Bolt."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .adapter import SlackAdapter

__all__ = ["SlackAdapter"]


def __getattr__(name: str) -> Any:
    # Bolt is slow to import, and printing a manifest does not need it.
    if name == "SlackAdapter":
        from .adapter import SlackAdapter

        return SlackAdapter
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
