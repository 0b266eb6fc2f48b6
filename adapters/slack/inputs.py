"""One field of a form as a modal's inputs, and back.

Nothing is kept between the two: a submission repeats the modal's blocks, so any replica can read it.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import date

from ...approvals.language import _
from ...approvals.question import Field, Json
from ..splitting import split_text, utf16_length
from .blocks import LABEL_LENGTH, clip, plain, plain_length, rich_text, small_print

_ACTION = "value"
_INPUT_LENGTH = 3_000
_PIECE_LENGTH = 2_500
"""Of a value that needs several inputs. It leaves room to type."""
_ONE_LINE_LENGTH = 150
_CAPTION_LENGTH = 1_900
_MENU_OPTIONS = 100


def first_input(key: str) -> str:
    """The id of the block where the field's error goes."""
    return f"{key}:0"


def layouts(field: Field) -> Iterator[list[Json]]:
    """Ways to show a field, from the most fitting to the smallest."""
    if field.kind in ("choice", "choices") and 0 < len(field.options) <= _MENU_OPTIONS**2:
        yield _menu(field)
    if field.kind == "date" and (not field.value or _is_iso_date(field.value)):
        initial = {"initial_date": field.value} if field.value else {}
        yield [_input(field, {"type": "datepicker", **initial}, required=field.required)]
    yield _text_inputs(field)
    label = clip(field.label, LABEL_LENGTH)
    yield small_print(_("{label} is too long to edit here, and stays as it is.").format(label=label))


def changed_values(view: Json) -> dict[str, str]:
    """By `Field.key`. What the person left untouched is missing, so Slack cannot have altered it."""
    states = view.get("state", {}).get("values", {})
    blocks = {block.get("block_id", ""): block for block in view.get("blocks", ())}
    inputs: dict[str, list[tuple[Json, Json | None]]] = {}
    for block_id, block in blocks.items():
        if block["type"] == "input":
            state = states.get(block_id, {}).get(_ACTION)
            inputs.setdefault(block_id.partition(":")[0], []).append((block["element"], state))
    values = {key: _changed(pieces, blocks.get(f"{key}:legend")) for key, pieces in inputs.items()}
    return {key: value for key, value in values.items() if value is not None}


def _input(field: Field, element: Json, *, required: bool, index: int = 0, count: int = 1) -> Json:
    label = clip(field.label.strip() or field.key, _CAPTION_LENGTH)
    block = {
        "type": "input",
        "block_id": f"{field.key}:{index}",
        "label": plain(label if count == 1 else f"{label} ({index + 1}/{count})"),
        "optional": not required,
        "element": {**element, "action_id": _ACTION},
    }
    if field.hint.strip() and index == 0:
        block["hint"] = plain(clip(field.hint, _CAPTION_LENGTH))
    return block


def _text_inputs(field: Field) -> list[Json]:
    """Numbers too: Slack's number input refuses `1,200.50`."""
    length = utf16_length(field.value)
    pieces = (
        [field.value] if length <= _INPUT_LENGTH else split_text(field.value, _PIECE_LENGTH, utf16_length)
    )
    multiline = field.kind in ("long_text", "choices") or "\n" in field.value or length > _ONE_LINE_LENGTH
    return [
        _input(
            field,
            {
                "type": "plain_text_input",
                "multiline": multiline,
                **({"initial_value": piece} if piece else {}),
            },
            required=field.required and len(pieces) == 1,
            index=index,
            count=len(pieces),
        )
        for index, piece in enumerate(pieces)
    ]


def _menu(field: Field) -> list[Json]:
    """An option that is too long for the menu is numbered, and given in full in a legend above it."""
    options: dict[str, Json] = {}
    legend: list[tuple[str, bool]] = []
    for number, option in enumerate(dict.fromkeys(field.options), 1):
        label, value = option if option.strip() else f'"{option}"', f"={option}"
        if plain_length(label) > LABEL_LENGTH:
            label, value = clip(f"{number}. {option}", LABEL_LENGTH), f"#{number}"
            legend += [(f"\n{number}. " if legend else f"{number}. ", True), (option, False)]
        options[option] = {"text": plain(label), "value": value}

    several = field.kind == "choices"
    wanted = dict.fromkeys(field.value.split("\n") if several else [field.value])
    chosen = [options[option] for option in wanted if option in options]
    element = {"type": "multi_static_select" if several else "static_select", **_grouped([*options.values()])}
    if chosen:
        element |= {"initial_options": chosen} if several else {"initial_option": chosen[0]}
    # A present value that is not on offer must be able to stay.
    menu = _input(field, element, required=field.required and bool(chosen or not field.value))
    return [{**rich_text(legend), "block_id": f"{field.key}:legend"}, menu] if legend else [menu]


def _grouped(options: list[Json]) -> Json:
    if len(options) <= _MENU_OPTIONS:
        return {"options": options}
    groups = []
    for start in range(0, len(options), _MENU_OPTIONS):
        group = options[start : start + _MENU_OPTIONS]
        groups.append({"label": plain(f"{start + 1}–{start + len(group)}"), "options": group})
    return {"option_groups": groups}


def _is_iso_date(text: str) -> bool:
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False


def _changed(pieces: Sequence[tuple[Json, Json | None]], legend: Json | None) -> str | None:
    element, state = pieces[0]
    if element["type"] == "plain_text_input":
        return _changed_text(pieces)
    if state is None:
        return None
    if element["type"] == "datepicker":
        picked = state.get("selected_date") or ""
        return None if picked == element.get("initial_date", "") else picked
    before, after = _option_values(element, "initial"), _option_values(state, "selected")
    if set(before) == set(after):
        return None
    in_full = _read_legend(legend) if legend else {}
    return "\n".join(in_full.get(value, value[1:]) for value in after)


def _option_values(holder: Mapping[str, Json], prefix: str) -> list[str]:
    options = holder.get(f"{prefix}_options") or [holder.get(f"{prefix}_option")]
    return [option["value"] for option in options if isinstance(option, dict)]


def _read_legend(legend: Json) -> dict[str, str]:
    runs = [run["text"] for run in legend["elements"][0]["elements"]]
    return {"#" + number.strip("\n. "): option for number, option in zip(runs[::2], runs[1::2], strict=True)}


def _changed_text(pieces: Sequence[tuple[Json, Json | None]]) -> str | None:
    texts: list[str] = []
    touched = False
    for index, (element, state) in enumerate(pieces):
        before: str = element.get("initial_value") or ""
        typed: str = before if state is None else state.get("value") or ""
        if _is_untouched(before, typed):
            texts.append(before)
            continue
        touched = True
        # Slack may trim an input, but the space where two pieces meet is part of the value.
        if index > 0 and not typed[:1].isspace():
            typed = before[: len(before) - len(before.lstrip())] + typed
        if index < len(pieces) - 1 and typed and not typed[-1].isspace():
            typed += before[len(before.rstrip()) :]
        texts.append(typed)
    return "".join(texts) if touched else None


def _is_untouched(before: str, typed: str) -> bool:
    """Clients trim an input and change its line endings, without anybody typing."""
    before, typed = (re.sub(r"\r\n?", "\n", text) for text in (before, typed))
    return typed in (before, before.strip(), before.rstrip())
