"""A simulated Telegram Bot API server."""

from .api import Telegram
from .person import TelegramPerson

__all__ = ["Telegram", "TelegramPerson"]
