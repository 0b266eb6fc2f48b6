"""The approvers, the rules and the model of the trial.

A message starts with its tag, `m12`, and may name calls such as `pay:o12a:40`. The model makes those calls,
and then gives one answer that lists every tag it has not yet answered.
"""

import re
import secrets

from sayso.sandbox import call
from sayso.sandbox.histories import text_of

TAG = re.compile(r"\bm\d+\b")
CALL = re.compile(r"(\w+):(o\w+):(\d+)")
QUOTATION = re.compile(r"\[Earlier in this thread].*?\[End of earlier messages]", re.DOTALL)
SLOW_WORDS = 60
WORD_SECONDS = 0.02


class World:
    def __init__(self, sandbox):
        self.sandbox = sandbox
        slack, telegram = sandbox.slack, sandbox.telegram
        self.approvers = {
            "wire": [slack.person(name) for name in ("dana", "omar", "rita")],
            "refund": [telegram.person(name) for name in ("ivan", "mei")],
        }
        self.bystanders = {"wire": slack.person("bob"), "refund": telegram.person("bob")}
        self.rooms = {
            tool: platform.room("finance", *self.approvers[tool], self.bystanders[tool])
            for tool, platform in (("wire", slack), ("refund", telegram))
        }
        self.quorums = {"wire": 2, "refund": 1}
        sandbox.model.respond = respond
        sandbox.model.word_seconds = WORD_SECONDS
        slack.retry_delays = (0, 0.5, 1, 2, 4, 8, 16, 32)
        telegram.retry_seconds = 0.05

    @property
    def toml(self):
        rules = "".join(
            f"""
            [[rules]]
            action = "{tool}"
            approvers = {[person.account for person in people]}
            quorum = {self.quorums[tool]}
            send_to = "{self.rooms[tool].address}"
            """
            for tool, people in self.approvers.items()
        )
        return f"""
            default_approvers = ["requester"]
            access.telegram = ["everyone"]
            agent.idempotent = ["reserve"]
            {rules}"""


def respond(request):
    unanswered = []
    for message in request.messages:
        is_answer = message["role"] == "assistant" and not message.get("tool_calls")
        unanswered = [] if is_answer else [*unanswered, message]
    if not request.after_tool and (calls := CALL.findall(QUOTATION.sub("", request.last))):
        return [call(tool, order=order, amount=int(amount)) for tool, order, amount in calls]
    said, results = (
        " ".join(text_of(message) for message in unanswered if message["role"] == role)
        for role in ("user", "tool")
    )
    # A reply that overtakes its thread's first message comes with that one quoted.
    said = QUOTATION.sub("", said)
    words = [
        *TAG.findall(said),
        *re.findall(r"did:o\w+", results),
        *["word"] * SLOW_WORDS * ("slowly" in said),
    ]
    # The serial number tells a message that was sent twice from a turn that ran twice.
    return f"Answer {secrets.token_hex(4)} to {' '.join(words)} END"
