"""Each place where an agent can pause, as `sayso interrupts`, `sayso doctor` and the sandbox show it."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass

from ..approvals.identity import Speaker
from ..approvals.question import Question, ResumeValues
from ..approvals.rules import covers, terms_for
from .hosting.agent import Agent
from .hosting.analysis.pause_sites import PauseSite
from .settings import Settings

_CARDS = {"text": "typed question", "handover": "hand-over"}
_BUTTONS = {"approve": "Approve", "reply": "An answer", "edit": "Edit", "revise": "Request changes"}


@dataclass(frozen=True)
class PauseDescription:
    name: str
    origin: str
    card: str
    values: tuple[str, ...]
    source: str
    approvers: tuple[str, ...]

    @property
    def fields(self) -> list[tuple[str, str]]:
        return [
            ("Raised by", self.origin),
            ("Card", self.card),
            *(("Resumes", value) for value in self.values),
            ("Values from", self.source),
            *(("Decided by", approvers) for approvers in self.approvers),
        ]


def describe_pauses(settings: Settings, agent: Agent) -> list[PauseDescription]:
    return [_describe_pause(settings, site) for site in agent.pause_sites]


def _describe_pause(settings: Settings, site: PauseSite) -> PauseDescription:
    question, values = site.question, site.resume_values
    card = _CARDS.get(question.kind, question.kind)
    if question.is_unreadable:
        card += ", since the use of the result is unreadable; a refusal counts as Reject"
    return PauseDescription(
        name=site.name if question.action == site.name else f"{site.name} ({question.action})",
        origin=site.origin.removeprefix(f"{settings.folder}{os.sep}"),
        card=card if site.is_card_known else "chosen when it pauses",
        values=tuple(_describe_values(values)) if values else (),
        source=values.source if values else "its format" if site.is_card_known else "its payload and code",
        approvers=tuple(_describe_approvers(settings, question)),
    )


def _describe_values(values: ResumeValues) -> Iterator[str]:
    def as_json(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)

    for key, button in _BUTTONS.items():
        if (template := getattr(values, key)) is not None:
            yield f"{button} sends {as_json(template)}"
    yield from (f"{label} sends {as_json(value)}" for label, value in values.options.items())
    yield "Reject abandons the step" if values.reject is None else f"Reject sends {as_json(values.reject)}"


def _describe_approvers(settings: Settings, question: Question) -> Iterator[str]:
    if question.kind == "handover":
        yield "the staff channel"
        return
    names = (question.action, *question.aliases)
    for number, rule in enumerate(settings.rules, 1):
        if (
            rule.when
            and any(covers(rule.action, name) for name in names)
            and (rule.action.strip("*") or question.kind == "approval")
        ):
            yield f"{rule.quorum} of {', '.join(rule.approvers)} if {rule.when} (rule {number})"
    unconditional = settings.model_copy(
        update={"rules": tuple(rule for rule in settings.rules if not rule.when)}
    )
    trusted, anyone = (
        " and ".join(
            f"{demand.quorum} of {', '.join(demand.approvers)}"
            if demand.quorum > 1
            else ", ".join(demand.approvers)
            for demand in terms_for(
                unconditional, question, {}, Speaker("requester", trusted=is_trusted)
            ).demands
        )
        for is_trusted in (True, False)
    )
    yield trusted
    if anyone and anyone != trusted:
        yield f'{anyone} for a requester admitted only by "everyone"'
