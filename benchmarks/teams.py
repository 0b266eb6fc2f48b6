"""How long people wait for the built-in graphs, when each call to the model takes 400 ms."""

import asyncio
import time
from collections.abc import Iterable

from sayso.bots.dev.stand_in.scene import Scene
from sayso.bots.dev.stand_in.support import ORDER
from sayso.sandbox import ModelRequest, call
from sayso.sandbox.model import Scripted

from .lab import HERE, Lab, Running
from .report import Target, figure
from .talk import Talk, shown, timed

MODEL_SECONDS = 0.4
END = "(end)"

# What the customer says, who should answer, and what to refund.
STEADY = {
    "Hello!": ("", ""),
    "My headphones do not connect.": ("technical", ""),
    "I tried that, and the light still blinks.": ("technical", ""),
    "No luck. Is there anything else to try?": ("technical", ""),
    "Then I would like my money back.": ("refunds", ""),
    "The headphones, please.": ("refunds", "Headphones"),
    "And the cable too.": ("refunds", "Cable"),
    "How long does shipping take for a new pair?": ("general", ""),
    "Can they be delivered to another address?": ("general", ""),
    "Thanks, that is all.": ("", ""),
}
RESTLESS = {
    "Where is my parcel?": ("general", ""),
    "It was due on Monday.": ("general", ""),
    "The cable from last time is frayed. Please refund it.": ("refunds", "Cable"),
    "And order Z9, while you are at it.": ("refunds", "Z9"),  # There is none, so the tool fails.
    "Never mind. My laptop does not charge.": ("technical", ""),
    "Yes, with its own charger.": ("technical", ""),
    "How long is its warranty?": ("general", ""),
    "Now its light is orange.": ("technical", ""),
    "It is charging again.": ("technical", ""),
    "Goodbye.": ("", ""),
}
DIALOGUES = {"three changes of specialist": STEADY, "five changes, and a refund that fails": RESTLESS}


def _ending(text: str) -> str:
    """Marks an answer's end, to tell it from a preview."""
    return f"{text} {END}"


def _wanted(request: ModelRequest) -> tuple[str, str]:
    """Neither side's model ever routes wrongly."""
    return (STEADY | RESTLESS)[Scene(request).said]


def _textbook_model(request: ModelRequest) -> Scripted:
    specialist, order = _wanted(request)
    if Scene(request).instructions.startswith("You route"):
        return (specialist or _ending("Gladly.")) if request.last == Scene(request).said else "FINISH"
    return call("refund", order=order) if order and not request.after_tool else _ending("Here you are.")


def _support_model(request: ModelRequest) -> Scripted:
    specialist, order = _wanted(request)
    if specialist not in ("", Scene(request).role):
        return call(f"transfer_to_{specialist}")
    if order and not request.after_tool:
        ids = {each["name"]: each["id"] for each in ORDER.finditer(Scene(request).instructions)}
        return call(
            "refund", order_id=ids.get(order, order), amount=10, answer_if_paid=_ending("Here you are.")
        )
    return _ending("Here you are.")


async def support(lab: Lab) -> None:
    async def wait_for(bot: Running, dialogue: Iterable[str]) -> tuple[float, int]:
        await Talk(bot.new_person()).say("Hello!", lambda reply: END in reply.text)
        talk, model = Talk(bot.new_person()), bot.sandbox.model
        model.latency = MODEL_SECONDS
        model.counts.clear()
        waits = [await timed(talk.say(text, lambda reply: END in reply.text)) for text in dialogue]
        return sum(waits), model.counts.total()

    ours = await lab.sayso("support")
    textbook = await lab.langgraph(f"{HERE}/agents/textbook_supervisor.py:graph")
    ours.sandbox.model.respond = _support_model
    textbook.sandbox.model.respond = _textbook_model
    for name, dialogue in DIALOGUES.items():
        (wait, calls), theirs = await asyncio.gather(wait_for(ours, dialogue), wait_for(textbook, dialogue))
        figure(
            f"`support`, ten turns with {name}: waiting, s", wait, ("textbook", theirs[0]), Target(most=0.5)
        )
        figure("Calls to the model", calls, ("textbook", theirs[1]))


async def planner(lab: Lab) -> None:
    six = {str(step): [] for step in range(1, 7)}
    plans = {
        "two that need the six": six | {"7": list(six), "8": list(six)},
        "a seventh that needs them, an eighth that needs it": six | {"7": list(six), "8": ["7"]},
    }
    bots = await lab.sayso("planner"), await lab.sayso("planner", toml="agent.options.max_parallel = 1")
    for shape, needs in plans.items():
        ours, in_turn = [await _carry_out(bot, needs) for bot in bots]
        figure(f"`planner`, six steps and {shape}: s", ours[0], ("in turn", in_turn[0]), Target(most=1 / 3))
        figure("With the closing answer, s", ours[1], ("in turn", in_turn[1]))


async def _carry_out(bot: Running, needs: dict[str, list[str]]) -> tuple[float, float]:
    """Seconds from the press until the last step is done, and until the answer is shown."""
    steps_done = 0.0

    async def respond(request: ModelRequest) -> Scripted:
        nonlocal steps_done
        steps_done = time.perf_counter()  # The last request is for the closing answer.
        await asyncio.sleep(MODEL_SECONDS)
        if "propose_plan" in request.tools:
            steps = [{"id": id, "text": f"Look into matter {id}", "needs": ids} for id, ids in needs.items()]
            return call("propose_plan", goal="An offsite", steps=steps)
        return "Found it." if "report_problem" in request.tools else _ending("All is arranged.")

    bot.sandbox.model.respond = respond
    talk = Talk(bot.new_person())
    card = await talk.card("Plan a team offsite")
    since, pressed = len(talk.person.feed), time.perf_counter()
    await talk.person.press("Approve", card)
    await shown(talk.person, since, lambda reply: END in reply.text)
    return steps_done - pressed, time.perf_counter() - pressed
