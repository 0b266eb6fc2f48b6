"""Block Kit's rules."""

import json
from collections.abc import Iterator
from typing import Any, NoReturn

from ..service import ApiError, Json

MESSAGE_BLOCKS = 50
VIEW_BLOCKS = 100
MARKDOWN_CHARS = 12_000
MESSAGE_CHARS = 13_200
VIEW_BYTES = 250_000

TEXT_INPUTS = ("plain_text_input", "number_input", "email_text_input", "url_text_input")
OPTION_LIMITS = {"static_select": 100, "multi_static_select": 100, "radio_buttons": 10, "checkboxes": 10}
INPUTS = (*TEXT_INPUTS, *OPTION_LIMITS, "datepicker", "timepicker")
RICH_CONTAINERS = ("rich_text_section", "rich_text_preformatted", "rich_text_quote", "rich_text_list")
RICH_LEAVES = ("text", "link", "emoji", "user", "usergroup", "channel", "broadcast", "date")


def length(text: str) -> int:
    """Slack does not say what a character is, so count the unit that gives the most."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def nodes(value: Any) -> Iterator[Json]:
    """Every object in a tree of blocks."""
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from nodes(child)


def check_message(blocks: Any) -> None:
    _check_blocks(blocks, MESSAGE_BLOCKS)
    markdown = sum(length(block["text"]) for block in blocks if block["type"] == "markdown")
    total = sum(length(node["text"]) for node in nodes(blocks) if isinstance(node.get("text"), str))
    if markdown > MARKDOWN_CHARS or total > MESSAGE_CHARS:
        raise ApiError("msg_blocks_too_long")


def check_view(view: Any, kind: str) -> None:
    try:
        _require(isinstance(view, dict) and view.get("type") == kind, f"must be a {kind} view")
        _check_blocks(view.get("blocks"), VIEW_BLOCKS)
        types = {block["type"] for block in view["blocks"]}
        _require(not types & {"markdown", "table"}, "markdown and table blocks are for messages only")
        _string(view, "private_metadata", 3000, least=0, optional=True)
        _string(view, "callback_id", 255, least=0, optional=True)
        if kind == "modal":
            _text(view, "title", 24, plain=True)
            _text(view, "submit", 24, plain=True, optional="input" not in types)
            _text(view, "close", 24, plain=True, optional=True)
    except ApiError as error:
        raise ApiError("invalid_arguments", **error.details) from None
    if len(json.dumps(view, ensure_ascii=False).encode(errors="replace")) > VIEW_BYTES:
        raise ApiError("view_too_large")


def _refuse(problem: str) -> NoReturn:
    raise ApiError("invalid_blocks", response_metadata={"messages": [f"[ERROR] {problem}"]})


def _require(holds: object, problem: str) -> None:
    if not holds:
        _refuse(problem)


def _string(owner: Json, key: str, most: int, *, least: int = 1, optional: bool = False) -> None:
    if optional and key not in owner:
        return
    value = owner.get(key)
    _require(
        isinstance(value, str) and least <= length(value) <= most,
        f"{key} of {owner.get('type', 'an option')} must be a string of {least} to {most} characters",
    )


def _text(owner: Json, key: str, most: int, *, plain: bool = False, optional: bool = False) -> None:
    if not optional or key in owner:
        _text_object(owner.get(key), most, plain=plain)


def _text_object(text: Any, most: int, *, plain: bool = False) -> None:
    kinds = ("plain_text",) if plain else ("plain_text", "mrkdwn")
    _require(isinstance(text, dict) and text.get("type") in kinds, f"expected a {' or '.join(kinds)} object")
    allowed = {"type", "text", "emoji" if text["type"] == "plain_text" else "verbatim"}
    _require(text.keys() <= allowed, f"invalid additional property: {text.keys() - allowed}")
    _string(text, "text", most)


def _items(owner: Json, key: str, most: int) -> list[Json]:
    items = owner.get(key)
    if not isinstance(items, list) or not 1 <= len(items) <= most:
        _refuse(f"{key} of {owner.get('type')} must have 1 to {most} items")
    _require(all(isinstance(item, dict) for item in items), f"{key} must be objects")
    return items


def _unique(items: list[Json], key: str) -> None:
    values = [item[key] for item in items if key in item]
    _require(len(values) == len(set(values)), f"{key} must be unique")


def _check_blocks(blocks: Any, most: int) -> None:
    _require(
        isinstance(blocks, list) and all(isinstance(b, dict) for b in blocks), "must be a list of blocks"
    )
    _require(len(blocks) <= most, f"no more than {most} items allowed")
    for block in blocks:
        _string(block, "block_id", 255, optional=True)
        _check_block(block)
    _unique(blocks, "block_id")


def _check_block(block: Json) -> None:
    match block.get("type"):
        case "section":
            _text(block, "text", 3000, optional="fields" in block)
            for text in _items(block, "fields", 10) if "fields" in block else ():
                _text_object(text, 2000)
            if "accessory" in block:
                _check_element(block["accessory"])
        case "header":
            _text(block, "text", 150, plain=True)
        case "context":
            for element in _items(block, "elements", 10):
                if element.get("type") != "image":
                    _text_object(element, 3000)
        case "actions":
            for element in _items(block, "elements", 25):
                _check_element(element)
            _unique(block["elements"], "action_id")
        case "input":
            _text(block, "label", 2000, plain=True)
            _text(block, "hint", 2000, plain=True, optional=True)
            _require(block.get("element", {}).get("type") in INPUTS, "unsupported input element")
            _check_element(block["element"])
        case "markdown":
            _require(isinstance(block.get("text"), str) and block["text"], "markdown needs text")
        case "rich_text":
            for container in _items(block, "elements", 1000):
                _check_rich(container)
        case "table":
            rows = block.get("rows") or []
            _require(
                1 <= len(rows) <= 100 and all(len(row) <= 20 for row in rows), "too many rows or columns"
            )
            _require(sum(length(node.get("text", "")) for node in nodes(rows)) <= 10_000, "table too long")
        case "image":
            _string(block, "alt_text", 2000)
        case "divider":
            pass
        case other:
            _refuse(f"unsupported type: {other}")


def _check_rich(container: Json) -> None:
    _require(container.get("type") in RICH_CONTAINERS, f"unsupported type: {container.get('type')}")
    for element in _items(container, "elements", 10_000):
        if container["type"] == "rich_text_list":
            _check_rich(element)
        else:
            _require(element.get("type") in RICH_LEAVES, f"unsupported type: {element.get('type')}")
            _require(element["type"] != "text" or element.get("text"), "text must not be empty")


def _check_element(element: Json) -> None:
    kind = element.get("type")
    _require(kind in ("button", "image", *INPUTS), f"unsupported element: {kind}")
    _string(element, "action_id", 255, optional=True)
    _text(element, "placeholder", 150, plain=True, optional=True)
    if kind == "button":
        _text(element, "text", 75, plain=True)
        _string(element, "value", 2000, optional=True)
        _require(element.get("style", "primary") in ("primary", "danger"), "style must be primary or danger")
    elif kind in TEXT_INPUTS:
        _require(1 <= element.get("max_length", 1) <= 3000, "max_length must be 1 to 3000")
        _string(element, "initial_value", element.get("max_length", 3000), least=0, optional=True)
        _require(kind != "number_input" or "is_decimal_allowed" in element, "missing is_decimal_allowed")
    elif kind in OPTION_LIMITS:
        grouped = "select" in kind and "option_groups" in element
        _require(not (grouped and "options" in element), "give either options or option_groups")
        for group in _items(element, "option_groups", 100) if grouped else [element]:
            _text(group, "label", 75, plain=True, optional=not grouped)
            _items(group, "options", OPTION_LIMITS[kind])
        options = options_of(element)
        for option in options:
            _text(option, "text", 75, plain="select" in kind)
            _string(option, "value", 150)
        _unique(options, "value")
        _require(
            all(option in options for option in initial_options(element)), "initial option is not an option"
        )


def options_of(element: Json) -> list[Json]:
    return [
        option for group in element.get("option_groups", [element]) for option in group.get("options", ())
    ]


def initial_options(element: Json) -> list[Json]:
    return [element["initial_option"]] if "initial_option" in element else element.get("initial_options", [])
