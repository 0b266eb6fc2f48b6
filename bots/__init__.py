"""The running bot."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .bot import Bot
    from .settings import Settings, load_settings

__all__ = ["Bot", "Settings", "load_settings"]


def __getattr__(name: str) -> Any:
    # On first use, so that `sayso --help` and pytest do not wait for LangGraph to load.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(".bot" if name == "Bot" else ".settings", __name__), name)
