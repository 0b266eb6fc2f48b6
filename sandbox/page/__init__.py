"""The web page that draws what the simulated platforms received."""

from .server import Page
from .snapshot import BotControls, Starter

__all__ = ["BotControls", "Page", "Starter"]
