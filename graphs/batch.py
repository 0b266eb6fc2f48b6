"""One instruction over many items, a chunk at a time. Each item's result is saved as it finishes."""

import operator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

from langgraph.graph import END
from langgraph.types import Overwrite, Send
from pydantic import Field, NonNegativeInt, PositiveInt

from ..approvals import approve, choose, progress, send_file, tell
from ..approvals.language import _
from .critique import sections
from .jobs import Result, as_csv, bar, read_job
from .options import Options, Specialist, read_options
from .shape import Shape, Update, answer
from .state import Conversation
from .team import Graph, Team, Worker

SPECIALISTS = {
    "worker": Specialist(prompt="Apply the instruction to this one item. Reply with the result alone.")
}
_CONFIRMATION = {
    "properties": {
        "instruction": {"type": "string", "minLength": 1},
        **{key: {"readOnly": True} for key in ("items", "first", "last")},
    },
    "required": ["instruction"],
}
_NO_JOB = {"items": [], "results": Overwrite([]), "excused": 0}


class BatchOptions(Options):
    chunk_size: PositiveInt = 10
    max_items: Annotated[int, Field(ge=1, le=4000)] = 1000
    confirm_above: NonNegativeInt = 20


class State(Conversation):
    next: Literal["schedule", "item", "go_on", "report", "__end__"]
    instruction: str
    items: list[str]
    """Kept until the job is reported, so that a later turn can go on with it."""
    results: Annotated[list[Result], operator.add]
    excused: int
    """How many results there were when the person last chose to go on."""


class Assignment(TypedDict):
    at: int
    task: str


def create_batch(*, folder: Path | None = None, **options: Any) -> Graph:
    settings = read_options(BatchOptions, options, folder)
    team = Team(settings, settings.specialists_for(SPECIALISTS))
    nodes = _Nodes(settings, team.worker("worker"))
    following = operator.itemgetter("next")
    shape = Shape(team, State, first="accept")
    shape.node("accept", nodes.accept, then=following, to=["schedule", "go_on", END], acts=False)
    shape.node("schedule", nodes.schedule, then=nodes.next_chunk, to=["item", "go_on", "report"], acts=False)
    shape.branch("item", nodes.item, join="schedule")
    shape.node("go_on", _go_on, then=following, to=["schedule", "report"], acts=False)
    shape.node("report", _report, then=END)
    graph = shape.compile()
    # A chunk takes two steps, and a long job more than a turn is usually allowed.
    graph.config = {**(graph.config or {}), "recursion_limit": 200 + 2 * settings.max_items}
    return graph


@dataclass(frozen=True)
class _Nodes:
    options: BatchOptions
    worker: Worker[Any]

    async def accept(self, state: State) -> Update:
        instruction, items = read_job(state["messages"][-1].text)
        if not items and state.get("items"):
            return {"next": "go_on"}
        if not (instruction and items):
            how = _(
                "Write what to do on the first line. Then list the items, one a line, or attach a text file."
            )
            return {"next": END} | answer(how)
        if len(items) > self.options.max_items:
            too_many = _("That is {count} items, and the limit is {limit}. Please split the job.")
            return {"next": END} | answer(too_many.format(count=len(items), limit=self.options.max_items))
        if len(items) > self.options.confirm_above:
            job = {"instruction": instruction, "items": len(items), "first": items[0], "last": items[-1]}
            approval = approve("batch", job, schema=_CONFIRMATION, idempotent=True)
            if not approval:
                return {"next": END} | answer(_("The job was not approved, so I did none of it."))
            instruction = approval.args["instruction"]
        if state["results"]:
            tell(_("This replaces the unfinished job. {tally}").format(tally=_tally(state)))
            _send_results(state)
        return _NO_JOB | {"next": "schedule", "instruction": instruction, "items": items}

    async def schedule(self, state: State) -> Update:
        results, total = state["results"], len(state["items"])
        progress(bar(len(results), total))
        if len(results) == total:
            return {"next": "report"}
        most = self.options.max_failures
        is_failing = len(results) - state["excused"] >= most and all(
            each["failed"] for each in results[-most:]
        )
        return {"next": "go_on" if is_failing else "item"}

    def next_chunk(self, state: State) -> str | list[Send]:
        if state["next"] != "item":
            return state["next"]
        finished = {result["at"] for result in state["results"]}
        waiting = [at for at in range(len(state["items"])) if at not in finished]
        return [Send("item", _assignment(state, at)) for at in waiting[: self.options.chunk_size]]

    async def item(self, assignment: Assignment) -> Update:
        """Each item has a token budget of its own. The job's size is what `confirm_above` asks about."""
        report = await self.worker.run({}, assignment["task"], sees=())
        if report.stop and report.stop["kind"] == "halted":
            return {"stop": report.stop}
        failed = bool(report.stop or report.tool_failed or report.rejected)
        return {"results": [Result(at=assignment["at"], failed=failed, text=report.text)]}


async def _go_on(state: State) -> Update:
    results = state["results"]
    good = [each for each in results if not each["failed"]]
    go_on, retry, finish = _("Continue"), _("Retry the failed, and continue"), _("Send what is finished")
    question = [_("The job has stopped."), _tally(state)]
    if results and results[-1]["failed"]:
        question.append(_("The last failure: {problem}").format(problem=results[-1]["text"]))
    chosen = choose(" ".join(question), [go_on, retry, finish] if good != results else [go_on, finish])
    if chosen == retry:
        return {"next": "schedule", "results": Overwrite(good), "excused": len(good)}
    return {"next": "schedule" if chosen == go_on else "report", "excused": len(results)}


async def _report(state: State) -> Update:
    _send_results(state)
    return _NO_JOB | answer(_tally(state))


def _send_results(state: State) -> None:
    send_file("results.csv", as_csv(state["items"], state["results"]), "text/csv")


def _assignment(state: State, at: int) -> Assignment:
    return Assignment(at=at, task=sections({"Instruction": state["instruction"], "Item": state["items"][at]}))


def _tally(state: State) -> str:
    failed = sum(result["failed"] for result in state["results"])
    tally = _("{done} of {total} items are done, and {failed} failed.")
    return tally.format(done=len(state["results"]) - failed, total=len(state["items"]), failed=failed)
