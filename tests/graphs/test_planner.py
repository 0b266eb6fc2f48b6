import asyncio

import pytest
from langchain_core.tools import tool

from sayso.approvals import PlanStep
from sayso.graphs import create_planner
from sayso.graphs.plans import ProposePlan, steps_to_do
from sayso.sandbox import call
from tests.graphs.chat import Chat, prompt_of, role_of, roles


def step(id_, text, *needs):
    return {"id": id_, "text": text, "needs": list(needs)}


def plan(*steps):
    return call("propose_plan", goal="Plan a trip", steps=list(steps))


TRIP = plan(step("1", "flights"), step("2", "hotels"), step("3", "budget", "1", "2"))


class Crew:
    """Plays all three roles: plans come from a list, and a step succeeds unless `special` says otherwise."""

    def __init__(self, model, *plans, **special):
        self.plans, self.special, self.ran = list(plans), special, []
        model.respond = self.respond

    async def respond(self, request):
        if role_of(request) == "planner":
            return self.plans.pop(0)
        if role_of(request) == "composer":
            return request.last
        if request.after_tool:
            return f"tool said {request.last}"
        text = request.last.rpartition("Your step: ")[2]
        self.ran.append(text)
        reply = self.special.get(text, f"result of {text}")
        return await reply() if callable(reply) else reply


def texts(chat, key="steps"):
    return [each["text"] for each in chat.question["args"][key]]


def statuses(chat):
    return {id_: status for report in chat.reports for id_, status in report.get("statuses", {}).items()}


async def test_it_answers_directly_when_no_plan_is_needed(model):
    model.script("Four.")
    assert await Chat(create_planner()).say("2+2?") == "Four."
    assert roles(model) == ["planner"]


async def test_independent_steps_run_together_on_the_cheap_model_and_feed_those_that_need_them(model):
    both = asyncio.Barrier(2)

    async def meet():
        return f"found {await both.wait()}"

    crew = Crew(model, TRIP, flights=meet, hotels=meet)
    chat = Chat(create_planner(model="strong", cheap_model="cheap"))
    await chat.say("trip")
    assert (texts(chat), crew.ran) == (["flights", "hotels", "budget"], [])

    assert "result of budget" in await chat.decide("approve")
    assert "found 0" in model.requests[3].last
    assert "found 1" in model.requests[3].last
    assert [request.body["model"] for request in model.requests] == ["strong", *["cheap"] * 3, "strong"]
    assert statuses(chat) == {"1": "done", "2": "done", "3": "done"}


async def test_only_the_edited_plan_runs(model):
    crew = Crew(model, TRIP)
    chat = Chat(create_planner())
    await chat.say("trip with hotels")
    await chat.decide("approve", steps=[step("1", "trains"), step("9", "visa", "1")])
    assert crew.ran == ["trains", "visa"]
    assert not any("hotels" in request.text for request in model.requests if role_of(request) == "executor")


async def test_a_rejected_plan_runs_nothing(model):
    crew = Crew(model, TRIP)
    chat = Chat(create_planner())
    await chat.say("trip")
    assert "rejected" in await chat.decide("reject")
    assert crew.ran == []


async def test_a_reply_brings_a_revised_plan_and_a_question_keeps_it_open(model):
    Crew(model, TRIP, plan(step("1", "flights"), step("4", "prices")), "Step 2 compares fares.")
    chat = Chat(create_planner())
    await chat.say("trip")
    await chat.decide("revise", "skip 2 and 3, and compare prices")
    assert "2. [id=2, needs=] hotels" in model.requests[-1].last
    assert (texts(chat), texts(chat, "previous")) == (["flights", "prices"], ["flights", "hotels", "budget"])

    await chat.decide("revise", "what is step 2?")
    assert chat.reports[-1]["markdown"] == "Step 2 compares fares."
    assert texts(chat) == ["flights", "prices"]


@pytest.mark.parametrize("finished", [False, True])
async def test_a_failed_or_surprising_step_leads_to_a_new_plan_that_reruns_nothing(model, finished):
    again = plan(step("1", "Flights."), step("2", "hostels"), step("3", "budget", "1", "2"))
    crew = Crew(model, TRIP, again, hotels=call("report_problem", problem="all full", finished=finished))
    chat = Chat(create_planner())
    await chat.say("trip")
    await chat.decide("approve")
    assert "all full" in model.requests[-1].last
    assert texts(chat) == ["hostels", "budget"]
    assert sorted(texts(chat, "done")) == ["flights", "hotels"][: 1 + finished]
    assert statuses(chat) == {"1": "done", "2": "done" if finished else "failed", "3": "skipped"}

    await chat.decide("approve")
    assert sorted(crew.ran) == ["budget", "flights", "hostels", "hotels"]


async def test_a_step_whose_tool_failed_has_failed_whatever_the_model_says(model):
    @tool
    def book() -> str:
        """Book the trip."""
        raise ConnectionError

    Crew(model, *[plan(step("1", "booking"))] * 3, booking=call("book"))
    chat = Chat(create_planner(tools=[book]))
    await chat.say("book")
    assert "- book: Book the trip." in prompt_of(model.requests[0])
    for _attempt in range(3):
        await chat.decide("approve")
    assert chat.question["kind"] == "handover"
    assert "failed to reach a person" in await chat.decide("reject")

    model.script("Hello.")
    assert await chat.say("hi") == "Hello."


async def test_a_steps_tool_asks_for_approval_and_its_siblings_do_not_run_again(model):
    booked = []

    def book(hotel: str) -> str:
        """Book a hotel."""
        booked.append(hotel)
        return "booked"

    crew = Crew(model, TRIP, hotels=call("book", hotel="Ritz"))
    graph = create_planner(tools=[book], approve=["book"])
    chat = Chat(graph)
    await chat.say("trip")
    await chat.decide("approve")
    assert (chat.question["action"], booked) == ("book", [])
    await chat.decide("approve", hotel="Ibis")
    assert (booked, sorted(crew.ran)) == (["Ibis"], ["budget", "flights", "hotels"])
    assert [each.name for each in graph.sayso_tools if (each.metadata or {}).get("sayso_pauses")] == ["book"]


async def test_the_turn_after_an_abandoned_plan_knows_what_was_finished(model):
    Crew(model, TRIP, plan(step("5", "hostels")), "Noted.", hotels=call("report_problem", problem="full"))
    chat = Chat(create_planner())
    await chat.say("trip")
    await chat.decide("approve")
    assert await chat.say("where were we?") == "Noted."
    assert "result of flights" in model.requests[-1].last


@pytest.mark.parametrize(
    "steps", [[], [step("1", "a", "2"), step("2", "b", "1")], [step("1", "a"), step("1", "b")], "1. go"]
)
async def test_an_invalid_plan_goes_back_to_the_model(model, steps):
    Crew(model, call("propose_plan", goal="x", steps=steps), TRIP)
    chat = Chat(create_planner())
    await chat.say("trip")
    assert model.requests[-1].last.startswith("Error")
    assert len(texts(chat)) == 3


def test_a_step_that_needs_something_unknown_waits_for_all_before_it():
    proposal = ProposePlan(goal="x", steps=[step(1, "a"), step(2, "b", "step one")])
    assert steps_to_do(proposal, [PlanStep("0", "z")])[1].needs == ("0", "1")
