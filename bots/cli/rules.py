"""`sayso rules`."""

import json
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .operating import accounts_named
from .terminal import as_json, fail, print_table

if TYPE_CHECKING:
    from ...approvals.identity import Speaker
    from ...approvals.rules import Terms
    from ..settings import Settings

app = typer.Typer(help="Try the approval rules.", no_args_is_help=True)

_DESTINATIONS = {"": "the conversation", "dm": "each approver's direct messages"}


@app.command()
def explain(
    action: Annotated[str, typer.Argument(metavar="ACTION", help="A tool's or action's name.")],
    args: Annotated[
        list[str] | None, typer.Argument(metavar="[ARGS]...", help="""amount=900, or '{"amount": 900}'.""")
    ] = None,
    requester: Annotated[str | None, typer.Option(help="An account, or a name in [people].")] = None,
) -> None:
    """Say which rule applies to a request, and why."""
    from ...approvals.question import Question
    from ...approvals.rules import terms_for
    from ..settings import load_settings

    settings, values = load_settings(), _read_arguments(args or ())
    terms = terms_for(settings, Question("approval", action, values), values, _speaker(settings, requester))
    print_table(("", ""), [("Request", f"{action} {as_json(values)}"), *describe_terms(terms)])


def describe_terms(terms: Terms) -> Iterator[tuple[str, str]]:
    yield from (("Why", reason) for reason in terms.why)
    for demand in terms.demands:
        yield "Needs", f"{demand.quorum} of: {', '.join(demand.approvers) or 'nobody'}"
    yield "Card goes to", ", ".join(_DESTINATIONS.get(place, place) for place in terms.send_to)
    for label, seconds, ending in (
        ("Reminder", terms.remind_after, ""),
        ("Escalation", terms.escalate_after, f", to {', '.join(terms.escalate_to)}"),
        ("Expiry", terms.expire_after, ""),
    ):
        if seconds:
            yield label, f"after {str(timedelta(seconds=seconds)).removesuffix(', 0:00:00')}{ending}"


def _read_arguments(words: Sequence[str]) -> dict[str, Any]:
    if words and words[0].lstrip().startswith("{"):
        try:
            return json.loads(" ".join(words))
        except (ValueError, RecursionError) as error:
            fail(f"ARGS is not valid JSON ({error}). Put it in single quotes, or write name=value.")
    values: dict[str, Any] = {}
    for word in words:
        name, equals, text = word.partition("=")
        if not (name and equals):
            fail(f"{word!r} is not an argument. Write name=value, such as amount=900.")
        try:
            values[name] = json.loads(text)
        except ValueError, RecursionError:
            values[name] = text
    return values


def _speaker(settings: Settings, person: str | None) -> Speaker:
    from ...approvals.identity import Speaker

    if person is None:
        return Speaker("someone")
    account = accounts_named(settings, person)[0]
    trusted = settings.admission(account, member=account.startswith("slack:"), memberships={}) == "trusted"
    return Speaker(account, alias=settings.alias_of(account), trusted=trusted)
