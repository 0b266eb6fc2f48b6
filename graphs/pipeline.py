"""Stages in a fixed order, with stops at which a person edits the text or sends it back."""

from collections.abc import Awaitable, Callable, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any

from langgraph.graph import END, StateGraph
from langgraph.pregel import Pregel
from pydantic import InstanceOf, NonNegativeInt

from ..approvals import choose, progress
from ..approvals.errors import SetupError
from ..approvals.language import _
from .critique import sections, sent_back_too_often, sign_off
from .importing import import_object
from .options import Name, Options, Specialist, check_names, read_options
from .shape import Node, Shape, Update, answer
from .state import Conversation
from .team import Graph, Team, Worker

SPECIALISTS = {
    "writer": Specialist(prompt="Write what the person asks for."),
    "corrector": Specialist(prompt="Correct the text's facts, grammar and spelling. Change nothing else."),
    "polisher": Specialist(prompt="Make the text clear and concise. Keep its meaning."),
}


class PipelineOptions(Options):
    subgraphs: dict[Name, str | InstanceOf[Pregel] | InstanceOf[StateGraph]] = {}  # noqa: RUF012
    stages: tuple[Name, ...] = ()
    """Default: the specialists, then the subgraphs."""
    stop_before: tuple[Name, ...] = ()
    stop_after: tuple[Name, ...] | None = None
    """Default: the first stage."""
    max_returns: NonNegativeInt = 5


class State(Conversation):
    next: str
    texts: list[str]
    """The request, then the result of each stage so far."""
    notes: list[str]
    """One for each time that a person sent the text back."""


Work = Callable[[State, int], Awaitable[tuple[str, Update]]]


def create_pipeline(*, folder: Path | None = None, **options: Any) -> Graph:
    settings = read_options(PipelineOptions, options, folder)
    team = Team(settings, settings.specialists or SPECIALISTS)
    known = [*team.specialists, *settings.subgraphs]
    stages = check_names(settings.stages, known, "stages") or known
    after = check_names(
        stages[:1] if settings.stop_after is None else settings.stop_after, stages, "stop_after"
    )
    before = check_names(settings.stop_before, stages, "stop_before")
    # By the number of stages that have run. After one stage and before the next is one stop.
    stops = {stages.index(name): f"before_{name}" for name in before}
    stops |= {stages.index(name) + 1: f"after_{name}" for name in after}
    order = [*stages, END]

    shape = Shape(team, State, first=stops.get(0, stages[0]), fresh=_fresh)
    for at, name in enumerate(stages):
        then = stops.get(at + 1, order[at + 1])
        if name in settings.subgraphs:
            work = _by_subgraph(name, settings)
        else:
            work = _by_specialist(team.worker(name, answers=then == END))
        shape.node(name, _stage(name, at, work, is_last=then == END), then=then)
    for at, name in stops.items():
        ask = _stop(name, stages[:at], order[at], settings.max_returns)
        shape.node(name, ask, then=itemgetter("next"), to=[*stages[: at + 1], END], acts=False)
    return shape.compile()


def _fresh(state: State) -> Update:
    return {"texts": [state["messages"][-1].text], "notes": []}


def _stage(name: str, at: int, work: Work, *, is_last: bool) -> Node:
    async def run(state: State) -> Update:
        progress(_("Asking {specialist}…").format(specialist=name))
        text, update = await work(state, at)
        if "stop" in update:
            return update
        return update | (answer(text) if is_last else {"texts": [*state["texts"][: at + 1], text]})

    return run


def _by_specialist(worker: Worker[Any]) -> Work:
    async def work(state: State, at: int) -> tuple[str, Update]:
        given, *later = state["texts"][at:]
        is_in_conversation = at == 0 and given == state["messages"][-1].text
        parts = {
            "Text" if at else "The request, as the person corrected it": "" if is_in_conversation else given,
            "Your earlier result, which was sent back": later[0] if later else "",
            "The person's notes": "\n".join(state["notes"]),
        }
        report = await worker.run(state, sections(parts, "Do your part. Reply with the whole text alone."))
        return report.text, report.update

    return work


def _by_subgraph(name: str, settings: PipelineOptions) -> Work:
    given = settings.subgraphs[name]
    given = import_object(given, settings.folder) if isinstance(given, str) else given
    graph = given.compile() if isinstance(given, StateGraph) else given
    if not isinstance(graph, Pregel) or "text" not in graph.channels:
        raise SetupError(f'The subgraph "{name}" must be a graph whose state has the key "text".')

    async def work(state: State, at: int) -> tuple[str, Update]:
        final = await graph.ainvoke({"text": state["texts"][at], "notes": state["notes"]})
        return final["text"], {}

    return work


def _stop(name: str, done: Sequence[str], following: str, max_returns: int) -> Node:
    async def ask(state: State) -> Update:
        *earlier, text = state["texts"]
        approval = sign_off(name, text, _standing(done, following))
        if approval:
            text = approval.args["text"]
            return {"next": following} | (answer(text) if following == END else {"texts": [*earlier, text]})
        if approval.feedback and done:
            notes = [*state["notes"], approval.feedback]
            if len(notes) > max_returns:
                return {"stop": sent_back_too_often(len(notes))}
            if stage := choose(_("Which stage should take it up again?"), done) if done[1:] else done[0]:
                return {"next": stage, "notes": notes}
        return {"next": END} | answer(_("The text was not approved, so I stopped there."))

    return ask


def _standing(done: Sequence[str], following: str) -> str:
    lines = [_("This is the result of {stage}.").format(stage=done[-1])] if done else []
    lines += [_("It goes to {stage} next.").format(stage=following)] if following != END else []
    lines += [_("Reject with a reason to send it back.")] if done else []
    return " ".join(lines)
