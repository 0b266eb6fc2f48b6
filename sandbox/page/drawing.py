"""Block Kit, Markdown and Telegram's entities as one kind of tree.

The page makes an element of each node and a text node of each string, so nothing is ever read as HTML.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import count, pairwise
from typing import Any

from markdown_it.tree import SyntaxTreeNode

from ..service import Json
from ..slack import reading
from ..telegram.content import covered, units

Node = str | Json

MRKDWN = re.compile(r"```(?P<pre>.+?)```|<(?P<target>[^<>|]*)(?:\|(?P<label>[^<>]*))?>", re.DOTALL)
MARKS = {"*": "strong", "_": "em", "~": "s", "`": "code"}
STYLES = {
    "bold": "strong",
    "italic": "em",
    "strike": "s",
    "strikethrough": "s",
    "underline": "u",
    "code": "code",
}
ENTITIES = {**STYLES, "pre": "pre", "blockquote": "blockquote", "expandable_blockquote": "blockquote"}
RICH = {"rich_text_preformatted": "pre", "rich_text_quote": "blockquote", "rich_text_section": "p"}


def node(tag: str, *children: Node, **attributes: Any) -> Json:
    return {"tag": tag, "children": children, **attributes}


def slack_message(raw: Json, names: dict[str, str]) -> list[Node]:
    """`names` are those of user ids. Buttons are numbered as in `Message.buttons`."""
    numbers = count()
    tasks = [
        node("div", task["title"], kind=f"task {task['status']}") for task in raw.get("tasks", {}).values()
    ]
    if not raw.get("blocks"):
        return [*tasks, node("p", *_mrkdwn(raw.get("text", ""), names))]
    return [*tasks, *(slack_block(block, names, numbers) for block in raw["blocks"])]


def slack_block(block: Json, names: dict[str, str], numbers: Iterator[int]) -> Node:
    def draw(element: Json) -> Node:
        if element["type"] == "button":
            return node(
                "button", reading.text_of(element["text"]), kind=element.get("style", ""), index=next(numbers)
            )
        if element["type"] == "mrkdwn":
            return node("p", *_mrkdwn(element["text"], names))
        return node(
            "p", reading.text_of(element) if element["type"] == "plain_text" else f"[{element['type']}]"
        )

    match kind := block["type"]:
        case "markdown":
            return _markdown_document(block["text"])
        case "rich_text":
            return _rich(block)
        case "divider":
            return node("hr")
        case "table":
            return node(
                "table", *(node("tr", *(node("td", _rich(cell)) for cell in row)) for row in block["rows"])
            )
        case "section" | "header":
            text, accessory = ([draw(block[key])] if key in block else [] for key in ("text", "accessory"))
            fields = [node("div", *map(draw, block["fields"]), kind="fields")] if "fields" in block else []
            return node("div", *text, *fields, *accessory, kind=kind)
    return node("div", *map(draw, block.get("elements", ())), kind=kind)


def telegram_message(raw: Json) -> list[Node]:
    text = raw.get("text") or raw.get("caption", "")
    entities = raw.get("entities") or raw.get("caption_entities") or []
    spans = [(entity["offset"], entity["offset"] + entity["length"], entity) for entity in entities]
    return _spans(text, 0, units(text), sorted(spans, key=lambda span: (span[0], -span[1])))


def _spans(text: str, start: int, end: int, spans: list[tuple[int, int, Json]]) -> list[Node]:
    def plain(start: int, end: int) -> str:
        return covered(text, {"offset": start, "length": end - start})

    outer, reached = [], start
    for index, (begin, finish, _) in enumerate(spans):
        if begin >= reached:
            outer.append(index)
            reached = finish
    drawn: list[Node] = []
    for index, following in pairwise([*outer, len(spans)]):
        begin, finish, entity = spans[index]
        finish = min(finish, end)
        inside = _spans(text, begin, finish, spans[index + 1 : following])
        tag = ENTITIES.get(entity["type"], "a")
        drawn += [plain(start, begin), node(tag, *inside, href=entity.get("url") or plain(begin, finish))]
        start = finish
    return [*drawn, plain(start, end)]


def _mrkdwn(text: str, names: dict[str, str]) -> Iterator[Node]:
    position = 0
    for found in MRKDWN.finditer(text):
        yield from _emphasised(text[position : found.start()])
        position, target = found.end(), found["target"]
        if found["pre"]:
            yield node("pre", reading.unescape(found["pre"].strip("\n")))
        elif target.startswith(("@", "!")):
            yield node("mark", f"@{names.get(target[1:], target[1:])}")
        else:
            yield node("a", reading.unescape(found["label"] or target), href=reading.unescape(target))
    yield from _emphasised(text[position:])


def _emphasised(text: str) -> Iterator[Node]:
    position = 0
    for found in reading.EMPHASIS.finditer(text):
        if found[1]:
            yield reading.unescape(text[position : found.start()])
            yield node(MARKS[found[1]], reading.unescape(found[2]))
            position = found.end()
    yield reading.unescape(text[position:])


def _rich(element: Json) -> Node:
    children = [_rich(child) for child in element.get("elements", ())]
    if element["type"] == "rich_text_list":
        return node(
            "ol" if element.get("style") == "ordered" else "ul", *(node("li", each) for each in children)
        )
    if "elements" in element:
        return node(RICH.get(element["type"], "div"), *children)
    drawn: Node = element.get("text") or element.get("url", "")
    if "url" in element:
        drawn = node("a", drawn, href=element["url"])
    for style, on in element.get("style", {}).items():
        drawn = node(STYLES.get(style, "span"), drawn) if on else drawn
    return drawn


@lru_cache(maxsize=1024)
def _markdown_document(text: str) -> Node:
    return node(
        "div", *map(_markdown, SyntaxTreeNode(reading.MARKDOWN.parse(text)).children), kind="markdown"
    )


def _markdown(element: SyntaxTreeNode) -> Node:
    children = map(_markdown, element.children)
    match element.type:
        case "text":
            return element.content
        case "fence" | "code_block":
            return node("pre", element.content.rstrip("\n"))
        case "code_inline":
            return node("code", element.content)
        case "link" | "image":
            return node("a", *children, href=element.attrs.get("href") or element.attrs.get("src"))
        case "heading":
            return node("div", *children, kind="header")
    return node(element.tag or "span", *children, start=element.attrs.get("start"))
