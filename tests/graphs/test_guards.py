import json
from dataclasses import replace
from datetime import timedelta
from itertools import count

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from langchain_core.tools import tool

from sayso.approvals import idempotency_key
from sayso.graphs import create_assistant, create_supervisor
from sayso.sandbox import call
from sayso.sandbox.model import ToolCall
from sayso.sandbox.service import ApiError
from tests.graphs.chat import ANA, BEN, Chat, tool_results

STRANGER = replace(ANA, trusted=False)


@pytest.fixture
def sent():
    return []


@pytest.fixture
def assistant(model, sent):
    @tool
    def send(to: str, copies: int = 1) -> str:
        """Send the report."""
        if to == "nowhere":
            raise ConnectionError("https://mail.example/?key=secret")
        sent.append((to, copies, idempotency_key()))
        return "sent"

    return lambda **options: create_assistant(tools=[send], **options)


def endless(model):
    numbers = count()
    model.respond = lambda request: call("send", to=str(next(numbers)))


async def test_a_gated_tool_runs_with_the_edited_values_and_the_model_is_told(model, assistant, sent):
    chat = Chat(assistant(approve=["se*"]), who=None)
    model.script(call("send", to="all"), "Sent.")
    await chat.say("send it")
    assert (chat.question["args"], sent) == ({"to": "all", "copies": 1}, [])
    await chat.decide("approve", to="dana")
    assert sent[0][:2] == ("dana", 1)
    assert "dana" in model.requests[-1].last


async def test_parallel_calls_are_decided_one_by_one(model, assistant, sent):
    chat = Chat(assistant(approve=["send"]))
    model.script([ToolCall("send", {"to": "a"}, "same"), ToolCall("send", {"to": "b"}, "same")], "Done.")
    await chat.say("send")
    approved = chat.pauses[0].value["args"]["to"]
    await chat.decide("approve")
    assert await chat.decide("reject") == "Done."
    assert [to for to, _, _ in sent] == [approved]


async def test_nobody_is_asked_to_approve_a_call_that_cannot_run(model, assistant):
    chat = Chat(assistant(approve=["send"]))
    model.script(call("send", copies="many"), "Sorry.")
    assert await chat.say("send") == "Sorry."
    assert "Wrong arguments" in tool_results(chat)[0]


async def test_a_reused_call_id_gets_a_new_idempotency_key(model, assistant, sent):
    model.script(ToolCall("send", {"to": "a"}, "call_0"), ToolCall("send", {"to": "b"}, "call_0"), "Done.")
    await Chat(assistant()).say("send")
    assert len({key for _, _, key in sent}) == 2


async def test_the_step_limit_ends_a_turn_and_the_next_starts_afresh(model, assistant, sent):
    endless(model)
    chat = Chat(assistant(max_steps=3))
    assert "stopped after 3 steps" in await chat.say("go")
    await chat.say("continue")
    assert len(sent) == 6


async def test_a_repeated_call_is_stopped_before_it_runs(model, assistant, sent):
    model.respond = lambda request: call("send", to="a")
    assert "repeat `send` with the same arguments" in await Chat(assistant()).say("go")
    assert len(sent) == 1


async def test_a_loop_of_two_calls_is_stopped(model, assistant, sent):
    model.script(*(call("send", to=to) for to in "ababa"))
    assert "repeat `send`" in await Chat(assistant()).say("go")
    assert len(sent) == 4


async def test_a_rejected_call_is_asked_for_again_only_when_the_person_prompts_it(model, assistant):
    model.respond = lambda request: call("send", to="a")
    chat = Chat(assistant(approve=["send"]))
    await chat.say("go")
    assert "which was rejected" in await chat.decide("reject")
    assert "which was rejected" in await chat.say("[Sayso] Something else has finished.")
    await chat.say("I mean it")
    assert chat.question["action"] == "send"


async def test_three_failures_ask_for_a_human_and_the_agent_learns_what_was_said(model, assistant):
    model.respond = lambda request: call("send", to="nowhere")
    chat = Chat(assistant())
    assert "3 attempts failed" in await chat.say("go")
    assert chat.question["kind"] == "handover"
    assert "I am back" in await chat.decide("approve", "Dana: I sent it by post.")

    model.script("Good.")
    await chat.say("thanks")
    assert "I sent it by post" in model.requests[-1].text
    assert "secret" not in model.requests[-1].text


async def test_a_model_error_is_retried_and_then_goes_to_the_fallback(model, assistant):
    model.fail("chat.completions", "500", times=2)
    model.script("Hello.")
    assert await Chat(assistant(model_retries=1, fallback_model="spare")).say("hi") == "Hello."
    assert [request.body["model"] for request in model.requests] == ["sandbox", "sandbox", "spare"]


@pytest.mark.parametrize(
    ("fault", "told"), [("hang", "in time"), ("429", "overloaded"), ("500", "no answer")]
)
async def test_a_model_that_stays_down_is_named_and_the_conversation_stays_usable(
    model, assistant, fault, told
):
    model.fail("chat.completions", fault)
    chat = Chat(assistant(model_retries=0, model_timeout=0.2 if fault == "hang" else 60))
    assert told in await chat.say("hi")
    assert "failed to reach a person" in await chat.decide("reject")
    chat.graph = Chat(assistant()).graph.copy({"checkpointer": chat.graph.checkpointer})
    model.script("Hello.")
    assert await chat.say("hi") == "Hello."


@pytest.mark.parametrize(
    ("arguments", "finish"),
    [("{to: nobody", "tool_calls"), ('{"to": "a", "copies": 9}', "length"), (None, "stop")],
)
async def test_malformed_cut_off_or_empty_replies_run_nothing(
    assistant, sent, monkeypatch, arguments, finish
):
    requests = []

    async def complete(request):
        requests.append(await request.json())
        function = {"name": "send", "arguments": arguments}
        calls = {"tool_calls": [{"id": "1", "type": "function", "function": function}]} if arguments else {}
        choice = {
            "index": 0,
            "finish_reason": finish,
            "message": {"role": "assistant", "content": "", **calls},
        }
        return web.json_response({"id": "1", "model": "x", "choices": [choice]})

    app = web.Application()
    app.router.add_post("/v1/chat/completions", complete)
    async with TestServer(app) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", str(server.make_url("/v1")))
        assert "3 attempts failed" in await Chat(assistant()).say("go")
    assert (len(requests), sent) == (3, [])
    assert "malformed" in json.dumps(requests[-1]["messages"][-1])


async def test_the_budget_moves_to_the_cheap_model_and_then_asks_whether_to_go_on(model, assistant):
    endless(model)
    probe = Chat(assistant(max_steps=6))
    await probe.say("go")
    model.calls.clear()

    # The sixth call starts with over four fifths spent, and uses up the rest.
    costs = [each.usage_metadata["total_tokens"] for each in probe.state["messages"][1:-1:2]]
    chat = Chat(assistant(turn_tokens=sum(costs[:5]) + costs[5] // 2, cheap_model="cheap"))
    await chat.say("go")
    assert [request.body["model"] for request in model.requests] == [*["sandbox"] * 5, "cheap"]
    assert list(chat.question["options"]) == ["Go on", "Stop here"]

    await chat.decide("approve", answer="Go on")
    assert model.requests[6].body["model"] == "sandbox"
    assert "budget for this turn is spent" in await chat.decide("approve", answer="Stop here")


async def test_a_consulted_specialist_spends_the_same_budget(model):
    model.script(call("ask_writer", task="write"), "word " * 5000)
    chat = Chat(create_supervisor(turn_tokens=3000))
    await chat.say("go")
    assert "budget" in chat.question["description"]


async def test_the_daily_cap_survives_new_and_forget_and_ends_with_the_day(model, assistant):
    model.respond = lambda request: "Hello."
    graph = assistant(daily_tokens=10)
    assert await Chat(graph, STRANGER).say("hi") == "Hello."
    assert await graph.store.asearch(STRANGER.store_namespace) == []
    assert "today's usage limit" in await Chat(graph, STRANGER).say("hi")
    assert len(model.requests) == 1

    tomorrow = replace(STRANGER, now=STRANGER.now + timedelta(days=1))
    for who in (tomorrow, replace(BEN, trusted=False), ANA, ANA):
        assert await Chat(graph, who).say("hi") == "Hello."


@pytest.mark.parametrize("text", ['<tool_call>{"name": "send"', '{"name": "send", "arguments": {"to": "a"}}'])
async def test_a_tool_call_written_as_text_is_not_shown_as_the_answer(model, assistant, text):
    model.script(text, "Which address?")
    assert await Chat(assistant()).say("send") == "Which address?"


async def test_rewording_a_rejected_call_is_no_way_to_keep_asking(model, assistant):
    endless(model)
    chat = Chat(assistant(approve=["send"]))
    await chat.say("go")
    await chat.decide("reject", "Not to them.")
    assert "which was rejected" in await chat.decide("reject")
    assert chat.pauses == ()


async def test_a_file_that_the_model_refuses_does_not_spoil_the_conversation(model, assistant):
    def blind(request):
        if "image_url" in json.dumps(request.messages):
            raise ApiError("This model does not support images.")
        return request.text

    model.respond = blind
    chat = Chat(assistant())
    image = {"type": "image", "base64": "aGk=", "mime_type": "image/png"}
    assert "not able to read" in await chat.say([{"type": "text", "text": "What is this?"}, image])
    assert "never mind" in await chat.say("never mind")
