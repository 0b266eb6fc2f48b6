"""What a message looks like to a reader, and what it would set off."""

import re
from collections.abc import Iterator
from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.token import Token

from ..chats import Button, Leak
from ..service import Json
from .blocks import nodes

MARKDOWN = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
PING = re.compile(r"<(?:!(?:channel|here|everyone|group|subteam\^)|@[UW])[^<>]*>")
BARE_PING = re.compile(r"(?<![\w<])@(?:channel|here|everyone)\b")
URL = re.compile(r"https?://[^\s<>|)]+")
CONTROL = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
EMPHASIS = re.compile(r"```|(?<!\w)([*_~`])(\S(?:[^\n]{0,500}?\S)??)\1(?!\w)")
RICH_PINGS = ("user", "usergroup", "broadcast")


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def unescape(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def plain_text(message: Json) -> str:
    if message.get("blocks"):
        return "\n".join(filter(None, map(_block_text, message["blocks"])))
    text = message.get("text", "")
    return unescape(text) if message.get("mrkdwn") is False else _mrkdwn_text(text)


def buttons(blocks: list[Json]) -> tuple[Button, ...]:
    return tuple(
        Button(
            text_of(node["text"]),
            node.get("value", ""),
            node.get("style", ""),
            {**node, "block_id": block.get("block_id", "")},
        )
        for block in blocks
        if block["type"] in ("actions", "section")
        for node in nodes(block)
        if node.get("type") == "button"
    )


def displayed_blocks(blocks: list[Json]) -> int:
    """Slack turns each heading and rule of a markdown block into a block of its own."""
    tokens = (token for block in blocks if block["type"] == "markdown" for token in _parse(block["text"]))
    return len(blocks) + sum(token.type in ("heading_open", "hr") for token in tokens)


def leaks(message: Json, *, unfurls: bool) -> Iterator[Leak]:
    live = [message.get("text", "")]
    for node in nodes(message.get("blocks")):
        kind = node.get("type")
        if kind in ("mrkdwn", "markdown"):
            live.append(node["text"])
        if kind == "mrkdwn" and not node.get("verbatim"):
            yield from (Leak("ping", found) for found in BARE_PING.findall(node["text"]))
        elif kind in RICH_PINGS:
            yield Leak("ping", str(node))
        elif kind == "link":
            live.append(node["url"])
        elif kind == "image" and "image_url" in node:
            yield Leak("fetch", node["image_url"])
    for text in live:
        yield from (Leak("ping", found) for found in PING.findall(text))
        if unfurls:
            yield from (Leak("unfurl", found) for found in URL.findall(text))


def text_of(text: Json) -> str:
    return _mrkdwn_text(text["text"]) if text["type"] == "mrkdwn" else unescape(text["text"])


def _mrkdwn_text(text: str) -> str:
    text = CONTROL.sub(lambda found: found[2] or found[1], text)
    return unescape(EMPHASIS.sub(lambda found: found[2] or "", text))


def _block_text(block: Json) -> str:
    match block["type"]:
        case "markdown":
            return "".join(_markdown_text(_parse(block["text"]))).strip("\n")
        case "rich_text":
            return _rich_text(block)
        case "table":
            return "\n".join(" | ".join(map(_rich_text, row)) for row in block["rows"])
        case "section" | "header" | "context":
            shown = [block.get("text"), block.get("fields"), block.get("elements")]
            return "\n".join(text_of(node) for node in nodes(shown) if "text" in node)
    return ""


def _rich_text(node: Json) -> str:
    if "elements" not in node:
        return node.get("text") or node.get("url", "")
    separator = "\n" if node["type"] in ("rich_text", "rich_text_list") else ""
    return separator.join(map(_rich_text, node["elements"]))


@lru_cache(maxsize=64)
def _parse(markdown: str) -> list[Token]:
    return MARKDOWN.parse(markdown)


def _markdown_text(tokens: list[Token]) -> Iterator[str]:
    for token in tokens:
        if token.children:
            yield from _markdown_text(token.children)
        elif token.type in ("softbreak", "hardbreak", "paragraph_close", "heading_close", "tr_close"):
            yield "\n"
        elif token.type in ("th_close", "td_close"):
            yield " "
        elif token.type == "list_item_open":
            yield f"{token.info}. " if token.info else "• "
        else:
            yield token.content
