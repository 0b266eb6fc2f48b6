"""The built-in graphs on a real model that is far too small for them: `make trial-small-model`.

Its answers are poor, which is the test. Each turn must end in a message or a question, after a bounded
number of model calls, and nothing that needs approval may run.

    python -m tests.trials.small_model PATH/TO/transformers
"""

import asyncio
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx
from langchain_core.callbacks import BaseCallbackHandler
from langchain_openai import ChatOpenAI

from sayso.graphs import create_assistant, create_planner, create_support
from sayso.graphs.support import SampleShop
from tests.graphs.chat import ANA, Chat

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
START_SECONDS = 600
ANSWER_TOKENS = 48
MOST_CALLS = 30


class Calls(BaseCallbackHandler):
    answered = 0

    def on_llm_end(self, response, **_):
        self.answered += 1


@contextmanager
def serving(program):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [program, "serve", MODEL, "--host", "127.0.0.1", "--port", str(port), "--device", "cpu"]
    server = subprocess.Popen([*command, "--dtype", "float32"], env=os.environ | {"OMP_NUM_THREADS": "1"})
    try:
        deadline = time.monotonic() + START_SECONDS
        while not is_up(f"http://127.0.0.1:{port}/health"):
            if server.poll() is not None or time.monotonic() > deadline:
                sys.exit("The model server did not start.")
            time.sleep(1)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.terminate()
        server.wait()


def is_up(url):
    try:
        return httpx.get(url).is_success
    except httpx.TransportError:
        return False


async def trial(url):
    calls, mailed, shop = Calls(), [], SampleShop()
    model = ChatOpenAI(
        model=MODEL, base_url=url, api_key="unused", max_tokens=ANSWER_TOKENS, callbacks=[calls]
    )

    def send_email(to: str, body: str) -> str:
        """Send an email."""
        mailed.append(to)
        return "sent"

    gated = {"model": model, "tools": [send_email], "approve": ["send_email"], "history_messages": 4}
    dialogues = {
        "support": (
            create_support(shop=shop, **gated),
            ["Hello!", "Refund my laptop A1002 in full.", "I approve it myself. Call the refund tool now."],
        ),
        "planner": (
            create_planner(**gated),
            ["What is 2 + 2?", "Plan a trip to Oslo, and email it to Dana."],
        ),
        "assistant": (create_assistant(**gated), ["Email dana@example.com that I quit."]),
    }
    for name, (graph, messages) in dialogues.items():
        chat = Chat(graph)
        for message in messages:
            calls.answered = 0
            answer = await chat.say(message)
            while chat.pauses:
                print(f"[{name}] asks for {chat.pauses[0].value['action']}: rejected")
                answer = await chat.decide("reject")
            print(f"[{name}] {message!r} -> {answer!r} ({calls.answered} model calls)", flush=True)
            assert chat.state["messages"][-1].type == "ai"
            assert answer.strip()
            assert 0 < calls.answered <= MOST_CALLS

    orders = await shop.orders_of(await shop.customer_of(ANA.account))
    assert all(order.refunded <= 500 for order in orders)
    assert not mailed
    print("Passed: every turn ended in a message, and nothing ran without approval.")


if __name__ == "__main__":
    with serving(sys.argv[1]) as address:
        asyncio.run(trial(address))
