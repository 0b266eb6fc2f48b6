"""What is asked and who may answer. These names are for the authors of graphs."""

# Python binds a submodule's name here when it first loads. Loading it now lets `pauses` stay the decorator.
from . import pauses as _pauses_module  # noqa: F401
from .background import ActionResult, BackgroundAction
from .helpers import Approval, HandBack, PlanReview, approve, ask, choose, fill, hand_over, review_plan
from .identity import Speaker, speaker, speaking_as
from .keys import idempotency_key
from .marks import idempotent, pauses
from .plans import PlanStep
from .reports import checklist, progress, send_file, tell

__all__ = [
    "ActionResult",
    "Approval",
    "BackgroundAction",
    "HandBack",
    "PlanReview",
    "PlanStep",
    "Speaker",
    "approve",
    "ask",
    "checklist",
    "choose",
    "fill",
    "hand_over",
    "idempotency_key",
    "idempotent",
    "pauses",
    "progress",
    "review_plan",
    "send_file",
    "speaker",
    "speaking_as",
    "tell",
]
