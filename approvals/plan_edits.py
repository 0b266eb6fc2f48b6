"""A plan as a numbered list that a person rewrites, and the steps that the new list means."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import count, pairwise

from .language import _
from .plans import PlanStep, steps_in
from .question import Json

MOST_STEPS = 100
_SIMILAR = 0.5
_NUMBER = r"\d{1,3}|[一二三四五六七八九十]{1,3}"
_MARKER = re.compile(
    rf"""[*_]{{0,2}}(?:
        (?:step\s*|第\s*|步骤\s*|\#)(?:{_NUMBER})\s*(?:步\s*[.:：、,，]?|[.:：、)–—-]|\s)
      | [(（\[]?(?:{_NUMBER})\s*(?:[)）\]、]|[.．:：](?!\d)|[–—-]\s)
      | [(（]?(?:[a-z]|[ivx]{{1,5}})[.)）]\s
      | [①-⑳] | \d\ufe0f?\u20e3 | [•◦▪‣·●☐]
    )(?:[*_]{{1,2}}(?=\s))?\s*
    | [-*+–—]\s+(?:\[[ x]\]\s*)?""",
    re.VERBOSE | re.IGNORECASE,
)
_BARE_NUMBER = re.compile(r"(\d{1,3})\s+")


def numbered_list(steps: Sequence[PlanStep]) -> str:
    return "\n".join(f"{number}. {_one_line(step.text)}" for number, step in enumerate(steps, 1))


def edited_steps(args: Json, typed: str) -> list[PlanStep]:
    """Raises `ValueError` with words for the person who typed."""
    texts = _items(typed)
    if not texts:
        raise ValueError(_("A plan needs at least one step. To drop it, reject it."))
    if len(texts) > MOST_STEPS:
        raise ValueError(_("A plan can have at most {limit} steps.").format(limit=MOST_STEPS))
    before = steps_in(args)
    taken = {step.id for key in ("steps", "previous", "done") for step in steps_in(args, key)}
    fresh = (step_id for number in count(1) if (step_id := f"added{number}") not in taken)
    steps = [
        PlanStep(next(fresh), text)
        if old is None
        else PlanStep(old.id, old.text if _one_line(old.text) == text else text, old.needs)
        for text, old in zip(texts, _origins(before, texts), strict=True)
    ]
    return list(_rewired(steps, before, [step.id for step in steps_in(args, "done")]))


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _items(typed: str) -> list[str]:
    lines = [line for line in typed.splitlines() if line.strip()]
    if len(lines) == 1:
        lines = _run_together(lines[0])
    numbers = [int(found[1]) if (found := _BARE_NUMBER.match(line.strip())) else 0 for line in lines]
    is_bare = len(lines) > 1 and sorted(numbers) == list(range(1, len(lines) + 1))
    markers = [
        _MARKER.match(line.strip()) or (_BARE_NUMBER.match(line.strip()) if is_bare else None)
        for line in lines
    ]
    items: list[list[str]] = []
    margin = None
    for line, marker in zip(lines, markers, strict=True):
        text = line.strip()
        indent = len(line) - len(line.lstrip())
        if margin is not None and indent > margin + 1 and not (marker and re.search(r"\d", marker[0])):
            items[-1].append(text)  # A wrapped line, or a point under its step.
        elif marker:
            margin = indent
            items.append([text[marker.end() :]])
        elif items or not (text.endswith((":", "：")) and any(markers)):  # Otherwise it is a heading.
            items.append([text])
    return list(filter(None, (_one_line(" ".join(parts)) for parts in items)))


def _run_together(line: str) -> list[str]:
    """`1. Search 2. Compare`, as typed where Enter sends the message."""
    starts = list(re.finditer(r"(?<![^\s;；。])(\d{1,3})(?:[.)]\s|、)", line))
    if [int(start[1]) for start in starts] != list(range(1, len(starts) + 1)) or not _MARKER.match(
        line.strip()
    ):
        return [line]
    cuts = [0, *(start.start() for start in starts[1:]), len(line)]
    return [line[start:end] for start, end in pairwise(cuts)]


def _origins(before: Sequence[PlanStep], texts: Sequence[str]) -> list[PlanStep | None]:
    """The step that each line was: the same words, else much the same, else the one that stood there."""
    found: dict[int, int] = {}
    old_texts = [_one_line(step.text) for step in before]
    for new, text in enumerate(texts):
        same = (old for old, was in enumerate(old_texts) if was == text and old not in found.values())
        if (old := next(same, None)) is not None:
            found[new] = old
    old_words = {old: _words(text) for old, text in enumerate(old_texts) if old not in found.values()}
    new_words = {new: _words(text) for new, text in enumerate(texts) if new not in found}
    likeness = [
        (-2 * len(was & now) / (len(was) + len(now) or 1), abs(new - old), new, old)
        for new, now in new_words.items()
        for old, was in old_words.items()
    ]
    for unlike, _distance, new, old in sorted(likeness):
        if -unlike >= _SIMILAR and new not in found and old not in found.values():
            found[new] = old
    for new in range(len(texts)):
        old = found.get(new - 1, -2) + 1 if new else 0
        if new not in found and old in old_words and old not in found.values():
            found[new] = old
    return [before[found[new]] if new in found else None for new in range(len(texts))]


def _words(text: str) -> set[str]:
    """Chinese and Japanese have no spaces, so there each character counts as a word."""
    return set(re.findall(r"[^\W\u3040-\u9fff]+|\w", unicodedata.normalize("NFKC", text).casefold()))


def _rewired(
    steps: Sequence[PlanStep], before: Sequence[PlanStep], done: Sequence[str]
) -> Iterator[PlanStep]:
    """A step needs only earlier ones. An added or moved step runs at the place that the person gave it."""
    was_at = {step.id: index for index, step in enumerate(before)}
    earlier = list(done)
    for step in steps:
        if step.id not in was_at:
            needs = list(earlier)
        else:
            needs = _inherited(step.needs, {old.id: old.needs for old in before}, set(earlier))
            needs += [
                other for other in earlier[len(done) :] if was_at.get(other, len(before)) > was_at[step.id]
            ]
        yield PlanStep(step.id, step.text, tuple(dict.fromkeys(needs)))
        earlier.append(step.id)


def _inherited(needs: Sequence[str], needs_of: dict[str, tuple[str, ...]], earlier: set[str]) -> list[str]:
    """In place of a step that is gone or now comes later, what that step needed."""
    waiting = list(needs)
    for need in waiting:
        if need not in earlier:
            waiting += needs_of.pop(need, ())
    return [need for need in waiting if need in earlier]
