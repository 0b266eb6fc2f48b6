import asyncio

from langchain_core.messages import HumanMessage
from langchain_core.tools import tool

from sayso.graphs import Specialist, create_assistant, create_supervisor
from sayso.sandbox import call
from tests.graphs.chat import Chat, prompt_of, role_of, roles, tool_results


@tool
def search(query: str) -> str:
    """Search the archive."""
    return "scratch: 40 raw hits"


def newsroom(**options):
    specialists = {
        "researcher": Specialist(description="Finds facts.", tools=[search]),
        "writer": {"prompt": "Write well."},
    }
    return create_supervisor(specialists=specialists, **options)


async def test_a_turn_without_tools_costs_one_model_call(model):
    model.script("Hello!", "Hi!")
    assert await Chat(newsroom()).say("hi") == "Hello!"
    assert await Chat(create_assistant()).say("hi") == "Hi!"
    assert roles(model) == ["supervisor", "general"]


async def test_it_runs_with_no_speaker_checkpointer_or_store(model):
    model.script("Hello!")
    state = await create_assistant().ainvoke({"messages": [HumanMessage("hi")]})
    assert state["messages"][-1].text == "Hello!"
    assert not model.requests[0].tools


async def test_a_follow_up_goes_straight_to_the_specialist_who_can_hand_back(model):
    chat = Chat(newsroom())
    model.script(
        call("transfer_to_writer"), "Draft.", "Shorter.", call("hand_back", note="not prose"), "Bye."
    )
    assert [await chat.say(text) for text in ("write", "shorter", "bye")] == ["Draft.", "Shorter.", "Bye."]
    assert roles(model) == ["supervisor", "writer", "writer", "writer", "supervisor"]
    assert model.requests[1].last == "write"
    assert "not prose" in prompt_of(model.requests[-1])


async def test_specialists_are_chained_and_pass_on_results_not_scratch_work(model):
    chat = Chat(newsroom())
    model.script(
        call("ask_researcher", task="find the year"),
        call("search", query="year"),
        "It was 1969.",
        call("transfer_to_writer"),
        "A poem about 1969.",
    )
    assert await chat.say("a poem about the landing") == "A poem about 1969."
    assert "It was 1969." in model.requests[-1].text
    assert "scratch" not in model.requests[-1].text + str(chat.state)


async def test_a_specialist_does_not_see_the_tool_calls_of_the_one_before(model):
    chat = Chat(newsroom())
    model.script(
        call("transfer_to_researcher"),
        call("search", query="x"),
        "Found.",
        call("transfer_to_writer"),
        "Done.",
    )
    await chat.say("find")
    await chat.say("write it up")
    assert "Found." in model.requests[-1].text
    assert "scratch" not in model.requests[-1].text


async def test_specialists_consulted_together_work_at_the_same_time(model):
    both = asyncio.Barrier(2)

    async def respond(request):
        if role_of(request) != "supervisor":
            await both.wait()
            return f"from {role_of(request)}"
        return (
            "Merged."
            if request.after_tool
            else [call("ask_researcher", task="a"), call("ask_writer", task="b")]
        )

    model.respond = respond
    chat = Chat(newsroom())
    assert await chat.say("both") == "Merged."
    assert tool_results(chat) == ["from researcher", "from writer"]


async def test_an_approval_inside_a_consulted_specialist_reaches_the_top(model):
    chat = Chat(newsroom(approve=["search"]))
    model.script(call("ask_researcher", task="look"), call("search", query="x"), "Found.", "Here.")
    await chat.say("go")
    assert chat.question["action"] == "search"
    assert await chat.decide("approve") == "Here."
    assert len(model.requests) == 4


async def test_a_specialist_cannot_call_a_colleagues_tool(model):
    chat = Chat(newsroom())
    model.script(call("transfer_to_writer"), call("search", query="x"), "Sorry.")
    await chat.say("go")
    assert tool_results(chat)[-1].startswith("Error: You have no tool search")


async def test_two_specialists_cannot_pass_the_conversation_back_and_forth(model):
    model.script(call("transfer_to_writer"), call("transfer_to_researcher"), "Fine.")
    await Chat(newsroom()).say("go")
    assert "transfer_to_writer" not in model.requests[-1].tools


async def test_only_calls_that_answer_the_person_are_tagged_for_streaming(model):
    model.script(call("ask_writer", task="x"), "inner words", "outer words")
    parts = newsroom().astream({"messages": [HumanMessage("go")]}, stream_mode="messages", subgraphs=True)
    shown = [chunk.text async for _, (chunk, meta) in parts if "sayso:answer" in meta.get("tags", ())]
    assert "".join(shown) == "outer words"
