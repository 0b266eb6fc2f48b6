"""Telegram's rules for text and keyboards."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from ..chats import Button, Leak
from ..service import ApiError, Json

TEXT_UNITS = 4096
CAPTION_UNITS = 1024
ENTITIES = 100
ROW_BUTTONS = 8
BUTTONS = 100
DATA_BYTES = 64

ENTITY_TYPES = frozenset(
    {
        *("mention", "hashtag", "cashtag", "bot_command", "url", "email", "phone_number", "bold", "italic"),
        *("underline", "strikethrough", "spoiler", "blockquote", "expandable_blockquote", "code", "pre"),
        *("text_link", "text_mention", "custom_emoji", "date_time"),
    }
)
DETECTED = re.compile(
    r"(?P<url>https?://[^\s<>]+|(?<![\w@./-])(?:[a-z0-9-]{1,63}\.){1,8}(?:com|org|net|io|dev|me)\b(?:/\S*)?)"
    r"|(?<![\w/])(?:(?P<mention>@[A-Za-z]\w{3,31})|(?<![<>])(?P<bot_command>/[A-Za-z0-9_]{1,64}(?:@\w+)?(?![\w/])))",
    re.ASCII,
)


def bad_request(problem: str, **details: Any) -> ApiError:
    return ApiError(f"Bad Request: {problem}", **details)


def units(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def covered(text: str, entity: Json) -> str:
    start = entity["offset"] * 2
    return text.encode("utf-16-le")[start : start + entity["length"] * 2].decode("utf-16-le")


def formatted(args: Json, key: str) -> Json:
    """The `text` or `caption` of a call with its entities, as Telegram would keep them."""
    entities_key, most = ("entities", TEXT_UNITS) if key == "text" else ("caption_entities", CAPTION_UNITS)
    text, entities = args.get(key) or "", args.get(entities_key) or []
    if args.get("parse_mode"):
        raise bad_request("can't parse entities: the sandbox takes entities, and has no markup parser")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise bad_request("strings must be encoded in UTF-8") from None
    if not text.strip():
        if key == "text":
            raise bad_request("message text is empty")
        return {}
    if units(text) > most:
        raise bad_request("message is too long" if key == "text" else "message caption is too long")
    for entity in entities:
        _check_entity(text, entity)
    entities = with_detected(text, entities[:ENTITIES])
    return {key: text, **({entities_key: entities} if entities else {})}


def with_detected(text: str, entities: list[Json]) -> list[Json]:
    """Add the links, mentions and commands that Telegram finds by itself."""
    inert = [entity for entity in entities if entity["type"] in ("code", "pre", "text_link", "url")]
    found, position, offset = [], 0, 0
    for match in DETECTED.finditer(text):
        offset, position = offset + units(text[position : match.start()]), match.start()
        end = offset + units(match[0])
        if not any(each["offset"] < end and offset < each["offset"] + each["length"] for each in inert):
            found.append({"type": match.lastgroup, "offset": offset, "length": end - offset})
    return sorted(
        entities + [each for each in found if each not in entities], key=lambda each: each["offset"]
    )


def leaks(content: Json, args: Json) -> Iterator[Leak]:
    text = content.get("text") or content.get("caption", "")
    disabled = (args.get("link_preview_options") or {}).get("is_disabled") or args.get(
        "disable_web_page_preview"
    )
    previews = "text" in content and not disabled
    for entity in content.get("entities") or content.get("caption_entities") or ():
        target = entity.get("url") or covered(text, entity)
        if entity["type"] in ("mention", "text_mention") or entity.get("url", "").startswith("tg://user"):
            yield Leak("ping", target)
        elif entity["type"] in ("url", "text_link") and previews:
            yield Leak("unfurl", target)


def buttons(markup: Json) -> tuple[Button, ...]:
    rows = markup.get("inline_keyboard") or []
    if any(len(row) > ROW_BUTTONS for row in rows) or sum(map(len, rows)) > BUTTONS:
        raise bad_request("reply markup is too long")
    return tuple(_button(button) for row in rows for button in row)


def _button(button: Json) -> Button:
    if not button.get("text") or not button.keys() & {"callback_data", "url"}:
        raise bad_request("text buttons are unallowed in the inline keyboard")
    if "callback_data" in button and not 1 <= len(button["callback_data"].encode()) <= DATA_BYTES:
        raise bad_request("BUTTON_DATA_INVALID")
    if button.get("style", "primary") not in ("primary", "success", "danger"):
        raise bad_request("invalid button style specified")
    return Button(button["text"], button.get("callback_data", ""), button.get("style", ""), button)


def _check_entity(text: str, entity: Json) -> None:
    if entity.get("type") not in ENTITY_TYPES:
        raise bad_request("can't parse MessageEntity: unsupported type specified")
    if entity["offset"] < 0 or entity["length"] < 0 or entity["offset"] + entity["length"] > units(text):
        raise bad_request("can't parse entities: entity ends after the end of the text")
    try:
        covered(text, entity)
    except UnicodeDecodeError:
        raise bad_request("can't parse entities: entity is in the middle of a UTF-16 symbol") from None
    if entity["type"] == "text_link" and not _is_link(entity.get("url", "")):
        raise bad_request(f"entity URL '{entity.get('url', '')}' is invalid: Wrong HTTP URL")


def _is_link(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return parts.scheme == "tg" or (parts.scheme in ("http", "https") and "." in (parts.hostname or ""))
