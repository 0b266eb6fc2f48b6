"""Which of a graph's messages and values are meant for the person."""

import json
import mimetypes
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from ...adapters.content import File, Markdown
from .contract import Said
from .history import NOTE_ID
from .mapping import INPUT_ID
from .plain import as_message, digest, plain

_THINK_START, _THINK_END = "<think>", "</think>"


@dataclass(frozen=True)
class Opening:
    """Where a run began. Its checkpoints carry this, so that every later turn knows what is old."""

    turn: str = ""
    after: str = ""
    """The id of the last message before it."""
    version: str = ""
    """Of the channel that holds the answer."""


def since(opening: Opening, messages: Sequence[Any], *, any_person: bool) -> list[BaseMessage]:
    """The run's own messages. With `any_person`, the graph writes the person's message itself."""
    found: list[BaseMessage] = []
    for message in filter(None, map(as_message, reversed(messages))):
        name = message.id or ""
        if name.startswith(NOTE_ID):
            continue
        if name.startswith(INPUT_ID) or (name and name == opening.after):
            break
        if any_person and isinstance(message, HumanMessage):
            break
        found.append(message)
    return found[::-1]


def is_handoff(message: BaseMessage) -> bool:
    """Whether langgraph-supervisor wrote it, to return control from a worker."""
    return bool(message.response_metadata.get("__is_handoff_back"))


def strip_reasoning(text: str) -> str:
    """Without the `<think>` block that some models begin with, even if it is not yet complete."""
    start = text.lstrip()
    if start and _THINK_START.startswith(start):
        return ""
    return start.partition(_THINK_END)[2].lstrip() if start.startswith(_THINK_START) else text


def accompanying(opening: Opening, message: BaseMessage | None) -> list[Said]:
    """What the model wrote along with its tool calls."""
    if not isinstance(message, AIMessage) or not message.tool_calls or is_handoff(message):
        return []
    return _keyed(_contents(message), opening.turn, message.id, [call["id"] for call in message.tool_calls])


def last_answer(opening: Opening, messages: list[BaseMessage], direct_tools: frozenset[str]) -> list[Said]:
    for index, message in reversed(list(enumerate(messages))):
        if is_handoff(message):
            continue
        if isinstance(message, AIMessage):
            contents = [] if message.tool_calls else _keyed(_contents(message), opening.turn, message.id)
            # A supervisor that has nothing to add leaves its worker's message as the answer.
            if contents or message.tool_calls or not (index and is_handoff(messages[index - 1])):
                return contents
        if isinstance(message, ToolMessage) and message.name in direct_tools and message.status != "error":
            return _keyed(_contents(message), opening.turn, message.id)
    return []


def last_report(opening: Opening, messages: list[BaseMessage], nodes: Container[str]) -> list[Said]:
    """A supervisor's workers often write as people, under their node's name."""
    reports = [each for each in messages if isinstance(each, HumanMessage) and (each.name or "") in nodes]
    return _keyed(_contents(reports[-1]), opening.turn, reports[-1].id) if reports else []


def last_plain_text(opening: Opening, messages: Sequence[Any]) -> list[Said]:
    """Where `messages` is a list of strings, which no reducer turns into messages."""
    return value_answer(messages[-1], opening.turn) if messages and isinstance(messages[-1], str) else []


def value_answer(value: Any, *key: object) -> list[Said]:
    return _keyed(_contents(value), *key)


def _keyed(contents: Iterator[Markdown | File], *key: object) -> list[Said]:
    return [Said(digest(*key, index, vars(content)), content) for index, content in enumerate(contents)]


def _contents(value: Any) -> Iterator[Markdown | File]:
    if isinstance(value, Markdown | File):
        yield value
    elif isinstance(value, BaseMessage):
        yield from _contents(_get_text(value) or value.additional_kwargs.get("refusal"))
        if not isinstance(value.content, str):
            yield from filter(None, (_attachment(dict(block)) for block in value.content_blocks))
    elif isinstance(value, list) and value and isinstance(value[-1], BaseMessage):
        yield from _contents(value[-1] if isinstance(value[-1], AIMessage) else None)
    elif isinstance(value, list) and any(isinstance(item, Markdown | File) for item in value):
        yield from (content for item in value for content in _contents(item))
    elif isinstance(value := plain(value), dict | list):
        yield Markdown(f"```json\n{json.dumps(value, indent=2, ensure_ascii=False)}\n```")
    elif value is not None and (text := strip_reasoning(str(value))).strip():
        yield Markdown(text)


def _get_text(message: BaseMessage) -> str:
    """Adjacent text blocks are one paragraph, as around a citation. Any other block ends a paragraph."""
    if isinstance(message.content, str):
        return message.content
    texts = (
        block if isinstance(block, str) else block.get("text") if block.get("type") == "text" else None
        for block in message.content
    )
    paragraphs = ("".join(filter(None, run)) for _, run in groupby(texts, key=lambda text: text is None))
    return "\n\n".join(filter(None, paragraphs))


def _attachment(block: dict[str, Any]) -> Markdown | File | None:
    if block["type"] not in ("image", "file", "audio", "video"):
        return None
    if not block.get("base64"):
        # A model chose this address, so it is shown and never fetched.
        return Markdown(block["url"]) if block.get("url") else None
    media_type = block.get("mime_type") or "application/octet-stream"
    name = block.get("filename") or block.get("extras", {}).get("filename")
    return File(
        name or block["type"] + (mimetypes.guess_extension(media_type) or ""), media_type, block["base64"]
    )
