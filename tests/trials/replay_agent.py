"""A stock LangChain agent with the tools of the recordings. It knows nothing of Sayso."""

import json
import os
import re
from pathlib import Path

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import ToolRuntime
from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI

SETUP = json.loads(Path("setup.json").read_text(encoding="utf-8"))


def recorded_tool(name, schema):
    def run(runtime: ToolRuntime, **args):
        messages = runtime.state["messages"]
        customer, number = re.search(r"\[(\w+-(\d+))]$", messages[0].text).groups()
        position = sum(message.type == "ai" for message in messages) - 1
        with Path(os.environ["LEDGER"]).open("a", encoding="utf-8") as ledger:
            ledger.write(json.dumps([customer, name, args]) + "\n")
        return SETUP["results"][int(number)][position]

    return StructuredTool(name=name, description=name, args_schema=schema, func=run)


graph = create_agent(
    ChatOpenAI(model="recorded", use_responses_api=False),
    [recorded_tool(name, schema) for name, schema in SETUP["schemas"].items()],
    middleware=[HumanInTheLoopMiddleware(dict.fromkeys(SETUP["gated"], True))],
)
