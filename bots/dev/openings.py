"""First messages that the page offers."""

from typing import Literal, NamedTuple


class Opening(NamedTuple):
    title: str
    platform: Literal["slack", "telegram"]
    text: str
    hint: str = ""
    watch: str = ""
    """The address of a room to open beside it."""


_PLAN = Opening(
    "A plan to edit",
    "slack",
    "Plan a two-day team offsite in Lisbon",
    "Press Edit, or reply in the thread with “skip 3, and book a dinner”. Then approve it.",
)
_LARGE_REFUND = Opening("A large refund", "telegram", "My office chair arrived broken. Please refund it.")
_SMALL_REFUND = Opening(
    "A small refund", "telegram", "Please refund the headphones", "Up to 500, nobody has to approve."
)

DEMO_OPENINGS = (
    _LARGE_REFUND._replace(
        hint="In Slack, approve as Dana, then as Omar. "
        "In between, try it as Sam, kill the bot, or move the clock on.",
        watch="slack:C0FINANCE",
    ),
    _SMALL_REFUND,
    _PLAN,
    Opening(
        "Ask for a person",
        "telegram",
        "I want to talk to a person",
        "Answer in Slack, in its thread.",
        "slack:C0STAFF",
    ),
)

OWN_OPENINGS = (
    Opening("Say hello", "slack", "Hello! What can you do?"),
    Opening("Use a tool", "telegram", "Show me how you use a tool", "If the tool pauses, a card appears."),
)

OPENINGS = {
    "support": (_LARGE_REFUND, _SMALL_REFUND),
    "planner": (_PLAN, _PLAN._replace(platform="telegram", hint="Press Edit, or reply with “skip 3”.")),
    "assistant": (
        OWN_OPENINGS[0],
        Opening("Be remembered", "telegram", "Remember that I prefer window seats"),
        Opening("Ask what it knows", "telegram", "What do you know about me?"),
    ),
    "supervisor": (
        Opening("Two specialists", "slack", "Research heat pumps, then write a short note on them"),
        Opening("One specialist", "telegram", "Write a thank-you note to the team"),
    ),
    "review": (
        Opening(
            "A draft to approve",
            "slack",
            "Write a notice that the office is closed on Friday",
            "Edit it, or send it back with “Reject with reason”.",
        ),
    ),
    "pipeline": (
        Opening(
            "A stop on the way", "slack", "Write a welcome note", "Edit the first stage's text, then approve."
        ),
    ),
    "debate": (
        Opening("A deadlock", "slack", "Should we move to a four-day week?", "You decide who is right."),
        Opening("An agreement", "telegram", "Can we agree to write more tests?"),
    ),
    "panel": (Opening("Ask the panel", "slack", "Should we open an office in Lisbon?"),),
    "swarm": (
        Opening(
            "A transfer", "telegram", "I need the writer", "The writer keeps the conversation afterwards."
        ),
    ),
    "hierarchy": (
        Opening("Two departments", "slack", "Research heat pumps, then write a short note on them"),
    ),
    "reflexion": (
        Opening("A second attempt", "slack", "Write a slogan of five words"),
        Opening("Three failures", "telegram", "Do the impossible"),
    ),
    "batch": (
        Opening(
            "A job of 30 items",
            "slack",
            "\n".join(["Summarize each ticket", *(f"Ticket {number}" for number in range(1, 31))]),
            "Approve it, and write “stop” while it runs.",
        ),
    ),
}
