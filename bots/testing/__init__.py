"""Test a bot as people use it. Installing Sayso adds the `sayso` and `messenger` fixtures to pytest."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ...sandbox import File, Message, Place, Reply, call
    from .actors import Actor, Messenger
    from .kit import Kit

__all__ = ["Actor", "File", "Kit", "Message", "Messenger", "Place", "Reply", "call"]

_MODULES = {"Actor": ".actors", "Messenger": ".actors", "Kit": ".kit"}


def __getattr__(name: str) -> Any:
    # On first use, since pytest imports this package in every project of the environment.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES.get(name, "...sandbox"), __name__), name)
