"""`sayso conversations`."""

import asyncio
from typing import TYPE_CHECKING, Annotated

import typer

from .operating import Limit, RunningGraph, bots_data, do_without_model, note_if_cut
from .terminal import as_json, fail, one_line, print_table, timestamp

if TYPE_CHECKING:
    from ..services import Services

app = typer.Typer(help="Look into conversations, and fork them.", no_args_is_help=True)

ConversationId = Annotated[str, typer.Argument(metavar="ID", help="From `sayso conversations list`.")]
Checkpoint = Annotated[str | None, typer.Option(help="A checkpoint's id. Default: the latest.")]


@app.command("list")
def list_conversations(limit: Limit = 100) -> None:
    """List conversations, the most recently active first."""
    from .. import operator

    with bots_data() as services:
        found = asyncio.run(operator.list_conversations(services, limit))
    if not found:
        return typer.echo("There are no conversations.")
    rows = ((each.conversation, each.agent, each.turns, timestamp(each.last_at)) for each in found)
    print_table(("ID", "Agent", "Turns", "Last turn"), rows)
    return note_if_cut(len(found), limit)


@app.command()
def show(conversation: ConversationId, checkpoint: Checkpoint = None, graph: RunningGraph = None) -> None:
    """Show a conversation's timeline, checkpoints and state."""
    with bots_data() as services:
        asyncio.run(_show(services, conversation, checkpoint, graph))


@app.command()
def fork(conversation: ConversationId, checkpoint: Checkpoint = None) -> None:
    """Copy a conversation up to a checkpoint. Its chat goes on with the copy."""
    from .. import operator

    with bots_data() as services:
        copy = asyncio.run(operator.fork(services, conversation, checkpoint))
    typer.echo(one_line(f"The chat now goes on with the copy, {copy}"))


async def _show(services: Services, conversation: str, checkpoint: str | None, graph: str | None) -> None:
    from .. import operator

    turns = await operator.timeline(services, conversation)
    print_table(
        ("Turn", "Time", "Who", "Kind", "Ending", "Said", "Answer"),
        (
            (
                t.number,
                timestamp(t.at),
                t.account,
                t.kind,
                "undone" if t.undone else t.ending,
                t.text,
                t.answer,
            )
            for t in turns
        ),
    )
    do_without_model()
    async with operator.agents(services, graph) as agents:
        if (agent := agents.get(turns[-1].agent)) is None:
            fail(f"The agent {turns[-1].agent} is no longer in sayso.toml. Put it back to read the state.")
        points = await agent.checkpoints(conversation)
        if checkpoint and checkpoint not in (point["id"] for point in points):
            fail(f"The conversation has no checkpoint {checkpoint}. Leave out --checkpoint to list them.")
        state = await agent.state(conversation, checkpoint)
    numbers = {str(turn.id): turn.number for turn in turns}
    typer.echo()
    print_table(
        ("Checkpoint", "Time", "Turn", "Next"),
        (
            (
                point["id"],
                f"{point['time'][:19]}Z",
                numbers.get(str(point["turn"]), ""),
                ", ".join(point["next"]),
            )
            for point in reversed(points)
        ),
    )
    typer.echo(f"\nState\n{as_json(state, indent=2)}")
