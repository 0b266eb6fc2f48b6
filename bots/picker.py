"""Leads through a form with buttons and replies, on platforms that have no modals."""

from collections.abc import Sequence

from ..adapters.content import Button, Card
from ..approvals.forms import FormErrors, field_error
from ..approvals.language import _
from ..approvals.question import Field
from . import drafts, outbox
from .drafts import ONLY_FIELD, Draft
from .forms import Sheet
from .services import Change, Services
from .text import excerpt

PAGE_SIZE = 12
BLANK = "-"
"""Typed to empty a field, since no empty message can be sent."""


def begin(change: Change, sheet: Sheet, address: str, account: str) -> None:
    draft = drafts.begin(change, address, account, sheet.subject, sheet.request_id)
    if len(sheet.fields) == 1 and not sheet.fields[0].options:
        drafts.prompt(change, draft, ONLY_FIELD, _prompt(sheet, draft, sheet.fields[0]))
    else:
        outbox.post(change, address, draft.picker_key, _overview(sheet, draft, 0))


async def press(services: Services, sheet: Sheet, draft: Draft, step: str, numbers: Sequence[int]) -> str:
    match step, numbers:
        case "save", []:
            return await _save(services, sheet, draft, draft.typed)
        case "page", [page]:
            await services.change(outbox.rewrite, draft.picker_key, _overview(sheet, draft, page))
        case "field", [index, page] if index < len(sheet.fields):
            await services.change(_open_field, sheet, draft, index, page)
        case "option", [index, option] if index < len(sheet.fields) and option < len(
            sheet.fields[index].options
        ):
            await services.change(_choose, sheet, draft, index, option)
        case _:
            return _("This button is not valid.")
    return ""


async def take_text(services: Services, sheet: Sheet, draft: Draft, text: str) -> str:
    keys = [field.key for field in sheet.fields]
    index = keys.index(draft.awaiting) if draft.awaiting in keys else 0
    field = sheet.fields[index]
    text = "" if text.strip() == BLANK else text
    if error := field_error(sheet.question, sheet.args, field.key, text):
        await services.change(drafts.prompt, draft, draft.awaiting or "", _prompt(sheet, draft, field, error))
        return ""
    if draft.awaiting == ONLY_FIELD:
        return await _save(services, sheet, draft, {field.key: text})
    await services.change(_fill_and_show_again, sheet, draft, index, text)
    return ""


async def _save(services: Services, sheet: Sheet, draft: Draft, typed: dict[str, str]) -> str:
    try:
        told = await sheet.submit(typed)
    except FormErrors as errors:
        labels = {field.key: f"{field.label}: " for field in sheet.fields}
        problems = tuple(labels.get(key, "") + problem for key, problem in errors.by_key.items())
        await services.change(outbox.rewrite, draft.picker_key, _overview(sheet, draft, 0, problems))
        return "\n".join(problems)
    await services.change(drafts.discard, draft)
    if not told and sheet.question.kind in ("approval", "plan"):
        return _("Saved. The card above still needs Approve.")  # By now it may be out of sight.
    return told


def _open_field(change: Change, sheet: Sheet, draft: Draft, index: int, page: int) -> None:
    field = sheet.fields[index]
    if field.options:
        outbox.rewrite(change, draft.picker_key, _options(sheet, draft, index, page))
    else:
        drafts.prompt(change, draft, field.key, _prompt(sheet, draft, field))


def _choose(change: Change, sheet: Sheet, draft: Draft, index: int, option: int) -> None:
    field = sheet.fields[index]
    if field.kind == "choices":
        chosen = set(_value(draft, field).splitlines()) ^ {field.options[option]}
        draft = drafts.fill(
            change, draft, field.key, "\n".join(each for each in field.options if each in chosen)
        )
        card = _options(sheet, draft, index, option // PAGE_SIZE)
    else:
        draft = drafts.fill(change, draft, field.key, field.options[option])
        card = _overview(sheet, draft, index // PAGE_SIZE)
    outbox.rewrite(change, draft.picker_key, card)


def _fill_and_show_again(change: Change, sheet: Sheet, draft: Draft, index: int, text: str) -> None:
    """The picker follows the reply down the chat, so that Save is never out of sight."""
    draft = drafts.fill(change, draft, sheet.fields[index].key, text)
    outbox.repost(change, draft.address, draft.picker_key, _overview(sheet, draft, index // PAGE_SIZE))


def _overview(sheet: Sheet, draft: Draft, page: int, problems: tuple[str, ...] = ()) -> Card:
    fields = [
        _button(
            f"{field.label}: {excerpt(_value(draft, field), 24)}".removesuffix(": "), draft, "field", index, 0
        )
        for index, field in enumerate(sheet.fields)
    ]
    changed = [field for field in sheet.fields if _value(draft, field) != field.value]
    return Card(
        title=sheet.title,
        text=_("Pick a field to change it, then press Save."),
        facts=(
            *_about(sheet),
            *(
                (field.label, f"{field.value or BLANK} → {_value(draft, field) or BLANK}")
                for field in changed
            ),
        ),
        notes=problems,
        buttons=(
            *_paged(fields, page, draft, "page"),
            Button(_("Save"), f"draft:{draft.id}:save", "primary"),
            _button(_("Cancel"), draft, "cancel"),
        ),
    )


def _options(sheet: Sheet, draft: Draft, index: int, page: int) -> Card:
    field = sheet.fields[index]
    chosen = _value(draft, field).splitlines()
    options = [
        _button(
            ("✓ " if option in chosen and field.kind == "choices" else "") + excerpt(option, 50),
            draft,
            "option",
            index,
            number,
        )
        for number, option in enumerate(field.options)
    ]
    done = _button(_("Done"), draft, "page", index // PAGE_SIZE)
    buttons = (*_paged(options, page, draft, "field", index), done)
    return Card(sheet.title, field.label, facts=_about(sheet), buttons=buttons)


def _prompt(sheet: Sheet, draft: Draft, field: Field, error: str = "") -> Card:
    value = _value(draft, field)
    blank = "" if field.required else _("Send {blank} to leave it empty.").format(blank=BLANK)
    asking = (
        sheet.question.description if len(sheet.fields) == 1 and sheet.question.kind != "approval" else ""
    )
    return Card(
        title=field.label,
        text=error or asking,
        facts=(() if asking and not error else _about(sheet)) + (((_("Now"), value),) if value else ()),
        notes=tuple(filter(None, (field.hint, _("Reply to this message, or cancel with /stop."), blank))),
        wants_reply=True,
    )


def _about(sheet: Sheet) -> tuple[tuple[str, str], ...]:
    return ((_("Request"), sheet.about),) if sheet.about else ()


def _paged(buttons: list[Button], page: int, draft: Draft, step: str, *numbers: int) -> list[Button]:
    shown = buttons[page * PAGE_SIZE : (page + 1) * PAGE_SIZE]
    if page:
        shown.append(_button(_("‹ Back"), draft, step, *numbers, page - 1))
    if len(buttons) > (page + 1) * PAGE_SIZE:
        shown.append(_button(_("Next ›"), draft, step, *numbers, page + 1))
    return shown


def _button(label: str, draft: Draft, step: str, *numbers: int) -> Button:
    return Button(label or BLANK, ":".join(("draft", draft.id, step, *map(str, numbers))))


def _value(draft: Draft, field: Field) -> str:
    return draft.typed.get(field.key, field.value)
