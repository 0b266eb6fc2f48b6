"""A simulated Slack workspace."""

from .api import Slack
from .modals import Input, Modal
from .person import SlackPerson

__all__ = ["Input", "Modal", "Slack", "SlackPerson"]
