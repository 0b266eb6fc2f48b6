import json

import pytest
from openai import AsyncOpenAI, BadRequestError, RateLimitError

from sayso.sandbox import call

HELLO = {"role": "user", "content": "hello"}
CALLING = {
    "role": "assistant",
    "tool_calls": [{"id": "1", "type": "function", "function": {"name": "refund", "arguments": "{}"}}],
}
RESULT = {"role": "tool", "tool_call_id": "1", "content": "done"}


@pytest.fixture
def model(sandbox):
    return sandbox.model


@pytest.fixture
async def client(model):
    async with AsyncOpenAI(api_key=model.api_key, base_url=model.api_url, max_retries=0) as client:
        yield client


async def test_the_script_is_used_first_and_streams_to_the_same_reply(model, client):
    model.script(*[["One moment, please.", call("refund", amount=900)]] * 2)
    model.respond = lambda request: request.last.upper()

    whole = await client.chat.completions.create(model="m", messages=[HELLO])
    async with client.chat.completions.stream(
        model="m", messages=[HELLO], stream_options={"include_usage": True}
    ) as stream:
        streamed = await stream.get_final_completion()

    for completion in (whole, streamed):
        message = completion.choices[0].message
        assert message.content == "One moment, please."
        assert json.loads(message.tool_calls[0].function.arguments) == {"amount": 900}
    assert whole.usage.total_tokens == streamed.usage.total_tokens > 0
    last = await client.chat.completions.create(model="m", messages=[HELLO, CALLING, RESULT])
    assert last.choices[0].message.content == "DONE"


async def test_bad_histories_and_faults_leave_the_script_alone(model, client):
    model.script("unused")
    model.context_tokens = 100
    for problem, messages in [
        ("must be followed by tool messages", [HELLO, CALLING]),
        ("must be followed by tool messages", [HELLO, CALLING, HELLO, RESULT]),
        ("must be a response", [HELLO, RESULT]),
        ("must be a response", [HELLO, CALLING, RESULT, RESULT]),
        ("does not match pattern", [{**HELLO, "name": "Dana Scully"}]),
        ("maximum context length is 100 tokens", [{"role": "user", "content": "word " * 100}]),
    ]:
        with pytest.raises(BadRequestError, match=problem):
            await client.chat.completions.create(model="m", messages=messages)
    model.fail("chat.completions", "429")
    with pytest.raises(RateLimitError):
        await client.chat.completions.create(model="m", messages=[HELLO])
    assert list(model.replies) == ["unused"]


async def test_a_held_reply_goes_on_when_it_is_released(model, client):
    model.script("one two three")
    model.hold(after_words=1)
    stream = await client.chat.completions.create(model="m", messages=[HELLO], stream=True)
    assert [(await anext(stream)).choices[0].delta.content for _ in range(2)] == ["", "one "]
    assert model.held == 1
    model.release()
    assert "".join([chunk.choices[0].delta.content or "" async for chunk in stream]) == "two three"


async def test_only_audio_formats_are_transcribed(client):
    assert (await client.audio.transcriptions.create(model="w", file=("a.ogg", b"hi"))).text == "hi"
    with pytest.raises(BadRequestError, match="Invalid file format"):
        await client.audio.transcriptions.create(model="w", file=("a.opus", b"hi"))
