import asyncio
import operator
from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import PIIMiddleware
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.config import get_stream_writer
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from sayso.adapters.content import File
from sayso.approvals import checklist, progress, send_file, speaker, tell
from sayso.bots.hosting.contract import Continue
from tests.hosting import graphs
from tests.hosting.graphs import ask_name, chain
from tests.hosting.harness import Model, calls, refunds


def saying(text, **config):
    model = Model(reply=lambda messages: text).with_config(**config)
    return lambda state: {"messages": [model.invoke(state["messages"])]}


async def test_a_plain_answer_streams_and_writes_only_with_the_outcome(chat, paid):
    await chat.host(graphs.gated(paid.append))
    await chat.say("warm")
    chat.writes_left = 1
    outcome = await chat.say("hi")
    assert (chat.crashes, outcome.tokens) == (0, 7)
    assert chat.previews[-2:] == ["You s", "You said hi"]


async def test_streaming_can_be_switched_off(chat, paid):
    await chat.host(graphs.gated(paid.append))
    chat.agent.streaming = False
    await chat.say("hi")
    assert (chat.previews, chat.heard) == ([], ["You said hi"])


async def test_a_router_is_neither_streamed_nor_said(chat):
    await chat.host(chain(("route", saying("billing")), ("answer", saying("Hello."))))
    await chat.say("hi")
    assert (chat.previews, chat.heard) == (["Hel", "Hello."], ["Hello."])


@pytest.mark.parametrize(("tags", "nodes"), [(["sayso:answer"], ()), ([], ("answer",))])
async def test_further_nodes_stream_by_tag_or_setting(chat, tags, nodes):
    await chat.host(
        chain(("answer", saying("Hello.", tags=tags)), ("log", lambda state: {})), stream_nodes=nodes
    )
    await chat.say("hi")
    assert chat.previews == ["Hel", "Hello."]


async def test_structured_output_is_not_streamed(chat):
    model = Model().bind(response_format={"type": "json_object"})
    await chat.host(chain(("answer", lambda state: model.invoke("x") and {"messages": [("ai", "Filed.")]})))
    await chat.say("hi")
    assert (chat.previews, chat.heard) == ([], ["Filed."])


async def test_text_that_middleware_redacts_never_shows(chat, paid):
    redact = PIIMiddleware("email", apply_to_input=False, apply_to_output=True)
    await chat.host(create_agent(Model(), [graphs.plain_refund(paid.append)], middleware=[redact]))
    await chat.say("dana@example.com")
    await chat.say(refunds(1, text="For dana@example.com"))
    assert chat.previews == []
    assert chat.heard == ["You said [REDACTED_EMAIL]", "For [REDACTED_EMAIL]", "Results: paid 1"]


async def test_an_old_answer_is_not_said_again(chat):
    await chat.host(
        chain(("once", lambda state: {"messages": [("ai", "Hello.")] * (len(state["messages"]) == 1)}))
    )
    await chat.say("hi")
    assert (await chat.say("again")).said == ()
    assert (await chat.turn(Continue())).said == ()


async def test_an_old_value_of_the_output_key_is_not_said_again(chat):
    state = TypedDict("State", {"question": str, "answer": str})  # noqa: UP013
    graph = chain(("maybe", lambda s: {"answer": "Yes."} if s["question"] == "ask" else {}), state=state)
    await chat.host(graph, input="question", output="answer")
    for text in ("ask", "other", "ask"):
        await chat.say(text)
    assert chat.heard == ["Yes.", "Yes."]


@pytest.mark.parametrize("build", [graphs.gated, graphs.subgraph, graphs.in_tool, graphs.before])
async def test_text_with_a_tool_call_comes_before_its_card_and_only_once(chat, paid, build):
    await chat.host(build(paid.append))
    for _ in range(2):
        assert [s.content.text for s in (await chat.say(refunds(5, text="Refunding."))).said] == [
            "Refunding."
        ]
        assert [s.content.text for s in (await chat.answer("approve")).said] == ["Results: paid 5"]
    assert len(chat.heard) == 4


async def test_reports_reach_the_chat_while_the_tool_runs(chat):
    @tool
    async def work() -> str:
        """Work."""
        progress("Reading")
        get_stream_writer()({"status": "Halfway", "percent": 50})
        get_stream_writer()(42)
        checklist({"a": "done"})
        tell("Found it.")
        send_file("a.txt", "hi")
        while len(chat.outbox) < 3:  # noqa: ASYNC110
            await asyncio.sleep(0.001)
        return f"for {speaker().name}"

    await chat.host(create_agent(Model(), [work]))
    outcome = await chat.say(calls(("work", {}), text="Looking."))
    assert chat.heard == ["Looking.", "Found it.", File("a.txt", "text/plain", "aGk="), "Results: for Dana"]
    assert len(outcome.said) == 4
    assert (chat.progress, chat.checklists) == (["Using work", "Reading", "Halfway"], [{"a": "done"}])


async def test_images_are_sent_and_reasoning_is_not(chat):
    blocks = [
        {"type": "reasoning", "reasoning": "secret"},
        {"type": "text", "text": "Here."},
        {"type": "image", "base64": "aGk=", "mime_type": "image/png"},
    ]
    await chat.host(chain(("draw", lambda state: {"messages": [AIMessage(blocks)]})))
    await chat.say("draw")
    assert chat.heard == ["Here.", File("image.png", "image/png", "aGk=")]


@pytest.mark.parametrize(("verdict", "heard"), [("approve", ["Draft."]), ("reject", [])])
async def test_a_draft_is_said_only_once_it_is_approved(chat, verdict, heard):
    await chat.host(
        chain(("draft", saying("Draft.")), ("review", lambda s: interrupt({}) and {})),
        answers={"reject": "no"},
    )
    assert (await chat.say("hi")).said == ()
    await chat.answer(verdict)
    assert chat.heard == heard


async def test_what_leads_up_to_a_question_is_said_before_it(chat):
    await chat.host(chain(("greet", saying("Hello.")), ("ask", ask_name)))
    assert len((await chat.say("hi")).said) == 1
    assert (await chat.answer({"answer": "Dana"})).said == ()


async def test_stop_ends_a_model_call_at_once(chat):
    async def hang():
        model.before = None
        chat.stop.set()
        await asyncio.Event().wait()

    model = Model(before=hang)
    await chat.host(create_agent(model, []))
    assert (await chat.say("one")).ending == "stopped"
    await chat.turn(Continue())
    assert chat.heard == ["You said one"]


async def test_stop_lets_a_tool_finish_even_in_its_own_model_call(chat):
    async def stop():
        chat.stop.set()
        await asyncio.sleep(0.01)

    inner = graphs.chain(
        ("a", lambda state: {}), ("b", create_agent(Model(before=stop), [])), ("c", lambda s: {})
    )

    @tool
    async def delegate() -> str:
        """Hand over."""
        return (await inner.ainvoke({"messages": ["sub"]}))["messages"][-1].text

    await chat.host(create_agent(Model(), [delegate]))
    assert (await chat.say(calls(("delegate", {})))).ending == "stopped"
    await chat.say("next")
    assert (await chat.history())[2:] == ["You said sub", "next", "You said next"]


async def test_a_message_stopped_before_it_began_stays_in_the_history(chat):
    await chat.host(create_agent(Model(), []))
    chat.stop.set()
    assert (await chat.say("one")).ending == "stopped"
    await chat.say("two")
    assert await chat.history() == ["one", "two", "You said two"]


@pytest.mark.parametrize("is_async", [False, True])
async def test_what_a_node_tells_is_stored_before_the_node_counts_as_finished(chat, is_async):
    def report(state):
        tell("One")
        tell("Two")

    async def areport(state):
        report(state)

    await chat.host(chain(("report", areport if is_async else report), ("after", lambda state: {})))
    chat.say_seconds, chat.dies_saying = 0.05, "Two"
    await chat.say("Go")
    assert (chat.crashes, chat.heard) == (1, ["One", "Two"])


async def test_messages_kept_as_plain_strings_give_an_answer(chat):
    class State(TypedDict):
        messages: Annotated[list[str], operator.add]

    graph = (
        StateGraph(State).add_node("greet", lambda state: {"messages": ["Hello"]}).add_edge(START, "greet")
    )
    await chat.host(graph.compile())
    await chat.say("one")
    await chat.say("two")
    assert chat.heard == ["Hello", "Hello"]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("<think>\nThe margin is 60%.\n</think>\n\nThe price is 40.", ["The price is 40."]),
        ("\n<think>The margin is 60%, and the limit of tokens came first", []),
        ("Use a <think> tag.", ["Use a <think> tag."]),
    ],
)
async def test_a_leading_think_block_is_hidden_also_while_streaming(chat, reply, expected):
    await chat.host(create_agent(Model(reply=lambda messages: reply), []))
    await chat.say("hi")
    assert (chat.heard, chat.previews[-1:]) == (expected, expected)
    assert not any("margin" in preview for preview in chat.previews)
