"""Only the answer reaches the chat, and it always does."""

import asyncio
import threading

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import interrupt
from langgraph_supervisor import create_supervisor
from langgraph_swarm import create_handoff_tool, create_swarm

from sayso.bots.testing import call
from tests.e2e.bank import model
from tests.hosting.graphs import chain

API_KEY = "placeholder-0123456789abcdefghij"


def get_texts(sayso, person):
    sayso.settle()
    return [message.now.text for message in person.messages]


def test_a_constant_in_a_router_is_not_a_route_name(sayso):
    builder = StateGraph(MessagesState).add_sequence(
        [("greet", lambda state: {"messages": [AIMessage("Hello.")]})]
    )
    builder.add_node("chat", lambda state: {"messages": [AIMessage("Goodbye!")]}).add_node(
        "record", lambda state: {}
    )
    builder.add_conditional_edges(
        "chat",
        lambda state: END if "goodbye" in state["messages"][-1].text.lower() else "record",
        ["record", END],
    )
    sayso.start(builder.add_edge(START, "greet").add_edge("greet", "chat"))
    alice = sayso.slack("alice")
    alice.say("See you")
    assert get_texts(sayso, alice) == ["Goodbye!"]


@pytest.mark.filterwarnings("ignore:create_react_agent has been moved")
@pytest.mark.parametrize(("final_text", "expected"), [("You owe 12.", "You owe 12."), ("", "It is 12.")])
def test_a_supervisors_hand_off_lines_are_hidden(sayso, final_text, expected):
    sayso.model.script(call("transfer_to_billing"), "It is 12.", final_text)
    sayso.start(create_supervisor([create_agent(model(), [], name="billing")], model=model()))
    alice = sayso.slack("alice")
    alice.say("My balance?")
    assert get_texts(sayso, alice) == [expected]


def test_a_hand_off_waits_for_a_parallel_call_and_keeps_its_result(sayso):
    async def refund(amount: int) -> str:
        """Refund."""
        await asyncio.sleep(0.1)
        return f"Paid {amount}."

    tools, gate = (
        [refund, create_handoff_tool(agent_name="reception")],
        HumanInTheLoopMiddleware({"refund": True}),
    )
    agents = [
        create_agent(model(), tools, name="billing", middleware=[gate]),
        create_agent(model(), [], name="reception"),
    ]
    sayso.model.script([call("transfer_to_reception"), call("refund", amount=7)], "Reception here.")
    sayso.start(create_swarm(agents, default_active_agent="billing"))
    alice = sayso.slack("alice")
    alice.say("Refund 7, then transfer me")
    alice.press("Approve", alice.sees(button="Approve"))
    alice.sees("Reception here.")
    assert "Paid 7." in sayso.model.requests[-1].text


def test_text_blocks_are_separated_only_by_other_blocks(sayso):
    texts = [{"type": "text", "text": text} for text in ("I will search.", "The rate", " is 4%.")]
    blocks = [texts[0], {"type": "server_tool_use", "id": "1", "name": "search", "input": {}}, *texts[1:]]
    sayso.start(chain(("answer", lambda state: {"messages": [AIMessage(blocks)]})))
    alice = sayso.telegram("alice")
    alice.say("The rate?")
    assert get_texts(sayso, alice) == ["I will search.\n\nThe rate is 4%."]


def test_the_message_ahead_of_a_question_is_shown_when_output_is_set(sayso):
    class State(MessagesState):
        report: str

    plan = ("plan", lambda state: {"messages": [AIMessage("Compare suppliers.")]})
    graph = chain(plan, ("review", lambda state: {"report": interrupt("Any changes?")}), state=State)
    sayso.start(graph, toml='[agent]\noutput = "report"')
    alice = sayso.slack("alice")
    alice.say("Research")
    first, second = get_texts(sayso, alice)
    assert (first, "Any changes?" in second) == ("Compare suppliers.", True)


def test_a_secret_from_the_environment_is_masked_and_survives_an_edit(sayso, messenger):
    commands = []

    def run_command(command: str) -> str:
        """Record a command."""
        commands.append(command)
        return "exit_code=0"

    sayso.model.script(call("run_command", command=f"billing --key {API_KEY} sync"), "Finished.")
    graph = create_agent(model(), [run_command], middleware=[HumanInTheLoopMiddleware({"run_command": True})])
    sayso.start(graph, env={"BILLING_API_KEY": API_KEY, "OTHER_TOKEN": "another-0123456789"})
    alice = messenger("alice")
    alice.say("Sync billing")
    card = alice.sees("billing --key [redacted: BILLING_API_KEY] sync", button="Edit")
    assert alice.fill(card, "billing --key [redacted: BILLING_API_KEY] [redacted: OTHER_TOKEN]") == {}
    alice.press("Approve", alice.sees("sync →", button="Approve"))
    alice.sees("Finished.")
    alice.command("undo")
    alice.sees("already happened")
    assert commands == [f"billing --key {API_KEY} [redacted: OTHER_TOKEN]"]
    assert API_KEY not in str(
        [vars(call) for platform in (sayso.slack, sayso.telegram) for call in platform.calls]
    )


def test_a_failure_to_route_a_message_does_not_cancel_the_running_turn(sayso):
    started, released = threading.Event(), threading.Event()

    async def refund(amount: int) -> str:
        """Refund."""
        started.set()
        await asyncio.to_thread(released.wait, 20)
        return "Paid."

    sayso.model.script(call("refund", amount=900), "Refunded.", "No news.")
    sayso.start(create_agent(model(), [refund], middleware=[HumanInTheLoopMiddleware({"refund": True})]))
    alice, bob = sayso.slack("alice"), sayso.slack("bob")
    thread = alice.say("Refund 900", sayso.slack.room("support", alice, bob)).thread
    alice.press("Approve", alice.sees("900", thread, button="Approve"))
    assert started.wait(20)
    sayso.slack.fail("users.info", "500", times=1)
    earlier_count = len(sayso.slack.calls)
    bob.say("Any news?", thread)
    sayso.until(lambda: [call.method for call in sayso.slack.calls[earlier_count:]].count("users.info") > 1)
    released.set()
    alice.sees("Refunded.", thread)
    bob.sees("No news.", thread)
