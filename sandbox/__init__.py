"""Simulated Slack, Telegram and OpenAI servers, which the real client libraries reach over loopback."""

from .chats import Button, Delivery, File, Leak, Message, Place
from .model import ModelRequest, Reply, call
from .person import Person
from .server import Sandbox

__all__ = [
    "Button",
    "Delivery",
    "File",
    "Leak",
    "Message",
    "ModelRequest",
    "Person",
    "Place",
    "Reply",
    "Sandbox",
    "call",
]
