"""An author drafts and a reviewer criticizes. Then a person approves, edits or sends back the draft."""

from operator import itemgetter
from pathlib import Path
from typing import Any, Literal

from langgraph.graph import END
from pydantic import NonNegativeInt

from ..approvals import progress
from ..approvals.language import _
from .critique import GiveVerdict, objection, sections, sent_back_too_often, sign_off
from .options import Options, Rounds, Specialist, read_options
from .shape import Shape, Update, answer
from .state import Conversation
from .team import Graph, Team

SPECIALISTS = {
    "author": Specialist(
        prompt="Write what the person asks for. Reply with the whole draft, and no comment."
    ),
    "reviewer": Specialist(
        prompt="Check the draft against the person's request and notes, and call give_verdict. "
        "Object to errors and omissions, never to matters of taste."
    ),
}


class ReviewOptions(Options):
    max_rounds: Rounds = 3
    max_returns: NonNegativeInt = 5


class State(Conversation):
    next: Literal["author", "sign_off", "__end__"]
    draft: str
    objection: str
    rounds: int
    notes: list[str]
    """One for each time that a person sent the draft back."""


def create_review(*, folder: Path | None = None, **options: Any) -> Graph:
    settings = read_options(ReviewOptions, options, folder)
    team = Team(settings, settings.specialists_for(SPECIALISTS))
    author, reviewer = team.worker("author"), team.worker("reviewer", result=GiveVerdict)

    async def write(state: State) -> Update:
        progress(_("Writing draft {number}…").format(number=state["rounds"] + 1))
        parts = _draft_and_notes(state) | {"The reviewer objects": state["objection"]}
        report = await author.run(state, sections(parts, "Revise the draft."))
        return report.update | {"draft": report.text, "rounds": state["rounds"] + 1}

    async def criticize(state: State) -> Update:
        progress(_("Reviewing draft {number}…").format(number=state["rounds"]))
        report = await reviewer.run(state, sections(_draft_and_notes(state), "Review the draft."))
        objects = objection(report)
        again = objects and state["rounds"] < settings.max_rounds
        return report.update | {"objection": objects, "next": "author" if again else "sign_off"}

    async def ask(state: State) -> Update:
        approval = sign_off("draft", state["draft"], _standing(state))
        if approval:
            return answer(approval.args["text"]) | {"next": END}
        if not approval.feedback:
            return answer(_("The draft was not approved, so I dropped it.")) | {"next": END}
        notes = [*state["notes"], approval.feedback]
        if len(notes) > settings.max_returns:
            return {"stop": sent_back_too_often(len(notes))}
        return {"next": "author", "notes": notes, "objection": "", "rounds": 0}

    shape = Shape(team, State, first="author", fresh=_fresh)
    shape.node("author", write, then="reviewer")
    shape.node("reviewer", criticize, then=itemgetter("next"), to=["author", "sign_off"])
    shape.node("sign_off", ask, then=itemgetter("next"), to=["author", END], acts=False)
    return shape.compile()


def _fresh(_state: State) -> Update:
    return {"draft": "", "objection": "", "rounds": 0, "notes": []}


def _draft_and_notes(state: State) -> dict[str, str]:
    return {"Draft": state["draft"], "The person's notes": "\n".join(state["notes"])}


def _standing(state: State) -> str:
    verdict = (
        _("The reviewer still objects, and the limit of {rounds} rounds is reached: {objection}")
        if state["objection"]
        else _("The reviewer passed this draft.")
    )
    how = _("Reject with a reason to send it back.")
    return f"{verdict.format(rounds=state['rounds'], objection=state['objection'])}\n{how}"
