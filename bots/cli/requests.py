"""`sayso requests`."""

import asyncio
import getpass
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from .operating import Limit, Yes, bots_data, note_if_cut
from .rules import describe_terms
from .terminal import fail, print_table, timestamp

if TYPE_CHECKING:
    from ..requests.model import Request

app = typer.Typer(help="See and decide requests.", no_args_is_help=True)

RequestId = Annotated[str, typer.Argument(metavar="ID", help="From `sayso requests list`.")]
By = Annotated[str | None, typer.Option(help="Your name, for the card and the audit. Default: your login.")]


@app.command("list")
def list_requests(
    everything: Annotated[bool, typer.Option("--all", help="Decided requests too.")] = False,
    limit: Limit = 100,
) -> None:
    """List the open requests, newest first."""
    from .. import operator

    with bots_data() as services:
        found = asyncio.run(operator.list_requests(services, only_open=not everything, limit=limit))
    if not found:
        return typer.echo("There are no requests." if everything else "No request is open.")
    rows = (
        (each.id, timestamp(each.created_at), each.state, each.question.action, _requester(each))
        for each in found
    )
    print_table(("ID", "Asked", "State", "Action", "Requester"), rows)
    return note_if_cut(len(found), limit)


@app.command()
def show(request_id: RequestId) -> None:
    """Show a request with every argument, its rule and its votes."""
    from .. import operator

    with bots_data() as services:
        _print(asyncio.run(operator.find_request(services, request_id)))


@app.command()
def approve(
    request_id: RequestId,
    revision: Annotated[
        int | None, typer.Option(min=1, help="The revision that you saw. A script needs it after an edit.")
    ] = None,
    by: By = None,
    yes: Yes = False,
) -> None:
    """Approve a request whatever its quorum. The audit records you as the operator."""
    asks = sys.stdin.isatty() and not yes
    # Whoever is not asked has not seen an edit, unless they name its revision.
    _decide(request_id, "approved", by, "", asks=asks, revision=revision or (None if asks else 1))


@app.command()
def reject(
    request_id: RequestId,
    reason: Annotated[str, typer.Option(help="The agent receives it.")] = "",
    by: By = None,
    yes: Yes = False,
) -> None:
    """Reject a request. The audit records you as the operator."""
    _decide(request_id, "rejected", by, reason, asks=sys.stdin.isatty() and not yes, revision=None)


def _decide(
    request_id: str,
    state: Literal["approved", "rejected"],
    by: str | None,
    note: str,
    *,
    asks: bool,
    revision: int | None,
) -> None:
    from .. import operator

    with bots_data() as services:
        request = asyncio.run(operator.find_request(services, request_id))
        if request.state != "open":
            fail(f"Request {request.id} is no longer open: it is {request.state}.")
        _print(request)
        if revision not in (None, request.revision):
            fail(
                f"Request {request.id} is at revision {request.revision}, not {revision}. "
                f"To approve it as shown, add --revision {request.revision}."
            )
        if asks:
            typer.confirm(f"\n{'Approve' if state == 'approved' else 'Reject'} it?", abort=True)
        asyncio.run(operator.decide(services, request, state, by or _login(), note))
    typer.echo(f"\nRequest {request.id} is {state}. The bot acts on that now, or when it next starts.")


def _login() -> str:
    try:
        return getpass.getuser()
    except KeyError, OSError:
        fail("This user has no login name. Give yours with --by.")


def _requester(request: Request) -> str:
    # The account comes first, since people choose their own names.
    return f"{request.requester.account} {request.requester.name}".rstrip()


def _print(request: Request) -> None:
    from ...approvals.display import facts_of

    print_table(("", ""), (row for row in _describe(request) if row[1]))
    if facts := facts_of(request.question, request.args):
        typer.echo()
        print_table(("Argument", "Value"), facts)


def _describe(request: Request) -> Iterator[tuple[str, str]]:
    from ...approvals.display import changes

    yield "Request", f"{request.id}, revision {request.revision}"
    yield "Action", request.question.action
    yield "Description", request.question.description
    yield "Warning", "This was approved and started, and may have finished." if request.is_recheck else ""
    yield "State", request.state
    yield "Asked", timestamp(request.created_at)
    yield "Requester", _requester(request)
    yield "Conversation", request.conversation.id
    yield from describe_terms(request.terms)
    for edit in request.edits:
        for label, before, after in changes(request.question, edit.before, edit.after):
            yield "Edit", f"{label}: {before} → {after}, by {edit.by.account}"
    yield from (("Remark", f"{remark.by.account}: {remark.text}") for remark in request.remarks)
    yield "Votes", ", ".join(voter.account for voter in request.votes)
    yield "Decided by", ", ".join(actor.account for actor in request.decided_by)
    yield "Reason", request.note
    yield "Outcome", request.run
