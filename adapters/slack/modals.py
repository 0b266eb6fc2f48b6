"""Forms and notices as modals."""

import json
from collections.abc import Mapping

from ...approvals.language import _
from ...approvals.question import Json
from ..content import Form
from ..events import Address
from .blocks import OURS, VIEW_BLOCKS, VIEW_BYTES, button_rows, clip, paragraphs, plain
from .inputs import first_input, layouts

MODAL_FIELDS = 40
_TITLE_LENGTH = 24
_TEXT_LENGTH = 12_000
_ERROR_LENGTH = 2_000


def form_view(form: Form, origin: Address | None, notice: str = "") -> Json:
    """`origin` is where the form was opened, and so where a response to it can be shown."""
    title = clip(form.title.strip(), _TITLE_LENGTH) or "…"
    heading = form.title if title != form.title.strip() else ""
    introduction = ((notice, True), (heading, True), (form.text, False))
    blocks = paragraphs([(clip(text, _TEXT_LENGTH), bold)] for text, bold in introduction)
    buttons = button_rows(form.buttons)
    spare_blocks = VIEW_BLOCKS - len(blocks) - len(buttons) - len(form.fields)
    spare_bytes = VIEW_BYTES - _size(blocks + buttons)
    for field in form.fields:
        layout: list[Json] = []
        for layout in layouts(field):
            if len(layout) - 1 <= spare_blocks and _size(layout) <= spare_bytes:
                break
        blocks += layout
        spare_blocks -= len(layout) - 1
        spare_bytes -= _size(layout)
    view = {
        "type": "modal",
        "callback_id": OURS,
        "private_metadata": json.dumps([form.data, str(origin or "")]),
        "title": plain(title),
        "blocks": blocks + buttons,
    }
    if form.submit or form.fields:
        view["submit"] = plain(clip(form.submit or _("Submit"), _TITLE_LENGTH))
    return view


def notice_view(text: str) -> Json:
    return form_view(Form(title=_("Notice"), data="", fields=(), submit="", text=text), None)


def data_and_origin(view: Json) -> tuple[str, Address | None]:
    data, origin = json.loads(view["private_metadata"])
    return data, Address.parse(origin) if origin else None


def errors_ack(view: Json, errors: Mapping[str, str]) -> Json:
    """Slack shows an error only under an input, so one without an input goes under the first."""
    shown = [block["block_id"] for block in view.get("blocks", ()) if block["type"] == "input"]
    if not shown:
        return {"response_action": "push", "view": notice_view("\n".join(errors.values()))}
    placed: dict[str, list[str]] = {}
    for key, error in errors.items():
        placed.setdefault(first_input(key) if first_input(key) in shown else shown[0], []).append(error)
    return {
        "response_action": "errors",
        "errors": {block: clip("\n".join(texts), _ERROR_LENGTH) for block, texts in placed.items()},
    }


def _size(blocks: list[Json]) -> int:
    return len(json.dumps(blocks))
