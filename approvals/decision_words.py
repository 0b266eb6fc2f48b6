"""The words by which code, schemas and people express a decision."""

import re
import unicodedata
from itertools import dropwhile

APPROVAL_WORDS = frozenset(["approve", "approved", "approval", "authorize", "authorized", "authorise"])
YES_WORDS = APPROVAL_WORDS | {
    *("accept", "accepted", "allow", "allowed", "confirm", "confirmed", "confirmation", "consent"),
    *("continue", "ok", "okay", "proceed", "true", "y", "yes", "批准", "同意", "确认", "是"),
}
NO_WORDS = frozenset(
    [
        *("reject", "rejected", "deny", "denied", "decline", "declined", "disapprove", "cancel", "cancelled"),
        *("canceled", "abort", "stop", "false", "n", "no", "not", "拒绝", "取消", "否"),
    ]
)
EDIT_WORDS = frozenset(["edit", "edited", "modify", "modified", "update"])
FEEDBACK_WORDS = frozenset(["feedback", "respond", "response", "revise"])
REASON_WORDS = frozenset(["reason", "comment", "comments", "feedback", "note", "notes", "message"])
PROMPT_KEYS = ("question", "prompt", "message", "description", "instruction", "instructions", "query", "task")

_REFUSAL_WORDS = NO_WORDS | {
    *("don", "dont", "never", "nope", "nah", "negative", "refuse", "refused", "halt", "wait", "hold"),
    *("nein", "non", "não", "нет"),
}
_LEADING_WORDS = frozenset(
    ["please", "i", "we", "m", "am", "d", "would", "rather", "sorry", "actually", "oh"]
)
_REFUSAL_PREFIXES = (
    "do not",
    "can t",
    "cannot",
    "reject",
    "cancel",
    "declin",
    "deny",
    "refus",
    "不",
    "别",
    "否",
    "拒绝",
    "取消",
    "いいえ",
    "👎",
    "❌",
    "🚫",
    ":-1:",
    ":x:",
)


def split_words(name: str) -> list[str]:
    """The lower-case words of an identifier or a sentence."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def starts_with_refusal(answer: str) -> bool:
    text = unicodedata.normalize("NFKC", answer).strip().lower()
    words = list(dropwhile(_LEADING_WORDS.__contains__, split_words(re.sub(r"(.)\1{2,}", r"\1", text))))
    return not _REFUSAL_WORDS.isdisjoint(words[:1]) or any(
        candidate.startswith(_REFUSAL_PREFIXES) for candidate in (text, " ".join(words))
    )
