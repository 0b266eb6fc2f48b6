"""Reading a conversation's messages: this turn, its tool calls, and what fits a model's context."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolCall, ToolMessage

BYTES_PER_TOKEN = 3
"""Errs on the large side for English and is about right for Chinese."""
TOKENS_PER_FILE = 1000
CUT = "\n[The rest was cut, as it does not fit the model's context.]"
UNREADABLE = "\n[A file came with this, which you are not able to read. Say so if it matters.]"
ASK_FOR_HUMAN = "ask_for_human"

Round = list[tuple[ToolCall, ToolMessage]]
"""The calls of one model step, each with its result."""


def turn_start(messages: Sequence[AnyMessage]) -> int:
    return next((at for at in reversed(range(len(messages))) if isinstance(messages[at], HumanMessage)), 0)


def this_turn(messages: Sequence[AnyMessage]) -> Sequence[AnyMessage]:
    return messages[turn_start(messages) :]


def is_unprompted(messages: Sequence[AnyMessage]) -> bool:
    """Whether the bot's news began this turn. A person can type the same, so use it only to be stricter."""
    return messages[turn_start(messages)].text.startswith("[Sayso]")


def rounds(messages: Sequence[AnyMessage]) -> list[Round]:
    found: list[Round] = []
    calls: dict[str | None, ToolCall] = {}
    for message in messages:
        if isinstance(message, AIMessage) and message.tool_calls:
            calls = {call["id"]: call for call in message.tool_calls}
            found.append([])
        elif isinstance(message, ToolMessage) and message.tool_call_id in calls:
            found[-1].append((calls[message.tool_call_id], message))
    return found


def keeping_calls(
    messages: Sequence[AnyMessage], keep: Callable[[AIMessage, ToolCall], bool]
) -> Iterator[AnyMessage]:
    """A valid history that lacks the other tool calls and their results."""
    kept: set[str | None] = set()
    for message in messages:
        if isinstance(message, AIMessage) and message.tool_calls:
            calls = [call for call in message.tool_calls if keep(message, call)]
            kept = {call["id"] for call in calls}
            if len(calls) == len(message.tool_calls):
                yield message
            elif calls or message.text:
                yield AIMessage(message.text, tool_calls=calls)
        elif not isinstance(message, ToolMessage) or message.tool_call_id in kept:
            yield message


def dialogue(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    """What people said and were told, without the tool calls in between."""
    return list(keeping_calls(messages, lambda _message, call: call["name"] == ASK_FOR_HUMAN))


def attachments(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    """People's files, without the words that came with them."""
    sent = (
        each.content for each in messages if isinstance(each, HumanMessage) and isinstance(each.content, list)
    )
    files = [block for blocks in sent for at, block in enumerate(blocks) if at or _is_file(block)]
    return [HumanMessage(files)] if files else []


def without_files(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    return [
        each.model_copy(update={"content": each.text + UNREADABLE}) if _files(each) else each
        for each in messages
    ]


def size(message: AnyMessage) -> int:
    """In tokens, roughly."""
    calls = str(message.tool_calls) if isinstance(message, AIMessage) and message.tool_calls else ""
    return _text_size(message.text + calls) + len(_files(message)) * TOKENS_PER_FILE + 4


def fitted(messages: Sequence[AnyMessage], tokens: int) -> list[AnyMessage]:
    """Cut the longest texts, and no others, until the messages fit."""
    sizes = [size(message) for message in messages]
    for done, smallest in enumerate(sorted(sizes)):
        share = tokens // (len(sizes) - done)
        if smallest > share:
            return [
                _cut(each, share) if of > share else each for each, of in zip(messages, sizes, strict=True)
            ]
        tokens -= smallest
    return list(messages)


def clipped(text: str, tokens: int) -> str:
    if _text_size(text) <= tokens:
        return text
    room = max(0, tokens * BYTES_PER_TOKEN - len(CUT))
    return text.encode(errors="replace")[:room].decode(errors="ignore") + CUT


def _is_file(block: str | dict[str, Any]) -> bool:
    return isinstance(block, dict) and block.get("type") != "text"


def _files(message: AnyMessage) -> list[str | dict[str, Any]]:
    return [] if isinstance(message.content, str) else list(filter(_is_file, message.content))


def _text_size(text: str) -> int:
    return len(text.encode(errors="replace")) // BYTES_PER_TOKEN


def _cut(message: AnyMessage, tokens: int) -> AnyMessage:
    text = clipped(message.text, tokens - 4)
    files = _files(message)
    return message.model_copy(update={"content": [{"type": "text", "text": text}, *files] if files else text})
