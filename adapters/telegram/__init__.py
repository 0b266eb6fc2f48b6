"""Telegram: private chats, groups and topics, by long polling or webhook."""

from .adapter import TelegramAdapter

__all__ = ["TelegramAdapter"]
